"""The answers to the papers' questions, as sentences computed from the evaluated claims."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hetreg.report import claims
from hetreg.report import paper_methods as roles
from hetreg.report.hypotheses import compare_scores, exclude_levels, select_public_datasets
from hetreg.report.rendering.formatting import (
    format_level,
    format_supported,
    join_with_conjunction,
    prevent_line_breaks,
)
from hetreg.report.results import Results, ScenarioFilter, StudyResults
from hetreg.report.verdicts import Claim, ClaimEvaluation, Hypothesis, evaluate_claims
from hetreg.utils.formatting import format_count

Evaluations = Mapping[Claim, ClaimEvaluation]
UNDECIDED = "This run cannot tell."
BASELINE_CLAIMS = {
    "Across simulations": claims.CQRNN_WINS_IN_SIMULATIONS,
    "Across real tables": claims.CQRNN_WINS_ON_REAL_DATA,
}


class ComparisonSummary(NamedTuple):
    heading: str
    conclusion: str
    sentences: list[str]


def evaluate_all_claims(results: Results) -> Evaluations:
    return {each.claim: each for each in evaluate_claims(claims.CLAIMS, results)}


def summarize_network_comparison(evaluations: Evaluations) -> ComparisonSummary | None:
    """Compare networks with regression. Return None if no study has results for both."""
    _, against_truth = (evaluations[claim] for claim in claims.NN_EQUALS_OLS)
    study = against_truth.study
    limits = [part.compute_limits(against_truth.alpha) for part in against_truth.estimated]
    if study is None or not limits:
        return None
    regression_wins = any(lower > 1 for lower, _ in limits)
    network_wins = any(upper < 1 for _, upper in limits)
    conclusion = {
        (True, False): "Regression, if the mean is linear.",
        (False, True): "The network.",
        (True, True): "It depends on the sample size or the tuning.",
        (False, False): UNDECIDED,
    }[regression_wins, network_wins]
    sentences = [*_describe_network_errors(study), *_describe_weighting(study, evaluations)]
    return ComparisonSummary(
        "Network or regression under heteroscedasticity?", conclusion, sentences
    )


def summarize_cqrnn_comparison(evaluations: Evaluations) -> ComparisonSummary | None:
    """Compare CQRNN with its rivals. Return None if no study has results for any."""
    comparisons = {
        setting: evaluations[claim]
        for setting, claim in BASELINE_CLAIMS.items()
        if evaluations[claim].estimated
    }
    if not comparisons:
        return None
    by_example = evaluations[claims.CQRNN_WINS_ON_EACH_EXAMPLE]
    relevant = [by_example, *(evaluations[claim] for claim in BASELINE_CLAIMS.values())]
    verdicts = {verdict for each in relevant for _, verdict in each.evidence}
    if all(each.verdict == "supported" for each in relevant):
        conclusion = "Yes, against every rival."
    elif "contradicted" in verdicts:
        conclusion = "Not against every rival."
    else:
        conclusion = "Against some rivals." if "supported" in verdicts else UNDECIDED
    sentences = [
        f"{setting}, tuned CQRNN {_count_wins(evaluation)}."
        for setting, evaluation in comparisons.items()
    ]
    if by_example.estimated:
        ratios = [f"{_format_ratio(part)} ({part.baseline_label})" for part in by_example.estimated]
        sentences.append(
            f"Its RMSE over that of each example's best rival is {join_with_conjunction(ratios)}."
        )
    if study := evaluations[claims.CQRNN_BEATS_NN].study:
        sentences += _describe_network_arms(study)
    return ComparisonSummary("Does CQRNN win?", conclusion, sentences)


def summarize_hetcqrnn_comparison(evaluations: Evaluations) -> ComparisonSummary | None:
    """Compare HetCQRNN's intervals with the others. Return None if it ran on no public table."""
    evaluation = evaluations[claims.HETCQRNN_WINS]
    study = evaluation.study
    if study is None or not evaluation.estimated:
        return None
    conclusion = {"supported": "Yes, on these tables.", "contradicted": "No."}.get(
        evaluation.verdict, "Not significantly against every rival."
    )
    tables = format_count(len(study.select_scenarios(select_public_datasets(study))), "real table")
    ratios = [
        f"{_format_ratio(part)} against {part.baseline_label}"
        for part in sorted(evaluation.estimated, key=lambda part: -part.estimate.value)
    ]
    sentences = [
        f"On {tables}, which influenced its design, our ensemble HetCQRNN "
        f"{_count_wins(evaluation)}, after adjusting for all claims of this report.",
        f"The ratio of {format_level(study.level)} interval scores is "
        f"{join_with_conjunction(ratios)}.",
    ]
    return ComparisonSummary("Are HetCQRNN's intervals the best?", conclusion, sentences)


def _describe_network_errors(study: StudyResults) -> Iterator[str]:
    role = roles.TUNED_NN if roles.TUNED_NN.find_method(study) else roles.FIXED_NN
    heteroscedastic = exclude_levels(study, "pattern", "constant")
    sizes = sorted(study.factors["n"], key=int)

    def format_ratios(metric: str) -> str:
        return join_with_conjunction(
            _format_ratio(compare_scores(study, metric, role, roles.OLS, heteroscedastic | where))
            + f" at {n} rows"
            for n, where in {n: {"n": [n]} for n in (sizes[0], sizes[-1])}.items()
        )

    yield (
        f"Against the truth, a {role.label}'s RMSE over that of OLS is "
        f"{format_ratios('rmse_true')}. Against observed y, which includes the noise, it is "
        f"{format_ratios('rmse')}."
    )


def _describe_weighting(study: StudyResults, evaluations: Evaluations) -> Iterator[str]:
    heteroscedastic = exclude_levels(study, "pattern", "constant")
    parts = {
        scale: compare_scores(study, "rmse_true", role, roles.OLS, heteroscedastic)
        for scale, role in {"the known": roles.KNOWN_SCALE_WLS, "an estimated": roles.WLS}.items()
    }
    ratios = [
        f"{_format_ratio(part)} with {scale} scale"
        for scale, part in parts.items()
        if part.has_estimate
    ]
    if ratios:
        yield f"For WLS, the ratio against the truth is {join_with_conjunction(ratios)}."
    if coverages := evaluations[claims.OLS_IS_MISCALIBRATED].estimated:
        lowest, highest = (
            format_supported(100 * part.estimate.value, 100 * part.estimate.se)
            for part in coverages
        )
        yield (
            f"OLS's {format_level(study.level)} interval covers {lowest}% in the decile with the "
            f"least noise, and {highest}% in that with the most."
        )


def _describe_network_arms(study: StudyResults) -> Iterator[str]:
    errors = [level for level in ("t3", "chi2") if level in study.factors.get("errors", [])]
    where: ScenarioFilter = {"errors": errors}
    is_unpenalized = study.config["networks"].get("penalty") == 0
    arm_labels = (
        f"with the fixed{', unpenalized' * is_unpenalized} networks",
        "if NN has a penalty of 0.001",
        "if both are tuned",
    )
    ratios = [
        f"{_format_ratio(part)} {label}"
        for label, arm in zip(arm_labels, claims.NETWORK_ARMS, strict=True)
        if (part := compare_scores(study, "rmse_true", *arm, where)).has_estimate
    ]
    if ratios:
        names = join_with_conjunction({"t3": "t(3)", "chi2": "χ²(3)"}[level] for level in errors)
        yield (
            f"Under {names} errors, the ratio to the least-squares NN is "
            f"{join_with_conjunction(ratios)}."
        )


def _count_wins(evaluation: ClaimEvaluation) -> str:
    """Describe the verdicts on a claim that has one hypothesis per rival."""
    verdicts = [verdict for _, verdict in evaluation.evidence]
    winners = [part.baseline_label for part, v in evaluation.evidence if v == "contradicted"]
    return (
        f"is significantly better than {verdicts.count('supported')} of "
        f"{format_count(len(evaluation.estimated), 'rival')}, and worse than "
        f"{join_with_conjunction(winners)}"
    )


def _format_ratio(hypothesis: Hypothesis) -> str:
    return prevent_line_breaks(hypothesis.format_estimate())
