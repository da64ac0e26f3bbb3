"""The base class of the wrappers, which pass X unencoded to clones of an estimator."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from hetreg.features import Encoder
from hetreg.features.column_types import NUMERIC_DTYPES, convert_to_numbers, infer_column_type
from hetreg.models import validation
from hetreg.models.base import Regressor
from hetreg.models.profile import TrainingProfile
from hetreg.models.validation import TrainingData
from hetreg.utils.labels import find_columns, normalize_label
from hetreg.utils.typing import Float64Array
from hetreg.wrappers.routing import find_fit_keyword, is_search

FeatureMatrix = Any  # a pandas data frame, an array of any dtype, or a CSR matrix


@dataclass(frozen=True)
class RawTrainingData(TrainingData):
    """Training rows whose features are not encoded."""

    X: FeatureMatrix

    def fit_clone(self, estimator: Any) -> Any:
        """Fit a clone of `estimator`. Rows are repeated if it does not accept `sample_weight`."""
        data = self
        fit_params: dict[str, Any] = {}
        if (self.sample_weight != 1).any():
            keyword = find_fit_keyword(estimator, "sample_weight")
            # Unlike a keyword for the final step, repeated rows also weight the transformers.
            is_plain_pipeline = type(estimator) is Pipeline and keyword != "sample_weight"
            if keyword is None or (is_plain_pipeline and self.has_integer_weights):
                data = self.repeat_rows()
            else:
                fit_params[keyword] = self.sample_weight
        if data.groups is not None and (keyword := find_fit_keyword(estimator, "groups")):
            fit_params[keyword] = data.groups
        model = clone(estimator)
        model.fit(data.X, data.y, **fit_params)
        return model


class Wrapper(Regressor):
    """A subclass implements `_fit_raw` instead of `_fit`, and receives unencoded features."""

    estimator: Any
    n_jobs: int | None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the estimator and calibrate its intervals.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. A data frame is passed to the estimator unencoded.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            Integer weights count rows: 0 removes a row and 2 repeats it. Other weights are
            relative, so a common factor has no effect.
        groups : array-like of shape (n_samples,), default=None
            Group labels. The rows of a group are held out together.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._reset_on_error():
            self._fit_raw(self._validate_raw_data(X, y, sample_weight, groups))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if not _is_builtin(self.estimator):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    @property
    def target_taus(self) -> Float64Array:
        """The `target_taus` of the wrapped estimator. Undefined if it estimates the mean."""
        return self.estimator.target_taus

    def _clip_to_bounds(self, quantiles: Float64Array) -> Float64Array:
        """Clip to the estimator's `lower` and `upper`, which contain every target."""
        return quantiles.clip(*_get_declared_bounds(self.estimator))

    def _fit_raw(self, data: RawTrainingData) -> None:
        raise NotImplementedError

    def _validate_raw_data(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> RawTrainingData:
        """Begin a fit, and remove the rows of weight zero."""
        features = self._begin_fit(X)
        validation.check_index_order(X, y=y, sample_weight=sample_weight, groups=groups)
        data = RawTrainingData.from_inputs(features, y, sample_weight, groups=groups)
        data = data.drop_zero_weights()
        if not _is_builtin(self.estimator):
            return data
        if isinstance(features, pd.DataFrame):
            data = replace(data, X=_fix_column_types(data.X))
        else:  # an error from a fold's model would give the row's index within the fold
            validation.check_finite_columns(features, self._get_design_names())
        self._profile_ = TrainingProfile.fit(data.X, data.sample_weight)
        return data

    def _get_fitted_estimator(self) -> Any:
        """Return the fitted clone of `estimator` that `summary` describes."""
        raise NotImplementedError

    def _describe_fit(self) -> dict[str, str]:
        model = self._get_fitted_estimator()
        lines = model._describe_fit() if isinstance(model, Regressor) else {}
        return {f"{label} ({type(model).__name__})": text for label, text in lines.items()}

    def _get_encoder(self) -> Encoder | None:
        model = self._get_fitted_estimator()
        return model._get_encoder() if isinstance(model, Regressor) else None

    def _validate_features(self, X: ArrayLike) -> FeatureMatrix:
        """Return X with indexable rows. A third-party estimator validates the values itself."""
        if _is_builtin(self.estimator):
            return super()._validate_features(X)
        features = validation.convert_features(X)
        if sparse.issparse(features):
            return features.tocsr()
        if isinstance(features, pd.DataFrame | np.ndarray):
            return features
        array = np.asarray(features, dtype=object)  # keeps the numbers in a list that has text
        is_numeric = pd.api.types.infer_dtype(array.ravel()) in NUMERIC_DTYPES - {"decimal"}
        return np.asarray(features) if is_numeric else array

    def _transform_features(self, X: ArrayLike) -> FeatureMatrix:
        """Return new rows in the format of the training rows, with columns matched by name."""
        self._check_is_fitted()
        features = self._validate_features(X)
        if not hasattr(self, "feature_names_in_"):
            if _is_builtin(self.estimator):
                return super()._transform_features(features)
            return features.to_numpy() if isinstance(features, pd.DataFrame) else features
        if isinstance(features, pd.DataFrame):
            return self._select_columns(features)
        self._check_feature_count(features)
        return pd.DataFrame(features, columns=self.feature_names_in_).infer_objects()

    def _select_columns(self, X: pd.DataFrame) -> pd.DataFrame:
        names = list(self.feature_names_in_)
        input_names = [str(label) for label in X.columns]
        if input_names == names:
            return X
        selected = X.iloc[:, find_columns(names, input_names)]
        # Third-party estimators require the exact training labels, including integer labels.
        pairs = zip(selected.columns, names, strict=True)
        labels = [label if str(label) == name else name for label, name in pairs]
        return selected.set_axis(labels, axis=1)


def _is_builtin(estimator: Any) -> bool:
    """Return whether X reaches a hetreg model untransformed. None is a default hetreg model."""
    if isinstance(estimator, Wrapper) or is_search(estimator):
        return _is_builtin(estimator.estimator)
    return estimator is None or isinstance(estimator, Regressor)


def _fix_column_types(frame: pd.DataFrame) -> pd.DataFrame:
    """Cast text and object columns to dtypes from which every fold infers the same column type."""
    frame = frame.copy(deep=False)
    for index, dtype in enumerate(frame.dtypes.tolist()):
        if not pd.api.types.is_string_dtype(dtype):  # true for the object dtype too
            continue
        column = frame.iloc[:, index]
        match infer_column_type(column):
            case "text":
                frame.isetitem(index, convert_to_categorical(column))
            case "number":
                frame.isetitem(index, convert_to_numbers(column))
            case "date":
                frame.isetitem(index, _convert_to_dates(column))
    return frame


def _convert_to_dates(column: pd.Series) -> pd.Series:
    dates = column.infer_objects()
    if dates.dtype != object:
        return dates
    # Date objects, or timestamps in several time zones
    return pd.to_datetime(dates, utc=True).dt.tz_localize(None)


def convert_to_categorical(column: pd.Series) -> pd.Categorical:
    """Return `column` with its categories in the order that the encoder gives to text labels."""
    labels = sorted(column.dropna().unique(), key=normalize_label)
    labels.sort(key=lambda label: normalize_label(label) == "")
    return pd.Categorical(column, pd.Index(labels, dtype=object))


def _get_declared_bounds(estimator: Any) -> tuple[float, float]:
    """Return the `lower` and `upper` parameters, or ∓∞. Inferred bounds may fail on new rows."""
    if isinstance(estimator, Pipeline):
        return _get_declared_bounds(estimator[-1])
    if isinstance(estimator, Wrapper | FrozenEstimator):
        return _get_declared_bounds(estimator.estimator)
    params = vars(estimator) if isinstance(estimator, Regressor) else {}
    lower, upper = params.get("lower"), params.get("upper")
    return -np.inf if lower is None else float(lower), np.inf if upper is None else float(upper)


def clone_with_seeds(estimator: Any, rng: np.random.Generator, overwrite: bool = False) -> Any:
    """Clone `estimator` and draw each unset `random_state` from `rng`; with `overwrite`, all."""
    seeds = {
        name: int(rng.integers(2**31))
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and (overwrite or value is None)
    }
    model = clone(estimator)
    model.set_params(**seeds)  # FrozenEstimator.set_params returns None
    return model


def predict_finite(model: Any, X: FeatureMatrix) -> Float64Array:
    """Return the predictions of `model` as a vector, and raise if any is not finite."""
    predictions = np.asarray(model.predict(X), dtype=np.float64).reshape(X.shape[0])
    if not np.isfinite(predictions).all():
        raise ValueError(f"{type(model).__name__} predicted NaN or infinity: its fit has diverged")
    return predictions
