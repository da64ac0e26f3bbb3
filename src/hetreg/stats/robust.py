"""Location and scale estimates that are robust to outliers."""

import numpy as np

from hetreg.stats.quantiles import compute_weighted_quantiles
from hetreg.utils.typing import Float64Array

# (tail probability, the corresponding interquantile range of a standard normal distribution)
QUARTILES = (0.25, 1.349)
DECILES = (0.1, 2.563)
WINSORIZATION_LIMIT = 2.5  # in robust scales; it clips 1% of a normal sample
MIN_SCALE = 1e-4  # for standardized values


def estimate_location_scale(
    values: Float64Array, sample_weight: Float64Array, quantile_range: tuple[float, float]
) -> tuple[float, float]:
    """Return the median, and an interquantile range normalized to a normal standard deviation.

    If ties collapse the range, the scale is the median absolute deviation of the other values, so
    it is 0 only for a constant.
    """
    tail, normal_range = quantile_range
    low, median, high = compute_weighted_quantiles(values, sample_weight, [tail, 0.5, 1 - tail])
    if high > low or (values == median).all():
        return median, (high - low) / normal_range
    is_untied = values != median
    deviations = np.abs(values - median)[is_untied]
    return median, float(compute_weighted_quantiles(deviations, sample_weight[is_untied], 0.5))


def estimate_iqr_scaling(values: Float64Array, sample_weight: Float64Array) -> tuple[float, float]:
    """Return the median and the normalized interquartile range, with scale 1 for a constant."""
    median, scale = estimate_location_scale(values, sample_weight, QUARTILES)
    return median, scale or 1.0


def estimate_robust_scale(values: Float64Array, *, allow_ties: bool = True) -> float:
    """Return half the range of the central two thirds of `values`, and at least MIN_SCALE.

    With `allow_ties`, a tenth of the central 90% range is a further lower bound, which keeps the
    scale positive when most values are tied.
    """
    sorted_values = np.sort(values)

    def compute_trimmed_range(n_trimmed: int) -> float:
        return float(sorted_values[-1 - n_trimmed] - sorted_values[n_trimmed])

    tie_bound = compute_trimmed_range(len(values) // 20) / 10 if allow_ties else 0.0
    return max(compute_trimmed_range(len(values) // 6) / 2, tie_bound, MIN_SCALE)


def winsorize_and_standardize(values: Float64Array) -> Float64Array:
    """Return `values` about their median, clipped at WINSORIZATION_LIMIT, with unit variance."""
    scores = values - np.median(values)
    scores = (scores / estimate_robust_scale(scores)).clip(
        -WINSORIZATION_LIMIT, WINSORIZATION_LIMIT
    )
    return scores / max(scores.std(), 0.1)
