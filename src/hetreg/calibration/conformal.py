"""Split and CV+ conformal intervals, from held-out scores and the fold models' predictions.

A band is an array of shape (3, n_samples): the location, the lower scale and the upper scale. A
score is the signed distance of a target from the location, divided by the scale on its side.
`bands` stacks one band per fold, with shape (n_folds, 3, n_samples). Split conformal has one fold.
"""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil

import numpy as np

from hetreg.metrics import coverage_score, mean_interval_score, mean_interval_width
from hetreg.utils.typing import Float64Array, Int64Array

BLOCK_SIZE = 4096  # new rows per block, so that the working set fits in the CPU cache
MAX_METRIC_FOLDS = 10  # more folds are merged, which bounds the memory of the metrics
WEIGHT_RESOLUTION = 2**16  # relative weights are rounded to this fraction of a new row's weight


@dataclass(frozen=True)
class ConformityScores:
    """The score, weight and fold index of each calibration row."""

    values: Float64Array
    sample_weight: Float64Array
    folds: Int64Array

    def select_rows(self, index: np.ndarray) -> "ConformityScores":
        return ConformityScores(self.values[index], self.sample_weight[index], self.folds[index])

    def supports_level(self, level: float) -> bool:
        """Return whether there are enough scores for a finite bound at `level`."""
        counts, new_row_count = self.compute_counts()
        n_scores = int(counts.sum())
        return (n_scores + new_row_count) * _convert_to_fraction(level) <= n_scores

    def compute_max_level(self) -> float:
        """Return a level whose bound is the largest score."""
        counts, new_row_count = self.compute_counts()
        return (int(counts.sum()) - 0.5) / (int(counts.sum()) + new_row_count)

    def compute_counts(self) -> tuple[Int64Array, int]:
        """Return the weights as integers, and the weight of a new row in the same unit.

        With integer weights a new row counts once. With relative weights it has the mean weight of
        a row from the weighted population, Σw² / Σw, so the sample size is Kish's (Σw)² / Σw².
        """
        weights = self.sample_weight
        if not (weights % 1).any():
            return weights.astype(np.int64), 1
        unit = weights @ weights / weights.sum() / WEIGHT_RESOLUTION
        return np.rint(weights / unit).astype(np.int64), WEIGHT_RESOLUTION


def _convert_to_fraction(level: float) -> Fraction:
    return Fraction(level).limit_denominator(10**12)


def compute_conformal_rank(n_scores: int, level: float, new_row_count: int = 1) -> int:
    """Return ⌈(n_scores + new_row_count) · level⌉ in rational arithmetic, where 0.9 is 9/10."""
    exact_level = _convert_to_fraction(level)
    rank = max(ceil((n_scores + new_row_count) * exact_level), 1)
    if rank > n_scores:
        n_required = ceil(exact_level / (1 - exact_level)) if exact_level < 1 else "over 10¹²"
        kind = "calibration" if new_row_count == 1 else "effective calibration"
        raise ValueError(
            f"No finite bound is valid at level={level:.12g} with {n_scores // new_row_count} "
            f"{kind} rows: {n_required} are needed. Add rows or lower the level"
        )
    return rank


def compute_signed_scores(band: Float64Array, y: Float64Array) -> Float64Array:
    location, lower_scale, upper_scale = band
    return (y - location) / np.where(y < location, lower_scale, upper_scale)


def conformal_interval(bands: Float64Array, scores: ConformityScores, level: float) -> Float64Array:
    """Compute conformal intervals from stored bands and scores.

    With several folds this is the CV+ interval of Barber et al. (2021).

    Parameters
    ----------
    bands : ndarray of shape (n_folds, 3, n_samples)
        The result of `Conformal.predict_bands`.
    scores : ConformityScores
        The `scores_` attribute of the same model.
    level : float
        The nominal coverage, in (0, 1).

    Returns
    -------
    intervals : ndarray of shape (n_samples, 2)
        The lower and upper bounds.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import Conformal
    >>> from hetreg.calibration.conformal import conformal_interval
    >>> X = np.arange(40.0)[:, None]
    >>> model = Conformal(random_state=0).fit(X, np.cos(X[:, 0]))
    >>> conformal_interval(model.predict_bands(X[:3]), model.scores_, level=0.8).shape
    (3, 2)
    """
    negative_scores = -np.abs(scores.values)
    lower = _select_lower_bound(bands, negative_scores, scores, level)
    upper = -_select_lower_bound(_negate_bands(bands), negative_scores, scores, level)
    # For level < 0.5, differences between the fold models can make the bounds cross.
    return np.column_stack([np.minimum(lower, upper), np.maximum(lower, upper)])


def compute_conformal_quantiles(
    bands: Float64Array, scores: ConformityScores, taus: Float64Array
) -> Float64Array:
    """Return conservative one-sided bounds of shape (n_samples, n_taus), from signed scores."""
    quantiles = np.empty((bands.shape[2], len(taus)))
    for column, tau in enumerate(taus):
        sign = -1 if tau < 0.5 else 1
        quantiles[:, column] = compute_one_sided_bound(bands, scores, max(tau, 1 - tau), sign)
    return quantiles


def compute_one_sided_bound(
    bands: Float64Array, scores: ConformityScores, level: float, sign: int
) -> Float64Array:
    """Return the lower (`sign` −1) or upper (`sign` 1) bound with the coverage `level`."""
    if sign < 0:
        return _select_lower_bound(bands, scores.values, scores, level)
    return -_select_lower_bound(_negate_bands(bands), -scores.values, scores, level)


def compute_held_out_metrics(
    band: Float64Array, y: Float64Array, scores: ConformityScores, level: float = 0.9
) -> dict[str, float]:
    """Score each row's out-of-fold `band`, with a margin calibrated on the other folds."""
    weights = scores.sample_weight
    results = {"rmse": float(np.sqrt(np.average((y - band[0]) ** 2, weights=weights)))}
    folds = scores.folds % MAX_METRIC_FOLDS
    order = np.abs(scores.values).argsort()
    is_other_fold = folds[order] != np.arange(folds.max() + 1)[:, None]
    cumulative = (is_other_fold * weights[order]).cumsum(axis=1)
    ranks = (cumulative < level * (cumulative[:, -1:] + 1) - 1e-9).sum(axis=1)
    if ranks.max() == len(y):  # one fold, or too few rows
        return results
    margins = np.abs(scores.values)[order[ranks]][folds]
    intervals = np.column_stack([band[0] - margins * band[1], band[0] + margins * band[2]])
    return results | {
        "coverage": coverage_score(y, intervals, sample_weight=weights),
        "width": mean_interval_width(intervals, sample_weight=weights),
        "interval_score": mean_interval_score(y, intervals, level, sample_weight=weights),
    }


def _negate_bands(bands: Float64Array) -> Float64Array:
    """Return the bands of −y."""
    return np.stack([-bands[:, 0], bands[:, 2], bands[:, 1]], axis=1)


def _select_lower_bound(
    bands: Float64Array, values: Float64Array, scores: ConformityScores, level: float
) -> Float64Array:
    """Return the conformal lower bound among location + scale · value, for each new row.

    Within a fold the candidates have the same order for every new row, so this is selection from
    sorted lists. Each iteration compares the elements `step` positions ahead in every list, and
    advances the list with the smallest. It takes about n_folds · log(rank) iterations, and
    allocates no array of shape (n_scores, n_samples).
    """
    n_folds, _, n_rows = bands.shape
    counts, new_row_count = scores.compute_counts()
    n_scores = int(counts.sum())
    rank = n_scores + 1 - compute_conformal_rank(n_scores, level, new_row_count)
    order = np.lexsort((values, scores.folds))
    sorted_scores = np.append(values[order], np.inf)
    cumulative_weight = np.cumsum(counts[order])
    has_repeats = (counts != 1).any()
    fold_sizes = np.bincount(scores.folds, counts, n_folds).astype(np.int64)
    fold_ends = np.cumsum(fold_sizes)

    def compute_candidates(block: Float64Array, offsets: Int64Array) -> Float64Array:
        indices = (
            np.searchsorted(cumulative_weight, offsets, side="right") if has_repeats else offsets
        )
        score = sorted_scores[np.where(offsets < fold_ends, indices, -1)]
        return block[0] + score * np.where(score < 0, block[1], block[2])

    result = np.empty(n_rows)
    for start in range(0, n_rows, BLOCK_SIZE):
        block = np.ascontiguousarray(bands[:, :, start : start + BLOCK_SIZE].transpose(1, 2, 0))
        rows = np.arange(block.shape[1])
        offsets = np.tile(fold_ends - fold_sizes, (len(rows), 1))
        n_to_skip = rank - 1
        while n_to_skip:
            step = (n_to_skip - 1) // n_folds + 1
            offsets[rows, compute_candidates(block, offsets + (step - 1)).argmin(axis=1)] += step
            n_to_skip -= step
        result[start : start + BLOCK_SIZE] = compute_candidates(block, offsets).min(axis=1)
    return result
