"""The weighted average of single-level quantile regressions."""

import numpy as np

from hetreg.engine.quantile.preprocessing import QuantileProblem, QuantileSolution
from hetreg.models.linear.quantile import (
    CQR,
    compute_efficient_weights,
    estimate_relative_density,
    solve_problem,
)
from hetreg.models.linear.quantile_inference import QuantileFit
from hetreg.models.validation import TrainingData
from hetreg.stats.quantiles import compute_weighted_quantiles


class AveragedQR(CQR):
    """The efficient weighted average of the slopes of K quantile regressions (Zhao and Xiao 2014).

    It stands in for the weighting schemes of Zhao and Lian (2015). Predictions and intervals are
    formed from the averaged slopes as in `CQR`. There are no standard errors.

    Parameters
    ----------
    n_quantiles : int, default=9
        The number K of quantile levels τₖ = k / (K + 1).
    penalty : float or list of float, default=None
        The ridge penalty on the standardized coefficients, or a list of candidates for
        cross-validation. None applies no penalty.

    Attributes
    ----------
    level_weights_ : ndarray of shape (n_quantiles,)
        The weight of the slopes of each level. They are non-negative and sum to 1.
    coef_ : ndarray of shape (n_columns,)
        The coefficient of each encoded column.
    intercept_ : float
        The intercept of `predict`.
    penalty_ : float
        The penalty that was used.
    candidates_ : DataFrame
        The cross-validated loss of each candidate. Empty if there was only one.
    n_features_in_ : int
        The number of features seen during fit.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import AveragedQR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (300, 1))
    >>> y = 1 + 2 * X[:, 0] + 0.12 * rng.normal(size=300)
    >>> AveragedQR().fit(X, y).coef_.round(1)
    array([2.])
    """

    def __init__(self, n_quantiles: int = 9, penalty: float | list[float] | None = None) -> None:
        self.n_quantiles = n_quantiles
        self.penalty = penalty

    def _fit(self, rows: TrainingData) -> None:
        params = self._validate_parameters()
        self.selection_ = {}
        self.level_weights_ = np.full(params.n_quantiles, 1 / params.n_quantiles)
        self._fit_coefficients(rows, self.level_weights_, params.penalty)
        # The slopes have the covariance H = Ω / dd′, so H⁻¹1 is d times the Ω⁻¹d of weighted CQR.
        arguments = (rows.y - self._predict(rows.X), rows.sample_weight, self.target_taus)
        weights = estimate_relative_density(*arguments) * compute_efficient_weights(*arguments)
        self.level_weights_ = weights / weights.sum()
        self._fit_coefficients(rows, self.level_weights_, self.penalty_)
        self._calibrate_interval(rows)

    def _solve_problem(self, problem: QuantileProblem) -> QuantileSolution:
        slopes = np.zeros(problem.Z.shape[1])
        for level in np.flatnonzero(problem.level_weights):
            single_level = problem._replace(taus=problem.taus[[level]], level_weights=np.ones(1))
            slopes += problem.level_weights[level] * solve_problem(single_level).slopes
        residuals = problem.y - problem.Z @ slopes
        intercepts = compute_weighted_quantiles(residuals, problem.sample_weight, problem.taus)
        return QuantileSolution(intercepts, slopes, True)

    def _estimate_covariance(self, fit: QuantileFit) -> None:
        return None

    def _check_covariance(self) -> None:
        raise ValueError(
            "AveragedQR has no standard errors: they would omit the sampling error of "
            "level_weights_. Use CQR"
        )
