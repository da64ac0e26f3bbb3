"""The forward and backward pass of a wide quantile network over one minibatch.

Arrays are rows × units, and SIMD lanes run over units, so every pass is a matrix product with no
horizontal sum. The layers' matrices are stacked in one array of WIDTH columns; layer d has the rows
offsets[d]:offsets[d + 1]. The last input and the last unit of each hidden layer are constant 1, and
their weights are the biases.

The outputs are N_QUANTILES ordered quantiles, built from the median and positive increments, then
the logits of P(lower bound) and of P(upper bound | not lower bound).
"""

import numpy as np

from hetreg.engine.jit import jit_entry_point, jit_inline
from hetreg.engine.simd import LANE_COUNT, broadcast, broadcast_load, exp2, load, store
from hetreg.utils.typing import Float32Array, Int64Array

WIDTH = 64
ROW_TILE = 4  # the row count of each matrix product must be a multiple of it
N_QUANTILES = 13
MEDIAN = N_QUANTILES // 2
N_OUTPUTS = N_QUANTILES + 2  # at most LANE_COUNT
# The columns of `targets`. Each logit has a label and a loss weight.
Y, QUANTILE_WEIGHT, LABELS, LABEL_WEIGHTS, N_TARGET_COLUMNS = 0, 1, 2, 4, 6

# Part of the meaning of stored weights: changing either needs a model file migration.
SWISH_LOG2_SLOPE = 2.4  # z · sigmoid(2.4 · log(2) · z) approximates GELU
INCREMENT_SMOOTHING = 0.01  # an increment is (z + √(z² + INCREMENT_SMOOTHING)) / 4


@jit_inline
def multiply_matrices(A: Float32Array, B: Float32Array, C: Float32Array, n_columns: int) -> None:
    """Set the first `n_columns` columns of C to A · B. A may have any strides."""
    for i in range(0, A.shape[0], ROW_TILE):
        for j in range(0, n_columns, LANE_COUNT):
            s0 = s1 = s2 = s3 = broadcast(0.0)
            for k in range(A.shape[1]):
                b = load(B, (k, j))
                s0 += b * broadcast_load(A, (i, k))
                s1 += b * broadcast_load(A, (i + 1, k))
                s2 += b * broadcast_load(A, (i + 2, k))
                s3 += b * broadcast_load(A, (i + 3, k))
            store(C, (i, j), s0)
            store(C, (i + 1, j), s1)
            store(C, (i + 2, j), s2)
            store(C, (i + 3, j), s3)


@jit_inline
def _apply_activation(units: Float32Array, slopes: Float32Array) -> None:
    for i in range(len(units)):
        for j in range(0, WIDTH, LANE_COUNT):
            z = load(units, (i, j))
            sigmoid = 1.0 / (1.0 + exp2(z * -SWISH_LOG2_SLOPE))
            value = z * sigmoid
            store(units, (i, j), value)
            store(slopes, (i, j), sigmoid + SWISH_LOG2_SLOPE * np.log(2) * value * (1.0 - sigmoid))
        units[i, WIDTH - 1], slopes[i, WIDTH - 1] = 1, 0


@jit_inline
def _order_quantiles(outputs: Float32Array, slopes: Float32Array) -> None:
    for i in range(len(outputs)):
        median = outputs[i, MEDIAN]
        logits = outputs[i, N_QUANTILES], outputs[i, N_QUANTILES + 1]
        z = load(outputs, (i, 0))
        root = np.sqrt(z * z + INCREMENT_SMOOTHING)
        increments = 0.25 * (z + root)
        store(outputs, (i, 0), increments)
        store(slopes, (i, 0), increments / root)
        outputs[i, MEDIAN], slopes[i, MEDIAN] = median, 1
        outputs[i, N_QUANTILES], outputs[i, N_QUANTILES + 1] = logits
        for j in range(1, MEDIAN + 1):
            outputs[i, MEDIAN + j] += outputs[i, MEDIAN + j - 1]
            outputs[i, MEDIAN - j] = outputs[i, MEDIAN - j + 1] - outputs[i, MEDIAN - j]


@jit_inline
def propagate_forward(
    inputs: Float32Array,
    input_weights: Float32Array,
    weights: Float32Array,
    offsets: Int64Array,
    units: Float32Array,
    slopes: Float32Array,
) -> None:
    """Fill `units` and `slopes`, of shape (layers, rows, WIDTH). Layer 0 uses `input_weights`."""
    last = len(units) - 1
    for layer in range(last + 1):
        source = units[layer - 1] if layer else inputs
        matrix = weights[offsets[layer] : offsets[layer + 1]] if layer else input_weights
        multiply_matrices(source, matrix, units[layer], WIDTH if layer < last else LANE_COUNT)
        if layer < last:
            _apply_activation(units[layer], slopes[layer])
    _order_quantiles(units[last], slopes[last])


@jit_inline
def compute_output_deltas(
    outputs: Float32Array,
    slopes: Float32Array,
    targets: Float32Array,
    rows: Int64Array,
    levels: Float32Array,
    deltas: Float32Array,
) -> None:
    """Set the gradient of check loss plus log loss. `levels` has a row of taus and of weights."""
    for i in range(len(rows)):
        target = targets[rows[i]]
        gradient = (load(outputs, (i, 0)) > target[Y]) - load(levels, (0, 0))
        store(deltas, (i, 0), gradient * load(levels, (1, 0)) * target[QUANTILE_WEIGHT])
        for j in range(MEDIAN):  # an increment moves every quantile beyond it
            deltas[i, N_QUANTILES - 2 - j] += deltas[i, N_QUANTILES - 1 - j]
            deltas[i, j + 1] += deltas[i, j]
            deltas[i, j] = -deltas[i, j]
        store(deltas, (i, 0), load(deltas, (i, 0)) * load(slopes, (i, 0)))
        for j in range(2):
            if target[LABEL_WEIGHTS + j] > 0:
                probability = 1 / (1 + np.exp(-outputs[i, N_QUANTILES + j]))
                error = probability - target[LABELS + j]
                deltas[i, N_QUANTILES + j] = target[LABEL_WEIGHTS + j] * error


@jit_inline
def propagate_backward(
    inputs: Float32Array,
    weights: Float32Array,
    offsets: Int64Array,
    units: Float32Array,
    slopes: Float32Array,
    deltas: Float32Array,
    transposed: Float32Array,
    gradient: Float32Array,
) -> None:
    """Set `gradient`, given the output layer's `deltas`. `transposed` is scratch space."""
    last = len(units) - 1
    for layer in range(last, -1, -1):
        start, n_columns = offsets[layer], WIDTH if layer < last else LANE_COUNT
        source = units[layer - 1] if layer else inputs
        multiply_matrices(source.T, deltas[layer], gradient[start:], n_columns)
        if layer:
            for i in range(WIDTH):
                for j in range(n_columns):
                    transposed[j, i] = weights[start + i, j]
            previous = deltas[layer - 1]
            multiply_matrices(deltas[layer, :, :n_columns], transposed, previous, WIDTH)
            for i in range(len(previous)):
                for j in range(0, WIDTH, LANE_COUNT):
                    delta = load(previous, (i, j)) * load(slopes, (layer - 1, i, j))
                    store(previous, (i, j), delta)


@jit_entry_point
def accumulate_outputs(
    inputs: Float32Array,
    weights: Float32Array,
    offsets: Int64Array,
    batch: Float32Array,
    workspace: Float32Array,
    outputs: np.ndarray,
) -> None:
    """Add the network's outputs for `inputs` to `outputs`, one `batch` of rows at a time."""
    units, slopes = workspace[0], workspace[1]
    for start in range(0, len(inputs), len(batch)):
        n_rows = min(len(batch), len(inputs) - start)
        for i in range(n_rows):
            for j in range(inputs.shape[1]):
                batch[i, j] = inputs[start + i, j]
        propagate_forward(batch, weights, weights, offsets, units, slopes)
        for i in range(n_rows):
            for j in range(N_OUTPUTS):
                outputs[start + i, j] += units[len(units) - 1, i, j]
