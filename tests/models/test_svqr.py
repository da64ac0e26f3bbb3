"""The kernel estimators, against scikit-learn's SVR and the dual quadratic program."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from hetreg import CSVQR, SVQR


def make_data(n, seed=0):
    """Return standardized columns, so that the oracles need no scaler."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n, 2))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, np.sin(2 * X[:, 0]) * X[:, 1] + 0.1 * rng.standard_t(3, n)


def test_median_matches_svr():
    (X, y), (X_test, _) = make_data(81), make_data(30, seed=1)
    model = SVQR(bandwidth=0.5, penalty=0.002).fit(X, y)
    oracle = SVR(gamma=1.0, C=model.scale_ / (4 * len(y) * 0.002), epsilon=0, tol=1e-8).fit(X, y)
    assert_allclose(model.predict(X_test), oracle.predict(X_test), atol=1e-4)


@pytest.mark.parametrize("model", [SVQR(0.8), CSVQR(3)], ids=repr)
def test_matches_dual_quadratic_program(model):
    """With a = Σₖ qₖ / (nK), minimize a′Ga / 4λ − a′y over qₖ in [τₖ − 1, τₖ] with Σᵢ qₖᵢ = 0."""
    (X, y), (X_test, _) = make_data(17), make_data(30, seed=1)
    model.set_params(bandwidth=0.5, penalty=0.02).fit(X, y)
    taus, penalty, gram = model.target_taus, 0.02 / model.scale_, rbf_kernel(X, gamma=1.0)
    to_rows = np.tile(np.eye(len(y)), len(taus)) / (len(y) * len(taus))
    hessian = to_rows.T @ gram @ to_rows / (2 * penalty)
    duals = minimize(
        lambda q: (q @ hessian @ q / 2 - y @ to_rows @ q, hessian @ q - y @ to_rows),
        np.zeros(len(hessian)),
        jac=True,
        method="SLSQP",
        bounds=[(tau - 1, tau) for tau in taus.repeat(len(y))],
        constraints={"type": "eq", "fun": lambda q: q.reshape(len(taus), -1).sum(axis=1)},
        options={"ftol": 1e-15, "maxiter": 1000},
    ).x
    coefficients = to_rows @ duals / (2 * penalty)
    intercept = np.quantile(y - gram @ coefficients, taus, method="inverted_cdf").mean()
    expected = intercept + rbf_kernel(X_test, X, gamma=1.0) @ coefficients
    assert_allclose(model.predict(X_test), expected, atol=1e-4)


def test_low_rank_fit_approximates_exact_fit():
    X, y = make_data(300)
    exact, low_rank = (CSVQR(5, 0.7, 1e-3, rank).fit(X, y) for rank in (300, 60))
    assert len(low_rank.features_.centers) <= 60 < len(exact.features_.centers)
    assert np.abs(low_rank.predict(X) - exact.predict(X)).mean() < 0.01


def test_design_size_limit():
    with pytest.raises(ValueError, match=r"limit for 60,000 rows is 1,666. Lower max_rank=2000"):
        SVQR(max_rank=2000).fit(*make_data(60_000))
