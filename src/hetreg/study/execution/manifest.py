"""The specification that a job reads, and the manifest that it writes beside its result."""

from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from hetreg.study.execution.dependencies import Dependencies

MANIFEST_DIRECTORY = Path("results/.manifests")
JOB_DIRECTORY = Path(".snakemake/hetreg")


class Cost(NamedTuple):
    """The estimated time and peak memory of a job's process."""

    seconds: float
    megabytes: float


class Job(BaseModel):
    """All that a process needs to run one job. It reads neither the config nor the plan."""

    rule: str
    key: str = ""
    output: str = ""
    settings: Any = None
    env: str
    cost: Cost = Cost(0, 0)
    cache_key: str = ""
    """The hash of its code and its settings, except `cells`. Empty if it writes no manifest."""
    cells: dict[str, int] = {}
    """The ID of each cell, and the replication at which it stops."""
    inputs: dict[str, str] = {}
    """Each result that it reads, and the path of that result's manifest."""
    prerequisites: list[str] = []
    """The outputs of the jobs that must run first."""
    source_checksums: dict[str, str] = {}
    source_directories: list[str] = []
    modules: list[str] = []
    """The modules of hetreg to import before it is forked."""
    uses_engine: bool = False
    import_paths: list[str] = []
    """The third-party classes and functions that it calls."""
    launcher_prefix: str = ""
    """The launcher's `sys.prefix`, from which a conda environment's differs."""

    @property
    def manifest_path(self) -> Path:
        return MANIFEST_DIRECTORY / f"{self.cache_key}-{self.key}.json"

    @classmethod
    def read_file(cls, key: str) -> Self:
        return cls.model_validate_json((JOB_DIRECTORY / f"{key}.json").read_bytes())

    def write_file(self) -> None:
        JOB_DIRECTORY.mkdir(parents=True, exist_ok=True)
        (JOB_DIRECTORY / f"{self.key}.json").write_text(self.model_dump_json(), encoding="utf-8")


class Manifest(BaseModel):
    """The record of a finished job. An output without one is never used."""

    key: str
    output: str
    checksum: str
    cells: dict[str, int]
    settings: Any
    input_checksums: dict[str, str]
    dependencies: Dependencies
    finish_time: float

    @classmethod
    def read_file(cls, path: str | Path) -> Self:
        return cls.model_validate_json(Path(path).read_bytes())
