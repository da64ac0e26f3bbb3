"""Exact linear quantile regression, at one level or at several with shared coefficients."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning

from hetreg.calibration.folds import assign_folds
from hetreg.calibration.residuals import ResidualDistribution
from hetreg.engine.quantile.preprocessing import (
    EXACT_TOLERANCE,
    QuantileProblem,
    QuantileSolution,
    minimize_check_loss,
)
from hetreg.models.linear.base import LinearRegressor
from hetreg.models.linear.quantile_inference import (
    QuantileFit,
    estimate_kernel_covariance,
    estimate_nid_covariance,
)
from hetreg.models.validation import TrainingData
from hetreg.stats.basis import OrthonormalBasis
from hetreg.stats.quantiles import (
    compute_check_loss,
    compute_weighted_quantiles,
    get_composite_taus,
)
from hetreg.stats.robust import estimate_iqr_scaling
from hetreg.utils.typing import Float64Array, Int64Array

N_SELECTION_FOLDS = 5
MAX_DF_PER_ROW = 0.25  # above this, rescaled training residuals underestimate the errors
MIN_CALIBRATION_FOLDS, MAX_CALIBRATION_FOLDS = 10, 50
# No fit to standardized targets reaches this value, and beyond the fit only the sign matters.
MAX_ABS_STANDARDIZED_TARGET = 1e12


class LinearQuantileRegressor(LinearRegressor):
    """Base class that minimizes the mean check loss + penalty · |β|², in standardized units."""

    @property
    def target_taus(self) -> Float64Array:
        raise NotImplementedError

    @property
    def candidates_(self) -> pd.DataFrame:
        """One row per candidate `penalty`. Empty if there was only one."""
        self._check_is_fitted()
        return pd.DataFrame(self.selection_)

    @cached_property
    def covariance_(self) -> Float64Array | None:
        """The covariance of the coefficients in `basis_`, or None if it cannot be estimated."""
        # It is computed on first use, because that can cost twice as much as the fit.
        self._check_is_fitted()
        if self.penalty_ > 0 or self.df_residual_ < 1:
            return None
        return self._estimate_covariance(self._standardized_fit)

    def __getstate__(self) -> dict[str, Any]:
        """Store `covariance_` in place of the training rows that it is computed from."""
        state = dict(super().__getstate__())
        if state.pop("_standardized_fit", None) is not None and "coef_" in state:
            state["covariance_"] = self.covariance_
        return state

    def _estimate_covariance(self, fit: QuantileFit) -> Float64Array | None:
        raise NotImplementedError

    def _check_covariance(self) -> None:
        if self.penalty_ > 0:
            raise ValueError(
                f"No standard errors exist for penalty_={self.penalty_:g}, which biases the "
                "coefficients. Refit with penalty=None"
            )

    def _get_covariance(self) -> Float64Array:
        if self.covariance_ is None:
            raise ValueError(
                "Cannot estimate standard errors: covariance_ is None. Either there are too few "
                "rows or too many ties in y to estimate the error density, or the model file has "
                "format version 1. Refit, with more rows or fewer columns if necessary"
            )
        return self.covariance_

    def _fit_coefficients(
        self, rows: TrainingData, level_weights: Float64Array, penalty: float | list[float] | None
    ) -> None:
        """Set the coefficients and `intercepts_`. Entries of `level_weights` may be 0."""
        normalized_weight = rows.sample_weight / rows.total_weight
        basis = OrthonormalBasis.fit(rows.X, normalized_weight)
        self._record_redundant_columns(basis)
        self.df_residual_ = rows.total_weight - basis.rank - 1
        y, location, scale = standardize_target(rows)

        def build_problem(basis: OrthonormalBasis, penalty: float) -> QuantileProblem:
            Z = basis.transform(rows.X)
            return QuantileProblem(
                Z, y, normalized_weight, self.target_taus, level_weights, 2 * penalty
            )

        penalties = penalty if isinstance(penalty, list) else [penalty or 0.0]
        ridge_basis = (
            OrthonormalBasis.fit_diagonal(rows.X, normalized_weight) if any(penalties) else basis
        )
        self.penalty_ = penalties[0]
        if len(penalties) > 1:
            self.penalty_ = self._select_penalty(build_problem(ridge_basis, 0.0), penalties)
        basis = ridge_basis if self.penalty_ > 0 else basis
        problem = build_problem(basis, self.penalty_)
        intercepts, slopes, _ = self._solve_problem(problem)

        relative_weight = 1.0 if rows.has_integer_weights else rows.sample_weight
        variance_weights = relative_weight * normalized_weight / rows.total_weight
        self._standardized_fit = QuantileFit(problem, intercepts, slopes, variance_weights, scale)
        intercepts = location + scale * intercepts
        self._set_coefficients(basis, intercepts.sum() / len(intercepts), scale * slopes)
        self.intercepts_ = intercepts - basis.center @ self.coef_

    def _select_penalty(self, problem: QuantileProblem, penalties: list[float]) -> float:
        losses = np.array(
            [self._compute_cv_loss(problem._replace(ridge=2 * penalty)) for penalty in penalties]
        )
        selected = np.arange(len(losses)) == losses.argmin()
        self.selection_ = {"penalty": np.array(penalties), "cv": losses, "selected": selected}
        return penalties[losses.argmin()]

    def _solve_problem(self, problem: QuantileProblem) -> QuantileSolution:
        return solve_problem(problem)

    def _cross_validate(
        self, problem: QuantileProblem, folds: Int64Array
    ) -> Iterator[tuple[np.ndarray, Float64Array]]:
        """Yield each fold's row mask and its out-of-fold errors, with one column per level."""
        for fold in np.unique(folds):
            is_validation, is_training = folds == fold, folds != fold
            weights = problem.sample_weight[is_training]
            solution = self._solve_problem(
                problem._replace(
                    Z=problem.Z[is_training],
                    y=problem.y[is_training],
                    sample_weight=weights / weights.sum(),
                )
            )
            residuals = problem.y[is_validation] - problem.Z[is_validation] @ solution.slopes
            yield is_validation, residuals[:, None] - solution.intercepts

    def _compute_cv_loss(self, problem: QuantileProblem) -> float:
        folds = assign_folds(len(problem.y), N_SELECTION_FOLDS, np.random.default_rng(0))
        return sum(
            problem.sample_weight[is_validation]
            @ compute_check_loss(errors, problem.taus)
            @ problem.level_weights
            for is_validation, errors in self._cross_validate(problem, folds)
        )


class QR(LinearQuantileRegressor):
    """Linear quantile regression, solved exactly.

    `predict` returns the conditional quantile at `tau`. There is no prediction interval.

    Parameters
    ----------
    tau : float, default=0.5
        The quantile level, in (0, 1).
    penalty : float or list of float, default=None
        The ridge penalty on the standardized coefficients, or a list of candidates for
        cross-validation. None applies no penalty.

    Attributes
    ----------
    coef_ : ndarray of shape (n_columns,)
        The coefficient of each encoded column.
    intercept_ : float
        The intercept of `predict`.
    intercepts_ : ndarray of shape (n_levels,)
        The intercept of each quantile level.
    centered_intercept_ : float
        The prediction at the mean of the training rows.
    basis_ : OrthonormalBasis
        The transformation of the columns that the solver used.
    covariance_ : ndarray of shape (rank + 1, rank + 1) or None
        The covariance of the coefficients in `basis_`, computed on first use. None with a penalty.
    df_residual_ : float
        The number of rows minus the number of coefficients.
    selection_ : dict of str to ndarray
        The columns of `candidates_`.
    penalty_ : float
        The ridge penalty that was used.
    candidates_ : DataFrame
        One row per candidate `penalty`. Empty if there was only one.
    n_features_in_ : int
        The number of features seen during fit.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names. Defined only if X was a data frame.
    encoder_ : Encoder or None
        The encoder of a data frame's columns, or None if X was an array.
    redundant_columns_ : list of str
        The columns that are constant or linear combinations of earlier columns.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import QR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (500, 1))
    >>> y = 1 + 2 * X[:, 0] + 0.12 * rng.normal(size=500)
    >>> model = QR(tau=0.95).fit(X, y)
    >>> round(model.intercept_, 1), model.coef_.round(1)
    (1.2, array([2.]))
    """

    def __init__(self, tau: float = 0.5, penalty: float | list[float] | None = None) -> None:
        self.tau = tau
        self.penalty = penalty

    @property
    def target_taus(self) -> Float64Array:
        return np.array([self.tau], dtype=np.float64)

    def _fit(self, rows: TrainingData) -> None:
        self.selection_ = {}
        self._fit_coefficients(rows, np.ones(1), self._validate_parameters().penalty)

    def _estimate_covariance(self, fit: QuantileFit) -> Float64Array | None:
        return estimate_nid_covariance(fit)

    def _quantiles(self, X: Float64Array, taus: Float64Array) -> NoReturn:
        raise ValueError(
            "QR fits a single quantile, so it has no interval and no other quantiles. "
            "Use CQR, or Conformal(QR(), conformity='quantile')"
        )


class CQR(LinearQuantileRegressor):
    """Linear composite quantile regression (Zou and Yuan 2008).

    All K quantiles share the coefficients, and each has its own intercept. `predict` returns their
    average. Intervals follow the shape of the residuals and have the same width at every x.

    Parameters
    ----------
    n_quantiles : int, default=19
        The number K of quantile levels τₖ = k / (K + 1).
    penalty : float or list of float, default=None
        The ridge penalty on the standardized coefficients, or a list of candidates for
        cross-validation. None applies no penalty.
    weighted : bool, default=False
        Whether to refit with the level weights that are efficient for the residual density.

    Attributes
    ----------
    level_weights_ : ndarray of shape (n_quantiles,)
        The weight of each quantile level in the loss.
    residual_distribution_ : ResidualDistribution or None
        The estimated error distribution, or None if there are too few rows.
    coef_ : ndarray of shape (n_columns,)
        The coefficient of each encoded column.
    intercept_ : float
        The intercept of `predict`.
    intercepts_ : ndarray of shape (n_levels,)
        The intercept of each quantile level.
    centered_intercept_ : float
        The prediction at the mean of the training rows.
    basis_ : OrthonormalBasis
        The transformation of the columns that the solver used.
    covariance_ : ndarray of shape (rank + 1, rank + 1) or None
        The covariance of the coefficients in `basis_`, computed on first use. None with a penalty.
    df_residual_ : float
        The number of rows minus the number of coefficients.
    selection_ : dict of str to ndarray
        The columns of `candidates_`.
    penalty_ : float
        The ridge penalty that was used.
    candidates_ : DataFrame
        One row per candidate `penalty`. Empty if there was only one.
    n_features_in_ : int
        The number of features seen during fit.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names. Defined only if X was a data frame.
    encoder_ : Encoder or None
        The encoder of a data frame's columns, or None if X was an array.
    redundant_columns_ : list of str
        The columns that are constant or linear combinations of earlier columns.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import CQR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (500, 1))
    >>> y = 1 + 2 * X[:, 0] + 0.12 * rng.normal(size=500)
    >>> model = CQR().fit(X, y)
    >>> model.coef_.round(1)
    array([2.])
    >>> model.predict_interval([[1.5]], level=0.9).round(1)
    array([[3.8, 4.2]])
    """

    def __init__(
        self,
        n_quantiles: int = 19,
        penalty: float | list[float] | None = None,
        weighted: bool = False,
    ) -> None:
        self.n_quantiles = n_quantiles
        self.penalty = penalty
        self.weighted = weighted

    @property
    def target_taus(self) -> Float64Array:
        return get_composite_taus(int(self.n_quantiles))

    def _fit(self, rows: TrainingData) -> None:
        params = self._validate_parameters()
        self.selection_ = {}
        self.level_weights_ = np.full(params.n_quantiles, 1 / params.n_quantiles)
        self._fit_coefficients(rows, self.level_weights_, params.penalty)
        if params.weighted:
            residuals = rows.y - self._predict(rows.X)
            self.level_weights_ = compute_efficient_weights(
                residuals, rows.sample_weight, self.target_taus
            )
            self._fit_coefficients(rows, self.level_weights_, self.penalty_)
        self._calibrate_interval(rows)

    def _calibrate_interval(self, rows: TrainingData) -> None:
        residuals = rows.y - self._predict(rows.X)
        n_rows, df = rows.total_weight, self._compute_df(rows, residuals)
        self.residual_distribution_: ResidualDistribution | None = None
        if n_rows - df < 0.5:
            return
        if df > MAX_DF_PER_ROW * n_rows and df > 1:
            errors = self._compute_held_out_errors(rows, df)
        else:
            # As in least squares, residuals have a variance of 1 − df/n and errors one of 1 + df/n.
            errors = residuals * np.sqrt((n_rows + df) / (n_rows - df))
        self.residual_distribution_ = ResidualDistribution.fit(errors, rows.sample_weight)

    def _compute_held_out_errors(self, rows: TrainingData, df: float) -> Float64Array:
        """Return the out-of-fold error of each row. Duplicate rows share a fold."""
        # The error variance is proportional to n / (n − df), so a fold is a fraction of n − df.
        n_folds = round(MIN_CALIBRATION_FOLDS * rows.total_weight / (rows.total_weight - df))
        groups = np.unique(np.column_stack([rows.y, rows.X]), axis=0, return_inverse=True)[1]
        rng = np.random.default_rng(0)
        folds = assign_folds(len(rows), min(n_folds, MAX_CALIBRATION_FOLDS), rng, groups)
        problem, errors = self._standardized_fit.problem, np.empty(len(rows))
        for is_validation, level_errors in self._cross_validate(problem, folds):
            errors[is_validation] = level_errors.mean(axis=1)
        return self._standardized_fit.target_scale * errors

    def _estimate_covariance(self, fit: QuantileFit) -> Float64Array | None:
        return estimate_kernel_covariance(fit)

    def _check_covariance(self) -> None:
        super()._check_covariance()
        if np.ptp(self.level_weights_) > 0:
            raise ValueError(
                "No standard errors exist for weighted=True: they would omit the sampling error of "
                "level_weights_. Refit with weighted=False"
            )

    def _compute_df(self, rows: TrainingData, residuals: Float64Array) -> float:
        """Return the trace of the hat matrix of a ridge regression with the loss's curvature."""
        if self.penalty_ == 0:
            return 1.0 + self.basis_.rank
        Z = self.basis_.transform(rows.X) * np.sqrt(rows.sample_weight / rows.total_weight)[:, None]
        variances = np.linalg.eigvalsh(Z.T @ Z)
        variances = variances[variances > 1e-12]
        noise_scale = (
            estimate_iqr_scaling(residuals, rows.sample_weight)[1]
            / estimate_iqr_scaling(rows.y, rows.sample_weight)[1]
        )
        density = 0.3 / noise_scale  # the mean normal density at the quantiles
        return 1 + float(np.sum(variances / (variances + 2 * self.penalty_ / density)))

    def _quantiles(self, X: Float64Array, taus: Float64Array) -> Float64Array:
        if self.residual_distribution_ is None:
            raise ValueError(
                "No interval exists: the model has as many parameters as there are rows. "
                "Add rows, drop columns or increase penalty"
            )
        return self._predict(X)[:, None] + self.residual_distribution_.ppf(taus)


def standardize_target(rows: TrainingData) -> tuple[Float64Array, float, float]:
    """Return the target in the solver's units, with the location and scale of those units."""
    location, scale = map(float, estimate_iqr_scaling(rows.y, rows.sample_weight))
    limit = MAX_ABS_STANDARDIZED_TARGET
    return ((rows.y - location) / scale).clip(-limit, limit), location, scale


def estimate_relative_density(
    residuals: Float64Array, sample_weight: Float64Array, taus: Float64Array
) -> Float64Array:
    """Return a kernel estimate of the density at each quantile, divided by the largest."""
    bandwidth = (
        0.9 * estimate_iqr_scaling(residuals, sample_weight)[1] * sample_weight.sum() ** -0.2
    )
    quantiles = compute_weighted_quantiles(residuals, sample_weight, taus)
    density = np.array(
        [sample_weight @ np.exp(-(((residuals - q) / bandwidth) ** 2) / 2) for q in quantiles]
    )
    return density / density.max()


def compute_efficient_weights(
    residuals: Float64Array, sample_weight: Float64Array, taus: Float64Array
) -> Float64Array:
    """Return the level weights w ≥ 0, Σw = 1, that minimize the variance w′Ωw / (w′d)².

    Ωₖₗ = min(τₖ, τₗ) − τₖτₗ, and dₖ is a kernel estimate of the density at the quantile τₖ.
    """
    density = estimate_relative_density(residuals, sample_weight, taus)
    cholesky_factor = np.linalg.cholesky(np.minimum.outer(taus, taus) - np.outer(taus, taus))
    weights = nnls(cholesky_factor.T, np.linalg.solve(cholesky_factor, density))[0]
    return weights / weights.sum()


def solve_problem(problem: QuantileProblem, tolerance: float = EXACT_TOLERANCE) -> QuantileSolution:
    """Solve `problem`. A level of weight 0 gets a quantile of the residuals as its intercept."""
    is_active = problem.level_weights > 0
    intercepts, slopes, converged = minimize_check_loss(
        problem._replace(
            taus=problem.taus[is_active], level_weights=problem.level_weights[is_active]
        ),
        tolerance,
    )
    if not converged:
        message = "The solver stopped at its iteration limit, so the fit may be suboptimal"
        warnings.warn(message, ConvergenceWarning, stacklevel=5)
    if len(intercepts) < len(problem.taus):
        residuals = problem.y - problem.Z @ slopes
        intercepts = compute_weighted_quantiles(residuals, problem.sample_weight, problem.taus)
    return QuantileSolution(np.sort(intercepts), slopes, converged)  # rounding can reorder ties
