"""What a page opens with: the title of a run, and the main results of a user's study."""

from collections.abc import Iterator

from hetreg.report.designs import get_design, has_paper_design
from hetreg.report.rendering.blocks import Block, render_paragraph, render_title
from hetreg.report.rendering.templating import BLOCK_MACROS
from hetreg.report.results import Results, StudyResults
from hetreg.report.sections import design, performance, rankings


def render_run_title(results: Results) -> Iterator[Block]:
    """Yield the title and the first paragraph of the index page."""
    first_study, *other_studies = results.studies.values()
    if not other_studies and (
        first_study.config.get("title") or not get_design(first_study.config)
    ):
        yield from design.render_study_title(first_study)
        return
    if has_paper_design(results.config):
        yield render_title("Heteroscedastic and heavy-tailed regression")
        yield render_paragraph(
            "The claims of Paliwal and Kumar (2011) and of Xu, Deng, Jiang, Sun and Huang (2017), "
            "tested on our reconstructions of their designs."
        )
    else:
        yield render_title(f"Results of {len(results.studies)} studies")
    yield from design.note_miniature_run(results)


def summarize_user_studies(results: Results) -> Iterator[Block]:
    """Yield the main results of each study that has none of the papers' designs."""
    for study in results.studies.values():
        if get_design(study.config):
            continue
        if len(results.studies) > 1:
            yield BLOCK_MACROS.section_heading(study.title, f"study-{study.name}")
            yield from design.render_aims(study)
        yield from summarize_study(study)
        yield BLOCK_MACROS.link("The design and all results of this study", study.page_url)


def summarize_study(study: StudyResults) -> Iterator[Block]:
    """Yield the conclusion and the key figure for parameters, predictions and intervals."""
    yield from performance.summarize_estimands(study)
    metrics = [study.accuracy_metric, "interval_score"]
    for metric in metrics if study.is_simulation else metrics[::-1]:
        yield from rankings.summarize_result(study, metric)
