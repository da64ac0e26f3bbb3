import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from hetreg import OLS, QR, Bootstrap, Conformal


def compute_v_scale(X):
    return 0.2 + np.abs(X[:, 0])


def compute_linear_scale(X):
    return 1.2 + X[:, 0]


def make_data(rng, n, compute_scale=compute_linear_scale):
    X = rng.uniform(-1, 1, (n, 2))
    return X, X.sum(axis=1) + compute_scale(X) * rng.normal(size=n)


def compute_coverage(bounds, X, compute_scale=compute_linear_scale):
    """Return the coverage probability at each row under the true distribution."""
    return np.diff(stats.norm.cdf((bounds.T - X.sum(axis=1)) / compute_scale(X)), axis=0)[0]


@pytest.mark.parametrize(
    ("estimator", "conformity"),
    [(DecisionTreeRegressor(), "absolute"), (OLS(), "scaled"), (QR(), "quantile")],
    ids=["absolute", "scaled", "quantile"],
)
def test_split_coverage_equals_rank_fraction(estimator, conformity):
    """With 14 scores at level 0.7 it is 11/15. A rank that is one off would miss by 0.067."""
    rng = np.random.default_rng(0)
    coverages = []
    for seed in range(400):
        model = Conformal(estimator, "split", conformity, calibration_size=14, random_state=seed)
        X_new = make_data(rng, 50)[0]
        coverages.append(
            compute_coverage(
                model.fit(*make_data(rng, 60)).predict_interval(X_new, 0.7), X_new
            ).mean()
        )
    assert np.mean(coverages) == pytest.approx(11 / 15, abs=3 * stats.sem(coverages))


@pytest.mark.parametrize(
    ("model", "compute_scale"),
    [
        (Conformal(conformity="scaled", n_folds=4), compute_v_scale),
        (Conformal(QR(), conformity="quantile", n_folds=4), compute_linear_scale),
        (Bootstrap(OLS()), compute_v_scale),
    ],
    ids=["scaled", "quantile", "bootstrap"],
)
def test_conditional_coverage(model, compute_scale):
    rng = np.random.default_rng(0)
    X_new = make_data(rng, 500)[0]
    is_low_noise = compute_scale(X_new) < np.median(compute_scale(X_new))
    coverages = []
    for seed in range(20):
        model.set_params(random_state=seed).fit(*make_data(rng, 600, compute_scale))
        row_coverage = compute_coverage(model.predict_interval(X_new), X_new, compute_scale)
        coverages.append([row_coverage[is_low_noise].mean(), row_coverage[~is_low_noise].mean()])
    # A constant width would cover 0.99 and 0.8.
    assert np.mean(coverages, axis=0) == pytest.approx([0.9, 0.9], abs=0.02)


def test_bootstrap_matches_ols_when_homoscedastic():
    X, y = make_data(np.random.default_rng(0), 300, lambda X: 1)
    bounds = Bootstrap(OLS(), 100, random_state=0).fit(X, y).predict_interval(3 * X)
    assert_allclose(np.diff(bounds), np.diff(OLS().fit(X, y).predict_interval(3 * X)), rtol=0.04)


def test_relative_weights_cover_weighted_population():
    """The weights favor noisy rows."""
    rng = np.random.default_rng(0)
    X_new = make_data(rng, 2000)[0]
    coverages = []
    for seed in range(60):
        X, y = make_data(rng, 200)
        model = Conformal(n_folds=4, random_state=seed).fit(X, y, 1000.5 * np.exp(2 * X[:, 0]))
        row_coverage = compute_coverage(model.predict_interval(X_new), X_new)
        coverages.append(np.average(row_coverage, weights=np.exp(2 * X_new[:, 0])))
    # The effective sample size is 96. The new row and the rounding each add up to 1/96.
    margin = 3 * stats.sem(coverages)
    assert 0.9 - margin < np.mean(coverages) < 0.9 + 2 / 96 + margin
