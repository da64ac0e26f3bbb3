"""The CDF, density and random samples of a model that predicts any quantile."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from hetreg.models.base import Regressor
from hetreg.utils.param_validation import validate_parameter
from hetreg.utils.typing import Float64Array

# Maps levels of shape (1, k) or (n_samples, k) to quantiles of shape (n_samples, k)
QuantileFunction = Callable[[Float64Array], Float64Array]

LOGIT_RANGE, N_BISECTIONS = 32.0, 48
MIN_TAIL_PROBABILITY = 1e-3  # the level that a fit must support to give a full distribution


class DistributionRegressor(Regressor):
    """Base class of the estimators that predict a full conditional distribution.

    A subclass implements `_build_quantile_function` and `_check_calibration`, and sets `lower_`,
    `n_residuals_` and optionally `upper_` in `_fit`.
    """

    lower_: float
    upper_: float = np.inf
    n_residuals_: float

    def _build_quantile_function(self, X: Float64Array) -> QuantileFunction:
        """Return the nondecreasing quantile function of the rows of X, before censoring."""
        raise NotImplementedError

    def _check_calibration(self, tail_probability: float) -> None:
        """Raise ValueError if the fit cannot support a level of `tail_probability` in each tail."""
        raise NotImplementedError

    def _clip_to_bounds(self, values: Float64Array) -> Float64Array:
        return values.clip(self.lower_, self.upper_)

    def _project_to_support(self, values: Float64Array) -> Float64Array:
        """Return the observed targets for latent `values`."""
        return self._clip_to_bounds(values)

    def _quantiles(self, X: Float64Array, taus: Float64Array) -> Float64Array:
        self._check_calibration(float(np.minimum(taus, 1 - taus).min(initial=0.5)))
        return self._project_to_support(self._build_quantile_function(X)(taus[None]))

    def predict_cdf(self, X: ArrayLike, y: ArrayLike) -> Float64Array:
        """Predict P(Y ≤ y), the inverse of `predict_quantiles`.

        At y = `lower` it equals the point mass on that bound. At y = `upper` it jumps to 1.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features.
        y : float or array-like of shape (n_samples,), (1, k) or (n_samples, k)
            One value, one value per row, or a grid of k values.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, k)
            The probabilities, with k columns if `y` is a grid.
        """
        quantile_function, values = self._prepare_evaluation(X, y)
        cdf = invert_quantiles(
            lambda taus: self._project_to_support(quantile_function(taus)), values
        )
        cdf[values < self.lower_] = 0
        cdf[values >= self.upper_] = 1
        return cdf if np.ndim(y) == 2 else cdf[:, 0]

    def predict_exceedance(self, X: ArrayLike, y: ArrayLike) -> Float64Array:
        """Predict P(Y > y).

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features.
        y : float or array-like of shape (n_samples,), (1, k) or (n_samples, k)
            One value, one value per row, or a grid of k values.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, k)
            The probabilities, with k columns if `y` is a grid.
        """
        return 1 - self.predict_cdf(X, y)

    def predict_density(self, X: ArrayLike, y: ArrayLike) -> Float64Array:
        """Predict the conditional density of the target, excluding any point mass.

        It is the difference quotient of the CDF over a window of ± IQR · n^(−1/5) / 2.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features.
        y : float or array-like of shape (n_samples,), (1, k) or (n_samples, k)
            One value, one value per row, or a grid of k values.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, k)
            The densities, with k columns if `y` is a grid.
        """
        quantile_function, values = self._prepare_evaluation(X, y)
        half_window = (
            np.diff(quantile_function(np.array([[0.25, 0.75]]))) * self.n_residuals_**-0.2 / 2
        )
        if not half_window.all():
            raise ValueError("There is no density: the predicted interquartile range is 0")

        def integrate_window(start: Float64Array, stop: Float64Array) -> Float64Array:
            """Return the probability between `start` and `stop`, excluding the point masses."""
            return invert_quantiles(
                quantile_function, self._clip_to_bounds(stop)
            ) - invert_quantiles(quantile_function, self._clip_to_bounds(start))

        start, stop = values - half_window, values + half_window
        probability = integrate_window(start, stop)
        for bound in (self.lower_, self.upper_):  # boundary correction by reflection
            if ((start < bound) & (bound < stop)).any():
                probability += integrate_window(2 * bound - stop, 2 * bound - start)
        is_outside = (values < self.lower_) | (values > self.upper_)
        density = np.where(is_outside, 0, probability / (2 * half_window))
        return density if np.ndim(y) == 2 else density[:, 0]

    def sample_y(
        self, X: ArrayLike, n_samples: int = 1, random_state: int | None = None
    ) -> Float64Array:
        """Draw random targets from the predictive distribution.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The features.
        n_samples : int, default=1
            The number of draws per row.
        random_state : int, default=None
            The seed of the draws.

        Returns
        -------
        ndarray of shape (n_rows, n_samples)
            The draws.
        """
        design = self._transform_features(X)
        self._check_calibration(MIN_TAIL_PROBABILITY)
        rng = np.random.default_rng(validate_parameter("random_state", random_state))
        levels = expit(rng.logistic(size=(len(design), validate_parameter("n_samples", n_samples))))
        return self._project_to_support(self._build_quantile_function(design)(levels))

    def _prepare_evaluation(
        self, X: ArrayLike, y: ArrayLike
    ) -> tuple[QuantileFunction, Float64Array]:
        """Return the quantile function of X, and `y` broadcast to shape (n_samples, k)."""
        design, values = self._transform_features(X), np.asarray(y, dtype=np.float64)
        self._check_calibration(MIN_TAIL_PROBABILITY)
        grid = values if values.ndim == 2 else values.reshape(-1, 1)
        if values.ndim > 2 or len(grid) not in (1, len(design)):
            raise ValueError(
                f"y must be a scalar, one value for each of {len(design)} rows, or a grid of shape "
                f"(1, k); got shape {values.shape}"
            )
        if np.isnan(grid).any():
            raise ValueError("y contains NaN")
        return self._build_quantile_function(design), np.broadcast_to(
            grid, (len(design), grid.shape[1])
        )


def invert_quantiles(quantile_function: QuantileFunction, values: Float64Array) -> Float64Array:
    """Return the largest level whose quantile is at most `values`, by bisection on its logit."""
    logit = np.zeros(values.shape)
    for step in LOGIT_RANGE / 2 ** np.arange(1, N_BISECTIONS + 1):
        logit += np.where(quantile_function(expit(logit)) <= values, step, -step)
    return expit(logit)
