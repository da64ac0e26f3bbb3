"""Conditional coverage by decile of the first predictor, or of the prediction for real data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import Block, FigureBlock
from hetreg.report.rendering.formatting import format_level
from hetreg.report.rendering.style import TEXT_COLOR
from hetreg.report.results import StudyResults, format_factor_level

MAX_METHODS_PER_PANEL = 7
LINE_STYLES = ("-", ":", "--", "-.")


def plot_conditional_coverage(study: StudyResults, factor: str | None = None) -> Iterator[Block]:
    """Yield a figure of coverage by decile, for each method and each level of `factor`.

    If the study has no such factor, its first varying factor is used.
    """
    methods = study.get_methods_with_metric("coverage")
    if not methods:
        return
    if factor not in study.factors:
        factor = next(iter(study.varying_factors), None)
    levels = study.factors[factor] if factor else [study.name]
    curves = _compute_coverage_curves(study, factor)

    # Either each method has a panel with one line per level, or each level has one per method.
    facet_by_method = len(levels) == 1 or (
        len(methods) > MAX_METHODS_PER_PANEL and len(levels) <= len(LINE_STYLES)
    )
    has_error_bands = facet_by_method or study.is_simulation
    line_styles = dict(zip(levels[::-1], LINE_STYLES, strict=False))
    facets = methods if facet_by_method else levels
    max_columns = 5 if len(facets) > 12 else 4 if facet_by_method else 3
    figure, axes = plots.create_panels(len(facets), max_columns, 1.75, sharex=True, sharey=True)
    for ax, facet in zip(axes, facets, strict=True):
        title = (
            study.get_label(facet) if facet_by_method else format_factor_level(factor or "", facet)
        )
        plots.set_title(ax, title, 20)
        ax.axhline(study.level, color=TEXT_COLOR, linestyle="--", linewidth=0.8)
        plots.set_percent_ticks(ax.yaxis)
        ax.set_xticks([1, 4, 7, 10])
    for (level, method), curve in curves.dropna(subset="mean").groupby(["group", "method"]):
        ax = axes[facets.index(method if facet_by_method else level)]
        style = study.results.method_styles[method]
        deciles = curve.index.get_level_values("bin") + 1
        line_style = line_styles[level] if facet_by_method else "-"
        line_kwargs = style.to_kwargs(markersize=3, linewidth=1.2, linestyle=line_style)
        ax.plot(deciles, curve["mean"], **line_kwargs)
        if has_error_bands:
            lower = (curve["mean"] - 2 * curve["se"]).clip(0, 1)
            upper = (curve["mean"] + 2 * curve["se"]).clip(0, 1)
            ax.fill_between(deciles, lower, upper, color=style.color, alpha=0.13, linewidth=0)
    if not facet_by_method:
        plots.add_legend(figure, study.get_styles(methods))
    elif len(levels) > 1:
        handles = [
            Line2D([], [], color=TEXT_COLOR, ls=line_styles[level], label=f"{factor}: {level}")
            for level in levels
        ]
        plots.add_legend(figure, {}, handles)

    covariate = "first predictor" if study.is_simulation else "prediction"
    plots.set_figure_labels(figure, f"Decile of the {covariate}", "Coverage")
    averaging = ", averaged over the other factors" if set(study.varying_factors) - {factor} else ""
    shading = " Shading is ± 2 standard errors." if has_error_bands else ""
    caption = (
        f"Coverage of the {format_level(study.level)} interval along the {covariate}{averaging}. "
        f"A conditionally calibrated interval follows the dashed line.{shading}"
    )
    yield FigureBlock("coverage-along", caption, figure)


def _compute_coverage_curves(study: StudyResults, factor: str | None) -> pd.DataFrame:
    """Return the `mean` and `se` of coverage by factor level (`group`), method and decile `bin`."""
    rows = study.conditional_coverage
    rows = rows.assign(group=rows[factor] if factor else study.name, variance=rows["mcse"] ** 2)
    groups = rows.groupby(["group", "method", "bin"])
    se = np.sqrt(groups["variance"].sum(min_count=1)) / groups["coverage"].count()
    return pd.DataFrame({"mean": groups["coverage"].mean(), "se": se})
