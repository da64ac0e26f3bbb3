"""Train one network: successive halving of the starts, then optimization with less smoothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hetreg.engine.network.lbfgs import StoppingCriterion
from hetreg.engine.network.losses import Loss
from hetreg.engine.network.objective import DECAY, NetworkProblem
from hetreg.engine.network.solver import (
    OptimizeResult,
    build_problem,
    minimize_from_starts,
    pack_blocks,
)
from hetreg.models.networks.architecture import NetworkSpec
from hetreg.stats.robust import estimate_robust_scale
from hetreg.utils.parallel import map_in_threads
from hetreg.utils.typing import Float32Array, Float64Array

# Clipping an outlier preserves the gradient of the check loss and avoids float32 rounding errors.
MAX_ABS_TARGET = 1e3
INITIAL_SCALE = 0.5
SCREENING_MAX_ITER, SCREENING_ROWS, ROWS_PER_WEIGHT, ROW_GROWTH_FACTOR = 40, 1000, 20, 6
RELATIVE_TOLERANCE = 0.015  # of the relative sampling error of the loss, n_weights / n_rows
MIN_TOLERANCE, MAX_TOLERANCE = 1e-4, 2e-3
SCALE_ROWS = 1000
MAX_PRECISION = 0.5  # of the prior; a stronger penalty is left to cross-validation
MIN_CURVATURE = 0.14  # that of the composite loss


@dataclass(frozen=True)
class StandardizedData:
    """Standardized rows in random order, so that any prefix is a random sample.

    `sample_weight` counts rows. `loss_weights` also includes the inverse noise variances.
    """

    X: Float64Array
    y: Float64Array
    sample_weight: Float64Array
    loss_weights: Float64Array
    lower: float = -np.inf
    upper: float = np.inf

    @property
    def is_censored(self) -> bool:
        return self.lower > -np.inf or self.upper < np.inf

    @cached_property
    def blocks(self) -> Float32Array:
        return pack_blocks(self.X.T)

    def select_rows(self, index: np.ndarray | slice) -> "StandardizedData":
        weights = self.sample_weight[index], self.loss_weights[index]
        return StandardizedData(self.X[index], self.y[index], *weights, self.lower, self.upper)

    def impute_censored_rows(self) -> "StandardizedData":
        """Return uncensored data for the first training stage."""
        if not self.is_censored:
            return self
        y = impute_censored_targets(self.y, self.lower, INITIAL_SCALE, self.upper)
        return replace(self, y=y, lower=-np.inf, upper=np.inf)

    def resample_rows(self, sample_weight: Float64Array) -> "StandardizedData":
        """Return the rows with a new `sample_weight`, dropping those of weight 0."""
        loss_weights = self.loss_weights * sample_weight / self.sample_weight
        reweighted = replace(self, sample_weight=sample_weight, loss_weights=loss_weights)
        return reweighted.select_rows(sample_weight > 0)


class Stage(NamedTuple):
    """One training stage. `smoothing` is a fraction of the previous stage's residual scale."""

    n_starts: int
    n_rows: int
    max_iter: int
    smoothing: float


class TrainingResult(NamedTuple):
    weights: Float64Array
    penalty: float
    residual_scale: float
    n_iter: int
    converged: bool


def train_network(
    spec: NetworkSpec,
    data: StandardizedData,
    penalty: float | None,
    starts: list[Float32Array],
    max_iter: int,
    n_jobs: int | None = None,
) -> TrainingResult:
    """Train from `starts`. If `penalty` is None, each stage derives it from the residual scale."""
    residual_scale, n_iter, problem = INITIAL_SCALE, 0, None
    for stage in _plan_stages(spec, len(data.y), len(starts), max_iter):
        stage_penalty = (
            compute_prior_penalty(spec, data, stage.n_rows, residual_scale)
            if penalty is None
            else penalty
        )
        stage_data = data if n_iter else data.impute_censored_rows()
        if problem is None or problem.n_rows != stage.n_rows or data.is_censored:
            problem = build_training_problem(spec, stage_data, stage_penalty, stage.n_rows)
        else:
            set_penalty(problem, spec, stage_penalty)
        results = run_stage(
            spec, problem, stage, residual_scale, stage_data.is_censored, starts, n_jobs
        )
        best, starts = results[0], [result.theta for result in results]
        n_iter += max(best.n_iter, 1)
        outputs = spec.layout.predict_outputs(best.weights, data.X[:SCALE_ROWS])
        locations = spec.head.predict_location(outputs, spec.layout.split_weights(best.weights)[1])
        residual_scale = estimate_residual_scale(data, locations)
    return TrainingResult(
        best.weights, stage_penalty, residual_scale, n_iter, best.n_iter < max_iter
    )


def run_stage(
    spec: NetworkSpec,
    problem: NetworkProblem,
    stage: Stage,
    residual_scale: float,
    is_censored: bool,
    starts: list[Float32Array],
    n_jobs: int | None = None,
) -> list[OptimizeResult]:
    """Optimize from the first `stage.n_starts` of `starts`. Return the results, best first."""
    head = spec.head
    loss = Loss(head.loss_type, head.levels, stage.smoothing * residual_scale, is_censored)
    tolerance = RELATIVE_TOLERANCE * spec.n_active_weights / stage.n_rows
    criterion = StoppingCriterion(
        stage.max_iter,
        min(max(tolerance, MIN_TOLERANCE), MAX_TOLERANCE),
        residual_scale if head.taus else np.inf,
    )
    results = _minimize_in_threads(problem, loss, criterion, starts[: stage.n_starts], n_jobs)
    results.sort(key=lambda result: result.value)
    if not np.isfinite(results[0].value):
        raise ValueError("Training diverged: the loss is not finite for any start")
    return results


def impute_censored_targets(
    y: Float64Array,
    lower: Float64Array | float,
    residual_scale: Float64Array | float,
    upper: Float64Array | float = np.inf,
) -> Float64Array:
    """Move censored targets `residual_scale` beyond their bound, for an initial uncensored fit.

    The censored loss has zero gradient beyond the bounds, so it needs a good initialization.
    """
    return np.where(y > lower, np.where(y < upper, y, y + residual_scale), y - residual_scale)


def build_training_problem(
    spec: NetworkSpec, data: StandardizedData, penalty: float, n_rows: int
) -> NetworkProblem:
    """Build the mean loss over the first `n_rows` rows and all quantiles, plus weight decay."""
    y, weights = data.y[:n_rows], data.loss_weights[:n_rows]
    n_quantiles = len(spec.head.taus)
    return build_problem(
        spec.layout,
        data.blocks,
        y.clip(-MAX_ABS_TARGET, MAX_ABS_TARGET) if n_quantiles else y,
        weights / (weights.sum() * max(n_quantiles, 1)),
        (spec.free, spec.sign, penalty * spec.decay_mask),
        lower=data.lower,
        upper=data.upper,
    )


def set_penalty(problem: NetworkProblem, spec: NetworkSpec, penalty: float) -> None:
    problem.rules[DECAY, : len(spec.decay_mask)] = penalty * spec.decay_mask


def _plan_stages(spec: NetworkSpec, n_rows: int, n_starts: int, max_iter: int) -> list[Stage]:
    """Run all starts briefly and the best third to convergence, on a subsample of large data."""
    n_stage_rows = min(n_rows, max(SCREENING_ROWS, ROWS_PER_WEIGHT * spec.layout.size))
    stages = [
        Stage(n_starts, n_stage_rows, min(SCREENING_MAX_ITER, max_iter), 0.5),
        Stage(-(-n_starts // 3), n_stage_rows, max_iter, 0.3),
    ]
    while n_stage_rows * ROW_GROWTH_FACTOR < n_rows:
        n_stage_rows *= ROW_GROWTH_FACTOR
        stages.append(Stage(1, n_stage_rows, max_iter, 0.3))
    return [*stages, Stage(1, n_rows, max_iter, spec.head.final_smoothing)]


def compute_prior_penalty(
    spec: NetworkSpec, data: StandardizedData, n_rows: int, residual_scale: float
) -> float:
    """Return the penalty of a normal prior whose precision grows with the weights per row."""
    head, total_weight = spec.head, data.sample_weight[:n_rows].sum()
    weights_per_row = spec.n_active_weights / total_weight
    # Training residuals underestimate the noise.
    noise = residual_scale * (1 + min(weights_per_row, 1))
    precision = min(0.02 + 12 * weights_per_row**2 / head.effective_row_fraction, MAX_PRECISION)
    curvature = max(head.compute_curvature(1.0), MIN_CURVATURE)
    return float(precision / total_weight * curvature * (noise if head.taus else noise**2))


def _minimize_in_threads(
    problem: NetworkProblem,
    loss: Loss,
    criterion: StoppingCriterion,
    starts: list[Float32Array],
    n_jobs: int | None,
) -> list[OptimizeResult]:
    if n_jobs is None:  # all starts share one workspace
        return minimize_from_starts(problem, loss, criterion, starts)
    return map_in_threads(
        lambda start: minimize_from_starts(problem, loss, criterion, [start])[0], starts, n_jobs
    )


def estimate_residual_scale(data: StandardizedData, locations: Float64Array) -> float:
    """Return a robust standard deviation of the uncensored residuals of the first rows."""
    y = data.y[: len(locations)]
    residuals = (y - locations)[(data.lower < y) & (y < data.upper)]
    if len(residuals) < 4:
        return INITIAL_SCALE
    return estimate_robust_scale(residuals, allow_ties=False)
