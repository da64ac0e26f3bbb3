"""Sandwich covariances of linear quantile regression, valid under heteroscedasticity."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri

from hetreg.engine.quantile.preprocessing import QuantileProblem, minimize_check_loss
from hetreg.stats.quantiles import compute_weighted_quantiles
from hetreg.utils.typing import Float64Array

MIN_SPACING = 1e-7  # smaller differences of standardized quantiles are solver error


class QuantileFit(NamedTuple):
    """An unpenalized fit in standardized units, including any levels of weight 0.

    `variance_weights` holds each row's weight in the variance of the mean score: w / n² if w counts
    rows, and w² / n² if it is relative.
    """

    problem: QuantileProblem
    intercepts: Float64Array
    slopes: Float64Array
    variance_weights: Float64Array
    target_scale: float


def estimate_nid_covariance(fit: QuantileFit) -> Float64Array | None:
    """Return the covariance of Hendricks and Koenker (1992), or None if it is singular.

    The density at each row is a difference quotient of two more fits, at τ ± h.
    """
    problem, (tau,) = fit.problem, fit.problem.taus
    bandwidth = _compute_bandwidth(tau, 1 / fit.variance_weights.sum())
    design = np.column_stack([np.ones(len(problem.y)), problem.Z])
    low, high = (
        minimize_check_loss(problem._replace(taus=np.array([level])))
        for level in (tau - bandwidth, tau + bandwidth)
    )
    spacings = design @ np.append(high.intercepts - low.intercepts, high.slopes - low.slopes)
    densities = 2 * bandwidth / np.where(spacings > MIN_SPACING, spacings, np.inf)
    jacobian = (design.T * (problem.sample_weight * densities)) @ design
    score_covariance = tau * (1 - tau) * (design.T * fit.variance_weights) @ design
    return _compute_sandwich(jacobian, score_covariance, fit.target_scale * np.eye(len(jacobian)))


def estimate_kernel_covariance(fit: QuantileFit) -> Float64Array | None:
    """Return the covariance of the mean intercept and the slopes, or None if it is singular.

    This is the sandwich of Powell (1991) for the estimating equations of all levels. Its uniform
    kernel spans the residuals between their quantiles at τ ± h.
    """
    Z, y, sample_weight, taus, level_weights, _ = fit.problem
    n_rows, n_levels, n_slopes = 1 / fit.variance_weights.sum(), len(taus), len(fit.slopes)
    residuals = y - Z @ fit.slopes
    bandwidths = np.array([_compute_bandwidth(tau, n_rows) for tau in taus])
    low, high = compute_weighted_quantiles(
        residuals, sample_weight, [taus - bandwidths, taus + bandwidths]
    )
    if (high - low <= MIN_SPACING).any():
        return None
    # Rows on an edge count half. The fit interpolates some rows, so edges are ties up to rounding.
    kernels = (_compute_step(residuals, high) - _compute_step(residuals, low)) / (high - low)
    kernels *= sample_weight[:, None]
    cross_terms = kernels.T @ Z
    jacobian = np.block(
        [
            [np.diag(kernels.sum(axis=0)), cross_terms],
            [cross_terms.T * level_weights, (Z.T * (kernels @ level_weights)) @ Z],
        ]
    )
    signs = taus - _compute_step(residuals, fit.intercepts)
    scores = np.column_stack([signs, (signs @ level_weights)[:, None] * Z])
    df_correction = n_rows / max(n_rows - n_slopes - 1, 1)
    score_covariance = df_correction * (scores.T * fit.variance_weights) @ scores
    contrasts = block_diag(np.full(n_levels, 1 / n_levels), np.eye(n_slopes))
    return _compute_sandwich(jacobian, score_covariance, fit.target_scale * contrasts)


def _compute_step(residuals: Float64Array, thresholds: Float64Array) -> Float64Array:
    """Return 1[residual < threshold], and ½ for a tie, with shape (n_rows, n_thresholds)."""
    return (0.5 + (thresholds - residuals[:, None]) / MIN_SPACING).clip(0, 1)


def _compute_bandwidth(tau: float, n_rows: float) -> float:
    """Return the bandwidth h of Hall and Sheather (1988), halved until τ ± h is in (0, 1)."""
    score = ndtri(tau)
    density = np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi)
    bandwidth = (1.5 * (ndtri(0.975) * density) ** 2 / (2 * score**2 + 1) / n_rows) ** (1 / 3)
    while bandwidth >= min(tau, 1 - tau):
        bandwidth /= 2
    return float(bandwidth)


def _compute_sandwich(
    jacobian: Float64Array, score_covariance: Float64Array, contrasts: Float64Array
) -> Float64Array | None:
    if np.linalg.matrix_rank(jacobian) < len(jacobian):
        return None
    influence = np.linalg.solve(jacobian.T, contrasts.T).T
    return influence @ score_covariance @ influence.T
