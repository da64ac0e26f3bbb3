"""The monotone composite quantile regression neural network of Cannon (2018)."""

import numpy as np
from scipy.special import ndtr, ndtri

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.models.distribution import QuantileFunction
from hetreg.models.networks.cross_validation import CrossValidationResult
from hetreg.models.networks.heads import MonotoneQuantileHead
from hetreg.models.networks.quantile import MultiQuantileNetwork, compute_residuals
from hetreg.models.networks.training import StandardizedData
from hetreg.models.validation import TrainingData
from hetreg.utils.typing import Float64Array

N_GRID_SCORES, MAX_CALIBRATION_ROWS = 21, 20_000
N_PRIOR_ROWS = 10  # pseudo-observations at the nominal level, for levels that are mostly censored
MIN_WIDTH = 1e-6
MIN_RELATIVE_WIDTH = 0.5  # of the mean width, since an overfitted width can collapse


class MCQRNN(MultiQuantileNetwork):
    """Monotone composite quantile regression neural network.

    The network takes Φ⁻¹(τ) as an additional input with positive weights, so its quantiles never
    cross, while their scale and skewness can vary with x. Beyond the outermost fitted levels they
    follow the tails of the residuals. `predict` returns the average of the K quantiles.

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
    level_scores_ : ndarray of shape (n_quantiles,) or None
        The calibrated network input for each of `taus_`, or None for Φ⁻¹(τ).
    local_tails_ : bool
        Whether the tails scale with the predicted distance between the outermost quantiles.
    min_width_ : float
        The lower bound on that distance, in standardized units.
    taus_ : ndarray of shape (n_quantiles,)
        The quantile levels.
    df_ : float
        The effective degrees of freedom.
    n_residuals_ : float
        The number of training rows, counting repetitions.
    inflation_factor_ : float
        The factor that calibrates the range of the network's quantiles.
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
    >>> from hetreg import MCQRNN
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (500, 1))
    >>> y = np.sin(X[:, 0]) + 0.12 * rng.normal(size=500)
    >>> model = MCQRNN(random_state=0).fit(X, y)
    >>> model.predict([[1.5]]).round(1)
    array([1.])
    >>> model.predict_interval([[1.5]], level=0.9).round(1)
    array([[0.8, 1.2]])
    """

    def _fit(self, rows: TrainingData) -> None:
        if self._validate_parameter("n_quantiles") < 2:
            raise ValueError("MCQRNN requires n_quantiles >= 2; got 1. For one quantile, use QRNN")
        selected = self._train_quantiles(rows, MonotoneQuantileHead)
        # Scaling the tails by the local width could violate monotonicity or additivity.
        self.local_tails_ = not (
            self._validate_parameter("monotonic_cst") or self._validate_parameter("additive")
        )
        self.level_scores_: Float64Array | None = None
        if selected.held_out is None:
            self._calibrate_on_training_rows(selected.data)
        else:
            self._calibrate_on_held_out_rows(selected.held_out)

    def _calibrate_on_training_rows(self, data: StandardizedData) -> None:
        self.inflation_factor_ **= 2  # the units fit both the location and the scale
        self.min_width_ = MIN_WIDTH
        self.level_scores_ = self._fit_level_scores(data.select_rows(slice(MAX_CALIBRATION_ROWS)))
        low, high = self._predict_outer_quantiles(data.X).T
        residuals = compute_residuals(data, (low + high) / 2, self._get_tail_scale(high - low))
        self.residual_distribution_ = ResidualDistribution.fit(*residuals)

    def _fit_level_scores(self, data: StandardizedData) -> Float64Array:
        """Return the input z for each level τ at which a fraction τ of `data` is below the network.

        Units that fit the location cannot also fit the shape of the errors, so with z = Φ⁻¹(τ)
        the quantiles are biased toward a normal shape.
        """
        grid = 2 * ndtri(self.taus_[-1]) * np.linspace(-1, 1, N_GRID_SCORES)
        quantiles = self._predict_network_quantiles(self._predict_outputs(data.X), grid)
        is_observable = (data.lower < quantiles) & (quantiles < data.upper)
        n_below = data.sample_weight @ (is_observable & (data.y[:, None] < quantiles))
        n_observable = data.sample_weight @ is_observable
        fractions = (n_below + N_PRIOR_ROWS * ndtr(grid)) / (n_observable + N_PRIOR_ROWS)
        return np.interp(ndtri(self.taus_), np.maximum.accumulate(ndtri(fractions)), grid)

    def _compute_scores(self, taus: Float64Array) -> Float64Array:
        """Return the network input for `taus`, which lie within the range of `taus_`."""
        if self.level_scores_ is None:
            return ndtri(taus)
        return np.interp(ndtri(taus), ndtri(self.taus_), self.level_scores_)

    def _calibrate_on_held_out_rows(self, held_out: CrossValidationResult) -> None:
        """Rescale the network's quantile range to that of the out-of-fold errors."""
        mean_width = max(
            float(np.diff(self._predict_outer_quantiles(held_out.data.X)).mean()), MIN_WIDTH
        )
        self.min_width_ = MIN_RELATIVE_WIDTH * mean_width
        low, high = held_out.predictions[:, [0, -1]].T
        widths = np.maximum(high - low, MIN_WIDTH)
        for fold in held_out.folds:  # the mean width varies by network, so use only relative widths
            widths[fold] *= mean_width / widths[fold].mean()
        scales = self._get_tail_scale(widths)
        errors, sample_weight = compute_residuals(held_out.data, (low + high) / 2, scales)
        error_range = np.ptp(ResidualDistribution.fit(errors, sample_weight).ppf(self.taus_))
        network_range = np.mean(np.maximum(widths, self.min_width_) / scales)
        self.inflation_factor_ = max(float(error_range / network_range), MIN_WIDTH)
        self.residual_distribution_ = ResidualDistribution.fit(
            errors / self.inflation_factor_, sample_weight
        )

    def _build_quantile_function(self, X: Float64Array) -> QuantileFunction:
        networks = self._predict_outputs(self.x_scaler_.transform(X))
        outer_taus, ppf = self.taus_[None, [0, -1]], self.residual_distribution_.ppf
        outer_quantiles = self._predict_network_quantiles(
            networks, self._compute_scores(outer_taus)
        )
        tail_scale = self._get_tail_scale(np.diff(outer_quantiles))
        median = ppf(np.array(0.5))
        # Subtracting error quantiles could make the result cross, so a factor below 1 shrinks the
        # network's quantiles toward their midrange instead.
        shrinkage = min(self.inflation_factor_, 1.0)
        offset = (1 - shrinkage) * outer_quantiles.mean(axis=1, keepdims=True)

        def predict_quantiles(taus: Float64Array) -> Float64Array:
            clipped_taus = taus.clip(*outer_taus[0])
            quantiles = shrinkage * self._predict_network_quantiles(
                networks, self._compute_scores(clipped_taus)
            )
            required = self.inflation_factor_ * (ppf(taus) - median)
            correction = required - shrinkage * (ppf(clipped_taus) - median)
            return self.y_scaler_.inverse_transform(offset + quantiles + tail_scale * correction)

        return predict_quantiles

    def _predict_network_quantiles(
        self, networks: list[tuple[Float64Array, Float64Array]], scores: Float64Array
    ) -> Float64Array:
        return np.mean(
            [MonotoneQuantileHead.predict_quantiles(*network, scores) for network in networks],
            axis=0,
        )

    def _predict_outer_quantiles(self, Z: Float64Array) -> Float64Array:
        scores = self._compute_scores(self.taus_[None, [0, -1]])
        return self._predict_network_quantiles(self._predict_outputs(Z), scores)

    def _get_tail_scale(self, width: Float64Array) -> Float64Array:
        return np.maximum(width, self.min_width_) if self.local_tails_ else np.ones_like(width)
