"""Validate a config before any job starts. Each error names its key and the closest valid name."""

import math
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from hetreg.data.datasets import PUBLIC_DATASETS
from hetreg.data.generators import GENERATORS
from hetreg.registry import ESTIMATOR_SPECS, MODEL_NAMES, WRAPPER_NAMES, list_estimators
from hetreg.study.columns import PERFORMANCE_MEASURES, RESERVED_COLUMNS
from hetreg.study.config.expansion import expand_config
from hetreg.study.config.schema import Config, Dataset, Method, ReplicationLimit, StudyConfig
from hetreg.utils.param_validation import validate_parameter

ErrorMessages = Iterator[str]
SECTIONS: dict[str, type[BaseModel]] = {
    "": Config,
    "studies": StudyConfig,
    "studies.fewer": ReplicationLimit,
    "datasets": Dataset,
}
NETWORK_SETTINGS = ("hidden", "penalty", "n_starts", "max_iter", "residuals")
SIMULATION_KEYS = ("factors", "scenarios", "shuffle", "confidence_level", "test_points", "env")
MAX_GRID_SIZE = 1_000
TABLE_KEYS = ("public", "max_rows", "datasets", "test_share")


class ConfigError(ValueError):
    """An invalid config. The message has one line per error."""


def load_config(raw: Mapping[str, Any]) -> Config:
    """Validate `raw`, and return the studies in `run` with their methods and data sets."""
    try:
        config = Config.model_validate(raw)
    except ValidationError as error:
        raise ConfigError("\n".join(map(_format_validation_error, error.errors()))) from None
    if errors := list(_find_config_errors(config)):
        raise ConfigError("\n".join(errors))
    studies = {name: config.studies[name] for name in config.run}
    methods = {name: config.methods[name] for study in studies.values() for name in study.methods}
    used = [
        name for study in studies.values() for name in config.get_factors(study).get("dataset", [])
    ]
    datasets = {name: config.datasets[name] for name in map(str, used) if name in config.datasets}
    config = config.model_copy(
        update={"studies": studies, "methods": methods, "datasets": datasets}
    )
    if errors := list(_find_missing_files(config)):
        raise ConfigError("\n".join(errors))
    return expand_config(config)


def _format_validation_error(error: Any) -> str:
    location = [str(part) for part in error["loc"] if part != "[key]"]
    path = ".".join(location)
    if error["type"] == "extra_forbidden":
        parent = [*location[:-1][:1], *location[2:-1]]  # without the name of the entry
        return _format_unknown_name(
            path, "key", location[-1], SECTIONS[".".join(parent)].model_fields
        )
    if error["type"] == "missing":
        return f"{path}: this key is required"
    return f"{path}: {error['msg'].removeprefix('Value error, ')}; got {error['input']!r}"


def _format_unknown_name(path: str, kind: str, name: Any, valid: Collection[str]) -> str:
    by_lower_case = {option.lower(): option for option in valid}
    if nearest := get_close_matches(str(name).lower(), by_lower_case, n=1):
        return f"{path}: unknown {kind} {name!r}; did you mean {by_lower_case[nearest[0]]!r}?"
    return f"{path}: unknown {kind} {name!r}; choose from: {', '.join(valid) or 'nothing'}"


def _find_unknown_names(
    path: str, kind: str, names: Collection[str], valid: Collection[str]
) -> ErrorMessages:
    return (_format_unknown_name(path, kind, name, valid) for name in names if name not in valid)


def _find_config_errors(config: Config) -> ErrorMessages:
    yield from _find_unknown_names("run", "study", config.run, config.studies)
    for name, method in config.methods.items():
        yield from _find_method_errors(f"methods.{name}", method)
    for name in config.run:
        if name in config.studies:
            yield from _find_study_errors(f"studies.{name}", config.studies[name], config)


def _find_method_errors(path: str, method: Method) -> ErrorMessages:
    if method.spec and method.spec.is_wrapper:
        yield f"{path}.model: name the wrapped estimator, and set interval: {method.model.lower()}"
    elif method.spec:
        valid = method.spec.parameters
        yield from _find_argument_errors(path, method.arguments, valid, Method.model_fields)
    elif "." not in method.model:
        yield _format_unknown_name(f"{path}.model", "model", method.model, MODEL_NAMES)
    yield from _find_grid_errors(f"{path}.grid", method.grid, method, method.arguments)
    yield from _find_grid_errors(
        f"{path}.tune", method.tune, method, method.arguments | method.grid
    )
    if method.r_file and "path" in method.arguments | method.grid:
        yield f"{path}.path: this name is reserved for the R file; rename the argument"
    for index, step in enumerate(method.steps):
        if "." not in step.model:
            yield f"{path}.steps.{index}.model: give an import path; got {step.model!r}"
    wrapper = WRAPPER_NAMES.get(str(method.interval))
    if wrapper:
        valid = ESTIMATOR_SPECS[wrapper].parameters[1:]
        yield from _find_argument_errors(f"{path}.calibration", method.calibration, valid)
    elif method.calibration:
        yield f"{path}.calibration: applies only with interval: conformal or bootstrap"
    if method.interval == "own" and method.spec and not method.spec.has_interval:
        yield f"{path}.interval: {method.model} predicts a single quantile; use conformal or none"
    supported = list_estimators(lambda spec: spec.accepts_noise_scale)
    if method.known_noise and (method.model not in supported or wrapper or method.steps):
        names = " and ".join(supported)
        yield f"{path}.known_noise: applies only to {names}, with no steps or wrapper"


def _find_grid_errors(
    path: str, grid: dict[str, list], method: Method, assigned: Collection[str]
) -> ErrorMessages:
    if (size := math.prod(map(len, grid.values()))) > MAX_GRID_SIZE:
        yield f"{path}: {size:,} combinations, and the limit is {MAX_GRID_SIZE:,}; remove values"
    for name, values in grid.items():
        if name in assigned:
            yield f"{path}.{name}: the method also sets {name}; remove one of them"
        if method.spec:
            errors = (
                error
                for value in values
                for error in _find_argument_errors(path, {name: value}, method.spec.parameters)
            )
            yield from dict.fromkeys(errors)


def _find_argument_errors(
    path: str, arguments: dict[str, Any], valid: Collection[str], siblings: Collection[str] = ()
) -> ErrorMessages:
    """Yield the errors in `arguments`, and replace each valid value by its parsed form."""
    for name, value in arguments.items():
        if name not in valid:
            yield _format_unknown_name(f"{path}.{name}", "key", name, [*valid, *siblings])
            continue
        try:
            arguments[name] = validate_parameter(name, value)
        except ValueError as error:
            yield f"{path}.{name}: {error}"


def _find_study_errors(path: str, study: StudyConfig, config: Config) -> ErrorMessages:
    yield from _find_unknown_names(f"{path}.methods", "method", study.methods, config.methods)
    is_simulation = study.generator is not None
    invalid_keys, preposition = (
        (TABLE_KEYS, "without") if is_simulation else (SIMULATION_KEYS, "with")
    )
    for key in invalid_keys:
        if key in study.model_fields_set:
            yield f"{path}.{key}: applies only to a study {preposition} a generator"
    yield from (
        _find_simulation_errors(path, study)
        if is_simulation
        else _find_table_errors(path, study, config)
    )
    factors = config.get_factors(study)
    factor_names = [name for other in config.studies.values() for name in other.all_factors]
    for name, function in study.metrics.items():
        if name in {*RESERVED_COLUMNS, *PERFORMANCE_MEASURES, "efficiency", *factor_names}:
            yield f"{path}.metrics.{name}: the result tables already use this name; rename it"
        if "." not in function:
            yield f"{path}.metrics.{name}: give a function's import path; got {function!r}"
    yield from _find_unknown_names(f"{path}.shard_by", "factor", study.shard_by, factors)
    if study.fewer is not None:
        yield from _find_unknown_names(
            f"{path}.fewer.methods", "method", study.fewer.methods, config.methods
        )
        yield from _find_unknown_names(
            f"{path}.fewer.factors", "factor", study.fewer.factors, factors
        )
    for name, value in study.networks.items():
        yield from _find_network_errors(f"{path}.networks", name, value, factors)


def _find_network_errors(
    path: str, name: str, value: Any, factors: dict[str, list]
) -> ErrorMessages:
    if not isinstance(value, dict):
        yield from _find_argument_errors(path, {name: value}, NETWORK_SETTINGS)
        return
    factor, values = next(iter(value.items()), (None, None))
    if len(value) != 1 or factor not in factors or not isinstance(values, dict):
        yield f"{path}.{name}: write a value, or {{FACTOR: {{LEVEL: VALUE}}}} for a factor"
        return
    for level in map(str, factors[factor]):
        if level in values:
            yield from _find_argument_errors(path, {name: values[level]}, NETWORK_SETTINGS)
        else:
            yield f"{path}.{name}.{factor}: no value for the level {level}"


def _find_simulation_errors(path: str, study: StudyConfig) -> ErrorMessages:
    for index, scenario in enumerate(study.scenarios):
        if scenario.keys() != study.scenarios[0].keys():
            yield (
                f"{path}.scenarios.{index}: every scenario must set the same factors; "
                f"got {sorted(scenario)} after {sorted(study.scenarios[0])}"
            )
    for name in study.factors:
        if any(name in scenario for scenario in study.scenarios):
            yield f"{path}.factors.{name}: scenarios also sets {name}; remove one of them"
    sizes = study.all_factors.get("n", [None])
    if not all(type(n) is int and n >= 2 for n in sizes):
        yield f"{path}.factors.n: list the numbers of training rows, as integers of at least 2"
    for name in study.all_factors:
        if name in RESERVED_COLUMNS or not name.isidentifier():
            yield f"{path}.factors.{name}: not a valid column name for the result tables; rename it"
    if study.generator not in GENERATORS:
        if "." not in str(study.generator):
            yield _format_unknown_name(
                f"{path}.generator", "generator", study.generator, GENERATORS
            )
        return
    _, *parameters = signature(GENERATORS[study.generator]).parameters.values()
    annotations = {parameter.name: parameter.annotation for parameter in parameters}
    for name, levels in study.factors.items():
        yield from _find_level_errors(f"{path}.factors.{name}", name, levels, annotations)
    for index, scenario in enumerate(study.scenarios):
        for name in scenario:
            levels, level_path = [scenario[name]], f"{path}.scenarios.{index}.{name}"
            yield from _find_level_errors(level_path, name, levels, annotations)
            (scenario[name],) = levels


def _find_level_errors(
    path: str, name: str, levels: list, annotations: dict[str, Any]
) -> ErrorMessages:
    """Yield the errors in the `levels` of a factor, and replace each by its parsed form."""
    if name not in annotations:
        yield _format_unknown_name(path, "factor", name, annotations)
        return
    for index, level in enumerate(levels):
        try:
            levels[index] = TypeAdapter(annotations[name]).validate_python(level)
        except ValidationError as error:
            message = error.errors()[0]["msg"].removeprefix("Value error, ").partition("; got")[0]
            yield f"{path}: {message}; got {level!r}"


def _find_table_errors(path: str, study: StudyConfig, config: Config) -> ErrorMessages:
    yield from _find_unknown_names(
        f"{path}.public", "public data set", study.public, PUBLIC_DATASETS
    )
    yield from _find_unknown_names(
        f"{path}.datasets", "data set", study.datasets or [], config.datasets
    )
    if not config.get_factors(study)["dataset"]:
        yield f"{path}: give it a generator, public data sets, or a table under datasets"
    for name in config.datasets.keys() & set(study.public):
        yield f"datasets.{name}: {path}.public has this name too; rename your table"
    for name in study.methods:
        if name in config.methods and config.methods[name].known_noise:
            yield f"{path}.methods: {name} needs the true noise scale, which no table has"


def _find_missing_files(config: Config) -> ErrorMessages:
    files = {
        **{f"datasets.{name}.path": entry.path for name, entry in config.datasets.items()},
        **{f"methods.{name}.env": entry.env for name, entry in config.methods.items()},
        **{f"methods.{name}.model": entry.r_file for name, entry in config.methods.items()},
        **{f"studies.{name}.notebook": entry.notebook for name, entry in config.studies.items()},
        **{f"studies.{name}.env": entry.env for name, entry in config.studies.items()},
    }
    for path, file in files.items():
        if file is not None and not Path(file).is_file():
            yield f"{path}: there is no file {file}"
    declared_inputs = {
        **{f"methods.{name}.inputs": entry.inputs for name, entry in config.methods.items()},
        **{f"studies.{name}.inputs": entry.inputs for name, entry in config.studies.items()},
    }
    for path, inputs in declared_inputs.items():
        for file in inputs:
            if not Path(file).exists():
                yield f"{path}: there is no file or directory {file}"
