"""Detect columns that repeat another column, as a year and a month repeat a date."""

from collections.abc import Iterable

import numpy as np
from scipy.special import gammaln

from hetreg.utils.typing import Float64Array, Int64Array

MAX_P_VALUE = 1e-8  # for one pair; 500 independent columns give a false match with p < 0.01
N_SCREENING_ROWS = 32


def find_derived_columns(X: Float64Array, sources: Iterable[int]) -> dict[int, int]:
    """Map each column that is a function of one of the columns `sources` to the first such source.

    The function is monotone, as a year is in a date, or monotone within each value of another
    derived column, as a month is within a year. NaN is ignored. A source is never derived.
    """
    is_available = np.fmax.reduce(X) > np.fmin.reduce(X)
    derived_columns: dict[int, int] = {}
    for source in sources:
        if not is_available[source]:
            continue
        is_available[source] = False
        rows = X[:, source].argsort()[: np.count_nonzero(~np.isnan(X[:, source]))]
        functions = _find_functions(X, rows, source, np.flatnonzero(is_available))
        is_available[functions] = False
        is_available[source] = not functions
        derived_columns |= dict.fromkeys(functions, source)
    return derived_columns


def _find_functions(
    X: Float64Array, rows: Int64Array, source: int, candidates: Int64Array
) -> list[int]:
    """Return the `candidates` that are functions of `source`, given the `rows` in its order."""
    x, segments = X[rows, source], np.zeros(len(rows))
    functions: set[int] = set()
    while True:
        head = slice(N_SCREENING_ROWS)
        columns = candidates[_is_monotone(x[head], X[rows[head]], segments[head])[candidates]]
        if len(columns):
            columns = columns[_is_monotone(x, X[np.ix_(rows, columns)], segments)]
        matches = [j for j in columns.tolist() if _is_significant(x, X[rows, j], segments)]
        if not matches:
            return sorted(functions)
        functions.update(matches)
        # Split by the coarsest match, which leaves the most rows in each segment for the next test.
        is_step = np.abs(np.diff(X[np.ix_(rows, matches)], axis=0)) > 0
        coarsest = is_step.sum(axis=0).argmin()
        segments[1:] += is_step[:, coarsest].cumsum()
        candidates = candidates[candidates != matches[coarsest]]


def _is_monotone(x: Float64Array, Y: Float64Array, segments: Float64Array) -> np.ndarray:
    """Return whether each column of Y is a monotone function of the sorted x within segments."""
    steps = np.diff(Y, axis=0)
    inner_steps = steps[segments[1:] == segments[:-1]]
    has_both_directions = (inner_steps > 0).any(axis=0) & (inner_steps < 0).any(axis=0)
    return ~has_both_directions & ~(np.abs(steps[x[1:] == x[:-1]]) > 0).any(axis=0)


def _is_significant(x: Float64Array, y: Float64Array, segments: Float64Array) -> bool:
    """Run an exact permutation test that the observed y is monotone in x within segments."""
    x, y, segments = (values[~np.isnan(y)] for values in (x, y, segments))
    if not _is_monotone(x, y[:, None], segments)[0]:
        return False
    segment_sizes = np.unique(segments, return_counts=True)[1]
    tie_sizes = np.unique(np.column_stack([segments, y]), axis=0, return_counts=True)[1]
    # Two of the distinct orders of y within the segments are monotone.
    log_order_count = gammaln(segment_sizes + 1).sum() - gammaln(tie_sizes + 1).sum()
    return bool(np.log(2) - log_order_count < np.log(MAX_P_VALUE))
