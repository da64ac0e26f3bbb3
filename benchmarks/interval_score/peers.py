"""Untuned, single-threaded peers. Each fits (X, y) and returns intervals for `X_test`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor
from ngboost import NGBRegressor
from quantile_forest import RandomForestQuantileRegressor
from sklearn.model_selection import KFold, train_test_split

from benchmarks.interval_score.evaluation import LEVEL
from benchmarks.interval_score.quantile_peers import predict_lightgbm_scaled
from hetreg import OLS
from hetreg.utils.typing import Float64Array

TAUS = [0.05, 0.95]


def _build_lightgbm(tau: float = 0.5, n_jobs: int = 1) -> Any:
    return LGBMRegressor(
        objective="quantile",
        alpha=tau,
        n_estimators=200,
        num_leaves=8,
        learning_rate=0.05,
        n_jobs=n_jobs,
        verbose=-1,
    )


def _cross_calibrate(
    fit_fold: Callable[[Float64Array, Float64Array], Callable[[Float64Array], Float64Array]],
    X: Float64Array,
    y: Float64Array,
    X_test: Float64Array,
) -> Float64Array:
    """Return the mean intervals of five folds, widened by the conformal quantile of the scores."""
    scores, intervals = np.empty(len(y)), []
    for train_indices, validation_indices in KFold(5, shuffle=True, random_state=0).split(X):
        predict = fit_fold(X[train_indices], y[train_indices])
        lower, upper = predict(X[validation_indices]).T
        scores[validation_indices] = np.maximum(
            lower - y[validation_indices], y[validation_indices] - upper
        )
        intervals.append(predict(X_test))
    margin = np.sort(scores)[int(np.ceil((len(y) + 1) * LEVEL)) - 1]
    return np.sort(np.mean(intervals, axis=0) + np.array([-margin, margin]))


def fit_predict_ols(X: Float64Array, y: Float64Array, X_test: Float64Array) -> Float64Array:
    return OLS().fit(X, y).predict_interval(X_test, LEVEL)


def fit_predict_lightgbm_mapie(
    X: Float64Array, y: Float64Array, X_test: Float64Array, n_jobs: int = 1
) -> Float64Array:
    n_calibration = max(len(y) // 4, 21)  # MAPIE requires more than 20 samples at 90%
    X, X_calibration, y, y_calibration = train_test_split(
        X, y, test_size=n_calibration, random_state=0
    )
    model = ConformalizedQuantileRegressor(_build_lightgbm(n_jobs=n_jobs), confidence_level=LEVEL)
    model.fit(X, y).conformalize(X_calibration, y_calibration)
    return np.sort(model.predict_interval(X_test, symmetric_correction=True)[1][:, :, 0])


def fit_predict_lightgbm_cross(
    X: Float64Array, y: Float64Array, X_test: Float64Array
) -> Float64Array:
    def fit_fold(X: Float64Array, y: Float64Array) -> Callable[[Float64Array], Float64Array]:
        models = [_build_lightgbm(tau).fit(X, y) for tau in TAUS]
        return lambda X_predict: np.column_stack([model.predict(X_predict) for model in models])

    return _cross_calibrate(fit_fold, X, y, X_test)


def fit_predict_lightgbm_scaled(
    X: Float64Array, y: Float64Array, X_test: Float64Array
) -> Float64Array:
    return predict_lightgbm_scaled(pd.DataFrame(X), y, pd.DataFrame(X_test), np.array(TAUS))


def fit_predict_catboost_cross(
    X: Float64Array, y: Float64Array, X_test: Float64Array
) -> Float64Array:
    def fit_fold(X: Float64Array, y: Float64Array) -> Callable[[Float64Array], Float64Array]:
        model = CatBoostRegressor(
            loss_function=f"MultiQuantile:alpha={TAUS[0]},0.5,{TAUS[1]}",
            iterations=400,
            depth=4,
            learning_rate=0.05,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        ).fit(X, y)
        return lambda X_predict: model.predict(X_predict, thread_count=1)[:, [0, 2]]

    return _cross_calibrate(fit_fold, X, y, X_test)


def fit_predict_forest(X: Float64Array, y: Float64Array, X_test: Float64Array) -> Float64Array:
    model = RandomForestQuantileRegressor(
        200, min_samples_leaf=5, max_samples_leaf=None, max_features=0.5, random_state=0
    )
    return model.fit(X, y).predict(X_test, quantiles=TAUS)


def fit_predict_ngboost(X: Float64Array, y: Float64Array, X_test: Float64Array) -> Float64Array:
    model = NGBRegressor(n_estimators=300, verbose=False, random_state=0).fit(X, y)
    return np.column_stack(model.pred_dist(X_test).dist.interval(LEVEL))


PEERS = {
    "ols": fit_predict_ols,
    "lightgbm_mapie": fit_predict_lightgbm_mapie,
    "lightgbm_cross": fit_predict_lightgbm_cross,
    "lightgbm_scaled": fit_predict_lightgbm_scaled,
    "catboost_cross": fit_predict_catboost_cross,
    "forest": fit_predict_forest,
    "ngboost": fit_predict_ngboost,
}
