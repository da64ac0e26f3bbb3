"""Train/test splits of a table: shuffled, by group or by time."""

import math

import numpy as np

from hetreg.data.sample import Sample
from hetreg.utils.typing import Int64Array

Split = tuple[Sample, Sample]
# The fraction of the remaining periods by which each time split moves the forecast origin back
ORIGIN_STEP = 0.05


def split_in_order(table: Sample, order: Int64Array, test_share: float) -> Split:
    """Use the first `test_share` of the permutation `order` for testing, like train_test_split."""
    n_test = math.ceil(test_share * len(table))
    return table.select_rows(order[n_test:]), table.select_rows(order[:n_test])


def split_groups(table: Sample, rng: np.random.Generator, test_share: float) -> Split:
    """Use a random fraction `test_share` of the groups for testing."""
    groups = np.unique(np.asarray(table.groups))
    n_test = min(math.ceil(test_share * len(groups)), len(groups) - 2)
    is_test = np.isin(np.asarray(table.groups), rng.permutation(groups)[:n_test])
    return table.select_rows(np.flatnonzero(~is_test)), table.select_rows(np.flatnonzero(is_test))


def split_time(table: Sample, steps_back: int, test_share: float) -> Split:
    """Train on earlier periods and test on the following ones, never splitting a period.

    Each of `steps_back` moves the origin back. The test windows are adjacent and disjoint if
    `test_share` is at most ORIGIN_STEP.
    """
    periods = np.asarray(table.periods)
    start, end = get_time_window(int(periods.max()) + 1, steps_back, test_share)
    is_test = (periods >= start) & (periods < end)
    return table.select_rows(np.flatnonzero(periods < start)), table.select_rows(
        np.flatnonzero(is_test)
    )


def get_time_window(period_count: int, steps_back: int, test_share: float) -> tuple[int, int]:
    """Return the half-open range of test periods, which leaves at least two for training."""
    end = period_count
    if test_share <= ORIGIN_STEP:
        for _ in range(steps_back):
            end -= math.ceil(test_share * end)
    else:
        end = round(period_count * (1 - ORIGIN_STEP) ** steps_back)
    end = max(3, end)
    return max(2, end - math.ceil(test_share * end)), end
