"""Feature selection for the scale model."""

import numpy as np
import pytest
from scipy import stats

from hetreg import HetCQRNN
from hetreg.models.hetcqrnn.scale_features import select_scale_features


@pytest.mark.parametrize("log_scale", [np.abs, np.exp, lambda x: np.sin(5 * x)])
def test_selection_with_irrelevant_features(log_scale):
    rng = np.random.default_rng(0)
    X, noise = rng.uniform(-1, 1, (1000, 50)), rng.standard_t(3, size=1000)
    X[:, :3] = X[:, :3] > [0, 0.9, 2]
    ramps = select_scale_features(X, noise * np.exp(log_scale(X[:, 7])))
    assert {ramp.column for ramp in ramps} == {7}


def test_false_positive_rate_with_homoscedastic_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 20)).round(1)
    assert 0 < sum(bool(select_scale_features(X, rng.normal(size=300))) for _ in range(200)) < 30


def test_conditional_coverage_with_v_shaped_scale():
    rng = np.random.default_rng(0)
    X_test, quintile_coverages = rng.uniform(-1, 1, (2000, 40)), []
    scale = 0.2 + np.abs(X_test[:, 0])
    for seed in range(4):
        X = rng.uniform(-1, 1, (1000, 40))
        y = X[:, 1] + (0.2 + np.abs(X[:, 0])) * rng.normal(size=1000)
        bounds = HetCQRNN(random_state=seed).fit(X, y).predict_interval(X_test) - X_test[:, [1]]
        coverage = np.diff(stats.norm.cdf(bounds / scale[:, None]))[:, 0]
        quintile_coverages.append(coverage[scale.argsort()].reshape(5, -1).mean(axis=1))
    assert np.mean(quintile_coverages, axis=0) == pytest.approx(0.9, abs=0.04)
