"""Checks of an output path, made before any long computation."""

import os
from collections.abc import Iterable
from pathlib import Path

from hetreg.data.table.formats import BINARY_SUFFIXES
from hetreg.utils.io import write_atomically


def check_output_path(path: Path, option: str, inputs: Iterable[Path] = ()) -> None:
    """Raise if `path`, the value of `option`, is not a writable file or is one of `inputs`."""
    if path.is_dir():
        raise ValueError(f"{path} is a directory. Give {option} a file name")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"{path} is an input of this command. Give {option} another name")
    directory = next(parent for parent in path.resolve().parents if parent.exists())
    is_device = path.exists() and not path.is_file()
    if not (is_device or (directory.is_dir() and os.access(directory, os.W_OK))):
        raise ValueError(f"{directory} is not a writable directory. Give {option} another path")


def check_text_output_path(path: Path, option: str, inputs: Iterable[Path]) -> None:
    """Like `check_output_path`, and reject a model file or the name of a binary table format."""
    from hetreg.store import is_model_file  # it imports scikit-learn, which `compare` never uses

    check_output_path(path, option, inputs)
    if path.suffix.lower() in BINARY_SUFFIXES or (path.is_file() and is_model_file(path)):
        raise ValueError(f"{option} writes text, but {path} names a binary file. Give another name")


def write_output(path: Path, content: bytes | Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
