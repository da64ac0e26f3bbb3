"""Regression with calibrated prediction intervals under heteroscedastic or heavy-tailed errors.

Public names are imported on first use, so that planning a run loads neither scikit-learn nor numba.
Type checkers read them from `__init__.pyi`.
"""

from importlib import import_module
from typing import Any

from hetreg.registry import ESTIMATOR_SPECS

__version__ = "0.2.0.dev0"

PUBLIC_MODULES = {name: spec.module for name, spec in ESTIMATOR_SPECS.items()} | {
    "IntervalPipeline": "hetreg.wrappers.pipeline",
    "evaluate_model": "hetreg.inspection.evaluation",
    "explain_predictions": "hetreg.inspection.explanation",
    "heteroscedasticity_tests": "hetreg.models.linear.diagnostics",
    "plot_effects": "hetreg.report.effects",
    "save": "hetreg.store",
    "load": "hetreg.store",
}
__all__ = list(PUBLIC_MODULES)


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("hetreg.metrics")
    if name not in PUBLIC_MODULES:
        raise AttributeError(f"module 'hetreg' has no attribute {name!r}")
    return getattr(import_module(PUBLIC_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
