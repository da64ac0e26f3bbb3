"""Local-polynomial and averaged quantile regression, against linear programs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import QuantileRegressor
from sklearn.preprocessing import PolynomialFeatures

from hetreg import CQR, AveragedQR, LocalCQR, LocalQR


def build_local_problem(X, point, n_neighbors, degree):
    """Return the monomials around `point`, and the tricube weights."""
    distances = np.linalg.norm((X - point) / X.std(axis=0), axis=1)
    radius = 1.01 * np.sort(distances)[n_neighbors - 1]
    monomials = PolynomialFeatures(degree, include_bias=False).fit_transform(X - point)
    return monomials, np.maximum(1 - (distances / radius) ** 3, 0) ** 3


@pytest.mark.parametrize("degree", [1, 2])
def test_local_fits_match_weighted_regressions(degree):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 2)) * [1, 20]
    y = np.sin(X[:, 0]) * X[:, 1] / 20 + rng.standard_t(2, 150) / 5
    models = LocalQR(0.8, 0.4, degree).fit(X, y), LocalCQR(19, 0.4, degree).fit(X, y)
    for point in X[:8] + 0.1:
        Z, weights = build_local_problem(X, point, 60, degree)
        oracles = QuantileRegressor(quantile=0.8, alpha=0), CQR()
        expected = [oracle.fit(Z, y, weights).intercept_ for oracle in oracles]
        assert [model.predict([point])[0] for model in models] == pytest.approx(expected, abs=1e-3)


def test_local_coefficient_limit():
    X = np.random.default_rng(0).normal(size=(200, 40))
    with pytest.raises(ValueError, match="degree=2 in 40 columns needs 861 coefficients"):
        LocalQR(degree=2).fit(X, X[:, 0])


def test_averaged_slopes_match_linear_programs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(101, 2))
    y = X @ [1, -2] + rng.chisquare(3, 101)
    model = AveragedQR(5).fit(X, y)
    slopes = [QuantileRegressor(quantile=tau, alpha=0).fit(X, y).coef_ for tau in model.target_taus]
    assert_allclose(model.coef_, model.level_weights_ @ slopes, atol=1e-6)
    with pytest.raises(ValueError, match="no standard errors"):
        model.coefficient_table()


@pytest.mark.parametrize("errors", [stats.t(2), stats.gumbel_r()], ids=["t2", "gumbel"])
def test_averaged_weights_are_efficient(errors):
    """The least variance of a weighted average is 1 / 1′H⁻¹1, for slopes with the covariance H."""
    rng, n, taus = np.random.default_rng(0), 5000, np.arange(1, 10) / 10
    X, noise = rng.normal(size=(n, 1)), rng.permutation(errors.ppf((np.arange(n) + 0.5) / n))
    weights = AveragedQR().fit(X, X[:, 0] + noise).level_weights_
    density = errors.pdf(errors.ppf(taus))
    covariance = (np.minimum.outer(taus, taus) - np.outer(taus, taus)) / np.outer(density, density)
    min_variance = 1 / np.linalg.inv(covariance).sum()
    assert covariance.mean() > 1.15 * min_variance  # equal weights
    assert weights @ covariance @ weights < 1.05 * min_variance
