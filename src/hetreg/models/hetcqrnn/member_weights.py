"""The stacking weights of HetCQRNN's members, from their out-of-fold distributions."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from hetreg.models.hetcqrnn.conditional import MIN_PROBABILITY, Hurdle
from hetreg.models.hetcqrnn.config import KNOT_TAUS, TUNING
from hetreg.models.hetcqrnn.stacking import average_by_posterior, convert_check_losses
from hetreg.models.hetcqrnn.wide import KNOT_WEIGHTS
from hetreg.models.validation import TrainingData
from hetreg.utils.typing import Float64Array


def fit_member_weights(
    hurdles: Sequence[Hurdle],
    data: TrainingData,
    thresholds: tuple[float, float],
    log_prior_odds: float,
) -> Float64Array:
    """Return the weights of the knots, by check loss, and of the point masses, by log loss.

    `log_prior_odds` favors the first member alone over each mixture.
    """
    knots, masses = (np.array(arrays) for arrays in zip(*hurdles, strict=True))
    classes = np.select([data.y <= thresholds[0], data.y >= thresholds[1]], [0, 1], 2)
    # Relative to √scale: the raw loss would be decided by the few rows with the widest intervals.
    scales = np.sqrt(np.mean([hurdle.compute_scales() for hurdle in hurdles], axis=0))

    errors = (data.y[:, None] - knots) * ((classes == 2) / scales)[:, None]
    # The check loss is |e| / 2 + (τ − 1/2) · e, and its second term is linear in the weights.
    linear_terms = errors @ (KNOT_WEIGHTS * (KNOT_TAUS - 0.5))
    errors = (errors * KNOT_WEIGHTS / 2).transpose(0, 2, 1).astype(np.float32, order="C")

    def compute_check_losses(weights: Float64Array) -> Float64Array:
        combined = np.tensordot(weights.astype(np.float32), errors, 1)
        return np.abs(combined, out=combined).sum(axis=0) + weights @ linear_terms

    grid = _build_simplex_grid(len(hurdles))
    log_priors = log_prior_odds * (grid[:, 0] == 1)
    average = partial(average_by_posterior, grid, log_priors=log_priors, data=data, is_bagged=False)
    losses = convert_check_losses(np.array([compute_check_losses(row) for row in grid]), data)
    knot_weights = average(losses)
    if np.isinf(thresholds).all():
        return np.array([knot_weights, knot_weights])
    probabilities = np.dstack([masses, 1 - masses.sum(axis=2)])[:, np.arange(len(data)), classes]
    losses = -np.log((grid @ probabilities).clip(min=MIN_PROBABILITY))
    return np.array([knot_weights, average(losses)])


@cache
def _build_simplex_grid(n_members: int) -> Float64Array:
    n_steps = round(1 / TUNING.elimination_weight)
    counts = np.indices([n_steps + 1] * n_members).reshape(n_members, -1).T
    return counts[counts.sum(axis=1) == n_steps] / n_steps
