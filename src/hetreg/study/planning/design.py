"""Expand a study into shards of cells, and resolve each method's settings in each cell."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

from hetreg.study.config.schema import Config, Method, StudyConfig
from hetreg.study.jobs import Level, MethodSpec, ScenarioBlock
from hetreg.utils.param_validation import validate_parameter

R_METHOD = "hetreg.study.r_method.estimator.RMethod"


def split_factors(
    config: Config, study: StudyConfig
) -> tuple[dict[str, list[Level]], list[dict[str, Level]]]:
    """Return the fully crossed factors, and the listed combinations of the others."""
    listed = study.scenarios or [{}]
    factors = sorted(config.get_factors(study).items())
    return {name: levels for name, levels in factors if name not in listed[0]}, listed


def to_path_component(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:80]


def iter_shards(
    config: Config, study: StudyConfig, start: int
) -> Iterator[tuple[str, list[ScenarioBlock]]]:
    """Yield the name and the cells of each shard, for the block that begins at `start`."""
    factors, listed = split_factors(config, study)
    shard_factors = sorted(study.shard_by) if study.generator else ["dataset"]
    shards = defaultdict(list)
    for combination, levels in product(listed, product(*factors.values())):
        scenario = dict(zip(factors, levels, strict=True)) | combination
        stop = min(start + study.block, study.replications)
        if study.fewer and any(
            scenario[factor] in limited for factor, limited in study.fewer.factors.items()
        ):
            stop = min(stop, study.fewer.replications)
        if start < stop:
            shard = "_".join(f"{factor}-{scenario[factor]}" for factor in shard_factors) or "all"
            shards[shard].append(ScenarioBlock(factors=scenario, start=start, stop=stop))
    for shard, cells in shards.items():
        yield to_path_component(shard), sorted(cells, key=lambda cell: cell.scenario)


def resolve_cells(
    study: StudyConfig, name: str, method: Method, cells: list[ScenarioBlock]
) -> Iterator[tuple[ScenarioBlock, MethodSpec]]:
    """Yield the part of each cell that the method `name` runs on, with its settings there."""
    shared = study.networks if method.spec and method.spec.is_single_network else {}
    for cell in cells:
        if study.fewer and name in study.fewer.methods:
            cell = cell.model_copy(update={"stop": min(cell.stop, study.fewer.replications)})
        if cell.replications:
            defaults = {
                key: validate_parameter(key, _resolve_setting(value, cell))
                for key, value in shared.items()
            }
            yield cell, build_method_spec(method, defaults)


def build_method_spec(method: Method, defaults: dict[str, Any]) -> MethodSpec:
    steps = [(step.model, step.arguments) for step in method.steps]
    name, arguments = method.model, defaults | method.arguments
    if method.r_file:
        name, arguments = R_METHOD, {"path": method.r_file, **arguments}
    elif method.spec:
        arguments = {key: validate_parameter(key, value) for key, value in arguments.items()}
    return MethodSpec(
        steps=[*steps, (name, arguments)],
        **method.model_dump(include={"interval", "calibration", "known_noise", "tune"}),
    )


def _resolve_setting(setting: Any, cell: ScenarioBlock) -> Any:
    """Return the value of `setting` in `cell`, if it is given by the level of a factor."""
    if not isinstance(setting, dict):
        return setting
    ((factor, values),) = setting.items()
    return values[str(cell.factors[factor])]
