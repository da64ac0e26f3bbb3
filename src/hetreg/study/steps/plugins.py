"""Import a model or a generator from its name in a config."""

import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import hetreg


@cache
def import_object(name: str) -> Any:
    """Return a public name of hetreg, or the object at an import path."""
    module, _, attribute = name.rpartition(".")
    if not module:
        return getattr(hetreg, name)
    # A config may name a module in the run directory. Appending, unlike PYTHONPATH, keeps a file
    # there from shadowing an installed package.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    # Bytecode is validated by size and mtime in seconds, so it could mask an edit of a user's file.
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return getattr(import_module(module), attribute)
    finally:
        sys.dont_write_bytecode = previous


def build_estimator(name: str, arguments: dict[str, Any], seed: int | None) -> Any:
    """Construct the estimator `name`, with `random_state=seed` unless `arguments` set it."""
    estimator = import_object(name)(**arguments)
    if "random_state" not in arguments and hasattr(estimator, "random_state"):
        estimator.random_state = seed
    return estimator
