"""Conditional quantiles from the nearest reference rows, weighted by inverse distance.

SIMD lanes run over query rows. The reference rows are sorted by target, so a cumulative sum of
their weights is each query's distribution function, and no neighbor is ever sorted or selected.
"""

import numpy as np

from hetreg.engine.jit import jit_entry_point, jit_inline
from hetreg.engine.simd import (
    LANE_COUNT,
    Float32Vector,
    allocate_aligned,
    broadcast,
    broadcast_load,
    load,
    round_up_to_lanes,
    store,
)
from hetreg.utils.typing import Float32Array, Float64Array, Int64Array

MIN_SQUARED_DISTANCE, EXCLUDED_SQUARED_DISTANCE = 1e-8, 1e12
N_BISECTIONS = 9
INITIAL_RADIUS_FACTOR = 2.0**8  # the search covers squared radii from 2⁻¹⁶ to 2¹⁶


@jit_inline
def _compute_squared_distances(
    queries: Float32Array, start: int, references: Float32Array, table: Float32Array
) -> None:
    """Fill `table`. The last coordinate is a label, and rows with equal labels are far apart."""
    last = references.shape[1] - 1
    for i in range(len(references)):
        total = broadcast(MIN_SQUARED_DISTANCE)
        for j in range(last):
            difference = load(queries, (j, start)) - broadcast_load(references, (i, j))
            total += difference * difference
        difference = load(queries, (last, start)) - broadcast_load(references, (i, last))
        is_excluded = 1.0 - (difference * difference > 0.0)
        store(table, (i, 0), total + EXCLUDED_SQUARED_DISTANCE * is_excluded)


@jit_inline
def _find_squared_radius(table: Float32Array, n_neighbors: int) -> Float32Vector:
    """Bisect in the logarithm for the squared distance within which `n_neighbors` rows lie."""
    radius, factor = broadcast(1.0), INITIAL_RADIUS_FACTOR
    for _ in range(N_BISECTIONS):
        count = broadcast(0.0)
        for i in range(len(table)):
            count += radius > load(table, (i, 0))
        is_enough = count > n_neighbors - 1
        radius *= is_enough / factor + (1.0 - is_enough) * factor
        factor = np.sqrt(factor)
    return radius * (factor * factor)  # the upper end of the final bracket


@jit_entry_point
def _search_neighbors(
    queries: Float32Array,
    references: Float32Array,
    sample_weight: Float32Array,
    n_neighbors: int,
    interior: Int64Array,
    taus: Float64Array,
    table: Float32Array,
    indices: Int64Array,
    masses: Float64Array,
) -> None:
    for start in range(0, len(indices), LANE_COUNT):
        _compute_squared_distances(queries, start, references, table)
        radius, total = _find_squared_radius(table, n_neighbors), broadcast(0.0)
        for i in range(len(table)):
            squared = load(table, (i, 0))
            weight = (radius > squared) / (squared * np.sqrt(squared))
            total += weight * broadcast_load(sample_weight, i)
            store(table, (i, 0), total)
        for lane in range(min(LANE_COUNT, len(indices) - start)):
            cdf, row = table[:, lane], start + lane
            low, high = cdf[interior[0] - 1] if interior[0] else 0.0, cdf[interior[1] - 1]
            if cdf[-1] > 0:
                masses[row, 0], masses[row, 1] = low / cdf[-1], 1 - high / cdf[-1]
            for level in range(len(taus)):
                value, first, last = low + taus[level] * (high - low), interior[0], interior[1] - 1
                while first < last:
                    middle = (first + last) // 2
                    first, last = (middle + 1, last) if cdf[middle] < value else (first, middle)
                indices[row, level] = first


def search_neighbors(
    queries: np.ndarray,
    references: Float32Array,
    sample_weight: Float32Array,
    n_neighbors: int,
    interior: Int64Array,
    taus: Float64Array,
) -> tuple[Int64Array, Float64Array]:
    """Return the reference index of each query's quantiles at `taus`, and its two outer masses.

    A neighbor has a weight ∝ distance⁻³. The quantiles are conditional on the index range
    `interior`, and the masses are the probabilities below and above that range.
    """
    columns = allocate_aligned(queries.shape[1], round_up_to_lanes(len(queries)))
    columns[:, : len(queries)] = queries.T
    table = allocate_aligned(len(references), LANE_COUNT)
    indices, masses = np.zeros((len(queries), len(taus)), np.int64), np.zeros((len(queries), 2))
    _search_neighbors(
        columns, references, sample_weight, n_neighbors, interior, taus, table, indices, masses
    )
    return indices, masses


def warm_up() -> None:
    references = np.zeros((2, 2), np.float32)
    search_neighbors(references, references, references[0], 1, np.array([0, 2]), np.full(1, 0.5))
