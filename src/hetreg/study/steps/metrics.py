"""The scores of one replication.

In a simulation, a score is its expectation under the true distribution at each test point, so it
has no test noise. An excess is a score minus the oracle's, and is finite even if y has no mean.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from hetreg.data.distributions import get_error_distribution
from hetreg.data.sample import Sample
from hetreg.metrics import mean_crps, mean_interval_score
from hetreg.study.columns import N_BINS
from hetreg.utils.typing import Float64Array, Int64Array

Scores = dict[str, float]


def compute_point_scores(
    test: Sample, prediction: Float64Array, target_taus: ArrayLike | None
) -> Scores:
    scores: Scores = {}
    if has_mean(test):
        errors = test.y - prediction
        scores["rmse"] = _compute_rms(errors, test.sample_weight)
        scores["mae"] = float(np.average(np.abs(errors), weights=test.sample_weight))
    if test.error_distribution is not None:
        _, excess = compute_expected_loss(test, prediction[:, None], np.array([0.5]))
        scores["rmse_true"] = _compute_rms(prediction - test.get_true_target(target_taus))
        scores["mae_excess"] = 2 * excess
    return scores


def compute_distribution_scores(
    test: Sample, quantiles: Float64Array, taus: Float64Array
) -> Scores:
    if test.error_distribution is None:
        return {"crps": mean_crps(test.y, quantiles, taus, sample_weight=test.sample_weight)}
    loss, excess = compute_expected_loss(test, quantiles, taus)
    return {"crps": 2 * loss, "crps_excess": 2 * excess}


def compute_interval_scores(test: Sample, bounds: Float64Array, level: float) -> Scores:
    """(u − l) + (2/α)[(l − y)₊ + (y − u)₊] is 4/α times the mean check loss of the two bounds."""
    alpha = 1 - level
    if test.error_distribution is None:
        score = mean_interval_score(test.y, bounds, level, sample_weight=test.sample_weight)
        return {"pinball": alpha / 4 * score, "interval_score": score}
    taus = np.array([alpha / 2, 1 - alpha / 2])
    loss, excess = compute_expected_loss(test, bounds, taus)
    lower, upper = get_error_distribution(test.error_distribution).ppf(taus)
    return {
        "pinball": loss,
        "interval_score": 4 / alpha * loss,
        "interval_score_excess": 4 / alpha * excess,
        "true_interval_score": 4 / alpha * (loss - excess),
        "true_width": float(test.scale.mean() * (upper - lower)),
    }


def compute_slope_scores(train: Sample, coefficients: Float64Array) -> Scores:
    """Return the slopes' mean squared error, and its exact value for OLS given `train.X`."""
    X = np.asarray(train.X, dtype=float)
    centered = X - X.mean(axis=0)
    weights = np.linalg.pinv(centered.T @ centered, hermitian=True) @ centered.T
    variance = get_error_distribution(train.error_distribution).variance * float(
        (weights**2 @ train.scale**2).mean()
    )
    return {
        "slope_mse": float(np.mean((coefficients - np.asarray(train.slopes)) ** 2)),
        "ols_slope_variance": variance if np.isfinite(variance) else np.nan,
    }


def compute_coverage(test: Sample, bounds: Float64Array) -> Float64Array:
    """Return P(y in bounds) per test row, or the indicator if the distribution is unknown."""
    if test.error_distribution is None:
        return ((bounds[:, 0] <= test.y) & (test.y <= bounds[:, 1])).astype(float)
    below = get_error_distribution(test.error_distribution).cdf(_standardize_values(test, bounds))
    return below[:, 1] - below[:, 0]


def compute_expected_loss(
    test: Sample, quantiles: Float64Array, taus: Float64Array
) -> tuple[float, float]:
    """Return the expected check loss of `quantiles`, NaN if y has no mean, and its excess."""
    distribution = get_error_distribution(test.error_distribution)
    losses = distribution.check_loss(_standardize_values(test, quantiles), taus)
    loss = float((test.scale @ losses).sum() / losses.size)
    unit_loss = _compute_oracle_loss(test.error_distribution, tuple(taus.tolist()))
    oracle_loss = float(test.scale.mean() * unit_loss)
    return loss if distribution.has_mean else np.nan, loss - oracle_loss


def assign_deciles(position: Float64Array) -> Int64Array:
    """Return each row's bin index, by the rank of `position`."""
    bins = np.empty(len(position), dtype=np.int64)
    bins[np.argsort(position, kind="stable")] = np.arange(len(bins)) * N_BINS // len(bins)
    return bins


def compute_bin_means(
    bins: Int64Array, values: Float64Array, weights: Float64Array | None = None
) -> Float64Array:
    bin_sizes = np.bincount(bins, weights, N_BINS)
    sums = np.bincount(bins, values if weights is None else weights * values, N_BINS)
    return sums / np.where(bin_sizes, bin_sizes, np.nan)


def has_mean(test: Sample) -> bool:
    return (
        test.error_distribution is None or get_error_distribution(test.error_distribution).has_mean
    )


@lru_cache(maxsize=64)
def _compute_oracle_loss(error_distribution: str, taus: tuple[float, ...]) -> float:
    """Return the mean expected check loss of the true quantiles, at scale 1."""
    distribution = get_error_distribution(error_distribution)
    return distribution.check_loss(distribution.ppf(taus), np.array(taus)).mean()


def _standardize_values(test: Sample, values: Float64Array) -> Float64Array:
    return (values - test.signal[:, None]) / test.scale[:, None]


def _compute_rms(errors: Float64Array, weights: Float64Array | None = None) -> float:
    if weights is not None:
        errors = errors * np.sqrt(weights / weights.mean())
    return float(np.sqrt(errors @ errors / len(errors)))
