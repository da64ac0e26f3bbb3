"""The base class of the linear models."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from hetreg.models.base import Regressor, get_central_taus
from hetreg.stats.basis import OrthonormalBasis
from hetreg.utils.typing import Float64Array


class LinearRegressor(Regressor):
    """Predicts `intercept_ + X @ coef_`, with centered features to avoid cancellation."""

    df_residual_: float

    def _set_coefficients(
        self, basis: OrthonormalBasis, centered_intercept: float, slopes: Float64Array
    ) -> None:
        """Set the coefficients from the prediction at `basis.center` and the slopes in `basis`."""
        self.basis_ = basis
        self.centered_intercept_ = float(centered_intercept)
        self.coef_ = basis.whitening_matrix @ slopes
        self.intercept_ = float(centered_intercept - basis.center @ self.coef_)

    def _predict(self, X: Float64Array) -> Float64Array:
        return self.centered_intercept_ + self.basis_.project_rows(X, self.coef_)

    def coefficient_table(self, level: float = 0.95) -> pd.DataFrame:
        """Return the coefficients with their standard errors, tests and confidence intervals.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level, in (0, 1).

        Returns
        -------
        table : DataFrame
            One row per term, with the columns `estimate`, `std_error`, `t`, `p_value`, `lower` and
            `upper`. A redundant column has the estimate 0 and NaN in the other columns.
        """
        self._check_is_fitted()
        self._check_covariance()
        whitening_matrix = self.basis_.whitening_matrix
        basis_to_terms = np.zeros((len(whitening_matrix) + 1, self.basis_.rank + 1))
        basis_to_terms[0] = [
            self.basis_.total_weight**-0.5,
            *(-self.basis_.center @ whitening_matrix),
        ]
        basis_to_terms[1:, 1:] = whitening_matrix
        standard_errors = np.sqrt(
            ((basis_to_terms @ self._get_covariance()) * basis_to_terms).sum(axis=1)
        )
        standard_errors[1 + self.basis_.redundant] = np.nan

        names = pd.Index(["intercept", *self._get_design_names()], name="term")
        table = pd.DataFrame({"estimate": [self.intercept_, *self.coef_]}, index=names)
        table["std_error"] = standard_errors
        table["t"] = table.estimate / standard_errors
        table["p_value"] = 2 * stdtr(self.df_residual_, -table.t.abs())
        margin = stdtrit(self.df_residual_, get_central_taus(level)[1]) * standard_errors
        return table.assign(lower=table.estimate - margin, upper=table.estimate + margin)

    def _check_covariance(self) -> None:
        """Raise ValueError if the fit has no standard errors."""
        raise NotImplementedError

    def _get_covariance(self) -> Float64Array:
        """Return the coefficient covariance in the orthonormal basis, with the intercept first."""
        raise NotImplementedError
