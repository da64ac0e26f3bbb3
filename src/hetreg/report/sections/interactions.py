"""Interactions between the method and the design's factors: ANOVA table and interaction plots."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hetreg.report.metric_descriptions import format_metric_name
from hetreg.report.paired import ALPHA, Estimate, compute_scenario_means
from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import (
    Block,
    FigureBlock,
    TableBlock,
    render_note,
    render_paragraph,
)
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.formatting import (
    capitalize_first,
    format_number,
    format_p_value,
    join_with_conjunction,
)
from hetreg.report.results import StudyResults
from hetreg.stats.anova import WITHIN_FACTOR, NotEstimableError, compute_repeated_measures_anova


def tabulate_anova(study: StudyResults, metric: str) -> Iterator[Block]:
    """Yield the strongest interactions and a repeated-measures ANOVA table of the log scores."""
    if not study.is_fully_crossed:
        return
    factors = study.varying_factors
    log_scores = study.compute_log_scores(metric)[study.get_methods_with_metric(metric)]
    if factors:
        levels = study.scenarios.loc[log_scores.index.get_level_values("scenario"), factors]
        log_scores = log_scores.set_axis(pd.MultiIndex.from_frame(levels))
    try:
        effects = compute_repeated_measures_anova(log_scores, factors)
    except NotEstimableError as error:
        yield render_note(f"These results allow no analysis of variance: {error}.")
        return
    is_interaction = effects["within"] & (effects["order"] > 1)
    significant = effects[is_interaction & (effects["p"] < ALPHA / len(effects))]
    if len(significant):
        strongest = join_with_conjunction(
            f"{row.effect.removeprefix(f'{WITHIN_FACTOR} × ')} "
            f"(partial η² = {row.partial_eta2:.2f})"
            for row in significant.nlargest(3, "partial_eta2").itertuples()
        )
        yield render_paragraph(f"The differences between the methods depend most on {strongest}.")
    elif effects["within"].any() and factors:
        yield render_paragraph("No factor has a significant interaction with the method.")

    # Display the main effects and the two-way interactions with the method.
    displayed = effects[effects["order"] <= 1 + effects["within"]]
    columns = {
        "Effect": displayed["effect"],
        "df": [f"{row.df1:,}; {row.df2:,}" for row in displayed.itertuples()],
        "F": displayed["F"].map(format_number),
        "ε": displayed["epsilon"].map("{:.2f}".format).where(displayed["within"], ""),
        "p": displayed["p"].map(format_p_value),
        "Partial η²": displayed["partial_eta2"].map("{:.3f}".format),
        "Generalised η²": displayed["generalised_eta2"].map("{:.3f}".format),
    }
    caption = (
        f"Repeated-measures ANOVA of log {format_metric_name(metric, study.level)}, on the "
        f"{len(log_scores.dropna()):,} datasets that every method fitted. The method is the "
        "within-subject factor. For p, both df are multiplied by the Greenhouse–Geisser ε. The "
        "model has every interaction, and the CSV lists them all."
    )
    yield TableBlock("anova", caption, pd.DataFrame(columns), effects)


def plot_interactions(study: StudyResults, metric: str) -> Iterator[Block]:
    """Yield a figure of `metric` by method and factor level, averaged over the other factors."""
    methods = sorted(study.rank_methods(metric).index, key=study.methods.index)
    factors = study.varying_factors
    if not methods or not factors or not study.is_fully_crossed:
        return
    log_scores = study.compute_log_scores(metric)
    scenario_means = {method: compute_scenario_means(log_scores[method]) for method in methods}
    widths = [len(study.factors[factor]) + 0.5 for factor in factors]
    figure, axes = plots.create_grid(1, len(factors), 3.2, sharey=True, width_ratios=widths)
    for ax, factor in zip(axes.flat, factors, strict=True):
        levels = study.factors[factor]
        scenarios_by_level = [study.select_scenarios({factor: [level]}) for level in levels]
        for index, (method, style) in enumerate(study.get_styles(methods).items()):
            log_means = [
                Estimate.from_means(scenario_means[method].loc[scenarios])
                for scenarios in scenarios_by_level
            ]
            values, standard_errors = np.array([mean.to_ratio() for mean in log_means]).T
            positions = np.arange(len(levels)) + 0.1 * ((index + 0.5) / len(methods) - 0.5)
            ax.errorbar(positions, values, 2 * standard_errors, **style.to_kwargs(linewidth=1.1))
        plots.set_title(ax, factor)
        ax.set_xticks(range(len(levels)), [to_single_line(level, 12) for level in levels])
        if len(levels) > 3 or len(factors) > 4:
            ax.tick_params(axis="x", labelrotation=35, labelrotation_mode="xtick")
        ax.set_yscale("log")
        plots.set_log_ticks(ax.yaxis)
    metric_name = capitalize_first(format_metric_name(metric, study.level))
    axes[0, 0].set_ylabel(metric_name)
    plots.add_legend(figure, study.get_styles(methods))
    caption = (
        f"Interaction plots: {metric_name}, as a geometric mean over the other factors ± 2 "
        "standard errors. On this log scale, parallel lines indicate no interaction."
    )
    yield FigureBlock(f"interactions-{metric}", caption, figure)
