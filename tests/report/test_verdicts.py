import numpy as np
import pytest

from hetreg.report.paired import Estimate
from hetreg.report.verdicts import Hypothesis, combine_verdicts


@pytest.mark.parametrize(
    ("ratio", "se", "expected"),
    [
        (1.00, 0.01, "supported"),
        (1.04, 0.01, "undecided"),
        (1.00, 0.50, "undecided"),
        (1.00, np.nan, "undecided"),
        (1.10, 0.01, "contradicted"),
        (0.90, 0.01, "contradicted"),
    ],
)
def test_equivalence_hypothesis_verdict(ratio, se, expected):
    hypothesis = Hypothesis("a ÷ b", Estimate(np.log(ratio), se, 99), lower=0.95, upper=1.05)
    assert hypothesis.compute_verdict(alpha=0.05) == expected


def test_combine_verdicts():
    assert combine_verdicts(["supported", "supported"]) == "supported"
    assert combine_verdicts(["supported", "undecided"]) == "undecided"
    assert combine_verdicts(["supported", "undecided", "contradicted"]) == "contradicted"
    assert combine_verdicts([]) == "not run"
    assert combine_verdicts(["not run", "not run"]) == "not run"
    assert combine_verdicts(["supported", "not run"]) == "incomplete"
    assert combine_verdicts(["contradicted", "not run"]) == "incomplete"
