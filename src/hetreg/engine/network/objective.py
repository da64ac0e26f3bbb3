"""The penalized loss of a network over all rows, and its gradient."""

from typing import Any, NamedTuple

import numpy as np

from hetreg.engine.jit import jit_inline
from hetreg.engine.network import losses
from hetreg.engine.network.losses import Loss
from hetreg.engine.network.propagation import backward, forward
from hetreg.engine.simd import LANE_COUNT, broadcast, load, reduce_sum, store
from hetreg.utils.typing import Float32Array, Int64Array

FREE, SIGN, DECAY = range(3)  # the rows of NetworkProblem.rules
SOFTPLUS_SMOOTHING = 0.04  # c in the algebraic softplus (θ + √(θ² + c)) / 2


class NetworkProblem(NamedTuple):
    """Minimize loss + Σ DECAY · w² over θ, where w = FREE · θ + SIGN · softplus(θ).

    `features` and `targets` have shape (n_blocks, n_columns, block size). Rows after the first
    `n_rows` are ignored.
    """

    features: Float32Array
    targets: Float32Array
    n_rows: int
    layers: Int64Array
    first_input: int
    n_head_parameters: int
    rules: Float32Array


class Workspace(NamedTuple):
    """The preallocated buffers of `evaluate_objective`."""

    weights: Float32Array
    units: Float32Array
    deltas: Float32Array
    sums: Float32Array
    factors: Float32Array


@jit_inline
def compute_softplus(theta: Any) -> Any:
    """Return the algebraic softplus of a scalar or a SIMD vector."""
    return 0.5 * (theta + np.sqrt(theta * theta + SOFTPLUS_SMOOTHING))


@jit_inline
def _evaluate_block_loss(
    loss: Loss,
    targets: Float32Array,
    output_layer: Int64Array,
    head_parameters: Float32Array,
    workspace: Workspace,
    n_rows: int,
) -> float:
    outputs = workspace.units[output_layer[2] : output_layer[2] + output_layer[3]]
    deltas = workspace.deltas[output_layer[2] : output_layer[2] + output_layer[3]]
    if loss.kind == losses.SQUARED:
        return losses.evaluate_squared_loss(targets, outputs, deltas, n_rows)
    if loss.kind == losses.MONOTONE:
        return losses.evaluate_monotone_loss(
            loss,
            targets,
            outputs,
            deltas,
            head_parameters,
            workspace.sums,
            workspace.factors,
            n_rows,
        )
    if loss.kind == losses.COMPOSITE and not loss.censored:
        # Constant fields let the compiler remove the branches from the inlined loop.
        uncensored_loss = Loss(losses.COMPOSITE, loss.levels, loss.smoothing, False)
        return losses.evaluate_composite_loss(
            uncensored_loss, targets, outputs, deltas, head_parameters, workspace.sums, n_rows
        )
    return losses.evaluate_composite_loss(
        loss, targets, outputs, deltas, head_parameters, workspace.sums, n_rows
    )


@jit_inline
def evaluate_objective(
    problem: NetworkProblem,
    loss: Loss,
    workspace: Workspace,
    theta: Float32Array,
    gradient: Float32Array,
) -> float:
    """Return the objective at `theta`, and write its gradient to `gradient`."""
    rules, weights, layers = problem.rules, workspace.weights, problem.layers
    for i in range(0, len(theta), LANE_COUNT):
        raw = load(theta, i)
        positive = compute_softplus(raw)
        store(weights, i, load(rules, (FREE, i)) * raw + load(rules, (SIGN, i)) * positive)
        store(gradient, i, broadcast(0.0))

    output_layer = layers[len(layers) - 1]
    head_offset = output_layer[4] + (output_layer[1] + 1) * output_layer[3]
    head_parameters = weights[head_offset:]
    for i in range(problem.n_head_parameters):
        store(workspace.sums, (i, 0), broadcast(0.0))
    if loss.kind == losses.MONOTONE:
        losses.precompute_monotone_factors(
            loss, head_parameters, output_layer[3], workspace.factors
        )

    value = 0.0
    first_input, units = problem.first_input, workspace.units
    block_size = problem.features.shape[2]
    for block in range((problem.n_rows + block_size - 1) // block_size):
        n_rows = min(block_size, problem.n_rows - block * block_size)
        features = problem.features[block]
        forward(layers, first_input, weights, features, units, n_rows)
        value += _evaluate_block_loss(
            loss, problem.targets[block], output_layer, head_parameters, workspace, n_rows
        )
        backward(layers, first_input, weights, features, units, workspace.deltas, gradient, n_rows)
    for i in range(problem.n_head_parameters):
        gradient[head_offset + i] = reduce_sum(load(workspace.sums, (i, 0)))

    penalty = broadcast(0.0)
    for i in range(0, len(theta), LANE_COUNT):
        raw, weight = load(theta, i), load(weights, i)
        decayed = load(rules, (DECAY, i)) * weight
        penalty += decayed * weight
        positive_slope = 0.5 + 0.5 * raw / np.sqrt(raw * raw + SOFTPLUS_SMOOTHING)
        slope = load(rules, (FREE, i)) + load(rules, (SIGN, i)) * positive_slope
        store(gradient, i, (load(gradient, i) + 2.0 * decayed) * slope)
    return value + reduce_sum(penalty)
