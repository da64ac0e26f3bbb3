"""The `prune` step: delete the job outputs that the current config does not use."""

import re
from collections.abc import Iterable
from pathlib import Path

from hetreg.study.execution.manifest import JOB_DIRECTORY, MANIFEST_DIRECTORY

OUTPUT_DIRECTORIES = (
    "data/simulated",
    "data/ingested",
    "results/fits",
    "results/scores",
    MANIFEST_DIRECTORY,
    JOB_DIRECTORY,
)


def prune_outputs(required_paths: Iterable[str]) -> None:
    """Delete each file whose name ends in a job key, unless it is among `required_paths`."""
    required_stems = {Path(path).stem for path in required_paths}
    for directory in OUTPUT_DIRECTORIES:
        for path in Path(directory).rglob("*"):
            stem = path.name.partition(".")[0]
            if stem not in required_stems and path.is_file() and re.search("[0-9a-f]{16}$", stem):
                print(f"Deleted {path}")
                path.unlink()
