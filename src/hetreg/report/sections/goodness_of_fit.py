"""Goodness of fit on the training rows, beside the accuracy on new rows."""

from collections.abc import Iterator

from hetreg.report.claims import TRAINING_RMSE, select_finite_variance
from hetreg.report.rendering.blocks import Block, render_note
from hetreg.report.results import StudyResults
from hetreg.report.sections.rankings import tabulate_rankings
from hetreg.report.sections.scenario_tables import tabulate_metric


def compare_fit_with_prediction(study: StudyResults) -> Iterator[Block]:
    """Yield each method's RMSE on training rows and on new rows, and its in-sample R²."""
    if "train" not in study.config.get("metrics", {}):
        yield render_note("This study's config has no metric “train”.")
        return
    where = select_finite_variance(study)
    rankings = {
        header: ranking
        for header, metric in {"Training rows": TRAINING_RMSE, "New rows": "rmse"}.items()
        if len(ranking := study.rank_methods(metric, where))
    }
    caption = (
        "RMSE against observed y as a multiple of the best method's, where the errors have a "
        "finite variance. A method that leads only on the training rows overfits."
    )
    yield from tabulate_rankings("goodness-of-fit", caption, rankings, study.results)
    yield from tabulate_metric(study, "train.r2", collapsed=True)
