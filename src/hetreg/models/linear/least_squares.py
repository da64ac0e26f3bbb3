"""Ordinary and weighted least squares, with their classical intervals."""

import numpy as np

from hetreg.models.linear.base import LinearRegressor
from hetreg.models.student_t import KnownNoiseRegressor, StudentRegressor
from hetreg.models.validation import TrainingData
from hetreg.stats.basis import OrthonormalBasis
from hetreg.stats.variance_function import VarianceFunction
from hetreg.utils.typing import Float64Array

N_REWEIGHTING_STEPS = 3


class LeastSquares(LinearRegressor, StudentRegressor):
    """Base class of the models that minimize Σ ((y − β₀ − x′β) / h)²."""

    def _get_covariance(self) -> Float64Array:
        return self.sigma_**2 * np.eye(self.basis_.rank + 1)

    def _check_covariance(self) -> None:
        self._check_noise_estimate()

    def _solve_weighted(
        self, data: TrainingData, h: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        """Fit with weights sample_weight / h². Return X in the basis, and the residuals."""
        weights = data.sample_weight / h**2
        basis = OrthonormalBasis.fit(data.X, weights)
        Z = basis.transform(data.X)
        centered_intercept = data.y[0] + weights @ (data.y - data.y[0]) / basis.total_weight
        y_centered = data.y - centered_intercept
        slopes = (weights * y_centered) @ Z
        slopes += (weights * (y_centered - Z @ slopes)) @ Z  # one step of iterative refinement
        residuals = y_centered - Z @ slopes
        self._set_coefficients(basis, centered_intercept, slopes)
        self._estimate_noise(data, residuals / h, basis.rank + 1)
        return Z, residuals

    def _compute_leverage(self, X: Float64Array) -> Float64Array:
        return self.basis_.compute_leverage(self.basis_.transform(X))


class OLS(LeastSquares):
    """Ordinary least squares.

    The prediction interval ŷ₀ ± t(n − p − 1) · s · √(1 + x₀′(X′X)⁻¹x₀) assumes homoscedastic normal
    errors. The HC3 standard errors of `coefficient_table` do not.

    Attributes
    ----------
    sandwich_ : ndarray of shape (rank + 1, rank + 1)
        The HC3 covariance of the intercept and the slopes in `basis_`.
    coef_ : ndarray of shape (n_design_columns,)
        The slopes. The design columns of a data frame are named in `encoder_.names`.
    intercept_ : float
        The intercept.
    centered_intercept_ : float
        The prediction at the weighted mean of the features.
    sigma_ : float
        The residual standard deviation s.
    df_residual_ : float
        The residual degrees of freedom.
    redundant_columns_ : list of str
        The design columns that are constant or linear combinations of earlier columns.
    has_integer_weights_ : bool
        Whether `sample_weight` was integer, which intervals and standard errors require.
    basis_ : OrthonormalBasis
        The orthonormal basis of the design matrix.
    encoder_ : Encoder or None
        The data frame encoder, or None if X is an array.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if X is a data frame.

    Examples
    --------
    >>> from hetreg import OLS
    >>> model = OLS().fit([[0], [1], [2], [3], [4]], [0.1, 0.9, 2.1, 2.9, 4.1])
    >>> model.predict_interval([[5]], level=0.9).round(2)
    array([[4.59, 5.45]])
    """

    def _fit(self, data: TrainingData) -> None:
        Z, residuals = self._solve_weighted(data, np.ones(len(data)))
        self._record_redundant_columns(self.basis_)

        # HC3 uses leave-one-out residuals. They are undefined at leverage 1, where s is used.
        residual_variance_ratio = 1 - self.basis_.compute_leverage(Z)
        loo_residuals = np.full(len(data), self.sigma_)
        np.divide(
            residuals,
            residual_variance_ratio,
            out=loo_residuals,
            where=residual_variance_ratio > 1e-9,
        )
        loo_residuals *= np.sqrt(data.sample_weight)
        Z *= loo_residuals[:, None]
        intercept_column = loo_residuals / self.basis_.total_weight**0.5
        self.sandwich_ = np.empty((Z.shape[1] + 1, Z.shape[1] + 1))
        self.sandwich_[0] = self.sandwich_[:, 0] = np.append(
            intercept_column @ intercept_column, intercept_column @ Z
        )
        self.sandwich_[1:, 1:] = Z.T @ Z

    def _get_covariance(self) -> Float64Array:
        return self.sandwich_


class WLS(LeastSquares, KnownNoiseRegressor):
    """Weighted least squares, with a known or estimated noise scale h.

    The prediction interval is ŷ₀ ± t · s · √(h₀² + x₀′(X′WX)⁻¹x₀), where W = diag(1/h²). h is
    estimated unless it is passed to `fit` as `noise_scale`.

    Parameters
    ----------
    variance : {"exponential", "power"}, default="exponential"
        The form of an estimated h. "exponential" is exp(γ′x), which is invariant to the units and
        offsets of X. "power" is Π xⱼ^γⱼ over the positive columns, and exponential in the others.

    Attributes
    ----------
    variance_function_ : VarianceFunction or None
        The estimated h, whose `coefficients` are γ. None if h is known or the fit is exact.
    known_noise_ : bool
        Whether `noise_scale` was passed to `fit`.
    coef_ : ndarray of shape (n_design_columns,)
        The slopes. The design columns of a data frame are named in `encoder_.names`.
    intercept_ : float
        The intercept.
    centered_intercept_ : float
        The prediction at the weighted mean of the features.
    sigma_ : float
        The residual standard deviation s.
    df_residual_ : float
        The residual degrees of freedom.
    redundant_columns_ : list of str
        The design columns that are constant or linear combinations of earlier columns.
    has_integer_weights_ : bool
        Whether `sample_weight` was integer, which intervals and standard errors require.
    basis_ : OrthonormalBasis
        The orthonormal basis of the design matrix.
    encoder_ : Encoder or None
        The data frame encoder, or None if X is an array.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if X is a data frame.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import WLS
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(1, 10, (200, 1))
    >>> y = 2 * X[:, 0] + X[:, 0] * rng.normal(size=200)
    >>> widths = np.diff(WLS().fit(X, y).predict_interval([[2], [9]])).ravel()
    >>> bool(widths[1] > 3 * widths[0])
    True
    """

    def __init__(self, variance: str = "exponential") -> None:
        self.variance = variance

    def _fit(self, data: TrainingData) -> None:
        form = self._validate_parameters().variance
        self.variance_function_: VarianceFunction | None = None
        h = np.ones(len(data)) if data.noise_scale is None else data.noise_scale
        Z, residuals = self._solve_weighted(data, h)
        self._record_redundant_columns(self.basis_)
        if data.noise_scale is not None or self.sigma_ <= 1e-12 * np.ptp(data.y):
            return
        for _ in range(N_REWEIGHTING_STEPS):
            # Adding the variance of the fitted value keeps h positive at high-leverage rows.
            absolute_residuals = np.sqrt(
                residuals**2 + self.sigma_**2 * self.basis_.compute_leverage(Z)
            )
            self.variance_function_ = VarianceFunction.fit(
                data.X, absolute_residuals, data.sample_weight, form
            )
            Z, residuals = self._solve_weighted(data, self._predict_noise_scale(data.X))

    def _describe_fit(self) -> dict[str, str]:
        if self.known_noise_:
            source = "given as noise_scale"
        elif self.variance_function_ is None or not self.variance_function_.slopes.any():
            source = "constant: the residuals show no heteroscedasticity"
        else:
            source = f"estimated, in {self.variance} form"
        return super()._describe_fit() | {"Noise scale": source}

    def _predict_noise_scale(self, X: Float64Array) -> Float64Array:
        if self.variance_function_ is None:
            return super()._predict_noise_scale(X)
        return self.variance_function_.predict_noise_scale(X)

    def _compute_df(self, X: Float64Array) -> Float64Array:
        """Apply Satterthwaite: a scale whose log has variance v has 1 / 2v degrees of freedom."""
        df = super()._compute_df(X)
        if self.variance_function_ is None:
            return df
        combined_df = 1 / (1 / df + 2 * self.variance_function_.predict_log_variance(X))
        return np.maximum(combined_df, np.minimum(df, 2))[:, None]
