"""A block-diagonal initial inverse Hessian for L-BFGS, which decorrelates the input features."""

from typing import NamedTuple, Self

import numpy as np

from hetreg.engine.jit import jit_inline
from hetreg.engine.simd import (
    LANE_COUNT,
    allocate_aligned,
    broadcast,
    broadcast_load,
    load,
    round_up_to_lanes,
    store,
)
from hetreg.utils.typing import Float32Array, Float64Array, Int64Array


class BlockPreconditioner(NamedTuple):
    """Multiplies the parameters `indices[i]` by the symmetric `matrices[matrix_indices[i]]`.

    It is the identity on all other parameters. `scratch` holds one input and one output vector.
    """

    matrices: Float32Array
    matrix_indices: Int64Array
    indices: Int64Array
    scratch: Float32Array

    @classmethod
    def from_hessians(cls, hessians: Float64Array, indices: list[Int64Array]) -> Self:
        """Each column of `indices[i]` lists parameters whose Hessian is `hessians[i]`."""
        n_matrices, size, _ = hessians.shape
        width = round_up_to_lanes(size)
        matrices = allocate_aligned(n_matrices * size, width).reshape(n_matrices, size, width)
        matrices[..., :size] = np.linalg.inv(hessians)
        matrix_indices = np.repeat(np.arange(n_matrices), [each.shape[1] for each in indices])
        return cls(
            matrices, matrix_indices, np.hstack(indices).T.copy(), allocate_aligned(2, width)
        )


IDENTITY = BlockPreconditioner.from_hessians(np.ones((1, 1, 1)), [np.zeros((1, 0), np.int64)])


@jit_inline
def apply_preconditioner(preconditioner: BlockPreconditioner, vector: Float32Array) -> None:
    """Multiply `vector` in place."""
    scratch = preconditioner.scratch
    for block, indices in enumerate(preconditioner.indices):
        matrix = preconditioner.matrices[preconditioner.matrix_indices[block]]
        for i, index in enumerate(indices):
            scratch[0, i] = vector[index]
        for j in range(0, matrix.shape[1], LANE_COUNT):
            total = broadcast(0.0)
            for i in range(len(indices)):
                total += load(matrix, (i, j)) * broadcast_load(scratch, (0, i))
            store(scratch, (1, j), total)
        for i, index in enumerate(indices):
            vector[index] = scratch[1, i]
