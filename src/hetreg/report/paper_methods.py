"""The methods that the claims compare, each identified by its settings and never by its name."""

from dataclasses import dataclass, field
from typing import Any

from hetreg.report.results import StudyResults


@dataclass(frozen=True)
class MethodRole:
    """A method as a claim names it. If `is_tuned` is None, a tuned method is preferred."""

    label: str
    model: str
    arguments: dict[str, Any] = field(default_factory=dict)
    is_tuned: bool | None = None
    known_noise: bool = False

    def find_method(self, study: StudyResults) -> str | None:
        """Return the first method of `study` that has this role."""
        methods = (
            study.find_method(model, self.known_noise, is_tuned, **self.arguments)
            for is_tuned in ((True, False) if self.is_tuned is None else (self.is_tuned,))
            for model in (self.model, f"hetreg.{self.model}")
        )
        return next(filter(None, methods), None)


OLS = MethodRole("OLS", "OLS")
WLS = MethodRole("WLS", "WLS")
KNOWN_SCALE_WLS = MethodRole("WLS, known scale", "WLS", known_noise=True)
CQR = MethodRole("CQR", "CQR")
WEIGHTED_CQR = MethodRole("weighted CQR", "CQR", {"weighted": True})
AVERAGED_QR = MethodRole("averaged QR", "AveragedQR")
SPLINE_CQR = MethodRole("additive CQR", "AdditiveCQR")
SINGLE_INDEX_CQR = MethodRole("single-index CQR", "SingleIndexCQR")
VARYING_COEFFICIENT_CQR = MethodRole("varying-coefficient CQR", "VaryingCoefficientCQR")

FIXED_NN = MethodRole("fixed NN", "NN", is_tuned=False)
PENALIZED_NN = MethodRole("NN with penalty 0.001", "NN", {"penalty": 0.001}, is_tuned=False)
FIXED_QRNN = MethodRole("fixed QRNN", "QRNN", is_tuned=False)
FIXED_CQRNN = MethodRole("fixed CQRNN", "CQRNN", is_tuned=False)
FIXED_MCQRNN = MethodRole("fixed MCQRNN", "MCQRNN", is_tuned=False)
TUNED_NN = MethodRole("tuned NN", "NN", is_tuned=True)
TUNED_QRNN = MethodRole("tuned QRNN", "QRNN", is_tuned=True)
TUNED_CQRNN = MethodRole("tuned CQRNN", "CQRNN", is_tuned=True)
HETCQRNN = MethodRole("HetCQRNN", "HetCQRNN")

# The regression and support vector methods that Xu et al. (2017) set against their network
CONVENTIONAL_METHODS = (
    OLS,
    MethodRole("QR", "QR"),
    CQR,
    MethodRole("local QR", "LocalQR"),
    MethodRole("local CQR", "LocalCQR"),
    MethodRole("B-spline QR", "AdditiveQR"),
    SPLINE_CQR,
    VARYING_COEFFICIENT_CQR,
    SINGLE_INDEX_CQR,
    MethodRole("SVQR", "SVQR"),
    MethodRole("CSVQR", "CSVQR"),
)
