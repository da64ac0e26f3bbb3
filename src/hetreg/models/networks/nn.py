"""The least-squares network, with the delta interval of De Veaux et al. (1998)."""

import numpy as np

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.models.networks.base import NetworkRegressor
from hetreg.models.networks.cross_validation import CrossValidationResult
from hetreg.models.networks.heads import MeanHead
from hetreg.models.student_t import KnownNoiseRegressor
from hetreg.models.validation import TrainingData
from hetreg.utils.typing import Float64Array

MAX_JACOBIAN_SIZE = 1_000_000  # rows × weights in memory at once


class NN(KnownNoiseRegressor, NetworkRegressor):
    """Least-squares neural network with one tanh layer.

    It minimizes the mean squared error + penalty · Σ w². With `noise_scale` h, a row has weight
    1/h². The interval is ŷ₀ ± t · s · √(h₀² + g′Cg), where g is the gradient of the prediction
    with respect to the weights and s²C is the covariance of the weights. With few rows
    per weight, the quantiles of the standardized out-of-fold errors replace t · s.

    Parameters
    ----------
    hidden : int or list of int, default=5
        The number of tanh units, or a list of candidates.
    penalty : float or list of float, default=None
        The weight decay in standardized units, or a list of candidates. None derives it from the
        noise level, and tunes it by cross-validation if there are few rows per weight.
    selection : {"ebic", "cv"}, default="ebic"
        The criterion that selects among candidates: extended BIC or cross-validation.
    n_starts : int, default=5
        The number of random initializations.
    max_iter : int, default=2000
        The maximum number of L-BFGS iterations in each training stage.
    random_state : int, default=None
        The seed of the initializations and folds.
    n_jobs : int, default=None
        The number of threads. It does not affect the result.
    residuals : {"auto", "training"}, default="auto"
        The residuals that calibrate the intervals. "auto" uses out-of-fold residuals if there
        are few rows per weight. "training" always uses the training residuals, in
        the delta interval.

    Attributes
    ----------
    df_ : float
        The effective degrees of freedom.
    df_residual_ : float
        The residual degrees of freedom.
    sigma_ : float
        The estimated noise standard deviation s.
    residual_distribution_ : ResidualDistribution or None
        The distribution of the standardized out-of-fold errors, or None for the delta interval.
    hessian_ : RegularizedHessian
        The inverse Gauss-Newton Hessian that defines C.
    total_weight_ : float
        The sum of the row weights in the loss.
    known_noise_ : bool
        Whether `fit` received `noise_scale`.
    has_integer_weights_ : bool
        Whether every sample weight is an integer.
    has_held_out_residuals_ : bool
        Whether the calibration used out-of-fold residuals.
    hidden_ : int
        The selected number of tanh units.
    penalty_ : float
        The weight decay that was used.
    candidates_ : DataFrame
        One row per candidate `hidden` and `penalty`. Empty if there was only one.
    selection_ : dict of str to ndarray
        The columns of `candidates_`.
    layout_ : ParameterLayout
        The layout of each row of `weights_`.
    weights_ : ndarray of shape (n_networks, n_weights)
        The weights of each network, in standardized units.
    x_scaler_ : Scaler
        The standardization of the features.
    y_scaler_ : Scaler
        The standardization of the target.
    n_iter_ : int
        The number of iterations, summed over the training stages.
    converged_ : bool
        Whether the last stage converged within `max_iter` iterations.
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
    >>> from hetreg import NN
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (500, 1))
    >>> y = np.sin(X[:, 0]) + 0.12 * rng.normal(size=500)
    >>> model = NN(random_state=0).fit(X, y)
    >>> model.predict([[1.5]]).round(1)
    array([1.])
    >>> model.predict_interval([[1.5]], level=0.9).round(1)
    array([[0.8, 1.2]])
    """

    def __init__(
        self,
        hidden: int | list[int] = 5,
        penalty: float | list[float] | None = None,
        selection: str = "ebic",
        n_starts: int = 5,
        max_iter: int = 2000,
        random_state: int | None = None,
        n_jobs: int | None = None,
        residuals: str = "auto",
    ) -> None:
        self.hidden = hidden
        self.penalty = penalty
        self.selection = selection
        self.n_starts = n_starts
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.residuals = residuals

    def _fit(self, rows: TrainingData) -> None:
        selected = self._fit_network(rows, MeanHead())
        self.hessian_, self.df_ = selected.hessian, selected.hessian.df
        self.total_weight_ = float(selected.data.loss_weights.sum())
        residuals = rows.y - self._predict(rows.X)
        scaled_residuals = residuals if rows.noise_scale is None else residuals / rows.noise_scale
        self._estimate_noise(rows, scaled_residuals, self.hessian_.residual_df_reduction)
        self.residual_distribution_: ResidualDistribution | None = None
        if selected.held_out is not None:
            self.residual_distribution_ = self._fit_residual_distribution(selected.held_out)

    def _fit_residual_distribution(self, held_out: CrossValidationResult) -> ResidualDistribution:
        """Fit the distribution of (y − ŷ) / √(h² + g′Cg) to the out-of-fold errors."""
        data = held_out.data
        gradients = self._compute_gradients(data.X)
        leverage = self.hessian_.compute_loo_variance(
            gradients, data.loss_weights / self.total_weight_
        )
        variances = data.sample_weight / data.loss_weights + leverage / self.total_weight_
        errors = self.y_scaler_.scale * (data.y - held_out.predictions[:, 0])
        return ResidualDistribution.fit(errors / np.sqrt(variances), data.sample_weight)

    def _quantiles(
        self, X: Float64Array, taus: Float64Array, noise_scale: Float64Array | None = None
    ) -> Float64Array:
        if self.residual_distribution_ is None:
            return super()._quantiles(X, taus, noise_scale)
        self._check_integer_weights()
        h = 1.0 if noise_scale is None else noise_scale
        scales = np.sqrt(h**2 + self._compute_leverage(X))
        return self._predict(X)[:, None] + np.outer(scales, self.residual_distribution_.ppf(taus))

    def _predict(self, X: Float64Array) -> Float64Array:
        return self.y_scaler_.inverse_transform(
            self._predict_first_output(self.x_scaler_.transform(X))
        )

    def _compute_leverage(self, X: Float64Array) -> Float64Array:
        Z = self.x_scaler_.transform(X)
        n_chunks = min(1 + len(Z) * self.layout_.size // MAX_JACOBIAN_SIZE, len(Z))
        variances = [
            self.hessian_.compute_variance(self._compute_gradients(chunk))
            for chunk in np.array_split(Z, n_chunks)
        ]
        return np.concatenate(variances) / self.total_weight_

    def _compute_gradients(self, Z: Float64Array) -> Float64Array:
        return self.layout_.compute_jacobian(self.weights_[0], Z, np.ones((len(Z), 1)))
