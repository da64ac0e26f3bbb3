"""Scale inflation for samples with high leverage."""

import numpy as np
import pytest

from hetreg import HetCQRNN
from hetreg.models.hetcqrnn.config import TUNING
from hetreg.models.hetcqrnn.leverage import Leverage
from hetreg.models.hetcqrnn.transforms import FeatureTransformer


@pytest.mark.parametrize("n_features", [3, 60])
def test_leave_one_out_leverage_matches_ridge(n_features, monkeypatch):
    monkeypatch.setattr(TUNING, "max_influence_ratio", np.inf)
    rng = np.random.default_rng(0)
    X, sample_weight = rng.normal(size=(40, n_features)), rng.uniform(0.5, 2, 40)
    transformer = FeatureTransformer.fit(X, sample_weight)
    Z = transformer.transform(X)
    index = np.linalg.norm(Z, axis=1).argmin()
    X_train, Z_train, train_weight = (np.delete(a, index, axis=0) for a in (X, Z, sample_weight))
    gram = Z_train.T * train_weight @ Z_train + TUNING.prior_sample_size * np.eye(n_features)
    expected = np.sqrt(
        1 + TUNING.leverage_variance_multiplier * Z[index] @ np.linalg.solve(gram, Z[index])
    )
    refitted = Leverage.fit(transformer, X_train, train_weight)[0]
    assert Leverage.fit(transformer, X, sample_weight)[1][index] == pytest.approx(expected)
    assert refitted.compute_inflation_factor(X)[index] == pytest.approx(expected)


def test_interval_width_with_high_leverage():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 1)) + 0.1 * rng.normal(size=(60, 4))
    model = HetCQRNN(random_state=0).fit(X, X[:, 0] + rng.normal(size=60))
    intervals = model.predict_interval([[0, 0, 0, 0], [2, -2, 2, -2]])
    low_leverage_width, high_leverage_width = np.diff(intervals)[:, 0]
    assert high_leverage_width > 1.5 * low_leverage_width
