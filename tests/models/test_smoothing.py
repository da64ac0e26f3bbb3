"""The search and the intervals that the estimators with a smoothing parameter share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

from hetreg import CSVQR, AdditiveCQR, LocalCQR, SingleIndexCQR, VaryingCoefficientCQR
from hetreg.engine.quantile.admm import minimize_ridge_path
from hetreg.engine.quantile.preprocessing import QuantileProblem, minimize_check_loss
from hetreg.models.smoothing import cross_validate_grid
from hetreg.stats.quantiles import compute_check_loss

NOISE = stats.chi2(3, loc=-0.3, scale=0.1)


def make_data(n, seed, frequency=1.0, n_features=2):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, n_features))
    signal = np.sin(frequency * X[:, 0])
    return X, signal + NOISE.rvs(n, random_state=rng), signal


@pytest.mark.parametrize("taus", [[0.9], [0.2, 0.5, 0.8]])
@pytest.mark.parametrize("n_columns", [8, 120])
def test_ridge_path_approximates_exact_solutions(taus, n_columns):
    rng, taus = np.random.default_rng(0), np.array(taus)
    Z = rng.normal(size=(100, n_columns)) / np.arange(1, n_columns + 1)
    y, weights = Z[:, :8].sum(axis=1) + 0.3 * rng.standard_t(3, 100), rng.uniform(0, 0.02, 100)
    ridges = np.geomspace(1, 1e-3, 4)

    def compute_objective(ridge, intercepts, slopes):
        losses = compute_check_loss((y - Z @ slopes)[:, None] - intercepts, taus)
        return weights @ losses.mean(axis=1) + ridge / 2 * slopes @ slopes

    path = minimize_ridge_path(Z, y, weights, taus, ridges)
    for ridge, *solution in zip(ridges, *path, strict=True):
        problem = QuantileProblem(Z, y, weights, taus, np.full(len(taus), 1 / len(taus)), ridge)
        minimum = compute_objective(ridge, *minimize_check_loss(problem)[:2])
        assert minimum <= compute_objective(ridge, *solution) < 1.05 * minimum


def test_grid_search_eliminates_only_clearly_worse_candidates():
    losses = np.random.default_rng(0).exponential(size=(3, 2, 5, 40))
    losses[1] += 2
    requests = []

    def compute_losses(fold, active):
        requests.append(active.tolist())
        return losses[active, :, fold]

    means = cross_validate_grid((3, 2), [np.ones(40)] * 5, compute_losses)
    assert requests == [[0, 1, 2]] + [[0, 2]] * 4
    assert np.isnan(means[1]).all()
    assert_allclose(means[[0, 2]], losses[[0, 2]].mean(axis=(2, 3)))


@pytest.mark.parametrize("model", [AdditiveCQR(), CSVQR(), LocalCQR()], ids=repr)
def test_search_adapts_to_roughness(model):
    errors = []
    for frequency in (0.3, 8):
        X, y, signal = make_data(200, 0, frequency, n_features=1)
        errors.append(np.std(model.fit(X, y).predict(X) - signal) / NOISE.std())
    assert errors[0] < 0.25
    assert errors[1] < 0.5
    (best,) = model.candidates_.query("selected").to_dict("records")
    assert best.pop("cv") == model.candidates_.cv.min()
    fixed = clone(model).set_params(**{name: best[name] for name in best.keys() - {"selected"}})
    assert_array_equal(fixed.fit(X, y).predict_interval(X), model.predict_interval(X))
    assert fixed.candidates_.empty


@pytest.mark.parametrize(
    "model",
    [AdditiveCQR(), VaryingCoefficientCQR(), SingleIndexCQR(), CSVQR(), LocalCQR()],
    ids=repr,
)
def test_coverage_of_each_tail(model):
    """With 100 rows, the standard deviation is 0.03 for a 10% tail and 0.04 for the coverage."""
    tails = []
    for seed in range(20):
        (X, y, _), (X_test, _, signal) = make_data(100, seed), make_data(100, 100 + seed)
        bounds = model.fit(X, y).predict_interval(X_test, 0.8)
        tails.append(NOISE.cdf(bounds - signal[:, None]).mean(axis=0))
    assert np.mean(tails, axis=0) == pytest.approx([0.1, 0.9], abs=4 * 0.03 / np.sqrt(20))
    assert np.diff(tails).mean() == pytest.approx(0.8, abs=3 * 0.04 / np.sqrt(20))


def test_training_residuals_give_a_narrower_interval():
    X, y, _ = make_data(60, 0)
    held_out, training = (
        AdditiveCQR(n_knots=8, penalty=1e-7, residuals=source).fit(X, y)
        for source in ("auto", "training")
    )
    assert_array_equal(training.predict(X), held_out.predict(X))
    lower, upper = training.predict_interval(X, 0.8).T
    assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.8, abs=2 / 60)
    assert (upper - lower < np.diff(held_out.predict_interval(X, 0.8)).ravel()).all()
