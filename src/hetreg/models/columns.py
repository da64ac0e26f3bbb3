"""Columns of X that have a role in calibration: times, series and strata."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from hetreg.calibration.forecast import ForecastCalibration
from hetreg.features.categorical import factorize_labels
from hetreg.features.column_types import convert_to_days, convert_to_numbers, infer_column_type
from hetreg.utils.labels import find_column
from hetreg.utils.typing import Float64Array, Int64Array

ColumnKey = str | int


def get_column(X: Any, key: ColumnKey, parameter: str) -> pd.Series:
    """Return the column of a pandas frame or a matrix that `parameter` names or indexes."""
    is_frame = isinstance(X, pd.DataFrame)
    if isinstance(key, str) and is_frame:
        return X.iloc[:, find_column(key, [str(label) for label in X.columns])]
    if not (isinstance(key, int | np.integer) and X.ndim == 2 and 0 <= key < X.shape[1]):
        got = repr(key) if np.isscalar(key) else f"a {type(key).__name__}"
        raise ValueError(
            f"{parameter} must be the name of a data frame column of X, or a column index below "
            f"{X.shape[-1]}; got {got}"
        )
    if is_frame:
        return X.iloc[:, key]
    values = X[:, [key]].toarray().ravel() if sparse.issparse(X) else X[:, key]
    return pd.Series(values, name=f"x{key}").infer_objects()


def _resolve_key(X: Any, key: ColumnKey, parameter: str) -> ColumnKey:
    """Return the name of a frame's column, which is valid in any column order, or else `key`."""
    column = get_column(X, key, parameter)
    return str(column.name) if isinstance(X, pd.DataFrame) else int(key)


@dataclass(frozen=True)
class CategoryIndex:
    """Maps the labels in one column of X to integer codes, and an unseen label to −1."""

    key: ColumnKey
    labels: list[str]

    @classmethod
    def fit(cls, X: Any, key: ColumnKey, parameter: str) -> Self:
        codes, labels = factorize_labels(get_column(X, key, parameter))
        return cls(
            _resolve_key(X, key, parameter), sorted({labels[code] for code in np.unique(codes)})
        )

    def transform(self, X: Any) -> Int64Array:
        codes, labels = factorize_labels(get_column(X, self.key, "column"))
        return pd.Index(self.labels).get_indexer(labels)[codes]


@dataclass(frozen=True)
class TimeIndex:
    """Reads the time of each row of X, in days for dates, and the series that it belongs to."""

    key: ColumnKey
    is_date: bool
    series_index: CategoryIndex | None
    """The column that identifies the `groups` of the fit. Without one, all rows are series 0."""

    @classmethod
    def fit(cls, X: Any, time: ColumnKey, groups: Int64Array | None = None) -> Self:
        is_date = infer_column_type(get_column(X, time, "time")) != "number"
        index = None if groups is None else find_group_column(X, groups)
        series_index = None if index is None else CategoryIndex.fit(X, index, "groups")
        return cls(_resolve_key(X, time, "time"), is_date, series_index)

    def transform(self, X: Any) -> tuple[Float64Array, Int64Array]:
        """Return the times and the series codes."""
        column = get_column(X, self.key, "time")
        try:
            times = (convert_to_days if self.is_date else convert_to_numbers)(column)
        except ValueError as error:
            raise ValueError(
                f"time={self.key!r} must hold numbers, dates or ISO 8601 text. Convert the column "
                "with pd.to_numeric or pd.to_datetime"
            ) from error
        if not np.isfinite(times).all():
            row = np.isfinite(times).argmin()
            raise ValueError(f"time={self.key!r} is missing or infinite at row {row}")
        if self.series_index is None:
            return times, np.zeros(len(times), dtype=np.int64)
        return times, self.series_index.transform(X)

    def describe_forecast(self, forecast: ForecastCalibration) -> dict[str, str]:
        """Return the lines about `forecast` for a model's summary."""
        last_time, unit = f"{forecast.last_time:.10g}", ""
        if self.is_date:
            timestamp = pd.Timestamp(forecast.last_time, unit="D").round("s")
            last_time, unit = str(timestamp).removesuffix(" 00:00:00"), " days"
        lines = {
            "Time": f"column {self.key!r}, up to {last_time}",
            "Forecast calibration": f"{forecast.n_calibration_rows:,} rows, at horizons up to "
            f"{forecast.max_horizon:.4g}{unit}",
        }
        if self.series_index is not None:
            lines["Series"] = (
                f"{len(self.series_index.labels):,}, by column {self.series_index.key!r}"
            )
        return lines


def find_group_column(X: Any, groups: Int64Array) -> int | None:
    """Return a column whose values correspond one to one to `groups`, preferring labels."""
    _, first_rows, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    matches = []
    for index in range(X.shape[1]):
        column = get_column(X, index, "groups")
        codes, values = pd.factorize(column, use_na_sentinel=False)
        if len(values) == len(first_rows) and (codes == codes[first_rows][group_indices]).all():
            matches.append((column.dtype.kind == "f", index))
    return min(matches)[1] if matches else None
