"""The linear regressions on time that select a forecast's trend, cycles and target transform."""

import numpy as np

from hetreg.calibration.backtest import MIN_TRAINING_FRACTION
from hetreg.features.calendar import encode_cycle, select_cycles
from hetreg.features.target_encoding import RIDGE_PENALTY
from hetreg.models.hetcqrnn.config import TUNING, compute_chi2_threshold
from hetreg.models.hetcqrnn.transforms import ShiftedLogTransform
from hetreg.models.validation import TrainingData
from hetreg.stats.scaler import Scaler
from hetreg.utils.typing import Float64Array, Int64Array


def fit_slopes(data: TrainingData, series: Int64Array) -> Float64Array:
    """Return the ridge coefficients of `data.X`, with one intercept per series."""
    weights = data.sample_weight
    X = np.column_stack([x - _average_by_series(x, weights, series) for x in data.X.T])
    scale = Scaler.fit_standard(data.X, weights).scale
    weighted = (X / scale).T * weights
    gram = weighted @ (X / scale) + RIDGE_PENALTY * np.eye(len(scale))
    return np.linalg.solve(gram, weighted @ data.y) / scale


def is_trending(values: Float64Array, times: Float64Array) -> bool:
    """Return whether `values` are monotone in `times`, like a year, and more than a single step."""
    steps = np.diff(values[np.lexsort([values, times])])
    reversed_steps = np.diff(values[np.lexsort([-values, times])])
    is_monotone = (steps >= 0).all() or (reversed_steps <= 0).all()
    return bool(is_monotone and np.count_nonzero(steps) > 1)


def select_forecast_cycles(data: TrainingData, days: Float64Array, series: Int64Array) -> list[str]:
    """Return the cycles that every refit can identify, and any other that improves a backtest.

    A cycle that recurs only a few times also fits a random walk.
    """
    origins = np.quantile(days, np.linspace(MIN_TRAINING_FRACTION, 1, 12), method="lower")

    def compute_backtest_error(cycles: list[str]) -> float:
        X = np.column_stack([data.X, *(encode_cycle(days, cycle) for cycle in cycles)])
        design, error = TrainingData(X, data.y, data.sample_weight), 0.0
        for start, origin, stop in zip(origins, origins[1:], origins[2:], strict=False):
            is_training = days <= origin
            slopes = fit_slopes(design.select_rows(is_training), series[is_training])
            residuals = data.y - X @ slopes
            recent_weight = data.sample_weight * (is_training & (days >= start))
            residuals -= _average_by_series(residuals, recent_weight, series)
            error += (data.sample_weight * np.abs(residuals))[~is_training & (days <= stop)].sum()
        return error

    identified, candidates = select_cycles(days[days <= origins[0]]), select_cycles(days)
    if identified == candidates:
        return candidates
    return min(identified, candidates, key=compute_backtest_error)


def select_log_transform(
    data: TrainingData, times: Float64Array, series: Int64Array
) -> ShiftedLogTransform:
    """Return a logarithm if it fits the nonnegative `data.y` better than the identity does."""
    y, order = data.y, np.lexsort([times, series])
    is_same_series = np.diff(series[order]) == 0
    if np.ptp(y) == 0 or not is_same_series.any():
        return ShiftedLogTransform()

    def compute_loss(transform: ShiftedLogTransform) -> float:
        """Return the Laplace deviance of the residuals' changes, which any level leaves valid."""
        transformed = TrainingData(data.X, transform.transform(y), data.sample_weight)
        residuals = transformed.y - data.X @ fit_slopes(transformed, series)
        size = np.abs(np.diff(residuals[order]))[is_same_series].mean() + np.finfo(float).tiny
        return len(y) * np.log(size) - np.log(transform.compute_derivative(y)).sum()

    # The logarithm continues above the training range, which a trend leaves.
    offset = max(y.min(), 0) + TUNING.relative_log_offsets[-1] * (y.mean() - y.min())
    logarithm = ShiftedLogTransform(1, float(y.min()), 2 * float(np.ptp(y)), float(offset))
    gain = compute_loss(ShiftedLogTransform()) - compute_loss(logarithm)
    return logarithm if 2 * gain > compute_chi2_threshold() else ShiftedLogTransform()


def _average_by_series(
    values: Float64Array, weights: Float64Array, series: Int64Array
) -> Float64Array:
    """Return each row's series mean, or the overall mean if its series has no weight."""
    totals = np.bincount(series, weights)
    means = np.full(len(totals), np.average(values, weights=weights))
    np.divide(np.bincount(series, weights * values), totals, out=means, where=totals > 0)
    return means[series]
