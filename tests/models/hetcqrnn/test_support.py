"""Bounds, point masses and discrete targets."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import special, stats

from hetreg import HetCQRNN
from hetreg.models.hetcqrnn.support import Lattice, infer_support


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(st.integers(-10_000, 10_000), min_size=3, unique=True),
    st.sampled_from([1, 2, 25]),
    st.sampled_from([1, 10, 100]),
)
def test_rounding_inverts_dequantization(integers, step, denominator):
    y = np.array(integers) * step / denominator
    support = infer_support(y, -np.inf, np.inf)
    assert support.lattice.spacing >= step / denominator - 1e-12
    latent = support.dequantize_targets(y, np.random.default_rng(0))
    assert_array_equal(support.lattice.round_values(latent), y)


def test_continuous_target_has_no_lattice():
    assert Lattice.fit(np.sort(np.random.default_rng(0).normal(size=50))) is None


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([40, 40, 40, 40], (-np.inf, np.inf)),
        ([120, 40, 40, 40], (-2, np.inf)),
        ([40, 40, 40, 120], (-np.inf, 1)),
        ([120, 40, 40, 120], (-2, 1)),
    ],
)
def test_bound_needs_more_ties_than_interior(counts, expected):
    y = np.repeat([-2.0, -1, 0, 1], counts)
    assert infer_support(y, -np.inf, np.inf).bounds == expected


@pytest.mark.parametrize("is_declared", [False, True])
def test_point_masses_at_both_bounds(is_declared):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (800, 2))
    location = 5 + 8 * X[:, 0]
    y = (location + rng.normal(size=800)).clip(0, 10)
    bounds = {"lower": 0, "upper": 10} if is_declared else {}
    model = HetCQRNN(random_state=0, **bounds).fit(X, y)
    assert np.abs(model.predict_cdf(X, 0) - stats.norm.cdf(-location)).mean() < 0.02
    upper_mass = model.predict_exceedance(X, 10 - 1e-6)
    assert np.abs(upper_mass - stats.norm.cdf(location - 10)).mean() < 0.02
    assert not model.predict_exceedance(X, 10).any()
    lower, upper = model.predict_interval(X, 0.999).T
    prediction = model.predict(X)
    assert (lower - 0.01 <= prediction).all()
    assert (prediction <= upper + 0.01).all()


def test_zero_inflated_target():
    """The amount is independent of the chance of a claim, which no censoring model can express."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 2))
    probability, amount = special.expit(2 * X[:, 0] - 1.5), 500 * np.exp(X[:, 1] / 2)
    y = (rng.random(3000) < probability) * amount * rng.gamma(10, 0.1, 3000)
    model = HetCQRNN(random_state=0).fit(X, y)
    assert np.abs(model.predict_exceedance(X, 0) - probability).mean() < 0.03
    prediction = model.predict(X)
    assert np.abs(prediction - probability * amount).mean() < 0.15 * y.mean()
    draws = model.sample_y(X, 100, random_state=0)
    assert draws.mean() == pytest.approx(prediction.mean(), rel=0.02)


def test_count_target():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1200, 2))
    distribution = stats.binom(12, special.expit(1.5 * X[:, 0] - 1))
    model = HetCQRNN(random_state=0).fit(X, distribution.rvs(random_state=rng))
    draws = model.sample_y(X, 50, random_state=0)
    assert_array_equal(draws, draws.round().clip(min=0))
    assert draws.mean() == pytest.approx(model.predict(X).mean(), abs=0.03)
    for count in (0, 2, 5):
        assert np.abs(model.predict_cdf(X, count) - distribution.cdf(count)).mean() < 0.03
        assert_array_equal(model.predict_cdf(X, count + 0.9), model.predict_cdf(X, count))


def test_positive_target():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (100, 1))
    model = HetCQRNN(random_state=0).fit(X, (0.1 + X[:, 0]) * rng.exponential(size=100))
    assert model.predict_interval(np.linspace(-2, 2, 9)[:, None], 0.999).min() >= 0


def test_rounded_trend_has_no_bound():
    x = np.linspace(10, 29, 120)[:, None]
    model = HetCQRNN(random_state=0).fit(
        x, np.round(np.random.default_rng(0).normal(-x[:, 0] / 4, 0.3))
    )
    assert model.predict([[0], [40]]) == pytest.approx([0, -10], abs=0.7)
