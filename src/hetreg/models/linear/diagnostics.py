"""Heteroscedasticity tests on least-squares residuals."""

import warnings

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from hetreg.models.base import RedundantColumnsWarning
from hetreg.models.linear.least_squares import OLS
from hetreg.stats.basis import OrthonormalBasis
from hetreg.utils.typing import Float64Array

# With more squares and products than this, White's test uses the fitted values and their squares.
MAX_WHITE_TERMS = 500


def heteroscedasticity_tests(X: ArrayLike, y: ArrayLike) -> pd.DataFrame:
    """Run the studentized Breusch–Pagan, White and Glejser tests.

    Each statistic is n·R² of a regression of the squared or absolute OLS residuals, and has a χ²
    distribution under homoscedasticity. A small p-value indicates heteroscedasticity.

    Parameters
    ----------
    X : array-like or data frame of shape (n_samples, n_features)
        The features.
    y : array-like of shape (n_samples,)
        The target.

    Returns
    -------
    table : DataFrame
        One row per test, with the columns `statistic`, `df` and `p_value`.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import heteroscedasticity_tests
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(1, 10, (200, 1))
    >>> y = X[:, 0] * rng.normal(size=200)
    >>> (heteroscedasticity_tests(X, y).p_value < 0.01).tolist()
    [True, True, True]
    """
    with warnings.catch_warnings(action="ignore", category=RedundantColumnsWarning):
        model = OLS().fit(X, y)
    model._check_noise_estimate()
    fitted_values = model.predict(X)
    residuals = np.asarray(y, dtype=float).ravel() - fitted_values
    if model.sigma_ <= 1e-12 * np.ptp(fitted_values) or model.basis_.rank == 0:
        raise ValueError("The tests require a non-constant column in X and nonzero OLS residuals")
    Z = model.basis_.transform(model._transform_features(X))
    tests = {
        "Breusch–Pagan": _run_score_test(residuals**2, Z),
        "White": _run_score_test(residuals**2, _build_white_terms(Z, fitted_values)),
        "Glejser": _run_score_test(np.abs(residuals), Z),
    }
    table = pd.DataFrame.from_dict(tests, orient="index", columns=["statistic", "df", "p_value"])
    return table.rename_axis("test")


def _build_white_terms(Z: Float64Array, fitted_values: Float64Array) -> Float64Array:
    n_samples, n_columns = Z.shape
    if n_columns > 1 and n_columns * (n_columns + 3) / 2 > min(MAX_WHITE_TERMS, n_samples / 2):
        Z = (fitted_values - fitted_values.mean())[:, None]
    first, second = np.triu_indices(Z.shape[1])
    return np.column_stack([Z, Z[:, first] * Z[:, second]])


def _run_score_test(response: Float64Array, terms: Float64Array) -> tuple[float, int, float]:
    from statsmodels.regression import linear_model  # the import takes a second

    basis = OrthonormalBasis.fit(terms, np.full(len(terms), 1 / len(terms)))
    design = np.column_stack([np.ones(len(terms)), basis.transform(terms)])
    statistic = len(response) * linear_model.OLS(response, design).fit().rsquared
    return statistic, basis.rank, chdtrc(basis.rank, statistic)
