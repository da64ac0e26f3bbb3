"""A proxy for a third-party regressor, so that a study stores predictions and never a pickle."""

import hashlib
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import has_fit_parameter

from hetreg.models.base import Regressor
from hetreg.models.validation import TrainingData
from hetreg.study.steps import plugins
from hetreg.study.steps.targets import infer_target_taus
from hetreg.utils.typing import Float64Array


class CachedPredictor(Regressor):
    """Fit a pipeline of `steps`, each a (name, arguments) pair, and cache its predictions.

    A deserialized copy has no regressor, and can only repeat the cached calls.
    """

    def __init__(self, steps: list[tuple[str, dict]], random_state: int | None = None) -> None:
        self.steps = steps
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        self._fit(self._validate_training_data(X, y, sample_weight, groups=groups))
        return self

    def build_regressor(self) -> Any:
        """Return the unfitted regressor."""
        parts = [plugins.build_estimator(*step, seed=self.random_state) for step in self.steps]
        if len(parts) == 1:
            return parts[0]
        return plugins.import_object("IntervalPipeline")(
            [(f"step{i}", p) for i, p in enumerate(parts)]
        )

    def copy_without_regressor(self) -> Self:
        """Return a copy that has the predictions so far, and is unaffected by later calls."""
        stored = copy(self)
        del stored.regressor
        stored.cached_predictions_ = dict(self.cached_predictions_)
        return stored

    @property
    def target_taus(self) -> ArrayLike:
        """The levels that the regressor estimates. Raises AttributeError for the mean."""
        is_fitted = hasattr(self, "regressor")
        taus = infer_target_taus(self.regressor if is_fitted else self.build_regressor())
        if taus is None:
            raise AttributeError(f"{self.steps[-1][0]} estimates the mean")
        return taus

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Float64Array:
        return self._predict_cached("predict_interval", self._transform_features(X), level)

    def _fit(self, data: TrainingData) -> None:
        self.regressor = self.build_regressor()
        last = self.regressor[-1] if len(self.steps) > 1 else self.regressor
        fit_params: dict[str, Any] = {}
        if (data.sample_weight != 1).any():
            if len(self.steps) == 1 and has_fit_parameter(last, "sample_weight"):
                fit_params["sample_weight"] = data.sample_weight
            else:
                data = data.repeat_rows()
        if data.groups is not None and has_fit_parameter(last, "groups"):
            fit_params["groups"] = data.groups
        self.regressor.fit(data.X, data.y, **fit_params)
        self.cached_predictions_: dict[str, Float64Array] = {}

    def _fit_profile(self, features: Any, data: TrainingData) -> None:
        """Skip the profile: a stored copy cannot predict at its baseline rows."""

    def _predict(self, X: Float64Array) -> Float64Array:
        return self._predict_cached("predict", X).reshape(len(X))

    def _quantiles(self, X: Float64Array, taus: Float64Array) -> Float64Array:
        return self._predict_cached("predict_quantiles", X, taus.tolist())

    def _predict_cached(self, method: str, X: Float64Array, *arguments: Any) -> Float64Array:
        cache_key = f"{method} {hashlib.sha256(X.tobytes()).hexdigest()[:16]} {arguments}"
        if cache_key not in self.cached_predictions_:
            if (predict := getattr(getattr(self, "regressor", None), method, None)) is None:
                raise ValueError(f"{self.steps[-1][0]} has no cached result for {method}")
            self.cached_predictions_[cache_key] = np.array(predict(X, *arguments), dtype=float)
        return self.cached_predictions_[cache_key].copy()
