"""One method's held-out predictions for a user's dataset: by category, and over time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hetreg.models.validation import check_sample_weight
from hetreg.report.predictions import HeldOutPredictions
from hetreg.report.rendering.blocks import Block, FigureBlock
from hetreg.report.rendering.formatting import format_level
from hetreg.report.results import StudyResults
from hetreg.report.sections import subgroups
from hetreg.report.sections.forecasts import plot_forecasts
from hetreg.report.sections.held_out import MAX_SPLITS
from hetreg.utils.formatting import format_count

TARGET_ROW_COUNT = 1_000


def iter_split_predictions(
    study: StudyResults, scenario: str, method: str, target: str
) -> Iterator[HeldOutPredictions]:
    """Refit `method` on up to MAX_SPLITS splits, and yield its predictions for the test rows."""
    for replication in study.get_successful_replications(scenario, method)[:MAX_SPLITS]:
        replay = study.replay_fit(scenario, method, replication)
        test = replay.test
        y = pd.Series(test.y, test.X.index, name=target)
        intervals = replay.interval(test, study.level)
        weights = check_sample_weight(test.sample_weight, len(y))
        yield HeldOutPredictions(test.X, y, replay.predict(test), intervals, study.level, weights)


def describe_category_coverage(
    splits: Iterator[HeldOutPredictions], method_label: str
) -> Iterator[Block]:
    """Yield the coverage by category, pooling `splits` until they test TARGET_ROW_COUNT rows."""
    used = []
    for split in splits:
        used.append(split)
        X = pd.concat([split.X for split in used])
        if X.index.nunique() >= TARGET_ROW_COUNT:
            break
    is_first = ~X.index.duplicated()  # a row that several splits test counts once
    held_out = HeldOutPredictions(
        X[is_first],
        pd.concat([split.y for split in used])[is_first],
        np.concatenate([split.predictions for split in used])[is_first],
        np.vstack([split.intervals for split in used])[is_first],
        used[0].level,
        np.concatenate([split.sample_weight for split in used])[is_first],
    )
    subject = f"{method_label} on {format_count(len(held_out.y), 'held-out row')}"
    tables = subgroups.evaluate_categories(held_out)
    yield from subgroups.describe_subgroups(tables, held_out.level, subject)


def describe_forecasts(
    windows: list[HeldOutPredictions],
    method_label: str,
    time_column: str,
    series_column: str | None,
    color: str,
) -> Iterator[Block]:
    figure, explanation = plot_forecasts(windows, time_column, series_column, color)
    caption = (
        f"Forecasts of {method_label} with {format_level(windows[0].level)} intervals, for the "
        f"latest {format_count(len(windows), 'test window')}. Each starts at a dotted line, and is "
        f"from a fit to all earlier rows. {explanation}"
    )
    yield FigureBlock("forecasts", caption, figure)
