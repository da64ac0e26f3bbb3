import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hetreg.calibration.backtest import (
    MovingAverages,
    TimeSeriesData,
    build_backtest,
    predict_rolling_origins,
)


def test_moving_averages_match_pandas():
    rng = np.random.default_rng(0)
    keys, values = np.sort(rng.choice(120, 70, replace=False)), rng.normal(size=70)
    averages = MovingAverages.fit(keys, values, np.array([1.0, 4.0]), n_periods=30)
    expected = pd.Series(values).groupby(keys // 30).ewm(alpha=0.25).mean()
    assert_allclose(averages.means, np.column_stack([values, expected]), atol=1e-12)


def test_latest_average_uses_no_later_period_or_other_series():
    averages = MovingAverages.fit(np.array([2, 5, 13]), np.array([1.0, 2, 3]), np.ones(1), 10)
    series, periods = np.array([[0, 0, 0, 0, 1, 1, 2], [1, 2, 4, 9, 2, 3, 9]])
    assert averages.get_latest(series, periods, -1).ravel().tolist() == [-1, 1, 1, 2, -1, 3, -1]


def test_errors_use_only_rows_up_to_their_origin():
    """The model predicts the last time that it saw, and the target is the time."""
    times = np.random.default_rng(0).permutation(np.arange(300) // 3)
    data = TimeSeriesData(1.0 * times, np.ones(300), np.arange(100.0), times, np.zeros(300, int))

    def fit_predict(training_rows, rows):
        return np.tile([[times[training_rows].max()], [1.0], [1.0]], len(rows))

    rolling = predict_rolling_origins(fit_predict, data, n_refits=5, n_jobs=None)
    errors = build_backtest(rolling, data, scale_exponent=1).errors
    last_seen = times[errors.rows] - errors.residuals
    assert len(np.unique(last_seen)) == 5
    assert (last_seen <= errors.origins).all()
    assert (errors.origins < times[errors.rows]).all()
    assert_allclose(errors.levels[:, 0], errors.origins - last_seen, atol=1e-9)


def test_too_few_periods_error():
    data = TimeSeriesData(np.ones(3), np.ones(3), np.arange(3.0), np.arange(3), np.zeros(3, int))
    with pytest.raises(ValueError, match="time must have at least 4 distinct values; got 3"):
        predict_rolling_origins(None, data, n_refits=5, n_jobs=None)
