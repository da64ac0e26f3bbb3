import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

from hetreg import CQR, WLS, Bootstrap, Conformal, IntervalPipeline


def test_forwards_intervals_and_target_taus(make_data):
    X, y = make_data(100)
    splines = SplineTransformer(include_bias=False)
    model = clone(IntervalPipeline([("splines", splines), ("cqr", CQR(5))])).fit(X, y)
    features = splines.fit_transform(X)
    reference = CQR(5).fit(features, y)
    assert_allclose(model.predict_interval(X, 0.8), reference.predict_interval(features, 0.8))
    assert_allclose(model.predict_quantiles(X, [0.3]), reference.predict_quantiles(features, [0.3]))
    assert_array_equal(model.target_taus, reference.target_taus)


def test_zero_weights_and_noise_scale(make_data):
    X, y = make_data(100)
    is_retained, h = X[:, 1] > 0, 1.2 + X[:, 0]
    model = IntervalPipeline([("pca", PCA(1)), ("wls", WLS())])
    weighted = model.fit(X, y, is_retained, noise_scale=h).predict_interval(X, noise_scale=h)
    model.fit(X[is_retained], y[is_retained], noise_scale=h[is_retained])
    assert_allclose(weighted, model.predict_interval(X, noise_scale=h))
    assert not hasattr(model, "target_taus")


def test_weights_repeat_rows_if_final_step_unsupported():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 2)), rng.normal(size=40)
    reference = make_pipeline(StandardScaler(), KNeighborsRegressor())
    actual, expected = (
        Bootstrap(pipeline, n_members=5, random_state=0).fit(X, y).predict_interval(X)
        for pipeline in (IntervalPipeline(reference.steps), reference)
    )
    assert_array_equal(actual, expected)


def test_groups_reach_final_step():
    rng = np.random.default_rng(0)
    X, y, groups = rng.normal(size=(40, 2)), rng.normal(size=40), np.arange(40) // 10
    pipeline = IntervalPipeline([("scale", StandardScaler()), ("model", Conformal())])
    folds = Conformal(pipeline).fit(X, y, groups=groups).estimator_[-1].scores_.folds
    assert (np.ptp(folds.reshape(4, 10), axis=1) == 0).all()


def test_metadata_routing(make_data):
    X, y = make_data(60)
    weights, h = np.arange(60) % 4, 1.2 + X[:, 0]
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        wls = WLS().set_fit_request(sample_weight=True, noise_scale=True)
        model = IntervalPipeline([("scaler", scaler), ("wls", wls)])
        model.fit(X, y, sample_weight=weights, noise_scale=h)
        actual = model.predict_interval(X, noise_scale=h)
    assert_allclose(actual, WLS().fit(X, y, weights, h).predict_interval(X, noise_scale=h))
    assert_allclose(scaler.mean_, X[weights > 0].mean(axis=0))
