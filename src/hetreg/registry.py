"""The built-in estimators: where each is defined, its parameters and its capabilities.

The config, the command, the report and the tests all read this table. It imports no estimator, so
that planning a run loads neither scikit-learn nor numba; a test checks it against the classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


class FitCost(NamedTuple):
    """The measured cost of one fit on up to 10 features, for cluster resource requests."""

    fixed_milliseconds: float
    microseconds_per_row: float
    model_kilobytes: float = 25
    prediction_microseconds_per_row: float = 0
    """For a model that fits at each test row: the time of one prediction, per training row."""


DEFAULT_FIT_COST = FitCost(200, 1_000)  # about that of a random forest


@dataclass(frozen=True)
class EstimatorSpec:
    """The static description of one estimator class."""

    module: str
    label: str
    parameters: tuple[str, ...]
    fit_cost: FitCost = DEFAULT_FIT_COST
    is_wrapper: bool = False
    """It calibrates an interval around its `estimator` parameter."""
    is_linear: bool = False
    """It has `coef_` and `intercept_` after a fit."""
    is_single_network: bool = False
    """It trains one network architecture, which a study's `networks` key configures."""
    has_interval: bool = True
    """It implements `predict_interval` and `predict_quantiles`."""
    has_distribution: bool = False
    """It implements `predict_cdf`, `predict_density` and `sample_y`."""
    targets_quantiles: bool = False
    """`predict` estimates the average of the quantiles at `target_taus`, not the mean."""
    accepts_noise_scale: bool = False
    accepts_groups: bool = False
    accepts_time: bool = False


_RUNTIME_PARAMS = ("random_state", "n_jobs")
_NETWORK_PARAMS = ("hidden", "penalty", "selection", "n_starts", "max_iter", *_RUNTIME_PARAMS)
_CONSTRAINT_PARAMS = ("lower", "monotonic_cst", "additive", "second_hidden", "n_bags")
_SPLINE_PARAMS = ("n_knots", "penalty")
_KERNEL_PARAMS = ("bandwidth", "penalty", "max_rank")

ESTIMATOR_SPECS = {
    "OLS": EstimatorSpec(
        "hetreg.models.linear.least_squares",
        "least squares",
        (),
        fit_cost=FitCost(1, 1),
        is_linear=True,
    ),
    "WLS": EstimatorSpec(
        "hetreg.models.linear.least_squares",
        "weighted least squares",
        ("variance",),
        fit_cost=FitCost(6, 2.5),
        is_linear=True,
        accepts_noise_scale=True,
    ),
    "QR": EstimatorSpec(
        "hetreg.models.linear.quantile",
        "linear quantile regression",
        ("tau", "penalty"),
        fit_cost=FitCost(1, 2),
        is_linear=True,
        has_interval=False,
        targets_quantiles=True,
    ),
    "CQR": EstimatorSpec(
        "hetreg.models.linear.quantile",
        "linear composite quantile regression",
        ("n_quantiles", "penalty", "weighted"),
        fit_cost=FitCost(3, 6),
        is_linear=True,
        targets_quantiles=True,
    ),
    "LocalCQR": EstimatorSpec(
        "hetreg.models.linear.local_cqr",
        "local-polynomial composite quantile regression",
        ("n_quantiles", "span", "degree"),
        fit_cost=FitCost(1, 150, 230, prediction_microseconds_per_row=2),
        targets_quantiles=True,
    ),
    "AveragedQR": EstimatorSpec(
        "hetreg.models.linear.averaged",
        "weighted average of linear quantile regressions",
        ("n_quantiles", "penalty"),
        fit_cost=FitCost(7, 20),
        is_linear=True,
        targets_quantiles=True,
    ),
    "LocalQR": EstimatorSpec(
        "hetreg.models.linear.local_cqr",
        "local-polynomial quantile regression",
        ("tau", "span", "degree"),
        fit_cost=FitCost(1, 1, 230, prediction_microseconds_per_row=0.3),
        has_interval=False,
        targets_quantiles=True,
    ),
    "AdditiveQR": EstimatorSpec(
        "hetreg.models.semiparametric.additive",
        "B-spline quantile regression",
        ("tau", "linear", *_SPLINE_PARAMS),
        fit_cost=FitCost(1, 15),
        has_interval=False,
        targets_quantiles=True,
    ),
    "AdditiveCQR": EstimatorSpec(
        "hetreg.models.semiparametric.additive",
        "additive composite quantile regression",
        ("n_quantiles", "linear", *_SPLINE_PARAMS, "residuals"),
        fit_cost=FitCost(1, 55),
        targets_quantiles=True,
    ),
    "VaryingCoefficientCQR": EstimatorSpec(
        "hetreg.models.semiparametric.varying_coefficient",
        "varying-coefficient composite quantile regression",
        ("index", "linear", "n_quantiles", *_SPLINE_PARAMS, "residuals"),
        fit_cost=FitCost(1, 80),
        targets_quantiles=True,
    ),
    "SingleIndexCQR": EstimatorSpec(
        "hetreg.models.semiparametric.single_index",
        "single-index composite quantile regression",
        ("n_quantiles", *_SPLINE_PARAMS, "residuals"),
        fit_cost=FitCost(15, 170),
        targets_quantiles=True,
    ),
    "SVQR": EstimatorSpec(
        "hetreg.models.kernel.svqr",
        "support vector quantile regression",
        ("tau", *_KERNEL_PARAMS),
        fit_cost=FitCost(1, 55, model_kilobytes=750),
        has_interval=False,
        targets_quantiles=True,
    ),
    "CSVQR": EstimatorSpec(
        "hetreg.models.kernel.svqr",
        "composite support vector quantile regression",
        ("n_quantiles", *_KERNEL_PARAMS, "residuals"),
        fit_cost=FitCost(1, 200, model_kilobytes=780),
        targets_quantiles=True,
    ),
    "NN": EstimatorSpec(
        "hetreg.models.networks.nn",
        "least-squares network",
        (*_NETWORK_PARAMS, "residuals"),
        fit_cost=FitCost(4, 10),
        is_single_network=True,
        accepts_noise_scale=True,
    ),
    "QRNN": EstimatorSpec(
        "hetreg.models.networks.qrnn",
        "quantile network",
        ("tau", *_NETWORK_PARAMS, *_CONSTRAINT_PARAMS, "upper", "residuals"),
        fit_cost=FitCost(4, 10),
        is_single_network=True,
        has_interval=False,
        targets_quantiles=True,
    ),
    "CQRNN": EstimatorSpec(
        "hetreg.models.networks.cqrnn",
        "composite quantile network",
        ("n_quantiles", *_NETWORK_PARAMS, *_CONSTRAINT_PARAMS, "upper", "residuals"),
        fit_cost=FitCost(4, 12),
        is_single_network=True,
        has_distribution=True,
        targets_quantiles=True,
    ),
    "MCQRNN": EstimatorSpec(
        "hetreg.models.networks.mcqrnn",
        "monotone composite quantile network",
        ("n_quantiles", *_NETWORK_PARAMS, *_CONSTRAINT_PARAMS, "upper", "residuals"),
        fit_cost=FitCost(8, 20),
        is_single_network=True,
        has_distribution=True,
        targets_quantiles=True,
    ),
    "HetCQRNN": EstimatorSpec(
        "hetreg.models.hetcqrnn.estimator",
        "stacked ensemble of quantile networks",
        (
            "n_quantiles",
            "hidden",
            "penalty",
            "n_folds",
            *_RUNTIME_PARAMS,
            *_CONSTRAINT_PARAMS,
            "upper",
        ),
        fit_cost=FitCost(300, 1_000, model_kilobytes=500),
        has_distribution=True,
        accepts_groups=True,
        accepts_time=True,
    ),
    "Conformal": EstimatorSpec(
        "hetreg.wrappers.conformal",
        "conformal prediction",
        (
            "estimator",
            "method",
            "conformity",
            "n_folds",
            "calibration_size",
            *_RUNTIME_PARAMS,
            "stratify_by",
        ),
        is_wrapper=True,
        accepts_time=True,
        accepts_groups=True,
    ),
    "Bootstrap": EstimatorSpec(
        "hetreg.wrappers.bootstrap",
        "bootstrap ensemble",
        ("estimator", "n_members", *_RUNTIME_PARAMS),
        is_wrapper=True,
        accepts_groups=True,
    ),
}


def list_estimators(condition: Callable[[EstimatorSpec], bool]) -> list[str]:
    """Return the names of the estimators whose spec satisfies `condition`, in registry order."""
    return [name for name, spec in ESTIMATOR_SPECS.items() if condition(spec)]


MODEL_NAMES = list_estimators(lambda spec: not spec.is_wrapper)
# The value of the `interval` option -> the wrapper that it selects
WRAPPER_NAMES = {name.lower(): name for name in list_estimators(lambda spec: spec.is_wrapper)}


def get_spec(estimator: object) -> EstimatorSpec | None:
    """Return the spec of a built-in estimator or of a subclass of one, and None for any other."""
    for cls in type(estimator).__mro__:
        spec = ESTIMATOR_SPECS.get(cls.__name__)
        if spec is not None and spec.module == cls.__module__:
            return spec
    return None
