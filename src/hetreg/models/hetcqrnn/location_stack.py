"""Cross-fit the base learners of the location by successive elimination, and stack them."""

from collections.abc import Iterable

import numpy as np

from hetreg.models.hetcqrnn.base_learners import (
    BaseLearner,
    BaseLearnerSpec,
    PilotEstimate,
    WeightedBaseLearner,
    cross_fit_base_learner,
)
from hetreg.models.hetcqrnn.config import TUNING, FitConfig
from hetreg.models.hetcqrnn.regularization_path import CVSplit
from hetreg.models.hetcqrnn.stacking import (
    average_by_posterior,
    compute_pseudo_huber_losses,
    compute_simplicity_odds,
    fit_stacking_weights,
    prune_weights,
    split_elimination_stages,
)
from hetreg.models.validation import TrainingData
from hetreg.utils.typing import Float64Array, Int64Array


def cross_fit_with_elimination(
    specs: Iterable[BaseLearnerSpec],
    fitted: list[BaseLearner],
    data: TrainingData,
    cv_split: CVSplit,
    pilot: PilotEstimate | None,
    config: FitConfig,
    rng: np.random.Generator,
) -> list[BaseLearner]:
    """Return `fitted`, and the learners of `specs` that may earn a weight beside them.

    After each of the first folds, every path is cut after its last step with a stacking weight.
    The first step of the first of `specs` always stays.
    """

    def cross_fit(spec: BaseLearnerSpec, folds: Int64Array) -> BaseLearner:
        return cross_fit_base_learner(spec, data, cv_split, pilot, config, rng, folds)

    indices, n_folds = cv_split.validation_indices, cv_split.n_validation_folds
    is_staged = len(indices) >= TUNING.min_elimination_samples
    first_stage, *stages = split_elimination_stages(n_folds) if is_staged else [np.arange(n_folds)]
    entries = [(spec, cross_fit(spec, first_stage)) for spec in specs]
    validation_data = data.select_rows(indices)
    noise_scale = 1.0 if pilot is None else np.sqrt(pilot.scale[indices])
    for folds in stages:
        candidates = [learner for _, learner in entries] + fitted
        rows = cv_split.fold_indices[indices] < folds[0]
        residuals = compute_out_of_fold_residuals(candidates, validation_data, config) / noise_scale
        weights = fit_stacking_weights(residuals[:, rows], validation_data.sample_weight[rows])
        is_used = weights >= min(TUNING.elimination_weight, weights.max())
        is_used[0] = True
        retained = [
            (spec._replace(max_steps=len(np.trim_zeros(steps, "b"))), learner)
            for (spec, learner), steps in zip(
                entries, _split_by_learner(is_used, candidates), strict=False
            )
            if steps.any()
        ]
        entries = [
            (spec, learner._replace(path=learner.path.append_folds(cross_fit(spec, folds).path)))
            for spec, learner in retained
        ]
    return fitted + [learner for _, learner in entries]


def _split_by_learner(values: np.ndarray, learners: list[BaseLearner]) -> list[np.ndarray]:
    """Split `values`, which has an entry for each path step of each of `learners`."""
    return np.split(values, np.cumsum([len(learner.path.outputs) for learner in learners])[:-1])


def compute_out_of_fold_residuals(
    candidates: list[BaseLearner], validation_data: TrainingData, config: FitConfig
) -> Float64Array:
    """Return one row of residuals for each path step of each of `candidates`."""
    y = validation_data.y
    predictions = np.concatenate([learner.predict_out_of_fold() for learner in candidates])
    margin = np.ptp(y) / 2  # clipping bounds the influence of a sample with extreme features
    predictions = predictions.clip(y.min() - margin, y.max() + margin)
    if not config.is_censored:
        return y - predictions
    # Symmetric censoring of the opposite tail keeps the residuals centered (Powell 1986).
    predictions, (lower, upper) = predictions.clip(*config.thresholds), config.thresholds
    center = np.median(predictions, axis=0)
    return y.clip(2 * center - upper, 2 * center - lower) - predictions


def stack_base_learners(
    candidates: list[BaseLearner],
    validation_data: TrainingData,
    noise_scale: Float64Array | float,
    config: FitConfig,
) -> tuple[list[WeightedBaseLearner], Float64Array]:
    """Return the `candidates` with positive weight, and the stacked out-of-fold predictions."""
    sample_weight = validation_data.sample_weight
    residuals = compute_out_of_fold_residuals(candidates, validation_data, config) / noise_scale
    weights = fit_stacking_weights(residuals, sample_weight)
    step_counts = [len(learner.path.outputs) for learner in candidates]
    is_linear = np.repeat([not learner.layout.hidden for learner in candidates], step_counts)
    if is_linear.any():
        baseline_weights, linear_weights = np.zeros((2, len(weights)))
        baseline_weights[is_linear.argmax()] = 1
        linear_weights[is_linear] = fit_stacking_weights(residuals[is_linear], sample_weight)
        # Each prior offsets the selection bias of the next, larger stack.
        nonlinear_odds = compute_simplicity_odds(linear_weights @ residuals, sample_weight)
        log_priors = -np.cumsum([0, TUNING.log_prior_odds, nonlinear_odds])
        stacks = np.array([baseline_weights, linear_weights, weights])
        losses = compute_pseudo_huber_losses(stacks @ residuals)
        weights = average_by_posterior(stacks, losses, log_priors, validation_data)

    weights_by_learner = _split_by_learner(prune_weights(weights), candidates)
    combined = [
        learner.combine_steps(step_weights)
        for learner, step_weights in zip(candidates, weights_by_learner, strict=True)
        if step_weights.any()
    ]
    base_learners, predictions = zip(*combined, strict=True)
    return list(base_learners), np.sum(predictions, axis=0)
