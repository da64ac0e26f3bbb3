"""A small record of the training columns, from which a fitted model can explain itself."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd

from hetreg.stats.redundancy import find_derived_columns
from hetreg.utils.typing import Float64Array, Int64Array

N_BASELINE_ROWS = 32
N_SAMPLED_ROWS = 256
# A golden-ratio sequence covers the rows evenly, and aliases with no period in their order.
SAMPLE_POSITIONS = (np.arange(N_SAMPLED_ROWS) + 0.5) * (5**0.5 - 1) / 2 % 1
MAX_COMPARED_COLUMNS = 500  # the search for derived columns compares every pair
MIN_IDENTIFIER_ROWS = 20
IDENTIFIER_SUFFIX = re.compile(r"(?i:(^|[\W_])(id|key|index|no|nr|number))$|ID$|[a-z]Id$")


@dataclass(frozen=True)
class TrainingProfile:
    """Evenly spaced order statistics of each column, in an independent random order per column.

    Read across, they form baseline rows with the training marginals that copy no training row.
    A derived column has the order of its source, so that the two agree in every baseline row.
    """

    n_samples: int
    numbers: Float64Array
    """Of shape (N_BASELINE_ROWS, n_features), with 0 in the columns of `other_columns`."""
    other_columns: dict[str, tuple[str, list[Any]]]
    """Column name -> dtype and values, for the columns that are not plain numbers."""
    identifiers: list[str]
    sources: Int64Array
    """For each column, the index of the column that it is derived from, or else its own."""

    @classmethod
    def fit(cls, X: pd.DataFrame | Float64Array, sample_weight: Float64Array) -> Self:
        cumulative = sample_weight.cumsum()
        rows = cumulative.searchsorted(SAMPLE_POSITIONS * cumulative[-1])
        n_samples, ranks = int(np.count_nonzero(sample_weight)), _draw_ranks(X.shape[1])
        if not isinstance(X, pd.DataFrame):
            numbers = np.take_along_axis(np.sort(X[rows], axis=0), ranks, axis=0)
            return cls(n_samples, numbers, {}, [], np.arange(X.shape[1]))

        dtypes, sample = X.dtypes.tolist(), X.take(rows)
        is_number = np.array([isinstance(d, np.dtype) and d.kind in "iuf" for d in dtypes])
        other_indices = np.flatnonzero(~is_number).tolist()
        sort_keys = np.zeros(sample.shape)
        numeric = sample if is_number.all() else sample.loc[:, is_number]
        sort_keys[:, is_number] = numeric.to_numpy(dtype=np.float64)
        for index in other_indices:
            codes = pd.factorize(sample.iloc[:, index], sort=True)[0]
            sort_keys[:, index] = np.where(codes < 0, np.nan, codes)
        distinct_rows, first_indices = np.unique(rows, return_index=True)
        identifiers = _find_identifiers(X, dtypes, distinct_rows)
        sources = _find_sources(sort_keys[first_indices], X.dtypes, identifiers)

        selected = np.take_along_axis(sort_keys.argsort(axis=0, kind="stable"), ranks, axis=0)
        selected = selected[:, sources]
        numbers = np.where(is_number, np.take_along_axis(sort_keys, selected, axis=0), 0)
        other_columns = {
            str(X.columns[index]): _serialize_column(sample.iloc[selected[:, index], index])
            for index in other_indices
        }
        return cls(n_samples, numbers, other_columns, identifiers, sources)

    def get_derived_columns(self, names: Any) -> dict[Any, Any]:
        """Map the name of each derived column to that of its source, given all column `names`."""
        return {
            names[index]: names[source]
            for index, source in enumerate(self.sources.tolist())
            if source != index
        }

    def build_baseline(self, names: np.ndarray | None) -> pd.DataFrame | Float64Array:
        """Return the baseline rows, as a data frame if the training columns had `names`."""
        if names is None:
            return self.numbers
        frame = pd.DataFrame(self.numbers, columns=names)
        for name, (dtype, values) in self.other_columns.items():
            frame[name] = pd.Series(values, dtype=object).astype(dtype)
        return frame


@cache
def _draw_ranks(n_features: int) -> Int64Array:
    step = N_SAMPLED_ROWS // N_BASELINE_ROWS
    ranks = np.tile(np.arange(step // 2, N_SAMPLED_ROWS, step), (n_features, 1))
    return np.random.default_rng(0).permuted(ranks, axis=1).T


def _find_sources(sort_keys: Float64Array, dtypes: pd.Series, identifiers: list[str]) -> Int64Array:
    """Return `TrainingProfile.sources`. Dates take precedence, and then more distinct values."""
    sources = np.arange(len(dtypes))
    if 1 < len(dtypes) <= MAX_COMPARED_COLUMNS:
        sort_keys = np.where(np.isinf(sort_keys), np.nan, sort_keys)
        step_counts = (np.diff(np.sort(sort_keys, axis=0), axis=0) > 0).sum(axis=0)
        order = np.lexsort((-step_counts, [dtype.kind != "M" for dtype in dtypes]))
        # In a sorted table, an identifier would otherwise be the source of the sort column.
        candidates = [index for index in order if str(dtypes.index[index]) not in identifiers]
        for index, source in find_derived_columns(sort_keys, candidates).items():
            sources[index] = source
    return sources


def _serialize_column(column: pd.Series) -> tuple[str, list[Any]]:
    """Return a dtype name and built-in values, from which pandas restores `column`."""
    selected = column.infer_objects()
    values = [
        None if is_missing else value if type(value) in (bool, int, float) else str(value)
        for value, is_missing in zip(selected.tolist(), selected.isna(), strict=True)
    ]
    if isinstance(selected.dtype, pd.PeriodDtype):
        return str(selected.dtype), values
    # The encoder reads ISO 8601 text as dates, in any time zone.
    return "timedelta64[us]" if selected.dtype.kind == "m" else "object", values


def _find_identifiers(X: pd.DataFrame, dtypes: list[Any], rows: Int64Array) -> list[str]:
    """Return the columns with no repeated value in `rows` that are text, or named like a key."""
    if len(rows) < MIN_IDENTIFIER_ROWS:
        return []
    identifiers = []
    for index, (label, dtype) in enumerate(zip(X.columns.tolist(), dtypes, strict=True)):
        has_key_name = IDENTIFIER_SUFFIX.search(str(label))
        if has_key_name or isinstance(dtype, pd.StringDtype | pd.CategoricalDtype):
            values = X.iloc[rows, index]
            if values.is_unique and not (dtype.kind == "f" and (values % 1 > 0).any()):
                identifiers.append(str(label))
    return identifiers
