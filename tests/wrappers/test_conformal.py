import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hetreg import WLS, Conformal


def test_leave_one_out_equals_jackknife_plus(make_data):
    X, y = make_data(29)
    fits = [LinearRegression().fit(np.delete(X, i, 0), np.delete(y, i)) for i in range(29)]
    predictions = np.array([fit.predict(X) for fit in fits])
    errors = np.abs(y - predictions.diagonal())[:, None]
    expected = [np.sort(predictions - errors, axis=0)[2], np.sort(predictions + errors, axis=0)[26]]
    model = Conformal(n_folds=29).fit(X, y)
    assert_allclose(model.predict_interval(X).T, expected)
    assert_allclose(model.predict(X), LinearRegression().fit(X, y).predict(X))


def test_quantiles_with_skewed_errors():
    rng = np.random.default_rng(0)
    X, taus = rng.normal(size=(4000, 1)), np.array([0.05, 0.5, 0.95])
    model = Conformal(random_state=0).fit(X, X[:, 0] + rng.exponential(size=4000))
    assert stats.expon.cdf(model.predict_quantiles([[0]], taus)[0]) == pytest.approx(
        taus, abs=0.025
    )


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), QuantileRegressor(alpha=0)),
        HistGradientBoostingRegressor(loss="quantile", quantile=0.5, max_iter=20, max_depth=2),
        GradientBoostingRegressor(loss="quantile", alpha=0.5, n_estimators=20, max_depth=2),
        WLS(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_quantile_score_estimators(make_data, estimator):
    X, y = make_data(600)
    model = Conformal(estimator, "split", "quantile", random_state=0).fit(X, y)
    low_noise_width, high_noise_width = np.diff(model.predict_interval([[-0.8, 0], [0.8, 0]]))
    assert high_noise_width > 1.3 * low_noise_width


def test_quantile_score_mean_estimator_error():
    with pytest.raises(ValueError, match="requires a quantile estimator"):
        Conformal(GradientBoostingRegressor(), conformity="quantile").fit(np.eye(20), np.ones(20))


@pytest.mark.parametrize("method", ["cv+", "split"])
def test_frozen_estimator_is_calibrated_on_all_rows(make_data, method):
    X, y = make_data(89)
    fitted = LinearRegression().fit(X[:30], y[:30])
    model = Conformal(FrozenEstimator(fitted), method).fit(X[30:], y[30:])
    margin = np.sort(np.abs(y - fitted.predict(X))[30:])[53]  # rank 54 of 59
    assert_allclose(model.predict_interval(X), fitted.predict(X)[:, None] + [-margin, margin])


@pytest.mark.parametrize("conformity", ["scaled", "quantile"])
def test_frozen_estimator_with_adaptive_score(make_data, conformity):
    X, y = make_data(600)
    fitted = WLS().fit(X[:300], y[:300])
    model = Conformal(FrozenEstimator(fitted), "split", conformity, random_state=0)
    model.fit(X[300:], y[300:])
    assert len(model.scores_.values) == 300
    assert_allclose(model.predict(X), fitted.predict(X))
    low_noise_width, high_noise_width = np.diff(model.predict_interval([[-0.8, 0], [0.8, 0]]))
    assert high_noise_width > 2 * low_noise_width
