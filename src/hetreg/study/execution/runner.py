"""Run one job. Each step is imported on demand, since its environment has only its packages."""

import gc
import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from hetreg.study.checksums import check_unchanged, compute_checksum
from hetreg.study.execution.dependencies import Dependencies
from hetreg.study.execution.manifest import MANIFEST_DIRECTORY, Job, Manifest
from hetreg.study.execution.tracing import DependencyTracer
from hetreg.study.jobs import FitJob, GenerateJob, IngestJob, MethodSpec, ScoreJob, SummaryJob
from hetreg.utils.io import write_atomically

# Rule -> the module in hetreg.study.steps, its function, and the type of its settings
CACHED_STEPS: dict[str, tuple[str, str, type[BaseModel]]] = {
    "generate": ("generate", "generate", GenerateJob),
    "ingest": ("ingest", "ingest_table", IngestJob),
    "fit": ("fit", "fit_shard", FitJob),
    "intervals": ("score", "score_batch", ScoreJob),
}


@contextmanager
def redirect_to_log(path: str) -> Iterator[None]:
    """Send output and any traceback to the log at `path`, and exit with one line on failure."""
    with Path(path).open("w", encoding="utf-8") as log, redirect_stdout(log), redirect_stderr(log):
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            sys.exit(f"hetreg: {error} ({type(error).__name__}; see {path})")
        print(f"Finished in {sum(os.times()[:4]):.2f} CPU seconds")  # with its children


def run_job(job: Job) -> list[str]:
    """Run `job` in a process of its own, and return the messages for the terminal."""
    sys.path += job.source_directories
    match job.rule:
        case "compile":
            _load_engine()
        case "check":
            _import_step("methods", "check_method")(MethodSpec.model_validate(job.settings))
        case "prune":
            _import_step("prune", "prune_outputs")(job.settings)
        case "summarise":
            settings = SummaryJob.model_validate(job.settings)
            return _import_step("summarise", "publish_results")(settings)
        case _:
            _run_cached_step(job)
    return []


def preload_job(job: Job) -> None:
    """Import the modules of hetreg and scikit-learn that `job` uses, and load the engine.

    A process that forks jobs calls this, so it imports no other third-party code: the job's tracer
    must observe that.
    """
    check_unchanged(job.source_checksums)  # an edited module would outlive the edit's reversal
    scikit_learn_modules = [
        path.rpartition(".")[0] for path in job.import_paths if path.startswith("sklearn.")
    ]
    with _suspend_garbage_collection():
        for module in [*job.modules, *scikit_learn_modules]:
            import_module(module)
        if job.uses_engine:
            _load_engine()


@cache
def _load_engine() -> None:
    import_module("hetreg.engine").warm_up()


@contextmanager
def _suspend_garbage_collection() -> Iterator[None]:
    """Imports create many objects and little garbage, so collecting it only delays a short job."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _import_step(module: str, function: str) -> Callable:
    with _suspend_garbage_collection():
        return getattr(import_module(f"hetreg.study.steps.{module}"), function)


def _run_cached_step(job: Job) -> None:
    module, function, settings_type = CACHED_STEPS[job.rule]
    step = _import_step(module, function)
    input_checksums = _verify_inputs(job)
    tracer = None
    if job.import_paths:
        # Bytecode is validated by size and mtime in seconds, so it could mask a later edit.
        sys.dont_write_bytecode = True
        arguments = json.dumps(job.settings, ensure_ascii=False)
        tracer = DependencyTracer(job.import_paths, arguments, job.inputs)
    step(settings_type.model_validate(job.settings), job.output)
    dependencies = tracer.stop_tracing() if tracer else Dependencies()
    if sys.prefix != job.launcher_prefix:
        dependencies.conda_packages, dependencies.packages = dependencies.packages, {}
    check_unchanged(job.source_checksums)
    dependencies.check_files_unchanged()
    manifest = Manifest(
        key=job.key,
        output=job.output,
        checksum=compute_checksum(Path(job.output)),
        cells=job.cells,
        settings=job.settings if job.rule == "generate" else None,  # to restore a deleted output
        input_checksums=input_checksums,
        dependencies=dependencies,
        finish_time=time.time(),
    )
    MANIFEST_DIRECTORY.mkdir(parents=True, exist_ok=True)
    write_atomically(job.manifest_path, manifest.model_dump_json().encode())


def _verify_inputs(job: Job) -> dict[str, str]:
    """Return the inputs' checksums, and check that each fit was trained on the given data."""
    checksums = {path: compute_checksum(Path(path)) for path in job.inputs}
    for manifest in map(Manifest.read_file, job.inputs.values()):
        if checksums[manifest.output] != manifest.checksum:
            raise ValueError(f"{manifest.output} was modified: delete it and run again")
        for path, expected in manifest.input_checksums.items():
            if checksums[path] != expected:
                raise ValueError(f"{manifest.output} was fitted to an earlier {path}: run again")
    return checksums
