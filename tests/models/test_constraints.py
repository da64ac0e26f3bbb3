"""Censoring, monotonic and additive constraints, depth, bagging and predictive distributions."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from hetreg import CQRNN, MCQRNN, QRNN, Bootstrap, Conformal, HetCQRNN, load, save

DISTRIBUTION_ESTIMATORS = [CQRNN, MCQRNN, HetCQRNN]
CONSTRAINED_ESTIMATORS = [QRNN, *DISTRIBUTION_ESTIMATORS]
TAUS = np.array([1e-4, 0.02, 0.3, 0.5, 0.8, 0.999])
PARAMETER_SETS = [{}, {"second_hidden": 3}, {"additive": True}, {"n_bags": 2, "lower": -1.0}]

hypothesis_settings = settings(max_examples=25, deadline=None, derandomize=True, database=None)
arbitrary_rows = arrays(float, (6, 3), elements=st.floats(-4, 4) | st.floats(-1e6, 1e6))


def make_data(n, seed=0):
    """Return data whose location and scale are not monotonic in any feature."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 3))
    f = X[:, 0] + np.sin(3 * X[:, 0]) - X[:, 1] ** 3 / 4 + X[:, 1] + X[:, 2] ** 2
    return X, f + (0.3 + np.abs(X[:, 0])) * rng.normal(size=n)


def predict_all_quantiles(model, X):
    return (
        model.predict(X)[:, None] if isinstance(model, QRNN) else model.predict_quantiles(X, TAUS)
    )


@cache
def fit_monotonic(estimator, parameter_index):
    X, y = make_data(300)
    model = estimator(monotonic_cst=[1, -1, 0], random_state=0, **PARAMETER_SETS[parameter_index])
    return model.fit(X, np.maximum(y, -1) if model.lower else y)


@cache
def fit_censored(estimator):
    X, y = make_data(300)
    return estimator(lower=0.0, random_state=0).fit(X, np.maximum(y, 0))


@pytest.mark.parametrize("estimator", CONSTRAINED_ESTIMATORS)
@pytest.mark.parametrize("parameter_index", range(len(PARAMETER_SETS)))
@hypothesis_settings
@given(X=arbitrary_rows, steps=arrays(float, (6, 2), elements=st.floats(0, 3)))
def test_quantiles_are_monotonic(estimator, parameter_index, X, steps):
    model, X_shifted = (
        fit_monotonic(estimator, parameter_index),
        X + steps @ [[1, 0, 0], [0, -1, 0]],
    )
    before = np.column_stack([predict_all_quantiles(model, X), model.predict(X)])
    after = np.column_stack([predict_all_quantiles(model, X_shifted), model.predict(X_shifted)])
    assert (after >= before - 1e-9 * (1 + np.abs(before))).all()


@pytest.mark.parametrize("estimator", CONSTRAINED_ESTIMATORS)
def test_monotonic_fit_keeps_effects(estimator):
    predictions = fit_monotonic(estimator, 0).predict(
        [[-2, 0, 0], [2, 0, 0], [0, 0, -2], [0, 0, 0], [0, 0, 2]]
    )
    assert predictions[1] - predictions[0] > 2
    assert min(predictions[2], predictions[4]) - predictions[3] > 1.5


def test_monotonic_hetcqrnn_multiplicative_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 2, (1000, 1))
    model = HetCQRNN(monotonic_cst=[1], random_state=0).fit(
        X, np.exp(X[:, 0]) * rng.gamma(25, size=1000)
    )
    X_test = np.array([[0.2], [1.8]])
    assert_allclose(
        model.predict_interval(X_test), np.exp(X_test) * stats.gamma(25).interval(0.9), rtol=0.07
    )


def test_monotonic_cst_by_column_name():
    X, y = make_data(200)
    frame = pd.DataFrame({"kind": ["a", "b"] * 100, "dose": X[:, 0]})
    grid = pd.DataFrame({"kind": "a", "dose": np.linspace(-2, 2, 50)})
    assert (np.diff(QRNN(monotonic_cst={"dose": -1}).fit(frame, y).predict(grid)) <= 0).all()
    for invalid, message in [
        ({"dos": 1}, "'dos'"),
        ({"kind": 1}, "categories"),
        ([1], "each of 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            QRNN(monotonic_cst=invalid).fit(frame, y)


@pytest.mark.parametrize("estimator", CONSTRAINED_ESTIMATORS)
@hypothesis_settings
@given(X=arbitrary_rows)
def test_predictions_respect_bounds(estimator, X):
    assert predict_all_quantiles(fit_censored(estimator), X).min() >= 0
    assert fit_censored(estimator).predict(X).min() >= 0


@pytest.mark.parametrize("estimator", CONSTRAINED_ESTIMATORS)
def test_target_outside_bounds_raises(estimator):
    with pytest.raises(ValueError, match="lower is 0, but y contains"):
        estimator(lower=0).fit(*make_data(50))


@pytest.mark.parametrize("estimator", DISTRIBUTION_ESTIMATORS)
def test_censored_quantiles_and_point_mass(estimator):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (4000, 1))
    y, taus = np.maximum(X[:, 0] + rng.normal(size=4000), 0), [0.1, 0.5, 0.9]
    expected = np.maximum(X + stats.norm.ppf(taus), 0)
    model = estimator(lower=0, random_state=0).fit(X, y)
    uncensored = CQRNN(random_state=0).fit(X, y)
    assert np.abs(model.predict_quantiles(X, taus) - expected).mean() < 0.04
    assert np.abs(uncensored.predict_quantiles(X, taus) - expected).mean() > 0.2
    assert np.abs(model.predict_cdf(X, 0) - stats.norm.cdf(-X[:, 0])).mean() < 0.025
    assert not model.predict_cdf(X, -1e-9).any()


@pytest.mark.parametrize("estimator", [QRNN, CQRNN, HetCQRNN])
def test_additive_has_no_interaction(estimator):
    X, y = make_data(400)
    corners = [[-1, -1, 0], [1, 1, 0], [-1, 1, 0], [1, -1, 0]]

    def measure_interaction(additive):
        model = estimator(additive=additive, random_state=0).fit(X, y + 2 * X[:, 0] * X[:, 1])
        median = model.predict_quantiles(corners, 0.5)[:, 0] if estimator is HetCQRNN else None
        return abs((model.predict(corners) if median is None else median) @ [1, 1, -1, -1])

    assert measure_interaction(additive=False) > 4
    assert measure_interaction(additive=True) < (0.1 if estimator is HetCQRNN else 1e-9)


def test_additive_mcqrnn_quantiles():
    X, y = make_data(400)
    model = MCQRNN(additive=True, hidden=2, random_state=0).fit(X, y + 2 * X[:, 0] * X[:, 1])
    corners = model.predict_quantiles([[-1, -1, 0], [1, 1, 0], [-1, 1, 0], [1, -1, 0]], [0.1, 0.9])
    assert_allclose([1, 1, -1, -1] @ corners, 0, atol=1e-9)


def test_second_layer_fits_quadrant_indicator():
    X = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    f = 1.0 * (X > 0).all(axis=1)
    y = f + 0.1 * np.random.default_rng(1).normal(size=2000)
    one_layer_error, two_layer_error = (
        np.abs(CQRNN(hidden=3, second_hidden=size, random_state=0).fit(X, y).predict(X) - f).mean()
        for size in (None, 2)
    )
    assert two_layer_error < one_layer_error / 2


def test_bagging_reduces_overfitting():
    (X, y), (X_test, y_test) = make_data(150), make_data(2000, seed=1)
    single, bagged = (
        QRNN(hidden=12, penalty=1e-5, n_bags=n_bags, max_iter=9999, random_state=0).fit(X, y)
        for n_bags in (None, 20)
    )
    errors = [np.abs(model.predict(X_test) - y_test).mean() for model in (single, bagged)]
    assert errors[1] < 0.95 * errors[0]


@pytest.mark.parametrize("estimator", CONSTRAINED_ESTIMATORS)
def test_constraints_round_trip(estimator, tmp_path):
    model, X = fit_monotonic(estimator, 3), make_data(20)[0]
    save(model, tmp_path / "model")
    assert load(tmp_path / "model").get_params() == model.get_params()
    assert_array_equal(
        predict_all_quantiles(load(tmp_path / "model"), X), predict_all_quantiles(model, X)
    )


@pytest.mark.parametrize("estimator", DISTRIBUTION_ESTIMATORS)
@hypothesis_settings
@given(X=arrays(float, (4, 3), elements=st.floats(-3, 3)), tau=st.floats(1e-5, 1 - 1e-5))
def test_cdf_inverts_quantiles(estimator, X, tau):
    model = fit_censored(estimator)
    values = model.predict_quantiles(X, tau)[:, 0]
    expected = np.where(values > 0, tau, np.maximum(model.predict_cdf(X, 0), tau))
    assert_allclose(model.predict_cdf(X, values), expected, atol=1e-7)
    assert_allclose(model.predict_exceedance(X, values), 1 - expected, atol=1e-7)


@pytest.mark.parametrize("estimator", DISTRIBUTION_ESTIMATORS)
def test_probability_integral_transform(estimator):
    """The tolerance is the two-sample Kolmogorov bound for 3,000 training and 3,000 test rows."""
    model = estimator(hidden=10, random_state=0).fit(*make_data(3000))
    distance = stats.kstest(model.predict_cdf(*make_data(3000, seed=1)), "uniform").statistic
    assert distance < 1.63 * np.sqrt(2 / 3000)


@pytest.mark.parametrize("estimator", DISTRIBUTION_ESTIMATORS)
def test_density_and_samples_match_cdf(estimator):
    model, X = fit_censored(estimator), np.array([[0.5, 0, 0], [1, 0, 1.5]])
    grid = np.linspace(0, 25, 1001)[None]
    cdf = model.predict_cdf(X, grid)
    mass = integrate.cumulative_trapezoid(model.predict_density(X, grid), grid, initial=0)
    assert_allclose(cdf[:, :1] + mass, cdf, atol=0.04)
    assert_allclose(cdf[:, 0] + mass[:, -1], 1, atol=0.005)
    draws = model.sample_y(X, 20_000, random_state=0)
    assert_allclose((draws[:, :, None] <= grid[0, ::20]).mean(axis=1), cdf[:, ::20], atol=0.012)


def make_censored_data(n_rows, lower, upper):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (n_rows, 1))
    return X, np.clip(X[:, 0] + rng.normal(size=n_rows), lower, upper)


@pytest.mark.parametrize("estimator", [CQRNN, MCQRNN])
@pytest.mark.parametrize("lower", [None, -1.0])
def test_upper_censored_quantiles_and_point_mass(estimator, lower):
    (X, y), taus = make_censored_data(4000, lower, 0.5), [0.1, 0.5, 0.9]
    model = estimator(lower=lower, upper=0.5, random_state=0).fit(X, y)
    expected = np.clip(X + stats.norm.ppf(taus), lower, 0.5)
    assert np.abs(model.predict_quantiles(X, taus) - expected).mean() < 0.04
    point_mass = model.predict_exceedance(X, 0.5 - 1e-9)
    assert np.abs(point_mass - stats.norm.sf(0.5 - X[:, 0])).mean() < 0.025
    assert (model.predict_cdf(X, 0.5) == 1).all()
    assert model.predict(10 * X).max() <= 0.5


@pytest.mark.parametrize("n_rows", [100, 4000])  # with and without cross-validation
def test_upper_censored_qrnn(n_rows):
    X, y = make_censored_data(n_rows, None, 0.5)
    predictions = QRNN(tau=0.75, upper=0.5, random_state=0).fit(X, y).predict(X)
    expected = np.minimum(X[:, 0] + stats.norm.ppf(0.75), 0.5)
    assert predictions.max() <= 0.5
    assert np.abs(predictions - expected).mean() < 2 / np.sqrt(n_rows)


@pytest.mark.parametrize("estimator", [CQRNN, MCQRNN])
def test_density_and_samples_between_two_bounds(estimator):
    model = estimator(lower=-1, upper=1, random_state=0).fit(*make_censored_data(1000, -1, 1))
    X, grid = np.array([[-0.5], [1.0]]), np.linspace(-1, 1 - 1e-9, 201)[None]
    cdf = model.predict_cdf(X, grid)
    integral = integrate.cumulative_trapezoid(model.predict_density(X, grid), grid, initial=0)
    assert_allclose(cdf[:, :1] + integral, cdf, atol=0.02)
    assert_allclose(cdf[:, 0] + integral[:, -1], cdf[:, -1], atol=0.005)
    assert not model.predict_density(X, [[-1.01, 1.01]]).any()
    samples = model.sample_y(X, 20_000, random_state=0)
    assert samples.max() == 1
    assert_allclose((samples == 1).mean(axis=1), 1 - cdf[:, -1], atol=0.012)


@pytest.mark.parametrize("wrapper", [Conformal, Bootstrap])
def test_wrappers_clip_to_upper(wrapper):
    X, y = make_censored_data(300, None, 0.5)
    model = wrapper(CQRNN(upper=0.5), random_state=0).fit(X, y)
    assert model.predict_interval(X).max() == model.predict_quantiles(X, [0.95]).max() == 0.5


@pytest.mark.parametrize("estimator", [QRNN, CQRNN, MCQRNN])
def test_invalid_upper_raises(estimator):
    with pytest.raises(ValueError, match="upper is 0, but y contains"):
        estimator(upper=0).fit(*make_data(50))
    with pytest.raises(ValueError, match="lower=1, upper=0"):
        estimator(lower=1, upper=0).fit(*make_data(50))
