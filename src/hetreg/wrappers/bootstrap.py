"""The bootstrap interval of Heskes (1997): ensemble variance plus a noise model."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from hetreg.calibration.folds import get_group_indices
from hetreg.utils.parallel import map_in_threads
from hetreg.utils.typing import Float64Array
from hetreg.wrappers.base import (
    FeatureMatrix,
    RawTrainingData,
    Wrapper,
    clone_with_seeds,
    predict_finite,
)
from hetreg.wrappers.scale_model import LogLinearScaleModel


class Bootstrap(Wrapper):
    """A bootstrap ensemble, with the prediction interval ŷ ± t · √(v(x) + σ²(x)).

    ŷ and v are the mean and the variance of the ensemble's predictions. The noise variance σ² is
    fitted to the squared out-of-bag errors minus v. The interval assumes normal errors, which may
    be heteroscedastic.

    Parameters
    ----------
    estimator : regressor, default=None
        Any scikit-learn regressor. None means `NN()`.
    n_members : int, default=30
        The number of resamples. With `groups`, whole groups are resampled.
    random_state : int, default=None
        The seed of the resamples. It also replaces every `random_state` of `estimator`.
    n_jobs : int, default=None
        The number of threads. -1 uses all cores. Results do not depend on it.

    Attributes
    ----------
    estimators_ : list of regressors
        The model fitted to each resample.
    scale_model_ : LogLinearScaleModel
        σ(x), up to a constant factor.
    noise_factor_ : float
        The ratio of σ²(x) to the squared prediction of `scale_model_`.
    df_residual_ : int
        The degrees of freedom of the t distribution.
    encoder_ : None
        Always None: the wrapped estimator encodes the features.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if X is a data frame.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import OLS, Bootstrap
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 10, (500, 1))
    >>> y = X[:, 0] + rng.normal(size=500)
    >>> Bootstrap(OLS(), random_state=0).fit(X, y).predict_interval([[5]], 0.95).round()
    array([[3., 7.]])
    """

    def __init__(
        self,
        estimator: Any = None,
        n_members: int = 30,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_members = n_members
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit_raw(self, data: RawTrainingData) -> None:
        params = self._validate_parameters()
        group_indices = get_group_indices(len(data), data.groups)
        n_groups = int(group_indices.max()) + 1
        if n_groups < 2:
            unit = "sample" if data.groups is None else "group"
            raise ValueError(f"The bootstrap requires at least 2 {unit}s; got 1 {unit}")
        estimator = _build_default_estimator() if self.estimator is None else self.estimator

        def fit_resample(rng: np.random.Generator) -> tuple[Any, Float64Array]:
            """Return a fitted model and its out-of-bag predictions, with NaN for in-bag rows."""
            drawn_groups = rng.integers(n_groups, size=n_groups)
            draw_counts = np.bincount(drawn_groups, minlength=n_groups)[group_indices]
            reweighted = replace(data, sample_weight=data.sample_weight * draw_counts)
            resample = reweighted.select_rows(draw_counts > 0)
            model = resample.fit_clone(clone_with_seeds(estimator, rng, overwrite=True))
            predictions = np.full(len(data), np.nan)
            if not draw_counts.all():
                predictions[draw_counts == 0] = predict_finite(
                    model, data.select_rows(draw_counts == 0).X
                )
            return model, predictions

        generators = np.random.default_rng(params.random_state).spawn(params.n_members)
        results = map_in_threads(fit_resample, generators, params.n_jobs)
        self.estimators_ = [model for model, _ in results]
        self._fit_noise(data, np.stack([predictions for _, predictions in results]))

    def _fit_noise(self, data: RawTrainingData, oob_predictions: Float64Array) -> None:
        n_oob_predictions = np.isfinite(oob_predictions).sum(axis=0)
        has_oob_prediction = n_oob_predictions > 0
        if not has_oob_prediction.any():
            raise ValueError(f"No row is out of bag with n_members={self.n_members}: increase it")
        data = data.select_rows(has_oob_prediction)
        oob_predictions = oob_predictions[:, has_oob_prediction]
        predictions = np.nanmean(oob_predictions, axis=0)
        ensemble_variance = np.nansum((oob_predictions - predictions) ** 2, axis=0)
        ensemble_variance /= np.maximum(n_oob_predictions[has_oob_prediction] - 1, 1)
        squared_errors = (data.y - predictions) ** 2
        self.scale_model_ = LogLinearScaleModel.fit(
            data, predictions, np.sqrt(np.maximum(squared_errors - ensemble_variance, 0))
        )
        relative_variance = self.scale_model_.predict(data.X, predictions) ** 2
        self.noise_factor_ = _solve_noise_factor(
            squared_errors / relative_variance,
            ensemble_variance / relative_variance,
            data.sample_weight,
        )
        self.df_residual_ = max(len(data) - len(self.scale_model_.slopes) - 1, 1)

    def _get_fitted_estimator(self) -> Any:
        return self.estimators_[0]

    def _predict(self, X: FeatureMatrix) -> Float64Array:
        return self._predict_ensemble(X).mean(axis=0)

    def _quantiles(self, X: FeatureMatrix, taus: Float64Array) -> Float64Array:
        predictions = self._predict_ensemble(X)
        mean = predictions.mean(axis=0)
        noise_variance = self.noise_factor_ * self.scale_model_.predict(X, mean) ** 2
        standard_error = np.sqrt(predictions.var(axis=0, ddof=1) + noise_variance)
        margins = standard_error[:, None] * stdtrit(self.df_residual_, taus)
        return self._clip_to_bounds(mean[:, None] + margins)

    def _predict_ensemble(self, X: FeatureMatrix) -> Float64Array:
        predictions = map_in_threads(
            lambda model: predict_finite(model, X), self.estimators_, self.n_jobs
        )
        return np.stack(predictions)


def _build_default_estimator() -> Any:
    from hetreg.models.networks.nn import NN  # deferred, because it imports numba

    return NN()


def _solve_noise_factor(
    squared_errors: Float64Array, ensemble_variance: Float64Array, sample_weight: Float64Array
) -> float:
    """Return the c ≥ 0 at which squared_errors / (ensemble_variance + c) has mean 1."""
    upper_bound = float(np.average(squared_errors, weights=sample_weight))

    def compute_excess(fraction: float) -> float:
        total_variance = ensemble_variance + fraction * upper_bound
        return np.average(squared_errors / total_variance, weights=sample_weight) - 1

    if upper_bound == 0 or compute_excess(1e-9) <= 0:
        return 0.0
    return upper_bound * brentq(compute_excess, 1e-9, 2)
