"""Checksums of files, and hashes of Python syntax that are equal in every Python version."""

import ast
import hashlib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

NODES_WITH_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


class ParsedModule(NamedTuple):
    syntax_hash: str
    imports: list[str]
    """Dotted names. Those of relative imports start with dots."""
    definitions: list[str]
    """The names of the top-level classes and functions."""


def compute_checksum(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_unchanged(checksums: Mapping[str, str]) -> None:
    """Raise ValueError if a file differs from the checksum that it had at planning time."""
    for path, expected in checksums.items():
        if compute_checksum(Path(path)) != expected:
            raise ValueError(f"{path} changed after the run began: run again")


def parse_module(path: Path) -> ParsedModule:
    """Parse the Python file at `path`. Comments, docstrings and formatting do not affect it."""
    return _parse_source(path.read_bytes(), str(path))


@cache
def _parse_source(source: bytes, filename: str) -> ParsedModule:
    tree = ast.parse(source, filename)
    imports: list[str] = []
    syntax = ascii(_serialize_node(tree, imports))
    definitions = [
        node.name for node in tree.body if isinstance(node, ast.ClassDef | ast.FunctionDef)
    ]
    return ParsedModule(hashlib.sha256(syntax.encode()).hexdigest(), imports, definitions)


def _serialize_node(node: Any, imports: list[str]) -> Any:
    """Return `node` as nested lists, and append the names that it imports to `imports`.

    `ast.unparse` and `ast.dump` differ between Python versions. A field that a version adds is
    empty in older syntax, so empty fields are omitted.
    """
    if isinstance(node, list):
        return [_serialize_node(item, imports) for item in node]
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.Constant):
        return ["Constant", node.value]
    if isinstance(node, NODES_WITH_DOCSTRING) and ast.get_docstring(node, clean=False) is not None:
        del node.body[0]
    elif isinstance(node, ast.JoinedStr):  # some 3.12 releases add empty strings
        node.values = [part for part in node.values if getattr(part, "value", None) != ""]
    imports += _iter_imports(node)
    return [type(node).__name__] + [
        [name, _serialize_node(value, imports)]
        for name, value in ast.iter_fields(node)
        if value is not None and value != []
    ]


def _iter_imports(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import(names=names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module=module, names=names, level=level):
            prefix = "." * level + (f"{module}." if module else "")
            yield from (prefix + alias.name for alias in names)
        case ast.Attribute(value=ast.Name(id="hetreg"), attr=name):
            yield f"hetreg.{name}"
