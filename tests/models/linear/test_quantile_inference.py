"""`coefficient_table` of QR and CQR."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from hetreg import CQR, OLS, QR, load, save


def make_data(n_rows, seed=0, noise=stats.norm, scale_slope=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 2, (n_rows, 2))
    return X, 1 + X @ [1, 2] + (1 + scale_slope * X[:, 0]) * noise.rvs(
        size=n_rows, random_state=rng
    )


@pytest.mark.parametrize(
    ("tau", "standard_errors", "intercept_p_value"),
    [
        (0.1, [29.3976787976, 0.0402401677], 2.26015292e-4),
        (0.5, [19.2506602521, 0.0282772097], 3.32287515e-5),
        (0.9, [22.3953831455, 0.0284907224], 2.92429882e-3),
    ],
)
def test_engel_matches_quantreg(tau, standard_errors, intercept_p_value):
    """The values are from quantreg 6.1: summary(rq(foodexp ~ income, tau, engel), se = "nid")."""
    data = sm.datasets.engel.load_pandas().data
    table = QR(tau).fit(data[["income"]], data.foodexp).coefficient_table()
    assert_allclose(table.std_error, standard_errors, rtol=1e-5)
    assert table.p_value["intercept"] == pytest.approx(intercept_p_value, rel=1e-4)


@pytest.mark.parametrize("model", [QR(0.75), CQR(9)], ids=repr)
@pytest.mark.parametrize(("noise", "scale_slope"), [(stats.t(3), 2), (stats.chi2(3), 2)])
def test_confidence_interval_coverage(model, noise, scale_slope):
    """The target is the fit to a large sample, since CQR's has no closed form."""
    model.fit(*make_data(50_000, 1000, noise, scale_slope))
    expected = np.append(model.intercept_, model.coef_)
    tables = (
        model.fit(*make_data(500, seed, noise, scale_slope)).coefficient_table(0.9)
        for seed in range(150)
    )
    coverages = np.mean([(t.lower < expected) & (expected < t.upper) for t in tables], axis=0)
    assert_allclose(coverages, 0.9, atol=3 * np.sqrt(0.9 * 0.1 / 150))


def test_cqr_matches_asymptotic_variance():
    """The relative efficiency of CQR with K = 19 under normal errors is from Zou and Yuan."""
    X, y = make_data(20_000)
    taus = CQR().target_taus
    covariance = np.minimum.outer(taus, taus) - np.outer(taus, taus)
    variance = covariance.sum() / stats.norm.pdf(stats.norm.ppf(taus)).sum() ** 2
    expected = np.sqrt(variance / 20_000) / X.std(axis=0)
    assert_allclose(CQR().fit(X, y).coefficient_table().std_error[1:], expected, rtol=0.04)


@pytest.mark.parametrize("estimator", [QR, CQR])
@pytest.mark.filterwarnings("ignore::hetreg.models.base.RedundantColumnsWarning")
def test_table_layout_matches_ols(estimator):
    X, y = make_data(100)
    frame = pd.DataFrame({"a": X[:, 0], "copy": X[:, 0], "b": X[:, 1]})
    actual, expected = (cls().fit(frame, y).coefficient_table() for cls in (estimator, OLS))
    pd.testing.assert_frame_equal(actual.isna(), expected.isna())


@pytest.mark.parametrize("estimator", [QR, CQR])
def test_integer_weights_equal_repetition(estimator):
    (X, y), weights = make_data(100), np.random.default_rng(0).integers(1, 4, 100)
    weighted = estimator().fit(X, y, weights).coefficient_table()
    repeated = estimator().fit(X.repeat(weights, axis=0), y.repeat(weights)).coefficient_table()
    assert_allclose(weighted.std_error, repeated.std_error, rtol=0.02)


@pytest.mark.parametrize("estimator", [QR, CQR])
def test_relative_weights_reduce_precision(estimator):
    """Independent weights multiply the variance by Kish's design effect."""
    (X, y), weights = make_data(10_000), np.resize([0.5, 7.5, 0.5, 0.5], 10_000)
    weighted, unweighted = (
        estimator().fit(X, y, sample_weight).coefficient_table().std_error
        for sample_weight in (weights, None)
    )
    expected = np.sqrt(np.mean(weights**2)) / weights.mean()
    assert_allclose(weighted / unweighted, expected, rtol=0.15)


@pytest.mark.parametrize("estimator", [QR, CQR])
def test_stored_model_has_table_without_training_rows(estimator, tmp_path):
    model = estimator().fit(*make_data(5000))
    save(model, tmp_path / "model")
    serialized = pickle.dumps(model)
    assert len(serialized) < 8 * 5000
    for restored in (load(tmp_path / "model"), pickle.loads(serialized)):
        pd.testing.assert_frame_equal(restored.coefficient_table(), model.coefficient_table())


def test_refit_replaces_covariance():
    model, data = QR(), make_data(200, seed=1)
    model.fit(*make_data(50)).coefficient_table()
    pd.testing.assert_frame_equal(
        model.fit(*data).coefficient_table(), QR().fit(*data).coefficient_table()
    )


@pytest.mark.parametrize(
    ("model", "n_rows", "y_factor", "message"),
    [
        (QR(penalty=0.1), 50, 1, "penalty_=0.1"),
        (CQR(weighted=True), 50, 1, "weighted=True"),
        (QR(), 3, 1, "too few rows"),
        (QR(), 50, 0, "ties"),
        (CQR(), 50, 0, "ties"),
    ],
)
def test_unavailable_standard_errors_raise(model, n_rows, y_factor, message):
    X, y = make_data(n_rows)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y_factor * y).coefficient_table()
