"""One hyperparameter search for every method, so that a comparison gives each the same effort."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import ceil
from typing import Any

import numpy as np

from hetreg.calibration.folds import assign_folds
from hetreg.stats.quantiles import (
    compute_check_loss,
    compute_weighted_quantiles,
    get_composite_taus,
)
from hetreg.utils.typing import Float64Array, Int64Array

N_FOLDS = 5
MIN_CANDIDATE_COUNT = 3  # this many are validated on every fold
CRITERION_TAUS = get_composite_taus(19)

Parameters = dict[str, Any]


def select_parameters(
    build_estimator: Callable[[Parameters], Any],
    grid: Mapping[str, Sequence[Any]],
    X: Any,
    y: Float64Array,
    seed: int,
    groups: Int64Array | None = None,
    fit_arguments: Mapping[str, np.ndarray] | None = None,
) -> Parameters:
    """Return the combination in `grid` with the lowest cross-validated composite check loss.

    The search is successive halving over the folds: after each fold, the worse half of the
    candidates is dropped. The folds depend only on `seed` and `groups`, not on the estimator.
    `fit_arguments` holds arrays with one value per row, such as `sample_weight`.
    """
    candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    if len(candidates) == 1:
        return candidates[0]
    fit_arguments = fit_arguments or {}
    sample_weight = fit_arguments.get("sample_weight", np.ones(len(y)))
    folds = assign_folds(len(y), N_FOLDS, np.random.default_rng(seed), groups)
    residuals = np.empty((len(candidates), len(y)))
    remaining = np.arange(len(candidates))
    for fold in np.unique(folds):
        train, validation = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        X_train, X_validation = X.take(train, axis=0), X.take(validation, axis=0)
        arguments = {name: values[train] for name, values in fit_arguments.items()}
        for index in remaining:
            with warnings.catch_warnings(action="ignore"):  # the final fit reports its own
                estimator = build_estimator(candidates[index]).fit(X_train, y[train], **arguments)
                residuals[index, validation] = y[validation] - estimator.predict(X_validation)
        is_validated = folds <= fold
        losses = [
            compute_dispersion(residuals[index, is_validated], sample_weight[is_validated])
            for index in remaining
        ]
        keep_count = max(ceil(len(remaining) / 2), MIN_CANDIDATE_COUNT)
        remaining = remaining[np.argsort(losses, kind="stable")[:keep_count]]
    return candidates[remaining[0]]


def compute_dispersion(residuals: Float64Array, sample_weight: Float64Array) -> float:
    """Return the composite check loss of `residuals`, minimized over one intercept per level.

    It is invariant to a shift, so it applies equally to estimators of a mean and of a quantile.
    """
    intercepts = compute_weighted_quantiles(residuals, sample_weight, CRITERION_TAUS)
    losses = compute_check_loss(residuals[:, None] - intercepts, CRITERION_TAUS)
    return float(np.average(losses.mean(axis=1), weights=sample_weight))
