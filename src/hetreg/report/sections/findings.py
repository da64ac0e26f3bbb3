"""The findings: the answers to the papers' questions, and the verdict on each claim."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import get_args

import numpy as np
import pandas as pd

from hetreg.report import conclusions
from hetreg.report.claims import NN_EQUALS_OLS
from hetreg.report.designs import has_paper_design
from hetreg.report.hypotheses import iterate_levels
from hetreg.report.rendering.blocks import (
    Block,
    FigureBlock,
    TableBlock,
    TableCell,
    render_heading,
    render_note,
    render_paragraph,
)
from hetreg.report.rendering.formatting import MISSING, format_level, join_with_conjunction
from hetreg.report.rendering.templating import BLOCK_MACROS, SECTION_MACROS
from hetreg.report.results import Results, StudyResults
from hetreg.report.sections import claim_plots, overview, rankings
from hetreg.report.verdicts import ClaimEvaluation, Verdict

MIN_RELIABLE_DF = 10


def summarize_comparisons(results: Results, study: StudyResults | None = None) -> Iterator[Block]:
    """Yield each paper's question with its answer and a figure, if `study` takes part in it."""
    evaluations = conclusions.evaluate_all_claims(results)
    network_study = evaluations[NN_EQUALS_OLS[0]].study
    network_summary = conclusions.summarize_network_comparison(evaluations)
    if network_summary and network_study and (study is None or study is network_study):
        yield SECTION_MACROS.comparison_summary(network_summary, "network-or-regression")
        yield claim_plots.plot_ratios_to_ols(network_study)
    cqrnn_summary = conclusions.summarize_cqrnn_comparison(evaluations)
    if cqrnn_summary and (
        study is None
        or any(study is evaluations[claim].study for claim in conclusions.BASELINE_CLAIMS.values())
    ):
        yield SECTION_MACROS.comparison_summary(cqrnn_summary, "does-cqrnn-win")
        yield claim_plots.plot_cqrnn_ratios(evaluations)


def describe_hetcqrnn(study: StudyResults) -> Iterator[Block]:
    """Yield how HetCQRNN's intervals compare with the others on the public tables."""
    if summary := conclusions.summarize_hetcqrnn_comparison(
        conclusions.evaluate_all_claims(study.results)
    ):
        yield render_paragraph(" ".join(summary.sentences))


def summarize_structures(study: StudyResults) -> Iterator[Block]:
    """Yield the most accurate method for each structure, and a figure of all scenarios."""
    for where, label in list(iterate_levels(study, "structure")) or [({}, "overall")]:
        if len(ranking := study.rank_methods("rmse_true", where)):
            yield SECTION_MACROS.labeled_paragraph(
                label.replace("_", " ").capitalize(), rankings.describe_ranking(study, ranking)
            )
    yield from overview.plot_metric(study, "rmse_true")


def summarize_claims(results: Results) -> Iterator[Block]:
    """Yield the verdict counts, a forest plot of each source's claims, and their tables."""
    if not has_paper_design(results.config):
        return
    evaluations = list(conclusions.evaluate_all_claims(results).values())
    counts = Counter(evaluation.verdict for evaluation in evaluations)
    fit_tables = [study.fits for study in results.studies.values()]
    yield BLOCK_MACROS.section_heading("The claims", "findings")
    yield SECTION_MACROS.verdict_summary(
        claim_count=len(evaluations),
        verdict_counts=join_with_conjunction(
            f"{counts[verdict]} {verdict}" for verdict in get_args(Verdict) if counts[verdict]
        ),
        fit_count=sum(map(len, fit_tables)),
        failure_count=sum(fits["error"].count() for fits in fit_tables),
        level=format_level(results.level),
    )
    if any(
        verdict == "undecided" and hypothesis.estimate.df < MIN_RELIABLE_DF
        for evaluation in evaluations
        for hypothesis, verdict in evaluation.evidence
    ):
        yield render_note(
            "Some estimates are based on so few replications that their standard errors are "
            "imprecise too. There, even a large effect stays undecided."
        )
    caption = (
        "Estimates and confidence intervals, which hold jointly at 95% over all claims. The "
        "claimed range is shaded. A circle is supported, a cross contradicted and a diamond "
        "undecided."
    )
    groups = groupby(evaluations, lambda evaluation: evaluation.claim.source)
    for number, (source, group) in enumerate(groups, start=1):
        yield render_heading(source)
        yield FigureBlock(f"claims-{number}", caption, claim_plots.plot_claims(list(group)))
    yield render_heading("All verdicts")
    yield _tabulate_verdicts(evaluations)
    yield _tabulate_hypotheses(evaluations)


def _tabulate_verdicts(evaluations: Iterable[ClaimEvaluation]) -> TableBlock:
    rows = [
        {
            "Claim": each.claim.statement,
            "Verdict": TableCell(each.verdict, f"verdict {each.verdict.replace(' ', '-')}"),
            "Study": TableCell(each.study.name, link=each.study.page_url)
            if each.study
            else MISSING,
        }
        for each in evaluations
    ]
    caption = (
        "A claim is supported if all its hypotheses are, and contradicted if any one is. It is "
        "incomplete if some were not run."
    )
    return TableBlock(
        "verdicts", caption, pd.DataFrame(rows), text_column_count=3, latex_widths={"Claim": 24}
    )


def _tabulate_hypotheses(evaluations: Iterable[ClaimEvaluation]) -> TableBlock:
    rows = []
    for evaluation in evaluations:
        claim_fields = (evaluation.claim.source, evaluation.claim.statement, evaluation.verdict)
        for hypothesis, verdict in evaluation.evidence:
            value, se = hypothesis.get_value_and_se()
            text = hypothesis.format_estimate()
            rows.append((*claim_fields, hypothesis.label, verdict, value, se, text))
        if not evaluation.evidence:
            rows.append((*claim_fields, "", "not run", np.nan, np.nan, ""))
    columns = ["source", "claim", "verdict", "part", "part_verdict", "estimate", "se", "text"]
    data = pd.DataFrame(rows, columns=columns)
    headers = {
        "claim": "Claim",
        "part": "Hypothesis",
        "part_verdict": "Verdict on the hypothesis",
        "text": "Estimate",
    }
    caption = (
        "The hypotheses. Each is supported when its confidence interval lies inside the claimed "
        "range, and contradicted when it lies wholly outside. The intervals hold jointly at 95% "
        "(Bonferroni). Ratios are geometric means over paired replications and scenarios."
    )
    return TableBlock(
        "findings",
        caption,
        data[list(headers)].rename(columns=headers),
        data.drop(columns="text"),
        text_column_count=3,
        collapsed=True,
        latex_widths={"Claim": 18},
    )
