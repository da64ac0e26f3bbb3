"""Local-polynomial composite quantile regression with tricube weights, at many points."""

from typing import NamedTuple

import numpy as np

from hetreg.engine.jit import jit_entry_point
from hetreg.engine.quantile.aggregation import aggregate_rows, find_sign_violations
from hetreg.engine.quantile.interior_point import solve_interior_point
from hetreg.utils.typing import Float64Array, Int64Array

RIDGE = 1e-9  # makes the slopes unique if the neighbors are collinear
# A row keeps its terms for the levels within this rank distance, times √(n_coefficients / n_rows).
BAND_WIDTH = 0.4
SCALE_LEVEL = 0.7  # the local scale is this quantile of the absolute residuals


class LocalLoss(NamedTuple):
    """The levels of the loss, and the fewer levels of the pilot fit that ranks the rows."""

    taus: Float64Array
    pilot_taus: Float64Array
    pilot_weights: Float64Array
    pilot_tolerance: float
    tolerance: float
    """The relative duality gap of the fit. At `pilot_tolerance`, the pilot slopes are final."""


@jit_entry_point
def fit_local_models(
    X: Float64Array,
    y: Float64Array,
    sample_weight: Float64Array,
    points: Float64Array,
    distances: Float64Array,
    radii: Float64Array,
    degree: int,
    loss: LocalLoss,
    quantiles: Float64Array,
    scales: Float64Array,
) -> bool:
    """Fill the `quantiles` and residual `scales` at `points`. Return whether all fits converged."""
    n_levels, n_pilot_levels, converged = len(loss.taus), len(loss.pilot_taus), True
    for index in range(len(points)):
        columns, targets, weights, center = _build_local_design(
            X, y, sample_weight, points[index], distances[index], radii[index], degree
        )
        n_columns, n_rows = columns.shape
        # The pilot fit starts at the median, with a margin of the order of the local spread.
        median = _find_quantile(targets, weights, 0.5)
        pilot, margin = np.zeros(n_pilot_levels + n_columns), 1e-3
        for row in range(n_rows):
            margin += weights[row] * min(abs(targets[row] - median), 1.0)
        for k in range(n_pilot_levels):
            pilot[k] = median + 2 * margin * (loss.pilot_taus[k] - 0.5)
        first, last = np.zeros(n_rows, np.int64), np.full(n_rows, n_pilot_levels)
        Z, reduced_y, terms = aggregate_rows(
            columns, targets, weights, loss.pilot_weights, first, last
        )
        solve_interior_point(
            Z, reduced_y, terms, loss.pilot_taus, RIDGE, pilot, margin, loss.pilot_tolerance
        )

        theta = np.empty(n_levels + n_columns)
        for column in range(n_columns):
            theta[n_levels + column] = pilot[n_pilot_levels + column]
        residuals = _compute_residuals(columns, targets, theta[n_levels:])
        ranks = _rank_residuals(residuals, weights, loss.taus, theta)
        if loss.tolerance < loss.pilot_tolerance:
            converged &= _refine_fit(columns, targets, weights, ranks, loss, theta, 0.2 * margin)
            residuals = _compute_residuals(columns, targets, theta[n_levels:])

        offset, mean_intercept = np.dot(center, theta[n_levels:]), theta[:n_levels].sum() / n_levels
        for k in range(n_levels):
            quantiles[index, k] = theta[k] - offset
        for row in range(n_rows):
            residuals[row] = abs(residuals[row] - mean_intercept)
        scales[index] = _find_quantile(residuals, weights, SCALE_LEVEL)
    return converged


@jit_entry_point
def _build_local_design(
    X: Float64Array,
    y: Float64Array,
    sample_weight: Float64Array,
    point: Float64Array,
    distances: Float64Array,
    radius: float,
    degree: int,
) -> tuple[Float64Array, Float64Array, Float64Array, Float64Array]:
    """Return the neighbors' centered monomials (transposed), targets, weights, and the center."""
    neighbors, n_rows, n_features = np.empty(len(y), np.int64), 0, len(point)
    for row in range(len(y)):
        neighbors[n_rows] = row
        n_rows += distances[row] < radius
    n_columns = n_features + (degree - 1) * n_features * (n_features + 1) // 2
    columns, targets, weights = np.empty((n_columns, n_rows)), np.empty(n_rows), np.empty(n_rows)
    for i in range(n_rows):
        row, column = neighbors[i], n_features
        targets[i] = y[row]
        weights[i] = sample_weight[row] * (1 - (distances[row] / radius) ** 3) ** 3
        for j in range(n_features):
            columns[j, i] = (X[row, j] - point[j]) / radius
            for k in range((degree - 1) * (j + 1)):
                columns[column, i] = columns[j, i] * columns[k, i]
                column += 1
    total_weight, center = weights.sum(), np.zeros(n_columns)
    for i in range(n_rows):
        weights[i] /= total_weight
    for column in range(n_columns):
        center[column] = np.dot(columns[column], weights)
        for i in range(n_rows):
            columns[column, i] -= center[column]
    return columns, targets, weights, center


@jit_entry_point
def _refine_fit(
    columns: Float64Array,
    y: Float64Array,
    weights: Float64Array,
    ranks: Float64Array,
    loss: LocalLoss,
    theta: Float64Array,
    margin: float,
) -> bool:
    """Solve for all levels in place, aggregating the rows whose rank is far from a level."""
    n_rows, n_levels = len(y), len(loss.taus)
    first, last = np.zeros(n_rows, np.int64), np.zeros(n_rows, np.int64)
    level_weights, widths = np.full(n_levels, 1 / n_levels), np.empty(n_rows)
    for row in range(n_rows):
        widths[row] = weights[row] / 2 + BAND_WIDTH * np.sqrt((len(columns) + 1) / n_rows)
    while True:
        for row in range(n_rows):
            first[row] = last[row] = 0
            for k in range(n_levels):
                first[row] += loss.taus[k] < ranks[row] - widths[row]
                last[row] += loss.taus[k] < ranks[row] + widths[row]
        Z, reduced_y, terms = aggregate_rows(columns, y, weights, level_weights, first, last)
        converged = solve_interior_point(
            Z, reduced_y, terms, loss.taus, RIDGE, theta, margin, loss.tolerance
        )
        residuals = _compute_residuals(columns, y, theta[n_levels:])
        is_violated = find_sign_violations(residuals, theta[:n_levels], first, last)
        if not is_violated.any():
            return converged
        for row in range(n_rows):
            widths[row] = 1.0 if is_violated[row] else 1.2 * widths[row]


@jit_entry_point
def _compute_residuals(
    columns: Float64Array, y: Float64Array, slopes: Float64Array
) -> Float64Array:
    residuals = y.copy()
    for column in range(len(columns)):
        for row in range(len(y)):
            residuals[row] -= slopes[column] * columns[column, row]
    return residuals


@jit_entry_point
def _rank_residuals(
    residuals: Float64Array, weights: Float64Array, taus: Float64Array, quantiles: Float64Array
) -> Float64Array:
    """Return the weighted midranks, and write the quantiles at `taus` into `quantiles`."""
    order: Int64Array = np.argsort(residuals)
    ranks, cumulative, level = np.empty(len(residuals)), 0.0, 0
    for row in order:
        cumulative += weights[row]
        ranks[row] = cumulative - weights[row] / 2
        while level < len(taus) and (cumulative >= taus[level] - 1e-12 or row == order[-1]):
            quantiles[level] = residuals[row]
            level += 1
    return ranks


@jit_entry_point
def _find_quantile(values: Float64Array, weights: Float64Array, tau: float) -> float:
    """Return a weighted quantile by quickselect, in linear time. Weights sum to 1."""
    values, weights, size, pivot = values.copy(), weights.copy(), len(values), 0.0
    while size:
        pivot, below, tied = values[size // 2], 0.0, 0.0
        for i in range(size):
            below += weights[i] * (values[i] < pivot)
            tied += weights[i] * (values[i] == pivot)
        sign = -1.0 if below >= tau - 1e-12 else 1.0
        if sign > 0:
            tau -= below + tied
            if tau <= 1e-12:
                break
        n_retained = 0
        for i in range(size):
            values[n_retained], weights[n_retained] = values[i], weights[i]
            n_retained += sign * (values[i] - pivot) > 0
        size = n_retained
    return pivot


def warm_up() -> None:
    """Compile the solver, or load it from the cache."""
    X, ones = np.zeros((1, 1)), np.ones(1)
    loss = LocalLoss(ones / 2, ones / 2, ones, 1.0, 1.0)
    fit_local_models(X, ones, ones, X, X, ones, 1, loss, np.empty((1, 1)), np.empty(1))
