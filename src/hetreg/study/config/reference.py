"""Generate the tables of docs/config.md from the schema: `make reference`."""

import json
import sys
from pathlib import Path

from pydantic import BaseModel

from hetreg.registry import ESTIMATOR_SPECS
from hetreg.study.config.schema import Config, Dataset, Method, ReplicationLimit, Step, StudyConfig
from hetreg.study.planning import limits
from hetreg.utils.param_validation import PARAMETER_CONSTRAINTS

MARKER = "<!-- `make reference` writes everything below from src/hetreg/study/config/schema.py. -->"
SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": Config,
    "Methods": Method,
    "Steps": Step,
    "Studies": StudyConfig,
    "Fewer replications": ReplicationLimit,
    "Data sets": Dataset,
}


def update_page(page: str) -> str:
    """Return `page` with everything after MARKER regenerated."""
    sections = [_format_section(title, model) for title, model in SECTIONS.items()]
    return (
        "\n\n".join(
            [page.partition(MARKER)[0] + MARKER, *sections, _format_arguments(), _format_limits()]
        )
        + "\n"
    )


def _format_section(title: str, model: type[BaseModel]) -> str:
    fields = sorted(model.model_fields.items(), key=lambda item: not item[1].is_required())
    rows = [
        (
            f"`{name}`",
            "required" if field.is_required() else f"`{json.dumps(field.default)}`",
            str(field.description),
        )
        for name, field in fields
    ]
    return f"## {title}\n\n{model.__doc__}\n\n{_format_table(('Key', 'Default', 'Meaning'), rows)}"


def _format_arguments() -> str:
    rows = [
        (
            f"`{name}`",
            constraint,
            ", ".join(
                model for model in ESTIMATOR_SPECS if name in ESTIMATOR_SPECS[model].parameters
            ),
        )
        for name, (_, constraint) in PARAMETER_CONSTRAINTS.items()
        if any(name in spec.parameters for spec in ESTIMATOR_SPECS.values())
    ]
    return (
        f"## Estimator parameters\n\n{_format_table(('Parameter', 'Values', 'Estimators'), rows)}"
    )


def _format_limits() -> str:
    rows = [(quantity.capitalize(), f"{limit:,}") for quantity, (limit, _) in limits.LIMITS.items()]
    return (
        f"## Limits\n\nA larger config is rejected.\n\n{_format_table(('Quantity', 'Limit'), rows)}"
    )


def _format_table(header: tuple[str, ...], rows: list) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(update_page(path.read_text(encoding="utf-8")), encoding="utf-8")
