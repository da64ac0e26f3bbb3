"""Tables of estimates and paired differences by scenario."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from hetreg.report.designs import get_design
from hetreg.report.metric_descriptions import METRIC_DESCRIPTIONS, format_metric_name
from hetreg.report.paired import FAILURE_RULE, paired_differences, summarize_pairwise_tests
from hetreg.report.rendering.blocks import Block, TableBlock, TableCell
from hetreg.report.rendering.formatting import (
    MISSING,
    capitalize_first,
    format_estimate,
    format_number,
    format_p_value,
    split_estimate,
)
from hetreg.report.results import StudyResults
from hetreg.utils.formatting import format_count

MAX_METHOD_COLUMNS = 8
MAX_HEADER_LENGTH = 80
MAX_EXPANDED_METRICS = 6


def tabulate_metric(study: StudyResults, metric: str, collapsed: bool = False) -> Iterator[Block]:
    """Yield a table of `metric` by scenario and method, including the true interval if known."""
    methods = study.get_methods_with_metric(metric)
    if not methods:
        return
    is_builtin = metric in METRIC_DESCRIPTIONS
    name = capitalize_first(format_metric_name(metric, study.level)) if is_builtin else metric
    caption = f"{name}: mean ± standard error."
    css_classes = {}
    if is_builtin and METRIC_DESCRIPTIONS[metric].is_loss and len(methods) > 1:
        caption += (
            " Grey is significantly worse than some other method, and shaded is better than all "
            "others."
        )
        if study.fits["error"].notna().any():
            caption += f" Means omit failed fits, but these tests do not. {FAILURE_RULE}"
        tests = summarize_pairwise_tests(study.compute_losses(metric), study.overlap)
        for row in tests.itertuples():
            if row.is_winner or row.is_dominated:
                css_classes[row.scenario, row.method] = "winner" if row.is_winner else "dominated"

    summary = study.get_metric_summary(metric).dropna(subset="estimate")
    cells = {
        key: _format_estimate_cell(metric, row, css_classes.get(key, ""))
        for key, row in summary.iterrows()
    }
    scenarios = [
        scenario
        for scenario in study.scenarios.index
        if any((scenario, method) in cells for method in methods)
    ]
    columns = {
        study.format_method_cell(method): [
            cells.get((scenario, method), MISSING) for scenario in scenarios
        ]
        for method in methods
    }
    true_values = study.get_metric_summary(f"true_{metric}").groupby("scenario")["estimate"].mean()
    if len(true_values):
        columns[TableCell("true interval")] = list(
            true_values.reindex(scenarios).map(format_number)
        )

    table = pd.DataFrame(columns, [study.scenario_labels[scenario] for scenario in scenarios])
    column_groups: list[tuple[str, int]] = []
    header_length = sum(len(str(header)) for header in columns)
    is_wide = len(columns) > MAX_METHOD_COLUMNS or header_length > MAX_HEADER_LENGTH
    if is_wide and len(scenarios) <= max(len(columns), MAX_METHOD_COLUMNS):
        # Method names do not wrap, so many method columns would overflow the page.
        table, column_groups = _transpose_table(table)
    else:
        table = table.reset_index(names="Scenario" if study.is_simulation else "Table")
    data = summary.reset_index()[["scenario", "method", "estimate", "mcse", "n_ok", "n_failed"]]
    name = metric if is_builtin else f"metric-{metric}"
    yield TableBlock(name, caption, table, data, collapsed=collapsed, column_groups=column_groups)


def tabulate_user_metrics(study: StudyResults) -> Iterator[Block]:
    """Yield a table of each of the study's own metrics, unranked as their direction is unknown."""
    metrics = [name for name in study.user_metrics if name.partition(".")[0] not in study.estimands]
    if get_design(study.config):  # its page has a section on the goodness of fit
        metrics = [name for name in metrics if name.partition(".")[0] != "train"]
    for index, metric in enumerate(metrics):
        yield from tabulate_metric(study, metric, collapsed=index >= MAX_EXPANDED_METRICS)


def _transpose_table(table: pd.DataFrame) -> tuple[pd.DataFrame, list[tuple[str, int]]]:
    """Make the scenarios columns, headed by their last factor and grouped by the other factors."""
    prefixes, _, headers = zip(*(label.rpartition(", ") for label in table.index), strict=True)
    transposed = table.T.reset_index().set_axis(["Method", *headers], axis=1)
    if not any(prefixes):
        return transposed, []
    groups = [(prefix, len(list(members))) for prefix, members in groupby(prefixes)]
    return transposed, [("", 1), *groups]


def _format_estimate_cell(metric: str, row: pd.Series, css_class: str) -> TableCell:
    """Format a summary row as a cell with the standard error below the estimate."""
    value, error = split_estimate(row["estimate"], row["mcse"], is_fraction=metric == "coverage")
    failures = f" ({row['n_failed']:,.0f} failed)" if row["n_failed"] else ""
    return TableCell(value, css_class, subtext=(error + failures).strip())


def tabulate_paired_differences(study: StudyResults, metric: str) -> Iterator[Block]:
    """Yield a table that compares every pair of methods in every scenario."""
    methods = study.get_methods_with_metric(metric)
    differences = paired_differences(study.scores(metric)[methods], study.overlap)
    log_ratios = paired_differences(study.compute_losses(metric)[methods], study.overlap)
    data = differences[["scenario", "first", "second", "n", "difference", "se"]].assign(
        log_ratio=log_ratios["difference"],
        log_ratio_se=log_ratios["se"],
        **log_ratios[["p_holm", "first_failures", "second_failures", "better"]],
    )[(differences["n"] > 0) | log_ratios["decided"]]
    if data.empty:
        return
    ratio = np.exp(data["log_ratio"])
    labels = study.results.method_labels
    columns = {
        "Scenario": data["scenario"].map(study.scenario_labels),
        "First": data["first"].map(labels),
        "Second": data["second"].map(labels),
        "Better": data["better"].map(labels).fillna("undecided"),
        "Pairs": data["n"],
        "First − second": list(map(format_estimate, data["difference"], data["se"])),
        "First ÷ second": list(map(format_estimate, ratio, ratio * data["log_ratio_se"])),
        "Adjusted p": data["p_holm"].map(format_p_value),
    }
    failure_counts = data[["first_failures", "second_failures"]]
    if failure_counts.any(axis=None):
        columns["Failures"] = [f"{first} : {second}" for first, second in failure_counts.to_numpy()]
    caption = (
        f"Paired differences in {format_metric_name(metric, study.level)}. The test is on the log "
        f"ratio, with Holm's adjustment for {format_count(len(data), 'comparison')}."
    )
    if "Failures" in columns:
        caption += f" The ratio includes failed fits. {FAILURE_RULE}"
    table = pd.DataFrame(columns)
    yield TableBlock(f"paired-{metric}", caption, table, data, text_column_count=4, collapsed=True)


def tabulate_all_metrics(study: StudyResults) -> Iterator[Block]:
    """Yield a table of every metric at every level, with counts of successful and failed fits."""
    data = study.summary[study.summary["metric"].isin([*METRIC_DESCRIPTIONS, *study.user_metrics])]
    metric_names = [
        capitalize_first(format_metric_name(metric, level))
        if metric in METRIC_DESCRIPTIONS
        else metric
        for metric, level in zip(data["metric"], data["level"], strict=True)
    ]
    columns = {
        "Scenario": data["scenario"].map(study.scenario_labels),
        "Method": data["method"].map(study.results.method_labels),
        "Measure": metric_names,
        "Estimate": list(map(format_estimate, data["estimate"], data["mcse"])),
        "Successful fits": data["n_ok"].astype(int),
        "Failed": data["n_failed"].astype(int),
    }
    caption = "Every measure at every level: mean ± standard error, and the number of fits."
    data = data[["scenario", "method", "level", "metric", "estimate", "mcse", "n_ok", "n_failed"]]
    table = pd.DataFrame(columns)
    yield TableBlock("all", caption, table, data, text_column_count=3, collapsed=True)
