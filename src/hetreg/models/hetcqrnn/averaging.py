"""Correct the calibration for averaging: one fold's network errs more than the mean of all."""

from dataclasses import replace

import numpy as np

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.models.hetcqrnn.base_learners import WeightedBaseLearner, predict_location
from hetreg.models.hetcqrnn.conditional import Hurdle
from hetreg.models.hetcqrnn.config import TUNING
from hetreg.utils.typing import Float64Array, Int64Array


def estimate_factor_from_pairs(first: Hurdle, second: Hurdle, y: Float64Array) -> float:
    """Return the residual scale of the mean of all folds' networks, relative to that of one.

    `first` and `second` are two out-of-fold predictions. The residual variance of a mean of k
    networks is a + b / k, and k = 1 and k = 2 are observed.
    """
    scales = first.compute_scales() + second.compute_scales()
    residuals = (y - np.array([first.median, second.median])) / scales
    if not residuals.any():
        return 1.0
    pair_variance = (np.abs(residuals.mean(axis=0)).mean() / np.abs(residuals).mean()) ** 2
    return _compute_factor(2 * (1 - pair_variance), TUNING.min_folds)


def estimate_factor_from_disagreement(
    base_learners: list[WeightedBaseLearner],
    X: Float64Array,
    folds: Int64Array,
    n_folds: int,
    residuals: Float64Array,
    scales: Float64Array,
) -> float:
    """Return the same factor for the location, given the out-of-fold `residuals` of `X`.

    It compares two folds' networks that both trained on a row. They agree more there than on a
    new row, so the factor errs toward 1.
    """
    if n_folds < 3 or not residuals.any():
        return 1.0
    locations = np.array(
        [
            predict_location([_select_fold(each, fold, n_folds) for each in base_learners], X)
            for fold in range(n_folds)
        ]
    )
    first, second = (locations[(folds + step) % n_folds, np.arange(len(X))] for step in (1, 2))
    ratio = np.abs((first - second) / scales).mean() / np.abs(residuals / scales).mean()
    return _compute_factor(ratio**2 / 2, n_folds)


def rescale_distribution(distribution: ResidualDistribution, factor: float) -> ResidualDistribution:
    lower_tail, upper_tail = (
        replace(tail, scale=factor * tail.scale)
        for tail in (distribution.lower_tail, distribution.upper_tail)
    )
    values = factor * distribution.values
    return replace(distribution, values=values, lower_tail=lower_tail, upper_tail=upper_tail)


def _compute_factor(reducible_fraction: float, n_folds: int) -> float:
    """`reducible_fraction` is the part of one network's error variance that others do not share."""
    return float(np.sqrt(1 - min(reducible_fraction, 1) * (1 - 1 / n_folds)))


def _select_fold(learner: WeightedBaseLearner, fold: int, n_folds: int) -> WeightedBaseLearner:
    ensemble = learner.ensemble
    if not ensemble.layout.hidden:  # the folds of a linear model are already merged
        return learner
    networks = slice(fold, None, n_folds)
    ensemble = replace(
        ensemble,
        network_weights=np.ascontiguousarray(ensemble.network_weights[networks]),
        ensemble_weights=n_folds * ensemble.ensemble_weights[networks],
    )
    return replace(learner, ensemble=ensemble)
