"""The training and test rows of each replication, whether simulated or split from a table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hetreg.data import splits
from hetreg.data.sample import Sample
from hetreg.data.splits import Split
from hetreg.study.jobs import GenerateJob, ScenarioBlock, SplitSpec
from hetreg.study.steps import generate
from hetreg.study.steps.seeds import derive_rng

GROUP_COLUMN, PERIOD_COLUMN = "hetreg:group", "hetreg:period"
WEIGHT_COLUMN = "hetreg:weight"


def iter_splits(source: GenerateJob | SplitSpec, path: str, cell: ScenarioBlock) -> Iterator[Split]:
    """Yield (train, test) per replication. Built-in generators redraw both from the seed."""
    if isinstance(source, SplitSpec):
        table = read_ingested(path)
        return (split(source, table, cell, replication) for replication in cell.replications)
    if source.keeps_test:
        train, test = (generate.read_side(path, cell, side) for side in ("train", "test"))
        return zip(train, test, strict=True)
    return (generate.draw(source, cell, replication) for replication in cell.replications)


def iter_training_sets(
    source: GenerateJob | SplitSpec, path: str, cell: ScenarioBlock
) -> Iterator[Sample]:
    if isinstance(source, SplitSpec):
        return (train for train, _ in iter_splits(source, path, cell))
    return iter(generate.read_side(path, cell, "train"))


def split(source: SplitSpec, table: Sample, cell: ScenarioBlock, replication: int) -> Split:
    if table.periods is not None:
        return splits.split_time(table, replication, source.test_share)
    rng = derive_rng(source.seed, source.study, cell.scenario, replication, "split")
    if table.groups is not None:
        return splits.split_groups(table, rng, source.test_share)
    permutation_rng = np.random.RandomState(replication) if source.is_public else rng
    return splits.split_in_order(table, permutation_rng.permutation(len(table)), source.test_share)


def read_ingested(path: str) -> Sample:
    frame = pd.read_parquet(path)
    y = frame.pop(frame.attrs["target"]).to_numpy(dtype=float)
    roles = {role: frame.attrs.get(role) for role in ("time_column", "series_column")}
    frame.attrs = {}
    groups, periods, weights = (
        frame.pop(name).to_numpy() if name in frame else None
        for name in (GROUP_COLUMN, PERIOD_COLUMN, WEIGHT_COLUMN)
    )
    return Sample(frame, y, groups=groups, periods=periods, sample_weight=weights, **roles)
