import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator

import hetreg
from hetreg import Conformal

ZERO_MODEL = FrozenEstimator(DummyRegressor().fit([[0]], [0]))


def test_coverage_within_each_category():
    rng = np.random.default_rng(0)
    scales, coverages = np.array([1, 3, 10]), []
    for seed in range(60):
        codes = rng.choice(3, 400, p=[0.5, 0.3, 0.2])
        model = Conformal(method="split", calibration_size=0.5, random_state=seed, stratify_by=0)
        model.fit(codes[:, None], scales[codes] * rng.normal(size=400))
        bounds = model.predict_interval([[0], [1], [2]], 0.8)
        coverages.append(np.diff(stats.norm.cdf(bounds / scales[:, None])).ravel())
    excess, margin = np.mean(coverages, axis=0) - 0.8, 3 * stats.sem(coverages)
    assert (excess > -margin).all()
    assert (excess < 1 / np.array([100, 60, 40]) + margin).all()


@pytest.fixture
def model():
    """The scores are 1 to 19 for 'a', 2 to 38 for a missing label, and 5 and 36.5 for 'rare'."""
    X = pd.DataFrame({"kind": ["a"] * 19 + [None] * 19 + ["rare"] * 2})
    y = np.concatenate([np.arange(1, 20), 2 * np.arange(1, 20), [5, 36.5]])
    return Conformal(ZERO_MODEL, stratify_by="kind").fit(X, y)


X_NEW = pd.DataFrame({"kind": ["a", None, "rare", "unseen"]})


def test_small_and_unseen_categories_get_widest_interval(model):
    assert_allclose(model.predict_interval(X_NEW, 0.9)[:, 1], [18, 36, 36.5, 36.5])
    assert_allclose(model.predict_interval(X_NEW, 0.95)[:, 1], [19, 38, 38, 38])
    assert model.summary().sections["Fit"]["Strata too small for 90%"] == "'rare'"
    with pytest.raises(ValueError, match="99 are needed"):
        model.predict_interval(X_NEW, 0.99)


def test_quantiles_by_category_do_not_cross(model):
    assert_allclose(model.predict_quantiles(X_NEW[:2], [0.1, 0.9]), [[2, 18], [4, 36]])
    assert (np.diff(model.predict_quantiles(X_NEW, np.linspace(0.03, 0.97, 95))) >= 0).all()


def test_cv_plus_save_round_trip(tmp_path):
    X = pd.DataFrame({"kind": ["a", "b"] * 100})
    y = np.tile([1, 10], 100) * np.random.default_rng(0).normal(size=200)
    model = Conformal(stratify_by="kind", random_state=0).fit(X, y)
    hetreg.save(model, tmp_path / "model")
    intervals = hetreg.load(tmp_path / "model").predict_interval(X[:2])
    assert_array_equal(intervals, model.predict_interval(X[:2]))
    assert np.diff(intervals).ravel() == pytest.approx([3.29, 32.9], rel=0.25)


def test_continuous_column_error(make_data):
    with pytest.raises(ValueError, match="stratify_by=1 has 50 values in 50 rows"):
        Conformal(stratify_by=1).fit(*make_data(50))
