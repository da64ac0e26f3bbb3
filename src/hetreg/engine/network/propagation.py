"""The forward and backward pass of a network over one block of rows.

`units[u, r]` is the activation of unit u in row r, and `deltas[u, r]` the derivative of the loss
with respect to its preactivation. The last row of `units` holds ones, for the biases. The input
units, from `first_input`, are read from `features` instead. `layers` is `ParameterLayout.table`.
"""

from hetreg.engine.jit import jit_inline
from hetreg.engine.network.products import add_inner_products, add_weighted_sum, add_weighted_sums
from hetreg.engine.simd import (
    LANE_COUNT,
    broadcast,
    broadcast_load,
    compute_exp_2x,
    compute_tanh_from_exp,
    load,
    store,
)
from hetreg.utils.typing import Float32Array, Int64Array

FEATURES, HIDDEN, BIAS = range(3)  # the parts of a layer's inputs, in the order of its weights


@jit_inline
def _get_inputs(
    part: int, layer: Int64Array, first_input: int, features: Float32Array, units: Float32Array
) -> tuple[Float32Array, int]:
    """Return one `part` of the inputs of `layer`, which may be empty, and its weight offset."""
    start, fan_in, fan_out, offset = layer[0], layer[1], layer[3], layer[4]
    n_features = min(len(features), fan_in) if start == first_input else 0
    if part == FEATURES:
        return features[:n_features], offset
    if part == HIDDEN:
        return units[start + n_features : start + fan_in], offset + n_features * fan_out
    return units[-1:], offset + fan_in * fan_out


@jit_inline
def forward(
    layers: Int64Array,
    first_input: int,
    weights: Float32Array,
    features: Float32Array,
    units: Float32Array,
    n_rows: int,
) -> None:
    """Compute the activations of every layer from `features`."""
    for depth in range(len(layers)):
        layer = layers[depth]
        size = layer[3]
        outputs = units[layer[2] : layer[2] + size]
        for unit in range(size):
            bias = broadcast_load(weights, layer[4] + layer[1] * size + unit)
            for row in range(0, n_rows, LANE_COUNT):
                store(outputs, (unit, row), bias)
        for part in range(BIAS):
            inputs, offset = _get_inputs(part, layer, first_input, features, units)
            if size == 1:
                add_weighted_sum(len(inputs), (inputs, outputs, weights[offset:], n_rows))
            elif len(inputs):
                add_weighted_sums(size, (inputs, outputs, weights[offset:], size, 1, n_rows))
        if depth < len(layers) - 1:
            for unit in range(size):
                for row in range(0, n_rows, LANE_COUNT):
                    value = compute_tanh_from_exp(compute_exp_2x(load(outputs, (unit, row))))
                    store(outputs, (unit, row), value)


@jit_inline
def backward(
    layers: Int64Array,
    first_input: int,
    weights: Float32Array,
    features: Float32Array,
    units: Float32Array,
    deltas: Float32Array,
    gradient: Float32Array,
    n_rows: int,
) -> None:
    """Backpropagate the output deltas, and add this block's contribution to `gradient`."""
    for depth in range(len(layers) - 1, -1, -1):
        layer = layers[depth]
        fan_out = layer[3]
        output_deltas = deltas[layer[2] : layer[2] + fan_out]
        for part in range(BIAS + 1):
            inputs, offset = _get_inputs(part, layer, first_input, features, units)
            # With one output, the inputs can fill the tiles without changing the gradient's order.
            left, right = (output_deltas, inputs) if fan_out == 1 else (inputs, output_deltas)
            add_inner_products(len(right), (left, right, gradient[offset:], n_rows))
        if depth > 0:
            hidden, offset = _get_inputs(HIDDEN, layer, first_input, features, units)
            size = len(hidden)
            hidden_deltas = deltas[layers[depth - 1, 2] : layers[depth - 1, 2] + size]
            for unit in range(size):
                for row in range(0, n_rows, LANE_COUNT):
                    store(hidden_deltas, (unit, row), broadcast(0.0))
            add_weighted_sums(
                size, (output_deltas, hidden_deltas, weights[offset:], 1, fan_out, n_rows)
            )
            for unit in range(size):
                for row in range(0, n_rows, LANE_COUNT):
                    value = load(hidden, (unit, row))
                    slope = 1.0 - value * value
                    store(hidden_deltas, (unit, row), load(hidden_deltas, (unit, row)) * slope)
