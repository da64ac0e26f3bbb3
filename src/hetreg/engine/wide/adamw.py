"""Minibatch AdamW with weight averaging, and an L1-penalized gate on each group of inputs."""

from typing import NamedTuple

import numpy as np

from hetreg.engine.jit import jit_entry_point, jit_inline
from hetreg.engine.simd import LANE_COUNT, broadcast, load, reduce_sum, store
from hetreg.engine.wide.propagation import (
    WIDTH,
    compute_output_deltas,
    propagate_backward,
    propagate_forward,
)
from hetreg.utils.typing import Float32Array, Int64Array

VALUE, GRADIENT, FIRST_MOMENT, SECOND_MOMENT, AVERAGE, N_STATE_ARRAYS = range(6)
BETA_1, BETA_2, EPSILON = 0.9, 0.95, 1e-8
AVERAGING_RATE = 0.02
GATE_RATE_FACTOR = 3.0  # lets an irrelevant input be closed early in the schedule


class MinibatchProblem(NamedTuple):
    """`gate_indices` maps each column of `inputs` to its gate."""

    inputs: Float32Array
    targets: Float32Array
    levels: Float32Array
    gate_indices: Int64Array
    weight_decay: float
    gate_penalty: float


class OptimizerState(NamedTuple):
    """`weights` and `gates` have shape (N_STATE_ARRAYS, rows, columns). The rest is scratch."""

    weights: Float32Array
    gates: Float32Array
    offsets: Int64Array
    batch: Float32Array
    workspace: Float32Array
    gated_weights: Float32Array
    transposed: Float32Array


@jit_inline
def _update_parameters(state: Float32Array, rate: float, decay: float) -> None:
    for i in range(state.shape[1]):
        for j in range(0, state.shape[2], LANE_COUNT):
            # The offset keeps the moments of a constant parameter out of the slow subnormal range.
            gradient = load(state, (GRADIENT, i, j)) + EPSILON**2
            first = BETA_1 * load(state, (FIRST_MOMENT, i, j)) + (1 - BETA_1) * gradient
            second = BETA_2 * load(state, (SECOND_MOMENT, i, j))
            second += (1 - BETA_2) * (gradient * gradient + EPSILON**2)
            value, average = load(state, (VALUE, i, j)), load(state, (AVERAGE, i, j))
            value -= rate * (first / np.sqrt(second) + decay * value)
            store(state, (FIRST_MOMENT, i, j), first)
            store(state, (SECOND_MOMENT, i, j), second)
            store(state, (VALUE, i, j), value)
            store(state, (AVERAGE, i, j), average + AVERAGING_RATE * (value - average))


@jit_inline
def _backpropagate_gates(problem: MinibatchProblem, state: OptimizerState) -> None:
    """Split the gradient in the gated input weights into those of the weights and the gates."""
    weights, gates = state.weights, state.gates
    for gate in range(gates.shape[2]):
        gates[GRADIENT, 0, gate] = problem.gate_penalty * np.sign(gates[VALUE, 0, gate])
    for i, gate in enumerate(problem.gate_indices):
        product = broadcast(0.0)
        for j in range(0, WIDTH, LANE_COUNT):
            gradient = load(weights, (GRADIENT, i, j))
            product += gradient * load(weights, (VALUE, i, j))
            store(weights, (GRADIENT, i, j), gradient * gates[VALUE, 0, gate])
        gates[GRADIENT, 0, gate] += reduce_sum(product)
    gates[GRADIENT, 0, problem.gate_indices[-1]] = 0  # the gate of the biases stays open


@jit_entry_point
def run_adamw_steps(
    problem: MinibatchProblem, state: OptimizerState, batches: Int64Array, rates: np.ndarray
) -> None:
    """Take one step for each row of `batches`, which holds row indices, at its learning rate."""
    weights, batch, offsets = state.weights[VALUE], state.batch, state.offsets
    units, slopes, deltas = state.workspace[0], state.workspace[1], state.workspace[2]
    last = len(units) - 1
    for step in range(len(batches)):
        rows = batches[step]
        for i in range(len(rows)):
            source, destination = problem.inputs[rows[i]], batch[i]
            for j in range(len(source)):
                destination[j] = source[j]
        for i, gate in enumerate(problem.gate_indices):
            for j in range(0, WIDTH, LANE_COUNT):
                gated = load(weights, (i, j)) * state.gates[VALUE, 0, gate]
                store(state.gated_weights, (i, j), gated)
        propagate_forward(batch, state.gated_weights, weights, offsets, units, slopes)
        compute_output_deltas(
            units[last], slopes[last], problem.targets, rows, problem.levels, deltas[last]
        )
        gradient = state.weights[GRADIENT]
        propagate_backward(
            batch, weights, offsets, units, slopes, deltas, state.transposed, gradient
        )
        _backpropagate_gates(problem, state)
        _update_parameters(state.weights, rates[step], problem.weight_decay)
        _update_parameters(state.gates, GATE_RATE_FACTOR * rates[step], 0.0)
