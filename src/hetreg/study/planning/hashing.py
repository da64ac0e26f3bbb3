"""Hashes of settings, and of the code that an import path depends on."""

import hashlib
import json
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

import hetreg
from hetreg.study.checksums import compute_checksum, parse_module
from hetreg.study.execution.dependencies import INSTALL_DIRECTORY_NAMES

SOURCE_ROOT = Path(hetreg.__file__).parents[1]


class UnknownImportPathError(LookupError):
    """An import path into hetreg names no module, class or function."""


class Module(NamedTuple):
    name: str
    path: Path


def hash_values(*values: Any) -> str:
    """Return a 16-digit hash of `values` that ignores the order of mapping keys."""
    text = json.dumps(to_jsonable_python(values), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def hash_code(*roots: str | Path) -> str:
    """Hash each module or package in `roots`, and the hetreg and user modules that it imports.

    Comments, docstrings and formatting are ignored. A `Path` is hashed by its bytes instead.
    """
    modules = ImportGraph().find_closure(root for root in roots if isinstance(root, str))
    files = [file for root in roots if isinstance(root, Path) for file in list_files(root)]
    return hash_values(hash_modules(modules), [compute_checksum(file) for file in files])


def hash_modules(modules: Iterable[Module]) -> str:
    return hash_values({name: parse_module(path).syntax_hash for name, path in modules})


def list_files(path: Path) -> list[Path]:
    """Return `path`, or the files under it, without hidden files and bytecode."""
    if path.is_file():
        return [path]
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and not any(part.startswith((".", "__pycache__")) for part in file.relative_to(path).parts)
    ]


class ImportGraph:
    """The static imports among hetreg's modules and the user's. Nothing is imported."""

    def __init__(self) -> None:
        self.source_directories: dict[str, Path | None] = {"hetreg": SOURCE_ROOT}
        self._imports: dict[Module, set[Module]] = {}

    def find_closure(self, names: Iterable[str]) -> set[Module]:
        """Return the modules that define `names`, and all that those import."""
        pending = [module for name in names for module in self._find_modules(name)]
        closure = set()
        while pending:
            module = pending.pop()
            if module not in closure:
                closure.add(module)
                pending += self._find_imports(module)
        return closure

    def _find_imports(self, module: Module) -> set[Module]:
        if module not in self._imports:
            is_package = module.path.stem == "__init__"
            package = module.name if is_package else module.name.rpartition(".")[0]
            names = {resolve_name(name, package) for name in parse_module(module.path).imports}
            self._imports[module] = set(filter(None, map(self._find_defining_module, names)))
        return self._imports[module]

    def _find_modules(self, name: str) -> list[Module]:
        """Return the module that defines `name` or, for a package, all of its modules."""
        module = self._find_defining_module(name)
        if name.startswith("hetreg.") and not (module and _is_defined_in(name, module)):
            raise UnknownImportPathError(f"{name} is not a module, class or function of hetreg")
        if module is None:
            return []
        if module.name != name or module.path.stem != "__init__":
            return [module]
        modules = []
        for path in module.path.parent.rglob("*.py"):
            parts = path.relative_to(module.path.parent).with_suffix("").parts
            modules.append(Module(".".join([name, *parts]).removesuffix(".__init__"), path))
        return modules

    def _find_defining_module(self, name: str) -> Module | None:
        """Return the module that defines `name`, or None for stdlib and installed packages."""
        parts = name.split(".")
        if parts[0] == "hetreg" and parts[-1] in hetreg.PUBLIC_MODULES and len(parts) == 2:
            parts = hetreg.PUBLIC_MODULES[parts[-1]].split(".")
        if parts[0] not in self.source_directories:
            self.source_directories[parts[0]] = _find_source_directory(parts[0])
        directory = self.source_directories[parts[0]]
        while directory is not None and parts and parts != ["hetreg"]:
            base = directory.joinpath(*parts)
            for path in (base / "__init__.py", base.with_suffix(".py")):
                if path.is_file():
                    return Module(".".join(parts), path)
            parts.pop()
        return None


def _is_defined_in(name: str, module: Module) -> bool:
    """Return whether `module` defines `name`, and is not just the parent of a misspelled one."""
    return (
        name == module.name
        or name.removeprefix("hetreg.") in hetreg.PUBLIC_MODULES
        or name.removeprefix(f"{module.name}.") in parse_module(module.path).definitions
    )


def _find_source_directory(package: str) -> Path | None:
    """Return the directory that contains `package`, if it is local or an editable install."""
    if not package or package in sys.stdlib_module_names:
        return None
    for directory in [*map(Path, sys.path), Path.cwd()]:
        if PathFinder.find_spec(package, [str(directory.absolute())]):
            return None if directory.name in INSTALL_DIRECTORY_NAMES else directory.absolute()
    return None
