"""Assign rows to cross-validation folds."""

import numpy as np

from hetreg.utils.typing import Int64Array


def get_group_indices(n_samples: int, groups: Int64Array | None) -> Int64Array:
    """Return the consecutive group index of each row. Without `groups`, each row is a group."""
    return np.arange(n_samples) if groups is None else np.unique(groups, return_inverse=True)[1]


def assign_folds(
    n_samples: int, n_folds: int, rng: np.random.Generator, groups: Int64Array | None = None
) -> Int64Array:
    """Return a random fold index for each row. Rows of one group share a fold.

    With fewer groups than `n_folds`, each group is one fold.
    """
    group_indices = get_group_indices(n_samples, groups)
    n_groups = int(group_indices.max()) + 1
    if n_groups < 2:
        unit = "sample" if groups is None else "group"
        raise ValueError(f"Cross-validation requires at least 2 {unit}s; got 1 {unit}")
    return (rng.permutation(n_groups) % n_folds)[group_indices]


def assign_time_blocks(times: np.ndarray, n_blocks: int = 10) -> Int64Array:
    """Return indices of contiguous time blocks of similar size. Equal times share a block."""
    n_earlier = np.searchsorted(np.sort(times), times)
    return n_earlier * n_blocks // len(times)
