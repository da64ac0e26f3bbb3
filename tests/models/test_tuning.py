"""Tests of the hyperparameter search that the studies share."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from hetreg import QR
from hetreg.models.tuning import compute_dispersion, select_parameters


class RecordingRegressor:
    """Predict `slope` times the first feature, and append each fit's arguments to `calls`."""

    def __init__(self, calls, slope):
        self.calls, self.slope = calls, slope

    def fit(self, X, y, sample_weight=None):
        self.calls.append((self.slope, tuple(np.asarray(X)[:, 0]), sample_weight))
        return self

    def predict(self, X):
        return self.slope * np.asarray(X)[:, 0]


def search_slopes(slopes, X, y, **options):
    calls = []
    selected = select_parameters(
        lambda parameters: RecordingRegressor(calls, **parameters),
        {"slope": slopes},
        X,
        y,
        seed=0,
        **options,
    )
    return selected["slope"], calls


def test_selects_polynomial_degree_under_cauchy_errors():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (100, 1))
    selected = select_parameters(
        lambda parameters: make_pipeline(PolynomialFeatures(**parameters), QR()),
        {"degree": [1, 2, 3, 25]},
        X,
        X[:, 0] ** 3 + 0.3 * rng.standard_cauchy(100),
        seed=0,
    )
    assert selected == {"degree": 3}


def test_halving_schedule_and_shared_folds():
    X = pd.DataFrame({"x": np.arange(50.0)})
    slope, calls = search_slopes(list(range(12)), X, 7 * np.arange(50.0))
    assert slope == 7
    assert len(calls) == 12 + 6 + 3 + 3 + 3
    _, other_calls = search_slopes([0, 1], X, np.zeros(50))
    assert {rows for _, rows, _ in calls} == {rows for _, rows, _ in other_calls}


def test_groups_share_a_fold():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 4)
    X, y = rng.normal(size=(60, 1))[groups], rng.normal(size=60)[groups]
    arguments = (lambda parameters: KNeighborsRegressor(**parameters), {"n_neighbors": [1, 100]})
    assert select_parameters(*arguments, X, y, 0) == {"n_neighbors": 1}
    assert select_parameters(*arguments, X, y, 0, groups) == {"n_neighbors": 100}


def test_sample_weight_reaches_fits_and_criterion():
    x = np.linspace(-1, 1, 90)
    is_heavy = np.arange(90) % 3 == 0
    X, y, weights = x[:, None], np.where(is_heavy, 2 * x, x), np.where(is_heavy, 20.0, 1.0)
    assert search_slopes([1, 2], X, y)[0] == 1
    slope, calls = search_slopes([1, 2], X, y, fit_arguments={"sample_weight": weights})
    assert slope == 2
    assert all(len(sample_weight) == len(rows) for _, rows, sample_weight in calls)


def test_dispersion_of_uniform_residuals():
    """For U(0, 1), the minimal check loss at level τ is τ(1 − τ)/2, whatever the shift."""
    taus = np.arange(1, 20) / 20
    residuals = np.linspace(0, 1, 10_001) + 5
    expected = np.mean(taus * (1 - taus) / 2)
    assert compute_dispersion(residuals, np.ones(10_001)) == pytest.approx(expected, rel=1e-3)
