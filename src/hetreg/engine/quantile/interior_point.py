"""Mehrotra's primal–dual interior-point method for composite linear quantile regression.

It minimizes Σⱼ wⱼ ρ_τ(y − b − z′β) + ½ ridge |β|² over terms j, each of which pairs a row (z, y)
with a quantile level (τ, b). θ holds the intercepts b, followed by β. Each row is stored once,
regardless of how many terms refer to it.

The residual of a term is u − v with u, v > 0. Its dual variable q lies in (τ − 1, τ), with slacks
s = τ − q and a = 1 − s. The solver follows the central path u·s = v·a = μ to μ = 0.
"""

from typing import NamedTuple

import numpy as np

from hetreg.engine.jit import jit_entry_point, jit_inline
from hetreg.utils.typing import Float64Array, Int64Array

MAX_ITERATIONS = 200
FRACTION_TO_BOUNDARY = 0.9995


class Terms(NamedTuple):
    """The row index, level index and weight of each term of the loss."""

    rows: Int64Array
    levels: Int64Array
    weights: Float64Array


class Iterate(NamedTuple):
    """The variables of each term, and the derivative of its dual with respect to its residual."""

    u: Float64Array
    v: Float64Array
    s: Float64Array
    a: Float64Array
    scaling_diagonal: Float64Array


class NewtonStep(NamedTuple):
    """The Newton step of each term. `fit` is the step in b + z′β."""

    centering_u: Float64Array
    centering_v: Float64Array
    rhs: Float64Array
    fit: Float64Array
    u: Float64Array
    v: Float64Array
    q: Float64Array


@jit_entry_point
def solve_interior_point(
    Z: Float64Array,
    y: Float64Array,
    terms: Terms,
    taus: Float64Array,
    ridge: float,
    theta: Float64Array,
    margin: float,
    tolerance: float,
) -> bool:
    """Update `theta` in place. Return whether the relative duality gap reached `tolerance`.

    y must have a scale near 1. `margin` approximates the error of the initial predictions.
    """
    n_levels, total_weight = len(taus), terms.weights.sum()
    buffers = np.empty((13, len(terms.rows)))
    iterate = Iterate(buffers[0], buffers[1], buffers[2], buffers[3], buffers[4])
    newton = NewtonStep(
        buffers[5], buffers[6], buffers[7], buffers[8], buffers[9], buffers[10], buffers[11]
    )
    weighted_Z, normal_matrix = np.empty(Z.shape), np.empty((len(theta), len(theta)))
    row_values, step, rates = np.empty(len(y)), np.empty(len(theta)), buffers[12]

    np.dot(Z, theta[n_levels:], row_values)
    _initialize_iterate(y, row_values, theta, terms, taus, margin, iterate)
    for _ in range(MAX_ITERATIONS):
        gap, loss = _compute_gap_and_loss(terms, taus, iterate)
        if gap <= tolerance * loss + 1e-16 * total_weight:
            return True
        _update_scaling(iterate)
        _build_intercept_rows(
            Z, terms, iterate.scaling_diagonal, n_levels, normal_matrix, row_values, weighted_Z
        )
        _factorize_cholesky(np.dot(weighted_Z.T, Z), ridge, normal_matrix)

        # The predictor targets μ = 0. Its step length determines the corrector's μ.
        _fill_array(newton.centering_u, 0.0)
        _fill_array(newton.centering_v, 0.0)
        step_length = 0.0
        for is_corrector in range(2):
            if is_corrector:
                _set_centering(terms, iterate, newton, gap, step_length, total_weight)
            _build_rhs(terms, taus, iterate, newton, row_values, step)
            np.dot(row_values, Z, step[n_levels:])
            _add_scaled(step[n_levels:], theta[n_levels:], -ridge)
            _solve_cholesky(normal_matrix, step)
            np.dot(Z, step[n_levels:], row_values)
            _recover_step(terms, row_values, step, iterate, newton)
            step_length = _compute_step_length(iterate, newton, rates)

        _add_scaled(theta, step, step_length)
        _add_scaled(iterate.u, newton.u, step_length)
        _add_scaled(iterate.v, newton.v, step_length)
        _add_scaled(iterate.s, newton.q, -step_length)
        _add_scaled(iterate.a, newton.q, step_length)
    return False


@jit_inline
def _initialize_iterate(
    y: Float64Array,
    predictions: Float64Array,
    intercepts: Float64Array,
    terms: Terms,
    taus: Float64Array,
    margin: float,
    iterate: Iterate,
) -> None:
    """Start at the initial residuals, `margin` inside the boundary, with every dual at 0."""
    u, v, s, a, _ = iterate
    for j in range(len(u)):
        residual = y[terms.rows[j]] - predictions[terms.rows[j]] - intercepts[terms.levels[j]]
        u[j], v[j] = max(residual, 0.0) + margin, max(-residual, 0.0) + margin
        s[j] = taus[terms.levels[j]]
        a[j] = 1 - s[j]


@jit_inline
def _compute_gap_and_loss(
    terms: Terms, taus: Float64Array, iterate: Iterate
) -> tuple[float, float]:
    u, v, s, a, _ = iterate
    gap = loss = 0.0
    for j in range(len(u)):
        tau = taus[terms.levels[j]]
        gap += terms.weights[j] * (u[j] * s[j] + v[j] * a[j])
        # The cap prevents an outlier from loosening the tolerance.
        loss += terms.weights[j] * min(tau * u[j] + (1 - tau) * v[j], 1.0)
    return gap, loss


@jit_inline
def _update_scaling(iterate: Iterate) -> None:
    u, v, s, a, scaling_diagonal = iterate
    for j in range(len(u)):
        scaling_diagonal[j] = s[j] * a[j] / (u[j] * a[j] + v[j] * s[j])


@jit_inline
def _set_centering(
    terms: Terms,
    iterate: Iterate,
    newton: NewtonStep,
    gap: float,
    step_length: float,
    total_weight: float,
) -> None:
    """Set the centering terms of the corrector, given the `step_length` of the predictor."""
    curvature = 0.0
    for j in range(len(newton.q)):
        curvature += terms.weights[j] * newton.q[j] * newton.fit[j]
    affine_gap = (1 - step_length) * gap + step_length**2 * curvature
    mu = (affine_gap / gap) ** 3 * gap / (2 * total_weight)
    for j in range(len(newton.q)):
        newton.centering_u[j] = (mu + newton.u[j] * newton.q[j]) / iterate.s[j]
    for j in range(len(newton.q)):
        newton.centering_v[j] = (mu - newton.v[j] * newton.q[j]) / iterate.a[j]


@jit_inline
def _build_rhs(
    terms: Terms,
    taus: Float64Array,
    iterate: Iterate,
    newton: NewtonStep,
    row_values: Float64Array,
    level_values: Float64Array,
) -> None:
    """Compute the right-hand side of the normal equations, summed by row and by level."""
    u, v, s, _, scaling_diagonal = iterate
    for j in range(len(u)):
        newton.rhs[j] = u[j] - v[j] - newton.centering_u[j] + newton.centering_v[j]
    _fill_array(row_values, 0.0)
    _fill_array(level_values, 0.0)
    for j in range(len(u)):
        contribution = terms.weights[j] * (
            taus[terms.levels[j]] - s[j] + scaling_diagonal[j] * newton.rhs[j]
        )
        row_values[terms.rows[j]] += contribution
        level_values[terms.levels[j]] += contribution


@jit_inline
def _recover_step(
    terms: Terms,
    row_values: Float64Array,
    level_values: Float64Array,
    iterate: Iterate,
    newton: NewtonStep,
) -> None:
    """Compute the step of each term from those of the rows and levels. Short loops vectorize."""
    u, v, s, a, scaling_diagonal = iterate
    for j in range(len(u)):
        newton.fit[j] = row_values[terms.rows[j]] + level_values[terms.levels[j]]
    for j in range(len(u)):
        newton.q[j] = scaling_diagonal[j] * (newton.rhs[j] - newton.fit[j])
    for j in range(len(u)):
        newton.u[j] = newton.centering_u[j] - u[j] + u[j] * newton.q[j] / s[j]
    for j in range(len(u)):
        newton.v[j] = newton.centering_v[j] - v[j] - v[j] * newton.q[j] / a[j]


@jit_inline
def _compute_step_length(iterate: Iterate, newton: NewtonStep, rates: Float64Array) -> float:
    """Return the step length, at most 1, that keeps every variable positive."""
    u, v, s, a, _ = iterate
    for j in range(len(u)):
        rates[j] = max(
            -newton.u[j] / u[j], -newton.v[j] / v[j], newton.q[j] / s[j], -newton.q[j] / a[j]
        )
    return FRACTION_TO_BOUNDARY / _find_maximum(rates, FRACTION_TO_BOUNDARY)


@jit_inline
def _fill_array(values: Float64Array, value: float) -> None:
    for i in range(len(values)):
        values[i] = value


@jit_inline
def _add_scaled(values: Float64Array, direction: Float64Array, factor: float) -> None:
    for i in range(len(values)):
        values[i] += factor * direction[i]


@jit_inline
def _find_maximum(values: Float64Array, largest: float) -> float:
    for i in range(len(values)):
        largest = max(largest, values[i])
    return largest


@jit_inline
def _build_intercept_rows(
    Z: Float64Array,
    terms: Terms,
    scaling_diagonal: Float64Array,
    n_levels: int,
    normal_matrix: Float64Array,
    row_values: Float64Array,
    weighted_Z: Float64Array,
) -> None:
    """Fill the intercept rows of `normal_matrix`, and scale Z by its summed term weights."""
    _fill_array(row_values, 0.0)
    for k in range(n_levels):
        _fill_array(normal_matrix[k], 0.0)
    for j in range(len(scaling_diagonal)):
        row, level, weight = terms.rows[j], terms.levels[j], terms.weights[j] * scaling_diagonal[j]
        row_values[row] += weight
        normal_matrix[level, level] += weight
        _add_scaled(normal_matrix[level, n_levels:], Z[row], weight)
    for row in range(len(Z)):
        for column in range(Z.shape[1]):
            weighted_Z[row, column] = row_values[row] * Z[row, column]


@jit_inline
def _factorize_cholesky(gram: Float64Array, ridge: float, normal_matrix: Float64Array) -> None:
    """Add the slope block to `normal_matrix`, and overwrite it with its upper Cholesky factor.

    A singular direction gets an infinite pivot, so its step is zero.
    """
    n_levels = len(normal_matrix) - len(gram)
    for i in range(len(gram)):
        for k in range(len(gram)):
            normal_matrix[n_levels + i, n_levels + k] = gram[i, k] + ridge * (i == k)
    for i in range(len(normal_matrix)):
        min_pivot = 0.0 if i < n_levels else 1e-14 * gram[i - n_levels, i - n_levels]
        pivot = np.sqrt(normal_matrix[i, i]) if normal_matrix[i, i] > min_pivot else np.inf
        for k in range(i, len(normal_matrix)):
            normal_matrix[i, k] /= pivot
        normal_matrix[i, i] = pivot
        for k in range(
            max(i + 1, n_levels), len(normal_matrix)
        ):  # the intercepts' block is diagonal
            _add_scaled(normal_matrix[k, k:], normal_matrix[i, k:], -normal_matrix[i, k])


@jit_inline
def _solve_cholesky(triangle: Float64Array, x: Float64Array) -> None:
    """Overwrite x with (R′R)⁻¹x, where R is the upper `triangle`."""
    for i in range(len(x)):
        x[i] /= triangle[i, i]
        _add_scaled(x[i + 1 :], triangle[i, i + 1 :], -x[i])
    for i in range(len(x) - 1, -1, -1):
        remainder = x[i]
        for k in range(i + 1, len(x)):
            remainder -= triangle[i, k] * x[k]
        x[i] = remainder / triangle[i, i]
