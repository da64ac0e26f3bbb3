"""Detect discontinuities along a feature, which tanh units would smooth over."""

import numpy as np

from hetreg.models.hetcqrnn.config import TUNING, compute_chi2_threshold
from hetreg.models.hetcqrnn.transforms import Ramp, is_binary
from hetreg.models.validation import TrainingData
from hetreg.stats.robust import winsorize_and_standardize
from hetreg.utils.typing import Float64Array, Int64Array

MAX_SCAN_SAMPLES = 50_000
HALF_NORMAL_MEDIAN = 0.6745


def detect_change_points(data: TrainingData, residuals: Float64Array) -> tuple[Ramp, ...]:
    """Return a steep ramp for each significant change point, by decreasing z statistic.

    `residuals` are the homoscedastic residuals of a smooth fit. They have opposite signs on the
    two sides of a discontinuity, and their magnitude decreases with the distance from it.
    """
    X, has_groups = data.X[:MAX_SCAN_SAMPLES], data.groups is not None
    scores = winsorize_and_standardize(residuals[:MAX_SCAN_SAMPLES])
    columns = np.flatnonzero(~is_binary(X))
    # Only a gap between distinct values is tested, so ties and indicators add no candidates.
    n_splits = sum(len(np.unique(X[:, column])) - 1 for column in columns)
    n_windows = max(np.log2(len(scores) / 4), 1)
    threshold = np.sqrt(compute_chi2_threshold(n_windows * max(n_splits, 1)))
    change_points = []
    for batch in np.array_split(columns, len(columns) * len(X) // MAX_SCAN_SAMPLES + 1):
        order = X.T[batch].argsort(axis=1)
        values = np.take_along_axis(X.T[batch], order, axis=1)
        z, windows = _compute_scan_statistics(scores[order], np.diff(values) > 0, has_groups)
        while z.max(initial=0) > threshold:
            row, index = divmod(int(z.argmax()), z.shape[1])
            ramp = Ramp(int(batch[row]), *values[row, index : index + 2].tolist())
            change_points.append((z[row, index], ramp))
            z[row, max(index - windows[row, index], 0) : index + windows[row, index] + 1] = 0
    return tuple(ramp for _, ramp in sorted(change_points, reverse=True)[: TUNING.max_terms])


def _compute_scan_statistics(
    scores: Float64Array, is_candidate_split: np.ndarray, has_groups: bool
) -> tuple[Float64Array, Int64Array]:
    """Return, for each split of each row of `scores`, the maximum z statistic and its window size.

    The statistic contrasts the scores on the two sides of the split with triangular weights.
    """
    n_samples = scores.shape[1]
    max_z, best_windows = np.zeros(is_candidate_split.shape), np.zeros_like(is_candidate_split, int)
    cumsum = np.pad(scores.cumsum(axis=1), [(0, 0), (1, 0)])
    double_cumsum = np.pad(cumsum.cumsum(axis=1), [(0, 0), (1, 0)])
    window = 2
    while window <= n_samples // 4:
        splits = slice(window - 1, n_samples - window)
        window_sums = double_cumsum[:, 2 * window + 1 :] - double_cumsum[:, : -2 * window - 1]
        norm = np.sqrt(window * (window + 1) * (2 * window + 1) / 3)
        z = np.abs(window_sums - (2 * window + 1) * cumsum[:, window:-window]) / norm
        z *= is_candidate_split[:, splits]
        # Within-group correlation inflates every statistic, so rescale to the empirical null.
        for row in z if has_groups else []:
            if np.count_nonzero(row) >= TUNING.min_samples:
                row /= max(np.median(row[row > 0]) / HALF_NORMAL_MEDIAN, 1)
        best_windows[:, splits][z > max_z[:, splits]] = window
        np.maximum(max_z[:, splits], z, out=max_z[:, splits])
        window *= 2
    return max_z, best_windows
