"""The method recommendations on the index page: the best method for each use case."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import pandas as pd

from hetreg.report.designs import get_design
from hetreg.report.hypotheses import exclude_levels
from hetreg.report.metric_descriptions import format_metric_name
from hetreg.report.paired import FAILURE_RULE
from hetreg.report.ranking import EQUIVALENCE_MARGIN, Status
from hetreg.report.rendering.blocks import Block, TableBlock, TableCell, render_note
from hetreg.report.rendering.formatting import MISSING
from hetreg.report.results import Results, ScenarioFilter, StudyResults
from hetreg.report.sections.rankings import format_ratio_cells

EQUIVALENT_HEADER = f"Within {EQUIVALENCE_MARGIN:.0%}"
UNDECIDED_HEADER = "Too few replications to tell"
ERROR_DISTRIBUTION_LABELS = {
    "normal": "normal errors",
    "t3": "heavy tails, t(3)",
    "chi2": "skewed errors, χ²(3)",
    "cauchy": "extreme outliers, Cauchy",
}


class UseCase(NamedTuple):
    """A subset of scenarios, ranked by `metric`.

    Methods that are given the true noise scale take part only if `allows_known_noise` is true.
    """

    label: str
    metric: str
    where: ScenarioFilter
    allows_known_noise: bool = False


def recommend_methods(results: Results) -> Iterator[Block]:
    """Yield a table of the best method and its nearest competitors in each use case."""
    rows = []
    for study in results.studies.values():
        for use_case in _generate_use_cases(study):
            eligible_methods = [
                method
                for method, config in study.method_configs.items()
                if use_case.allows_known_noise or not config["known_noise"]
            ]
            ranking = study.rank_methods(use_case.metric, use_case.where, eligible_methods)
            if len(ranking) > 1:
                rows.append(_format_recommendation(study, use_case, ranking))
    if not rows:
        yield render_note("No study has results for two methods, so none can be recommended.")
        return
    caption = (
        "The best method in each use case, among those that its study ran. The score of the best "
        "significantly worse method is given as a multiple of the best score. "
        f"{FAILURE_RULE}"
    )
    yield TableBlock(
        "advice",
        caption,
        pd.DataFrame(rows),
        text_column_count=5,
        latex_widths={"Use case": 12, EQUIVALENT_HEADER: 8, UNDECIDED_HEADER: 8},
    )


def _format_recommendation(
    study: StudyResults, use_case: UseCase, ranking: pd.DataFrame
) -> dict[str, TableCell | str]:
    def list_methods(status: Status) -> str:
        return ", ".join(study.get_labels(ranking.index[ranking["status"] == status])) or MISSING

    worse = ranking[ranking["is_significantly_worse"]]
    worse_cells = [
        TableCell(label, subtext=f"× {cell}")
        for label, cell in zip(
            study.get_labels(worse.index), format_ratio_cells(worse), strict=True
        )
    ]
    return {
        "Use case": TableCell(
            use_case.label,
            link=f"{study.page_url}#results",
            subtext=f"by {format_metric_name(use_case.metric, study.level)}",
        ),
        "Best": study.format_method_cell(ranking.index[0]),
        EQUIVALENT_HEADER: list_methods("equivalent"),
        UNDECIDED_HEADER: list_methods("undecided"),
        "Next, worse": worse_cells[0] if worse_cells else MISSING,
    }


def _generate_use_cases(study: StudyResults) -> Iterator[UseCase]:
    """Yield specific use cases for a built-in simulation, and generic ones for other studies."""
    design, factors = get_design(study.config), study.factors
    if design == "heteroscedastic" and "pattern" in factors:
        yield UseCase("Linear mean, homoscedastic noise", "rmse_true", {"pattern": ["constant"]})
        label = "Linear mean, heteroscedastic noise"
        where = exclude_levels(study, "pattern", "constant")
        yield UseCase(f"{label} of known form", "rmse_true", where, allows_known_noise=True)
        yield UseCase(f"{label} of unknown form", "rmse_true", where)
    elif design == "efficiency" and "errors" in factors:
        nonnormal_errors = exclude_levels(study, "errors", "normal")
        yield UseCase("Slopes, normal errors", "slope_mse", {"errors": ["normal"]})
        yield UseCase("Slopes, other errors", "slope_mse", nonnormal_errors)
    elif design == "composite" and "errors" in factors:
        for distribution in factors["errors"]:
            label = ERROR_DISTRIBUTION_LABELS.get(distribution, f"{distribution} errors")
            yield UseCase(f"Nonlinear mean, {label}", "rmse_true", {"errors": [distribution]})
    elif design == "intervals" and {"mean", "spread"} <= set(factors):
        for mean, scale in product(factors["mean"], factors["spread"]):
            where = {"mean": [mean], "spread": [scale]}
            yield UseCase(f"Interval: {mean} mean, {scale} spread", "interval_score", where)
    else:
        label = "real data" if design == "real" else f"the study “{study.name}”"
        yield UseCase(f"Prediction: {label}", study.accuracy_metric, {}, allows_known_noise=True)
        yield UseCase(f"Interval: {label}", "interval_score", {}, allows_known_noise=True)
