"""The performance measures of a study, and the precision with which each is estimated."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hetreg.report.metric_descriptions import METRIC_DESCRIPTIONS, format_metric_name
from hetreg.report.paired import Overlap, compute_scenario_means, replications_needed
from hetreg.report.rendering.blocks import Block, TableBlock
from hetreg.report.rendering.formatting import capitalize_first, format_number
from hetreg.report.results import StudyResults
from hetreg.report.sections.performance_plots import FRACTION_MEASURES, MEASURE_NAMES

TARGET_RELATIVE_SE = 0.01
TARGET_COVERAGE_SE = 0.005
ESTIMAND_DEFINITIONS = {
    "bias": "Mean of the estimate minus the true value. Its SE is relative to the empirical SE.",
    "empirical_se": "Standard deviation of the estimate's error over the replications.",
    "model_se": "Root mean square of the standard errors that the method reports.",
    "relative_se_error": "Model SE ÷ empirical SE − 1.",
    "mse": "Mean squared error of the estimate.",
    "ci_coverage": "The fraction of confidence intervals that contain the true value.",
    "bias_eliminated_coverage": "The fraction that contain the true value plus the bias.",
    "ci_width": "Mean width of the confidence interval.",
    "rejection_rate": "The fraction of replications that reject the value 0.",
}


def tabulate_measures(study: StudyResults, *metrics: str) -> Iterator[Block]:
    """Yield a table of each measure's definition, standard error and required replications.

    The measures of the study's estimands precede `metrics`.
    """
    rows = [
        {
            "Measure": MEASURE_NAMES[measure],
            "Definition": definition,
            **_summarize_estimand_precision(study, measure),
        }
        for measure, definition in ESTIMAND_DEFINITIONS.items()
        if (study.performance["metric"] == measure).any()
    ]
    rows += [
        {
            "Measure": capitalize_first(format_metric_name(metric, study.level)),
            "Definition": METRIC_DESCRIPTIONS[metric].definition,
            **_summarize_precision(study, metric),
        }
        for metric in metrics
        if study.get_methods_with_metric(metric)
    ]
    if not rows:
        return
    caption = "The measures, with the median standard error (SE) over scenarios and methods. "
    if study.is_simulation:
        caption += (
            f"The replications needed are those for an SE of {TARGET_RELATIVE_SE:.0%} of the "
            f"estimate ({100 * TARGET_COVERAGE_SE:g} points for a percentage), in the median and "
            "the worst pair of scenario and method. Half that SE takes four times as many."
        )
    else:
        caption += "The splits of a dataset overlap, so more splits reduce it only to a minimum."
    yield TableBlock(
        "measures",
        caption,
        pd.DataFrame(rows),
        text_column_count=2,
        latex_widths={"Definition": 20},
    )


def _summarize_precision(study: StudyResults, metric: str) -> dict[str, str]:
    """Return the precision columns. Errors are absolute for coverage, and otherwise relative."""
    scores = study.scores(metric)
    means = pd.concat(
        compute_scenario_means(scores[method]) for method in study.get_methods_with_metric(metric)
    )
    overlap = pd.Series(study.overlap, study.scenarios.index)[means.index].to_numpy()
    sd = means["se"] * np.sqrt(means["n"])
    is_fraction = metric == "coverage"
    if not is_fraction:
        sd /= means["mean"].abs()
    return _format_precision(study, sd, means["n"], overlap, is_fraction)


def _summarize_estimand_precision(study: StudyResults, measure: str) -> dict[str, str]:
    """Return the precision columns, over all estimands, scenarios and methods."""
    rows = study.performance[study.performance["metric"] == measure]
    sd = rows["mcse"] * np.sqrt(rows["n_ok"])
    is_fraction = measure in FRACTION_MEASURES
    if measure == "bias":  # it may be 0, so the unit is the empirical SE, which equals `sd`
        sd /= sd
    elif not is_fraction:
        sd /= rows["estimate"].abs()
    return _format_precision(study, sd, rows["n_ok"], 0.0, is_fraction)


def _format_precision(
    study: StudyResults, sd: pd.Series, counts: pd.Series, overlap: Overlap, is_fraction: bool
) -> dict[str, str]:
    """`sd` is the standard deviation of one replication, and `counts` their number."""

    def format_median(standard_errors: pd.Series) -> str:
        unit = " points" if is_fraction else "%"
        text = format_number(100 * standard_errors.median(), 2)
        return text + unit if standard_errors.count() else text

    columns = {"Current SE": format_median(sd * np.sqrt(1 / counts + overlap))}
    if not study.is_simulation:
        return columns | {"Minimum SE": format_median(sd * np.sqrt(overlap))}
    target_se = TARGET_COVERAGE_SE if is_fraction else TARGET_RELATIVE_SE
    required_counts = pd.Series(replications_needed(sd, target_se))
    return columns | {
        "Needed: median": format_number(np.ceil(required_counts.median()), 1),
        "Needed: worst": format_number(np.ceil(required_counts.max()), 1),
    }
