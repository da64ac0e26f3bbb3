"""The slope efficiency of each method relative to OLS, compared with asymptotic theory."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from hetreg.report.efficiency import get_efficiencies, select_largest_n
from hetreg.report.paired import ALPHA, Estimate
from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import (
    Block,
    FigureBlock,
    TableBlock,
    render_note,
    render_paragraph,
)
from hetreg.report.rendering.formatting import (
    format_estimate,
    format_number,
    join_with_conjunction,
    prevent_line_breaks,
)
from hetreg.report.rendering.style import MUTED_COLOR, TEXT_COLOR
from hetreg.report.results import StudyResults
from hetreg.utils.formatting import format_count


def compare_with_theory(study: StudyResults) -> Iterator[Block]:
    """Yield a summary, a figure and a table of the measured and asymptotic efficiencies."""
    efficiencies = {
        method: table
        for method in study.methods
        if (table := get_efficiencies(study, method))["mean"].notna().any()
    }
    if not efficiencies:
        yield render_note("No method has slopes whose efficiency could be measured.")
        return
    theory = next(iter(efficiencies.values()))["theory"]
    if cqr_method := study.find_method("CQR"):
        yield from _describe_agreement(study, cqr_method)
    yield _plot_efficiencies(study, efficiencies, theory)
    columns: dict[object, object] = {
        "Scenario": list(study.scenario_labels.values()),
        "CQR in theory": theory.map(format_number),
    }
    for method, table in efficiencies.items():
        estimates = list(map(format_estimate, table["mean"], table["se"]))
        columns[study.format_method_cell(method)] = estimates
    data = pd.concat(efficiencies, names=["method"]).reset_index()
    data = data.rename(columns={"mean": "efficiency", "se": "mcse", "n": "n_ok"})
    caption = "Efficiency relative to OLS ± its standard error. Above 1, it outperforms OLS."
    yield TableBlock("efficiency", caption, pd.DataFrame(columns), data)


def _describe_agreement(study: StudyResults, cqr_method: str) -> Iterator[Block]:
    """Test each scenario with the largest n against theory, with a Bonferroni correction."""
    efficiencies = get_efficiencies(study, cqr_method, select_largest_n(study))
    efficiencies = efficiencies.replace(np.inf, np.nan).dropna()
    if efficiencies.empty:
        return
    deviations = []
    for scenario, (mean, se, replication_count, theory) in efficiencies.iterrows():
        log_efficiency = Estimate(np.log(mean), se / mean, replication_count - 1)
        lower, upper = np.exp(log_efficiency.compute_confidence_interval(ALPHA / len(efficiencies)))
        if not lower <= theory <= upper:
            measured = prevent_line_breaks(format_estimate(mean, se))
            label = study.scenario_labels[scenario]
            deviations.append(f"{label} ({measured} against {format_number(theory)})")
    text = (
        f"At the largest n, {study.get_label(cqr_method)} is within Monte Carlo error of the "
        f"theory in {len(efficiencies) - len(deviations)} of "
        f"{format_count(len(efficiencies), 'scenario')}."
    )
    if deviations:
        text += f" It differs significantly at {join_with_conjunction(deviations)}."
    yield render_paragraph(text)


def _plot_efficiencies(
    study: StudyResults, efficiencies: dict[str, pd.DataFrame], theory: pd.Series
) -> FigureBlock:
    """Plot one row per error distribution, and one panel per combination of the other factors."""
    panel_factors = [factor for factor in study.varying_factors if factor != "errors"]
    groups = [((), study.scenarios)]
    if panel_factors:
        groups = list(study.scenarios.groupby(panel_factors, sort=False))
    distributions = study.factors.get("errors", ["all"])
    row_height = 0.4 + len(distributions) * (0.15 + 0.11 * len(efficiencies))
    figure, axes = plots.create_panels(len(groups), 3, row_height, sharex=True)
    for ax, (levels, scenarios) in zip(axes, groups, strict=True):
        plots.set_title(ax, ", ".join(map("{} = {}".format, panel_factors, levels)))
        positions = np.arange(len(scenarios))
        ax.axvline(1, color=MUTED_COLOR, linewidth=1)
        ax.vlines(theory[scenarios.index], positions - 0.4, positions + 0.4, color=TEXT_COLOR)
        for index, (method, table) in enumerate(efficiencies.items()):
            mean, se = table.loc[scenarios.index, ["mean", "se"]].to_numpy().T
            # ± 2 standard errors on the log scale.
            error_lengths = np.abs(mean * np.exp(np.outer([-2, 2], se / mean)) - mean)
            offset = 0.6 * ((index + 0.5) / len(efficiencies) - 0.5)
            line_kwargs = study.results.method_styles[method].to_kwargs(linestyle="none")
            ax.errorbar(mean, positions + offset, xerr=error_lengths, **line_kwargs)
        plots.set_row_labels(ax, distributions)
        ax.set_xscale("log")
        plots.set_log_ticks(ax.xaxis)
    theory_handle = Line2D(
        [], [], color=TEXT_COLOR, marker="|", markersize=12, ls="", label="CQR in theory"
    )
    plots.add_legend(figure, study.get_styles(efficiencies), [theory_handle])
    plots.set_figure_labels(figure, "Efficiency relative to OLS (log scale; higher is better)")
    caption = "Slope efficiency ± 2 standard errors, and its asymptote for equally weighted CQR."
    return FigureBlock("efficiency", caption, figure)
