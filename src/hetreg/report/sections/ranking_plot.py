"""The key figure of a study: each method's score relative to the best, and its coverage."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hetreg.report.metric_descriptions import METRIC_DESCRIPTIONS, format_metric_name
from hetreg.report.paired import ALPHA, FAILURE_RULE
from hetreg.report.ranking import compute_ranking_alpha
from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import FigureBlock
from hetreg.report.rendering.formatting import capitalize_first
from hetreg.report.rendering.style import TEXT_COLOR
from hetreg.report.results import StudyResults


def plot_ranking(study: StudyResults, metric: str, ranking: pd.DataFrame, name: str) -> FigureBlock:
    """Plot `ranking`, with a panel of coverage if `metric` scores an interval."""
    has_coverage = METRIC_DESCRIPTIONS[metric].depends_on_level
    figure, axes = plots.create_panels(1 + has_coverage, 2, 0.22 * len(ranking))
    metric_name = capitalize_first(format_metric_name(metric, study.level))
    plots.set_title(axes[0], f"{metric_name} ÷ the best", 48)
    _draw_ratios(axes[0], study, ranking)
    if has_coverage:
        _draw_coverages(axes[1], study, list(ranking.index))
    for ax in axes:
        plots.set_row_labels(ax, study.get_labels(ranking.index))
    caption = (
        f"{metric_name} as a multiple of the best method's (log scale; lower is better)"
        f"{', and coverage' if has_coverage else ''}. A confidence interval that crosses the "
        "dashed line does not differ significantly from it, after adjusting for the number of "
        "methods."
    )
    if ranking["failure_rate"].any():
        caption += f" {FAILURE_RULE}"
    return FigureBlock(name, caption, figure)


def _draw_ratios(ax: Axes, study: StudyResults, ranking: pd.DataFrame) -> None:
    alpha = compute_ranking_alpha(len(ranking))
    largest = max(row.log_ratio.value for row in ranking.itertuples())
    # Crop the intervals, which have no useful bound if there are few replications.
    max_log_ratio = 1.5 * largest + 0.1
    for row_index, row in enumerate(ranking.itertuples()):
        points = [row.log_ratio.value, *row.log_ratio.compute_confidence_interval(alpha)]
        style = study.results.method_styles[row.Index]
        ratios = np.exp(np.clip(points, -50, 50))
        ax.plot(ratios, [row_index] * 3, **style.to_kwargs(markevery=[0]))
    ax.axvline(1, color=TEXT_COLOR, linestyle="--", linewidth=1)
    ax.update_datalim([(0.99, 0), (1.05, 0)])
    ax.set_xscale("log")
    lower, upper = ax.get_xlim()
    ax.set_xlim(max(lower, np.exp(-max_log_ratio / 4)), min(upper, np.exp(max_log_ratio)))
    plots.set_log_ticks(ax.xaxis)


def _draw_coverages(ax: Axes, study: StudyResults, methods: list[str]) -> None:
    for row_index, (method, style) in enumerate(study.get_styles(methods).items()):
        coverage = study.estimate_mean("coverage", method)
        points = [coverage.value, *coverage.compute_confidence_interval(ALPHA / len(methods))]
        ax.plot(np.clip(points, 0, 1), [row_index] * 3, **style.to_kwargs(markevery=[0]))
    plots.set_title(ax, "Coverage")
    ax.axvline(study.level, color=TEXT_COLOR, linestyle="--", linewidth=1)
    plots.set_percent_ticks(ax.xaxis)
