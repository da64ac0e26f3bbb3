"""Feature and target transforms. All are non-decreasing, which preserves monotonicity."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from hetreg.engine.features import compress_features, evaluate_ramps
from hetreg.engine.network.solver import BLOCK_SIZE, allocate_blocks, pack_blocks
from hetreg.models.hetcqrnn.config import SUBSAMPLE_SIZE, TUNING, compute_chi2_threshold
from hetreg.models.networks.architecture import ShapeConstraints
from hetreg.stats.scaler import Scaler
from hetreg.utils.typing import Float32Array, Float64Array, Int64Array

BLOCKS_PER_BATCH = 8
BATCH_SIZE = (
    BLOCKS_PER_BATCH * BLOCK_SIZE
)  # the intermediate arrays of a batch fit in the CPU cache


def iterate_batches(values: np.ndarray) -> Iterator[np.ndarray]:
    return (values[start : start + BATCH_SIZE] for start in range(0, len(values), BATCH_SIZE))


@dataclass(frozen=True)
class ShiftedLogTransform:
    """A shifted logarithm on the training range, with linear extrapolation.

    `skew_sign` is 1 for right-skewed data, −1 for left-skewed data and 0 for the identity.
    `data_min` is the minimum of `skew_sign` times the training values.
    """

    skew_sign: int = 0
    data_min: float = 0.0
    data_range: float = 0.0
    offset: float = 1.0

    @classmethod
    def fit(cls, values: Float64Array) -> Self:
        """Return the candidate transform that minimizes the absolute skewness of `values`."""
        subsample = values[:SUBSAMPLE_SIZE]
        skewness = _compute_skewness(subsample)
        if not _is_significant(skewness, len(subsample)) or is_binary(subsample):
            return cls()
        return min(
            [cls(), *cls._build_candidates(values, 1 if skewness > 0 else -1)],
            key=lambda candidate: abs(_compute_skewness(candidate.transform(subsample))),
        )

    @classmethod
    def fit_variance_stabilizer(cls, y: Float64Array, predictions: Float64Array) -> Self:
        """Return the transform under which the residuals are closest to homoscedastic."""
        sqrt_residuals = np.sqrt(np.abs(y - predictions)[:SUBSAMPLE_SIZE]) + 1e-9
        sqrt_residuals = sqrt_residuals.clip(max=np.quantile(sqrt_residuals, 0.98))  # winsorize

        def compute_loss(candidate: Self) -> float:
            """Return the mean negative log-likelihood for a density ∝ exp(−√|r / s|)."""
            slopes = candidate.compute_derivative(predictions[:SUBSAMPLE_SIZE])
            return 2 * np.log(np.mean(sqrt_residuals * np.sqrt(slopes))) - np.log(slopes).mean()

        if np.ptp(y) == 0:
            return cls()
        best = min([*cls._build_candidates(y, 1), *cls._build_candidates(y, -1)], key=compute_loss)
        skewness = best.skew_sign * _compute_skewness(y.clip(*np.quantile(y, [0.025, 0.975])))
        is_skewed = skewness > 0 and _is_significant(skewness, len(y))
        min_gain = 0 if is_skewed else compute_chi2_threshold(2) / 2
        gain = (compute_loss(cls()) - compute_loss(best)) * len(sqrt_residuals)
        return best if gain > min_gain else cls()

    @classmethod
    def _build_candidates(cls, values: Float64Array, skew_sign: int) -> list[Self]:
        data_min, data_range = float((skew_sign * values).min()), float(np.ptp(values))
        distance = float((skew_sign * values).mean()) - data_min
        return [
            cls(skew_sign, data_min, data_range, ratio * distance)
            for ratio in TUNING.relative_log_offsets
        ]

    def transform(self, values: Float64Array) -> Float64Array:
        if not self.skew_sign:
            return values
        distance = (self.skew_sign * values - self.data_min) / self.offset
        clipped = distance.clip(0, self.data_range / self.offset)
        return self.skew_sign * (np.log1p(clipped) + (distance - clipped) / (1 + clipped))

    def inverse_transform(self, transformed: Float64Array) -> Float64Array:
        if not self.skew_sign:
            return transformed
        clipped = (self.skew_sign * transformed).clip(0, np.log1p(self.data_range / self.offset))
        distance = np.expm1(clipped) + (self.skew_sign * transformed - clipped) * np.exp(clipped)
        return self.skew_sign * (self.data_min + self.offset * distance)

    def compute_derivative(self, values: Float64Array) -> Float64Array:
        if not self.skew_sign:
            return np.ones(len(values))
        distance = (self.skew_sign * values - self.data_min).clip(0, self.data_range)
        return 1 / (self.offset + distance)


class Ramp(NamedTuple):
    """A basis function of feature `column`: −1 below `start`, 1 above `end`, linear between."""

    column: int
    start: float
    end: float


def count_spline_segments(n_samples: int) -> int:
    """Return n_samples^(1/3), the rate at which a step function is best approximated."""
    return min(int(np.ceil(n_samples ** (1 / 3))), TUNING.max_terms)


def build_linear_spline_basis(X: Float64Array, column: int, n_segments: int) -> list[Ramp]:
    """Return ramps between the quantiles of `column`. Ties give fewer than `n_segments`."""
    levels = np.linspace(0, 1, n_segments + 1)
    knots = np.unique(np.quantile(X[:SUBSAMPLE_SIZE, column], levels, method="nearest"))
    return [Ramp(column, *segment) for segment in pairwise(knots.tolist())]


@dataclass(frozen=True)
class FeatureTransformer:
    """Builds the network inputs.

    Each feature is log-transformed, standardized, compressed by arcsinh and clipped. The `ramps`
    of the raw features are appended, multiplied by `ramp_height`. With `extrapolates`, nothing is
    compressed and the outer ramps of a feature continue, so that a linear model keeps its trend.
    """

    transformers: list[ShiftedLogTransform]
    scaler: Scaler
    ramps: tuple[Ramp, ...] = ()
    ramp_height: float = 1.0
    asinh_scale: float = TUNING.asinh_scale
    max_abs_feature: float = TUNING.max_standardized_value
    extrapolates: bool = False

    @classmethod
    def fit(cls, X: Float64Array, sample_weight: Float64Array, log_transform: bool = False) -> Self:
        """Fit the scaler, and if `log_transform`, a logarithm for each skewed column of `X`."""
        is_indicator = is_binary(X)
        transformers = [
            ShiftedLogTransform.fit(values)
            if log_transform and not is_indicator[column]
            else ShiftedLogTransform()
            for column, values in enumerate(X.T)
        ]
        scaler = Scaler.fit_features(_transform_columns(X, transformers), sample_weight)
        # Dividing a rare indicator by its standard deviation would weaken its effective penalty.
        scaler.scale[is_indicator] = np.ptp(X[:, is_indicator], axis=0) / 2
        return cls(transformers, scaler)

    @property
    def source_columns(self) -> list[int]:
        """The column of X from which each network input is computed."""
        return [*range(len(self.transformers)), *(ramp.column for ramp in self.ramps)]

    def transform(self, X: Float64Array) -> Float64Array:
        """Return the network inputs, of shape (n_samples, n_features + n_ramps)."""
        X = np.ascontiguousarray(X)
        Z = np.empty((X.shape[1] + len(self.ramps), len(X)))
        asinh_scale = 0.0 if self.extrapolates else self.asinh_scale
        logarithms = _transform_columns(X, self.transformers)
        compress_features(logarithms, self._scaling, asinh_scale, self.max_abs_feature, Z)
        if self.ramps:
            evaluate_ramps(X, *self._ramp_table, Z[X.shape[1] :])
        return Z.T

    @cached_property
    def _scaling(self) -> Float64Array:
        return np.array([self.scaler.center, self.scaler.inverse_scale])

    @cached_property
    def _ramp_table(self) -> tuple[Int64Array, Float64Array]:
        columns, starts, ends = map(np.array, zip(*self.ramps, strict=True))
        is_first = np.append(True, np.diff(columns) != 0)
        is_outer = self.extrapolates * np.array([is_first, np.roll(is_first, -1)])
        lows, highs = self.ramp_height * (1 + 2 * self.max_abs_feature * is_outer)
        slopes = 2 * self.ramp_height / (ends - starts)
        return columns, np.array([(starts + ends) / 2, slopes, -lows, highs])

    def transform_to_blocks(self, X: Float64Array, rows: Int64Array) -> Float32Array:
        """Return `transform(X[rows])` in the engine's layout. Batching avoids a float64 copy."""
        blocks = allocate_blocks(len(self.source_columns), len(rows))
        for index, batch in enumerate(iterate_batches(rows)):
            start = index * BLOCKS_PER_BATCH
            blocks[start : start + BLOCKS_PER_BATCH] = pack_blocks(self.transform(X[batch]).T)
        return blocks

    def expand_constraints(self, constraints: ShapeConstraints) -> ShapeConstraints:
        """Return `constraints` per network input. A ramp inherits those of its feature."""
        return ShapeConstraints(
            tuple(constraints.directions[column] for column in self.source_columns),
            tuple(constraints.terms[column] for column in self.source_columns),
        )


def _transform_columns(X: Float64Array, transformers: list[ShiftedLogTransform]) -> Float64Array:
    columns = [column for column, transformer in enumerate(transformers) if transformer.skew_sign]
    transformed = X.copy() if columns else X
    for column in columns:
        transformed[:, column] = transformers[column].transform(X[:, column])
    return transformed


def _compute_skewness(values: Float64Array) -> float:
    centered = values - values.mean()
    squares = centered * centered
    return float(squares @ centered / len(values) / squares.mean() ** 1.5) if squares.any() else 0.0


def _is_significant(skewness: float, n_samples: int) -> bool:
    """The skewness of a normal sample has variance 6 / `n_samples`."""
    return skewness**2 * n_samples / 6 > compute_chi2_threshold(2)


def is_binary(values: Float64Array) -> np.ndarray:
    return ((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=0)
