"""An affine standardization of features or targets, fitted with sample weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hetreg.stats.robust import DECILES, estimate_location_scale
from hetreg.utils.typing import Float64Array

CHUNK_SIZE = 2000


@dataclass(frozen=True)
class Scaler:
    """value = center + scale · standardized value. A constant column has scale 0."""

    center: Float64Array
    scale: Float64Array

    @classmethod
    def fit_standard(cls, values: Float64Array, sample_weight: Float64Array) -> Self:
        """Use the weighted mean and standard deviation."""
        weights, mean, mean_square = sample_weight / sample_weight.sum(), 0.0, 0.0
        for start in range(0, len(values), CHUNK_SIZE):  # chunks fit in the CPU cache
            # Subtracting the first row avoids cancellation and makes a constant exactly zero.
            shifted = values[start : start + CHUNK_SIZE] - values[0]
            mean += weights[start : start + CHUNK_SIZE] @ shifted
            mean_square += weights[start : start + CHUNK_SIZE] @ np.square(shifted, out=shifted)
        return cls(values[0] + mean, np.sqrt(np.maximum(mean_square - mean**2, 0)))

    @classmethod
    def fit_features(cls, X: Float64Array, sample_weight: Float64Array) -> Self:
        """Use moments, or the median and a trimmed range where outliers dominate the variance."""
        standard, sorted_values = (
            cls.fit_standard(X, sample_weight),
            np.sort(X[:CHUNK_SIZE], axis=0),
        )
        n_trimmed = min(len(sorted_values) // 50 + 1, len(sorted_values) // 4)
        trimmed_range = sorted_values[-1 - n_trimmed] - sorted_values[n_trimmed]
        has_outliers = (trimmed_range > 0) & (standard.scale > trimmed_range)
        median = sorted_values[len(sorted_values) // 2]
        return cls(
            np.where(has_outliers, median, standard.center),
            np.where(has_outliers, trimmed_range / 4, standard.scale),
        )

    @classmethod
    def fit_robust(cls, values: Float64Array, sample_weight: Float64Array) -> Self:
        """Use the median and the normalized interdecile range."""
        return cls(*map(np.asarray, estimate_location_scale(values, sample_weight, DECILES)))

    @property
    def inverse_scale(self) -> Float64Array:
        return 1 / np.where(self.scale > 0, self.scale, np.inf)

    def transform(self, values: Float64Array | float) -> Float64Array:
        shifted = values - self.center
        shifted *= self.inverse_scale
        return shifted

    def transform_bound(self, bound: float) -> float:
        """Return the standardized `bound`. An infinite one is unchanged, even if the scale is 0."""
        return float(self.transform(bound)) if np.isfinite(bound) else bound

    def inverse_transform(self, standardized: Float64Array) -> Float64Array:
        return self.center + self.scale * standardized
