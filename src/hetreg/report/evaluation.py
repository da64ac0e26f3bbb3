"""The self-contained page of `hetreg evaluate --report`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from scipy import stats

from hetreg.inspection.evaluation import compute_effective_size
from hetreg.metrics import coverage_score
from hetreg.report.predictions import HeldOutPredictions
from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import (
    Block,
    CardsBlock,
    FigureBlock,
    SummaryCard,
    TableBlock,
    render_paragraph,
)
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.formatting import format_level, format_number, format_percent
from hetreg.report.rendering.style import COLORS, MUTED_COLOR, RC_PARAMS, TEXT_COLOR
from hetreg.report.rendering.templating import ENVIRONMENT
from hetreg.report.sections import subgroups
from hetreg.report.sections.forecasts import plot_forecasts
from hetreg.utils.formatting import format_count
from hetreg.utils.labels import normalize_label
from hetreg.utils.typing import Float64Array, Int64Array

CALIBRATION_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MAX_CALIBRATION_ROWS = 5_000
MAX_LISTED_MISSES = 15
MAX_CONTEXT_COLUMNS = 3
BIN_COUNT = 10


@dataclass(frozen=True)
class EvaluationPage:
    """The evaluation of one model on one file.

    `tables` are results of `evaluate_model` at `held_out.level`. `predict_interval(rows, level)`
    returns the model's intervals for the row positions `rows`.
    """

    description: str
    held_out: HeldOutPredictions
    tables: list[pd.DataFrame]
    predict_interval: Callable[[Int64Array, float], Float64Array]
    time_column: str | None
    series_column: str | None

    @rc_context(RC_PARAMS)
    def render_html(self) -> str:
        sections = {
            "Summary": self._summarize_scores(),
            "Calibration": self._plot_calibration(),
            "Coverage by subgroup": self._describe_subgroups(),
            "Over time": self._describe_time(),
            "Worst misses": self._tabulate_misses(),
        }
        fragments = {
            heading: [block if isinstance(block, Markup) else block.render() for block in blocks]
            for heading, blocks in sections.items()
        }
        return ENVIRONMENT.get_template("evaluation.html").render(
            title=f"Evaluation of {to_single_line(self.held_out.y.name)}",
            description=self.description,
            sections={heading: blocks for heading, blocks in fragments.items() if blocks},
        )

    def _summarize_scores(self) -> Iterator[Block]:
        scores, level = self.tables[0].iloc[0], format_level(self.held_out.level)
        crps = "" if np.isnan(scores["crps"]) else f"CRPS {format_number(scores['crps'])}. "
        limits = map(format_percent, scores[["coverage_lower", "coverage_upper"]])
        yield CardsBlock(
            "summary",
            [
                SummaryCard(
                    f"Coverage of the {level} interval",
                    format_percent(scores["coverage"]),
                    "95% limits: {} to {}.".format(*limits),
                ),
                SummaryCard("Mean width", format_number(scores["width"]), "In the target's units."),
                SummaryCard(
                    "Interval score",
                    format_number(scores["interval_score"]),
                    "Width plus a penalty for each miss.",
                ),
                SummaryCard("RMSE", format_number(scores["rmse"]), f"{crps}Lower is better."),
            ],
        )
        for table in self.tables:
            prefix = "" if len(self.tables) == 1 else f"By {table.index.name}: "
            yield render_paragraph(prefix + table.attrs["verdict"])

    def _plot_calibration(self) -> Iterator[Block]:
        held_out = self.held_out
        figure, (level_ax, decile_ax) = plots.create_panels(2, 2, 2.7)
        self._draw_calibration_curve(level_ax)
        deciles = _assign_bins(pd.Series(held_out.predictions, held_out.y.index))
        table = held_out.evaluate_subgroups(deciles).iloc[1:]
        subgroups.draw_coverage(decile_ax, table, held_out.level, is_horizontal=False)
        decile_ax.set_xticks(range(len(table)), list(map(str, table.index)))
        decile_ax.set(xlabel="Decile of the prediction", ylabel="Observed coverage")
        plots.set_title(decile_ax, f"The {format_level(held_out.level)} interval")
        caption = (
            "Left: observed against nominal coverage. At each level, a calibrated model is in the "
            "shaded band with a probability of 95%; below the band, its intervals are too narrow. "
            "Right: coverage from the lowest to the highest predictions, with exact 95% limits."
        )
        yield FigureBlock("calibration", caption, figure)

    def _draw_calibration_curve(self, ax: Axes) -> None:
        y = self.held_out.y.to_numpy()
        rows = np.random.default_rng(0).permutation(len(y))[:MAX_CALIBRATION_ROWS]
        weights = self.held_out.sample_weight[rows]
        coverages = {}
        for level in sorted({*CALIBRATION_LEVELS, self.held_out.level}):
            with suppress(ValueError):  # the model has too few calibration rows for this level
                intervals = self.predict_interval(rows, level)
                coverages[level] = coverage_score(y[rows], intervals, sample_weight=weights)
        grid = np.linspace(0, 1, 101)
        size = round(compute_effective_size(weights) if (weights % 1).any() else weights.sum())
        lower, upper = np.divide(stats.binom.interval(0.95, size, grid), size)
        ax.fill_between(grid, lower, upper, color=MUTED_COLOR, alpha=0.25, linewidth=0)
        ax.plot([0, 1], [0, 1], color=TEXT_COLOR, linestyle="--", linewidth=0.9)
        ax.plot(list(coverages), list(coverages.values()), color=COLORS[0], marker="o")
        ax.set(xlabel="Nominal level", ylabel="Observed coverage")
        plots.set_title(ax, "Every level")
        plots.set_percent_ticks(ax.xaxis)
        plots.set_percent_ticks(ax.yaxis)

    def _describe_subgroups(self) -> Iterator[Block]:
        requested = [table for table in self.tables if len(table) > 1]
        tables = requested or subgroups.evaluate_categories(self.held_out)
        yield from subgroups.describe_subgroups(tables, self.held_out.level, "the model")

    def _describe_time(self) -> Iterator[Block]:
        if self.time_column is None:
            return
        held_out, times = self.held_out, self.held_out.X[self.time_column]
        figure, explanation = plot_forecasts(
            [held_out], self.time_column, self.series_column, COLORS[0]
        )
        level = format_level(held_out.level)
        yield FigureBlock("time", f"Predictions and {level} intervals. {explanation}", figure)

        bins = _assign_bins(times)
        table = held_out.evaluate_subgroups(bins).iloc[1:]
        figure, (ax,) = plots.create_panels(1, 1, 1.7)
        figure.set_figwidth(plots.MAX_FIGURE_WIDTH)
        subgroups.draw_coverage(ax, table, held_out.level, is_horizontal=False)
        starts = times.groupby(bins).min().reindex(table.index)
        labels = [_format_value(start).replace(" ", "\n") for start in starts]
        ax.set_xticks(range(len(table)), labels)
        ax.set(xlabel="Start of the period", ylabel="Observed coverage")
        caption = (
            "Coverage in consecutive periods, with exact 95% limits. The limits are too narrow if "
            "the errors of neighboring rows are correlated."
        )
        yield FigureBlock("coverage-over-time", caption, figure)

    def _tabulate_misses(self) -> Iterator[Block]:
        held_out = self.held_out
        lower, upper = held_out.intervals.T
        y = held_out.y.to_numpy()
        distances = np.maximum(lower - y, y - upper)
        rows = np.argsort(-distances, kind="stable")[: (distances > 0).sum()][:MAX_LISTED_MISSES]
        if not len(rows):
            yield render_paragraph("Every row is inside its interval.")
            return
        names = [self.time_column, self.series_column, *(t.index.name for t in self.tables)]
        context = [name for name in dict.fromkeys([*names, *held_out.X]) if name in held_out.X]
        cells = held_out.X[context[:MAX_CONTEXT_COLUMNS]].iloc[rows].astype(object)
        numbers = {
            "Observed": y,
            "Prediction": held_out.predictions,
            "Lower": lower,
            "Upper": upper,
            "Distance": distances,
        }
        table = pd.concat(
            [
                pd.Series(cells.index, cells.index, name="Row"),
                cells.map(_format_value).rename(columns=lambda name: to_single_line(name, 24)),
                pd.DataFrame(numbers, held_out.y.index).iloc[rows].map(format_number),
            ],
            axis=1,
        )
        caption = (
            f"{format_count(int((y < lower).sum()), 'row')} fell below the interval and "
            f"{(y > upper).sum():,} above it. These are the farthest outside, by row of the file."
        )
        yield TableBlock("misses", caption, table, text_column_count=1 + cells.shape[1])


def _assign_bins(values: pd.Series) -> pd.Series:
    """Return the number, from 1, of each value's quantile bin. Equal values share a bin."""
    return ((values.rank(method="min") - 1) * BIN_COUNT // values.count() + 1).astype("Int64")


def _format_value(value: object) -> str:
    if pd.isna(value):
        return ""
    text = f"{value:.7g}" if isinstance(value, float) else normalize_label(value)
    return to_single_line(text.removesuffix(" 00:00:00"), 30)
