"""The composite quantile regression neural network of Xu, Deng, Jiang, Sun and Huang (2017)."""

import numpy as np

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.models.distribution import QuantileFunction
from hetreg.models.networks.heads import CompositeQuantileHead
from hetreg.models.networks.quantile import MultiQuantileNetwork, compute_residuals
from hetreg.models.validation import TrainingData
from hetreg.stats.quantiles import compute_weighted_quantiles
from hetreg.utils.typing import Float64Array


class CQRNN(MultiQuantileNetwork):
    """Composite quantile regression neural network.

    It minimizes (1/KN) Σₖ Σᵢ ρ_τₖ(yᵢ − bₖ − f(xᵢ)) + penalty · Σ w². All K quantiles share one
    function f, so the fit is robust to heavy tails and nearly as efficient as least squares.
    `predict` returns the average of the K quantiles. Intervals have the same width at every x.

    Parameters
    ----------
    n_quantiles : int, default=19
        The number K of quantile levels τₖ = k / (K + 1).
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
    lower : float, default=None
        The bound at which y is censored from below.
    monotonic_cst : list of int or dict of str to int, default=None
        The monotonic constraint of each feature, by position or name: -1, 0 or 1.
    additive : bool, default=False
        Whether each feature gets `hidden` units of its own, which excludes interactions.
    second_hidden : int, default=None
        The number of units in a second tanh layer.
    n_bags : int, default=None
        The number of networks to average, each trained on a bootstrap resample.
    upper : float, default=None
        The bound at which y is censored from above.
    residuals : {"auto", "training"}, default="auto"
        The residuals that calibrate the quantiles. "auto" uses out-of-fold residuals if there
        are few rows per weight. "training" always uses the training residuals.

    Attributes
    ----------
    intercepts_ : ndarray of shape (n_quantiles,)
        The intercepts bₖ.
    shift_ : float
        The offset of the predicted quantiles from f(x) plus the error quantiles.
    taus_ : ndarray of shape (n_quantiles,)
        The quantile levels.
    df_ : float
        The effective degrees of freedom.
    n_residuals_ : float
        The number of training rows, counting repetitions.
    inflation_factor_ : float
        The factor that corrects training residuals for overfitting, or 1 for out-of-fold residuals.
    residual_distribution_ : ResidualDistribution
        The estimated error distribution, in standardized units.
    lower_ : float
        The lower censoring bound, or -inf.
    upper_ : float
        The upper censoring bound, or inf.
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
    >>> from hetreg import CQRNN
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (500, 1))
    >>> y = np.sin(X[:, 0]) + 0.12 * rng.normal(size=500)
    >>> model = CQRNN(random_state=0).fit(X, y)
    >>> model.predict([[1.5]]).round(1)
    array([1.])
    >>> model.predict_interval([[1.5]], level=0.9).round(1)
    array([[0.8, 1.2]])
    """

    def _fit(self, rows: TrainingData) -> None:
        selected = self._train_quantiles(rows, CompositeQuantileHead)
        data, held_out = selected.data, selected.held_out
        residuals, sample_weight = compute_residuals(data, self._predict_first_output(data.X))
        # Smoothing biases the trained intercepts, so refit them to the exact check loss.
        self.intercepts_ = self.y_scaler_.inverse_transform(
            compute_weighted_quantiles(residuals, sample_weight, self.taus_)
        )
        if held_out is not None:
            locations = held_out.predictions.mean(axis=1)
            residuals, sample_weight = compute_residuals(held_out.data, locations)
        self.residual_distribution_ = ResidualDistribution.fit(
            residuals * self.inflation_factor_, sample_weight
        )
        mean_quantile = self.y_scaler_.scale * self.residual_distribution_.ppf(self.taus_).mean()
        self.shift_ = float(self.intercepts_.mean() - mean_quantile)

    def _predict(self, X: Float64Array) -> Float64Array:
        if self.lower_ > -np.inf or self.upper_ < np.inf:
            return super()._predict(X)
        return self._predict_curve(X) + self.intercepts_.mean()

    def _build_quantile_function(self, X: Float64Array) -> QuantileFunction:
        location = self._predict_curve(X)[:, None] + self.shift_
        return lambda taus: location + self.y_scaler_.scale * self.residual_distribution_.ppf(taus)

    def _predict_curve(self, X: Float64Array) -> Float64Array:
        return self.y_scaler_.scale * self._predict_first_output(self.x_scaler_.transform(X))
