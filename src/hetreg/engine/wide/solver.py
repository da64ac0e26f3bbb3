"""The Python entry points of the wide networks: initialize, train and predict."""

import math
from collections.abc import Iterator

import numpy as np

from hetreg.engine.simd import LANE_COUNT, allocate_aligned, round_up_to_lanes
from hetreg.engine.wide import adamw, propagation
from hetreg.engine.wide.adamw import MinibatchProblem, OptimizerState
from hetreg.engine.wide.propagation import N_OUTPUTS, N_QUANTILES, ROW_TILE, WIDTH
from hetreg.utils.typing import Float32Array, Float64Array, Int64Array

PREDICTION_BATCH_SIZE = 32


def pad_inputs(inputs: np.ndarray) -> Float32Array:
    """Append zero columns up to a multiple of ROW_TILE, the last of which is the constant 1."""
    padded = np.zeros((len(inputs), inputs.shape[1] // ROW_TILE * ROW_TILE + ROW_TILE), np.float32)
    padded[:, : inputs.shape[1]], padded[:, -1] = inputs, 1
    return padded


def pack_levels(taus: Float64Array, loss_weights: Float64Array) -> Float32Array:
    levels = allocate_aligned(2, LANE_COUNT)
    levels[:, :N_QUANTILES] = taus, loss_weights
    return levels


def _allocate_array(*shape: int) -> Float32Array:
    return allocate_aligned(math.prod(shape[:-1]), shape[-1]).reshape(shape)


def initialize_state(
    problem: MinibatchProblem, n_hidden_layers: int, batch_size: int, rng: np.random.Generator
) -> OptimizerState:
    """Draw the hidden layers with variance 1 / fan-in. Outputs start at 0 and gates at 1."""
    n_inputs = problem.inputs.shape[1]
    fan_ins = np.array([n_inputs, *[WIDTH] * n_hidden_layers])
    offsets = np.append(0, fan_ins.cumsum())
    weights = _allocate_array(adamw.N_STATE_ARRAYS, offsets[-1], WIDTH)
    std = np.repeat(fan_ins[:-1], fan_ins[:-1])[:, None] ** -0.5
    weights[[adamw.VALUE, adamw.AVERAGE], :-WIDTH] = std * rng.standard_normal((len(std), WIDTH))
    gates = _allocate_array(
        adamw.N_STATE_ARRAYS, 1, round_up_to_lanes(problem.gate_indices.max() + 1)
    )
    gates[[adamw.VALUE, adamw.AVERAGE]] = 1
    return OptimizerState(
        weights,
        gates,
        offsets,
        batch=_allocate_array(batch_size, n_inputs),
        workspace=_allocate_array(3, len(fan_ins), batch_size, WIDTH),
        gated_weights=_allocate_array(n_inputs, WIDTH),
        transposed=_allocate_array(WIDTH, WIDTH),
    )


def iterate_checkpoints(
    problem: MinibatchProblem,
    state: OptimizerState,
    rows: Int64Array,
    rates: Float64Array,
    n_checkpoints: int,
    rng: np.random.Generator,
) -> Iterator[Float32Array]:
    """Train on `rows`, one step per rate. Yield the averaged weights, with the gates folded in."""
    batch_size, queue = len(state.batch), rows[:0]
    for checkpoint_rates in np.array_split(rates, n_checkpoints):
        n_needed = len(checkpoint_rates) * batch_size
        n_epochs = -((len(queue) - n_needed) // len(rows))
        queue = np.concatenate([queue, *(rng.permutation(rows) for _ in range(n_epochs))])
        batches, queue = queue[:n_needed].reshape(-1, batch_size), queue[n_needed:]
        adamw.run_adamw_steps(problem, state, batches, checkpoint_rates)
        weights = state.weights[adamw.AVERAGE].copy()
        weights[: state.offsets[1]] *= state.gates[adamw.AVERAGE, 0, problem.gate_indices, None]
        yield weights


def predict_outputs(inputs: Float32Array, networks: Float32Array) -> Float64Array:
    """Return the mean outputs of `networks`, of shape (n_networks, rows, WIDTH), at `inputs`."""
    n_inputs = inputs.shape[1]
    offsets = np.append(0, np.arange(n_inputs, networks.shape[1] + 1, WIDTH))
    batch_size = min(PREDICTION_BATCH_SIZE, len(inputs) // ROW_TILE * ROW_TILE + ROW_TILE)
    batch = _allocate_array(batch_size, n_inputs)
    workspace = _allocate_array(2, len(offsets) - 1, batch_size, WIDTH)
    outputs = np.zeros((len(inputs), N_OUTPUTS))
    for weights in networks:
        propagation.accumulate_outputs(inputs, weights, offsets, batch, workspace, outputs)
    return outputs / len(networks)


def warm_up() -> None:
    inputs, rng = pad_inputs(np.zeros((1, 1))), np.random.default_rng(0)
    targets = np.zeros((1, propagation.N_TARGET_COLUMNS), np.float32)
    levels = pack_levels(np.zeros(N_QUANTILES), np.zeros(N_QUANTILES))
    problem = MinibatchProblem(inputs, targets, levels, np.arange(ROW_TILE), 0.0, 0.0)
    state = initialize_state(problem, 1, ROW_TILE, rng)
    (weights,) = iterate_checkpoints(problem, state, np.arange(1), np.zeros(1), 1, rng)
    predict_outputs(inputs, weights[None])
