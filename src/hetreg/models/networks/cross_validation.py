"""Out-of-fold predictions of a network, and the search for its default penalty."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hetreg.engine.network.objective import NetworkProblem
from hetreg.models.networks import training
from hetreg.models.networks.architecture import NetworkSpec
from hetreg.models.networks.training import Stage, StandardizedData, TrainingResult
from hetreg.stats.quantiles import compute_check_loss
from hetreg.utils.typing import Float32Array, Float64Array

MIN_ROWS_PER_WEIGHT = 8
N_FOLDS = 5
MIN_VALIDATION_ROWS = 1000  # later folds are skipped, since these determine a coverage to ±0.01
FOLD_SMOOTHING = 0.3  # of the noise scale; less would add variance and iterations
PENALTY_RATIO = 3
MAX_PENALTY = 1.0  # reduces any network to a constant
MAX_LOSS_RATIO = 1.03  # smaller increases of the validation loss can be optimizer noise


class CrossValidationResult(NamedTuple):
    """The result for one `penalty`.

    `predictions` has shape (n_rows, n_levels) and holds the out-of-fold predictions for the rows of
    `data`. `thetas` holds the unconstrained parameters of the network of each fold.
    """

    penalty: float
    data: StandardizedData
    folds: list[slice]
    predictions: Float64Array
    loss: float
    noise_scale: float
    thetas: list[Float32Array]


def is_overfitting_likely(spec: NetworkSpec, data: StandardizedData) -> bool:
    """Return whether there are too few rows per weight to rely on training residuals.

    A unit also searches for its direction among the features, which costs more degrees of freedom
    than it has weights. As in the extended BIC, the factor is logarithmic in the feature count.
    """
    n_effective_rows = data.sample_weight.sum() * spec.head.effective_row_fraction
    complexity = spec.n_active_weights * np.log1p(spec.layout.n_inputs)
    return len(data.y) >= N_FOLDS and n_effective_rows < MIN_ROWS_PER_WEIGHT * complexity


def cross_validate_network(
    spec: NetworkSpec,
    data: StandardizedData,
    penalty: float | None,
    max_iter: int,
    rng: np.random.Generator,
) -> CrossValidationResult:
    """Train one network per fold from a random start, and return the best result.

    If `penalty` is None, it increases from that of the prior, with warm starts, until the
    validation loss rises. The reverse order would lose units that a large penalty sets to 0.
    A rise does not end the search while the early-stopped pilot beats every penalty: the networks
    then still overfit, and their losses are noisy.
    """
    folds = _Folds(spec, data)

    def get_initial_penalty(noise_scale: float) -> float:
        prior_penalty = training.compute_prior_penalty(spec, data, len(data.y), noise_scale)
        return prior_penalty if penalty is None else penalty

    pilot_folds = _Folds(spec, data.impute_censored_rows()) if data.is_censored else folds
    pilot = pilot_folds.train_networks(
        spec.draw_starts(N_FOLDS, rng),
        get_initial_penalty(training.INITIAL_SCALE),
        training.INITIAL_SCALE,
        min(training.SCREENING_MAX_ITER, max_iter),
    )
    best = current = folds.train_networks(
        pilot.thetas, get_initial_penalty(pilot.noise_scale), pilot.noise_scale, max_iter
    )
    while (
        penalty is None
        and current.penalty < MAX_PENALTY
        and (current.loss <= MAX_LOSS_RATIO * best.loss or best.loss > MAX_LOSS_RATIO * pilot.loss)
    ):
        current = folds.train_networks(
            current.thetas, PENALTY_RATIO * current.penalty, best.noise_scale, max_iter
        )
        best = min(best, current, key=lambda result: result.loss)
    return best


def refit_network(
    spec: NetworkSpec,
    data: StandardizedData,
    held_out: CrossValidationResult,
    random_starts: list[Float32Array],
    max_iter: int,
    n_jobs: int | None,
) -> TrainingResult:
    """Train on all rows with the penalty and smoothing that `held_out` has validated.

    The networks of the folds replace the first of `random_starts`.
    """
    n_rows, starts = len(data.y), [*held_out.thetas, *random_starts][: len(random_starts)]
    problem = training.build_training_problem(spec, data, held_out.penalty, n_rows)
    n_iter = 0
    for n_starts, stage_max_iter in ((len(starts), training.SCREENING_MAX_ITER), (1, max_iter)):
        stage = Stage(n_starts, n_rows, min(stage_max_iter, max_iter), FOLD_SMOOTHING)
        best, *_ = training.run_stage(
            spec, problem, stage, held_out.noise_scale, data.is_censored, starts, n_jobs
        )
        starts, n_iter = [best.theta], n_iter + max(best.n_iter, 1)
    return TrainingResult(
        best.weights, held_out.penalty, held_out.noise_scale, n_iter, best.n_iter < max_iter
    )


class _Folds:
    """The training problem of each fold. The rows are in random order, so a fold is a slice."""

    def __init__(self, spec: NetworkSpec, data: StandardizedData) -> None:
        n_rows = len(data.y)
        edges = np.arange(N_FOLDS + 1) * n_rows // N_FOLDS
        edges = edges[: edges.searchsorted(MIN_VALIDATION_ROWS) + 1]
        self.spec = spec
        self.slices = [slice(*pair) for pair in pairwise(edges)]
        self.validation_data = data.select_rows(slice(edges[-1]))
        self.problems: list[NetworkProblem] = []
        for fold in self.slices:
            rows = data.select_rows(np.r_[: fold.start, fold.stop : n_rows])
            self.problems.append(training.build_training_problem(spec, rows, 0.0, len(rows.y)))

    def train_networks(
        self, starts: list[Float32Array], penalty: float, noise_scale: float, max_iter: int
    ) -> CrossValidationResult:
        """Train and validate each fold's network. `starts` is divided among the folds."""
        spec, data, n_folds = self.spec, self.validation_data, len(self.slices)
        fold_predictions, thetas = [], []
        for index, (problem, fold) in enumerate(zip(self.problems, self.slices, strict=True)):
            fold_starts = starts[index::n_folds]
            training.set_penalty(problem, spec, penalty)
            stage = Stage(len(fold_starts), problem.n_rows, max_iter, FOLD_SMOOTHING)
            result, *_ = training.run_stage(
                spec, problem, stage, noise_scale, data.is_censored, fold_starts
            )
            outputs = spec.layout.predict_outputs(result.weights, data.X[fold])
            head_parameters = spec.layout.split_weights(result.weights)[1]
            fold_predictions.append(spec.head.predict_levels(outputs, head_parameters))
            thetas.append(result.theta)
        predictions = np.concatenate(fold_predictions)
        return CrossValidationResult(
            penalty,
            data,
            self.slices,
            predictions,
            _compute_validation_loss(spec.head.taus, data, predictions),
            training.estimate_residual_scale(data, predictions.mean(axis=1)),
            thetas,
        )


def _compute_validation_loss(
    taus: tuple[float, ...], data: StandardizedData, predictions: Float64Array
) -> float:
    y = data.y.clip(-training.MAX_ABS_TARGET, training.MAX_ABS_TARGET)
    errors = y[:, None] - predictions.clip(data.lower, data.upper)
    losses = compute_check_loss(errors, np.array(taus)) if taus else errors**2
    return float((data.loss_weights @ losses).sum())
