"""Build the estimator that the options of `hetreg fit` describe."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import yaml

import hetreg
from hetreg.registry import ESTIMATOR_SPECS, MODEL_NAMES, WRAPPER_NAMES
from hetreg.utils.labels import find_column
from hetreg.utils.param_validation import validate_parameter

MODELS_BY_KEY = {name.lower(): name for name in MODEL_NAMES}


def resolve_model_name(name: str) -> str:
    """Return the class name of the built-in model that matches `name`, ignoring case."""
    key = name.removeprefix("hetreg.").lower()
    if key in WRAPPER_NAMES:
        raise ValueError(
            f"{name} is a wrapper: pass --interval {key}, and the wrapped model as --model"
        )
    if key in MODELS_BY_KEY:
        return MODELS_BY_KEY[key]
    raise ValueError(
        f"{name} is not one of hetreg's estimators, and any other could be saved only as a "
        f"pickle, which can run code when opened. Choose from {', '.join(MODELS_BY_KEY.values())}"
    )


def build_model(arguments: Namespace, columns: Sequence[str]) -> Any:
    """Return the unfitted model, with its parameters validated before any training."""
    name = resolve_model_name(arguments.model)
    parameters = _parse_assignments(arguments.set)
    if arguments.increasing or arguments.decreasing:
        parameters["monotonic_cst"] = _build_monotonic_constraints(arguments, parameters, columns)
    # Threads go to the outer loop: a wrapper's folds or members, or else the model's own.
    n_jobs = arguments.cores or -1
    if arguments.interval == "own":
        if arguments.calibration:
            raise ValueError("--calibration needs --interval conformal or --interval bootstrap")
        return _build_estimator(name, parameters, random_state=arguments.seed, n_jobs=n_jobs)
    return _build_estimator(
        WRAPPER_NAMES[arguments.interval],
        _parse_assignments(arguments.calibration),
        estimator=_build_estimator(name, parameters, random_state=arguments.seed),
        random_state=arguments.seed,
        n_jobs=n_jobs,
    )


def _build_estimator(name: str, parameters: dict[str, Any], **defaults: Any) -> Any:
    valid_keys = [key for key in ESTIMATOR_SPECS[name].parameters if key != "estimator"]
    for key in parameters:
        if key not in valid_keys:
            estimator_names = [
                other for other, spec in ESTIMATOR_SPECS.items() if key in spec.parameters
            ]
            choices = f"Use {', '.join(valid_keys)}" if valid_keys else "It takes none"
            hint = f"It applies to {', '.join(estimator_names)}" if estimator_names else choices
            raise ValueError(f"{name} has no parameter {key!r}. {hint}")
    values = {
        key: value for key, value in defaults.items() if key in ESTIMATOR_SPECS[name].parameters
    }
    values |= {key: validate_parameter(key, value) for key, value in parameters.items()}
    return getattr(hetreg, name)(**values)


def _parse_assignments(options: Sequence[str]) -> dict[str, Any]:
    """Parse KEY=VALUE options. Values are YAML, as in a config: 8, true, [4, 8] or {age: 1}."""
    parameters = {}
    for option in options:
        key, equals, text = option.partition("=")
        try:
            value = None if text == "None" else yaml.safe_load(text)
        except yaml.YAMLError:
            equals = ""
        if not equals:
            raise ValueError(f"Write a parameter as hidden=8 or 'hidden=[4, 8]', not as {option}")
        parameters[key.strip().replace("-", "_")] = value
    return parameters


def _build_monotonic_constraints(
    arguments: Namespace, parameters: dict[str, Any], columns: Sequence[str]
) -> dict[str, int]:
    if "monotonic_cst" in parameters:
        raise ValueError("Give either monotonic_cst or --increasing and --decreasing, not both")
    increasing = {columns[find_column(name, columns)]: 1 for name in arguments.increasing}
    decreasing = {columns[find_column(name, columns)]: -1 for name in arguments.decreasing}
    if conflicts := increasing.keys() & decreasing.keys():
        raise ValueError(f"{min(conflicts)!r} cannot be both --increasing and --decreasing")
    return increasing | decreasing
