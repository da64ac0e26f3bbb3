"""Censoring and residual calibration, shared by the quantile networks."""

import numpy as np

from hetreg.calibration.residuals import reweight_censored_residuals
from hetreg.models.distribution import DistributionRegressor
from hetreg.models.networks.base import Candidate, NetworkRegressor
from hetreg.models.networks.heads import OutputHead
from hetreg.models.networks.training import StandardizedData
from hetreg.models.validation import TrainingData
from hetreg.stats.quantiles import get_composite_taus
from hetreg.utils.typing import Float64Array

MAX_DF_PER_ROW = 0.8


def check_lower_bound(lower: float | None, y: Float64Array) -> float:
    """Return `lower`, or −inf for None. Raise ValueError if y has a smaller value."""
    if lower is not None and y.min() < lower:
        raise ValueError(f"lower is {lower:g}, but y contains the smaller value {y.min():g}")
    return -np.inf if lower is None else lower


def check_bounds(lower: float | None, upper: float | None, y: Float64Array) -> tuple[float, float]:
    """Return (lower, upper), with ∓inf for None. Raise ValueError if y is outside them."""
    if lower is not None and upper is not None and lower >= upper:
        raise ValueError(f"lower must be less than upper; got lower={lower:g}, upper={upper:g}")
    if upper is not None and y.max() > upper:
        raise ValueError(f"upper is {upper:g}, but y contains the larger value {y.max():g}")
    return check_lower_bound(lower, y), np.inf if upper is None else upper


def compute_residuals(
    data: StandardizedData, location: Float64Array, scale: Float64Array | float = 1.0
) -> tuple[Float64Array, Float64Array]:
    """Return (y − location) / scale and the weights, both adjusted for censoring."""
    y, lower, upper = ((values - location) / scale for values in (data.y, data.lower, data.upper))
    return reweight_censored_residuals(y, data.sample_weight, lower, upper)


class MultiQuantileNetwork(DistributionRegressor, NetworkRegressor):
    """Base class of CQRNN and MCQRNN. `predict` returns the average of the K quantiles."""

    def __init__(
        self,
        n_quantiles: int = 19,
        hidden: int | list[int] = 5,
        penalty: float | list[float] | None = None,
        selection: str = "ebic",
        n_starts: int = 5,
        max_iter: int = 2000,
        random_state: int | None = None,
        n_jobs: int | None = None,
        lower: float | None = None,
        monotonic_cst: list[int] | dict[str, int] | None = None,
        additive: bool = False,
        second_hidden: int | None = None,
        n_bags: int | None = None,
        upper: float | None = None,
        residuals: str = "auto",
    ) -> None:
        self.n_quantiles = n_quantiles
        self.hidden = hidden
        self.penalty = penalty
        self.selection = selection
        self.n_starts = n_starts
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.lower = lower
        self.monotonic_cst = monotonic_cst
        self.additive = additive
        self.second_hidden = second_hidden
        self.n_bags = n_bags
        self.upper = upper
        self.residuals = residuals

    @property
    def target_taus(self) -> Float64Array:
        """The levels whose average `predict` estimates."""
        return get_composite_taus(self._validate_parameter("n_quantiles"))

    def _train_quantiles(self, rows: TrainingData, head_class: type[OutputHead]) -> Candidate:
        self.lower_, self.upper_ = check_bounds(
            self._validate_parameter("lower"), self._validate_parameter("upper"), rows.y
        )
        self.taus_ = self.target_taus
        selected = self._fit_network(rows, head_class(tuple(self.taus_.tolist())))
        data, self.df_ = selected.data, selected.df
        # As in generalized cross-validation, a test error is n / (n − df) times a residual.
        self.n_residuals_ = n_rows = float(data.sample_weight.sum())
        self.inflation_factor_ = 1.0 if selected.held_out else n_rows / max(n_rows - self.df_, 1)
        return selected

    def _predict(self, X: Float64Array) -> Float64Array:
        quantiles = self._build_quantile_function(X)(self.taus_[None])
        # Rounding can move the mean of values at a bound beyond it.
        return self._clip_to_bounds(self._clip_to_bounds(quantiles).mean(axis=1))

    def _check_calibration(self, tail_probability: float) -> None:
        if not self.has_held_out_residuals_ and self.df_ > MAX_DF_PER_ROW * self.n_residuals_:
            raise ValueError(
                f"No interval exists: df_={self.df_:.0f} exceeds {MAX_DF_PER_ROW} * "
                f"n_samples={self.n_residuals_:.0f}. Increase penalty, add rows, drop columns, "
                "or use residuals='auto'"
            )
