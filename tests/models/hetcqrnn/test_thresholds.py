"""Threshold selection for a discontinuous location."""

import numpy as np
import pytest

from hetreg import HetCQRNN
from hetreg.models.hetcqrnn.thresholds import select_split_thresholds
from hetreg.models.validation import TrainingData


def compute_step_interaction(X):
    return 3.0 * (X[:, 1] > -0.2) * (X[:, 4] < 0.4) + X[:, 0]


def make_data(n_samples, seed, mean_function=compute_step_interaction):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_samples, 8))
    return X, mean_function(X) + rng.normal(size=n_samples)


def select_thresholds(X, y, predictions):
    ones = np.ones(len(y))
    return select_split_thresholds(TrainingData(X, y, ones), predictions, ones)


@pytest.mark.parametrize(("n_samples", "tolerance"), [(300, 0.1), (4000, 0.01)])
def test_thresholds_of_step_interaction(n_samples, tolerance):
    X, y = make_data(n_samples, 0)
    smoothed = 0.75 * (1 + np.tanh(4 * (X[:, 1] + 0.2))) * (1 + np.tanh(4 * (0.4 - X[:, 4])))
    thresholds = sorted(select_thresholds(X, y, smoothed + X[:, 0]))
    np.testing.assert_allclose(thresholds, [(1, -0.2, -0.2), (4, 0.4, 0.4)], atol=tolerance)
    assert all(threshold.start < threshold.end for threshold in thresholds)


@pytest.mark.parametrize(
    "mean_function", [lambda X: X.sum(axis=1), lambda X: 2 * np.sin(3 * X[:, 0])]
)
def test_no_thresholds_with_smooth_mean(mean_function):
    datasets = [make_data(200, seed, mean_function) for seed in range(40)]
    assert sum(bool(select_thresholds(X, y, mean_function(X))) for X, y in datasets) <= 1


def test_no_thresholds_with_underfitted_linear_mean():
    datasets = [make_data(200, seed, lambda X: X.sum(axis=1)) for seed in range(40)]
    assert sum(bool(select_thresholds(X, y, 0.5 * X[:, 0])) for X, y in datasets) <= 1


def test_no_thresholds_with_skewed_sample_weight():
    for seed in range(5):
        X, y = make_data(200, seed, lambda X: X[:, 0])
        data = TrainingData(X, y, np.random.default_rng(seed).exponential(size=200) ** 3)
        assert select_split_thresholds(data, X[:, 0], np.ones(200)) == ()


def test_rule_ensemble_reduces_prediction_error(monkeypatch):
    X_test = make_data(2000, 99)[0]
    expected = compute_step_interaction(X_test)

    def compute_mean_absolute_error():
        models = [HetCQRNN(random_state=seed).fit(*make_data(250, seed)) for seed in range(4)]
        return np.mean([np.abs(model.predict(X_test) - expected) for model in models])

    error_with_rules = compute_mean_absolute_error()
    monkeypatch.setattr("hetreg.models.hetcqrnn.config.TUNING.min_samples", np.inf)
    assert error_with_rules < 0.85 * compute_mean_absolute_error()
