"""Partially linear additive quantile regression with B-splines."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from hetreg.models.columns import ColumnKey
from hetreg.models.expansion import FeatureBuilder
from hetreg.models.semiparametric.splines import (
    LINEAR_SCALE,
    SplineBasis,
    SplineRegressor,
    find_curve_columns,
)
from hetreg.models.validation import TrainingData
from hetreg.utils.typing import Float64Array


@dataclass(frozen=True)
class AdditiveFeatures:
    """Every column, then the curvature terms of each of `columns`."""

    columns: list[int]
    splines: list[SplineBasis]

    def transform(self, X: Float64Array) -> Float64Array:
        pairs = zip(self.columns, self.splines, strict=True)
        return np.hstack([LINEAR_SCALE * X, *(spline.transform(X[:, j]) for j, spline in pairs)])


class AdditiveRegressor(SplineRegressor):
    """Base class of the additive models."""

    def _fit(self, rows: TrainingData) -> None:
        super()._fit(rows)
        columns = np.setdiff1d(np.arange(self.basis_.rank), self.features_.columns)
        self.linear_coef_ = self._get_linear_coefficients(columns)

    def _count_curves(self, rows: TrainingData, params: SimpleNamespace) -> int:
        return len(find_curve_columns(rows.X, self._find_columns(params.linear, "linear")))

    def _prepare_features(self, rows: TrainingData, params: SimpleNamespace) -> FeatureBuilder:
        columns = find_curve_columns(rows.X, self._find_columns(params.linear, "linear"))
        return lambda n_knots: AdditiveFeatures(
            columns, [SplineBasis.fit(rows.X[:, j], rows.sample_weight, n_knots) for j in columns]
        )


class AdditiveCQR(AdditiveRegressor):
    """Partially linear additive composite quantile regression (Guo et al. 2013).

    The model is y = z′β + Σⱼ fⱼ(xⱼ) + ε, with a penalized cubic spline for each fⱼ. Intervals
    follow the out-of-fold errors and have the same width at every x.

    Parameters
    ----------
    n_quantiles : int, default=19
        The number K of quantile levels τₖ = k / (K + 1).
    linear : list of str or int, default=None
        The names or positions of the columns z that have one constant slope.
    n_knots : int or list of int, default=None
        The number of knots of each spline, or candidates. None selects from 2, 4, 8, 16 and 32.
    penalty : float or list of float, default=None
        The roughness penalty in standardized units, or candidates. None selects from 16 values.
    residuals : {"auto", "training"}, default="auto"
        The source of the interval. "training" uses the training residuals, which is faster than
        cross-validation but gives too narrow an interval.

    Attributes
    ----------
    linear_coef_ : dict of str to float
        The slope β of each encoded column that enters linearly.
    n_knots_ : int
        The number of knots that was used.
    penalty_ : float
        The penalty that was used.
    candidates_ : DataFrame
        The cross-validated loss of each candidate. Empty if there was only one.
    n_features_in_ : int
        The number of features seen during fit.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import AdditiveCQR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (300, 2))
    >>> y = np.sin(2 * X[:, 0]) + 3 * X[:, 1] + 0.12 * rng.normal(size=300)
    >>> round(AdditiveCQR(linear=[1]).fit(X, y).linear_coef_["x1"], 1)
    3.0
    """

    def __init__(
        self,
        n_quantiles: int = 19,
        linear: list[ColumnKey] | None = None,
        n_knots: int | list[int] | None = None,
        penalty: float | list[float] | None = None,
        residuals: str = "auto",
    ) -> None:
        self.n_quantiles = n_quantiles
        self.linear = linear
        self.n_knots = n_knots
        self.penalty = penalty
        self.residuals = residuals


class AdditiveQR(AdditiveRegressor):
    """B-spline quantile regression: the single-level form of `AdditiveCQR`.

    `predict` returns the conditional quantile at `tau`. There is no prediction interval.

    Parameters
    ----------
    tau : float, default=0.5
        The quantile level, in (0, 1).
    linear : list of str or int, default=None
        The names or positions of the columns z that have one constant slope.
    n_knots : int or list of int, default=None
        The number of knots of each spline, or candidates. None selects from 2, 4, 8, 16 and 32.
    penalty : float or list of float, default=None
        The roughness penalty in standardized units, or candidates. None selects from 16 values.

    Attributes
    ----------
    linear_coef_ : dict of str to float
        The slope β of each encoded column that enters linearly.
    n_knots_ : int
        The number of knots that was used.
    penalty_ : float
        The penalty that was used.
    candidates_ : DataFrame
        The cross-validated loss of each candidate. Empty if there was only one.
    n_features_in_ : int
        The number of features seen during fit.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import AdditiveQR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (300, 1))
    >>> y = X[:, 0] ** 2 + 0.12 * rng.normal(size=300)
    >>> AdditiveQR(tau=0.8).fit(X, y).predict([[1.0]]).round(1)
    array([1.1])
    """

    def __init__(
        self,
        tau: float = 0.5,
        linear: list[ColumnKey] | None = None,
        n_knots: int | list[int] | None = None,
        penalty: float | list[float] | None = None,
    ) -> None:
        self.tau = tau
        self.linear = linear
        self.n_knots = n_knots
        self.penalty = penalty
