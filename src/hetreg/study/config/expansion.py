"""Expand the parameter grids and the scenario lists of a valid config."""

from itertools import product

from hetreg.study.config.schema import Config, GridPoint, Method, StudyConfig


def expand_config(config: Config) -> Config:
    """Replace each grid by its points, and list the levels of `scenarios` under `factors`."""
    points = {name: expand_grid(name, method) for name, method in config.methods.items()}
    methods = {name: method for group in points.values() for name, method in group.items()}
    studies = {name: _expand_study(study, points) for name, study in config.studies.items()}
    return config.model_copy(update={"methods": methods, "studies": studies})


def expand_grid(name: str, method: Method) -> dict[str, Method]:
    """Return one method per combination of `method.grid`, named like `ridge[alpha=0.1]`."""
    if not method.grid:
        return {name: method}
    points: dict[str, Method] = {}
    for combination in product(*method.grid.values()):
        values = dict(zip(method.grid, combination, strict=True))
        assignments = [f"{key}={value}" for key, value in values.items()]
        label = method.label and f"{method.label} ({', '.join(assignments)})"
        fields: dict = dict(method) | {"arguments": method.arguments | values, "label": label}
        points[f"{name}[{','.join(assignments)}]"] = GridPoint(
            **fields, parent=name, grid_values=values
        )
    return points


def _expand_study(study: StudyConfig, points: dict[str, dict[str, Method]]) -> StudyConfig:
    def expand_names(names: list[str]) -> list[str]:
        return [point for name in names for point in points.get(name, [])]

    fewer = study.fewer and study.fewer.model_copy(
        update={"methods": expand_names(study.fewer.methods)}
    )
    update = {"methods": expand_names(study.methods), "factors": study.all_factors, "fewer": fewer}
    return study.model_copy(update=update)
