"""The layout of a network's flat weight vector, and its forward pass in float64."""

from dataclasses import dataclass
from functools import cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from hetreg.utils.typing import Float64Array, Int64Array


@dataclass(frozen=True)
class ParameterLayout:
    """Tanh layers, a linear output layer, and `n_head_parameters` parameters of the output head.

    A layer is a matrix of shape (fan_in + 1, fan_out) whose last row holds the biases. With `skip`,
    the first rows of the output layer form a skip connection from the input features.
    """

    n_inputs: int
    hidden: tuple[int, ...]
    n_outputs: int = 1
    n_head_parameters: int = 0
    skip: bool = False

    @property
    def size(self) -> int:
        """The length of the weight vector."""
        return _list_layer_slices(self)[-1][0].stop + self.n_head_parameters

    @property
    def first_input(self) -> int:
        """The unit index of the first input feature.

        The features precede the last tanh layer, so the inputs of a skip layer are contiguous.
        """
        return sum(self.hidden[:-1])

    @property
    def table(self) -> Int64Array:
        """One row per layer: input start, fan-in, output start, fan-out and weight offset."""
        return _build_layer_table(self)

    def split_weights(self, weights: NDArray) -> tuple[list[NDArray], NDArray]:
        """Return views of the layer matrices and of the head parameters."""
        matrices = [
            weights[indices].reshape(-1, fan_out) for indices, fan_out in _list_layer_slices(self)
        ]
        return matrices, weights[len(weights) - self.n_head_parameters :]

    def predict_outputs(self, weights: Float64Array, X: Float64Array) -> Float64Array:
        """Return the network outputs, of shape (n_samples, n_outputs)."""
        matrices, _ = self.split_weights(weights)
        output_matrix = matrices[-1]
        n_skip_inputs = self.n_inputs * self.skip
        outputs = (
            self._compute_layer_inputs(matrices, X)[-1] @ output_matrix[n_skip_inputs:-1]
            + output_matrix[-1]
        )
        return outputs + X @ output_matrix[:n_skip_inputs] if self.skip else outputs

    def compute_jacobian(
        self, weights: Float64Array, X: Float64Array, deltas: Float64Array
    ) -> Float64Array:
        """Return each row's gradient of Σ deltas · outputs with respect to the layer weights."""
        matrices, _ = self.split_weights(weights)
        stop = len(weights) - self.n_head_parameters
        transposed, ones = np.empty((stop, len(X))), np.ones((1, len(X)))
        for matrix, activations in zip(
            matrices[::-1], self._compute_layer_inputs(matrices, X)[::-1], strict=True
        ):
            inputs = [X, activations] if self.skip and matrix is matrices[-1] else [activations]
            inputs_by_row = np.concatenate([*(values.T for values in inputs), ones])
            start = stop - matrix.size
            # Rows are the last axis, which keeps numpy's inner loop long.
            block = transposed[start:stop].reshape(*matrix.shape, len(X))
            np.multiply(inputs_by_row[:, None], np.ascontiguousarray(deltas.T), out=block)
            stop = start
            if activations is not X:
                deltas = deltas @ matrix[-1 - activations.shape[1] : -1].T * (1 - activations**2)
        return transposed.T

    def _compute_layer_inputs(
        self, matrices: list[Float64Array], X: Float64Array
    ) -> list[Float64Array]:
        inputs = [X]
        for matrix in matrices[:-1]:
            preactivations = (matrix[:-1].T @ inputs[-1].T).T  # column-major, for speed
            preactivations += matrix[-1]
            inputs.append(np.tanh(preactivations, out=preactivations))
        return inputs


@cache
def _build_layer_table(layout: ParameterLayout) -> Int64Array:
    inner_sizes, last_size = layout.hidden[:-1], layout.hidden[-1:]
    starts = list(accumulate([*inner_sizes, layout.n_inputs, *last_size], initial=0))
    output_starts = [*starts[: len(inner_sizes)], *starts[len(inner_sizes) + 1 :]]
    input_start, fan_in, offset = layout.first_input, layout.n_inputs, 0
    rows = []
    for output_start, size in zip(output_starts, [*layout.hidden, layout.n_outputs], strict=True):
        if layout.skip and output_start == output_starts[-1]:
            input_start, fan_in = layout.first_input, layout.n_inputs + fan_in
        rows.append((input_start, fan_in, output_start, size, offset))
        input_start, fan_in, offset = output_start, size, offset + (fan_in + 1) * size
    return np.array(rows)


@cache
def _list_layer_slices(layout: ParameterLayout) -> list[tuple[slice, int]]:
    """Return each layer's slice of the weight vector, and its fan-out."""
    return [
        (slice(offset, offset + (fan_in + 1) * fan_out), fan_out)
        for _, fan_in, _, fan_out, offset in layout.table.tolist()
    ]
