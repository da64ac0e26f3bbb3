"""Lollipop plots and zip plots of the estimates of a parameter."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.special import ndtri

from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import Block, FigureBlock
from hetreg.report.rendering.formatting import format_level, format_percent
from hetreg.report.rendering.style import COLORS, TEXT_COLOR, WARNING_COLOR
from hetreg.report.results import StudyResults
from hetreg.report.sections.overview import describe_failures

MEASURE_NAMES = {
    "bias": "Bias",
    "empirical_se": "Empirical SE",
    "model_se": "Model SE",
    "relative_se_error": "Error in model SE",
    "mse": "MSE",
    "ci_coverage": "CI coverage",
    "bias_eliminated_coverage": "Coverage without bias",
    "ci_width": "CI width",
    "rejection_rate": "Rejection",
}
FRACTION_MEASURES = (
    "relative_se_error",
    "ci_coverage",
    "bias_eliminated_coverage",
    "rejection_rate",
)
LOLLIPOP_MEASURES = ("bias", "empirical_se", "mse", "ci_coverage")
MAX_LOLLIPOP_ROWS = 60
MAX_ZIP_PANELS, MAX_ZIP_COLUMNS = 24, 6
MAX_ZIP_INTERVALS = 200


def plot_lollipops(study: StudyResults, estimand: str, name: str) -> FigureBlock:
    """Plot a row of panels per scenario and a column per measure, with a lollipop per method."""
    rows = study.performance[study.performance["estimand"] == estimand]
    methods = [method for method in study.methods if method in set(rows["method"])]
    measures = [measure for measure in LOLLIPOP_MEASURES if measure in set(rows["metric"])]
    scenarios, selection = select_worst_scenarios(
        study, estimand, "mse", MAX_LOLLIPOP_ROWS // (len(methods) + 2)
    )
    figure, axes = plots.create_grid(
        len(scenarios), len(measures), 0.45 + 0.17 * len(methods), sharex="col"
    )
    level = study.config["confidence_level"]
    rows = rows.set_index(["scenario", "metric", "method"]).sort_index()
    for row_axes, scenario in zip(axes, scenarios, strict=True):
        for ax, measure in zip(row_axes, measures, strict=True):
            reference = level if measure == "ci_coverage" else 0
            values = rows.reindex([(scenario, measure, method) for method in methods])
            _draw_lollipops(ax, study, values.droplevel([0, 1]), reference)
        if len(study.scenarios) > 1:
            plots.set_title(row_axes[0], study.scenario_labels[scenario], 90)
    for ax, measure in zip(axes[-1], measures, strict=True):
        ax.set_xlabel(MEASURE_NAMES[measure])
        ax.locator_params(axis="x", nbins=4)
        if measure in FRACTION_MEASURES:
            plots.set_percent_ticks(ax.xaxis)
    caption = (
        f"Lollipop plot of the estimates of {estimand}. A stick starts at 0, or at the nominal "
        f"coverage, and ticks mark the 95% Monte Carlo confidence interval.{selection}"
        f"{describe_failures(study, methods)}"
    )
    return FigureBlock(name, caption, figure)


def _draw_lollipops(ax: Axes, study: StudyResults, values: pd.DataFrame, reference: float) -> None:
    styles = study.get_styles(values.index).values()
    for index, (row, style) in enumerate(zip(values.itertuples(), styles, strict=True)):
        ax.plot([reference, row.estimate], [index] * 2, **style.to_kwargs(markevery=[1]))
        limits = row.estimate + ndtri(0.975) * row.mcse * np.array([-1, 1])
        limits = limits.clip(0, 1) if reference else limits
        ax.plot(limits, [index] * 2, "|", color=style.color, markersize=7)
    ax.axvline(reference, color=TEXT_COLOR, linestyle="--", linewidth=0.9)
    plots.set_row_labels(ax, study.get_labels(values.index))


def plot_zips(study: StudyResults, estimand: str) -> Iterator[Block]:
    """Yield a figure of the confidence intervals, with a panel per scenario and method."""
    rows = study.estimates[study.estimates["estimand"] == estimand]
    rows = rows.dropna(subset=["estimate", "lower", "upper"])
    methods = [method for method in study.methods if method in set(rows["method"])]
    if not methods:
        return
    scenarios, selection = select_worst_scenarios(
        study, estimand, "ci_coverage", MAX_ZIP_PANELS // len(methods)
    )
    column_count = int(np.ceil(len(methods) / np.ceil(len(methods) / MAX_ZIP_COLUMNS)))
    rows_per_scenario = int(np.ceil(len(methods) / column_count))
    figure, axes = plots.create_grid(
        len(scenarios) * rows_per_scenario, column_count, 1.75, sharey=True
    )
    level = study.config["confidence_level"]
    for scenario_axes, scenario in zip(axes.reshape(len(scenarios), -1), scenarios, strict=True):
        in_scenario = rows[rows["scenario"] == scenario]
        errors = in_scenario[["lower", "upper"]].sub(in_scenario["truth"], axis=0).stack()
        extent = 1.1 * errors[np.isfinite(errors)].abs().quantile(0.99)
        for ax, method in zip(scenario_axes, methods, strict=False):
            plots.set_title(ax, study.get_label(method), 110 // max(column_count, 3))
            _draw_zip(ax, in_scenario[in_scenario["method"] == method], level, extent)
        for ax in scenario_axes[len(methods) :]:
            ax.remove()
        if len(study.scenarios) > 1:
            scenario_axes[0].set_ylabel(plots.wrap_text(study.scenario_labels[scenario], 20))
    plots.set_figure_labels(figure, "Confidence interval − true value", "Centile of |z|")
    colors = {"Covers the true value": COLORS[4], "Misses it": WARNING_COLOR}
    plots.add_legend(figure, {}, [Line2D([], [], color=c, label=k) for k, c in colors.items()])
    caption = (
        f"Zip plot of the {format_level(level)} confidence intervals for {estimand}, ranked by "
        "|z|, the error relative to the interval's half-width on that side. With correct coverage "
        f"the colour changes at the dashed line.{selection}{describe_failures(study, methods)}"
    )
    yield FigureBlock(f"zip-{estimand}", caption, figure)


def rank_intervals(rows: pd.DataFrame) -> pd.DataFrame:
    """Center the intervals on the truth, and sort them so that those that cover it come first."""
    error, lower, upper = (rows[name] - rows["truth"] for name in ("estimate", "lower", "upper"))
    half_width = (error - lower).where(error > 0, upper - error)
    intervals = pd.DataFrame({"lower": lower, "upper": upper, "z": error.abs() / half_width})
    intervals["misses"] = (lower > 0) | (upper < 0)
    intervals = intervals.sort_values(["misses", "z"])
    return intervals.assign(centile=(np.arange(len(rows)) + 0.5) / len(rows))


def _draw_zip(ax: Axes, rows: pd.DataFrame, level: float, extent: float) -> None:
    if rows.empty:
        plots.draw_placeholder(ax, "no intervals")
        return
    intervals = rank_intervals(rows)
    coverage = 1 - intervals["misses"].mean()
    intervals = intervals.iloc[:: -(-len(rows) // MAX_ZIP_INTERVALS)]
    extent = extent if extent > 0 else 1.0
    for misses, color in [(False, COLORS[4]), (True, WARNING_COLOR)]:
        subset = intervals[intervals["misses"] == misses]
        # One line with gaps, which is much smaller in SVG than a line per interval.
        x = subset[["lower", "upper"]].clip(-extent, extent).assign(gap=np.nan).to_numpy().ravel()
        width = min(2.0, 100 / len(intervals))
        ax.plot(x, subset["centile"].repeat(3), color=color, lw=width, solid_capstyle="butt")
    se = np.sqrt(coverage * (1 - coverage) / len(rows))
    box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
    ax.text(0.03, 0.04, format_percent(coverage, se), transform=ax.transAxes, size=8, bbox=box)
    ax.axvline(0, color=TEXT_COLOR, linewidth=0.7)
    ax.axhline(level, color=TEXT_COLOR, linestyle="--", linewidth=0.8)
    ax.set(xlim=(-extent, extent), ylim=(0, 1), yticks=[0, 0.5, 1])
    ax.locator_params(axis="x", nbins=4)
    ax.grid(False)
    plots.set_percent_ticks(ax.yaxis)


def select_worst_scenarios(
    study: StudyResults, estimand: str, measure: str, max_count: int
) -> tuple[list[str], str]:
    """Return the scenarios where some method's `measure`, "mse" or "ci_coverage", is worst.

    They are in the study's order, with a caption sentence if some are omitted.
    """
    rows = study.performance[study.performance["estimand"] == estimand]
    rows = rows[rows["metric"] == measure]
    sign, criterion = (1, "highest MSE") if measure == "mse" else (-1, "lowest coverage")
    losses = (sign * rows["estimate"]).groupby(rows["scenario"], observed=True).max()
    worst = losses.fillna(-np.inf).nlargest(max(max_count, 1)).index
    selected = list(study.scenarios.index[study.scenarios.index.isin(worst)])
    if len(selected) == len(losses):
        return selected, ""
    return selected, (
        f" These are the {len(selected)} of {len(losses)} scenarios with the {criterion} of any "
        "method; the table has all."
    )
