"""Coverage within subgroups of held-out rows."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes

from hetreg.report.predictions import HeldOutPredictions
from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import Block, FigureBlock, TableBlock, TableCell
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.formatting import format_level, format_number, format_percent
from hetreg.report.rendering.style import COLORS, TEXT_COLOR, WARNING_COLOR
from hetreg.utils.labels import normalize_label

MAX_PLOTTED_COLUMNS = 6
MAX_PLOTTED_SUBGROUPS = 12
POOLED_LABEL = "(other)"
SCORE_LABELS = {"width": "Width", "interval_score": "Interval score", "rmse": "RMSE"}


def evaluate_categories(held_out: HeldOutPredictions) -> list[pd.DataFrame]:
    """Return the subgroup table of each categorical column, with infrequent categories pooled."""
    tables = []
    for _, column in held_out.X.select_dtypes("category").items():
        counts = column.value_counts()
        if 1 < column.nunique(dropna=False) <= len(column) / 2:
            labels = column.astype(object)
            if (counts > 0).sum() > MAX_PLOTTED_SUBGROUPS:
                is_frequent = labels.isin(counts.index[: MAX_PLOTTED_SUBGROUPS - 1])
                labels = labels.where(is_frequent | labels.isna(), POOLED_LABEL)
            tables.append(held_out.evaluate_subgroups(labels))
    return sorted(tables, key=lambda table: table["coverage_upper"].min())


def describe_subgroups(tables: list[pd.DataFrame], level: float, subject: str) -> Iterator[Block]:
    """Yield a figure and a table of the `evaluate_model` results in `tables`."""
    if not tables:
        return
    plotted = tables[:MAX_PLOTTED_COLUMNS]
    row_count = min(max(map(len, plotted)) - 1, MAX_PLOTTED_SUBGROUPS)
    figure, axes = plots.create_panels(len(plotted), 2, 0.5 + 0.19 * row_count, sharex=True)
    for ax, table in zip(axes, plotted, strict=True):
        _draw_subgroups(ax, table, level)
    caption = (
        f"Coverage of {subject} by subgroup, with exact 95% limits and row counts. A red subgroup "
        f"is below {format_level(level)} beyond chance, allowing for the number of subgroups in "
        "its column. The limits assume independent rows."
    )
    if len(tables) > len(plotted) or max(map(len, plotted)) - 1 > row_count:
        caption += " The figure shows the lowest upper limits, and the table the rest."
    yield FigureBlock("subgroups", caption, figure)
    yield tabulate_subgroups(tables, "subgroups", "The scores of each subgroup.")


def tabulate_subgroups(tables: list[pd.DataFrame], name: str, caption: str) -> TableBlock:
    data = pd.concat(
        [table.iloc[1:].rename(index=normalize_label) for table in tables],
        keys=[table.index.name for table in tables],
        names=["column", "subgroup"],
    )
    data = data.drop(columns="crps").reset_index()
    columns = {
        "Column": data["column"].map(to_single_line),
        "Subgroup": data["subgroup"].map(to_single_line),
        "Rows": data["n_samples"].map("{:,}".format),
        "Coverage": [
            TableCell(format_percent(row.coverage), "undercoverage" if row.undercovers else "")
            for row in data.itertuples()
        ],
        "95% limits": [
            f"{format_percent(row.coverage_lower)} to {format_percent(row.coverage_upper)}"
            for row in data.itertuples()
        ],
        **{label: data[score].map(format_number) for score, label in SCORE_LABELS.items()},
    }
    return TableBlock(
        name, caption, pd.DataFrame(columns), data, text_column_count=2, collapsed=True
    )


def draw_coverage(ax: Axes, table: pd.DataFrame, level: float, is_horizontal: bool) -> None:
    """Draw the coverage and its limits for each row of `table`, at the positions 0, 1, ..."""
    for position, row in enumerate(table.itertuples()):
        points = [row.coverage, row.coverage_lower, row.coverage_upper], [position] * 3
        color = WARNING_COLOR if row.undercovers else COLORS[0]
        ax.plot(*points[:: 1 if is_horizontal else -1], color=color, marker="o", markevery=[0])
    draw_reference = ax.axvline if is_horizontal else ax.axhline
    draw_reference(level, color=TEXT_COLOR, linestyle="--", linewidth=0.9)
    plots.set_percent_ticks(ax.xaxis if is_horizontal else ax.yaxis)


def _draw_subgroups(ax: Axes, table: pd.DataFrame, level: float) -> None:
    rows = table.iloc[1:]
    rows = rows[rows["coverage_upper"].rank(method="first") <= MAX_PLOTTED_SUBGROUPS]
    draw_coverage(ax, rows, level, is_horizontal=True)
    plots.set_title(ax, table.index.name)
    labels = [
        f"{to_single_line(normalize_label(label), 24)} ({count:,})"
        for label, count in rows["n_samples"].items()
    ]
    ax.set_yticks(range(len(rows)), labels)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")
