"""The nearest-neighbor member of the stack."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hetreg import HetCQRNN, load, save
from hetreg.models.hetcqrnn.neighbors import NeighborLearner
from hetreg.models.validation import TrainingData


def make_clustered_data(n_samples, seed):
    """Return rows from 150 tight clusters, whose means are unrelated to their positions."""
    cluster_rng, rng = np.random.default_rng(0), np.random.default_rng(seed)
    centers, means = cluster_rng.normal(size=(150, 3)), cluster_rng.normal(size=150)
    clusters = rng.integers(150, size=n_samples)
    X = centers[clusters] + 0.03 * rng.normal(size=(n_samples, 3))
    return X, means[clusters] + 0.2 * rng.normal(size=n_samples), clusters


def test_rough_mean_uses_neighbors(tmp_path):
    model = HetCQRNN(random_state=0).fit(*make_clustered_data(1000, 1)[:2])
    X, y, _ = make_clustered_data(3000, 2)
    intervals = model.predict_interval(X)
    lower, upper = intervals.T
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.9, abs=0.035)
    assert np.median(upper - lower) < 1  # 0.66 with the true means, and 3.3 without them
    assert model.summary().sections["Fit"]["Stored training rows"].startswith("1,000")
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_interval(X), intervals)


def test_held_out_prediction_excludes_own_group():
    X, y, groups = make_clustered_data(600, 1)
    is_changed = groups == groups[0]

    def predict_held_out(y):
        data = TrainingData.from_inputs(X, y, None, None, groups)
        learner = NeighborLearner(data, np.ones(3), (-np.inf, np.inf), np.zeros(len(y), int))
        learner.fit_fold(0)
        return learner.predict_held_out(np.flatnonzero(is_changed)).knots

    assert_array_equal(predict_held_out(y + 100 * is_changed), predict_held_out(y))
