"""Soft bounds on the predicted quantiles, for a target whose range is limited."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hetreg.models.hetcqrnn.config import compute_chi2_threshold
from hetreg.utils.typing import Float64Array


@dataclass(frozen=True)
class SoftBounds:
    """Multiplies the distance of a quantile beyond `bounds` by `exterior_slopes`.

    Each field is a (lower, upper) pair. A bound shifts with a location that is outside
    `location_range`, so that trends are still extrapolated.
    """

    bounds: Float64Array
    location_range: Float64Array
    exterior_slopes: Float64Array

    @classmethod
    def fit(
        cls,
        bounds: Float64Array,
        location: Float64Array,
        bound_residuals: Float64Array,
        residuals: Float64Array,
    ) -> Self | None:
        """Return the soft bounds, or None if the model predicts few samples beyond `bounds`.

        `residuals` are the observed standardized residuals. `bound_residuals`, of shape
        (2, n_samples), are those that each sample would have with its target at each bound.
        """
        sorted_residuals, n_residuals = np.sort(residuals), len(residuals)
        n_below = sorted_residuals.searchsorted(bound_residuals[0], "left").sum()
        n_above = (n_residuals - sorted_residuals.searchsorted(bound_residuals[1], "right")).sum()
        expected_exceedances = np.array([n_below, n_above]) / n_residuals
        # No sample is beyond a bound, which has the Poisson log-likelihood −expected_exceedances.
        # Its mean under a correct model is −1.
        excess = (expected_exceedances - 1 - compute_chi2_threshold(len(bounds)) / 2).clip(min=0)
        if not excess.any():
            return None
        return cls(bounds, np.array([location.min(), location.max()]), (1 + excess) ** -2.0)

    def clip_quantiles(self, quantiles: Float64Array, location: Float64Array) -> Float64Array:
        """Return `quantiles`, of shape (n_samples, n_quantiles), soft-clipped to the bounds."""
        lower = self.bounds[0] + (location[:, None] - self.location_range[0]).clip(max=0)
        upper = self.bounds[1] + (location[:, None] - self.location_range[1]).clip(min=0)
        clipped = quantiles.clip(lower, upper)
        return clipped + np.where(quantiles < lower, *self.exterior_slopes) * (quantiles - clipped)
