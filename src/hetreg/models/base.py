"""The base class of all estimators: input validation, and intervals from quantiles."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from numbers import Real
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from hetreg.calibration.folds import assign_folds
from hetreg.features import Encoder
from hetreg.features.target_encoding import TargetEncoder
from hetreg.models import validation
from hetreg.models.profile import TrainingProfile
from hetreg.models.summary import COLUMNS, ModelSummary, describe_columns, rank_columns
from hetreg.models.validation import TrainingData
from hetreg.registry import get_spec
from hetreg.stats.basis import OrthonormalBasis
from hetreg.utils.formatting import format_list
from hetreg.utils.param_validation import validate_parameter
from hetreg.utils.typing import Float64Array, Int64Array

N_ENCODING_FOLDS = 10
MAX_PREDICTION_CELLS = 16_000_000  # of the design matrix of one chunk of a data frame

# Numeric fitted attributes that `summary` shows for every estimator that has them
SUMMARY_ATTRIBUTES = {
    "sigma_": "Residual standard deviation",
    "df_residual_": "Residual degrees of freedom",
    "df_": "Effective parameters",
    "hidden_": "Hidden units",
    "n_knots_": "Knots",
    "bandwidth_": "Bandwidth",
    "span_": "Span",
    "degree_": "Degree",
    "penalty_": "Penalty",
    "lower_": "Lower bound",
    "upper_": "Upper bound",
}


class RedundantColumnsWarning(UserWarning):
    """Some columns of X are constant or linear combinations of other columns."""


class Regressor(RegressorMixin, BaseEstimator):
    """Base class of the estimators.

    A subclass implements `_fit`, `_predict` and `_quantiles`, which receive validated float64
    arrays. Fitted attributes end in an underscore and contain only arrays, built-in values and the
    classes in `hetreg.store.schema`, so that a model file can store them.
    """

    _encodes_levels: ClassVar[bool] = False
    """Whether `_fit` and `_predict` receive level indices, instead of their effects."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. A data frame may contain text, dates and missing values.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            Integer weights count rows: 0 removes a row and 2 repeats it. Other weights are
            relative, so a common factor has no effect.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._reset_on_error():
            self._fit(self._validate_training_data(X, y, sample_weight))
        return self

    def predict(self, X: ArrayLike) -> Float64Array:
        """Return the point predictions.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. Data frame columns are matched by name.

        Returns
        -------
        predictions : ndarray of shape (n_samples,)
            The estimated mean, or the average of the quantiles at `target_taus` if it is defined.
        """
        return np.concatenate([self._predict(design) for design in self._transform_chunks(X)])

    def predict_quantiles(self, X: ArrayLike, taus: ArrayLike) -> Float64Array:
        """Return quantiles of the target at new rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. Data frame columns are matched by name.
        taus : array-like of shape (n_taus,)
            The quantile levels, in (0, 1).

        Returns
        -------
        quantiles : ndarray of shape (n_samples, n_taus)
            The quantiles, non-decreasing in tau.
        """
        taus = validation.check_probabilities(taus, "taus")
        designs = self._transform_chunks(X)
        return np.concatenate([self._quantiles(design, taus) for design in designs])

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Float64Array:
        """Return central prediction intervals for the target at new rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. Data frame columns are matched by name.
        level : float, default=0.9
            The nominal coverage, in (0, 1).

        Returns
        -------
        intervals : ndarray of shape (n_samples, 2)
            The lower and upper bounds.
        """
        return self.predict_quantiles(X, get_central_taus(level))

    def summary(self) -> ModelSummary:
        """Describe the fit, its automatic choices, its main columns and how each was read.

        Returns
        -------
        summary : ModelSummary
            It prints as text and displays as HTML in a notebook. `sections` holds its entries.
        """
        self._check_is_fitted()
        spec, profile = get_spec(self), self._profile_
        overview = {"Estimator": " ".join(repr(self).split())}
        identifiers, ranking = [], {}
        if profile is not None:
            overview["Training rows"] = f"{profile.n_samples:,}"
            identifiers = profile.identifiers
            ranking = rank_columns(self.predict, profile, getattr(self, "feature_names_in_", None))
        overview["Input columns"] = f"{self.n_features_in_:,}"
        if identifiers:
            overview["Identifiers"] = (
                f"{format_list(identifiers)}: unique in each row, and unlikely to predict new rows"
            )
        sections = {
            "Model": overview,
            "Fit": self._describe_fit(),
            "Most important columns (mean change in the prediction when permuted)": ranking,
            COLUMNS: describe_columns(self._get_encoder(), identifiers),
        }
        title = type(self).__name__ + ("" if spec is None else f": {spec.label}")
        return ModelSummary(title, {name: lines for name, lines in sections.items() if lines})

    def _describe_fit(self) -> dict[str, str]:
        """Return the label and text of each line in the "Fit" section of `summary`.

        A subclass adds its scores and automatic choices to the result of `super()._describe_fit()`.
        """
        attributes = vars(self)
        lines = {
            label: f"{attributes[name]:.4g}"
            for name, label in SUMMARY_ATTRIBUTES.items()
            if isinstance(attributes.get(name), Real) and np.isfinite(attributes[name])
        }
        if redundant_columns := attributes.get("redundant_columns_"):
            lines["Redundant columns"] = format_list(redundant_columns)
        return lines

    def _get_encoder(self) -> Encoder | None:
        return self.encoder_

    def _fit(self, data: TrainingData) -> None:
        raise NotImplementedError

    def _predict(self, X: Float64Array) -> Float64Array:
        raise NotImplementedError

    def _quantiles(self, X: Float64Array, taus: Float64Array) -> Float64Array:
        raise NotImplementedError

    @classmethod
    @cache  # every get_params would inspect the signature, which is 5% of a small fit
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()

    def _validate_parameters(self) -> SimpleNamespace:
        """Return the constructor parameters, validated and converted to built-in types."""
        return SimpleNamespace(
            **{name: self._validate_parameter(name) for name in self._get_param_names()}
        )

    def _validate_parameter(self, name: str) -> Any:
        return validate_parameter(name, getattr(self, name))

    @contextmanager
    def _reset_on_error(self) -> Iterator[None]:
        """Clear the fitted attributes on an exception, so that no partial fit can be used."""
        try:
            yield
        except BaseException:
            self._clear_state()
            raise

    def _clear_state(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _begin_fit(self, X: ArrayLike) -> Any:
        """Clear the previous fit and record the columns. Return the validated X."""
        self._clear_state()
        features = self._validate_features(X)
        self.n_features_in_: int = features.shape[1] if features.ndim > 1 else 1
        self.encoder_: Encoder | None = None
        self._profile_: TrainingProfile | None = None
        if isinstance(features, pd.DataFrame):
            names = [str(name) for name in features.columns]
            self.feature_names_in_ = np.array(names, dtype=object)
        return features

    def _validate_features(self, X: ArrayLike) -> Any:
        """Return X as a pandas data frame or a float64 matrix. All features enter here."""
        features = validation.convert_features(X)
        return features if isinstance(features, pd.DataFrame) else validation.check_matrix(features)

    def _validate_training_data(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        noise_scale: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> TrainingData:
        """Begin a fit, fit the encoder to a data frame, and remove the rows of weight zero."""
        features = self._begin_fit(X)
        validation.check_index_order(
            X, y=y, sample_weight=sample_weight, noise_scale=noise_scale, groups=groups
        )
        data = TrainingData.from_inputs(features, y, sample_weight, noise_scale, groups)
        if isinstance(features, pd.DataFrame):
            self.encoder_ = self._fit_encoder(features, data)
        design = self._transform_features(features)
        self._profile_ = self._fit_profile(features, data)
        data = replace(data, X=design).drop_zero_weights()
        if self._encodes_levels or self.encoder_ is None or not self.encoder_.level_columns:
            return data
        columns = [self.encoder_.sources[column] for column in self.encoder_.level_columns]
        warnings.warn(
            f"The indicators of {format_list(columns)} would need too much memory for "
            f"{len(data):,} rows, so the less frequent categories are encoded by their effects",
            stacklevel=3,
        )
        rng = np.random.default_rng(0)
        return replace(data, X=self._fit_target_encoder(data, N_ENCODING_FOLDS, rng))

    def _fit_encoder(self, frame: pd.DataFrame, data: TrainingData) -> Encoder:
        return Encoder.fit(frame, data.sample_weight)

    def _get_indicator_levels(self) -> dict[int, Int64Array]:
        """Map each design column of level indices to its levels that also have an indicator."""
        if self.encoder_ is None:
            return {}
        encoders = self.encoder_.categorical_encoders.values()
        levels = (e.indicator_levels for e in encoders if e.indicator_levels is not None)
        return dict(zip(self.encoder_.level_columns, levels, strict=True))

    def _fit_target_encoder(
        self, data: TrainingData, n_folds: int, rng: np.random.Generator
    ) -> Float64Array:
        """Return the features with cross-fitted effects in place of the level indices."""
        self.target_encoder_: TargetEncoder | None = None
        if self.encoder_ is None or not self.encoder_.level_columns:
            return data.X
        folds = assign_folds(len(data), n_folds, rng, data.groups)
        columns, sources = self.encoder_.level_columns, self.encoder_.sources
        encoded_sources = {sources[column] for column in columns}
        covariates = [i for i, source in enumerate(sources) if source not in encoded_sources]
        indicator_levels = list(self._get_indicator_levels().values())
        self.target_encoder_, X = TargetEncoder.fit_transform(
            data.X, data.y, data.sample_weight, columns, covariates, folds, indicator_levels
        )
        return X

    def _fit_profile(self, features: Any, data: TrainingData) -> TrainingProfile | None:
        return TrainingProfile.fit(features, data.sample_weight)

    def _check_is_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first")

    def _transform_features(self, X: ArrayLike) -> Float64Array:
        """Return the design matrix of new rows. Data frame columns are matched by name."""
        self._check_is_fitted()
        features = self._validate_features(X)
        if self.encoder_ is not None and isinstance(features, pd.DataFrame):
            design = self.encoder_.transform(features)
        else:
            design = validation.check_matrix(features)
            self._check_feature_count(design)
            if self.encoder_ is not None:
                frame = pd.DataFrame(design, columns=self.feature_names_in_)
                design = self.encoder_.transform(frame)
        validation.check_finite_columns(design, self._get_design_names())
        target_encoder = None if self._encodes_levels else vars(self).get("target_encoder_")
        return design if target_encoder is None else target_encoder.transform(design)

    def _transform_chunks(self, X: ArrayLike) -> Iterator[Float64Array]:
        """Yield the design matrix in chunks of rows, since indicators can multiply its size."""
        self._check_is_fitted()
        X = validation.convert_features(X)
        n_rows = MAX_PREDICTION_CELLS // len(self.encoder_.names) if self.encoder_ else np.inf
        if not isinstance(X, pd.DataFrame) or len(X) <= n_rows:
            yield self._transform_features(X)
            return
        for start in range(0, len(X), int(n_rows)):
            try:
                design = self._transform_features(X.iloc[start : start + n_rows])
            except ValueError as error:
                raise ValueError(f"In X.iloc[{start}:]: {error}") from error
            yield design

    def _check_feature_count(self, X: np.ndarray) -> None:
        if X.shape[-1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[-1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )

    def _get_design_names(self) -> list[str]:
        """Return the column names of the design matrix."""
        if self.encoder_ is not None:
            return self.encoder_.names
        return [f"x{column}" for column in range(self.n_features_in_)]

    def _record_redundant_columns(self, basis: OrthonormalBasis) -> None:
        names = self._get_design_names()
        self.redundant_columns_ = [names[column] for column in basis.redundant]
        # Warn only about input columns: the caller cannot remove the encoder's indicator columns.
        input_names = getattr(self, "feature_names_in_", names)
        if user_columns := [name for name in self.redundant_columns_ if name in input_names]:
            warnings.warn(
                "These columns are constant or linear combinations of earlier columns, so they "
                f"do not contribute to the fit: {format_list(user_columns)}",
                RedundantColumnsWarning,
                stacklevel=4,
            )


def check_level(level: float) -> float:
    """Return `level` as a float in (0, 1)."""
    levels = validation.check_probabilities(level, "level")
    if len(levels) != 1:
        raise ValueError(f"level must be one number, such as 0.9; got {level!r}")
    return float(levels[0])


def get_central_taus(level: float) -> Float64Array:
    """Return the two quantile levels that bound the central interval at `level`."""
    level = check_level(level)
    return np.array([(1 - level) / 2, (1 + level) / 2])
