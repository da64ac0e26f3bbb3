import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

import hetreg
from hetreg import Conformal
from hetreg.metrics import coverage_score


def make_panel(n_series=12, n_days=130, n_training_days=120):
    """Return training and test rows of random walks with different starting levels."""
    rng = np.random.default_rng(0)
    x, steps = rng.normal(size=(2, n_series, n_days))
    y = 2 * x + steps.cumsum(axis=1) + 30 * rng.normal(size=(n_series, 1))
    dates = pd.date_range("2021-03-01", periods=n_days)
    frame = pd.DataFrame({"x": x.ravel(), "date": np.tile(dates, n_series)})
    frame["shop"] = np.repeat([f"shop {index}" for index in range(n_series)], n_days)
    is_training = np.tile(np.arange(n_days) < n_training_days, n_series)
    return frame[is_training], y.ravel()[is_training], frame[~is_training], y.ravel()[~is_training]


X, y, X_test, y_test = make_panel()


@pytest.fixture(scope="module")
def model():
    return Conformal(n_folds=5, random_state=0).fit(X, y, groups=X["shop"], time="date")


def test_panel_width_follows_horizon(model):
    intervals = model.predict_interval(X_test)
    widths = np.diff(intervals).reshape(12, 10).mean(axis=0)
    assert widths[[0, 3, 8]] == pytest.approx(3.29 * np.array([1, 2, 3]), rel=0.2)
    assert_allclose(model.predict(X_test), intervals.mean(axis=1))
    assert_allclose(model.predict_quantiles(X_test, [0.05, 0.95]), intervals)
    assert coverage_score(y_test, intervals) == pytest.approx(0.9, abs=0.18)  # 12 series


def test_new_series_gets_between_group_interval(model):
    known, new = np.diff(model.predict_interval(X_test[:2].assign(shop=["shop 0", "new"])))
    assert new > 10 * known


def test_rows_within_training_period_use_folds(model):
    expected = Conformal(n_folds=5, random_state=0).fit(X, y, groups=X["shop"])
    mixed = pd.concat([X[:5], X_test[:5]])
    assert_array_equal(model.predict_interval(mixed)[:5], expected.predict_interval(X[:5]))
    assert_allclose(model.predict_interval(mixed)[5:], model.predict_interval(X_test[:5]))


def test_save_and_summary(model, tmp_path):
    hetreg.save(model, tmp_path / "model")
    loaded = hetreg.load(tmp_path / "model")
    X_text = X_test.astype({"date": str})[["shop", "date", "x"]]
    assert_array_equal(loaded.predict_interval(X_text), model.predict_interval(X_test))
    assert loaded.summary().sections["Fit"]["Time"] == "column 'date', up to 2021-06-28"


def test_array_with_unsorted_rows_and_third_party_estimator():
    rng = np.random.default_rng(0)
    X_array, walk = np.arange(150.0)[:, None], rng.normal(size=150).cumsum()
    first, second = (
        Conformal(Ridge()).fit(X_array[rows], walk[rows], time=0).predict_interval([[150], [160]])
        for rows in (slice(None), rng.permutation(150))
    )
    assert_allclose(first, second, rtol=1e-5)
    assert first[0].mean() == pytest.approx(walk[-1], abs=0.5)


@pytest.mark.parametrize(
    ("X_train", "time", "message"),
    [
        (X, "day", "no column 'day'"),
        (X, "shop", "time='shop' must hold numbers, dates"),
        (X, X["date"], "time must be the name .* got a Series"),
        (X.assign(date=X["date"].shift()), "date", "time='date' is missing or infinite at row 0"),
        (X.assign(date=1), "date", "at least 4 distinct values; got 1"),
    ],
)
def test_invalid_time(X_train, time, message):
    with pytest.raises(ValueError, match=message):
        Conformal().fit(X_train, y, time=time)


def test_stratify_by_with_time_error():
    with pytest.raises(ValueError, match="Pass that column as groups"):
        Conformal(stratify_by="shop").fit(X, y, time="date")
