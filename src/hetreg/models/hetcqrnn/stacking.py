"""Compare and combine models by their out-of-fold residuals."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from hetreg.models.hetcqrnn.config import TUNING
from hetreg.models.hetcqrnn.residuals import estimate_normal_probability
from hetreg.models.validation import TrainingData
from hetreg.stats.robust import MIN_SCALE, estimate_robust_scale
from hetreg.utils.typing import Float64Array, Int64Array

N_IRLS_ITERATIONS = 3


def compute_pseudo_huber_losses(residuals: Float64Array) -> Float64Array:
    """Return c · √(1 + r²) for `residuals` of shape (n_models, n_samples).

    r is centered at the median of each model and divided by the smallest robust scale of any.
    c = E ψ′ / E ψ² gives the loss the curvature of a negative log-likelihood.
    """
    centered = residuals - np.median(residuals, axis=1, keepdims=True)
    scales = np.array([estimate_robust_scale(model_residuals) for model_residuals in centered])
    losses = np.hypot(1, centered / scales.min())
    best_losses = losses[scales.argmin()]
    return losses * np.mean(best_losses**-3) / max(np.mean(1 - best_losses**-2), MIN_SCALE)


def average_by_posterior(
    candidates: Float64Array,
    losses: Float64Array,
    log_priors: Float64Array,
    data: TrainingData,
    is_bagged: bool = True,
) -> Float64Array:
    """Return the posterior mean of `candidates`, which holds one vector of model weights per row.

    `losses` holds negative log-likelihoods, of shape (n_candidates, n_samples). A posterior over
    a few candidates concentrates on one, even if a mixture predicts better. `is_bagged` averages
    it over resamples of the rows, by the probit approximation of a logistic-normal integral.
    """
    best_losses = losses[(losses @ data.sample_weight).argmin()]
    log_odds = np.array([_sum_loss_reduction(best_losses - row, data) for row in losses])
    log_odds += log_priors
    if is_bagged:
        variances = (losses - losses[log_odds.argmax()]).var(axis=1) * data.total_weight
        log_odds = (log_odds - log_odds.max()) / np.sqrt(1 + np.pi / 8 * variances)
    return prune_weights(softmax(log_odds) @ candidates)


def convert_check_losses(losses: Float64Array, data: TrainingData) -> Float64Array:
    """Return asymmetric Laplace negative log-likelihoods: `losses` in units of the typical one."""
    best_losses = losses[(losses @ data.sample_weight).argmin()]
    return losses / (np.median(best_losses[best_losses > 0]) if best_losses.any() else 1)


def compute_simplicity_odds(residuals: Float64Array, sample_weight: Float64Array) -> float:
    """Return the log prior odds of a linear mean or a constant scale. Normal errors double them."""
    return TUNING.log_prior_odds * (1 + estimate_normal_probability(residuals, sample_weight))


def _sum_loss_reduction(reductions: Float64Array, data: TrainingData) -> float:
    """Return the weighted sum of `reductions`, divided by the design effect of `data.groups`."""
    total = float(reductions @ data.sample_weight)
    if data.groups is None:
        return total
    centered = data.sample_weight * (reductions - total / data.total_weight)
    group_sums = np.bincount(data.groups, centered)
    design_effect = float(group_sums @ group_sums) / max(float(centered @ centered), 1e-300)
    return total / max(design_effect, 1)


def fit_stacking_weights(residuals: Float64Array, sample_weight: Float64Array) -> Float64Array:
    """Return the convex combination of models that minimizes the pseudo-Huber loss.

    `residuals` has shape (n_models, n_samples). Uses iteratively reweighted least squares.
    """
    n_models, n_samples = residuals.shape
    weights = np.full(n_models, 1 / n_models)
    ridge = np.eye(n_models) * (TUNING.prior_sample_size / n_samples) ** 0.5
    for _ in range(N_IRLS_ITERATIONS):
        combined = weights @ residuals
        combined -= np.median(combined)
        irls_weights = sample_weight / np.hypot(combined, estimate_robust_scale(combined))
        means = residuals @ irls_weights / irls_weights.sum()
        scaled = (residuals - means[:, None]) * np.sqrt(irls_weights)
        # Unlike the norm, this unit keeps a few gross residuals from inflating the ridge penalty.
        scaled /= max(np.sqrt(n_samples) * estimate_robust_scale(weights @ scaled), 1e-30)
        # The minimizer of ‖Aw‖² + (Σw − 1)² over w ≥ 0 is proportional to that on the simplex.
        system = np.vstack([ridge, scaled.T, np.ones(n_models)])
        weights = nnls(system, np.append(np.zeros(len(system) - 1), 1), maxiter=50 * n_models)[0]
        weights /= weights.sum()
    return weights


def split_elimination_stages(n_folds: int) -> list[Int64Array]:
    """Return the first fold, the second, and the rest. Poor candidates are dropped in between."""
    return [stage for stage in np.split(np.arange(n_folds), [1, 2]) if len(stage)]


def prune_weights(weights: Float64Array) -> Float64Array:
    """Zero the negligible `weights` and renormalize, to reduce the prediction time."""
    pruned = weights * (weights >= min(TUNING.min_stacking_weight, weights.max()))
    return pruned / pruned.sum()
