"""High-cardinality categories, groups and dates in HetCQRNN."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hetreg import HetCQRNN, load, save


def make_stores(n_stores, n_rows_per_store):
    """Return X, y and the mean. The store effects have standard deviation 2, and the noise 1."""
    rng = np.random.default_rng(0)
    stores = np.tile(np.arange(n_stores), n_rows_per_store)
    X = pd.DataFrame({"store": stores.astype(str), "x": rng.normal(size=len(stores))})
    mean = 3 * X["x"].to_numpy() + 2 * rng.normal(size=n_stores)[stores]
    return X, mean + rng.normal(size=len(stores)), mean


def compute_coverage(model, X, mean, std):
    return np.diff(stats.norm.cdf((model.predict_interval(X) - mean[:, None]) / std)).mean()


@pytest.mark.parametrize(("n_stores", "use_groups"), [(1100, False), (300, True)])
def test_known_and_unseen_levels(n_stores, use_groups, tmp_path):
    X, y, mean = make_stores(n_stores, 4)
    groups = X["store"] if use_groups else None
    save(HetCQRNN(random_state=0).fit(X, y, groups=groups), tmp_path / "model")
    model = load(tmp_path / "model")
    # New rows of the training stores. The best estimate of an effect from 4 rows has an RMSE 0.49.
    assert np.sqrt(np.mean((model.predict(X) - mean) ** 2)) < 0.56
    assert compute_coverage(model, X, mean, 1) == pytest.approx(0.9, abs=0.035)
    unseen = X.assign(store="unseen")
    coverage = compute_coverage(model, unseen, 3 * X["x"].to_numpy(), 5**0.5)
    assert coverage == pytest.approx(0.9, abs=0.045)


def make_hourly_data():
    rng = np.random.default_rng(0)
    time = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(24 * 90, size=900), "h")
    mean = np.asarray(3.0 * (time.hour >= 8) * (time.hour < 18) + 2 * (time.dayofweek == 2))
    return pd.DataFrame({"time": time}), mean + rng.normal(size=900), mean


def test_calendar_effects():
    X, y, mean = make_hourly_data()
    model = HetCQRNN(random_state=0).fit(X, y)
    later = X + pd.Timedelta(weeks=1)
    assert np.sqrt(np.mean((model.predict(later) - mean) ** 2)) < 0.45  # the mean varies by 1.6


def test_monotone_date_has_no_calendar_features():
    X, y, _ = make_hourly_data()
    model = HetCQRNN(monotonic_cst={"time": 1}, random_state=0).fit(X[:100], y[:100])
    assert model.encoder_.names == ["time"]
