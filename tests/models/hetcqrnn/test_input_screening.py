"""Networks on more features than their hidden layers get."""

import numpy as np
import pytest

from hetreg import HetCQRNN
from hetreg.models.hetcqrnn import input_screening
from hetreg.models.hetcqrnn.config import TUNING


@pytest.fixture(autouse=True)
def small_quotas(monkeypatch):
    monkeypatch.setattr(TUNING, "max_network_features", 3)
    monkeypatch.setattr(TUNING, "min_wide_samples", np.inf)
    monkeypatch.setattr(input_screening, "MAX_SKIP_FEATURES", 25)


def test_interaction_among_many_linear_effects():
    rng = np.random.default_rng(0)
    X = np.hstack([rng.random((2000, 12)) < 0.3, rng.normal(size=(2000, 18))])
    mean = X[:, :12].sum(axis=1) + 3 * X[:, 17] * X[:, 25]
    model = HetCQRNN(random_state=0).fit(X[:1000], mean[:1000] + 0.3 * rng.normal(size=1000))
    assert np.median(np.abs(model.predict(X[1000:]) - mean[1000:])) < 0.2  # 1.1 without either part


def test_coverage_with_only_irrelevant_features():
    """A selection that saw the held-out rows would make the intervals too narrow."""
    coverages = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(1100, 300)), rng.normal(size=1100)
        model = HetCQRNN(random_state=0, n_folds=4).fit(X[:100], y[:100])
        lower, upper = model.predict_interval(X[100:]).T
        coverages.append(np.mean((lower <= y[100:]) & (y[100:] <= upper)))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.035)  # 2.7 standard errors
