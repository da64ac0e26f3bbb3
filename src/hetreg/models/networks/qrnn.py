"""The quantile regression neural network."""

import numpy as np

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.models.networks.base import NetworkRegressor
from hetreg.models.networks.heads import CompositeQuantileHead
from hetreg.models.networks.quantile import check_bounds
from hetreg.models.validation import TrainingData
from hetreg.stats.quantiles import compute_weighted_quantiles
from hetreg.utils.typing import Float64Array


class QRNN(NetworkRegressor):
    """Quantile regression neural network.

    It minimizes (1/N) Σᵢ ρ_τ(yᵢ − f(xᵢ)) + penalty · Σ w². `predict` returns the conditional
    quantile at `tau`. There is no prediction interval.

    Parameters
    ----------
    tau : float, default=0.5
        The quantile level, in (0, 1).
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
        The residuals that calibrate the intercept. "auto" uses out-of-fold residuals if there
        are few rows per weight. "training" always uses the training residuals.

    Attributes
    ----------
    shift_ : float
        The intercept that is added to the network output, in standardized units.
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
    >>> from hetreg import QRNN
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (500, 1))
    >>> y = np.sin(X[:, 0]) + 0.12 * rng.normal(size=500)
    >>> model = QRNN(tau=0.9, random_state=0).fit(X, y)
    >>> print(np.mean(y <= model.predict(X)).round(1))
    0.9
    """

    def __init__(
        self,
        tau: float = 0.5,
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
        self.tau = tau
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
        """The level that `predict` estimates."""
        return np.array([self._validate_parameter("tau")])

    def _fit(self, rows: TrainingData) -> None:
        params = self._validate_parameters()
        self.lower_, self.upper_ = check_bounds(params.lower, params.upper, rows.y)
        selected = self._fit_network(rows, CompositeQuantileHead((params.tau,)))
        held_out = selected.held_out
        data = selected.data if held_out is None else held_out.data
        outputs = self._predict_first_output(data.X)
        self.shift_ = float(self.weights_[:, -1].mean())  # the trained intercept
        predictions = outputs + self.shift_ if held_out is None else held_out.predictions[:, 0]

        # The loss does not determine a prediction beyond a bound, so its residual is arbitrary.
        is_inside = (data.lower < predictions) & (predictions < data.upper)
        if not is_inside.any():
            return
        residuals, sample_weight = (data.y - predictions)[is_inside], data.sample_weight[is_inside]
        if held_out is None:
            self.shift_ += float(compute_weighted_quantiles(residuals, sample_weight, params.tau))
        else:
            # Align the mean prediction with that of the folds, to which the residuals refer.
            offset = np.average((predictions - outputs)[is_inside], weights=sample_weight)
            correction = ResidualDistribution.fit(residuals, sample_weight).ppf(
                np.array(params.tau)
            )
            self.shift_ = float(offset + correction)

    def _predict(self, X: Float64Array) -> Float64Array:
        quantile = self._predict_first_output(self.x_scaler_.transform(X)) + self.shift_
        return self.y_scaler_.inverse_transform(quantile).clip(self.lower_, self.upper_)

    def _quantiles(self, X: Float64Array, taus: Float64Array) -> Float64Array:
        raise ValueError(
            "QRNN fits one quantile, so it has no interval and no other quantiles. "
            "Use CQRNN, MCQRNN or HetCQRNN"
        )
