"""Soft bounds on the predicted quantiles."""

import numpy as np
import pytest

from hetreg import HetCQRNN


@pytest.mark.parametrize("seed", range(3))
def test_intervals_with_bounded_target(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (3000, 3))
    y = 50 + 50 * np.tanh(2 * X[:, 0] + X[:, 1] + rng.normal(size=3000))
    model = HetCQRNN(random_state=0).fit(X[:500], y[:500])
    lower, upper = model.predict_interval(X[500:]).T
    assert np.mean((lower < -1) | (upper > 101)) < 0.01
    assert np.mean((lower <= y[500:]) & (y[500:] <= upper)) == pytest.approx(0.9, abs=0.045)
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=2)


def test_extrapolation_with_unbounded_target():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 1))
    model = HetCQRNN(random_state=0).fit(X, 5 * X[:, 0] + rng.normal(size=300))
    assert model.model_.scale_model.soft_bounds is None
    assert model.predict_interval([[2]])[0] == pytest.approx([8.36, 11.64], abs=0.8)
