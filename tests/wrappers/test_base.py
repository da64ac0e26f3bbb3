import warnings
from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor
from sklearn.utils import get_tags

from hetreg import CQRNN, OLS, QR, WLS, Bootstrap, Conformal, IntervalPipeline, save
from hetreg.models.base import RedundantColumnsWarning


class MembershipRegressor(RegressorMixin, BaseEstimator):
    """Predicts 1 for a row whose first column it saw in training, and 0 for any other."""

    def fit(self, X, y):
        self.seen_ = X[:, 0]
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.seen_) * 1.0


@pytest.mark.parametrize(
    "model",
    [
        Conformal(MembershipRegressor()),
        Conformal(MembershipRegressor(), "split"),
        Conformal(MembershipRegressor(), conformity="scaled"),
    ],
    ids=["cv+", "split", "scaled"],
)
def test_groups_held_out_together(model):
    groups = np.arange(200) % 25
    model.set_params(random_state=0)
    assert not model.fit(groups[:, None], np.zeros(200), groups=groups).scores_.values.any()
    assert model.fit(groups[:, None], np.zeros(200)).scores_.values.any()


def test_bootstrap_resamples_groups():
    groups = np.arange(200) % 25
    model = Bootstrap(MembershipRegressor(), random_state=0).fit(
        groups[:, None], np.zeros(200), groups=groups
    )
    for estimator in model.estimators_:
        assert (np.unique(estimator.seen_, return_counts=True)[1] % 8 == 0).all()
    assert model.noise_factor_ == 0


@pytest.mark.parametrize("wrapper", [Conformal, Bootstrap])
def test_random_state_seeds_clone_only(make_data, wrapper):
    X, y = make_data(60)
    model = wrapper(ExtraTreeRegressor(max_depth=2), random_state=0)
    assert_array_equal(model.fit(X, y).predict_interval(X), model.fit(X, y).predict_interval(X))
    assert model.estimator.random_state is None


def test_weights_repeat_rows_if_unsupported(make_data):
    X, y = make_data(40)
    model = Conformal(KNeighborsRegressor(2)).fit(X, y, np.full(40, 2))
    assert_allclose(model.predict(X), y)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), DummyRegressor()),
        GridSearchCV(DummyRegressor(), {"strategy": ["mean"]}, cv=2),
        KNeighborsRegressor(100),
    ],
    ids=["pipeline", "search", "resampled"],
)
def test_relative_weights_reach_estimator(estimator):
    y = np.arange(200) % 2
    model = Conformal(estimator, n_folds=3).fit(np.arange(200)[:, None], y, 0.1 + 0.3 * y)
    assert model.predict([[100]]) == pytest.approx(0.8, abs=0.02)


WRAPPERS = [
    Conformal(n_folds=3, random_state=0),
    Conformal(n_folds=3, conformity="scaled", random_state=0),
    Bootstrap(n_members=5, random_state=0),
]
parametrize_wrappers = pytest.mark.parametrize("wrapper", WRAPPERS, ids=["cv+", "scaled", "bag"])


@parametrize_wrappers
def test_nan_reaches_estimator(make_data, wrapper):
    X, y = make_data(200)
    model = clone(wrapper).set_params(estimator=DecisionTreeRegressor(max_depth=2))
    X_missing = np.where(np.arange(200)[:, None] % 7 == 0, np.nan, X)
    assert np.isfinite(model.fit(X, y).predict_interval(X_missing)).all()
    expected = model.fit(pd.DataFrame(X_missing), y).predict_interval(pd.DataFrame(X_missing))
    assert_allclose(model.fit(X_missing, y).predict_interval(X_missing), expected)
    assert get_tags(model).input_tags.allow_nan


@parametrize_wrappers
def test_sparse_matrix_reaches_estimator(make_data, wrapper):
    X, y = make_data(200)
    model = clone(wrapper).set_params(estimator=Ridge(tol=1e-12))
    expected = model.fit(X, y).predict_interval(X)
    X_sparse = sparse.coo_array(X)
    assert_allclose(model.fit(X_sparse, y).predict_interval(X_sparse), expected, atol=1e-6)


@parametrize_wrappers
@pytest.mark.parametrize("container", [list, pd.Series, lambda texts: pd.DataFrame({"t": texts})])
def test_free_text_reaches_estimator(wrapper, container):
    X = container([f"{'high' if row % 2 else 'low'} word{row}" for row in range(60)])
    y = 10 * (np.arange(60) % 2) + np.random.default_rng(0).normal(size=60)
    steps = make_pipeline(FunctionTransformer(np.ravel), CountVectorizer(min_df=9), Ridge())
    model = clone(wrapper).set_params(estimator=steps).fit(X, y)
    assert model.predict_interval(X[:2]).mean(axis=1) == pytest.approx([0, 10], abs=1)


@parametrize_wrappers
def test_column_types_are_inferred_once(make_data, wrapper):
    """With fewer '5+', `floors` looks like numbers with typos. `sold` is empty in one fold."""
    X, y = make_data(100)
    floors = ["5+"] * 6 + ["1", "2"] * 47
    frame = pd.DataFrame({"x": X[:, 0], "floors": floors})
    frame["sold"] = [date(2020, 1, 1)] + [None] * 99
    model = clone(wrapper).set_params(estimator=OLS())
    with warnings.catch_warnings(action="ignore", category=RedundantColumnsWarning):
        model.fit(frame, y)
        expected = OLS().fit(frame, y).predict(frame)
    tolerance = 1e-9 if isinstance(model, Conformal) else 0.4
    assert np.abs(model.predict(frame) - expected).mean() < tolerance


@pytest.mark.parametrize("enable_routing", [False, True])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_groups_reach_search(make_data, enable_routing, in_pipeline):
    X, y = make_data(60)
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=LeaveOneGroupOut())
    estimator = make_pipeline(StandardScaler(), search) if in_pipeline else search
    with config_context(enable_metadata_routing=enable_routing):
        model = Conformal(estimator, n_folds=2).fit(X, y, groups=np.arange(60) % 6)
    assert (model.estimator_[-1] if in_pipeline else model.estimator_).n_splits_ == 6


def test_third_party_pipeline_receives_frame():
    frame = pd.DataFrame({"kind": ["low", "high"] * 50, "x": np.linspace(0, 1, 100)})
    y = 10 * (frame.kind == "high") + np.random.default_rng(0).normal(size=100)
    steps = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), LinearRegression())
    model = Conformal(steps, conformity="scaled", random_state=0).fit(frame, y)
    assert model.predict_interval(frame[:2]).mean(axis=1) == pytest.approx([0, 10], abs=0.5)


@pytest.mark.parametrize("wrapper", [Conformal, Bootstrap])
def test_column_names_restored_for_third_party_estimator(wrapper):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(40, 2)), columns=["x", "z"]), rng.normal(size=40)
    model = wrapper(LinearRegression()).fit(X, y)
    X_renamed = X[["z", "x"]].rename(columns=str.upper)
    assert_array_equal(model.predict_interval(X_renamed), model.predict_interval(X))
    with pytest.raises(ValueError, match="no column 'X', only 'x'"):
        model.fit(X.set_axis(["x", "X"], axis=1), y).predict(X)


@pytest.mark.parametrize("model", [QR(tau=2), WLS(variance="none"), Conformal(n_folds=0)])
def test_failed_fit_clears_state(model, tmp_path):
    X, y = np.arange(30.0)[:, None], np.arange(30.0)
    with pytest.raises(ValueError, match=r"tau|variance|n_folds"):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(ValueError, match="fit first"):
        save(model, tmp_path / "model.hetreg")


@pytest.mark.parametrize("model", [OLS(), Conformal()])
def test_multiple_levels_error(model):
    X, y = np.arange(30.0)[:, None], np.cos(np.arange(30))
    with pytest.raises(ValueError, match="level must be one number"):
        model.fit(X, y).predict_interval(X, [0.8, 0.9])


@pytest.mark.parametrize("wrapper", [Conformal(n_folds=3), Bootstrap(n_members=5)])
def test_bounds_clipped_at_lower(wrapper):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (200, 1))
    y = np.maximum(X[:, 0] + 0.3 * rng.normal(size=200), 0)
    network = CQRNN(hidden=2, n_starts=1, lower=0)
    for estimator in (network, IntervalPipeline([("scale", StandardScaler()), ("net", network)])):
        model = clone(wrapper).set_params(estimator=estimator, random_state=0).fit(X, y)
        for bounds in (model.predict_interval(X), model.predict_quantiles(X, [0.05, 0.95])):
            assert bounds.min() == 0 < bounds[:, 0].max()
