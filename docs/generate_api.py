"""Write docs/api.md from the docstrings of the public API. `make reference` runs this script."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from numpydoc.docscrape import NumpyDocString, Parameter

import hetreg

API_PAGE = Path(__file__).with_name("api.md")
PUBLIC_PATHS = [
    *(f"hetreg.{name}" for name in hetreg.__all__),
    "hetreg.calibration.conformal.conformal_interval",
    "hetreg.data.sample.add_noise",
    "hetreg.data.table.read_table",
    *(f"hetreg.metrics.{name}" for name in hetreg.metrics.__all__),
    "hetreg.report.effects.partial_effects",
    "hetreg.report.paired.paired_differences",
    "hetreg.report.paired.replications_needed",
    "hetreg.report.results.Results",
    "hetreg.store.load_with_notes",
    "hetreg.store.pack",
    "hetreg.store.unpack",
    "hetreg.study.replay.replay",
]
HEADER = """# API reference

<!-- `make reference` writes this page from the docstrings. -->

`help(name)` also shows each entry's examples and the parameters of its methods.
"""


def get_public_methods(cls: type) -> dict[str, Any]:
    """Return the methods that hetreg defines, without those inherited from scikit-learn."""
    return {
        name: method
        for name, method in inspect.getmembers(cls, inspect.isfunction)
        if not name.startswith("_") and method.__module__.startswith("hetreg.")
    }


def format_signature(function: Any) -> str:
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def format_table(title: str, entries: list[Parameter]) -> str:
    rows = [(title, "Type", "Description"), ("---",) * 3]
    rows += [(name and f"`{name}`", kind, " ".join(lines)) for name, kind, lines in entries]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows
    )


def format_entry(path: str) -> Iterator[str]:
    entry = resolve_name(path)
    docstring = NumpyDocString(inspect.getdoc(entry))
    yield f"## {entry.__name__}"
    yield f"`{path}{format_signature(entry)}`"
    yield " ".join(docstring["Summary"])
    if docstring["Extended Summary"]:
        yield "\n".join(docstring["Extended Summary"])
    for section in ("Parameters", "Attributes", "Returns"):
        if docstring[section]:
            yield format_table(section, docstring[section])
    if inspect.isclass(entry) and (methods := get_public_methods(entry)):
        signatures = (f"`{name}{format_signature(method)}`" for name, method in methods.items())
        yield f"Methods: {', '.join(signatures)}."


def build_page() -> str:
    return "\n".join([HEADER, *(f"{part}\n" for p in PUBLIC_PATHS for part in format_entry(p))])


if __name__ == "__main__":
    API_PAGE.write_text(build_page(), encoding="utf-8")
