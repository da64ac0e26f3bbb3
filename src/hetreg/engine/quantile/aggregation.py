"""Replace the terms of a composite loss whose residual signs are known by pseudo-observations.

Row i keeps its terms for the levels first[i]:last[i]. It is assumed to lie above the earlier
levels and below the later ones.
"""

import numpy as np

from hetreg.engine.jit import jit_entry_point
from hetreg.engine.quantile.interior_point import Terms
from hetreg.utils.typing import Float64Array, Int64Array

SIGN_TOLERANCE = 1e-10


@jit_entry_point
def aggregate_rows(
    columns: Float64Array,
    y: Float64Array,
    sample_weight: Float64Array,
    level_weights: Float64Array,
    first: Int64Array,
    last: Int64Array,
) -> tuple[Float64Array, Float64Array, Terms]:
    """Return Z, y and the terms of the rows near a level, then of the pseudo-observations.

    `columns` is the transpose of the full Z.
    """
    n_columns, n_levels = len(columns), len(level_weights)
    # Σ sample_weight · (z, y, 1), by `first` and by `last`
    sums = np.zeros((2, n_levels + 1, n_columns + 2))
    n_rows = n_terms = 2 * n_levels
    for row in range(len(y)):
        n_rows += first[row] < last[row]
        n_terms += last[row] - first[row]
        for side in range(2):
            level = last[row] if side else first[row]
            for column in range(n_columns):
                sums[side, level, column] += sample_weight[row] * columns[column, row]
            sums[side, level, n_columns] += sample_weight[row] * y[row]
            sums[side, level, n_columns + 1] += sample_weight[row]

    Z, targets = np.empty((n_rows, n_columns)), np.empty(n_rows)
    rows, levels = np.empty(n_terms, np.int64), np.empty(n_terms, np.int64)
    weights = np.empty(n_terms)
    n_rows = n_terms = 0
    for row in range(len(y)):
        if first[row] < last[row]:
            for column in range(n_columns):
                Z[n_rows, column] = columns[column, row]
            for level in range(first[row], last[row]):
                rows[n_terms], levels[n_terms] = n_rows, level
                weights[n_terms] = sample_weight[row] * level_weights[level]
                n_terms += 1
            targets[n_rows] = y[row]
            n_rows += 1
    for side in range(2):  # the rows above each level, then those below it
        total = np.zeros(n_columns + 2)
        for index in range(n_levels):
            level = index if side else n_levels - 1 - index
            for column in range(n_columns + 2):
                total[column] += sums[side, level + 1 - side, column]
            if total[-1] > 0:
                for column in range(n_columns):
                    Z[n_rows, column] = total[column] / total[-1]
                targets[n_rows] = total[-2] / total[-1]
                rows[n_terms], levels[n_terms] = n_rows, level
                weights[n_terms] = total[-1] * level_weights[level]
                n_rows, n_terms = n_rows + 1, n_terms + 1
    return Z[:n_rows], targets[:n_rows], Terms(rows[:n_terms], levels[:n_terms], weights[:n_terms])


@jit_entry_point
def find_sign_violations(
    residuals: Float64Array, intercepts: Float64Array, first: Int64Array, last: Int64Array
) -> np.ndarray:
    """Return a mask of the rows that violate their assumed sign. `intercepts` may be unsorted."""
    n_levels = len(intercepts)
    lower, upper = np.empty(n_levels + 1), np.empty(n_levels + 1)
    lower[0], upper[n_levels] = -np.inf, np.inf
    for k in range(n_levels):
        lower[k + 1] = max(lower[k], intercepts[k])
        upper[n_levels - 1 - k] = min(upper[n_levels - k], intercepts[n_levels - 1 - k])
    is_violated = np.empty(len(residuals), np.bool_)
    for row in range(len(residuals)):
        excess = max(lower[first[row]] - residuals[row], residuals[row] - upper[last[row]])
        is_violated[row] = excess > SIGN_TOLERANCE
    return is_violated
