"""The strongest peers, on data frames. Each fits (X, y) and returns quantiles for `X_test`."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor, early_stopping
from quantile_forest import ExtraTreesQuantileRegressor
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from hetreg import HetCQRNN
from hetreg.utils.typing import Float64Array

FOLDS = KFold(5, shuffle=True, random_state=0)
LARGE_SAMPLE_COUNT = 5000
MAX_ONE_HOT_LEVELS = 10


def predict_hetcqrnn(
    X: pd.DataFrame, y: Float64Array, X_test: pd.DataFrame, taus: Float64Array
) -> Float64Array:
    return HetCQRNN(random_state=0).fit(X, y).predict_quantiles(X_test, taus)


def _type_columns(X: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """Return numbers, calendar fields for dates, and the categories of `training` for text."""
    columns: list[Any] = []
    for name, values in X.items():
        if values.dtype.kind == "M":
            days = (values - training[name].min()) / pd.Timedelta(days=1)
            columns += [days, values.dt.hour, values.dt.dayofweek, values.dt.dayofyear]
        elif values.dtype.kind in "biuf":
            columns.append(values.astype(float))
        else:
            labels = pd.Index(training[name].dropna().unique())
            codes = labels.get_indexer(values)
            columns.append(pd.Categorical.from_codes(codes, range(len(labels))))
    return pd.DataFrame({f"x{index}": column for index, column in enumerate(columns)}, X.index)


def _encode_numerically(
    X: pd.DataFrame, y: Float64Array, X_test: pd.DataFrame
) -> tuple[Float64Array, Float64Array]:
    """Impute medians, and encode text by indicators or by cross-fitted target means."""
    X, X_test = _type_columns(X, X), _type_columns(X_test, X)
    level_counts = X.select_dtypes("category").nunique()
    is_one_hot = level_counts <= MAX_ONE_HOT_LEVELS
    encoder = make_column_transformer(
        (
            OneHotEncoder(drop="if_binary", sparse_output=False, handle_unknown="ignore"),
            list(level_counts.index[is_one_hot]),
        ),
        (TargetEncoder(target_type="continuous", cv=FOLDS), list(level_counts.index[~is_one_hot])),
        remainder=SimpleImputer(strategy="median", add_indicator=True),
    )
    return encoder.fit_transform(X, y), encoder.transform(X_test)


def _boost_out_of_fold(
    X: pd.DataFrame, y: Float64Array, X_test: pd.DataFrame, **params: Any
) -> tuple[Float64Array, Float64Array]:
    """Return the out-of-fold and the mean test predictions of five early-stopped models."""
    params = {"n_jobs": 1, "subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.7} | params
    out_of_fold, test_predictions = np.empty(len(y)), []
    for train, held_out in FOLDS.split(X):
        model = LGBMRegressor(n_estimators=1000, learning_rate=0.06, verbose=-1, **params).fit(
            X.iloc[train],
            y[train],
            eval_set=[(X.iloc[held_out], y[held_out])],
            callbacks=[early_stopping(30, verbose=False)],
        )
        out_of_fold[held_out] = model.predict(X.iloc[held_out])
        test_predictions.append(model.predict(X_test))
    return out_of_fold, np.mean(test_predictions, axis=0)


def predict_lightgbm_scaled(
    X: pd.DataFrame, y: Float64Array, X_test: pd.DataFrame, taus: Float64Array
) -> Float64Array:
    """Boost the mean and the absolute residual, and add quantiles of the scaled residuals."""
    X, X_test = _type_columns(X, X), _type_columns(X_test, X)
    leaf_size = min(max(len(y) // 60, 3), 20)
    n_leaves = 63 if len(y) > LARGE_SAMPLE_COUNT else 20
    location, test_location = _boost_out_of_fold(
        X, y, X_test, num_leaves=n_leaves, min_child_samples=leaf_size
    )
    residuals = y - location
    scale, test_scale = _boost_out_of_fold(
        X.assign(location=location),
        np.abs(residuals) + np.abs(residuals).mean() / 1000,
        X_test.assign(location=test_location),
        objective="gamma",
        num_leaves=8,
        min_child_samples=2 * leaf_size,
    )
    return test_location[:, None] + np.outer(test_scale, np.quantile(residuals / scale, taus))


def predict_extra_trees(
    X: pd.DataFrame, y: Float64Array, X_test: pd.DataFrame, taus: Float64Array
) -> Float64Array:
    design, test_design = _encode_numerically(X, y, X_test)
    model = ExtraTreesQuantileRegressor(150, min_samples_leaf=3, max_features=0.7, random_state=0)
    return model.fit(design, y).predict(test_design, quantiles=taus.tolist())


def predict_realmlp(
    X: pd.DataFrame, y: Float64Array, X_test: pd.DataFrame, taus: Float64Array
) -> Float64Array:
    """Fit one RealMLP with its tuned defaults to the check loss, with half the epochs if large."""
    from pytabkit import RealMLP_TD_Regressor  # importing torch takes seconds

    design, test_design = _encode_numerically(X, y, X_test)
    metric = "multi_pinball({})".format(",".join(map(str, taus.round(4))))
    model = RealMLP_TD_Regressor(
        train_metric_name=metric,
        val_metric_name=metric,
        n_epochs=128 if len(y) > LARGE_SAMPLE_COUNT else 256,
        device="cpu",
        n_threads=1,
        random_state=0,
    )
    return np.sort(model.fit(design, y).predict(test_design).reshape(-1, len(taus)))


def predict_qgam(
    X: pd.DataFrame, y: Float64Array, X_test: pd.DataFrame, taus: Float64Array
) -> Float64Array:
    """Fit R's qgam, with a spline of each numeric column in the location and in the scale."""
    with TemporaryDirectory() as directory:
        _type_columns(X, X).assign(y=y).to_csv(Path(directory, "train.csv"), index=False)
        _type_columns(X_test, X).to_csv(Path(directory, "test.csv"), index=False)
        command = ["Rscript", str(Path(__file__).with_name("qgam.R")), *map(str, taus)]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
        return np.sort(pd.read_csv(Path(directory, "quantiles.csv")).to_numpy())
