"""The check loss, and the weighted quantiles that minimize it."""

import numpy as np
from numpy.typing import ArrayLike

from hetreg.utils.typing import Float64Array

# The midpoints of 20 equal bins: twice the mean check loss at these levels approximates the CRPS.
CRPS_TAUS = (np.arange(20) + 0.5) / 20


def compute_check_loss(residuals: Float64Array, taus: Float64Array | float) -> Float64Array:
    """Return ρ_τ(r) = r · (τ − 1[r < 0]), elementwise with broadcasting."""
    return residuals * (taus - (residuals < 0))


def get_composite_taus(n_quantiles: int) -> Float64Array:
    """Return the quantile levels τₖ = k / (K + 1) of a composite loss."""
    return np.arange(1, n_quantiles + 1) / (n_quantiles + 1)


def compute_weighted_quantiles(
    values: Float64Array, sample_weight: Float64Array, taus: ArrayLike
) -> Float64Array:
    """Return, for each τ, the smallest value at which the weighted empirical CDF reaches τ."""
    order = values.argsort()
    cumulative = sample_weight[order].cumsum()
    return values[order[cumulative.searchsorted(np.multiply(taus, cumulative[-1] * (1 - 1e-12)))]]
