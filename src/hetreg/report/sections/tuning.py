"""Tuning curves: the scores of a method against the arguments on its `grid`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hetreg.report.metric_descriptions import format_metric_name
from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import Block, FigureBlock
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.formatting import capitalize_first
from hetreg.report.rendering.style import assign_styles
from hetreg.report.rendering.templating import SECTION_MACROS
from hetreg.report.results import StudyResults
from hetreg.report.sections.performance import MAX_PLOTTED_ESTIMANDS
from hetreg.report.sections.rankings import describe_ranking

MAX_CURVES = 8
MIN_LOG_AXIS_RATIO = 20


def plot_tuning_curves(study: StudyResults) -> Iterator[Block]:
    """Yield the best grid point and a figure for each method that has a grid."""
    methods_by_parent: dict[str, list[str]] = {}
    for method, config in study.method_configs.items():
        if config.get("parent"):
            methods_by_parent.setdefault(config["parent"], []).append(method)
    for parent, methods in methods_by_parent.items():
        ranking = study.rank_methods(study.accuracy_metric, methods=methods)
        if len(ranking) > 1:
            name = format_metric_name(study.accuracy_metric, study.level)
            conclusion = describe_ranking(study, ranking)
            yield SECTION_MACROS.labeled_paragraph(f"On this grid, by {name}", conclusion)
            yield _plot_grid(study, parent, methods)


def _plot_grid(study: StudyResults, parent: str, methods: list[str]) -> FigureBlock:
    grid = study.method_configs[methods[0]]["grid"]
    argument = max(grid, key=lambda name: len(grid[name]))
    tables = _select_measures(study, methods)
    figure, axes = plots.create_panels(len(tables), 3, 2.4)
    is_pooled = len(study.scenarios) * len(methods) > MAX_CURVES * len(grid[argument])
    curves = {
        title: compute_curves(study, rows, argument, is_pooled) for title, rows in tables.items()
    }
    names = list(dict.fromkeys(name for table in curves.values() for name in table["curve"]))
    styles = assign_styles([names], {name: name for name in names})
    for ax, (title, table) in zip(axes, curves.items(), strict=True):
        positions = _set_grid_axis(ax, grid[argument])
        for name, curve in table.groupby("curve"):
            curve = curve.assign(x=positions[curve["grid_index"]]).sort_values("x")
            ax.errorbar(
                curve["x"], curve["estimate"], 2 * curve["mcse"], **styles[name].to_kwargs()
            )
            failed = curve[curve["n_failed"] > 0]
            hollow = styles[name].to_kwargs(linestyle="", markerfacecolor="white", zorder=3)
            ax.plot(failed["x"], failed["estimate"], **hollow)
        plots.set_title(ax, title)
        ax.set_xlabel(to_single_line(argument, 36))
    if len(names) > 1:
        plots.add_legend(figure, styles)
    caption = (
        f"Tuning curve of {study.get_parent_label(methods[0])}: mean"
        f"{' over the scenarios' if is_pooled and len(study.scenarios) > 1 else ''} ± 2 standard "
        "errors; lower is better. These are test scores, so the best point is optimistic for a "
        f"method that must choose its {argument} from the training rows."
    )
    if any(table["n_failed"].any() for table in curves.values()):
        caption += " A hollow point omits failed fits."
    return FigureBlock(f"tuning-{parent}", caption, figure)


def _select_measures(study: StudyResults, methods: list[str]) -> dict[str, pd.DataFrame]:
    """Return the summary rows of each panel, by its title."""
    tables = {
        capitalize_first(format_metric_name(metric, study.level)): study.get_metric_summary(
            metric
        ).reset_index()
        for metric in (study.accuracy_metric, "interval_score")
    }
    mse = study.performance.query("metric == 'mse' and method in @methods")
    for estimand in mse.dropna(subset="estimate")["estimand"].unique()[:MAX_PLOTTED_ESTIMANDS]:
        tables[f"MSE of {estimand}"] = mse[mse["estimand"] == estimand]
    tables = {title: rows[rows["method"].isin(methods)] for title, rows in tables.items()}
    return {title: rows for title, rows in tables.items() if rows["estimate"].notna().any()}


def compute_curves(
    study: StudyResults, rows: pd.DataFrame, argument: str, is_pooled: bool
) -> pd.DataFrame:
    """Return a point per `curve` and `grid_index` of `argument`, with its standard error."""
    names, indices = [], []
    for scenario, method in zip(rows["scenario"], rows["method"], strict=True):
        config = study.method_configs[method]
        values = config["grid_values"]
        parts = [f"{name} = {value}" for name, value in values.items() if name != argument]
        if not is_pooled and len(study.scenarios) > 1:
            parts.insert(0, study.scenario_labels[scenario])
        names.append(", ".join(parts))
        indices.append(config["grid"][argument].index(values[argument]))
    points = rows.assign(curve=names, grid_index=indices, variance=rows["mcse"] ** 2)
    groups = points.groupby(["curve", "grid_index"], sort=False)
    columns = {
        "estimate": groups["estimate"].mean(skipna=False),
        "mcse": np.sqrt(groups["variance"].sum()) / groups.size(),
        "n_failed": groups["n_failed"].sum(),
    }
    return pd.DataFrame(columns).reset_index()


def _set_grid_axis(ax: Axes, values: list[Any]) -> np.ndarray:
    """Choose a linear, logarithmic or categorical x axis, and return each value's position."""
    if not all(type(value) in (int, float) and np.isfinite(value) for value in values):
        ax.set_xticks(range(len(values)), [to_single_line(value, 14) for value in values])
        return np.arange(len(values))
    if 0 < MIN_LOG_AXIS_RATIO * min(values) <= max(values):
        ax.set_xscale("log")
        plots.set_log_ticks(ax.xaxis)
    return np.array(values)
