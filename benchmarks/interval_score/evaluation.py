"""The cases of the interval score benchmarks, and the error and coverage on one replication."""

from collections.abc import Iterator

import numpy as np

from benchmarks.interval_score import datasets, simulations
from benchmarks.interval_score.simulations import TrueDistribution
from hetreg.metrics import mean_interval_score
from hetreg.utils.typing import Float64Array

LEVEL = 0.9
REFERENCE_GROUP = "reference data sets"
CASE_GROUPS = {
    REFERENCE_GROUP: datasets.REFERENCE,
    "development data sets": datasets.DEVELOPMENT,
    "validation data sets": datasets.VALIDATION,
    "test data sets": datasets.TEST,
    "development simulations": simulations.DEVELOPMENT,
    "validation simulations": simulations.VALIDATION,
    "test simulations": simulations.TEST,
}


def generate_samples(case: str) -> Iterator:
    """Yield (X, X_test, y, ground_truth) for each replication or split of `case`."""
    is_simulation = case in simulations.SIMULATIONS
    return (simulations.generate_replications if is_simulation else datasets.generate_splits)(case)


def compute_error(intervals: Float64Array, ground_truth: Float64Array | TrueDistribution) -> float:
    if isinstance(ground_truth, TrueDistribution):
        oracle_intervals = ground_truth.compute_intervals(LEVEL)
        oracle_score = ground_truth.compute_expected_score(oracle_intervals, LEVEL)
        return ground_truth.compute_expected_score(intervals, LEVEL) - oracle_score
    return mean_interval_score(ground_truth, intervals, LEVEL)


def compute_coverage(
    intervals: Float64Array, ground_truth: Float64Array | TrueDistribution
) -> np.ndarray:
    if isinstance(ground_truth, TrueDistribution):
        return ground_truth.compute_coverage(intervals)
    return (intervals[:, 0] <= ground_truth) & (ground_truth <= intervals[:, 1])
