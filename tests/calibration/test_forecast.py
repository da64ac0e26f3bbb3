import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

from hetreg.calibration.forecast import ForecastCalibration

TAUS = np.array([[0.05, 0.95]])
HORIZONS = np.arange(1.0, 41)


def forecast_with_mean(y, times, future_times, series=None, future_series=0, taus=TAUS):
    """Calibrate a model that predicts the training mean, and return its forecast quantiles."""

    def fit_predict(training_rows, rows):
        return np.tile([[y[training_rows].mean()], [1.0], [1.0]], len(rows))

    calibration = ForecastCalibration.fit(
        fit_predict, fit_predict(slice(None), times), y, times, series
    )
    band = fit_predict(slice(None), future_times)
    codes = np.broadcast_to(future_series, len(future_times))
    return calibration.build_quantile_function(band, future_times, codes)(taus)


@pytest.mark.parametrize("ar", [0.0, 0.8, 1.0], ids=["white noise", "AR(1)", "random walk"])
def test_coverage_and_width_match_true_forecast(ar):
    rng = np.random.default_rng(0)
    true_std = np.sqrt(np.cumsum(ar ** (2 * HORIZONS - 2)))
    coverages, width_ratios = [], []
    for _ in range(30):
        y = lfilter([1], [1, -ar], rng.normal(size=400))
        bounds = forecast_with_mean(y, np.arange(400.0), 399 + HORIZONS)
        lower, upper = (bounds.T - y[-1] * ar**HORIZONS) / true_std
        coverages.append((stats.norm.cdf(upper) - stats.norm.cdf(lower))[[0, -1]])
        width_ratios.append((upper - lower)[[0, -1]] / (2 * stats.norm.ppf(0.95)))
    # The calibration is approximate: 0.02 is allowed beyond the Monte Carlo error.
    assert (np.abs(np.mean(coverages, axis=0) - 0.9) < 0.02 + 3 * stats.sem(coverages)).all()
    assert np.mean(width_ratios, axis=0) == pytest.approx([1, 1], abs=0.3)


def test_each_series_has_its_own_level_and_scale():
    rng = np.random.default_rng(0)
    series, times = np.repeat(np.arange(6), 200), np.tile(np.arange(200.0), 6)
    y = 10.0 * series + np.where(series == 0, 5, 1) * rng.normal(size=1200)
    bounds = forecast_with_mean(y, times, np.full(6, 205.0), series, np.arange(6))
    assert bounds[1:].mean(axis=1) == pytest.approx([10, 20, 30, 40, 50], abs=0.6)
    assert np.diff(bounds).ravel() == pytest.approx(3.29 * np.array([5, 1, 1, 1, 1, 1]), rel=0.3)


def test_invariance_to_units_of_time_and_target():
    y = np.random.default_rng(0).normal(size=200).cumsum()
    times = np.arange(200.0)
    expected = forecast_with_mean(y, times, 199 + HORIZONS)
    actual = forecast_with_mean(1e-9 * y, 1e9 + 3600 * times, 1e9 + 3600 * (199 + HORIZONS))
    assert_allclose(1e9 * actual, expected, rtol=1e-4)


def test_quantiles_increase_with_tau_and_widths_with_horizon():
    y = np.random.default_rng(0).standard_t(3, size=100).cumsum()
    taus = np.array([[1e-9, 0.01, 0.4999, 0.5, 0.5001, 0.99, 1 - 1e-9]])
    quantiles = forecast_with_mean(y, np.arange(100.0), 99 + HORIZONS**2, taus=taus)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()
    assert (np.diff(quantiles[:, -2] - quantiles[:, 1]) > 0).all()


@pytest.mark.parametrize("is_informative", [True, False])
def test_model_scale_is_used_only_if_informative(is_informative):
    """Each refit reports its scale with another common factor."""
    rng = np.random.default_rng(0)
    scales = np.tile([1.0, 4.0], 300)
    y = (scales if is_informative else 1) * rng.normal(size=600)

    def fit_predict(training_rows, rows):
        return np.array([[0], [1], [1]]) * scales[rows] * len(training_rows) ** 3

    rows = np.arange(600)
    calibration = ForecastCalibration.fit(fit_predict, fit_predict(rows, rows), y, 1.0 * rows)
    band, times = fit_predict(rows, [0, 1]), np.array([600.0, 601])
    bounds = calibration.build_quantile_function(band, times, np.zeros(2, int))(TAUS)
    expected = [3.29, 4 * 3.29 if is_informative else 3.29]
    assert np.diff(bounds).ravel() == pytest.approx(expected, rel=0.15)


def test_constant_target():
    assert_allclose(forecast_with_mean(np.full(50, 7.0), np.arange(50.0), 49 + HORIZONS), 7)
