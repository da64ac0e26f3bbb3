"""Approximate a network's Hessian from the moments of its inputs, to precondition L-BFGS.

Correlated features, spline bases and rare indicators would otherwise need many more iterations.
"""

import numpy as np

from hetreg.engine.network.layout import ParameterLayout
from hetreg.engine.network.preconditioner import BlockPreconditioner
from hetreg.engine.network.solver import BLOCK_SIZE
from hetreg.models.hetcqrnn.config import SUBSAMPLE_SIZE, TUNING
from hetreg.utils.typing import Float32Array, Float64Array

MAX_BLOCK_INPUTS = 96  # bounds the cost of each inversion


class InputCurvature:
    """The Hessian of the loss, relative to that in the output bias.

    `diagonal` covers every parameter. The weights into one unit, from its bias and the first
    inputs, also have off-diagonal terms.
    """

    def __init__(self, layout: ParameterLayout, blocks: Float32Array, n_rows: int) -> None:
        blocks = blocks[: SUBSAMPLE_SIZE // BLOCK_SIZE]
        n_rows = min(n_rows, len(blocks) * BLOCK_SIZE)
        index_matrices = layout.split_weights(np.arange(layout.size))[0]
        size = min(len(index_matrices[0]) - 1, MAX_BLOCK_INPUTS, n_rows)
        leading = blocks[:, :size]
        self._cross_moments = np.zeros((size + 1, size + 1))
        self._cross_moments[:size, :size] = (leading @ leading.mT).sum(axis=0) / n_rows
        means = leading.sum(axis=(0, 2)) / n_rows
        self._cross_moments[-1, :size] = self._cross_moments[:size, -1] = means
        np.fill_diagonal(self._cross_moments, 0)

        moments = np.vecdot(blocks, blocks).sum(axis=0) / n_rows
        self.diagonal = np.ones(layout.size)
        matrices = layout.split_weights(self.diagonal)[0]
        matrices[-1][: layout.n_inputs] = moments[:, None]
        matrices[0][:-1] = moments[: len(matrices[0]) - 1, None]
        self.diagonal += TUNING.curvature_damping
        # The other outputs of a scale network are so penalized that the inputs hardly matter.
        rows = np.append(np.arange(size), -1)
        self._indices = [index_matrices[-1][rows, :1]]
        if layout.hidden:
            self._indices.append(index_matrices[0][rows])

    def build_preconditioner(self, scales: Float64Array) -> BlockPreconditioner:
        """`scales` are the units of the parameters, in which the Hessian's diagonal is 1."""
        units = np.array([scales[indices[:, 0]] for indices in self._indices])
        hessians = units[:, :, None] * self._cross_moments * units[:, None]
        return BlockPreconditioner.from_hessians(hessians + np.eye(units.shape[1]), self._indices)
