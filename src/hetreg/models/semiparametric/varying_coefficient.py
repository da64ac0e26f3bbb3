"""Varying-coefficient partially linear composite quantile regression."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from hetreg.models.columns import ColumnKey
from hetreg.models.expansion import FeatureBuilder
from hetreg.models.semiparametric.additive import AdditiveFeatures
from hetreg.models.semiparametric.splines import (
    LINEAR_SCALE,
    SplineBasis,
    SplineRegressor,
    find_curve_columns,
)
from hetreg.models.validation import TrainingData, check_vector
from hetreg.stats.basis import OrthonormalBasis
from hetreg.utils.typing import Float64Array

N_SCREENING_COSINES = 5
MAX_ABS_SCREENING_TARGET = 3.0  # standardized


@dataclass(frozen=True)
class VaryingFeatures:
    """Every column, the curvature terms of α₀(u), then those of α(u) times each of `columns`."""

    index: int
    columns: list[int]
    spline: SplineBasis

    def transform(self, X: Float64Array) -> Float64Array:
        u = X[:, self.index]
        curvature = self.spline.transform(u)
        terms = np.column_stack([u, curvature])
        products = X[:, self.columns, None] * terms[:, None]
        return np.hstack([LINEAR_SCALE * X, curvature, products.reshape(len(X), -1)])


def select_index(rows: TrainingData, candidates: list[int], varying: list[int]) -> int:
    """Return the column u whose cosines, times 1 and `varying`, best explain the linear errors."""
    if len(candidates) == 1:
        return candidates[0]
    weights = rows.sample_weight / rows.total_weight
    Z = OrthonormalBasis.fit(rows.X, weights).transform(rows.X)
    y = rows.y.clip(-MAX_ABS_SCREENING_TARGET, MAX_ABS_SCREENING_TARGET)
    residuals = y - weights @ y - Z @ (weights * y @ Z)
    X = rows.X[:, varying]
    factors = np.column_stack([np.ones(len(y)), OrthonormalBasis.fit(X, weights).transform(X)])
    frequencies = np.pi * np.arange(1, N_SCREENING_COSINES + 1)
    scores = []
    for column in candidates:
        cosines = np.cos(np.outer(frequencies, rankdata(rows.X[:, column]) / len(y)))
        scores.append((((cosines * (weights * residuals)) @ factors) ** 2).sum())
    return candidates[np.argmax(np.round(scores, 12))]


class VaryingCoefficientCQR(SplineRegressor):
    """Varying-coefficient partially linear composite quantile regression (Kai, Li and Zou 2011).

    The model is y = α₀(u) + x′α(u) + z′β + ε, with a penalized cubic spline for each α. Intervals
    follow the out-of-fold errors and have the same width at every x.

    Parameters
    ----------
    index : str or int, default=None
        The name or position of the numeric column u. None selects it by a score statistic.
    linear : list of str or int, default=None
        The names or positions of the columns z that have one constant slope.
    n_quantiles : int, default=19
        The number K of quantile levels τₖ = k / (K + 1).
    n_knots : int or list of int, default=None
        The number of knots of each spline, or candidates. None selects from 2, 4, 8, 16 and 32.
    penalty : float or list of float, default=None
        The roughness penalty in standardized units, or candidates. None selects from 16 values.
    residuals : {"auto", "training"}, default="auto"
        The source of the interval. "training" uses the training residuals, which is faster than
        cross-validation but gives too narrow an interval.

    Attributes
    ----------
    index_ : str or None
        The name of the column u. None if no column outside `linear` varies.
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
    >>> from hetreg import VaryingCoefficientCQR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (300, 2))
    >>> y = X[:, 0] ** 2 * X[:, 1] + 0.12 * rng.normal(size=300)
    >>> model = VaryingCoefficientCQR(index=0).fit(X, y)
    >>> model.predict_coefficients([1.0])["x1"].round(1).tolist()
    [1.0]
    """

    def __init__(
        self,
        index: ColumnKey | None = None,
        linear: list[ColumnKey] | None = None,
        n_quantiles: int = 19,
        n_knots: int | list[int] | None = None,
        penalty: float | list[float] | None = None,
        residuals: str = "auto",
    ) -> None:
        self.index = index
        self.linear = linear
        self.n_quantiles = n_quantiles
        self.n_knots = n_knots
        self.penalty = penalty
        self.residuals = residuals

    def predict_coefficients(self, u: ArrayLike) -> pd.DataFrame:
        """Return the coefficient functions at values of the index column.

        Parameters
        ----------
        u : array-like of shape (n_values,)
            Values of the column `index_`. A date is given in days since 1970.

        Returns
        -------
        coefficients : DataFrame
            One row per value, with α₀(u) as `intercept` and the slope of each other column.
        """
        self._check_is_fitted()
        if self.index_ is None:
            raise ValueError("No coefficient varies: every column is constant or listed in linear")
        values, names = check_vector(np.atleast_1d(u), "u", np.size(u)), self._get_design_names()
        index = names.index(self.index_)
        X = np.tile(self.basis_.center, (len(values), 1))
        X[:, index] = values
        predictions = self._predict(X)
        # The model is linear in each other column, so a difference of one deviation is exact.
        inverse_scales = self.basis_.whitening_matrix.sum(axis=1)
        steps = np.diag(1 / np.where(inverse_scales > 0, inverse_scales, 1))
        others = np.delete(np.arange(len(names)), index)
        slopes = np.reshape(
            [(self._predict(X + steps[j]) - predictions) * inverse_scales[j] for j in others],
            (len(others), len(values)),
        )
        return pd.DataFrame(
            np.column_stack([predictions - self.basis_.center[others] @ slopes, slopes.T]),
            index=pd.Index(values, name=self.index_),
            columns=["intercept", *(names[j] for j in others)],
        )

    def _fit(self, rows: TrainingData) -> None:
        super()._fit(rows)
        linear = self._find_columns(self._validate_parameter("linear"), "linear")
        self.linear_coef_ = self._get_linear_coefficients(linear)
        self.index_: str | None = None
        if isinstance(self.features_, VaryingFeatures):
            column = self.basis_.whitening_matrix[:, self.features_.index].argmax()
            self.index_ = self._get_design_names()[column]

    def _describe_fit(self) -> dict[str, str]:
        return {"Index column": str(self.index_)} | super()._describe_fit()

    def _count_curves(self, rows: TrainingData, params: SimpleNamespace) -> int:
        return rows.X.shape[1] - len(self._find_columns(params.linear, "linear"))

    def _prepare_features(self, rows: TrainingData, params: SimpleNamespace) -> FeatureBuilder:
        linear = self._find_columns(params.linear, "linear")
        varying = [column for column in range(rows.X.shape[1]) if column not in linear]
        if params.index is not None:
            index = self._find_index(params.index, varying)
        elif varying:
            index = select_index(rows, find_curve_columns(rows.X, linear) or varying, varying)
        else:
            return lambda n_knots: AdditiveFeatures([], [])
        columns = [column for column in varying if column != index]
        return lambda n_knots: VaryingFeatures(
            index, columns, SplineBasis.fit(rows.X[:, index], rows.sample_weight, n_knots)
        )

    def _find_index(self, key: ColumnKey, varying: list[int]) -> int:
        columns = self._find_columns([key], "index")
        if len(columns) and columns[0] in varying:
            # The first encoded column of a number or a date holds its values, under its name.
            name = self._get_design_names()[self.basis_.whitening_matrix[:, columns[0]].argmax()]
            if self.encoder_ is None or name in self.encoder_.column_types:
                return int(columns[0])
        raise ValueError(
            f"index={key!r} must be a numeric or date column that is neither constant nor "
            "listed in linear"
        )
