"""Build, fit and evaluate the estimator that a `MethodSpec` describes."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from hetreg.calibration.folds import assign_time_blocks
from hetreg.data.sample import Sample
from hetreg.models.tuning import select_parameters
from hetreg.stats.quantiles import CRPS_TAUS
from hetreg.study.jobs import MethodSpec
from hetreg.study.steps import plugins
from hetreg.study.steps.cached_predictor import CachedPredictor
from hetreg.utils.typing import Float64Array

# These are not caused by the method, so they fail the job instead of being recorded as a result.
INFRASTRUCTURE_ERRORS = (MemoryError, OSError, ImportError)


@dataclass(frozen=True)
class FittedMethod:
    """A fitted model that receives the true noise scale if `method_spec.known_noise` is set."""

    model: Any
    method_spec: MethodSpec

    def predict(self, rows: Sample) -> Float64Array:
        """Return the point predictions.

        Parameters
        ----------
        rows : Sample
            The rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predictions.
        """
        return _check_output(self.model.predict(rows.X), (len(rows),), "predictions")

    def interval(self, rows: Sample, level: float = 0.9) -> Float64Array:
        """Return the prediction intervals.

        Parameters
        ----------
        rows : Sample
            The rows to predict.
        level : float, default=0.9
            The nominal coverage.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and upper bounds.
        """
        bounds = self.model.predict_interval(
            rows.X, level, **_get_noise_arguments(self.method_spec, rows)
        )
        bounds = _check_output(bounds, (len(rows), 2), "bounds")
        if (bounds[:, 0] > bounds[:, 1]).any():
            raise ValueError("a lower bound lies above its upper bound")
        return bounds

    def predict_crps_quantiles(self, rows: Sample) -> Float64Array | None:
        """Return the quantiles at CRPS_TAUS, or None if the model cannot predict them all."""
        if self.method_spec.interval != "none":
            with suppress(ValueError):
                noise = _get_noise_arguments(self.method_spec, rows)
                quantiles = self.model.predict_quantiles(rows.X, CRPS_TAUS, **noise)
                return _check_output(quantiles, (len(rows), len(CRPS_TAUS)), "quantiles")
        return None


def build_model(method_spec: MethodSpec, seed: int) -> Any:
    if method_spec.wrapper is None:
        return _build_base_estimator(method_spec, seed)
    # The wrapper seeds each of its folds or members.
    return plugins.build_estimator(
        method_spec.wrapper,
        {"estimator": _build_base_estimator(method_spec), **method_spec.calibration},
        seed,
    )


def fit_method(method_spec: MethodSpec, train: Sample, seed: int) -> FittedMethod:
    if method_spec.tune:
        method_spec = _tune_method(method_spec, train, seed)
    model = build_model(method_spec, seed % 2**31)
    fit_arguments = _get_noise_arguments(method_spec, train)
    groups = train.groups
    if train.time_column is not None and has_fit_parameter(model, "time"):
        fit_arguments["time"] = train.time_column
    elif train.periods is not None:
        groups = assign_time_blocks(train.periods)
    if groups is not None and has_fit_parameter(model, "groups"):
        fit_arguments["groups"] = groups
    if train.sample_weight is not None:
        fit_arguments["sample_weight"] = train.sample_weight
    return FittedMethod(model.fit(train.X, train.y, **fit_arguments), method_spec)


def check_method(method_spec: MethodSpec) -> None:
    """Raise if a third-party model cannot be built, or lacks a method that the study needs."""
    model = CachedPredictor(method_spec.without_tuning().steps).build_regressor()
    final_step = model[-1] if len(method_spec.steps) > 1 else model
    if hasattr(final_step, "check_arguments"):
        final_step.check_arguments()
    name = method_spec.steps[-1][0]
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise ValueError(f"{name} is not a regressor: it needs fit and predict")
    if method_spec.interval == "own" and not hasattr(model, "predict_interval"):
        raise ValueError(f"{name} has no predict_interval: set interval to conformal or none")
    if hasattr(model, "_parameter_constraints"):  # scikit-learn defers validation to fit
        model._validate_params()


def format_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _tune_method(method_spec: MethodSpec, train: Sample, seed: int) -> MethodSpec:
    """Return `method_spec` with the candidates of `tune` that validate best on `train`."""

    def build_candidate(arguments: dict[str, Any]) -> Any:
        return _build_base_estimator(method_spec.with_arguments(arguments), seed % 2**31)

    groups = train.groups if train.periods is None else assign_time_blocks(train.periods)
    fit_arguments = _get_noise_arguments(method_spec, train)
    if train.sample_weight is not None:
        fit_arguments["sample_weight"] = train.sample_weight
    selected = select_parameters(
        build_candidate, method_spec.tune, train.X, train.y, seed, groups, fit_arguments
    )
    return method_spec.with_arguments(selected)


def _build_base_estimator(method_spec: MethodSpec, seed: int | None = None) -> Any:
    if method_spec.is_third_party:
        return CachedPredictor(method_spec.steps, seed)
    return plugins.build_estimator(*method_spec.steps[0], seed=seed)


def _get_noise_arguments(method_spec: MethodSpec, rows: Sample) -> dict[str, Any]:
    if method_spec.known_noise and rows.scale is None:
        raise ValueError("known_noise needs a generator that gives the noise scale")
    return {"noise_scale": rows.scale} if method_spec.known_noise else {}


def _check_output(values: Float64Array, shape: tuple[int, ...], name: str) -> Float64Array:
    if values.shape != shape:
        raise ValueError(f"the {name} have the shape {values.shape}, not {shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"the {name} are not all finite")
    return values
