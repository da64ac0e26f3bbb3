"""Duplicate rows and outlying targets."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from hetreg import HetCQRNN
from hetreg.models.hetcqrnn.preprocessing import prepare_independent_rows, winsorize_isolated_values
from hetreg.models.validation import TrainingData


def make_data(n_samples, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_samples, 3))
    location = np.sin(3 * X[:, 0]) + X[:, 1]
    return X, location + 0.3 * rng.normal(size=n_samples), location


def compute_coverage(model, X, location):
    bounds = (model.predict_interval(X) - location[:, None]) / 0.3
    return np.diff(stats.norm.cdf(bounds)).mean()


def test_copies_that_differ_in_an_identifier():
    """180 distinct rows give a coverage with a standard deviation of 0.022."""
    (X, y, _), (X_test, _, location) = make_data(180, 0), make_data(1000, 1)
    joined = np.column_stack([X.repeat(4, axis=0), np.arange(720)])
    model = HetCQRNN(random_state=0).fit(joined, y.repeat(4))
    X_test = np.column_stack([X_test, np.arange(1000) % 720])
    assert model.n_merged_rows_ == 540
    assert compute_coverage(model, X_test, location) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("zero_fraction", [0.5, 0.97])
def test_chance_agreement_is_not_merged(zero_fraction):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(100, size=1000), rng.normal(size=1000)])
    data = TrainingData(X, 1.0 * (rng.random(1000) > zero_fraction), np.ones(1000))
    assert len(prepare_independent_rows(data, rng)) == 1000


@pytest.mark.parametrize("block_target", [0.0, -3.0], ids=["typical", "minimum"])
def test_block_of_identical_rows(block_target):
    (X, y, _), (X_test, _, location) = make_data(180, 0), make_data(1000, 1)
    model = HetCQRNN(random_state=0).fit(
        np.vstack([X, np.tile([0, block_target, 0], (500, 1))]), np.append(y, [block_target] * 500)
    )
    assert compute_coverage(model, X_test, location) == pytest.approx(0.9, abs=0.06)
    assert np.median(np.diff(model.predict_interval(X_test))) < 1.4 * 0.3 * 3.29


def test_few_distinct_discrete_rows():
    X = np.repeat([[1.0], [2], [3], [4]], 25, axis=0)
    y = 3 * X[:, 0] + (np.arange(100) % 50 == 0)
    intervals = HetCQRNN(random_state=0).fit(X, y).predict_interval([[2], [4]], 0.8)
    assert np.abs(intervals - [[6], [12]]).max() <= 1
    assert (intervals[:, 0] <= [6, 12]).all()
    assert (intervals[:, 1] >= [6, 12]).all()


def test_only_isolated_values_are_winsorized():
    values = np.random.default_rng(0).normal(size=100)
    assert winsorize_isolated_values(np.append(values, [1e6, 1e30])).max() == values.max()
    recurring = np.append(values, [1e6, 2e6, 3e6])
    assert_array_equal(winsorize_isolated_values(recurring), recurring)


def test_single_extreme_target():
    X, y, _ = make_data(180, 0)
    reference = HetCQRNN(random_state=0).fit(X, y)
    y[y.argmax()] = 1e30
    model, taus = HetCQRNN(random_state=0).fit(X, y), [0.01, 0.1, 0.5, 0.9, 0.99]
    assert np.abs(model.predict(X) - reference.predict(X)).mean() < 0.05
    changes = model.predict_quantiles(X, taus) - reference.predict_quantiles(X, taus)
    assert np.abs(changes).mean(axis=0).max() < 0.1


def test_large_targets_explained_by_a_feature():
    X, y, location = make_data(600, 0)
    is_rare = np.arange(600) % 25 == 0
    X = np.column_stack([X, is_rare])
    model = HetCQRNN(random_state=0).fit(X, y + 200 * is_rare)
    assert np.abs(model.predict(X) - location - 200 * is_rare)[is_rare].mean() < 1
    assert compute_coverage(model, X[is_rare], location[is_rare] + 200) > 0.8
    assert compute_coverage(model, X[~is_rare], location[~is_rare]) == pytest.approx(0.9, abs=0.04)


def test_recurring_large_targets_count_in_mean():
    X, y, _ = make_data(600, 0)
    y[::30] += np.linspace(100, 200, 20)
    model = HetCQRNN(random_state=0).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.2)
