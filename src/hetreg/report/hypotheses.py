"""Build the hypotheses of a claim. A missing method or level gives one without an estimate."""

from collections.abc import Iterator

import numpy as np

from hetreg.report.paired import Estimate
from hetreg.report.paper_methods import MethodRole
from hetreg.report.results import ScenarioFilter, StudyResults, format_factor_level
from hetreg.report.verdicts import Hypothesis

FIRST_DECILE, LAST_DECILE = 0, 9
NO_ESTIMATE = Estimate(np.nan, np.nan, np.nan)


def compare_scores(
    study: StudyResults,
    metric: str,
    role: MethodRole,
    baseline_role: MethodRole,
    where: ScenarioFilter,
    label_suffix: str = "",
) -> Hypothesis:
    """Return the hypothesis that `role` scores lower than `baseline_role`."""
    label = f"{role.label} ÷ {baseline_role.label}" + (f", {label_suffix}" if label_suffix else "")
    method, baseline = role.find_method(study), baseline_role.find_method(study)
    return compare_methods(study, metric, method, baseline, where, label)


def compare_methods(
    study: StudyResults,
    metric: str,
    method: str | None,
    baseline: str | None,
    where: ScenarioFilter,
    label: str = "",
) -> Hypothesis:
    """Return the hypothesis that `method` scores lower than `baseline`."""
    if method is None or baseline is None or metric not in study.fits:
        return Hypothesis(label, NO_ESTIMATE, upper=1)
    losses = study.compute_losses(metric, where)[[method, baseline]]
    log_scores = losses.where(losses < np.inf)
    estimate = Estimate.from_replications(log_scores[method] - log_scores[baseline], study.overlap)
    has_failed = np.isposinf(losses.dropna())
    difference = has_failed[method].mean() - has_failed[baseline].mean()
    return Hypothesis(
        label,
        estimate,
        upper=1,
        failure_rate_difference=difference,
        omits_failed_fits=(has_failed[method] & ~has_failed[baseline]).any(),
    )


def check_coverage(
    study: StudyResults,
    role: MethodRole,
    where: ScenarioFilter,
    tolerance: float = 0.01,
    decile: int | None = None,
) -> Hypothesis:
    """Return the hypothesis that coverage is within `tolerance` of the nominal level.

    If `decile` is given, coverage is conditional on that decile of the first predictor.
    """
    label, method = role.label, role.find_method(study)
    if decile is None:
        estimate = study.estimate_mean("coverage", method, where) if method else NO_ESTIMATE
    else:
        rows = study.conditional_coverage
        rows = rows[rows["scenario"].isin(study.select_scenarios(where))]
        rows = rows[(rows["method"] == method) & (rows["bin"] == decile)]
        column_names = {"coverage": "mean", "mcse": "se", "n_ok": "n"}
        estimate = Estimate.from_means(rows[list(column_names)].rename(columns=column_names))
        label += ", lowest-noise decile" if decile == FIRST_DECILE else ", highest-noise decile"
    lower, upper = study.level - tolerance, study.level + tolerance
    has_failed = has_failed_fits(study, method, where)
    return Hypothesis(label, estimate, lower, upper, "fraction", omits_failed_fits=has_failed)


def has_failed_fits(study: StudyResults, method: str | None, where: ScenarioFilter) -> bool:
    """Return whether `method` failed on any replication of the selected scenarios."""
    fits = study.fits[study.fits["method"] == method]
    return fits.loc[fits["scenario"].isin(study.select_scenarios(where)), "error"].notna().any()


def exclude_levels(study: StudyResults, factor: str, *excluded: str) -> ScenarioFilter:
    """Return a filter for the levels of `factor` that are not in `excluded`."""
    return {factor: [level for level in study.factors.get(factor, []) if level not in excluded]}


def iterate_levels(
    study: StudyResults, factor: str, *excluded: str
) -> Iterator[tuple[ScenarioFilter, str]]:
    """Yield a filter and a display label for each level of `factor` that is not in `excluded`."""
    for level in exclude_levels(study, factor, *excluded)[factor]:
        yield {factor: [level]}, format_factor_level(factor, level)


def select_public_datasets(study: StudyResults) -> ScenarioFilter:
    """Return a filter that excludes the user's own tables, on which no paper makes a claim."""
    return {"dataset": study.config["public"]}
