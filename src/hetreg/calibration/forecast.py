"""Calibrate any model for rows that are later than its training rows.

The target at horizon h is modeled as

    location + level(h) + scale · volatility · growth(h) · Z.

The location and scale are the model's. `level` carries the series' latest residuals forward,
`volatility` follows the size of their recent changes, and Z has one symmetric distribution. These
terms are fitted to the errors of a rolling-origin backtest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri, stdtrit

from hetreg.calibration.backtest import (
    FitPredict,
    RollingPredictions,
    TimeSeriesData,
    average_residuals,
    build_backtest,
    compute_reference_scale,
    normalize_scales,
    predict_rolling_origins,
)
from hetreg.calibration.residuals import ResidualDistribution
from hetreg.utils.typing import Float64Array, Int64Array

N_TIME_CONSTANTS = 5
# A model's scale describes its in-sample residuals, which may differ from its forecast errors.
SCALE_EXPONENTS = (0.0, 0.5, 1.0)
VOLATILITY_WEIGHTS = (0.5, 0.8, 0.98)  # the remainder is the weight of the overall mean, 1
SIMPLEX_PENALTY = 100.0


def select_outer_quantiles(
    first: Float64Array, second: Float64Array, taus: Float64Array
) -> Float64Array:
    """Return the quantiles that are further from the median. A NaN yields to the other one."""
    return np.where(taus < 0.5, np.fmin(first, second), np.fmax(first, second))


@dataclass(frozen=True)
class ForecastCalibration:
    """The state of each series at the end of training, and the growth of errors with the horizon.

    A series is an integer code. The code −1 is a series without training rows: it has the last
    entries of `levels` and `volatilities`, which change nothing.
    """

    last_time: float
    max_horizon: float
    """The longest horizon in the backtest. `growth` is extrapolated beyond it."""
    n_calibration_rows: int
    reference_scale: float
    scale_exponent: float
    time_constants: Float64Array
    levels: Float64Array
    """Of shape (n_series + 1, n_time_constants + 1): the coefficients of `_compute_decays`."""
    volatilities: Float64Array
    growth_coefficients: Float64Array
    inverse_df_coefficients: Float64Array
    """The intercept and slope in h of 1 / df, the uncertainty of the estimated scale."""
    distribution: ResidualDistribution
    min_df: float = 3.0

    @classmethod
    def fit(
        cls,
        fit_predict: FitPredict,
        fitted_band: Float64Array,
        y: Float64Array,
        times: Float64Array,
        series: Int64Array | None = None,
        sample_weight: Float64Array | None = None,
        n_refits: int = 10,
        n_jobs: int | None = None,
    ) -> Self:
        """Backtest a model, and record the state of each series under its final fit.

        `fit_predict(training_rows, rows)` fits a new model to `training_rows`, and returns its
        location and its positive lower and upper scales at `rows`, with shape (3, len(rows)). It is
        called at most `n_refits` times. `fitted_band` is the final model's band at all rows.
        """
        periods, period_indices = np.unique(times, return_inverse=True)
        data = TimeSeriesData(
            y,
            np.ones(len(y)) if sample_weight is None else sample_weight,
            periods,
            period_indices,
            np.zeros(len(y), dtype=np.int64) if series is None else series,
        )
        rolling = predict_rolling_origins(fit_predict, data, n_refits, n_jobs)
        has_constant_scale = np.ptp(fitted_band[1:].mean(axis=0)) == 0
        exponents = (0.0,) if has_constant_scale else SCALE_EXPONENTS
        models = (_ErrorModel(data, rolling, exponent) for exponent in exponents)
        model = min(models, key=lambda model: model.loss)
        backtest = model.backtest

        all_series, last_period = np.arange(data.series.max() + 1), len(periods) - 1
        residuals = (y - fitted_band[0]).clip(-backtest.max_residual, backtest.max_residual)
        averages = average_residuals(data, np.arange(len(y)), residuals)
        levels = averages.get_latest(all_series, last_period, 0.0) @ model.level_coefficients
        ratios = backtest.volatilities.get_latest(all_series, last_period, 1.0)
        return cls(
            float(periods[-1]),
            float(model.horizons.max()),
            len(np.unique(backtest.errors.rows)),
            compute_reference_scale(fitted_band),
            model.scale_exponent,
            model.time_constants,
            np.vstack([levels, np.zeros(levels.shape[1])]),
            np.append(1 + (ratios - 1) @ model.volatility_weights, 1.0),
            model.growth_coefficients,
            model.fit_inverse_df(),
            model.fit_distribution(),
        )

    def predict_level(self, times: Float64Array, series: Int64Array) -> Float64Array:
        """Return the correction to add to the model's location at `times` > `last_time`."""
        decays = _compute_decays(times - self.last_time, self.time_constants)
        return (self.levels[series] * decays).sum(axis=1)

    def predict_growth(self, horizons: Float64Array) -> Float64Array:
        return np.sqrt(
            _build_growth_basis(horizons, self.time_constants) @ self.growth_coefficients
        )

    def build_quantile_function(
        self, band: Float64Array, times: Float64Array, series: Int64Array
    ) -> Callable[[Float64Array], Float64Array]:
        """Return the map from taus of shape (1 or n_samples, n_taus) to the rows' quantiles.

        `band` is the final model's location and scales at rows with `times` > `last_time`.
        """
        horizons = times - self.last_time
        location = band[0] + self.predict_level(times, series)
        scales = normalize_scales(band, self.reference_scale, self.scale_exponent)
        scales *= self.volatilities[series] * self.predict_growth(horizons)
        intercept, slope = self.inverse_df_coefficients
        df = 1 / (intercept + slope * horizons).clip(1e-6, 1 / self.min_df)

        def compute_quantiles(taus: Float64Array) -> Float64Array:
            # The scale is an estimate, so Z is widened as Student's t widens a normal variable.
            tail = np.minimum(taus, 1 - taus).clip(max=0.499)
            z = self.distribution.ppf(taus) * stdtrit(df[:, None], tail) / ndtri(tail)
            return location[:, None] + z * np.where(z < 0, *scales[:, :, None])

        return compute_quantiles


class _ErrorModel:
    """Fits the level, the volatility and the growth to the errors of a backtest."""

    def __init__(
        self, data: TimeSeriesData, rolling: RollingPredictions, scale_exponent: float
    ) -> None:
        self.scale_exponent = scale_exponent
        self.backtest = backtest = build_backtest(rolling, data, scale_exponent)
        self.errors = errors = backtest.errors
        self.horizons = (
            data.periods[data.period_indices[errors.rows]] - data.periods[errors.origins]
        )
        duration = np.ptp(data.periods)
        self.time_constants = np.geomspace(
            1.5 * duration / len(data.periods), duration / 4, N_TIME_CONSTANTS
        )
        self.clipped_residuals = errors.residuals.clip(
            -backtest.max_residual, backtest.max_residual
        )
        self.volatility_ratios = backtest.volatilities.get_latest(
            data.series[errors.rows], errors.origins, 1.0
        )
        self.weights = data.sample_weight[errors.rows] / data.sample_weight.mean()
        self.bins = np.unique(errors.horizon_bins, return_inverse=True)[1]
        self.bin_totals = np.bincount(self.bins, self.weights)
        self.bin_horizons = self._average_bins(self.horizons)
        # Errors at long horizons overlap, so their bins hold less information.
        self.bin_weights = (self.bin_horizons / self.bin_horizons[0]) ** -0.5
        self.pair_weights = self.weights * (self.bin_weights / self.bin_totals)[self.bins]
        self.multipliers = np.ones(len(self.horizons))
        for _ in range(2):  # the second pass weights the level's regression by the fitted scale
            self._fit_level()
            self._fit_scale()

    def _average_bins(self, values: Float64Array) -> Float64Array:
        return np.bincount(self.bins, self.weights * values) / self.bin_totals

    def _fit_level(self) -> None:
        """Regress the errors on the decayed moving averages, cross-fitted over the refits."""
        errors = self.errors
        decays = _compute_decays(self.horizons, self.time_constants)
        design = (errors.levels[:, :, None] * decays[:, None, :]).reshape(len(decays), -1)
        row_factors = np.sqrt(self.pair_weights) / (errors.scales.mean(axis=1) * self.multipliers)
        weighted = np.column_stack([design, self.clipped_residuals]) * row_factors[:, None]
        masks = [errors.refit_indices == index for index in np.unique(errors.refit_indices)]
        grams = np.array([weighted[mask].T @ weighted[mask] for mask in masks])
        self.level_coefficients = _solve_on_simplex(grams.sum(axis=0)).reshape(-1, decays.shape[1])
        levels = np.empty(len(design))
        for index, mask in enumerate(masks):
            levels[mask] = design[mask] @ _solve_on_simplex(np.delete(grams, index, 0).sum(axis=0))
        scales = np.where(errors.residuals < levels, *errors.scales.T)
        self.absolute_errors = np.abs(errors.residuals - levels) / scales
        self.clipped_errors = np.abs(self.clipped_residuals - levels) / scales

    def _fit_scale(self) -> None:
        """Select the volatility's window and weight, then fit the growth to the bins' errors."""
        # The offset keeps every scale positive where errors are exactly zero.
        sizes = self.clipped_errors + 1e-6 * (self.clipped_errors.mean() or 1.0)

        def compute_laplace_loss(weights: Float64Array) -> float:
            volatilities = 1 + (self.volatility_ratios - 1) @ weights
            log_scales = np.log(self._average_bins(sizes / volatilities))
            return self.bin_weights @ log_scales + self.pair_weights @ np.log(volatilities)

        windows = np.eye(self.volatility_ratios.shape[1])
        candidates = [weight * window for weight in VOLATILITY_WEIGHTS for window in windows]
        self.volatility_weights = min([0 * windows[0], *candidates], key=compute_laplace_loss)
        log_scales = np.log(self.errors.scales.mean(axis=1))
        self.loss = compute_laplace_loss(self.volatility_weights) + self.pair_weights @ log_scales
        volatilities = 1 + (self.volatility_ratios - 1) @ self.volatility_weights
        bin_scales = self._average_bins(sizes / volatilities)
        self.relative_errors = sizes / volatilities / bin_scales[self.bins]

        # Least squares on the relative error of the squared scale, which cannot fall with h
        root_weights = np.sqrt(self.bin_weights)
        basis = _build_growth_basis(self.bin_horizons, self.time_constants)
        row_factors = root_weights * (bin_scales.mean() / bin_scales) ** 2
        self.growth_coefficients = _solve_nonnegative(basis * row_factors[:, None], root_weights)
        squared_growth = (
            _build_growth_basis(self.horizons, self.time_constants) @ self.growth_coefficients
        )
        self.multipliers = volatilities * np.sqrt(squared_growth)

    def fit_inverse_df(self) -> Float64Array:
        """Fit 1 / df = 2 · Var(log scale) as a line in h, from the variation between refits."""
        refit_indices = self.errors.refit_indices
        n_refits = refit_indices.max() + 1
        deviations = np.zeros((n_refits, len(self.bin_totals)))
        np.add.at(deviations, (refit_indices, self.bins), self.weights * (self.relative_errors - 1))
        variances = ((deviations / self.bin_totals) ** 2).sum(axis=0) * n_refits / (n_refits - 1)
        unit = self.bin_horizons[-1]
        basis = np.column_stack([np.ones(len(variances)), self.bin_horizons / unit])
        coefficients = _solve_nonnegative(
            basis * self.bin_weights[:, None], 2 * variances * self.bin_weights
        )
        return coefficients / [1, unit]

    def fit_distribution(self) -> ResidualDistribution:
        """Return the distribution of Z, at least as wide as it is directly after a refit.

        At the other origins, the level also removes any offset that a flexible model fitted to its
        last rows. The final model has no out-of-sample residuals to reveal that offset.
        """
        sizes, is_refit = self.clipped_errors / self.multipliers, self.errors.is_refit_origin
        overall = np.average(sizes, weights=self.weights)
        after_refit = np.average(sizes[is_refit], weights=self.weights[is_refit])
        z = self.absolute_errors / self.multipliers
        if after_refit > overall:
            z *= after_refit / overall
        return ResidualDistribution.fit(np.append(-z, z), np.tile(self.weights, 2))


def _compute_decays(horizons: Float64Array, time_constants: Float64Array) -> Float64Array:
    """Return exp(−h / T) for each time constant T, and 1 for a level that persists."""
    return np.exp(-horizons[:, None] / np.append(time_constants, np.inf))


def _build_growth_basis(horizons: Float64Array, time_constants: Float64Array) -> Float64Array:
    """Return the variance curves of noise, autoregressions, a random walk and a slope error."""
    relative = horizons / time_constants[-1]
    saturating = -np.expm1(-horizons[:, None] / time_constants[:-1])
    return np.column_stack([np.ones(len(horizons)), saturating, relative, relative**2])


def _solve_on_simplex(gram: Float64Array) -> Float64Array:
    """Minimize ‖Xβ − y‖ subject to β ≥ 0 and Σβ ≤ 1, given the Gram matrix of [X, y]."""
    size = len(gram)
    factor = np.linalg.cholesky(gram / (gram.trace() or 1.0) + 1e-9 * np.eye(size)).T
    # A slack variable replaces the column of y, and the last row makes the variables sum to 1.
    system = np.vstack([factor, np.full(size, SIMPLEX_PENALTY)])
    target = system[:, -1].copy()
    system[:-1, -1] = 0
    return _solve_nonnegative(system, target)[:-1]


def _solve_nonnegative(matrix: Float64Array, target: Float64Array) -> Float64Array:
    # The columns are nearly collinear, which takes more than scipy's default number of iterations.
    return nnls(matrix, target, maxiter=100 * matrix.shape[1])[0]
