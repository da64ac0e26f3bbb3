"""The files and packages that a job's third-party code used, and whether they have changed."""

import hashlib
import json
import os
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from pydantic import BaseModel

from hetreg.study.checksums import compute_checksum, parse_module

INSTALL_DIRECTORY_NAMES = {"site-packages", "dist-packages"}
# A run creates these, so they are omitted from the listing of a directory.
GENERATED_PATHS = {"results", "reports", "logs", "data", "data/simulated", "data/ingested"}

Fingerprints = dict[str, str | None]
"""By path or distribution name. None records that it did not exist."""
Fingerprinter = Callable[[str], str | None]


class Dependencies(BaseModel):
    files: Fingerprints = {}
    """Files that were read or run, and directories that were listed."""
    modules: Fingerprints = {}
    inferred_files: Fingerprints = {}
    """Files that a command or a script names, and may therefore read."""
    packages: Fingerprints = {}
    conda_packages: Fingerprints = {}
    """The packages of a conda environment. Its file is part of the job's cache key instead."""

    def list_changes(self, fingerprint: Callable[[Fingerprinter, str], str | None]) -> list[str]:
        """Return the dependencies whose `fingerprint(function, name)` differs from the record."""
        groups: list[tuple[Fingerprinter, Fingerprints]] = [
            (fingerprint_path, self.files | self.inferred_files),
            (fingerprint_module, self.modules),
            (fingerprint_package, self.packages),
        ]
        return [
            name
            for function, recorded in groups
            for name, expected in recorded.items()
            if fingerprint(function, name) != expected
        ]

    def check_files_unchanged(self) -> None:
        """Raise ValueError if a file that was certainly used has changed since."""
        observed = Dependencies(files=self.files, modules=self.modules)
        if changes := observed.list_changes(lambda function, name: function(name)):
            raise ValueError(f"{changes[0]} changed after the run began: run again")


def fingerprint_path(name: str, run_directory: Path = Path()) -> str | None:
    """Return the checksum of a file, or of the names in a directory."""
    path = run_directory / name
    if not path.is_dir():
        return compute_checksum(path) if path.is_file() and os.access(path, os.R_OK) else None
    entries = [
        entry.name
        for entry in sorted(path.iterdir())
        if not entry.name.startswith((".", "__pycache__"))
        and str(Path(name, entry.name)) not in GENERATED_PATHS
    ]
    return hashlib.sha256(ascii(entries).encode()).hexdigest()


def fingerprint_module(name: str) -> str | None:
    return parse_module(Path(name)).syntax_hash if Path(name).is_file() else None


def fingerprint_package(name: str) -> str | None:
    """Return the installed version, with the commit if it was installed from a repository."""
    distribution = next(iter(metadata.distributions(name=name)), None)
    if distribution is None:
        return None
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    commit = origin.get("vcs_info", {}).get("commit_id")
    return f"{distribution.version}+{commit}" if commit else distribution.version


def to_portable_path(path: str | Path, run_directory: Path) -> str:
    """Return `path` relative to the run directory, unless they share only the root.

    A copy of the run directory and its siblings then depends on the copied files.
    """
    absolute = os.path.abspath(path)  # noqa: PTH100 (a symbolic link may be retargeted)
    is_unrelated = os.path.commonpath([absolute, run_directory]) == os.sep
    return absolute if is_unrelated else os.path.relpath(absolute, run_directory)
