import numpy as np
import pytest
import statsmodels.api as sm
from faraway.datasets import pipeline
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from hetreg import OLS, WLS

PATTERNS = {
    "constant": lambda X: np.ones(len(X)),
    "linear": lambda X: X[:, 0],
    "inverse": lambda X: 1 / X[:, 0],
}


def make_data(rng, n, p, pattern="linear"):
    X = rng.uniform(1, 10, (n, p))
    h = PATTERNS[pattern](X)
    return X, 1 + X.sum(axis=1) + h * rng.normal(size=n), h


def get_coefficient_table(fit):
    return np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(seed=st.integers(0, 10**6), n=st.integers(12, 200), p=st.integers(1, 8))
def test_ols_and_wls_match_statsmodels(seed, n, p):
    rng = np.random.default_rng(seed)
    (X, y, h), (X_new, _, new_h) = make_data(rng, n, p), make_data(rng, 20, p)
    design, new_design = sm.add_constant(X), sm.add_constant(X_new)

    model, reference = OLS().fit(X, y), sm.OLS(y, design)
    expected = reference.fit().get_prediction(new_design).conf_int(obs=True, alpha=0.1)
    assert_allclose(model.predict_interval(X_new), expected, rtol=1e-9)
    assert_allclose(
        model.coefficient_table(),
        get_coefficient_table(reference.fit(cov_type="HC3", use_t=True)),
        1e-9,
    )

    model, reference = WLS().fit(X, y, noise_scale=h), sm.WLS(y, design, h**-2).fit()
    expected = reference.get_prediction(new_design, weights=new_h**-2).conf_int(
        obs=True, alpha=0.01
    )
    assert_allclose(model.predict_interval(X_new, 0.99, new_h), expected, rtol=1e-9)
    assert_allclose(model.coefficient_table(), get_coefficient_table(reference), rtol=1e-9)


def test_longley():
    data = sm.datasets.longley.load_pandas()
    model = OLS().fit(data.exog, data.endog)
    assert model.intercept_ == pytest.approx(-3482258.63459582, rel=1e-11)
    assert model.coef_[0] == pytest.approx(15.0618722713733, rel=1e-11)
    assert model.score(data.exog, data.endog) == pytest.approx(0.995479004577296, rel=1e-11)
    standardized = sm.add_constant(stats.zscore(data.exog))
    expected = sm.OLS(data.endog, standardized).fit().get_prediction().conf_int(obs=True)
    assert_allclose(model.predict_interval(data.exog, 0.95), expected, rtol=1e-9)


def test_ill_conditioned_polynomial():
    """NIST's Wampler 1: every coefficient is exactly 1."""
    powers = np.arange(21.0)[:, None] ** np.arange(1, 6)
    model = OLS().fit(powers, 1 + powers.sum(axis=1))
    assert_allclose([model.intercept_, *model.coef_], 1, rtol=1e-8)


def test_alaska_pipeline():
    data = pipeline.load()
    model = WLS().fit(data[["Lab"]], data.Field, noise_scale=data.Lab**0.75)
    table = model.coefficient_table()[["estimate", "std_error"]]
    assert_allclose(table, [[2.35234, 0.54312], [0.80636, 0.02265]], atol=6e-6)
    assert model.sigma_ == pytest.approx(0.3646, abs=6e-5)

    estimated = WLS("power").fit(data[["Lab"]], data.Field)
    assert estimated.variance_function_.coefficients == pytest.approx([0.75], abs=0.15)


@pytest.mark.parametrize("model", [OLS(), WLS(), WLS("power")], ids=repr)
def test_frequency_weights_equal_repeated_rows(model):
    rng = np.random.default_rng(0)
    X, y, _ = make_data(rng, 60, 3)
    weights = rng.integers(0, 4, 60)
    model.fit(X, y, weights)
    table, bounds = model.coefficient_table(), model.predict_interval(X)
    model.fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(table, model.coefficient_table(), rtol=1e-6)
    assert_allclose(bounds, model.predict_interval(X), rtol=1e-6)


def test_fractional_weights_interval_error():
    X, y, h = make_data(np.random.default_rng(0), 60, 3)
    model = OLS().fit(X, y, h**-2)
    assert_allclose(model.coef_, WLS().fit(X, y, noise_scale=h).coef_)
    with pytest.raises(ValueError, match="noise_scale"):
        model.predict_interval(X)
    with pytest.raises(ValueError, match="noise_scale"):
        model.coefficient_table()


def test_redundant_column_df_and_standard_error():
    X, y, _ = make_data(np.random.default_rng(0), 30, 2)
    X_redundant = np.column_stack([X[:, 0], 1e9 + X[:, 0] / 3, X[:, 1]])
    with pytest.warns(UserWarning, match="x1"):
        model = OLS().fit(X_redundant, y)
    assert_allclose(model.predict_interval(X_redundant), OLS().fit(X, y).predict_interval(X))
    assert model.coefficient_table().std_error.isna().tolist() == [False, False, True, False]


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("form", ["known", "exponential", "power"])
def test_wls_conditional_coverage(pattern, form):
    rng = np.random.default_rng(0)
    X_new, _, new_h = make_data(rng, 200, 3, pattern)
    coverages = []
    for _ in range(150):
        X, y, h = make_data(rng, 60, 3, pattern)
        if form == "known":
            bounds = WLS().fit(X, y, noise_scale=h).predict_interval(X_new, noise_scale=new_h)
        else:
            bounds = WLS(form).fit(X, y).predict_interval(X_new)
        coverage = np.diff(stats.norm.cdf((bounds.T - 1 - X_new.sum(axis=1)) / new_h), axis=0)[0]
        coverages.append([coverage[X_new[:, 0] < 5.5].mean(), coverage[X_new[:, 0] > 5.5].mean()])
    tolerance = 0 if form == "known" else 0.02  # coverage is only approximate with an estimated h
    assert (np.abs(np.mean(coverages, axis=0) - 0.9) < tolerance + 3 * stats.sem(coverages)).all()


def test_wls_interval_for_singleton_category():
    X, y, _ = make_data(np.random.default_rng(0), 200, 1)
    X = np.column_stack([X, np.arange(200) == 0])
    widths = np.diff(WLS().fit(X, y).predict_interval([[X[0, 0], 0], [X[0, 0], 1]]))
    assert widths[1] > widths[0]
