"""Approximate composite quantile regression along a path of ridge penalties, for cross-validation.

ADMM splits the residuals from the coefficients. In the eigenbasis of Z′WZ its least-squares step
is diagonal, so one iteration for all penalties costs two matrix products.
"""

import numpy as np

from hetreg.engine.jit import jit_entry_point
from hetreg.utils.typing import Float64Array

N_ITERATIONS = 20
STEP_PER_SCALE = 4.0  # the ADMM step δ = 1 / ρ, in winsorized mean absolute residuals
MIN_STEP = 1e-9


def minimize_ridge_path(
    Z: Float64Array,
    y: Float64Array,
    sample_weight: Float64Array,
    taus: Float64Array,
    ridges: Float64Array,
) -> tuple[Float64Array, Float64Array]:
    """Approximate the solutions of `QuantileProblem` with equal level weights that sum to 1.

    Returns the intercepts, of shape (n_ridges, n_levels), and the slopes, of shape
    (n_ridges, n_columns). y must have a scale near 1.
    """
    center = sample_weight @ Z / sample_weight.sum()
    centered = np.subtract(Z, center, order="C")
    scaled = centered * np.sqrt(sample_weight)[:, None]
    if Z.shape[1] <= len(Z):
        eigenvalues, rotation = np.linalg.eigh(scaled.T @ scaled)
    else:  # the slopes lie in the row space, whose Gram matrix is smaller
        eigenvalues, left_vectors = np.linalg.eigh(scaled @ scaled.T)
        rotation = scaled.T @ left_vectors / np.sqrt(np.abs(eigenvalues) + 1e-300)
    is_retained = eigenvalues > 1e-13 * eigenvalues.max(initial=0)
    eigenvalues, rotation = eigenvalues[is_retained], rotation[:, is_retained]
    intercepts = np.zeros((len(ridges), len(taus)))
    slopes = np.zeros((len(ridges), len(eigenvalues)))
    _iterate_admm(
        centered @ rotation, eigenvalues, y, sample_weight, taus, ridges, intercepts, slopes
    )
    slopes = slopes @ rotation.T
    return intercepts - (slopes @ center)[:, None], slopes


@jit_entry_point
def _iterate_admm(
    Z: Float64Array,
    eigenvalues: Float64Array,
    y: Float64Array,
    sample_weight: Float64Array,
    taus: Float64Array,
    ridges: Float64Array,
    intercepts: Float64Array,
    slopes: Float64Array,
) -> None:
    """Update `intercepts` and `slopes` in place. Z′WZ is diagonal, with these `eigenvalues`."""
    n_rows, n_levels = len(y), len(taus)
    fractions = sample_weight / sample_weight.sum()
    duals = np.zeros((len(ridges), n_levels, n_rows))
    residuals, row_directions = np.empty((len(ridges), n_rows)), np.empty((len(ridges), n_rows))
    buffer, steps = np.empty((n_levels + 1, n_rows)), np.empty(len(ridges))
    means, scales = np.empty(n_levels + 1), np.ones(len(ridges))
    for _ in range(N_ITERATIONS):
        np.dot(slopes, Z.T, residuals)
        for j in range(len(ridges)):
            residual, row_direction, deviation = residuals[j], row_directions[j], buffer[n_levels]
            step = steps[j] = max(STEP_PER_SCALE * scales[j], MIN_STEP)
            middle, max_deviation = intercepts[j, n_levels // 2], 3 * scales[j] + MIN_STEP
            for i in range(n_rows):
                residual[i] = y[i] - residual[i]
                deviation[i] = min(abs(residual[i] - middle), max_deviation)
                row_direction[i] = 0.0
            for k in range(n_levels):
                dual, direction, tau, intercept = duals[j, k], buffer[k], taus[k], intercepts[j, k]
                for i in range(n_rows):
                    updated = dual[i] + (residual[i] - intercept) * (1 / step)
                    updated = min(max(updated, tau - 1), tau)
                    direction[i] = 2 * updated - dual[i]
                    dual[i] = updated
                for i in range(n_rows):
                    row_direction[i] += direction[i] * sample_weight[i]
            np.dot(buffer, fractions, means)
            scales[j] = means[n_levels]
            for k in range(n_levels):
                intercepts[j, k] += step * means[k]
        gradients = np.dot(row_directions, Z)
        for j in range(len(ridges)):
            for k in range(len(eigenvalues)):
                target = eigenvalues[k] * slopes[j, k] + steps[j] * gradients[j, k] / n_levels
                slopes[j, k] = target / (eigenvalues[k] + steps[j] * ridges[j])
