import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hetreg import HetCQRNN
from hetreg.study.steps.cached_predictor import CachedPredictor


def test_copy_is_unaffected_by_later_calls():
    X = np.arange(10.0).reshape(5, 2)
    predictor = CachedPredictor([("sklearn.linear_model.Ridge", {})]).fit(X, X[:, 0])
    expected = predictor.predict(X)
    stored = predictor.copy_without_regressor()
    predictor.predict(X + 1)
    predictor.fit(X, -X[:, 0]).predict(X)
    assert_array_equal(stored.predict(X), expected)
    with pytest.raises(ValueError, match="no cached result for predict"):
        stored.predict(X + 1)


def test_pipeline_forwards_groups():
    rng = np.random.default_rng(0)
    X, y, groups = rng.normal(size=(60, 2)), rng.normal(size=60), np.arange(60) // 6
    unchanged = ("sklearn.preprocessing.FunctionTransformer", {})
    pipeline = CachedPredictor([unchanged, ("HetCQRNN", {"random_state": 1})]).fit(
        X, y, groups=groups
    )
    direct = HetCQRNN(random_state=1).fit(X, y, groups=groups)
    assert_array_equal(pipeline.predict_interval(X), direct.predict_interval(X))
    ridge = CachedPredictor([unchanged, ("sklearn.linear_model.Ridge", {})]).fit(
        X, y, groups=groups
    )
    assert np.isfinite(ridge.predict(X)).all()
