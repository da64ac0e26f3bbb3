"""The spline estimators, against linear programs and against models that they must recover."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss
from sklearn.preprocessing import SplineTransformer

from hetreg import CQR, AdditiveCQR, AdditiveQR, SingleIndexCQR, VaryingCoefficientCQR

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def make_data(n, seed=0):
    """Return three columns in different units, and heavy-tailed noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (n, 3)) * [1, 1, 10] + [0, 0, 5], columns=["x", "u", "z"])
    return X, 0.1 * rng.standard_t(3, n)


def build_b_splines(column, n_knots):
    knots = np.quantile(column, np.linspace(0, 1, n_knots), method="inverted_cdf")
    return SplineTransformer(knots=knots[:, None]).fit_transform(column.to_frame())


@pytest.mark.parametrize("tau", [0.5, 0.85])
def test_additive_qr_matches_linear_program(tau):
    X, noise = make_data(90)
    y = np.sin(2 * X.x) + X.u**2 + 0.1 * X.z + noise
    design = np.column_stack([build_b_splines(X.x, 5), build_b_splines(X.u, 5), X.z])
    oracle = QuantileRegressor(quantile=tau, alpha=0).fit(design, y)
    model = AdditiveQR(tau, linear=["z"], n_knots=5, penalty=0).fit(X, y)
    assert mean_pinball_loss(y, model.predict(X), alpha=tau) == pytest.approx(
        mean_pinball_loss(y, oracle.predict(design), alpha=tau), rel=1e-7
    )
    assert model.linear_coef_ == pytest.approx({"z": oracle.coef_[-1]}, abs=1e-6)


@pytest.mark.filterwarnings("ignore::hetreg.models.base.RedundantColumnsWarning")
def test_varying_coefficients_match_cqr_on_b_splines():
    X, noise = make_data(91)
    y = X.u**2 + np.sin(X.u) * X.x + 0.1 * X.z + noise
    splines = build_b_splines(X.u, 4)
    design = np.column_stack([splines, splines * X[["x"]].to_numpy(), X.z])
    model = VaryingCoefficientCQR("u", ["z"], n_quantiles=5, n_knots=4, penalty=0).fit(X, y)
    assert_allclose(model.predict(X), CQR(5).fit(design, y).predict(design), atol=1e-5)


def test_additive_model_recovery():
    (X, noise), (X_test, _) = make_data(400), make_data(400, seed=1)
    y, expected = (np.sin(3 * X.x) + np.abs(X.u) + 0.1 * X.z for X in (X, X_test))
    model = AdditiveCQR(linear=[2]).fit(X, y + noise)
    assert np.std(model.predict(X_test) - expected) < 0.05
    assert model.linear_coef_ == pytest.approx({"z": 0.1}, abs=0.002)


@pytest.mark.parametrize("index", ["u", 1, None])
def test_varying_coefficient_recovery(index):
    X, noise = make_data(400)
    y = X.u**2 + np.sin(2 * X.u) * X.x + 0.1 * X.z + noise
    model = VaryingCoefficientCQR(index, linear=["z"]).fit(X, y)
    u = np.linspace(-1.5, 1.5, 7)
    expected = pd.DataFrame(
        {"intercept": u**2, "x": np.sin(2 * u), "z": 0.1}, pd.Index(u, name="u")
    )
    pd.testing.assert_frame_equal(model.predict_coefficients(u), expected, atol=0.07)
    assert model.linear_coef_ == pytest.approx({"z": 0.1}, abs=0.002)


@pytest.mark.parametrize("link", [np.tanh, np.square, lambda t: np.sin(2 * t)])
def test_single_index_recovery(link):
    (X, noise), (X_test, _) = make_data(400), make_data(400, seed=1)
    direction = np.array([0.8, -0.6, 0.05]) / np.linalg.norm([0.8, -0.6, 0.05])
    index, test_index = (X.to_numpy() @ direction for X in (X, X_test))
    model = SingleIndexCQR().fit(X, link(index) + noise)
    assert_allclose(model.direction_, direction, atol=0.03)
    # Estimating θ costs little against a smoother that is given the true index.
    oracle = AdditiveCQR().fit(index[:, None], link(index) + noise).predict(test_index[:, None])
    error, oracle_error = np.abs([model.predict(X_test), oracle] - link(test_index)).mean(axis=1)
    assert error < 1.5 * oracle_error


def test_text_column_by_position_and_by_name():
    X, noise = make_data(120)
    X.insert(0, "kind", ["a", "a", "b"] * 40)  # the encoder moves it behind the numbers
    y = X.u * X.x + 2 * (X.kind == "b") + noise
    by_name, by_position = (
        VaryingCoefficientCQR(*keys, n_knots=2).fit(X, y) for keys in (("u", ["kind"]), (2, [0]))
    )
    assert_array_equal(by_name.predict(X), by_position.predict(X))
    assert by_name.linear_coef_ == pytest.approx({"kind=b": 2}, abs=0.1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AdditiveCQR(linear=["zz"]), "Invalid linear: There is no column 'zz'. Did you mean 'z'"),
        (AdditiveCQR(linear=[4]), "linear takes .* index below 4; got 4"),
        (AdditiveCQR(n_knots=999), "3,001 basis functions.* Lower n_knots=999"),
        (VaryingCoefficientCQR("kind"), "index='kind' must be a numeric or date column"),
        (VaryingCoefficientCQR("u", linear=["u"]), "index='u' .* listed in linear"),
    ],
)
def test_invalid_columns_and_sizes(model, message):
    X, y = make_data(40)
    with pytest.raises(ValueError, match=message):
        model.fit(X.assign(kind=["a", "b"] * 20), y)
