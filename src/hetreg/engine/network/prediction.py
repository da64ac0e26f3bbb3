"""The compiled forward pass of an ensemble of networks that share a layout, in float32."""

import numpy as np

from hetreg.engine.jit import jit_entry_point
from hetreg.engine.network.layout import ParameterLayout
from hetreg.engine.network.propagation import forward
from hetreg.engine.network.solver import BLOCK_SIZE
from hetreg.engine.simd import allocate_aligned, round_up_to_lanes
from hetreg.utils.typing import Float32Array, Float64Array, Int64Array


@jit_entry_point
def _accumulate_outputs(
    columns: Float64Array,
    layers: Int64Array,
    first_input: int,
    networks: Float32Array,
    ensemble_weights: Float64Array,
    features: Float32Array,
    units: Float32Array,
    outputs: Float64Array,
) -> None:
    first_output, block_size = layers[len(layers) - 1, 2], features.shape[1]
    for start in range(0, columns.shape[1], block_size):
        n_rows = min(block_size, columns.shape[1] - start)
        for j in range(len(columns)):
            source, destination = columns[j, start:], features[j]
            for i in range(n_rows):
                destination[i] = source[i]
        for k in range(len(networks)):
            forward(layers, first_input, networks[k], features, units, n_rows)
            for j in range(len(outputs)):
                values, totals, weight = (
                    units[first_output + j],
                    outputs[j, start:],
                    ensemble_weights[k],
                )
                for i in range(n_rows):
                    totals[i] += weight * values[i]


def predict_ensemble(
    layout: ParameterLayout, networks: Float32Array, ensemble_weights: Float64Array, X: Float64Array
) -> Float64Array:
    """Return the weighted sum of the outputs of `networks`, of shape (n_samples, n_outputs)."""
    n_units = layout.n_inputs + sum(layout.hidden) + layout.n_outputs + 1
    workspace = allocate_aligned(
        n_units + layout.n_inputs, min(BLOCK_SIZE, round_up_to_lanes(len(X)))
    )
    outputs = np.zeros((layout.n_outputs, len(X)))
    _accumulate_outputs(
        np.ascontiguousarray(X.T),
        layout.table,
        layout.first_input,
        networks,
        ensemble_weights,
        workspace[n_units:],
        workspace[:n_units],
        outputs,
    )
    return outputs.T
