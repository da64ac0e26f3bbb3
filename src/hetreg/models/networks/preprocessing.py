"""Row deduplication, shuffling and the detection of redundant columns before training."""

from dataclasses import replace

import numpy as np

from hetreg.models.validation import TrainingData
from hetreg.stats.basis import OrthonormalBasis

CHUNK_SIZE = 2000


def deduplicate_and_shuffle(rows: TrainingData, rng: np.random.Generator) -> TrainingData:
    """Merge duplicate rows by summing their weights, and shuffle the result.

    The order depends only on `rng` and the values. A fit is therefore invariant to the input order,
    and a repeated row is equivalent to a weight of 2.
    """
    order = rows.y.argsort()
    sample_weight = rows.sample_weight[order]
    if (np.diff(rows.y[order]) == 0).any():
        row_hashes = np.einsum(
            "ij,j->i", rows.X - rows.X.min(axis=0), np.cos(np.arange(rows.X.shape[1]))
        )
        keys = [
            key for key in (rows.noise_scale, rows.groups, row_hashes, rows.y) if key is not None
        ]
        order = np.lexsort(keys)
        duplicates = np.flatnonzero(
            np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
        )
        duplicates = duplicates[
            (rows.X[order[duplicates]] == rows.X[order[duplicates + 1]]).all(axis=1)
        ]
        first_indices = np.delete(np.arange(len(order)), duplicates + 1)
        order, sample_weight = (
            order[first_indices],
            np.add.reduceat(rows.sample_weight[order], first_indices),
        )
    permutation = rng.permutation(len(order))
    return replace(rows.select_rows(order[permutation]), sample_weight=sample_weight[permutation])


def fit_redundancy_basis(rows: TrainingData) -> OrthonormalBasis:
    """Fit a basis that identifies the redundant columns, on the first rows if they have none."""
    chunk_basis = OrthonormalBasis.fit(rows.X[:CHUNK_SIZE], rows.sample_weight[:CHUNK_SIZE])
    is_conclusive = len(rows) <= CHUNK_SIZE or len(chunk_basis.redundant) == 0
    return chunk_basis if is_conclusive else OrthonormalBasis.fit(rows.X, rows.sample_weight)
