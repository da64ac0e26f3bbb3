"""Tests of the train/test splits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from hetreg.data.sample import Sample
from hetreg.data.splits import get_time_window
from hetreg.study.jobs import ScenarioBlock, SplitSpec
from hetreg.study.steps import sources


def split_table(replication, is_public=False, **columns):
    table = Sample(pd.DataFrame({"x": np.arange(101.0)}), np.arange(101.0), **columns)
    source = SplitSpec(seed=1, study="s", test_share=0.25, is_public=is_public)
    return sources.split(source, table, ScenarioBlock(factors={}, start=0, stop=1), replication)


def test_public_split_matches_train_test_split():
    expected = train_test_split(np.arange(101.0), test_size=0.25, random_state=4)
    for side, rows in zip(split_table(4, is_public=True), expected, strict=True):
        assert side.y.tolist() == side.X["x"].tolist() == rows.tolist()


@pytest.mark.parametrize("replication", range(3))
def test_group_split_is_disjoint(replication):
    train, test = split_table(replication, groups=np.arange(101) % 12)
    assert len(set(train.groups)) == 9
    assert set(test.groups) == set(range(12)) - set(train.groups)


@pytest.mark.parametrize("replication", [0, 9, 200])
def test_time_split_order(replication):
    train, test = split_table(replication, periods=np.arange(101) // 3)
    assert train.periods.max() + 1 == test.periods.min()
    assert len(set(train.periods)) > 1


@pytest.mark.parametrize("period_count", [24, 101, 1000])
def test_small_time_windows_are_adjacent(period_count):
    windows = [get_time_window(period_count, index, 0.05) for index in range(8)]
    starts, ends = np.transpose(windows)
    assert ends.tolist() == [period_count, *starts[:-1]]
    assert (starts < ends).all()
