"""Verdicts on claims, from confidence intervals.

A claim consists of hypotheses, each stating that a quantity lies in a range. A hypothesis is
supported if its confidence interval lies inside the range, and contradicted if they are disjoint.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hetreg.report.designs import get_design
from hetreg.report.paired import ALPHA, Estimate
from hetreg.report.rendering.formatting import format_estimate, format_percent
from hetreg.report.results import Results, StudyResults

Verdict = Literal["supported", "contradicted", "undecided", "incomplete", "not run"]


@dataclass(frozen=True)
class Hypothesis:
    """The hypothesis that a quantity lies in the open interval (`lower`, `upper`).

    If `scale` is "log", `estimate` is a log ratio, while `lower` and `upper` are ratios.
    `failure_rate_difference` is the failure rate of its numerator minus that of its denominator.
    `omits_failed_fits` is whether `estimate` lacks a replication only because the method under
    test failed on it. The hypothesis then cannot be supported.
    """

    label: str
    estimate: Estimate
    lower: float = -np.inf
    upper: float = np.inf
    scale: Literal["log", "fraction", "linear"] = "log"
    failure_rate_difference: float = 0.0
    omits_failed_fits: bool = False

    @property
    def has_estimate(self) -> bool:
        return not np.isnan(self.estimate.value)

    @property
    def baseline_label(self) -> str:
        """The part of `label` that names the denominator of a ratio."""
        return self.label.partition(" ÷ ")[2]

    def get_value_and_se(self) -> tuple[float, float]:
        """Return the estimate and its standard error on the scale of `lower` and `upper`."""
        if self.scale == "log":
            return self.estimate.to_ratio()
        return self.estimate.value, self.estimate.se

    def format_estimate(self) -> str:
        formatter = format_percent if self.scale == "fraction" else format_estimate
        return formatter(*self.get_value_and_se())

    def compute_limits(self, alpha: float) -> tuple[float, float]:
        """Return the 1 − `alpha` confidence interval on the scale of `lower` and `upper`."""
        limits = self.estimate.compute_confidence_interval(alpha)
        with np.errstate(over="ignore"):
            return tuple(np.exp(limits)) if self.scale == "log" else limits

    def compute_verdict(self, alpha: float) -> Verdict:
        """Compare the 1 − `alpha` confidence interval with the hypothesized range."""
        if not self.has_estimate:
            return "not run"
        lower_limit, upper_limit = self.compute_limits(alpha)
        # The ratio omits failed fits, so it is biased in favor of the method that fails more.
        if self.failure_rate_difference > 0:
            upper_limit = np.inf
        elif self.failure_rate_difference < 0:
            lower_limit = 0
        if self.lower < lower_limit and upper_limit < self.upper:
            return "undecided" if self.omits_failed_fits else "supported"
        is_disjoint = upper_limit < self.lower or lower_limit > self.upper
        return "contradicted" if is_disjoint else "undecided"


@dataclass(frozen=True)
class Claim:
    """A `statement` from `source` about a `design`. `criterion` describes its hypotheses."""

    source: str
    design: str
    statement: str
    criterion: str
    build_hypotheses: Callable[[StudyResults], Iterable[Hypothesis]]


@dataclass(frozen=True)
class ClaimEvaluation:
    """A claim's hypotheses in `study`, each tested at `alpha`. `study` is None if none applies."""

    claim: Claim
    study: StudyResults | None
    hypotheses: list[Hypothesis]
    alpha: float

    @property
    def estimated(self) -> list[Hypothesis]:
        """The hypotheses that have an estimate."""
        return [hypothesis for hypothesis in self.hypotheses if hypothesis.has_estimate]

    @property
    def evidence(self) -> list[tuple[Hypothesis, Verdict]]:
        return [(part, part.compute_verdict(self.alpha)) for part in self.hypotheses]

    @property
    def verdict(self) -> Verdict:
        return combine_verdicts([verdict for _, verdict in self.evidence])


def combine_verdicts(verdicts: Sequence[Verdict]) -> Verdict:
    """Return the verdict on a claim. It is "incomplete" if only some hypotheses were run."""
    if set(verdicts) <= {"not run"}:
        return "not run"
    if "not run" in verdicts:
        return "incomplete"
    if "contradicted" in verdicts:
        return "contradicted"
    return "undecided" if "undecided" in verdicts else "supported"


def evaluate_claims(claims: Sequence[Claim], results: Results) -> list[ClaimEvaluation]:
    """Evaluate `claims` with a Bonferroni correction over all their estimable hypotheses."""
    tests = [_build_hypotheses(claim, results) for claim in claims]
    estimate_count = sum(_count_estimates(hypotheses) for _, hypotheses in tests)
    return [
        ClaimEvaluation(claim, study, hypotheses, ALPHA / max(estimate_count, 1))
        for claim, (study, hypotheses) in zip(claims, tests, strict=True)
    ]


def _build_hypotheses(
    claim: Claim, results: Results
) -> tuple[StudyResults | None, list[Hypothesis]]:
    """Use the study with the claim's design that estimates the most hypotheses."""
    tests = [
        (study, list(claim.build_hypotheses(study)))
        for study in results.studies.values()
        if get_design(study.config) == claim.design
    ]
    if not tests:
        return None, []
    return max(tests, key=lambda test: _count_estimates(test[1]))


def _count_estimates(hypotheses: list[Hypothesis]) -> int:
    return sum(hypothesis.has_estimate for hypothesis in hypotheses)
