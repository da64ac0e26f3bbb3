"""Forest plots of claims, and the figures beside the answers to the papers' questions."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hetreg.report.conclusions import BASELINE_CLAIMS, Evaluations
from hetreg.report.hypotheses import compare_methods, exclude_levels
from hetreg.report.paper_methods import OLS
from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import FigureBlock
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.style import MAX_FIGURE_WIDTH, MUTED_COLOR, TEXT_COLOR
from hetreg.report.results import StudyResults
from hetreg.report.verdicts import ClaimEvaluation, Verdict

# The color and marker of each verdict
VERDICT_STYLES: dict[Verdict, tuple[str, str]] = {
    "supported": ("#007a5c", "o"),
    "contradicted": ("#c24a00", "X"),
    "undecided": ("#8f6a00", "D"),
    "incomplete": ("#5b6670", ""),
    "not run": ("#5b6670", ""),
}
CLAIMED_RANGE_COLOR = "#e2f2ec"
# Lengths in inches
ROW_HEIGHT, HEADER_HEIGHT, FOOTER_HEIGHT = 0.175, 0.42, 0.36
STATEMENT_LEFT, AXES_LEFT, AXES_WIDTH = 1.15, 4.5, 4.2
SUMMARY_FIGURE_SIZE = (5.7, 2.6)
MAX_LIMIT_RATIO = 2  # a wider confidence interval of a ratio runs off the axis


def plot_claims(evaluations: Sequence[ClaimEvaluation]) -> Figure:
    """Return a forest plot with one panel per claim and one row per hypothesis."""
    heights = [
        HEADER_HEIGHT + FOOTER_HEIGHT + ROW_HEIGHT * len(each.hypotheses)
        if each.estimated
        else HEADER_HEIGHT
        for each in evaluations
    ]
    total_height = top = sum(heights)
    figure = plots.DisplayableFigure(figsize=(MAX_FIGURE_WIDTH, total_height))
    for evaluation, height in zip(evaluations, heights, strict=True):
        claim, verdict = evaluation.claim, evaluation.verdict
        for x, y, text, style in (
            (0, 0.15, verdict, {"color": VERDICT_STYLES[verdict][0], "weight": "bold"}),
            (STATEMENT_LEFT, 0.15, claim.statement, {"weight": "bold"}),
            (STATEMENT_LEFT, 0.32, claim.criterion, {"color": "#5b6670", "size": 8}),
        ):
            figure.text(x / MAX_FIGURE_WIDTH, (top - y) / total_height, text, **style)
        top -= height
        if evaluation.estimated:
            ax = figure.add_axes(
                (
                    AXES_LEFT / MAX_FIGURE_WIDTH,
                    (top + FOOTER_HEIGHT) / total_height,
                    AXES_WIDTH / MAX_FIGURE_WIDTH,
                    ROW_HEIGHT * len(evaluation.hypotheses) / total_height,
                )
            )
            _draw_forest(ax, evaluation)
            _annotate_rows(ax, evaluation)
    return figure


def plot_cqrnn_ratios(evaluations: Evaluations) -> FigureBlock:
    """Plot CQRNN's RMSE over each rival's, with one panel for simulations and one for tables."""
    panels = {
        setting: evaluations[claim]
        for setting, claim in BASELINE_CLAIMS.items()
        if evaluations[claim].estimated
    }
    figure, axes = plots.create_grid(1, len(panels), 1)
    figure.set_size_inches(SUMMARY_FIGURE_SIZE)
    for ax, (setting, evaluation) in zip(axes.flat, panels.items(), strict=True):
        _draw_forest(ax, evaluation)
        plots.set_row_labels(ax, [part.baseline_label for part in evaluation.hypotheses])
        plots.set_title(ax, setting)
    caption = "Tuned CQRNN's RMSE ÷ each rival's. It wins if the interval is in the shaded range."
    return FigureBlock("cqrnn-ratios", caption, figure)


def plot_ratios_to_ols(study: StudyResults) -> FigureBlock:
    """Plot each method's RMSE over that of OLS by sample size, for both measures of accuracy."""
    ols, sizes = OLS.find_method(study), sorted(study.factors["n"], key=int)
    heteroscedastic = exclude_levels(study, "pattern", "constant")
    styles = study.get_styles([method for method in study.methods if method != ols])
    figure, axes = plots.create_grid(1, 2, 1, sharey=True)
    figure.set_size_inches(SUMMARY_FIGURE_SIZE)
    titles = {"rmse_true": "Against the truth", "rmse": "Against observed y"}
    for ax, (metric, title) in zip(axes.flat, titles.items(), strict=True):
        ax.axhline(1, color=TEXT_COLOR, linestyle="--", linewidth=1)
        for method, style in styles.items():
            estimates = [
                compare_methods(study, metric, method, ols, heteroscedastic | {"n": [n]}).estimate
                for n in sizes
            ]
            ratios, errors = np.transpose([estimate.to_ratio() for estimate in estimates])
            ax.errorbar(range(len(sizes)), ratios, 2 * errors, **style.to_kwargs(linewidth=1.1))
        ax.set_xticks(range(len(sizes)), [f"n = {n}" for n in sizes])
        ax.set_xlim(-0.35, len(sizes) - 0.65)
        ax.set_yscale("log")
        plots.set_log_ticks(ax.yaxis)
        plots.set_title(ax, title)
    handles = [
        axes[0, 0].plot([], [], **style.to_kwargs(label=to_single_line(style.label, 24)))[0]
        for style in styles.values()
    ]
    figure.legend(handles=handles, loc="outside right center", fontsize=8, handlelength=1.2)
    caption = "RMSE ÷ that of OLS under heteroscedastic noise, ± 2 standard errors."
    return FigureBlock("ratios-to-ols", caption, figure)


def _draw_forest(ax: Axes, evaluation: ClaimEvaluation) -> None:
    """Draw each hypothesis's confidence interval over its claimed range."""
    scale = evaluation.hypotheses[0].scale
    if scale == "log":
        ax.set_xscale("log")
        plots.set_log_ticks(ax.xaxis)
    elif scale == "fraction":
        plots.set_percent_ticks(ax.xaxis)
    x_limits = _compute_axis_limits(evaluation)
    for row, (hypothesis, verdict) in enumerate(evaluation.evidence):
        left, right = np.clip([hypothesis.lower, hypothesis.upper], *x_limits)
        ax.barh(row, right - left, 1, left, color=CLAIMED_RANGE_COLOR, zorder=0)
        if hypothesis.has_estimate:
            color, marker = VERDICT_STYLES[verdict]
            limits = np.clip(hypothesis.compute_limits(evaluation.alpha), *x_limits)
            ax.plot(limits, [row, row], color=color)
            ax.plot(hypothesis.get_value_and_se()[0], row, color=color, marker=marker)
    if scale != "fraction":
        ax.axvline(1, color=MUTED_COLOR, linewidth=1, zorder=1)
    ax.set(xlim=x_limits, ylim=(len(evaluation.hypotheses) - 0.5, -0.5), yticks=[])
    ax.spines["left"].set_visible(False)


def _annotate_rows(ax: Axes, evaluation: ClaimEvaluation) -> None:
    style: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center", "size": 8}
    for row, hypothesis in enumerate(evaluation.hypotheses):
        estimate = hypothesis.format_estimate() if hypothesis.has_estimate else "not run"
        ax.text(-0.02, row, to_single_line(hypothesis.label, 60), ha="right", **style)
        ax.text(1.03, row, estimate, **style)


def _compute_axis_limits(evaluation: ClaimEvaluation) -> tuple[float, float]:
    """Span the estimates, their confidence limits and the finite ends of the claimed ranges."""
    is_log = evaluation.hypotheses[0].scale == "log"
    points = list(chain.from_iterable((part.lower, part.upper) for part in evaluation.hypotheses))
    for part in evaluation.estimated:
        value, _ = part.get_value_and_se()
        limits = part.compute_limits(evaluation.alpha)
        points += [value, *np.clip(limits, value / MAX_LIMIT_RATIO, value * MAX_LIMIT_RATIO)]
    finite = np.array(points)[np.isfinite(points)]
    padded = plots.compute_padded_limits(*(np.log(finite) if is_log else finite))
    return tuple(np.exp(padded)) if is_log else padded
