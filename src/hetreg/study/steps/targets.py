"""Determine whether a model estimates the conditional mean or conditional quantiles."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hetreg.study.jobs import Target

# Attributes that hold the estimator which determines a meta-estimator's predictions
DELEGATE_ATTRIBUTES = ("best_estimator_", "final_estimator", "regressor", "estimator")
# The parameters of scikit-learn, LightGBM, XGBoost and CatBoost
LOSS_PARAMETERS = ("loss", "objective", "loss_function", "criterion", "strategy")
MEDIAN_LOSSES = {
    *("absolute_error", "median", "mae", "l1", "regression_l1", "mean_absolute_error"),
    "reg:absoluteerror",
}
QUANTILE_LOSSES = {"quantile", "reg:quantileerror"}
LEVEL_PARAMETERS = ("quantile", "quantile_alpha", "alpha")
LIGHTGBM_DEFAULT_LEVEL = 0.9


def resolve_target(target: Target | None, model_taus: ArrayLike | None) -> ArrayLike | None:
    """Return the levels of the config's `target`, or else `model_taus`. None is the mean."""
    if target is None:
        return model_taus
    return None if target == "mean" else target


def infer_target_taus(estimator: Any) -> ArrayLike | None:
    """Return the quantile levels that the attributes of `estimator` state, or None for the mean."""
    if (taus := getattr(estimator, "target_taus", None)) is not None:
        return np.array(taus, dtype=float, ndmin=1)
    if hasattr(estimator, "named_steps"):
        return infer_target_taus(estimator.steps[-1][1])
    for name in DELEGATE_ATTRIBUTES:
        if hasattr(delegate := getattr(estimator, name, None), "predict"):
            return infer_target_taus(delegate)
    level = _infer_level(estimator) if hasattr(estimator, "get_params") else None
    return None if level is None else np.array(level, dtype=float, ndmin=1)


def _infer_level(estimator: Any) -> Any:
    parameters = estimator.get_params(deep=False)
    class_names = {cls.__name__ for cls in type(estimator).__mro__}
    losses = (parameters.get(name) for name in LOSS_PARAMETERS)
    loss = next((loss.lower() for loss in losses if isinstance(loss, str)), "")
    if "QuantileRegressor" in class_names:
        return parameters.get("quantile")
    if parameters.get("loss_function") and loss.startswith("quantile"):  # "Quantile:alpha=0.9"
        match = re.search(r"alpha=([^;]+)", loss)
        return float(match[1]) if match else 0.5
    if loss in QUANTILE_LOSSES:
        levels = (parameters.get(name) for name in LEVEL_PARAMETERS)
        return next((level for level in levels if level is not None), LIGHTGBM_DEFAULT_LEVEL)
    is_svr = loss == "epsilon_insensitive" or "SVR" in class_names
    return 0.5 if loss in MEDIAN_LOSSES or (is_svr and parameters.get("epsilon") == 0) else None
