"""Figures of one metric in all scenarios: dot plots and nested loop plots."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from hetreg.report.metric_descriptions import format_metric_name
from hetreg.report.paired import compute_scenario_means
from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import Block, FigureBlock
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.formatting import capitalize_first, join_with_conjunction
from hetreg.report.rendering.style import MAX_FIGURE_WIDTH, MUTED_COLOR, TEXT_COLOR
from hetreg.report.results import StudyResults

MAX_PANELS = 16


def plot_metric(study: StudyResults, metric: str) -> Iterator[Block]:
    """Yield dot plots for up to `MAX_PANELS` scenarios, and otherwise a nested loop plot."""
    plot_function = plot_dots if len(study.scenarios) <= MAX_PANELS else plot_nested_loop
    yield from plot_function(study, metric)


def plot_dots(study: StudyResults, metric: str) -> Iterator[Block]:
    """Yield a figure with one panel per scenario and one error bar per method."""
    methods = study.get_methods_with_metric(metric)
    if not methods:
        return
    is_coverage = metric == "coverage"
    scores = study.scores(metric) if is_coverage else study.compute_log_scores(metric)
    means = {method: compute_scenario_means(scores[method], study.overlap) for method in methods}
    scenarios = [name for name in study.scenarios.index if scores.loc[name].notna().any(axis=None)]
    figure, axes = plots.create_panels(
        len(scenarios),
        max_columns=_choose_column_count(study, len(scenarios)),
        row_height=0.55 + 0.165 * len(methods),
        sharex=is_coverage,
    )
    for ax, scenario in zip(axes, scenarios, strict=True):
        plots.set_title(ax, study.scenario_labels[scenario], 30)
        for row_index, (method, style) in enumerate(study.get_styles(methods).items()):
            mean, se, _ = means[method].loc[scenario]
            points = mean + np.array([-2, 0, 2]) * np.nan_to_num(se)
            points = points.clip(0, 1) if is_coverage else np.exp(points)
            ax.plot(points, [row_index] * 3, **style.to_kwargs(markevery=[1]))
        plots.set_row_labels(ax, study.get_labels(methods))
        if is_coverage:
            ax.axvline(study.level, color=TEXT_COLOR, linestyle="--", linewidth=1)
            plots.set_percent_ticks(ax.xaxis)
        else:
            ax.set_xscale("log")
            plots.set_log_ticks(ax.xaxis)
    metric_name = capitalize_first(format_metric_name(metric, study.level))
    xlabel = metric_name if is_coverage else f"{metric_name} (log scale; lower is better)"
    plots.set_figure_labels(figure, xlabel)
    statistic = "mean" if is_coverage else "geometric mean"
    caption = f"{metric_name}: {statistic} ± 2 standard errors.{describe_failures(study, methods)}"
    yield FigureBlock(f"dots-{metric}", caption, figure)


def describe_failures(study: StudyResults, methods: list[str]) -> str:
    """Return a sentence for the caption of a figure that omits failed fits, if there are any."""
    failed = study.fits.loc[study.fits["error"].notna(), "method"].unique()
    labels = study.get_labels(method for method in methods if method in failed)
    if not labels:
        return ""
    return f" Failed fits are left out, which may flatter {join_with_conjunction(labels)}."


def _choose_column_count(study: StudyResults, panel_count: int) -> int:
    """Use one column per level of the last varying factor if it has three or four levels."""
    level_count = len(study.factors[study.varying_factors[-1]]) if study.varying_factors else 1
    if level_count in (3, 4):
        return level_count
    return 3 if panel_count == 9 else 4


def plot_nested_loop(study: StudyResults, metric: str) -> Iterator[Block]:
    """Yield a figure with all scenarios on the x axis, above a step plot of each factor."""
    methods = study.get_methods_with_metric(metric)
    if not methods or not study.varying_factors:
        return
    label = capitalize_first(format_metric_name(metric, study.level))
    is_coverage = metric == "coverage"
    scores = study.scores(metric) if is_coverage else study.compute_log_scores(metric)
    if not is_coverage and len(methods) > 1:
        scores = scores.sub(scores[methods[0]], axis=0)
        label = f"{label} ÷ that of {study.get_label(methods[0])}"
    means = scores.groupby(level="scenario").mean().reindex(study.scenarios.index)
    heights = [3.2, 0.42 * len(study.varying_factors)]
    figure, axes = plots.create_grid(2, 1, sum(heights) / 2, sharex=True, height_ratios=heights)
    figure.set_figwidth(MAX_FIGURE_WIDTH)
    metric_ax, factor_ax = axes.flat
    edges = np.arange(len(means) + 1)
    for method, style in study.get_styles(methods).items():
        values = means[method] if is_coverage else np.exp(means[method])
        metric_ax.stairs(values, edges, baseline=None, color=style.color, linewidth=1.2)
    if is_coverage:
        metric_ax.axhline(study.level, color=TEXT_COLOR, linestyle="--", linewidth=1)
        plots.set_percent_ticks(metric_ax.yaxis)
    else:
        metric_ax.set_yscale("log")
        plots.set_log_ticks(metric_ax.yaxis)
    metric_ax.set_ylabel(to_single_line(label, 48))

    outer_levels = study.scenarios[study.varying_factors[0]]
    counts = outer_levels.value_counts(sort=False)
    ends = counts.cumsum().to_numpy()
    tick_labels = [to_single_line(level, 14) for level in counts.index]
    metric_ax.set_xticks([0, *ends], [])
    metric_ax.set_xticks(ends - counts.to_numpy() / 2, tick_labels, minor=True)
    metric_ax.tick_params(axis="x", which="minor", length=0, labelbottom=True)
    metric_ax.set_xlim(0, len(means))
    _draw_factor_steps(factor_ax, study)
    plots.add_legend(figure, study.get_styles(methods))
    caption = (
        f"{label} in all {len(means)} scenarios, as a nested loop plot. Each step is one "
        "scenario, and the grey lines step through each factor's levels in the order listed."
        f"{describe_failures(study, methods)}"
    )
    yield FigureBlock(f"nested-{metric}", caption, figure)


def _draw_factor_steps(ax: Axes, study: StudyResults) -> None:
    for row_index, factor in enumerate(study.varying_factors):
        levels = study.factors[factor]
        heights = study.scenarios[factor].map(levels.index) / (len(levels) - 1)
        ax.stairs(0.4 * heights - row_index, baseline=None, color=MUTED_COLOR)
        ax.text(0, 0.5 - row_index, to_single_line(f"{factor}: {', '.join(levels)}", 130), size=8)
    ax.set_ylim(0.9 - len(study.varying_factors), 0.85)
    ax.set_axis_off()
