"""The Python entry point of the network trainer: pack rows into blocks and run L-BFGS."""

from typing import NamedTuple

import numpy as np

from hetreg.engine.network import lbfgs, losses
from hetreg.engine.network.layout import ParameterLayout
from hetreg.engine.network.lbfgs import StoppingCriterion
from hetreg.engine.network.losses import Loss
from hetreg.engine.network.objective import NetworkProblem, Workspace
from hetreg.engine.network.preconditioner import IDENTITY, BlockPreconditioner
from hetreg.engine.simd import LANE_COUNT, allocate_aligned, round_up_to_lanes
from hetreg.utils.typing import Float32Array, Float64Array

# Rows per block. A block fits in the cache, and a power of two would cause conflict misses.
BLOCK_SIZE = 224


class OptimizeResult(NamedTuple):
    """The final unconstrained parameters `theta`, their `weights` and the objective `value`."""

    theta: Float32Array
    weights: Float64Array
    value: float
    n_iter: int
    gradient: Float32Array


def allocate_blocks(n_columns: int, n_rows: int) -> Float32Array:
    """Return zeros of shape (n_blocks, n_columns, BLOCK_SIZE) that hold `n_rows` rows."""
    return allocate_aligned(-(-n_rows // BLOCK_SIZE), n_columns * BLOCK_SIZE).reshape(
        -1, n_columns, BLOCK_SIZE
    )


def pack_blocks(columns: np.ndarray) -> Float32Array:
    """Convert shape (n_columns, n_rows) to float32 of shape (n_blocks, n_columns, BLOCK_SIZE)."""
    n_columns, n_rows = columns.shape
    n_full_blocks, n_remaining = divmod(n_rows, BLOCK_SIZE)
    blocks = allocate_blocks(n_columns, n_rows)
    full_blocks = columns[:, : n_full_blocks * BLOCK_SIZE].reshape(
        n_columns, n_full_blocks, BLOCK_SIZE
    )
    blocks[:n_full_blocks] = full_blocks.transpose(1, 0, 2)
    blocks[n_full_blocks:, :, :n_remaining] = columns[:, n_full_blocks * BLOCK_SIZE :]
    return blocks


def build_problem(
    layout: ParameterLayout,
    features: Float32Array,
    y: Float64Array,
    sample_weight: Float64Array,
    parameter_constraints: tuple[Float64Array, Float64Array, Float64Array],
    smoothing: Float64Array | float = 1.0,
    lower: Float64Array | float = -np.inf,
    upper: Float64Array | float = np.inf,
) -> NetworkProblem:
    """Build the problem on the first len(y) rows of the packed `features`.

    `parameter_constraints` is (free, sign, decay), as defined by `NetworkProblem`. The censoring
    bounds `lower` and `upper` apply only to a loss with `censored=True`.
    """
    columns = np.zeros((5, round_up_to_lanes(len(y))), np.float32)
    columns[losses.SMOOTHING] = 1
    for row, values in enumerate((y, sample_weight, smoothing, lower, upper)):
        columns[row, : len(y)] = values
    packed_constraints = allocate_aligned(3, round_up_to_lanes(layout.size))
    packed_constraints[:, : layout.size] = parameter_constraints
    shape = layout.table, layout.first_input, layout.n_head_parameters
    return NetworkProblem(features, pack_blocks(columns), len(y), *shape, packed_constraints)


def allocate_workspace(problem: NetworkProblem, loss: Loss) -> Workspace:
    _, _, first_output, n_outputs, _ = problem.layers[-1].tolist()
    n_units, n_levels = first_output + n_outputs + 1, loss.levels.shape[1]
    values = allocate_aligned(2 * n_units, BLOCK_SIZE)
    values[n_units - 1] = 1
    return Workspace(
        weights=allocate_aligned(1, problem.rules.shape[1] + round_up_to_lanes(n_outputs))[0],
        units=values[:n_units],
        deltas=values[n_units:],
        sums=allocate_aligned(problem.n_head_parameters + n_levels * (n_outputs + 1), LANE_COUNT),
        factors=np.empty((n_levels, round_up_to_lanes(n_outputs)), np.float32),
    )


def minimize_from_starts(
    problem: NetworkProblem,
    loss: Loss,
    criterion: StoppingCriterion,
    starts: list[Float32Array],
    preconditioner: BlockPreconditioner = IDENTITY,
) -> list[OptimizeResult]:
    """Run L-BFGS from each vector of unconstrained parameters in `starts`."""
    thetas = np.array(starts, np.float32)
    gradients, weights = np.empty_like(thetas), np.empty(thetas.shape)
    outcomes = np.empty((len(thetas), 2))
    lbfgs.minimize_lbfgs(
        problem,
        loss,
        criterion,
        preconditioner,
        allocate_workspace(problem, loss),
        allocate_aligned(lbfgs.N_VECTORS, problem.rules.shape[1]),
        np.empty(2 * lbfgs.HISTORY_SIZE, np.float32),
        thetas,
        gradients,
        weights,
        outcomes,
    )
    return [
        OptimizeResult(thetas[start], weights[start], value, int(n_iter), gradients[start])
        for start, (value, n_iter) in enumerate(outcomes.tolist())
    ]
