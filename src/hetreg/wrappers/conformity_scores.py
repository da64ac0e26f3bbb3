"""The conformity scores. Each fits a model and predicts a band: location and two scales."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from hetreg.calibration.folds import assign_folds
from hetreg.utils.typing import Float64Array
from hetreg.wrappers.base import FeatureMatrix, RawTrainingData, predict_finite
from hetreg.wrappers.scale_model import LogLinearScaleModel

BAND_TAUS = (0.05, 0.5, 0.95)


@dataclass(frozen=True)
class AbsoluteScore:
    """The score is y − ŷ, so the interval has a constant width."""

    model: Any

    @classmethod
    def fit(cls, estimator: Any, data: RawTrainingData, seed: int) -> Self:
        return cls(data.fit_clone(estimator))

    def predict(self, X: FeatureMatrix) -> Float64Array:
        band = np.ones((3, X.shape[0]))
        band[0] = predict_finite(self.model, X)
        return band


@dataclass(frozen=True)
class NormalizedScore:
    """The score is (y − ŷ) / s(x), where s is fitted to out-of-fold residuals."""

    model: Any
    scale_model: LogLinearScaleModel

    @classmethod
    def fit(cls, estimator: Any, data: RawTrainingData, seed: int) -> Self:
        # With two groups in all, a fold model has only one, which cannot be halved by group.
        groups = data.groups if data.groups is not None and np.ptp(data.groups) else None
        halves = assign_folds(len(data), 2, np.random.default_rng(seed), groups)
        predictions = np.empty(len(data))
        for half in (halves == 0, halves == 1):
            model = data.select_rows(~half).fit_clone(estimator)
            predictions[half] = predict_finite(model, data.select_rows(half).X)
        scale_model = LogLinearScaleModel.fit(data, predictions, np.abs(data.y - predictions))
        return cls(data.fit_clone(estimator), scale_model)

    def predict(self, X: FeatureMatrix) -> Float64Array:
        predictions = predict_finite(self.model, X)
        scale = self.scale_model.predict(X, predictions)
        return np.stack([predictions, scale, scale])


@dataclass(frozen=True)
class QuantileScore:
    """The score is y − median, divided by the distance from the median to the 5% or 95% quantile.

    Unlike a score that shifts the two quantiles, it supports every level after one fit. `models`
    holds one model for all of `taus`, or one per tau. `min_scale` is the minimum divisor.
    """

    models: list[Any]
    min_scale: float
    taus: tuple[float, float, float] = BAND_TAUS

    @classmethod
    def fit(cls, estimator: Any, data: RawTrainingData, seed: int) -> Self:
        models = [data.fit_clone(model) for model in _build_quantile_estimators(estimator)]
        mean_scale = np.average(
            cls(models, 0.0).predict(data.X)[1:].mean(axis=0), 0, data.sample_weight
        )
        return cls(models, float(0.05 * (mean_scale or np.ptp(data.y) or 1.0)))

    def predict(self, X: FeatureMatrix) -> Float64Array:
        if len(self.models) == 1:
            low, median, high = self.models[0].predict_quantiles(X, self.taus).T
        else:
            low, median, high = np.sort([predict_finite(model, X) for model in self.models], axis=0)
        return np.vstack([median, np.maximum([median - low, high - median], self.min_scale)])


def _build_quantile_estimators(estimator: Any) -> list[Any]:
    """Return one clone per tau if a parameter sets the quantile level, or else [estimator]."""
    params = estimator.get_params()
    for path in params:
        prefix, separator, name = path.rpartition("__")
        loss = params.get(f"{prefix}{separator}loss", params.get(f"{prefix}{separator}objective"))
        if (name, loss) in [
            ("tau", None),  # QR, QRNN
            ("quantile", None),  # QuantileRegressor
            ("quantile", "quantile"),  # HistGradientBoostingRegressor
            ("alpha", "quantile"),  # GradientBoostingRegressor, LightGBM
        ]:
            return [clone(estimator).set_params(**{path: tau}) for tau in BAND_TAUS]
    if hasattr(estimator, "predict_quantiles"):
        return [estimator]
    raise ValueError(
        f"conformity='quantile' requires a quantile estimator; got {type(estimator).__name__}. "
        "Use a hetreg model, set loss='quantile', or choose conformity='scaled'"
    )


CONFORMITY_SCORES: dict[str, Any] = {
    "absolute": AbsoluteScore,
    "scaled": NormalizedScore,
    "quantile": QuantileScore,
}
