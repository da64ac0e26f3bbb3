"""The accuracy table on the index page, which compares the methods across studies."""

from collections.abc import Iterator

from hetreg.report.rendering.blocks import Block, TableCell, render_note
from hetreg.report.results import Results
from hetreg.report.sections.rankings import tabulate_rankings


def tabulate_accuracy(results: Results) -> Iterator[Block]:
    """Yield a table of each method's RMSE relative to the best, with one column per study."""
    if len(results.studies) == 1:  # the table would repeat the study's own summary
        return
    rankings = {
        TableCell(study.name, link=study.page_url): ranking
        for study in results.studies.values()
        if len(ranking := study.rank_methods(study.accuracy_metric))
    }
    if not rankings:
        yield render_note("No method has results in every scenario of a study.")
    caption = (
        "Each method's RMSE as a multiple of the best in that study. It is measured against the "
        "truth in simulations, and on held-out rows for real data."
    )
    yield from tabulate_rankings("accuracy", caption, rankings, results)
