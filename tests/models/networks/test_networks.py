"""NN, QRNN, CQRNN and MCQRNN against known regression functions and reference formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from hetreg import CQRNN, MCQRNN, NN, QRNN, HetCQRNN
from hetreg.models.networks.heads import CompositeQuantileHead


def make_sine_data(n, noise, seed=0, distribution=None):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 1))
    f = np.sin(2 * X[:, 0])
    errors = rng.normal(size=n) if distribution is None else distribution.rvs(n, random_state=rng)
    return X, f, f + noise(X[:, 0]) * errors


def make_constant_scale(size):
    return lambda x: np.full(len(x), size)


def compute_linear_scale(x):
    return 0.15 * (2.5 + x)


def compute_rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def compute_coverage(bounds, f, noise):
    return np.diff(stats.norm.cdf((bounds - f[:, None]) / noise[:, None]))[:, 0]


def test_cqrnn_rmse_on_paper_example():
    def compute_error(seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(700, 2))
        f = np.sin(2 * X[:, 0]) + 2 * np.exp(-16 * X[:, 1] ** 2)
        y = f[:200] + 0.5 * rng.standard_t(3, 200)
        model = CQRNN(hidden=4, n_starts=5, random_state=seed).fit(X[:200], y)
        return compute_rmse(model.predict(X[200:]), f[200:])

    assert np.median([compute_error(seed) for seed in range(100)]) <= 0.26


def test_composite_loss_efficiency():
    def compute_error(model, distribution):
        samples = (
            make_sine_data(300, make_constant_scale(0.3), seed, distribution) for seed in range(40)
        )
        return np.mean([np.var(model.fit(X, y).predict(X) - f) for X, f, y in samples])

    composite = CQRNN(random_state=0)
    assert compute_error(composite, stats.norm()) < 0.85 * compute_error(
        QRNN(random_state=0), stats.norm()
    )
    assert compute_error(composite, stats.t(3)) < 0.75 * compute_error(
        NN(random_state=0), stats.t(3)
    )


@pytest.mark.parametrize("estimator", [NN, CQRNN, MCQRNN])
@pytest.mark.parametrize("noise", [0.07, 0.7])  # R² of 0.99 and 0.5
def test_interval_coverage(estimator, noise):
    """One fit's coverage has a standard deviation near 0.015, so that of the mean is 0.003."""
    coverages = []
    for seed in range(25):
        X, f, y = make_sine_data(900, make_constant_scale(noise), seed)
        bounds = estimator(random_state=seed).fit(X[:400], y[:400]).predict_interval(X[400:])
        coverages.append(compute_coverage(bounds, f[400:], np.full(500, noise)).mean())
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.012)


def test_delta_interval_matches_formula():
    X, _, y = make_sine_data(80, compute_linear_scale)
    h, X_test, h_test = (
        compute_linear_scale(X[:, 0]),
        np.array([[-1.0], [2.5]]),
        np.array([0.2, 0.9]),
    )
    model = NN(hidden=3, penalty=1e-3, residuals="training", random_state=0).fit(
        X, y, noise_scale=h
    )

    def compute_gradients(rows):
        Z, weights, outputs = (
            model.x_scaler_.transform(rows),
            model.weights_[0],
            model.layout_.predict_outputs,
        )
        steps = 1e-6 * np.eye(len(weights))
        return np.hstack([outputs(weights + d, Z) - outputs(weights - d, Z) for d in steps]) / 2e-6

    J, g = compute_gradients(X) / h[:, None], compute_gradients(X_test)
    inverse = np.linalg.inv(J.T @ J + 1e-3 * np.sum(h**-2) * np.eye(J.shape[1]))
    hat = J @ inverse @ J.T
    df = 80 - np.trace(2 * hat - hat @ hat)
    s = np.sqrt(np.sum(((y - model.predict(X)) / h) ** 2) / df)
    half_width = (
        stats.t.ppf(0.95, df) * s * np.sqrt(h_test**2 + ((g @ inverse @ J.T) ** 2).sum(axis=1))
    )
    expected = model.predict(X_test)[:, None] + np.outer(half_width, [-1, 1])
    assert_allclose(model.predict_interval(X_test, noise_scale=h_test), expected, rtol=1e-6)


@pytest.mark.parametrize("tau", [0.05, 0.5, 0.9])
def test_qrnn_heteroscedastic_quantile(tau):
    X, f, y = make_sine_data(3000, compute_linear_scale)
    predicted = QRNN(tau=tau, random_state=0).fit(X, y).predict(X)
    assert compute_rmse(predicted, f + compute_linear_scale(X[:, 0]) * stats.norm.ppf(tau)) < 0.06
    assert np.mean(y < predicted) == pytest.approx(tau, abs=1e-3)


def test_mcqrnn_conditional_coverage():
    X, f, y = make_sine_data(3000, compute_linear_scale)
    is_low_noise = X[:, 0] < -1

    def compute_low_noise_coverage(model):
        return compute_coverage(
            model.fit(X, y).predict_interval(X, 0.8), f, compute_linear_scale(X[:, 0])
        )[is_low_noise].mean()

    assert compute_low_noise_coverage(MCQRNN(hidden=8, random_state=0)) == pytest.approx(
        0.8, abs=0.06
    )
    assert compute_low_noise_coverage(CQRNN(random_state=0)) > 0.95


@pytest.mark.parametrize("estimator", [CQRNN, MCQRNN])
def test_predict_averages_quantiles(estimator):
    X, f, y = make_sine_data(3000, make_constant_scale(0.2), distribution=stats.chi2(3))
    model = estimator(hidden=8, random_state=0).fit(X, y)
    assert_allclose(model.predict(X), model.predict_quantiles(X, model.target_taus).mean(axis=1))
    assert np.mean(model.predict(X) - f) / 0.2 == pytest.approx(2.844, abs=0.12)


def test_intercepts_minimize_check_loss():
    X, _, y = make_sine_data(301, make_constant_scale(0.07))
    model = CQRNN(n_quantiles=4, random_state=0).fit(X, y)
    residuals = y - model.predict(X) + model.intercepts_.mean()
    assert_allclose(model.intercepts_, np.quantile(residuals, model.taus_, method="inverted_cdf"))


@pytest.mark.parametrize("estimator", [NN, QRNN, CQRNN, MCQRNN])
@pytest.mark.parametrize("criterion", ["ebic", "cv"])
def test_selection_rejects_underfitting(estimator, criterion):
    X, _, y = make_sine_data(300, make_constant_scale(0.2))
    model = estimator(hidden=[1, 5], penalty=[1e-5, 1], selection=criterion, random_state=0).fit(
        X, y
    )
    table = model.candidates_
    assert (model.hidden_, model.penalty_) == (5, 1e-5)
    assert table.selected.tolist() == (table[criterion] == table[criterion].min()).tolist()
    assert table.df[3] < 2 < 4 < table.df[2] < 17


def test_extended_bic_on_linear_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = X.sum(axis=1) + rng.normal(size=200)
    model = QRNN(hidden=[1, 8], penalty=0, random_state=0).fit(X, y)
    table = model.candidates_
    assert model.hidden_ == 1
    loss = mean_pinball_loss(y, model.predict(X)) / model.y_scaler_.scale
    assert table.loss[0] == pytest.approx(loss, rel=1e-3)
    assert_allclose(table.ebic, np.log(table.loss) + table.df * (np.log(200) + np.log(3)) / 400)


@pytest.mark.parametrize("estimator", [NN, QRNN, CQRNN, MCQRNN])
def test_row_order_and_repetition_invariance(estimator):
    X, _, y = make_sine_data(60, make_constant_scale(0.2))
    y, sample_weight = y.round(1), np.arange(60) % 3
    shuffled = np.random.default_rng(0).permutation(np.arange(60).repeat(sample_weight))
    expected = estimator(random_state=0).fit(X, y, sample_weight).predict(X)
    assert_array_equal(estimator(random_state=0).fit(X[shuffled], y[shuffled]).predict(X), expected)


def test_final_stage_uses_all_rows():
    X, f, y = make_sine_data(50_000, make_constant_scale(1.0))
    assert (
        compute_rmse(CQRNN(random_state=0).fit(X, y).predict(X), f) < 0.03
    )  # 6,000 rows give 0.04


@pytest.mark.parametrize("estimator", [NN, QRNN, CQRNN, MCQRNN, HetCQRNN])
@pytest.mark.parametrize("sentinel", [9999, 1e30])
def test_feature_outlier(estimator, sentinel):
    X, f, y = make_sine_data(300, make_constant_scale(0.2))
    X[0] = sentinel
    assert compute_rmse(estimator(random_state=0).fit(X, y).predict(X[1:]), f[1:]) < 0.1


@pytest.mark.parametrize("n_samples", [12, 200])
def test_df_equals_trace_of_hessian(n_samples):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_samples, 4)), rng.normal(size=n_samples)
    model = CQRNN(penalty=1e-3, residuals="training", random_state=0)
    candidate = model._train_quantiles(model._validate_training_data(X, y), CompositeQuantileHead)
    assert candidate.df == pytest.approx(candidate.hessian.df)
