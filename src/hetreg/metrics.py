"""Scores of prediction intervals and predictive distributions against observed targets."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hetreg.stats.quantiles import compute_check_loss
from hetreg.utils.typing import Float64Array

__all__ = [
    "coverage_score",
    "make_interval_scorer",
    "mean_crps",
    "mean_interval_score",
    "mean_interval_width",
]


def coverage_score(
    y_true: ArrayLike, intervals: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the fraction of targets that lie in their intervals, bounds included.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The observed targets.
    intervals : array-like of shape (n_samples, 2)
        The lower and upper bounds, as `predict_interval` returns them.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in the average.

    Returns
    -------
    float
        The empirical coverage, in [0, 1].

    Examples
    --------
    >>> from hetreg.metrics import coverage_score
    >>> coverage_score([1, 5], [[0, 2], [0, 2]])
    0.5
    """
    lower, upper = _check_intervals(intervals)
    y = _check_vector(y_true, len(lower))
    return _average_rows((lower <= y) & (y <= upper), sample_weight)


def mean_interval_width(intervals: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the mean distance between the upper and lower bounds.

    Parameters
    ----------
    intervals : array-like of shape (n_samples, 2)
        The lower and upper bounds.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in the average.

    Returns
    -------
    float
        The mean width, in the units of the target.

    Examples
    --------
    >>> from hetreg.metrics import mean_interval_width
    >>> mean_interval_width([[0, 2], [1, 5]])
    3.0
    """
    lower, upper = _check_intervals(intervals)
    return _average_rows(upper - lower, sample_weight)


def mean_interval_score(
    y_true: ArrayLike, intervals: ArrayLike, level: float, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the mean interval score (u − l) + (2/α) · [(l − y)₊ + (y − u)₊], with α = 1 − level.

    Lower is better. The true central interval minimizes its expectation.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The observed targets.
    intervals : array-like of shape (n_samples, 2)
        The lower and upper bounds.
    level : float
        The nominal coverage of `intervals`, in (0, 1).
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in the average.

    Returns
    -------
    float
        The mean score, in the units of the target.

    Examples
    --------
    >>> from hetreg.metrics import mean_interval_score
    >>> mean_interval_score([1, 3], [[0, 2], [0, 2]], level=0.5)
    4.0
    """
    _check_level(level)
    lower, upper = _check_intervals(intervals)
    y = _check_vector(y_true, len(lower))
    distance_outside = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return _average_rows(upper - lower + 2 / (1 - level) * distance_outside, sample_weight)


def mean_crps(
    y_true: ArrayLike,
    quantiles: ArrayLike,
    taus: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the mean continuous ranked probability score, as twice the mean check loss.

    Lower is better. The mean over `taus` approximates an integral over (0, 1), so they should be
    evenly spaced. The midpoints (k + 0.5) / n_taus are the most accurate choice.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The observed targets.
    quantiles : array-like of shape (n_samples, n_taus)
        The predicted quantiles, as `predict_quantiles` returns them.
    taus : array-like of shape (n_taus,)
        The quantile levels, in (0, 1).
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in the average.

    Returns
    -------
    float
        The mean score, in the units of the target.

    Examples
    --------
    >>> from hetreg.metrics import mean_crps
    >>> mean_crps([1], [[0, 2]], taus=[0.25, 0.75])
    0.5
    """
    levels = np.atleast_1d(np.asarray(taus, dtype=np.float64))
    if levels.ndim != 1 or not ((levels > 0) & (levels < 1)).all():
        raise ValueError(f"taus must be a sequence of numbers in (0, 1); got {taus!r}")
    predicted = _check_predictions(quantiles, "quantiles", len(levels))
    residuals = _check_vector(y_true, len(predicted))[:, None] - predicted
    return 2 * _average_rows(compute_check_loss(residuals, levels).mean(axis=1), sample_weight)


def make_interval_scorer(level: float = 0.9) -> Callable[..., float]:
    """Return a scikit-learn scorer of the negated mean interval score.

    Parameters
    ----------
    level : float, default=0.9
        The nominal coverage of the intervals to score, in (0, 1).

    Returns
    -------
    callable
        `scorer(estimator, X, y)`, for the `scoring` parameter of `GridSearchCV` or
        `cross_val_score`. The estimator must implement `predict_interval`. Greater is better.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.model_selection import GridSearchCV
    >>> from hetreg import Conformal
    >>> from hetreg.metrics import make_interval_scorer
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 1, (600, 1))
    >>> y = X[:, 0] ** 2 * rng.normal(size=600)
    >>> model = Conformal(n_folds=3, random_state=0)
    >>> grid = {"conformity": ["absolute", "scaled"]}
    >>> GridSearchCV(model, grid, scoring=make_interval_scorer(0.9)).fit(X, y).best_params_
    {'conformity': 'scaled'}
    """
    _check_level(level)
    return partial(_score_intervals, level=level)


def _score_intervals(
    estimator: Any,
    X: ArrayLike,
    y_true: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    level: float,
) -> float:
    intervals = estimator.predict_interval(X, level)
    return -mean_interval_score(y_true, intervals, level, sample_weight=sample_weight)


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must be in (0, 1), such as 0.9; got {level!r}")


def _convert_to_floats(values: ArrayLike, name: str) -> Float64Array:
    array = np.asarray(values, dtype=np.float64)
    if np.ma.isMaskedArray(values):
        array = np.where(np.ma.getmaskarray(values), np.nan, array)
    if np.isnan(array).any():
        raise ValueError(f"{name} contains NaN at row {np.argwhere(np.isnan(array))[0, 0]}")
    return array


def _check_predictions(values: ArrayLike, name: str, n_columns: int) -> Float64Array:
    array = _convert_to_floats(values, name)
    if array.ndim != 2 or array.shape[1] != n_columns or len(array) == 0:
        raise ValueError(f"{name} must have shape (n_samples, {n_columns}); got {array.shape}")
    return array


def _check_intervals(intervals: ArrayLike) -> tuple[Float64Array, Float64Array]:
    lower, upper = _check_predictions(intervals, "intervals", 2).T
    if (lower > upper).any():
        raise ValueError(f"intervals has lower > upper at row {(lower > upper).argmax()}")
    return lower, upper


def _check_vector(values: ArrayLike, n_samples: int, name: str = "y_true") -> Float64Array:
    array = _convert_to_floats(values, name)
    if array.shape not in ((n_samples,), (n_samples, 1)):
        raise ValueError(f"{name} must have shape ({n_samples},); got {array.shape}")
    return array.ravel()


def _average_rows(values: np.ndarray, sample_weight: ArrayLike | None) -> float:
    if sample_weight is None:
        return float(values.mean())
    weights = _check_vector(sample_weight, len(values), "sample_weight")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must be non-negative, and positive in at least one row")
    return float(np.average(values[weights > 0], weights=weights[weights > 0]))
