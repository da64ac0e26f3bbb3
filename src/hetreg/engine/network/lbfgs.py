"""L-BFGS with a weak Wolfe line search, compiled together with the objective."""

from typing import NamedTuple

import numpy as np

from hetreg.engine.jit import jit_entry_point, jit_inline
from hetreg.engine.network.losses import Loss
from hetreg.engine.network.objective import (
    FREE,
    SIGN,
    NetworkProblem,
    Workspace,
    compute_softplus,
    evaluate_objective,
)
from hetreg.engine.network.preconditioner import BlockPreconditioner, apply_preconditioner
from hetreg.engine.simd import LANE_COUNT, broadcast, load, reduce_sum, store
from hetreg.utils.typing import Float32Array, Float64Array

HISTORY_SIZE = 8
MAX_TRIALS = 20
WOLFE_DECREASE, WOLFE_CURVATURE = 1e-4, 0.9
# Relative to the tolerance. Below it, the line search would fail on rounding errors, slowly.
NEGLIGIBLE_SLOPE = 1e-3

# The rows of `vectors`. STEPS and GRADIENT_CHANGES start ring buffers of HISTORY_SIZE rows.
POINT, GRADIENT, TRIAL, TRIAL_GRADIENT, DIRECTION, STEPS = range(6)
GRADIENT_CHANGES = STEPS + HISTORY_SIZE
N_VECTORS = GRADIENT_CHANGES + HISTORY_SIZE


class StoppingCriterion(NamedTuple):
    """Stop when `window` iterations gain less than tolerance · min(objective, objective_cap).

    An outlying target adds a large constant to a check loss. `objective_cap` prevents that from
    loosening the criterion.
    """

    max_iter: int
    tolerance: float
    objective_cap: float = np.inf
    window: int = 20


@jit_inline
def _dot_rows(vectors: Float32Array, a: int, b: int) -> float:
    product = broadcast(0.0)
    for i in range(0, vectors.shape[1], LANE_COUNT):
        product += load(vectors, (a, i)) * load(vectors, (b, i))
    return reduce_sum(product)


@jit_inline
def _combine_rows(
    vectors: Float32Array, target: int, alpha: float, a: int, beta: float, b: int
) -> None:
    """Set vectors[target] = alpha · vectors[a] + beta · vectors[b]."""
    for i in range(0, vectors.shape[1], LANE_COUNT):
        store(vectors, (target, i), alpha * load(vectors, (a, i)) + beta * load(vectors, (b, i)))


@jit_inline
def _update_direction(
    vectors: Float32Array, factor: float, coefficient: float, row: int, next_row: int
) -> float:
    """Set d = factor · (d + coefficient · vectors[row]). Return d · vectors[next_row]."""
    product = broadcast(0.0)
    for i in range(0, vectors.shape[1], LANE_COUNT):
        direction = factor * (load(vectors, (DIRECTION, i)) + coefficient * load(vectors, (row, i)))
        store(vectors, (DIRECTION, i), direction)
        product += direction * load(vectors, (next_row, i))
    return reduce_sum(product)


@jit_inline
def _find_direction(
    preconditioner: BlockPreconditioner,
    vectors: Float32Array,
    scalars: Float32Array,
    n_pairs: int,
    hessian_scale: float,
) -> None:
    """Write the search direction to vectors[DIRECTION], by the two-loop recursion.

    `scalars` holds 1 / (step · gradient change) for each stored pair, followed by scratch space.
    Each update is applied in the same pass as the next inner product.
    """
    oldest = max(n_pairs - HISTORY_SIZE, 0)
    _combine_rows(vectors, DIRECTION, -1.0, GRADIENT, 0.0, GRADIENT)
    factor, coefficient, row = np.float32(hessian_scale), np.float32(0), GRADIENT
    for pair in range(n_pairs - 1, oldest - 1, -1):
        slot = pair % HISTORY_SIZE
        product = _update_direction(vectors, 1.0, coefficient, row, STEPS + slot)
        scalars[HISTORY_SIZE + slot] = scalars[slot] * product
        coefficient, row = -scalars[HISTORY_SIZE + slot], GRADIENT_CHANGES + slot
    if len(preconditioner.indices):
        _combine_rows(vectors, DIRECTION, 1.0, DIRECTION, coefficient, row)
        apply_preconditioner(preconditioner, vectors[DIRECTION])
        coefficient = np.float32(0)
    for pair in range(oldest, n_pairs):
        slot = pair % HISTORY_SIZE
        product = _update_direction(vectors, factor, coefficient, row, GRADIENT_CHANGES + slot)
        coefficient = scalars[HISTORY_SIZE + slot] - scalars[slot] * product
        factor, row = np.float32(1), STEPS + slot
    _combine_rows(vectors, DIRECTION, factor, DIRECTION, coefficient, row)


@jit_inline
def _search_line(
    problem: NetworkProblem, loss: Loss, workspace: Workspace, vectors: Float32Array, value: float
) -> float:
    """Write an improved point to vectors[TRIAL] and return its objective, or inf on failure."""
    slope = _dot_rows(vectors, GRADIENT, DIRECTION)
    step, min_step, max_step = 1.0, 0.0, np.inf
    for trial in range(MAX_TRIALS):
        _combine_rows(vectors, TRIAL, 1.0, POINT, step, DIRECTION)
        trial_value = evaluate_objective(
            problem, loss, workspace, vectors[TRIAL], vectors[TRIAL_GRADIENT]
        )
        if trial_value < value + WOLFE_DECREASE * step * min(slope, 0.0):
            meets_curvature = (
                _dot_rows(vectors, TRIAL_GRADIENT, DIRECTION) >= WOLFE_CURVATURE * slope
            )
            if meets_curvature or trial >= MAX_TRIALS // 2:
                return trial_value
            min_step = step
        else:
            max_step = step
        if max_step == np.inf:
            step *= 3
        elif min_step > 0:
            step = (min_step + max_step) / 2
        else:  # safeguarded quadratic interpolation
            step_ratio = -slope * step / (2 * (trial_value - value - slope * step))
            step *= min(step_ratio, 0.5) if step_ratio > 0.1 else 0.1
    return np.inf


@jit_inline
def _minimize_from_point(
    problem: NetworkProblem,
    loss: Loss,
    criterion: StoppingCriterion,
    preconditioner: BlockPreconditioner,
    workspace: Workspace,
    vectors: Float32Array,
    scalars: Float32Array,
) -> tuple[float, int]:
    """Update vectors[POINT] in place. Return the objective and the number of iterations.

    The other rows before STEPS must be zero.
    """
    value = previous_objective = np.inf
    n_pairs, hessian_scale = 0, 1.0
    for iteration in range(criterion.max_iter + 1):
        # In iteration 0 the direction is zero, so this evaluates the starting point.
        trial_value = _search_line(problem, loss, workspace, vectors, value)
        if trial_value == np.inf:
            if n_pairs == 0:
                return value, iteration
            n_pairs = 0  # discard the history and retry with steepest descent
        else:
            slot = n_pairs % HISTORY_SIZE
            _combine_rows(vectors, STEPS + slot, 1.0, TRIAL, -1.0, POINT)
            _combine_rows(vectors, GRADIENT_CHANGES + slot, 1.0, TRIAL_GRADIENT, -1.0, GRADIENT)
            curvature = _dot_rows(vectors, STEPS + slot, GRADIENT_CHANGES + slot)
            if curvature > 1e-30:
                scalars[slot] = 1 / curvature
                _combine_rows(vectors, DIRECTION, 1.0, GRADIENT_CHANGES + slot, 0.0, DIRECTION)
                apply_preconditioner(preconditioner, vectors[DIRECTION])
                hessian_scale = curvature / _dot_rows(vectors, GRADIENT_CHANGES + slot, DIRECTION)
                n_pairs += 1
            else:
                n_pairs = 0
            _combine_rows(vectors, POINT, 1.0, TRIAL, 0.0, TRIAL)
            _combine_rows(vectors, GRADIENT, 1.0, TRIAL_GRADIENT, 0.0, TRIAL)
            value = trial_value
        min_gain = criterion.tolerance * min(value, criterion.objective_cap)
        if iteration % criterion.window == 0:
            if previous_objective - value <= min_gain:
                return value, iteration
            previous_objective = value
        _find_direction(preconditioner, vectors, scalars, n_pairs, hessian_scale)
        if n_pairs and -_dot_rows(vectors, GRADIENT, DIRECTION) < NEGLIGIBLE_SLOPE * min_gain:
            return value, iteration
    return value, criterion.max_iter


@jit_entry_point
def minimize_lbfgs(
    problem: NetworkProblem,
    loss: Loss,
    criterion: StoppingCriterion,
    preconditioner: BlockPreconditioner,
    workspace: Workspace,
    vectors: Float32Array,
    scalars: Float32Array,
    thetas: Float32Array,
    gradients: Float32Array,
    weights: Float64Array,
    outcomes: Float64Array,
) -> None:
    """Minimize from each row of `thetas`, in place, and fill that row of the later arguments.

    A row of `outcomes` holds the objective and the number of iterations.
    """
    for start in range(len(thetas)):
        for row in range(STEPS):
            for i in range(0, vectors.shape[1], LANE_COUNT):
                store(vectors, (row, i), broadcast(0.0))
        for i in range(thetas.shape[1]):
            vectors[POINT, i] = thetas[start, i]
        outcomes[start, 0], outcomes[start, 1] = _minimize_from_point(
            problem, loss, criterion, preconditioner, workspace, vectors, scalars
        )
        for i in range(thetas.shape[1]):
            thetas[start, i], gradients[start, i] = vectors[POINT, i], vectors[GRADIENT, i]
            raw = np.float64(vectors[POINT, i])
            positive = compute_softplus(raw)
            weights[start, i] = problem.rules[FREE, i] * raw + problem.rules[SIGN, i] * positive
