"""The contract that every estimator in `hetreg.registry` must satisfy."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import has_fit_parameter

import hetreg
from hetreg.models.networks.base import NetworkRegressor
from hetreg.models.student_t import StudentRegressor
from hetreg.registry import ESTIMATOR_SPECS, get_spec
from hetreg.utils.param_validation import PARAMETER_CONSTRAINTS
from hetreg.wrappers.base import Wrapper

pytestmark = [
    pytest.mark.filterwarnings("ignore::hetreg.models.base.RedundantColumnsWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]

FAST_PARAMS = {"random_state": 0, "n_starts": 2, "n_folds": 4, "n_members": 6}
# Two candidates exercise the search of the estimators that select their smoothing.
FAST_PARAMS |= {"n_knots": [2, 4], "bandwidth": [4, 2], "span": [0.8, 0.4], "max_rank": 30}


def build_estimator(name, **params):
    fast_params = {
        key: value for key, value in FAST_PARAMS.items() if key in ESTIMATOR_SPECS[name].parameters
    }
    return getattr(hetreg, name)(**fast_params | params)


MODELS = {name: build_estimator(name) for name in ESTIMATOR_SPECS} | {
    "ridge CQR": build_estimator("CQR", penalty=0.01),
    "weighted CQR": build_estimator("CQR", weighted=True),
    "split scaled": build_estimator("Conformal", method="split", conformity="scaled"),
    "cv+ quantile": build_estimator("Conformal", estimator=hetreg.QR(), conformity="quantile"),
}
for name, spec in ESTIMATOR_SPECS.items():
    if "n_quantiles" in spec.parameters and {"n_knots", "bandwidth", "span"} & {*spec.parameters}:
        MODELS[name].set_params(n_quantiles=3)


def parametrize_estimators(condition=lambda model: True):
    """Run a test on a fresh copy of every model that meets the condition."""
    names = [name for name, model in MODELS.items() if condition(model)]
    return pytest.mark.parametrize("model", names, indirect=True)


@pytest.fixture
def model(request):
    return clone(MODELS[request.param])


def has_interval(model):
    return get_spec(model).has_interval


def estimates_quantiles(model):
    spec = get_spec(model)
    if spec.is_wrapper:
        return model.estimator is not None and estimates_quantiles(model.estimator)
    return spec.targets_quantiles


def is_network(model):
    return "hidden" in model.get_params() or isinstance(model, hetreg.Bootstrap)


def make_data(n=120, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 2))
    return X, compute_true_mean(X) + 0.2 * (1.5 + X[:, 0]) * rng.normal(size=n)


def compute_true_mean(X):
    return 1 + 2 * X[:, 0] - X[:, 1]


X, y = make_data()
X_new, y_new = make_data(40, seed=1)


def predict_with_bounds(model, X):
    """Return the predictions and, if the model has intervals, the 80% bounds, as columns."""
    bounds = [model.predict_interval(X, 0.8)] if has_interval(model) else []
    return np.column_stack([model.predict(X), *bounds])


def compute_rmse(predictions):
    return np.sqrt(np.mean((predictions - compute_true_mean(X_new)) ** 2))


def test_registry_lists_every_public_estimator():
    estimators = {name for name in hetreg.PUBLIC_MODULES if hasattr(getattr(hetreg, name), "fit")}
    assert estimators - {"IntervalPipeline"} == set(ESTIMATOR_SPECS)


@parametrize_estimators()
def test_registry_parameters_match_constructor(model):
    assert set(model.get_params(deep=False)) == set(
        ESTIMATOR_SPECS[type(model).__name__].parameters
    )


@pytest.mark.parametrize("model", ESTIMATOR_SPECS, indirect=True)
def test_registry_capabilities_match_class(model):
    spec = get_spec(model)
    model.fit(X, y)
    try:
        model.predict_interval(X_new)
        model.predict_quantiles(X_new, [0.3])
    except ValueError:
        implements_interval = False
    else:
        implements_interval = True
    actual = {
        "is_wrapper": isinstance(model, Wrapper),
        "is_linear": hasattr(model, "coef_") and hasattr(model, "intercept_"),
        "is_single_network": isinstance(model, NetworkRegressor),
        "has_interval": implements_interval,
        "has_distribution": all(
            hasattr(model, name) for name in ("predict_cdf", "predict_density", "sample_y")
        ),
        "targets_quantiles": hasattr(model, "target_taus"),
        "accepts_noise_scale": has_fit_parameter(model, "noise_scale"),
        "accepts_groups": has_fit_parameter(model, "groups"),
        "accepts_time": has_fit_parameter(model, "time"),
    }
    assert actual == {name: value for name, value in vars(spec).items() if type(value) is bool}
    assert type(model).__module__ == spec.module


@parametrize_estimators()
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(model):
    expected_failures = {}
    if "random_state" in model.get_params():
        expected_failures["check_sample_weight_equivalence_on_dense_data"] = (
            "Folds, resamples and starts are drawn over distinct rows, so repeating rows is "
            "another random draw. The weight tests below check the semantics."
        )
    results = check_estimator(model, expected_failed_checks=expected_failures, on_fail=None)
    failures = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failures
    assert sum(result["status"] == "passed" for result in results) > 45


@parametrize_estimators()
def test_pipeline_and_grid_search(model):
    pipeline = make_pipeline(StandardScaler(), model)
    search = GridSearchCV(pipeline, {"standardscaler__with_mean": [True, False]}, cv=2)
    assert compute_rmse(search.fit(X, y).predict(X_new)) < 0.3  # the noise standard deviation
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


@parametrize_estimators(lambda model: get_spec(model).accepts_noise_scale)
def test_noise_scale_invariance_to_common_factor(model):
    h, new_h = 1.5 + X[:, 0], np.array([0.5, 1, 2])
    X_constant = np.zeros((3, 2))
    bounds, rescaled = (
        model.fit(X, y, noise_scale=c * h).predict_interval(X_constant, noise_scale=c * new_h)
        for c in (1, 1024)
    )
    assert_allclose(rescaled, bounds, rtol=1e-9)
    assert (np.diff(bounds[:, 1] - bounds[:, 0]) > 0).all()
    with pytest.raises(ValueError, match="noise_scale"):
        model.predict_interval(X_constant)
    with pytest.raises(ValueError, match="noise_scale"):
        model.fit(X, y, noise_scale=h - 1)


@parametrize_estimators()
def test_zero_weight_removes_row(model):
    is_retained = np.arange(len(y)) % 4 > 0
    weighted = predict_with_bounds(
        model.fit(np.where(is_retained[:, None], X, 1e6), y + 1e6 * ~is_retained, is_retained),
        X_new,
    )
    assert_allclose(
        weighted, predict_with_bounds(model.fit(X[is_retained], y[is_retained]), X_new), rtol=1e-9
    )


@parametrize_estimators()
def test_frequency_weights_shift_fit(model):
    """Each row appears with y and y + 1, and the fit follows the copy with the larger weight."""
    X_duplicated, y_shifted = (
        np.vstack([X, X]),
        np.append(compute_true_mean(X), compute_true_mean(X) + 1),
    )
    low, high = (
        model.fit(X_duplicated, y_shifted, np.repeat(weights, len(y))).predict(X_new)
        - compute_true_mean(X_new)
        for weights in ([9, 1], [1, 9])
    )
    assert low.mean() < 0.25
    assert high.mean() > 0.75


def has_classical_interval(model):
    return isinstance(model, StudentRegressor)


@parametrize_estimators()
def test_relative_weights_invariance_to_common_factor(model):
    weights = np.random.default_rng(0).uniform(500, 1500, len(y))
    predict = type(model).predict if has_classical_interval(model) else predict_with_bounds
    expected = predict(model.fit(X, y, weights), X_new)
    assert_array_equal(predict(model.fit(X, y, weights / 7e5), X_new), expected)


@parametrize_estimators(lambda model: not has_classical_interval(model))
def test_constant_relative_weights_equal_no_weights(model):
    actual = predict_with_bounds(model.fit(X, y, np.full(len(y), 0.1)), X_new)
    assert_array_equal(actual, predict_with_bounds(model.fit(X, y), X_new))


@parametrize_estimators(has_classical_interval)
def test_relative_weights_classical_interval_error(model):
    with pytest.raises(ValueError, match="noise_scale"):
        model.fit(X, y, np.full(len(y), 0.5)).predict_interval(X_new)


@parametrize_estimators()
@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_invariance_to_units_and_offsets(model, unit, offset):
    units, offsets = np.array([unit, 1]), np.array([offset, 0])
    expected = predict_with_bounds(model.fit(X, y), X_new)
    model.fit(X * units + offsets, y * unit + offset)
    converted = (predict_with_bounds(model, X_new * units + offsets) - offset) / unit
    if is_network(model):
        assert compute_rmse(converted[:, 0]) < compute_rmse(expected[:, 0]) + 0.03
        assert np.abs(converted - expected).mean() < 0.05
    else:
        assert_allclose(converted, expected, atol=1e-4)


@parametrize_estimators()
def test_redundant_columns(model):
    def add_redundant_columns(X):
        frame = pd.DataFrame(X, columns=["a", "b"])
        return frame.assign(constant=0.1, duplicate=frame.a, mix=frame.a - 3 * frame.b)

    with pytest.warns(UserWarning, match="'constant', 'duplicate', 'mix'"):
        model.fit(add_redundant_columns(X), y)
    predictions = predict_with_bounds(model, add_redundant_columns(X_new))
    assert np.isfinite(predictions).all()
    assert compute_rmse(predictions[:, 0]) < 0.25


def requires_residual_df(model):
    """Return whether the interval comes from the training residuals of a linear fit."""
    linear = hetreg.OLS | hetreg.WLS | hetreg.CQR
    return isinstance(model, linear | hetreg.LocalCQR | hetreg.SingleIndexCQR)


def make_wide_data(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(330, 40)), rng.normal(size=330)
    return X[:30], y[:30], X[30:], y[30:]


@parametrize_estimators(lambda model: requires_residual_df(model) or not has_interval(model))
def test_more_features_than_samples_interval_error(model):
    X_train, y_train, X_test, _ = make_wide_data(0)
    assert np.isfinite(model.fit(X_train, y_train).predict(X_test)).all()
    with pytest.raises(ValueError, match="drop columns" if has_interval(model) else "CQR"):
        model.predict_interval(X_test, 0.8)


@parametrize_estimators(lambda model: has_interval(model) and not requires_residual_df(model))
def test_more_features_than_samples_coverage(model):
    """Given 30 training rows, coverage has a standard deviation of 0.075, or 0.03 over 6 fits."""
    is_covered = []
    for seed in range(6):
        X_train, y_train, X_test, y_test = make_wide_data(seed)
        lower, upper = model.fit(X_train, y_train).predict_interval(X_test, 0.8).T
        is_covered.append((lower <= y_test) & (y_test <= upper))
    assert np.mean(is_covered) > 0.8 - 3 * 0.03


@parametrize_estimators()
def test_single_row_matches_batch(model):
    batch = predict_with_bounds(model.fit(X, y), X_new)
    assert_allclose(predict_with_bounds(model, X_new[7:8]), batch[7:8], rtol=1e-9)


@parametrize_estimators(has_interval)
def test_quantiles_ordered_under_extrapolation(model):
    model.fit(X, y)
    points = np.vstack([X_new, 30 * X_new, 1e6 * X_new[:5]])
    quantiles = model.predict_quantiles(points, np.linspace(0.04, 0.96, 47))
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()
    widths = np.hstack(
        [np.diff(model.predict_interval(points, level)) for level in (0.01, 0.6, 0.9)]
    )
    assert (widths >= 0).all()
    assert (widths[:, 2] >= widths[:, 1]).all()


@parametrize_estimators(lambda model: isinstance(model, hetreg.Conformal))
def test_extreme_level_conformal_error(model):
    with pytest.raises(ValueError, match="999 are needed"):
        model.fit(X, y).predict_interval(X_new, 0.999)


@parametrize_estimators(lambda model: has_interval(model) and type(model) is not hetreg.Conformal)
def test_extreme_level_widens_interval(model):
    model.fit(X, y)
    wide, wider = (np.diff(model.predict_interval(X_new, level)) for level in (0.999, 0.9999))
    assert (wider > wide).all()


@parametrize_estimators(has_interval)
def test_interval_coverage(model):
    """400 rows give a coverage with a standard deviation of 0.02, or 0.04 if 100 calibrate."""
    X_test, y_test = make_data(1000, seed=2)
    lower, upper = model.fit(*make_data(400, seed=3)).predict_interval(X_test, 0.8).T
    assert np.mean((lower <= y_test) & (y_test <= upper)) == pytest.approx(0.8, abs=0.08)


@parametrize_estimators(lambda model: not has_interval(model))
def test_single_quantile_interval_error(model):
    with pytest.raises(ValueError, match="CQR"):
        model.fit(X, y).predict_interval(X_new)


@parametrize_estimators(lambda model: "calibration_size" in model.get_params())
def test_minimum_calibration_size(model):
    model.set_params(method="split", calibration_size=18).fit(X, y)
    with pytest.raises(ValueError, match="19 are needed"):
        model.predict_interval(X_new, 0.95)
    assert np.isfinite(
        model.set_params(calibration_size=19).fit(X, y).predict_interval(X_new, 0.95)
    ).all()


@parametrize_estimators(has_interval)
def test_invalid_level(model):
    model.fit(X, y)
    for value in (0, 1, 90, np.nan):
        with pytest.raises(ValueError, match="level"):
            model.predict_interval(X_new, value)
        with pytest.raises(ValueError, match="taus"):
            model.predict_quantiles(X_new, [0.5, value])


@parametrize_estimators()
def test_invalid_parameter(model):
    for name in model.get_params(deep=False).keys() & PARAMETER_CONSTRAINTS.keys():
        for value in (0, 1, 90) if name == "tau" else ("nonsense",):
            with pytest.raises(ValueError, match=name):
                clone(model).set_params(**{name: value}).fit(X, y)


@parametrize_estimators()
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_input(model, value):
    X_corrupted = X.copy()
    X_corrupted[5, 1] = value
    with pytest.raises(ValueError, match=r"x1.*row 5"):
        model.fit(X_corrupted, y)
    with pytest.raises(ValueError, match=r"y contains.*row 5"):
        model.fit(X, X_corrupted[:, 1])
    with pytest.raises(ValueError, match="x1"):
        model.fit(X, y).predict(X_corrupted)


@parametrize_estimators()
def test_negative_weight(model):
    with pytest.raises(ValueError, match="sample_weight is negative"):
        model.fit(X, y, np.append(-1, np.ones(len(y) - 1)))


@parametrize_estimators()
def test_not_fitted_error(model):
    with pytest.raises(NotFittedError):
        model.predict_interval(X_new)


@parametrize_estimators()
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_column_vector_target(model):
    assert_array_equal(
        predict_with_bounds(model.fit(X, y[:, None]), X_new),
        predict_with_bounds(model.fit(X, y), X_new),
    )


@parametrize_estimators()
@pytest.mark.parametrize("value", [0, 7.3])
def test_constant_target(model, value):
    assert_allclose(
        predict_with_bounds(model.fit(X, np.full(len(y), value)), X_new), value, atol=1e-3
    )


@parametrize_estimators()
def test_tied_target(model):
    y_tied = np.where(X[:, 0] > 0.6, 5.0, 0.0)
    predictions = predict_with_bounds(model.fit(X.round(1), y_tied), X_new.round(1))
    assert np.abs(predictions).max() < 15
    assert np.abs(predictions[:, 0] - 5 * (X_new[:, 0] > 0.6)).mean() < 2


@parametrize_estimators(estimates_quantiles)
@pytest.mark.parametrize("size", [1e3, 1e30])
def test_quantile_fit_with_outliers(model, size):
    X, y = make_data(400)
    clean = model.fit(X, y).predict(X_new)
    y[:4] += size * np.array([1, 1, 1, -1])
    assert np.abs(model.fit(X, y).predict(X_new) - clean).mean() < 0.05


@parametrize_estimators(lambda model: "max_iter" in model.get_params())
def test_max_iter_warning(model):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.set_params(max_iter=2).fit(X, y)


@parametrize_estimators(lambda model: "n_jobs" in model.get_params())
def test_n_jobs_invariance(model):
    expected = predict_with_bounds(model.fit(X, y), X_new)
    assert_array_equal(predict_with_bounds(model.set_params(n_jobs=2).fit(X, y), X_new), expected)


@parametrize_estimators()
def test_data_frame_with_text_and_missing_values(model):
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(kind=["up", "down"] * 60)
    frame.loc[::15, "b"] = np.nan
    y_shifted = y + 2 * (frame.kind == "up")
    predictions = predict_with_bounds(model.fit(frame, y_shifted), frame)
    assert np.abs(predictions[:, 0] - y_shifted).mean() < 0.45
    assert_array_equal(
        predict_with_bounds(model, frame[["kind", "b", "a"]].assign(extra=1)), predictions
    )
    with pytest.raises(ValueError, match="'b'"):
        model.predict(frame.drop(columns="b"))


@parametrize_estimators()
def test_polars_and_arrow_frames_equal_pandas(model):
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(kind=["up", "down", None] * 40)
    frame.loc[::15, "b"] = np.nan
    expected = predict_with_bounds(model.fit(frame, y), frame)
    reordered = frame[["kind", "b", "a"]]
    model.fit(pl.from_pandas(frame), pl.Series(y))
    for X_test in (pa.table(reordered), pl.from_pandas(reordered).lazy(), reordered):
        assert_array_equal(predict_with_bounds(model, X_test), expected)


@parametrize_estimators()
def test_index_in_another_order(model):
    frame, reordered = pd.DataFrame(X), pd.Series(np.abs(y)).sort_values()
    for name in ("y", "sample_weight", "noise_scale", "groups"):
        if has_fit_parameter(model, name):
            with pytest.raises(ValueError, match=f"index of {name} has the labels of X"):
                model.fit(frame, **{"y": y, name: reordered})


@parametrize_estimators()
def test_masked_values_are_missing(model):
    mask = np.zeros(X.shape, dtype=bool)
    mask[5, 1] = True
    with pytest.raises(ValueError, match=r"x1.*masked.*row 5"):
        model.fit(np.ma.array(X, mask=mask), y)
    with pytest.raises(ValueError, match=r"y contains.*masked.*row 5"):
        model.fit(X, np.ma.array(y, mask=mask[:, 1]))
    frame = pd.DataFrame(X)
    model.fit(frame, y)
    assert_array_equal(model.predict(np.ma.array(X, mask=mask)), model.predict(frame.mask(mask)))


@parametrize_estimators(lambda model: "random_state" in model.get_params(deep=False))
def test_random_state_instance(model):
    first, second = (
        predict_with_bounds(model.set_params(random_state=random_state).fit(X, y), X_new)
        for random_state in (np.random.RandomState(3), np.random.RandomState(3))
    )
    assert_array_equal(first, second)


@parametrize_estimators()
def test_summary_ranks_columns(model):
    with pytest.raises(NotFittedError):
        model.summary()
    summary = model.fit(pd.DataFrame(X[:, ::-1], columns=["weak", "strong"]), y).summary()
    (ranking,) = (lines for name, lines in summary.sections.items() if "important" in name)
    assert list(ranking) == ["strong", "weak"]
    assert str(summary).startswith(type(model).__name__)


@parametrize_estimators()
def test_save_and_pickle_round_trip(model, tmp_path):
    predictions = predict_with_bounds(model.fit(X, y), X_new)
    hetreg.save(model, tmp_path / "model")
    assert_array_equal(predict_with_bounds(hetreg.load(tmp_path / "model"), X_new), predictions)
    assert_array_equal(predict_with_bounds(pickle.loads(pickle.dumps(model)), X_new), predictions)
