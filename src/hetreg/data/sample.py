"""A data sample, with its true signal and scale if it is simulated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hetreg.data import scipy_errors
from hetreg.data.distributions import ERROR_DISTRIBUTIONS, get_error_distribution
from hetreg.utils.typing import Float64Array, Int64Array


@dataclass(frozen=True)
class Sample:
    """Rows of data. `X` is an array or a data frame.

    In a simulation y = signal + scale · ε, `error_distribution` names the distribution of ε, and
    `slopes` holds the coefficients of a linear signal. `groups` and `periods` hold each row's group
    index and its rank in time. `time_column` and `series_column` name the columns of `X` that hold
    the time and, in a panel, the group. `parameters` has the true value of each estimand.
    """

    X: Any
    y: Float64Array
    signal: Any = None
    scale: Any = None
    error_distribution: Any = None
    slopes: Float64Array | None = None
    groups: Int64Array | None = None
    periods: Int64Array | None = None
    sample_weight: Float64Array | None = None
    time_column: str | None = None
    series_column: str | None = None
    parameters: Mapping[str, float] | None = None

    def __len__(self) -> int:
        return len(self.y)

    def select_rows(self, rows: Int64Array) -> "Sample":
        """Return the sample restricted to the indices `rows`."""
        names = ("X", "y", "signal", "scale", "groups", "periods", "sample_weight")
        columns = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return replace(
            self, **{name: values.take(rows, axis=0) for name, values in columns.items()}
        )

    def quantiles(self, taus: ArrayLike) -> Float64Array:
        """Return the true conditional quantiles of y.

        Parameters
        ----------
        taus : array-like of shape (n_taus,)
            Quantile levels in (0, 1).

        Returns
        -------
        ndarray of shape (n_samples, n_taus)
            The quantiles of each row.
        """
        error_quantiles = get_error_distribution(self.error_distribution).ppf(taus)
        return self.signal[:, None] + self.scale[:, None] * error_quantiles

    def get_true_target(self, taus: ArrayLike | None = None) -> Float64Array:
        """Return the average of the true quantiles at `taus`, or the mean if `taus` is None."""
        distribution = get_error_distribution(self.error_distribution)
        offset = distribution.center if taus is None else distribution.ppf(taus).mean()
        return self.signal + self.scale * offset


def add_noise(
    rng: np.random.Generator,
    X: ArrayLike,
    signal: ArrayLike,
    scale: ArrayLike = 1.0,
    errors: Any = "normal",
    slopes: Float64Array | None = None,
    parameters: Mapping[str, float] | None = None,
) -> Sample:
    """Draw y = signal + scale · ε, keeping the true signal and scale for scoring.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of the errors.
    X : array-like or data frame of shape (n_samples, n_features)
        The predictors.
    signal : array-like of shape (n_samples,)
        The location of y in each row.
    scale : float or array-like of shape (n_samples,), default=1.0
        The positive factor of ε in each row.
    errors : str or scipy distribution, default="normal"
        The distribution of ε: "normal", "laplace", "logistic", "t3", "chi2", "contaminated",
        "cauchy", any univariate scipy distribution, or its text, such as "t(5)".
    slopes : ndarray of shape (n_features,), default=None
        The true coefficients, if `signal` is linear in `X`.
    parameters : mapping of str to float, default=None
        The true values of the estimands, such as `{"intercept": 0, "x0": 3}`.

    Returns
    -------
    Sample
        `X`, the drawn `y` and the true distribution of each row.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg.data.sample import add_noise
    >>> X = np.array([[1.0], [2.0]])
    >>> sample = add_noise(np.random.default_rng(0), X, signal=3 * X[:, 0], scale=X[:, 0])
    >>> sample.quantiles([0.975]).round(2).tolist()
    [[4.96], [9.92]]
    """
    X, signal = convert_features(X), np.asarray(signal, dtype=float)
    if signal.shape != (len(X),):
        raise ValueError(f"signal needs one value for each of {len(X)} rows; got {signal.shape}")
    scale = np.broadcast_to(np.asarray(scale, dtype=float), signal.shape)
    if not (scale > 0).all():
        raise ValueError("scale must be positive in every row")
    name, noise = _draw_noise(errors, rng, len(signal))
    return Sample(X, signal + scale * noise, signal, scale, name, slopes, parameters=parameters)


def convert_features(X: Any) -> Any:
    """Return a pandas data frame unchanged, and anything else as a float64 array."""
    is_frame = hasattr(X, "iloc") and hasattr(X, "columns")  # without importing pandas
    return X if is_frame else np.asarray(X, dtype=float)


def _draw_noise(errors: Any, rng: np.random.Generator, n: int) -> tuple[str, Float64Array]:
    """Return the name of the distribution `errors`, and `n` draws from it."""
    if isinstance(errors, str):
        if errors in ERROR_DISTRIBUTIONS:
            return errors, ERROR_DISTRIBUTIONS[errors].sample(rng, n)
        return errors, scipy_errors.draw_errors(scipy_errors.parse_distribution(errors), rng, n)
    distribution = scipy_errors.freeze_distribution(errors)
    name = scipy_errors.format_distribution(distribution)
    return name, scipy_errors.draw_errors(distribution, rng, n)
