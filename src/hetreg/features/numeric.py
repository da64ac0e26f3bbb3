"""Median imputation of the numeric and date columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hetreg.utils.typing import Float64Array, Int64Array


@dataclass(frozen=True)
class NumericImputer:
    """The training range and median of each column.

    `indicator_features` indexes the columns that had missing values in training.
    """

    data_min: Float64Array
    median: Float64Array
    data_max: Float64Array
    indicator_features: Int64Array

    @classmethod
    def fit(cls, values: Float64Array, sample_weight: Float64Array) -> Self:
        """Compute the statistics of `values`, of shape (n_samples, n_columns), ignoring NaN."""
        n_rows, n_columns = values.shape
        sorted_values = np.sort(values.T)  # NaN sorts last
        n_observed = n_rows - np.isnan(sorted_values).sum(axis=1)
        columns = np.arange(n_columns)
        median = sorted_values[columns, (n_observed - 1) // 2]
        if sample_weight.min() < sample_weight.max():
            for column in np.flatnonzero(n_observed):
                is_observed = ~np.isnan(values[:, column])
                median[column] = np.quantile(
                    values[is_observed, column],
                    0.5,
                    weights=sample_weight[is_observed],
                    method="inverted_cdf",
                )
        median[n_observed == 0] = 0.0
        indicator_features = np.flatnonzero((n_observed > 0) & (n_observed < n_rows))
        return cls(
            sorted_values[:, 0].copy(),
            median,
            sorted_values[columns, n_observed - 1],
            indicator_features,
        )

    def transform(self, values: Float64Array) -> list[Float64Array]:
        """Return the imputed `values` and the missing-value indicators, as two column blocks."""
        is_missing = np.isnan(values)
        imputed = np.where(is_missing, self.median, values) if is_missing.any() else values
        return [imputed, is_missing[:, self.indicator_features].astype(float)]

    def is_out_of_range(self, values: Float64Array) -> np.ndarray:
        """Return the mask of `values` that are outside the training range."""
        return (values < self.data_min) | (values > self.data_max)
