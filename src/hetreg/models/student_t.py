"""The Student t interval of least-squares models: ŷ₀ ± t(df) · s · √(h₀² + leverage)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from hetreg.models import validation
from hetreg.models.base import Regressor, get_central_taus
from hetreg.models.validation import TrainingData
from hetreg.utils.typing import Float64Array


class StudentRegressor(Regressor):
    """A subclass implements `_compute_leverage` and calls `_estimate_noise` in `_fit`."""

    def _compute_leverage(self, X: Float64Array) -> Float64Array:
        """Return the variance of the fitted mean at each row, in units of s²."""
        raise NotImplementedError

    def _predict_noise_scale(self, X: Float64Array) -> Float64Array:
        """Return h at new rows, for calls without `noise_scale`."""
        return np.ones(len(X))

    def _compute_df(self, X: Float64Array) -> Float64Array:
        """Return the degrees of freedom: a scalar, or an array of shape (n_samples, 1)."""
        return np.array(self.df_residual_)

    def _estimate_noise(
        self, data: TrainingData, scaled_residuals: Float64Array, df_model: float
    ) -> None:
        """Set `sigma_` from s² = Σ (residual / h)² / (n − df_model)."""
        self.df_residual_ = data.total_weight - df_model
        self.has_integer_weights_ = data.has_integer_weights
        sum_of_squares = float(data.sample_weight @ scaled_residuals**2)
        self.sigma_ = (sum_of_squares / self.df_residual_) ** 0.5 if self.df_residual_ > 0 else 0.0

    def _check_integer_weights(self) -> None:
        if not self.has_integer_weights_:
            raise ValueError(
                "Classical intervals and standard errors require an integer sample_weight. "
                "For weights 1/h², fit WLS or NN with noise_scale=h instead"
            )

    def _check_noise_estimate(self) -> None:
        self._check_integer_weights()
        if self.df_residual_ < 0.5:
            raise ValueError(
                f"Cannot estimate an interval: df_residual_={self.df_residual_:.3g}, because the "
                "model has as many parameters as there are rows. Add rows or drop columns"
            )

    def _quantiles(
        self, X: Float64Array, taus: Float64Array, noise_scale: Float64Array | None = None
    ) -> Float64Array:
        self._check_noise_estimate()
        h = self._predict_noise_scale(X) if noise_scale is None else noise_scale
        standard_error = self.sigma_ * np.sqrt(h**2 + self._compute_leverage(X))
        t = stdtrit(self._compute_df(X), taus)
        return self._predict(X)[:, None] + standard_error[:, None] * t


class KnownNoiseRegressor(StudentRegressor):
    """Adds `noise_scale`: each row's standard deviation h, up to a common factor."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        noise_scale: ArrayLike | None = None,
    ) -> Self:
        """Fit the model with weights 1/h², where h is `noise_scale`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. A data frame may contain text, dates and missing values.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            Integer weights count rows: 0 removes a row and 2 repeats it. Other weights are
            relative, so a common factor has no effect.
        noise_scale : array-like of shape (n_samples,), default=None
            The standard deviation h of each row's error, up to a common factor.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._reset_on_error():
            self._fit(self._validate_training_data(X, y, sample_weight, noise_scale))
        self.known_noise_ = noise_scale is not None
        return self

    def predict_quantiles(
        self, X: ArrayLike, taus: ArrayLike, noise_scale: ArrayLike | None = None
    ) -> Float64Array:
        """Return quantiles of the target at new rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. Data frame columns are matched by name.
        taus : array-like of shape (n_taus,)
            The quantile levels, in (0, 1).
        noise_scale : array-like of shape (n_samples,), default=None
            The noise scale h of the new rows. Required if and only if it was passed to `fit`.

        Returns
        -------
        quantiles : ndarray of shape (n_samples, n_taus)
            The quantiles, non-decreasing in tau.
        """
        self._check_is_fitted()
        validation.check_index_order(X, noise_scale=noise_scale)
        if self.known_noise_ and noise_scale is None:
            raise ValueError("noise_scale is required, because fit was called with noise_scale")
        if not self.known_noise_ and noise_scale is not None:
            raise ValueError("noise_scale must be None, because fit was called without it")
        if noise_scale is None:
            return super().predict_quantiles(X, taus)
        design = self._transform_features(X)
        h = validation.check_noise_scale(noise_scale, len(design))
        return self._quantiles(design, validation.check_probabilities(taus, "taus"), h)

    def predict_interval(
        self, X: ArrayLike, level: float = 0.9, noise_scale: ArrayLike | None = None
    ) -> Float64Array:
        """Return central prediction intervals for the target at new rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. Data frame columns are matched by name.
        level : float, default=0.9
            The nominal coverage, in (0, 1).
        noise_scale : array-like of shape (n_samples,), default=None
            The noise scale h of the new rows. Required if and only if it was passed to `fit`.

        Returns
        -------
        intervals : ndarray of shape (n_samples, 2)
            The lower and upper bounds.
        """
        return self.predict_quantiles(X, get_central_taus(level), noise_scale)
