"""Handle duplicate rows, extreme weights and isolated outliers before HetCQRNN is fitted."""

from dataclasses import replace

import numpy as np

from hetreg.models.hetcqrnn.config import TUNING
from hetreg.models.hetcqrnn.support import Lattice
from hetreg.models.networks.preprocessing import deduplicate_and_shuffle
from hetreg.models.validation import TrainingData
from hetreg.utils.typing import Float64Array

MAX_EXPANDED_SAMPLES = 200_000


def prepare_independent_rows(data: TrainingData, rng: np.random.Generator) -> TrainingData:
    """Return shuffled rows that cross-validation can treat as independent, with mean weight 1.

    Copies of a row are merged, because one copy would predict another. If discrete data repeat by
    chance, the copies are independent observations, and are kept as separate rows.
    """
    data = _merge_near_duplicates(deduplicate_and_shuffle(data, rng), rng)
    weights = data.sample_weight
    if (weights == 1).all():
        return data
    is_expandable = data.has_integer_weights and data.total_weight <= MAX_EXPANDED_SAMPLES
    if is_expandable and _repeats_by_chance(data):
        indices = rng.permutation(np.repeat(np.arange(len(data)), weights.astype(int)))
        return replace(data.select_rows(indices), sample_weight=np.ones(len(indices)))
    # A merged row is one residual, so an extreme weight would let it decide the calibration.
    weights = weights.clip(max=TUNING.max_influence_ratio * np.median(weights))
    return replace(data, sample_weight=weights / weights.mean())


def _repeats_by_chance(data: TrainingData) -> bool:
    if len(data) < TUNING.min_samples and Lattice.fit(np.unique(data.y)):
        return True
    return len(np.unique(data.X, axis=0)) <= len(data) / 2


def _merge_near_duplicates(data: TrainingData, rng: np.random.Generator) -> TrainingData:
    """Merge rows that differ only in identifiers, which are columns without any tie.

    This applies only if the other columns determine the target, as they do after a join.
    """
    if len(np.unique(data.y)) == len(data):
        return data
    is_identifier = np.diff(np.sort(data.X, axis=0), axis=0).all(axis=0)
    if is_identifier.all() or not is_identifier.any():
        return data
    _, first_rows, keys = np.unique(
        data.X[:, ~is_identifier], axis=0, return_index=True, return_inverse=True
    )
    representatives = first_rows[keys]
    is_copy = (data.y == data.y[representatives]) & (representatives != np.arange(len(data)))
    # Compare with the agreement among random pairs, which is high if one target value dominates.
    chance = np.mean(data.y == np.roll(data.y, 1))
    n_repeats = len(data) - len(first_rows)
    is_join = n_repeats - is_copy.sum() < TUNING.max_join_mismatch * (1 - chance) * n_repeats
    if len(first_rows) < TUNING.min_samples or not is_join:
        return data
    X = np.where(is_copy[:, None], data.X[representatives], data.X)
    return deduplicate_and_shuffle(replace(data, X=X), rng)


def winsorize_isolated_values(values: Float64Array) -> Float64Array:
    """Clip one or two values that are far beyond all others. Large values that recur are kept."""
    if len(values) < TUNING.min_samples:
        return values
    distances = np.abs(values - np.median(values))
    limit = TUNING.max_influence_ratio * np.partition(distances, -3)[-3]
    retained = values[distances <= limit] if limit else values
    return values.clip(retained.min(), retained.max())
