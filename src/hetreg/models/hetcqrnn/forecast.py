"""The model for rows that are later than the training rows.

The backtest refits it many times, so it is smaller than the stack. Time enters it linearly: a
network of time would interpolate a random walk, and extrapolate its last fluctuation.

X is the design matrix, followed by the time and the series code of each row.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import median_filter

from hetreg.calibration.folds import assign_folds, assign_time_blocks
from hetreg.calibration.forecast import ForecastCalibration
from hetreg.features.calendar import encode_cycle
from hetreg.features.target_encoding import TargetEncoder
from hetreg.models.distribution import QuantileFunction
from hetreg.models.hetcqrnn.base_learners import WeightedBaseLearner, predict_location
from hetreg.models.hetcqrnn.config import TUNING, FitConfig
from hetreg.models.hetcqrnn.location import fit_small_location
from hetreg.models.hetcqrnn.scale import ScaleModel
from hetreg.models.hetcqrnn.scale_fit import fit_scale_model
from hetreg.models.hetcqrnn.transforms import ShiftedLogTransform
from hetreg.models.hetcqrnn.trend import (
    fit_slopes,
    is_trending,
    select_forecast_cycles,
    select_log_transform,
)
from hetreg.models.networks.architecture import ShapeConstraints
from hetreg.models.validation import TrainingData
from hetreg.stats.scaler import Scaler
from hetreg.utils.typing import Float64Array, Int64Array

TIME, SERIES = -2, -1  # columns of X
N_REFITS = 10
MAX_NETWORK_SAMPLES = 20_000
MIN_SIDE_FRACTION = 0.02  # keeps both scales positive


def get_series(X: Float64Array) -> Int64Array:
    return X[:, SERIES].astype(np.int64)


@dataclass(frozen=True)
class ForecastFeatures:
    """Splits X into the `trend_columns`, which enter linearly, and the inputs of the networks.

    The inputs are the `input_columns`, the series code twice, and the features of `cycles`.
    `level_inputs` are the positions among them that a `TargetEncoder` replaces, and
    `indicator_levels` are the levels of each that have an indicator instead.
    """

    trend_columns: list[int]
    input_columns: list[int]
    level_inputs: list[int]
    indicator_levels: list[Int64Array]
    cycles: list[str]

    @classmethod
    def fit(
        cls,
        X: Float64Array,
        columns: list[int],
        level_columns: dict[int, Int64Array],
        config: FitConfig,
    ) -> Self:
        """Assign the design `columns`, given the indicator levels of the `level_columns`."""
        excluded = {*level_columns, *(column + 1 for column in level_columns)}
        trends = [
            column
            for column in columns
            if column not in excluded
            and not config.constraints.directions[column]
            and is_trending(X[:, column], X[:, TIME])
        ]
        inputs = [column for column in columns if column not in trends]
        levels = [index for index, column in enumerate(inputs) if column in level_columns]
        indicator_levels = [*(level_columns[inputs[i]] for i in levels), np.empty(0, np.int64)]
        return cls([TIME, *trends], inputs, [*levels, len(inputs)], indicator_levels, [])

    def build_inputs(self, X: Float64Array) -> Float64Array:
        calendar = (encode_cycle(X[:, TIME], cycle) for cycle in self.cycles)
        return np.column_stack([X[:, [*self.input_columns, SERIES, SERIES]], *calendar])

    def build_linear_data(self, data: TrainingData) -> TrainingData:
        """Return `data` with the trend columns, and then the inputs other than level indices."""
        levels = [*self.level_inputs, *(index + 1 for index in self.level_inputs)]
        covariates = np.delete(self.build_inputs(data.X), levels, axis=1)
        return replace(data, X=np.column_stack([data.X[:, self.trend_columns], covariates]))

    def select_constraints(self, constraints: ShapeConstraints, n_inputs: int) -> ShapeConstraints:
        """Return `constraints` per input. The series and the calendar are two more terms."""
        directions, terms = np.zeros((2, n_inputs), dtype=int)
        n_columns = len(self.input_columns)
        directions[:n_columns] = np.take(constraints.directions, self.input_columns)
        if any(constraints.terms):
            terms[:n_columns] = np.take(constraints.terms, self.input_columns)
            terms[n_columns:], terms[n_columns + 2 :] = -1, -2
        terms = np.unique(terms, return_inverse=True)[1]
        return ShapeConstraints(tuple(directions.tolist()), tuple(terms.tolist()))


@dataclass(frozen=True)
class TrendModel:
    """A linear trend, plus location and scale networks of the other inputs.

    `side_scales` holds the mean sizes of the negative and of the positive standardized errors.
    """

    features: ForecastFeatures
    slopes: Float64Array
    y_scaler: Scaler
    target_encoder: TargetEncoder
    base_learners: list[WeightedBaseLearner]
    scale_model: ScaleModel | None
    side_scales: Float64Array

    @classmethod
    def fit(
        cls, data: TrainingData, features: ForecastFeatures, config: FitConfig, seed: int
    ) -> Self:
        """Fit to `data`, whose rows are in random order."""
        rng, times, series = np.random.default_rng(seed), data.X[:, TIME], get_series(data.X)
        trends = data.X[:, features.trend_columns]
        slopes = fit_slopes(features.build_linear_data(data), series)[: trends.shape[1]]
        detrended = data.y - trends @ slopes
        y_scaler = Scaler.fit_standard(detrended, data.sample_weight)
        y = y_scaler.transform(detrended)

        # Held-out time blocks give no weight to a network that only interpolates a slow error.
        blocks = np.unique(assign_time_blocks(times), return_inverse=True)[1]
        groups = blocks if blocks.any() else None
        inputs, levels = features.build_inputs(data.X), features.level_inputs
        covariates = [i for i in range(inputs.shape[1]) if i not in levels and i - 1 not in levels]
        folds = assign_folds(len(data), 10, rng, groups)
        target_encoder, inputs = TargetEncoder.fit_transform(
            inputs, y, data.sample_weight, levels, covariates, folds, features.indicator_levels
        )
        config = config._replace(
            constraints=features.select_constraints(config.constraints, inputs.shape[1]),
            thresholds=(-np.inf, np.inf),
            n_folds=min(config.n_folds, TUNING.min_folds),
            n_bags=None,
            n_jobs=1,
        )
        encoded = replace(data, X=inputs, y=y, groups=groups)
        encoded = encoded.select_rows(np.arange(min(len(data), MAX_NETWORK_SAMPLES)))
        base_learners = fit_small_location(encoded, config, rng)

        # The scale describes the noise about the local level, which the calibration follows.
        indices = np.lexsort([times[: len(encoded)], series[: len(encoded)]])
        location = predict_location(base_learners, inputs[indices])
        noise = y[indices] - location
        noise -= median_filter(noise, TUNING.min_samples, mode="mirror")
        scale_model = None
        if not config.is_constrained:  # a varying scale, multiplied by the growth, would break them
            noise_data = replace(encoded.select_rows(indices), y=location + noise)
            scale_model = fit_scale_model(noise_data, location, None, config, rng)[0]
        noise /= _predict_scale(scale_model, inputs[indices], location)
        # About the mean, P(e < 0) · s₋ = P(e > 0) · s₊.
        lower_fraction = np.clip(
            np.mean(noise < noise.mean()), MIN_SIDE_FRACTION, 1 - MIN_SIDE_FRACTION
        )
        side_scales = np.array([1 - lower_fraction, lower_fraction])
        return cls(
            features, slopes, y_scaler, target_encoder, base_learners, scale_model, side_scales
        )

    def predict_band(self, X: Float64Array) -> Float64Array:
        """Return the location and the relative lower and upper scales, of shape (3, n_samples)."""
        inputs = self.target_encoder.transform(self.features.build_inputs(X))
        location = predict_location(self.base_learners, inputs)
        scales = np.outer(self.side_scales, _predict_scale(self.scale_model, inputs, location))
        trend = X[:, self.features.trend_columns] @ self.slopes
        return np.vstack([trend + self.y_scaler.inverse_transform(location), scales])


def _predict_scale(
    scale_model: ScaleModel | None, inputs: Float64Array, location: Float64Array
) -> Float64Array:
    if scale_model is None:
        return np.ones(len(inputs))
    return scale_model.predict_scales(inputs, location).mean(axis=1)


@dataclass(frozen=True)
class Forecaster:
    """A `model` of the target under `transformer`, and its rolling-origin `calibration`."""

    transformer: ShiftedLogTransform
    model: TrendModel
    calibration: ForecastCalibration

    @classmethod
    def fit(
        cls,
        data: TrainingData,
        features: ForecastFeatures,
        config: FitConfig,
        seed: int,
        has_calendar: bool,
        is_nonnegative: bool,
    ) -> Self:
        """Fit to `data`, whose rows are in random order and whose target has its original units."""
        times, series = data.X[:, TIME], get_series(data.X)
        if has_calendar:
            cycles = select_forecast_cycles(features.build_linear_data(data), times, series)
            features = replace(features, cycles=cycles)
        transformer = ShiftedLogTransform()
        if is_nonnegative and not any(config.constraints.terms):
            transformer = select_log_transform(features.build_linear_data(data), times, series)
        data = replace(data, y=transformer.transform(data.y))

        def fit_predict(training_rows: Int64Array, rows: Int64Array) -> Float64Array:
            refit = TrendModel.fit(data.select_rows(training_rows), features, config, seed)
            return refit.predict_band(data.X[rows])

        model = TrendModel.fit(data, features, config, seed)
        band, weights = model.predict_band(data.X), data.sample_weight
        calibration = ForecastCalibration.fit(
            fit_predict, band, data.y, times, series, weights, N_REFITS, config.n_jobs
        )
        return cls(transformer, model, calibration)

    def describe_model(self) -> str:
        trend = "exponential trend" if self.transformer.skew_sign else "linear trend"
        return ", ".join([trend, *(f"{cycle} cycle" for cycle in self.model.features.cycles)])

    def is_later(self, X: Float64Array) -> np.ndarray:
        return X[:, TIME] > self.calibration.last_time

    def build_quantile_function(self, X: Float64Array) -> QuantileFunction:
        """Return the quantile function of later rows, before rounding and clipping."""
        compute_quantiles = self.calibration.build_quantile_function(
            self.model.predict_band(X), X[:, TIME], get_series(X)
        )
        # The calibration puts half the probability on each side of the location, which is a mean.
        levels = [0, self.model.side_scales[1], 1]
        return lambda taus: self.transformer.inverse_transform(
            compute_quantiles(np.interp(taus, levels, [0, 0.5, 1]).clip(max=np.nextafter(1, 0)))
        )
