import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.optimize import linprog, minimize
from sklearn.exceptions import ConvergenceWarning

from hetreg import CQR, QR, LocalCQR
from hetreg.engine.quantile import preprocessing
from hetreg.stats.robust import estimate_iqr_scaling

pytestmark = [
    pytest.mark.filterwarnings("ignore::hetreg.models.base.RedundantColumnsWarning"),
    pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning"),
]
DATA_KINDS = [
    "smooth",
    "tied",
    "dummies",
    "cauchy",
    "heteroscedastic",
    "nearly exact",
    "mostly zero",
]


def make_data(kind, n, p, seed):
    rng = np.random.default_rng(seed)
    X, noise = rng.normal(size=(n, p)), rng.normal(size=n)
    if kind == "tied":
        return X.round(), (X[:, 0] + noise).round()
    if kind == "dummies":
        X = (np.linspace(0, 3, p) < X).astype(float)
    if kind == "cauchy":
        X, noise = rng.standard_cauchy((n, p)), rng.standard_cauchy(n)
    if kind == "mostly zero":
        return X, np.maximum(X[:, 0] + noise - 1, 0)
    scale = {"heteroscedastic": np.exp(2 * X[:, 0].clip(-5, 5)), "nearly exact": 1e-5}.get(kind, 1)
    return X, X.sum(axis=1) + scale * noise


def compute_objective(model, X, y, sample_weight, level_weights):
    errors = (y - X @ model.coef_)[:, None] - model.intercepts_
    return sample_weight @ (errors * (model.target_taus - (errors < 0))) @ level_weights


def solve_linear_program(X, y, sample_weight, taus, level_weights):
    """Return the optimum of the dual linear program, solved on least-squares residuals."""
    n, k = len(y), len(taus)
    y = y - X @ np.linalg.lstsq(X, y)[0]
    scale = np.abs(y).mean() or 1
    design = sparse.hstack([sparse.kron(sparse.eye(k), np.ones((n, 1))), np.tile(X, (k, 1))])
    weights, levels = np.outer(level_weights, sample_weight).ravel(), np.repeat(taus, n)
    bounds = np.column_stack([weights * (levels - 1), weights * levels])
    zeros = np.zeros(design.shape[1])
    return -scale * linprog(-np.tile(y / scale, k), A_eq=design.T, b_eq=zeros, bounds=bounds).fun


def assert_optimal(model, X, y, sample_weight):
    model.fit(X, y, sample_weight)
    level_weights = getattr(model, "level_weights_", np.ones(1))
    best = solve_linear_program(X, y, sample_weight, model.target_taus, level_weights)
    assert compute_objective(model, X, y, sample_weight, level_weights) == pytest.approx(
        best, rel=1e-6, abs=1e-11
    )


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    kind=st.sampled_from(DATA_KINDS),
    n=st.integers(3, 120),
    p=st.integers(1, 8),
    seed=st.integers(0, 10**6),
    model=st.sampled_from([QR(), QR(0.01), QR(0.9), CQR(), CQR(4), CQR(9, weighted=True)]),
    max_weight=st.sampled_from([1, 5]),
)
def test_objective_matches_linear_program(kind, n, p, seed, model, max_weight):
    sample_weight = np.random.default_rng(seed).integers(1, max_weight + 1, n).astype(float)
    assert_optimal(model, *make_data(kind, n, p, seed), sample_weight)


@pytest.mark.parametrize("kind", DATA_KINDS)
@pytest.mark.parametrize("model", [QR(), QR(0.98), CQR(3)], ids=repr)
def test_aggregation_is_exact(kind, model):
    sample_weight = np.random.default_rng(1).integers(1, 4, 2500).astype(float)
    assert_optimal(model, *make_data(kind, 2500, 4, 0), sample_weight)


@pytest.mark.parametrize("seed", range(20))
def test_optimality_with_skewed_weights(seed):
    weights = np.exp(3 * np.random.default_rng(seed).normal(size=120))
    assert_optimal(CQR(), *make_data("heteroscedastic", 120, 5, seed), weights / weights.mean())


@pytest.mark.parametrize(
    ("tau", "intercept", "slope"),
    [(0.1, 110.14157, 0.40177), (0.5, 81.48225, 0.56018), (0.9, 67.35087, 0.68630)],
)
def test_engel_coefficients(tau, intercept, slope):
    data = sm.datasets.engel.load_pandas().data
    model = QR(tau).fit(data[["income"]], data.foodexp)
    assert [model.intercept_, *model.coef_] == pytest.approx([intercept, slope], abs=6e-6)


@pytest.mark.parametrize(("n", "p", "penalty"), [(40, 3, 0.05), (15, 25, 0.01)])
def test_ridge_matches_quadratic_program(n, p, penalty):
    X, y = make_data("smooth", n, p, 0)
    model = QR(0.3, penalty).fit(X, y)
    scale = estimate_iqr_scaling(y, np.ones(n))[1]
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    dual = minimize(
        lambda q: np.sum((q @ Z / n) ** 2) / (4 * penalty) - q @ y / scale / n,
        np.zeros(n),
        bounds=[(-0.7, 0.3)] * n,
        constraints={"type": "eq", "fun": np.sum},
        tol=1e-14,
        options={"maxiter": 1000},
    )
    loss = compute_objective(model, X, y, np.full(n, 1 / n), np.ones(1)) / scale
    decay = penalty * np.sum((model.coef_ * X.std(axis=0) / scale) ** 2)
    assert loss + decay == pytest.approx(-dual.fun, rel=1e-6)


def test_ridge_with_aggregation():
    X, y = make_data("heteroscedastic", 300, 3, 0)
    weighted = CQR(5, 0.02).fit(X, y, np.full(300, 10))
    repeated = CQR(5, 0.02).fit(np.tile(X, (10, 1)), np.tile(y, 10))
    np.testing.assert_allclose(repeated.coef_, weighted.coef_, rtol=1e-4)


def test_penalty_cross_validation():
    X, y = make_data("smooth", 60, 20, 0)
    model = CQR(5, penalty=[0, 10])
    assert model.fit(X, y).penalty_ == 0
    assert model.fit(X, y - X.sum(axis=1)).penalty_ == 10


def test_cqr_efficiency_with_skewed_errors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 5))
    samples = rng.chisquare(3, (150, 300))
    least_squares = 6 * np.trace(np.linalg.inv(np.cov(X.T) * 299))
    unweighted, weighted = (
        least_squares / np.mean([np.sum(model.fit(X, y).coef_ ** 2) for y in samples])
        for model in (CQR(), CQR(weighted=True))
    )
    assert unweighted == pytest.approx(1.757, rel=3 * (2 / 750) ** 0.5)
    assert weighted > 1.3 * unweighted


@pytest.mark.parametrize(
    ("n", "p", "penalty"), [(60, 8, None), (200, 2, None), (80, 30, 0.02), (30, 18, None)]
)
def test_cqr_coverage(n, p, penalty):
    rng = np.random.default_rng(0)
    noise, coverages = stats.t(3), []
    for _ in range(100):
        X, X_test = rng.normal(size=(n, p)), rng.normal(size=(200, p))
        model = CQR(penalty=penalty).fit(X, X[:, 0] + noise.rvs(n, rng))
        coverages.append(np.diff(noise.cdf(model.predict_interval(X_test) - X_test[:, :1])).mean())
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.015 + 3 * stats.sem(coverages))


def test_convergence_warning(monkeypatch):
    monkeypatch.setattr(preprocessing, "solve_interior_point", lambda *arguments: False)
    with pytest.warns(ConvergenceWarning, match="iteration limit"):
        QR().fit(*make_data("smooth", 30, 2, 0))


def test_local_cqr_matches_weighted_cqr():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (100, 1))
    y = np.sin(2 * x[:, 0]) + rng.standard_t(3, 100) / 5
    distances = np.abs(x[:, 0] - 0.3)
    weights = np.maximum(1 - (distances / (1.01 * np.sort(distances)[29])) ** 3, 0) ** 3
    expected = CQR().fit(x, y, weights).predict([[0.3]])
    assert LocalCQR(span=0.3).fit(x, y).predict([[0.3]]) == pytest.approx(expected, abs=1e-4)


def test_local_cqr_conditional_coverage():
    rng = np.random.default_rng(0)
    x, X_test = rng.uniform(0, 4, (500, 1)), np.linspace(0.1, 3.9, 100)[:, None]
    y = np.sin(2 * x[:, 0]) + 0.1 * (1 + x[:, 0]) * rng.normal(size=500)
    bounds = LocalCQR().fit(x, y).predict_interval(X_test)
    coverage = np.diff(stats.norm.cdf(bounds, np.sin(2 * X_test), 0.1 * (1 + X_test)))
    assert coverage.reshape(2, -1).mean(axis=1) == pytest.approx([0.9, 0.9], abs=0.05)


def test_cqr_held_out_interval_with_duplicate_rows():
    X, y = make_data("smooth", 40, 25, 0)
    weights = 1 + np.arange(40) % 2
    weighted = CQR().fit(X, y, weights).predict_interval(X)
    repeated = CQR().fit(X.repeat(weights, axis=0), y.repeat(weights)).predict_interval(X)
    np.testing.assert_allclose(repeated, weighted, atol=1e-4)
