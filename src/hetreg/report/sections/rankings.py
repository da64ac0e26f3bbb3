"""Rankings of the methods over all scenarios of a study."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from hetreg.report.metric_descriptions import METRIC_DESCRIPTIONS, format_metric_name
from hetreg.report.paired import ALPHA, FAILURE_RULE, Estimate, summarize_pairwise_tests
from hetreg.report.ranking import EQUIVALENCE_MARGIN
from hetreg.report.rendering.blocks import Block, TableBlock, TableCell, render_note
from hetreg.report.rendering.formatting import (
    MISSING,
    capitalize_first,
    format_estimate,
    format_number,
    format_percent,
    join_with_conjunction,
    prevent_line_breaks,
)
from hetreg.report.rendering.templating import SECTION_MACROS
from hetreg.report.results import Results, StudyResults
from hetreg.report.sections.ranking_plot import plot_ranking
from hetreg.utils.formatting import format_count

RANKED_METRICS = ("rmse_true", "rmse", "mae", "crps", "interval_score")
COVERAGE_TOLERANCE = 0.01
BOLD_EXPLANATION = f"Bold is the best, or shown to be within {EQUIVALENCE_MARGIN:.0%} of it."
MAX_LISTED_METHODS = 4


def summarize_result(study: StudyResults, metric: str) -> Iterator[Block]:
    """Yield the conclusion of the ranking by `metric` and its figure, given two methods."""
    ranking = study.rank_methods(metric)
    if len(ranking) > 1:
        metric_name = capitalize_first(format_metric_name(metric, study.level))
        yield SECTION_MACROS.labeled_paragraph(metric_name, describe_ranking(study, ranking))
        yield plot_ranking(study, metric, ranking, f"result-{study.name}-{metric}")


def tabulate_ranking(study: StudyResults, metric: str) -> Iterator[Block]:
    """Yield a summary and a table of the ranking by `metric`, and notes on missing results."""
    if not study.get_methods_with_metric(metric):
        return
    metric_name = format_metric_name(metric, study.level)
    ranking = study.rank_methods(metric)
    if ranking.empty:
        yield render_note(f"No method has a result for the {metric_name} in every scenario.")
        return
    yield SECTION_MACROS.labeled_paragraph(
        f"{capitalize_first(metric_name)}, overall", describe_ranking(study, ranking)
    )
    tests = summarize_pairwise_tests(study.compute_losses(metric), study.overlap)
    tests_by_method = tests.groupby("method")
    data = convert_to_ratios(ranking).assign(
        won=tests_by_method["is_winner"].sum(), beaten=tests_by_method["is_dominated"].sum()
    )
    scenario_noun = "scenario" if study.is_simulation else "dataset"
    columns: dict[str, list[Any]] = {
        "Method": list(map(study.format_method_cell, ranking.index)),
        "Ratio to the best": format_ratio_cells(ranking),
        f"{capitalize_first(scenario_noun)}s won": list(data["won"]),
        "Dominated in": list(data["beaten"]),
    }
    caption = (
        f"{capitalize_first(metric_name)} over "
        f"{format_count(tests_by_method.size().max(), scenario_noun)}: geometric mean of the "
        f"paired ratios ± its standard error. {BOLD_EXPLANATION} A method wins a {scenario_noun} "
        "if it beats every other method there, and is dominated if any beats it, "
        "significantly after Holm's adjustment over the whole study."
    )
    if METRIC_DESCRIPTIONS[metric].depends_on_level:
        coverages = [study.estimate_mean("coverage", method) for method in ranking.index]
        columns["Coverage"] = format_coverage_cells(coverages, study.level)
        data[["coverage", "coverage_se"]] = [(mean.value, mean.se) for mean in coverages]
        caption += " A shaded coverage is significantly below the nominal level."
    yield TableBlock(f"ranking-{metric}", caption, pd.DataFrame(columns), data.reset_index())

    methods = study.get_methods_with_metric(metric)
    if unranked := [method for method in methods if method not in ranking.index]:
        yield render_note(
            f"Not ranked, for lack of results in some {scenario_noun}: "
            f"{join_with_conjunction(study.get_labels(unranked))}."
        )


def tabulate_relative_scores(study: StudyResults) -> Iterator[Block]:
    """Yield a table of each method's ratio to the best method, with one column per metric."""
    rankings = {
        capitalize_first(format_metric_name(metric, study.level)): ranking
        for metric in RANKED_METRICS
        if len(ranking := study.rank_methods(metric)) > 1
    }
    caption = "Each score as a multiple of the best method's, over the scenarios where it exists."
    yield from tabulate_rankings("scores", caption, rankings, study.results)


def tabulate_rankings(
    name: str, caption: str, rankings: dict[Any, pd.DataFrame], results: Results
) -> Iterator[Block]:
    """Yield one table with a column per ranking. The keys of `rankings` are the headers."""
    if not rankings:
        return
    columns = {
        header: dict(zip(ranking.index, format_ratio_cells(ranking), strict=True))
        for header, ranking in rankings.items()
    }
    method_cells = {
        method: study.format_method_cell(method)
        for study in results.studies.values()
        for method in study.methods
    }
    table = pd.DataFrame(columns, list(method_cells)).dropna(how="all").fillna(MISSING)
    ratios = {str(header): convert_to_ratios(ranking) for header, ranking in rankings.items()}
    yield TableBlock(
        name,
        f"{caption} Geometric mean ± standard error. {BOLD_EXPLANATION} A dash has no result.",
        table.rename(index=method_cells).reset_index(names="Method"),
        pd.concat(ratios, names=["column"]).reset_index(),
    )


def convert_to_ratios(ranking: pd.DataFrame) -> pd.DataFrame:
    """Convert the output of `rank_methods` to numeric columns for CSV export."""
    rows = [log_ratio.to_ratio() for log_ratio in ranking["log_ratio"]]
    ratios = pd.DataFrame(rows, ranking.index, ["ratio", "ratio_se"])
    ratios["behind_best"] = ranking["is_significantly_worse"]
    return ratios.join(ranking[["status", "failure_rate"]]).rename_axis("method")


def format_ratio_cells(ranking: pd.DataFrame) -> list[TableCell]:
    """Format each method's ratio to the best, above its failure rate if it has failed fits."""
    cells = []
    for row in ranking.itertuples():
        ratio = format_estimate(*row.log_ratio.to_ratio())
        notes = ["too few replications"] if row.status == "undecided" else []
        if row.failure_rate:
            notes.append(f"{format_failure_rate(row.failure_rate)} failed")
        css_class = "emphasized" if row.status in ("best", "equivalent") else ""
        text = "1" if row.status == "best" else ratio
        cells.append(TableCell(text, css_class, subtext="; ".join(notes)))
    return cells


def format_failure_rate(rate: float) -> str:
    return f"{format_number(100 * rate, 2)}% of its fits"


def format_coverage_cells(coverages: list[Estimate], level: float) -> list[TableCell]:
    """Format each coverage, shaded if it is significantly below `level`."""
    return [
        TableCell(
            format_percent(coverage.value, coverage.se),
            "undercoverage" if has_undercoverage(coverage, level, len(coverages)) else "",
        )
        for coverage in coverages
    ]


def has_undercoverage(coverage: Estimate, level: float, comparison_count: int) -> bool:
    """Return whether `coverage` is below `level` significantly and by over `COVERAGE_TOLERANCE`."""
    _, upper_limit = coverage.compute_confidence_interval(ALPHA / comparison_count)
    return upper_limit < level and coverage.value < level - COVERAGE_TOLERANCE


def describe_ranking(study: StudyResults, ranking: pd.DataFrame) -> str:
    """State the best method, and how far the evidence separates the others from it."""
    best = study.get_label(ranking.index[0])
    if len(ranking) == 1:
        return f"Only {best} can be ranked, so there is nothing to compare it with."
    sentences = [f"{best} ranks first."]
    if ranking["status"].iloc[1] == "worse":
        ratio, se = ranking["log_ratio"].iloc[1].to_ratio()
        if ranking["is_significantly_worse"].iloc[1:].all():
            sentences = [f"{best} is better than all other methods."]
        sentences.append(
            f"Next is {study.get_label(ranking.index[1])}, significantly worse with "
            f"{prevent_line_breaks(format_estimate(ratio, se))} times its score."
        )
    sentences += describe_competitors(study, ranking) + describe_failure_rates(study, ranking)
    return " ".join(sentences)


def describe_failure_rates(study: StudyResults, ranking: pd.DataFrame) -> list[str]:
    """State the failure rate of each method that has failed fits, and how they are scored."""
    sentences = [
        f"{study.get_label(method)} failed on {format_failure_rate(rate)}."
        for method, rate in ranking["failure_rate"].items()
        if rate
    ]
    return [*sentences, FAILURE_RULE] if sentences else []


def describe_competitors(study: StudyResults, ranking: pd.DataFrame) -> list[str]:
    """Name the methods that are equivalent to the best, and those that cannot be compared yet."""
    sentences = []
    equivalent, undecided = (
        study.get_labels(ranking.index[ranking["status"] == status])
        for status in ("equivalent", "undecided")
    )
    if equivalent:
        verb = "is" if len(equivalent) == 1 else "are"
        margin = f"{EQUIVALENCE_MARGIN:.0%}"
        sentences.append(f"{list_labels(equivalent)} {verb} within {margin} of it.")
    if undecided:
        # Splits overlap, so more of them reduce the standard error only to a minimum.
        shortage = "replications" if study.is_simulation else "replications or rows"
        sentences.append(
            f"There are too few {shortage} to tell it from {list_labels(undecided, 'or')}."
        )
    return sentences


def list_labels(labels: list[str], conjunction: str = "and") -> str:
    """Join `labels`, counting those beyond MAX_LISTED_METHODS."""
    if len(labels) > MAX_LISTED_METHODS + 1:
        labels = [*labels[:MAX_LISTED_METHODS], f"{len(labels) - MAX_LISTED_METHODS} others"]
    return join_with_conjunction(labels, conjunction)
