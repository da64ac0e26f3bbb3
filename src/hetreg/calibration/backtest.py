"""Rolling-origin backtests: forecast errors with their horizons and each series' recent residuals.

The model is refitted at a few origins. Every later time before the next refit is an origin too: it
keeps the same model, and has the residuals up to that time.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.linalg import solve_banded

from hetreg.utils.parallel import map_in_threads
from hetreg.utils.typing import Float64Array, Int64Array

# (training row indices, prediction row indices) -> a band of shape (3, n_prediction_rows)
FitPredict = Callable[[Int64Array, Int64Array], Float64Array]

MIN_TRAINING_FRACTION = 0.4
MAX_HORIZON_FRACTION = 0.25
MIN_PERIODS = 4
MAX_ORIGINS = 400
MAX_PAIRS = 40_000
N_HORIZON_BINS = 10
VOLATILITY_WINDOWS = np.array([10.0, 40.0, 1e4])  # in observations of a series


@dataclass(frozen=True)
class TimeSeriesData:
    """Training rows, with their times as indices into the sorted distinct `periods`."""

    y: Float64Array
    sample_weight: Float64Array
    periods: Float64Array
    period_indices: Int64Array
    series: Int64Array

    @property
    def level_windows(self) -> Float64Array:
        """The lengths of the moving averages of residuals, in observations of a series."""
        return np.geomspace(1, len(self.periods) / 2, 8)


@dataclass(frozen=True)
class MovingAverages:
    """Exponentially weighted means of a value, for each series after each of its periods."""

    keys: Int64Array
    """series · n_periods + period, ascending."""
    means: Float64Array
    """Of shape (n_keys, n_windows)."""
    n_periods: int

    @classmethod
    def fit(
        cls, keys: Int64Array, values: Float64Array, windows: Float64Array, n_periods: int
    ) -> Self:
        series = keys // n_periods
        is_continued = np.diff(series, append=-1) == 0
        terms = np.column_stack([values, np.ones(len(keys))])
        means = np.empty((len(keys), len(windows)))
        for column, decay in enumerate(1 - 1 / windows):
            # Within a series, sₜ − decay · sₜ₋₁ = termₜ: a bidiagonal system.
            diagonals = np.array([np.ones(len(keys)), -decay * is_continued])
            sums, total_weights = solve_banded((1, 0), diagonals, terms).T
            means[:, column] = sums / total_weights
        return cls(keys, means, n_periods)

    def get_latest(
        self, series: Int64Array, periods: Int64Array | int, default: float
    ) -> Float64Array:
        """Return the means of each series as of `periods`, or `default` if it has no value yet."""
        indices = self.keys.searchsorted(series * self.n_periods + periods, side="right")
        has_value = np.append(-1, self.keys // self.n_periods)[indices] == series
        padded = np.vstack([np.full(self.means.shape[1], default), self.means])
        return padded[np.where(has_value, indices, 0)]


@dataclass(frozen=True)
class ForecastErrors:
    """A sample of (origin, later row) pairs."""

    rows: Int64Array
    origins: Int64Array
    refit_indices: Int64Array
    is_refit_origin: np.ndarray
    horizon_bins: Int64Array
    residuals: Float64Array
    scales: Float64Array
    """The model's lower and upper scales, of shape (n_pairs, 2)."""
    levels: Float64Array
    """The moving averages of the series' residuals at the origin, of shape (n_pairs, n_windows)."""


@dataclass(frozen=True)
class Backtest:
    """The forecast errors, and what the state of each series at any origin is computed from."""

    errors: ForecastErrors
    volatilities: MovingAverages
    """Of the absolute changes in out-of-sample residuals, relative to their overall mean."""
    max_residual: float
    """The limit at which a residual is clipped before it enters a moving average."""


def check_period_count(n_periods: int) -> None:
    if n_periods < MIN_PERIODS:
        raise ValueError(f"time must have at least {MIN_PERIODS} distinct values; got {n_periods}")


@dataclass(frozen=True)
class RollingPredictions:
    """The predictions of each refit, for its training rows and the rows that follow."""

    refits: Int64Array
    """The last training period of each refit, and then the last period."""
    max_horizon: int
    predictions: list[tuple[Int64Array, Float64Array]]
    """Row indices and their band."""


def predict_rolling_origins(
    fit_predict: FitPredict, data: TimeSeriesData, n_refits: int, n_jobs: int | None
) -> RollingPredictions:
    """Refit at up to `n_refits` evenly spaced origins."""
    n_periods = len(data.periods)
    check_period_count(n_periods)
    first_origin = int(np.quantile(data.period_indices, MIN_TRAINING_FRACTION))
    first_origin = min(max(first_origin, 1), n_periods - 3)
    refits = np.unique(np.linspace(first_origin, n_periods - 1, n_refits + 1).astype(np.int64))
    max_horizon = max(int(MAX_HORIZON_FRACTION * n_periods), 3)

    def predict_after(index: int) -> tuple[Int64Array, Float64Array]:
        training_rows = np.flatnonzero(data.period_indices <= refits[index])
        rows = np.flatnonzero(data.period_indices < refits[index + 1] + max_horizon)
        return rows, fit_predict(training_rows, rows)

    predictions = map_in_threads(predict_after, range(len(refits) - 1), n_jobs)
    return RollingPredictions(refits, max_horizon, predictions)


def compute_reference_scale(band: Float64Array) -> float:
    """Return the geometric mean scale. Refits may define their scales up to different factors."""
    return float(np.exp(np.log(band[1:].mean(axis=0)).mean()))


def normalize_scales(band: Float64Array, reference: float, exponent: float) -> Float64Array:
    """Return scales with the mean (scale / reference) ** exponent, and the band's asymmetry."""
    mean_scales = band[1:].mean(axis=0)
    return band[1:] / mean_scales * (mean_scales / reference) ** exponent


def build_backtest(
    rolling: RollingPredictions, data: TimeSeriesData, scale_exponent: float
) -> Backtest:
    """Sample the errors that follow each origin, with the state of their series at that origin."""
    refits, predictions, max_horizon = rolling.refits, rolling.predictions, rolling.max_horizon
    n_periods, first_origin = len(data.periods), refits[0]
    forward_residuals = [
        (data.y[rows] - band[0])[data.period_indices[rows] > refit]
        for (rows, band), refit in zip(predictions, refits, strict=False)
    ]
    max_residual = 2 * np.quantile(np.abs(np.concatenate(forward_residuals)), 0.98, method="lower")

    rng = np.random.default_rng(0)
    bin_edges = np.unique(np.rint(np.geomspace(1, max_horizon + 1, N_HORIZON_BINS + 1)).astype(int))
    origin_step = -(-(n_periods - first_origin) // MAX_ORIGINS)
    n_per_bin = max(MAX_PAIRS * origin_step // (n_periods - first_origin) // len(bin_edges), 1)
    blocks, changes = [], []
    for index, (rows, band) in enumerate(predictions):
        start, stop = refits[index : index + 2]
        reference = compute_reference_scale(band[:, data.period_indices[rows] <= start])
        scales = normalize_scales(band, reference, scale_exponent)
        residuals = data.y[rows] - band[0]
        clipped = residuals.clip(-max_residual, max_residual)
        origins = np.arange(start, stop, origin_step)
        pairs, origins, bins = _sample_pairs(
            data.period_indices[rows], origins, bin_edges, n_per_bin, rng
        )
        levels = average_residuals(data, rows, clipped)
        blocks.append(
            ForecastErrors(
                rows[pairs],
                origins,
                np.full(len(pairs), index),
                origins == start,
                bins,
                residuals[pairs],
                scales[:, pairs].T,
                levels.get_latest(data.series[rows[pairs]], origins, 0.0),
            )
        )
        changes.append(_compute_changes(data, rows, clipped, scales.mean(axis=0), start, stop))
    errors = ForecastErrors(
        *(
            np.concatenate([getattr(block, field.name) for block in blocks])
            for field in fields(ForecastErrors)
        )
    )
    keys, sizes = map(np.concatenate, zip(*changes, strict=True))
    order = keys.argsort()
    ratios = sizes[order] / sizes.mean() if sizes.any() else np.ones(len(sizes))
    volatilities = MovingAverages.fit(keys[order], ratios, VOLATILITY_WINDOWS, n_periods)
    return Backtest(errors, volatilities, float(max_residual))


def average_residuals(
    data: TimeSeriesData, rows: Int64Array, residuals: Float64Array
) -> MovingAverages:
    keys, means = _average_by_period(data, rows, residuals)
    return MovingAverages.fit(keys, means, data.level_windows, len(data.periods))


def _average_by_period(
    data: TimeSeriesData, rows: Int64Array, values: Float64Array
) -> tuple[Int64Array, Float64Array]:
    """Return the sorted (series, period) keys of `rows`, and the weighted mean value of each."""
    row_keys = data.series[rows] * len(data.periods) + data.period_indices[rows]
    keys, indices = np.unique(row_keys, return_inverse=True)
    weights = data.sample_weight[rows]
    return keys, np.bincount(indices, weights * values) / np.bincount(indices, weights)


def _compute_changes(
    data: TimeSeriesData,
    rows: Int64Array,
    residuals: Float64Array,
    scales: Float64Array,
    start: int,
    stop: int,
) -> tuple[Int64Array, Float64Array]:
    """Return the keys in the periods (start, stop], and their scaled absolute residual changes."""
    keys, means = _average_by_period(data, rows, residuals)
    series, periods = np.divmod(keys, len(data.periods))
    changes = np.abs(np.diff(means)) / _average_by_period(data, rows, scales)[1][1:]
    is_used = (np.diff(series) == 0) & (periods[1:] > start) & (periods[1:] <= stop)
    return keys[1:][is_used], changes[is_used]


def _sample_pairs(
    period_indices: Int64Array,
    origins: Int64Array,
    bin_edges: Int64Array,
    n_per_bin: int,
    rng: np.random.Generator,
) -> tuple[Int64Array, Int64Array, Int64Array]:
    """Sample at most `n_per_bin` rows per origin and horizon bin. Return rows, origins and bins."""
    order = period_indices.argsort(kind="stable")
    bounds = period_indices[order].searchsorted(origins[:, None] + bin_edges)
    starts, sizes = bounds[:, :-1].ravel(), np.diff(bounds).ravel()
    counts = np.minimum(sizes, n_per_bin)
    cells = np.repeat(np.arange(len(counts)), counts)
    ranks = np.arange(len(cells)) - (counts.cumsum() - counts)[cells]
    offsets = ((ranks + rng.random(len(cells))) * (sizes[cells] / counts[cells])).astype(np.int64)
    origin_indices, bins = np.divmod(cells, len(bin_edges) - 1)
    return order[starts[cells] + offsets], origins[origin_indices], bins
