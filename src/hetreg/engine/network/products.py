"""The matrix products of a layer over one block of rows, in tiles that fit in the registers.

An array of activations or deltas has shape (n_units, block size).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hetreg.engine.jit import jit_inline
from hetreg.engine.simd import (
    LANE_COUNT,
    broadcast,
    broadcast_load,
    load,
    load_halves,
    prefetch,
    reduce_halves,
    store,
)
from hetreg.utils.typing import Float32Array

MAX_TILE_WIDTH = 6  # six accumulators take 12 of the 16 registers of AVX2


def _apply_in_tiles(kernel: Callable[..., None]) -> Any:
    """Return a function of (n_units, arguments) that calls `kernel` on tiles of the units.

    Each call has a constant `width`, so the compiler removes the unused accumulators.
    """

    @jit_inline
    def apply_kernel(n_units: int, arguments: tuple) -> None:
        first = 0
        for n_tiles in range((n_units + MAX_TILE_WIDTH - 1) // MAX_TILE_WIDTH, 0, -1):
            width = (n_units - first) // n_tiles
            if width == 1:
                kernel(1, first, *arguments)
            elif width == 2:
                kernel(2, first, *arguments)
            elif width == 3:
                kernel(3, first, *arguments)
            elif width == 4:
                kernel(4, first, *arguments)
            elif width == 5:
                kernel(5, first, *arguments)
            else:
                kernel(6, first, *arguments)
            first += width

    return apply_kernel


@jit_inline
def _get_tile_indices(first: int, width: int) -> tuple[int, int, int, int, int, int]:
    """Return MAX_TILE_WIDTH indices from `first`. Those beyond `width` repeat the last one."""
    last = width - 1
    return (
        first,
        first + min(1, last),
        first + min(2, last),
        first + min(3, last),
        first + min(4, last),
        first + min(5, last),
    )


@_apply_in_tiles
@jit_inline
def add_weighted_sums(
    width: int,
    first: int,
    sources: Float32Array,
    targets: Float32Array,
    weights: Float32Array,
    source_stride: int,
    target_stride: int,
    n_rows: int,
) -> None:
    """Add Σᵢ weights[i · source_stride + j · target_stride] · sources[i] to each targets[j]."""
    j0, j1, j2, j3, j4, j5 = _get_tile_indices(first, width)
    for row in range(0, n_rows, LANE_COUNT):
        s0, s1, s2 = load(targets, (j0, row)), load(targets, (j1, row)), load(targets, (j2, row))
        s3, s4, s5 = load(targets, (j3, row)), load(targets, (j4, row)), load(targets, (j5, row))
        for i in range(len(sources)):
            value, offset = load(sources, (i, row)), i * source_stride
            s0 += value * broadcast_load(weights, offset + j0 * target_stride)
            s1 += value * broadcast_load(weights, offset + j1 * target_stride)
            s2 += value * broadcast_load(weights, offset + j2 * target_stride)
            s3 += value * broadcast_load(weights, offset + j3 * target_stride)
            s4 += value * broadcast_load(weights, offset + j4 * target_stride)
            s5 += value * broadcast_load(weights, offset + j5 * target_stride)
        # In reverse order, so that the stores to a repeated index are dead code.
        store(targets, (j5, row), s5)
        store(targets, (j4, row), s4)
        store(targets, (j3, row), s3)
        store(targets, (j2, row), s2)
        store(targets, (j1, row), s1)
        store(targets, (j0, row), s0)


@_apply_in_tiles
@jit_inline
def add_weighted_sum(
    width: int,
    first: int,
    sources: Float32Array,
    target: Float32Array,
    weights: Float32Array,
    n_rows: int,
) -> None:
    """Add Σᵢ weights[i] · sources[i] to target[0], in tiles of the sources.

    One accumulator over all sources would wait for each multiply-add in turn.
    """
    for row in range(0, n_rows, LANE_COUNT):
        total = load(target, (0, row))
        for i in range(width):
            total += load(sources, (first + i, row)) * broadcast_load(weights, first + i)
        store(target, (0, row), total)


@jit_inline
def _add_source_products(
    n_sources: int,
    i: int,
    width: int,
    first: int,
    sources: Float32Array,
    deltas: Float32Array,
    gradient: Float32Array,
    n_rows: int,
) -> None:
    """Add the inner products of a tile of `deltas` with `n_sources` sources from `i`: one or two.

    Two sources fill one half of a vector each, so that they share the loads of the deltas.
    """
    j0, j1, j2, j3, j4, j5 = _get_tile_indices(first, width)
    last, step = i + n_sources - 1, LANE_COUNT // n_sources
    s0 = s1 = s2 = s3 = s4 = s5 = broadcast(0.0)
    for low in range(0, n_rows, step):
        high = low + step - LANE_COUNT // 2
        prefetch(sources, (len(sources) + i, n_sources * low))
        value = load_halves(sources, (i, low), (last, high))
        s0 += value * load_halves(deltas, (j0, low), (j0, high))
        s1 += value * load_halves(deltas, (j1, low), (j1, high))
        s2 += value * load_halves(deltas, (j2, low), (j2, high))
        s3 += value * load_halves(deltas, (j3, low), (j3, high))
        s4 += value * load_halves(deltas, (j4, low), (j4, high))
        s5 += value * load_halves(deltas, (j5, low), (j5, high))
    sums = (*reduce_halves(s0, s1), *reduce_halves(s2, s3), *reduce_halves(s4, s5))
    for j in range(width):
        gradient[np.uint64(i * len(deltas) + first + j)] += sums[2 * j]
        gradient[np.uint64(last * len(deltas) + first + j)] += sums[2 * j + 1]


@_apply_in_tiles
@jit_inline
def add_inner_products(
    width: int,
    first: int,
    sources: Float32Array,
    deltas: Float32Array,
    gradient: Float32Array,
    n_rows: int,
) -> None:
    """Add Σ over rows of sources[i] · deltas[j] to each gradient[i · len(deltas) + j].

    The memory after `sources` is prefetched: for features, it holds the next block.
    """
    for i in range(0, len(sources) - 1, 2):
        _add_source_products(2, i, width, first, sources, deltas, gradient, n_rows)
    if len(sources) % 2:
        _add_source_products(1, len(sources) - 1, width, first, sources, deltas, gradient, n_rows)
