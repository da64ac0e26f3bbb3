"""The performance of estimates of a generator's parameters (Morris, White and Crowther 2019)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr, stdtr

from hetreg.report.paired import ALPHA, FAILURE_PENALTY_FACTOR, FAILURE_RULE
from hetreg.report.rendering.blocks import (
    MAX_DISPLAYED_ROWS,
    Block,
    TableBlock,
    TableCell,
    render_heading,
    render_note,
)
from hetreg.report.rendering.formatting import (
    MISSING,
    format_estimate,
    format_level,
    format_percent,
    join_with_conjunction,
    prevent_line_breaks,
    split_estimate,
)
from hetreg.report.rendering.templating import SECTION_MACROS
from hetreg.report.results import StudyResults
from hetreg.report.sections.performance_plots import (
    FRACTION_MEASURES,
    MEASURE_NAMES,
    plot_lollipops,
    plot_zips,
)
from hetreg.report.sections.rankings import COVERAGE_TOLERANCE, list_labels

MAX_PLOTTED_ESTIMANDS = 4


def summarize_estimands(study: StudyResults) -> Iterator[Block]:
    """Yield the conclusions on the first estimands, and the lollipop plot of the first one."""
    for estimand in study.estimands[:MAX_PLOTTED_ESTIMANDS]:
        rows = _select_estimand(study, estimand)
        sentences = [
            *_describe_mse(study, rows),
            *_describe_bias(study, rows),
            *_describe_coverage(study, rows),
        ]
        yield SECTION_MACROS.labeled_paragraph(f"Estimates of {estimand}", " ".join(sentences))
    for estimand in study.estimands[:1]:
        yield plot_lollipops(study, estimand, f"result-{study.name}-lollipop-{estimand}")


def describe_performance(study: StudyResults) -> Iterator[Block]:
    """Yield the table of performance measures and the plots of each of the first estimands."""
    for index, estimand in enumerate(study.estimands[:MAX_PLOTTED_ESTIMANDS]):
        yield render_heading(f"Estimates of {estimand}")
        yield _tabulate_performance(study, [estimand], f"performance-{estimand}")
        if index:  # the summary has the first
            yield plot_lollipops(study, estimand, f"lollipop-{estimand}")
        yield from plot_zips(study, estimand)
    if others := study.estimands[MAX_PLOTTED_ESTIMANDS:]:
        yield render_heading("Estimates of the other parameters")
        yield _tabulate_performance(study, others, "performance")
    estimating_methods = set(study.performance["method"])
    if study.estimands and (absent := [m for m in study.methods if m not in estimating_methods]):
        labels = join_with_conjunction(study.get_labels(absent), "or")
        yield render_note(f"There are no estimates from {labels}.")


def _select_estimand(study: StudyResults, estimand: str) -> pd.DataFrame:
    return study.performance[study.performance["estimand"] == estimand]


def _tabulate_performance(study: StudyResults, estimands: list[str], name: str) -> TableBlock:
    data = study.performance[study.performance["estimand"].isin(estimands)]
    is_low = data.index.isin(_select_undercoverage(study, data).index)
    keys = ["estimand", "scenario", "method"]
    cells = data.assign(cell=list(map(_format_cell, data.itertuples(), is_low)))
    table = cells.pivot(index=keys, columns="metric", values="cell")
    order = pd.MultiIndex.from_product(
        [estimands, study.scenarios.index, study.methods], names=keys
    )
    table = table.loc[order[order.isin(table.index)]]
    failure_counts = data.groupby(keys)["n_failed"].max().loc[table.index]
    index = table.index.to_frame()
    columns = {"Estimand": index["estimand"]} if len(estimands) > 1 else {}
    if len(study.scenarios) > 1:
        columns["Scenario"] = index["scenario"].map(study.scenario_labels)
    columns["Method"] = index["method"].map(study.format_method_cell)
    text_column_count = len(columns)
    columns |= {
        header: table[measure].fillna(MISSING)
        for measure, header in MEASURE_NAMES.items()
        if measure in table
    }
    if failure_counts.any():
        columns["Failed"] = failure_counts.astype(int)
    level = study.config["confidence_level"]
    caption = (
        "Performance measures ± their Monte Carlo standard errors, after Morris, White and "
        f"Crowther (2019), over the fits that succeeded. Coverage is that of the "
        f"{format_level(level)} confidence interval, shaded if significantly too low. Rejection is "
        f"of the hypothesis that the parameter is 0, at {format_level(1 - level)}."
    )
    data = data[[*keys, "metric", "estimate", "mcse", "n_ok", "n_failed"]]
    return TableBlock(
        name,
        caption,
        pd.DataFrame(columns),
        data,
        text_column_count=text_column_count,
        max_expanded_rows=MAX_DISPLAYED_ROWS,
    )


def _format_cell(row: pd.Series, has_undercoverage: bool) -> TableCell:
    value, error = split_estimate(row.estimate, row.mcse, row.metric in FRACTION_MEASURES)
    return TableCell(value, "undercoverage" if has_undercoverage else "", subtext=error)


def _select_undercoverage(study: StudyResults, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the coverages that an exact binomial test finds too low (Bonferroni-adjusted)."""
    level = study.config["confidence_level"]
    rows = rows[rows["metric"] == "ci_coverage"].dropna(subset="estimate")
    counts = rows["n_ok"].to_numpy(int)
    p_values = bdtr(np.round(rows["estimate"].to_numpy() * counts), counts, level)
    return rows[(p_values * len(rows) < ALPHA) & (rows["estimate"] < level - COVERAGE_TOLERANCE)]


def _describe_mse(study: StudyResults, rows: pd.DataFrame) -> Iterator[str]:
    rows = rows[rows["metric"] == "mse"]
    rows = rows.assign(failure_rate=rows["n_failed"] / (rows["n_ok"] + rows["n_failed"]))
    estimates = study.estimates[study.estimates["estimand"].isin(rows["estimand"])]
    squared_errors = (estimates["estimate"] - estimates["truth"]) ** 2
    penalties = FAILURE_PENALTY_FACTOR * squared_errors.groupby(estimates["scenario"]).max()
    increases = rows["failure_rate"] * (rows["scenario"].map(penalties) - rows["estimate"])
    ordered = rows.assign(mse=rows["estimate"] + increases).dropna(subset="mse").sort_values("mse")
    counts = ordered.drop_duplicates("scenario")["method"].value_counts()
    if rows["method"].nunique() > 1 and len(counts):
        scope = ""
        if len(study.scenarios) > 1:
            scope = f" in {counts.iloc[0]} of {counts.sum()} scenarios"
        leaders = study.get_labels(counts.index[counts == counts.max()])
        verb = "has" if len(leaders) == 1 else "each have"
        yield f"{list_labels(leaders)} {verb} the lowest estimated MSE{scope}."
    if rows["method"].nunique() > 1 and (
        failing := study.get_labels(rows.loc[rows["failure_rate"] > 0, "method"].unique())
    ):
        yield f"That comparison includes the failed fits of {list_labels(failing)}. {FAILURE_RULE}"


def _describe_bias(study: StudyResults, rows: pd.DataFrame) -> Iterator[str]:
    rows = rows[rows["metric"] == "bias"].dropna(subset="mcse")
    p_values = 2 * stdtr(rows["n_ok"] - 1, -(rows["estimate"] / rows["mcse"]).abs())
    biased = rows[p_values * len(rows) < ALPHA]
    if len(biased):
        worst = biased.loc[biased["estimate"].abs().idxmax()]
        bias = prevent_line_breaks(format_estimate(worst["estimate"], worst["mcse"]))
        methods = list_labels(study.get_labels(biased["method"].unique()))
        source = _format_method_and_scenario(study, worst)
        yield f"Bias is significant for {methods}; the largest is {bias}{source}."
    elif len(rows):
        yield "No bias is significant with these replications."


def _describe_coverage(study: StudyResults, rows: pd.DataFrame) -> Iterator[str]:
    subject = f"{format_level(study.config['confidence_level'])} confidence interval"
    if len(low := _select_undercoverage(study, rows)):
        worst = low.loc[low["estimate"].idxmin()]
        coverage = prevent_line_breaks(format_percent(worst["estimate"], worst["mcse"]))
        methods = list_labels(study.get_labels(low["method"].unique()))
        yield (
            f"The {subject} undercovers for {methods}; the lowest coverage is "
            f"{coverage}{_format_method_and_scenario(study, worst)}."
        )
    elif (rows["metric"] == "ci_coverage").any():
        yield f"No {subject} undercovers significantly."


def _format_method_and_scenario(study: StudyResults, row: pd.Series) -> str:
    scenario = f" at {study.scenario_labels[row['scenario']]}" if len(study.scenarios) > 1 else ""
    return f", for {study.get_label(row['method'])}{scenario}"
