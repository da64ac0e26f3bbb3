"""The `fit` step: train one method on one shard, and store the models in one file."""

import platform
import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa

from hetreg import store
from hetreg.data.sample import Sample
from hetreg.store.codec import Deserializer, Serializer
from hetreg.study.jobs import FitJob, MethodSpec, ScenarioBlock
from hetreg.study.steps import methods, sources
from hetreg.study.steps.evaluation import Evaluator
from hetreg.study.steps.seeds import derive_seed
from hetreg.study.steps.timing import ChildClock
from hetreg.utils.io import write_atomically

Record = dict[str, Any]
PACKAGES = ("numba", "numpy", "pandas", "scikit-learn", "scipy")
WARM_UP_ROW_COUNTS = (30, 300, 3_000)


def fit_shard(job: FitJob, output: str) -> None:
    """Write one record per scenario and replication. A failed fit's record has its error."""
    _warm_up(job)
    cells = {
        cell.scenario: list(_fit_cell(job, cell, method_spec)) for cell, method_spec in job.cells
    }
    packed = store.pack({"cells": cells, "versions": _get_versions()})
    write_atomically(output, pa.compress(packed, "zstd", asbytes=True))
    outcomes = Counter(
        record["error"] or "fitted" for records in cells.values() for record in records
    )
    for outcome, count in outcomes.most_common():
        print(f"{count} × {outcome}")


def read_fit_records(path: str) -> dict[str, Any]:
    with pa.input_stream(path, compression="zstd") as file:
        return store.unpack(file.read(), path)


def fit_replication(
    job: FitJob, cell: ScenarioBlock, method_spec: MethodSpec, replication: int, train: Sample
) -> methods.FittedMethod:
    seed = derive_seed(job.source.seed, job.source.study, cell.scenario, replication, "fit")
    return methods.fit_method(method_spec, train, seed)


def _get_versions() -> dict[str, str]:
    """Return the versions in this job's environment, which may differ from the launcher's."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    # Importing it would add the R modules to the cache key of every fit.
    r_worker = sys.modules.get("hetreg.study.r_method.worker")
    return versions | r_worker.get_r_versions() if r_worker else versions


def _warm_up(job: FitJob) -> None:
    """Discard one fit, so that `fit_seconds` excludes imports, compilation and process starts."""
    cell, method_spec = job.cells[0]
    train = next(sources.iter_training_sets(job.source, job.data, cell))
    # A valid method may reject few rows. Any other error recurs in the replications, which record
    # it, so failing the job here would lose the results of the other cells.
    for row_count in sorted({min(len(train), count) for count in WARM_UP_ROW_COUNTS}):
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            rows = train.select_rows(np.arange(row_count))
            methods.fit_method(method_spec.without_tuning(), rows, seed=0)
            return


def _fit_cell(job: FitJob, cell: ScenarioBlock, method_spec: MethodSpec) -> Iterator[Record]:
    # A built-in model starts no process, and `intervals` evaluates its stored copy.
    evaluator = Evaluator(job.evaluation) if method_spec.is_third_party else None
    get_child_seconds = ChildClock().get_seconds if method_spec.is_third_party else lambda: 0.0
    rows: Iterator[tuple[Sample, Sample | None]]
    if method_spec.is_third_party:
        rows = sources.iter_splits(job.source, job.data, cell)
    else:
        rows = ((train, None) for train in sources.iter_training_sets(job.source, job.data, cell))
    for replication, (train, test) in zip(cell.replications, rows, strict=True):
        record: Record = {"model": None, "error": None, "warning": None, "seconds": None}
        with warnings.catch_warnings(record=True) as caught:
            try:
                child_start, start = get_child_seconds(), time.process_time()
                fitted = fit_replication(job, cell, method_spec, replication, train)
                record["seconds"] = time.process_time() - start + get_child_seconds() - child_start
                record["target_taus"] = getattr(fitted.model, "target_taus", None)
                record["model"] = (
                    fitted.model if test is None else _cache_predictions(fitted, test, job)
                )
            except methods.INFRASTRUCTURE_ERRORS:
                raise
            except Exception as error:
                record["error"] = methods.format_error(error)
        if caught:
            record["warning"] = f"{caught[0].category.__name__}: {caught[0].message}"
        if evaluator and test is not None and record["error"] is None:
            record["evaluation"] = evaluator.evaluate_fit(fitted, train, test)
        yield record


def _cache_predictions(fitted: methods.FittedMethod, test: Sample, job: FitJob) -> Any:
    """Make every prediction that scoring needs, and return the cache without the regressor."""
    fitted.predict(test)
    fitted.predict_crps_quantiles(test)
    for level in job.levels:
        fitted.interval(test, level)
    if not fitted.method_spec.wrapper:
        return fitted.model.copy_without_regressor()
    # A wrapper makes the same calls at every level.
    with suppress(ValueError):  # scoring raises it again, and records it by level
        fitted.interval(test, 0.5)
    serializer = Serializer()  # it omits the regressors at any depth
    tree = serializer.serialize_value(fitted.model)
    return Deserializer(serializer.build_pools()).deserialize_node(tree)
