"""The default penalty and the calibration of networks that have few rows per weight."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from hetreg import CQRNN, MCQRNN, NN, QRNN
from hetreg.models.networks.architecture import ShapeConstraints, build_network_spec
from hetreg.models.networks.cross_validation import (
    CrossValidationResult,
    _Folds,
    cross_validate_network,
)
from hetreg.models.networks.heads import MeanHead
from hetreg.models.networks.selection import RegularizedHessian
from hetreg.models.networks.training import StandardizedData

NOISE = stats.laplace(scale=0.5**0.5)  # of variance 1


def make_linear_data(n_rows, n_features, seed):
    """Return X, y, X_test and the true mean at X_test."""
    rng = np.random.default_rng(seed)
    X, X_test = rng.uniform(-2, 2, (n_rows, n_features)), rng.uniform(-2, 2, (500, n_features))
    coefficients = 2 / (1 + np.arange(n_features))
    return X, X @ coefficients + NOISE.rvs(n_rows, rng), X_test, X_test @ coefficients


def measure_coverage(model, X_test, mean, level=0.9):
    if isinstance(model, QRNN):
        return NOISE.cdf(model.predict(X_test) - mean).mean()
    return np.diff(NOISE.cdf(model.predict_interval(X_test, level) - mean[:, None])).mean()


@pytest.mark.parametrize("model", [NN(), CQRNN(), MCQRNN(), QRNN(tau=0.9)], ids=repr)
@pytest.mark.parametrize("penalty", [None, 1e-3])
def test_coverage_with_few_rows_per_weight(model, penalty):
    """The folds have fewer rows than the fit, which can add up to 0.03 to the coverage."""
    coverages = []
    for seed in range(12):
        X, y, X_test, mean = make_linear_data(250, 20, seed)
        model.set_params(penalty=penalty, random_state=seed).fit(X, y)
        coverages.append(measure_coverage(model, X_test, mean))
    tolerance = 3 * stats.sem(coverages)
    assert 0.9 - tolerance < np.mean(coverages) < 0.93 + tolerance


@pytest.mark.parametrize("estimator", [NN, CQRNN, MCQRNN])
def test_default_penalty_approaches_least_squares(estimator):
    """Least squares has a mean squared error of 31 / 400. A weak penalty has ten times that."""
    errors = []
    for seed in range(4):
        X, y, X_test, mean = make_linear_data(400, 30, seed)
        errors.append(np.mean((estimator(random_state=seed).fit(X, y).predict(X_test) - mean) ** 2))
    assert np.mean(errors) < 3 * 31 / 400


def test_penalty_search_continues_past_noise_while_overfitting(monkeypatch):
    """The first loss is the pilot's. The rise to 1,479 is noise, and the rise to 918 is not."""
    losses = iter([993, 1464, 1433, 1479, 1142, 785, 918, 0])

    def train_networks(self, starts, penalty, noise_scale, max_iter):
        return CrossValidationResult(penalty, None, [], None, next(losses), noise_scale, starts)

    monkeypatch.setattr(_Folds, "train_networks", train_networks)
    X, y, *_ = make_linear_data(400, 3, 0)
    data = StandardizedData(X, y, np.ones(400), np.ones(400))
    spec = build_network_spec(MeanHead(), ShapeConstraints((0,) * 3, (0,) * 3), (5,))
    assert cross_validate_network(spec, data, None, 100, np.random.default_rng(0)).loss == 785


@pytest.mark.parametrize("estimator", [NN, CQRNN])
def test_training_residuals_change_only_the_interval(estimator):
    X, y, X_test, mean = make_linear_data(250, 20, 0)
    default, training = (
        estimator(penalty=1e-4, residuals=residuals, random_state=0).fit(X, y)
        for residuals in ("auto", "training")
    )
    assert (default.has_held_out_residuals_, training.has_held_out_residuals_) == (True, False)
    assert default.penalty_ == training.penalty_ == 1e-4
    assert_array_equal(default.predict(X_test), training.predict(X_test))
    assert measure_coverage(training, X_test, mean) < measure_coverage(default, X_test, mean) - 0.05


def test_training_residuals_of_saturated_fit_raise():
    X, y, *_ = make_linear_data(40, 20, 0)
    with pytest.raises(ValueError, match=r"df_=\d+ exceeds .* residuals='auto'"):
        CQRNN(penalty=0, residuals="training", random_state=0).fit(X, y).predict_interval(X)


def test_many_rows_per_weight_skip_cross_validation():
    X, y, *_ = make_linear_data(1000, 2, 0)
    assert not CQRNN(random_state=0).fit(X, y).has_held_out_residuals_
    assert QRNN(tau=0.99, random_state=0).fit(X, y).has_held_out_residuals_


def test_out_of_fold_predictions_ignore_own_targets():
    """Permuting the targets of one fold must not change that fold's predictions.

    The pooled residual scale, which sets only the smoothing, has no effect on a squared loss.
    """
    X, y, *_ = make_linear_data(50, 4, 0)
    spec = build_network_spec(MeanHead(), ShapeConstraints((0,) * 4, (0,) * 4), (3,))
    original, permuted = (
        cross_validate_network(
            spec,
            StandardizedData(X, targets, *np.ones((2, 50))),
            0.01,
            500,
            np.random.default_rng(0),
        ).predictions
        for targets in (y, np.append(y[9::-1], y[10:]))
    )
    assert_array_equal(original[:10], permuted[:10])
    assert np.abs(original[10:] - permuted[10:]).mean() > 0.1


def test_loo_variance_matches_row_removal():
    rng = np.random.default_rng(0)
    gradients, weights = rng.normal(size=(8, 5)), rng.uniform(0.5, 2, 8)

    def build_hessian(weights):
        gram = (gradients.T * weights) @ gradients
        return RegularizedHessian(np.linalg.inv(gram + 0.3 * np.eye(5)), 0.3)

    expected = [
        build_hessian(weights * (np.arange(8) != row)).compute_variance(gradients)[row]
        for row in range(8)
    ]
    assert_allclose(build_hessian(weights).compute_loo_variance(gradients, weights), expected)


def test_wide_hessian_matches_dense_formula():
    X, y, X_test, _ = make_linear_data(30, 12, 0)
    model = NN(penalty=1e-2, residuals="training", random_state=0).fit(X, y)
    G, G_test = (model._compute_gradients(model.x_scaler_.transform(rows)) for rows in (X, X_test))
    A = G.T @ G / len(G)
    inverse = np.linalg.inv(A + model.hessian_.ridge * np.eye(len(A)))
    assert model.hessian_.inverse.shape == (30, 30)
    assert model.df_ == pytest.approx(np.trace(A @ inverse))
    expected = np.diag(G_test @ inverse @ A @ inverse @ G_test.T)
    assert_allclose(model.hessian_.compute_variance(G_test), expected, rtol=1e-6)


def test_nn_held_out_interval_with_noise_scale():
    coverages = []
    for seed in range(12):
        X, _, X_test, _ = make_linear_data(250, 10, seed)
        h, h_test = (np.exp(features[:, 0] / 2) for features in (X, X_test))
        y = X[:, 1] + h * NOISE.rvs(250, seed)
        model = NN(random_state=seed).fit(X, y, noise_scale=h)
        bounds = model.predict_interval(X_test, noise_scale=h_test)
        coverage = np.diff(NOISE.cdf((bounds - X_test[:, [1]]) / h_test[:, None]))
        coverages.append([coverage[h_test < 1].mean(), coverage[h_test > 1].mean()])
    assert model.has_held_out_residuals_
    assert_allclose(np.mean(coverages, axis=0), 0.9, atol=0.01 + 3 * stats.sem(coverages).max())


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_mcqrnn_coverage_with_heavy_tails(level):
    """With Φ⁻¹(τ) as the input, this fit covers 0.86 at the level 0.9 for any number of rows."""
    rng, noise = np.random.default_rng(0), stats.t(3)
    X = rng.normal(size=(10_000, 2))
    mean = 2 * np.sin(2 * X[:, 0]) + X[:, 1] ** 2
    model = MCQRNN(random_state=0).fit(X[:5000], mean[:5000] + noise.rvs(5000, rng))
    coverage = np.diff(noise.cdf(model.predict_interval(X[5000:], level) - mean[5000:, None]))
    assert coverage.mean() == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) / 5000))
