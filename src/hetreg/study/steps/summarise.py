"""The `summarise` step: write the result tables and their provenance."""

import json
import subprocess
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from hetreg.study import locations
from hetreg.study.columns import FIT_METADATA_COLUMNS, KEY_COLUMNS, METRICS, select_metric_columns
from hetreg.study.execution.dependencies import Dependencies, fingerprint_path
from hetreg.study.execution.manifest import Manifest
from hetreg.study.execution.publication import RESULT_DIRECTORY, RESULT_PATHS, mark_current
from hetreg.study.jobs import SummaryJob
from hetreg.study.steps import estimands, estimates
from hetreg.utils.io import write_atomically


def publish_results(job: SummaryJob) -> list[str]:
    """Write the files in RESULT_PATHS, and return a message for each method that failed."""
    dependencies = [Manifest.read_file(path).dependencies for path in job.manifests]
    for job_dependencies in dependencies:  # two jobs may have read two versions of one file
        job_dependencies.check_files_unchanged()
    _write_tables(job)
    write_atomically(RESULT_PATHS["plan"], job.model_dump_json().encode())
    provenance = _build_provenance(job, dependencies)
    write_atomically(RESULT_PATHS["provenance"], json.dumps(provenance, indent=2).encode())
    mark_current(RESULT_DIRECTORY, job.key)
    return list_failures(RESULT_PATHS["replications"])


def _write_tables(job: SummaryJob) -> None:
    studies = [
        _build_tables(paths, job.config["studies"][study])
        for study, paths in sorted(job.scores.items())
    ]
    for name in studies[0]:
        table, path = pd.concat(tables[name] for tables in studies), RESULT_PATHS[name]
        if path.endswith(".parquet"):
            content = table.to_parquet(index=False, compression="zstd", use_dictionary=False)
        else:
            content = table.to_csv(index=False, float_format="%.8g", lineterminator="\n").encode()
        write_atomically(path, content)


def _build_tables(score_paths: list[str], study: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """Return one study's part of each table, by its name in RESULT_PATHS."""
    # Sorted, so that sums run in one order however the work was sharded.
    rows = pd.concat(pd.read_parquet(path) for path in score_paths)
    rows = rows.sort_values([*KEY_COLUMNS, "replication", "level"], ignore_index=True)
    factors = sorted(study["factors"]) or ["dataset"]
    own_metrics = sorted(select_metric_columns(rows.columns, study["metrics"]))
    own_columns = [*own_metrics, *rows.columns.intersection(["metric_error"])]
    estimate_rows = estimands.collect_estimates(estimates.select_one_row_per_fit(rows))

    categorical_rows = rows.astype(dict.fromkeys(KEY_COLUMNS, "category"))
    summary = estimates.summarize_metrics(categorical_rows, own_metrics)
    if not estimate_rows.empty:
        performance = estimands.summarize_performance(estimate_rows, study["confidence_level"])
        summary = pd.concat([summary, performance]).sort_values(KEY_COLUMNS, kind="stable")
    aggregates = {
        "summary": summary,
        "coverage_along": estimates.compute_conditional_coverage(categorical_rows),
        "timings": estimates.summarize_timings(categorical_rows),
    }
    levels = rows[["scenario", *factors]].drop_duplicates()
    return {
        "replications": rows[
            [*KEY_COLUMNS, *FIT_METADATA_COLUMNS, *METRICS, *own_columns, *factors]
        ],
        "estimates": estimate_rows,
        **{name: t.merge(levels, on="scenario", how="left") for name, t in aggregates.items()},
    }


def list_failures(replications: str) -> list[str]:
    """Return one message per study and method whose fits, or whose metrics, raised an error."""
    subjects = {"error": "{}", "metric_error": "a metric of {}"}
    columns = [name for name in subjects if name in pq.read_schema(replications).names]
    rows = pd.read_parquet(replications, columns=[*KEY_COLUMNS, "replication", *columns])
    messages = []
    for column in columns:
        failed = rows.dropna(subset=column).drop_duplicates([*KEY_COLUMNS, "replication"])
        messages += [
            f"hetreg: {subjects[column].format(method)} failed in {len(errors)} of its {study} "
            f"replications: {errors.iloc[0]}"
            for (study, method), errors in failed.groupby(["study", "method"])[column]
        ]
    return messages


def _build_provenance(job: SummaryJob, dependencies: list[Dependencies]) -> dict[str, Any]:
    datasets = {
        table.name: {"file": path, "source": table.path, "group": table.group, "time": table.time}
        | pd.read_parquet(path).attrs
        for path, table in job.tables.items()
    }
    job_versions = [
        versions
        for paths in job.scores.values()
        for path in paths
        for versions in pd.read_parquet(path, columns=[]).attrs["versions"]
    ]
    job_versions += [entry.packages | entry.conda_packages for entry in dependencies]
    versions = job.versions | {
        name: ", ".join(sorted({entry[name] for entry in job_versions if name in entry}))
        for name in dict.fromkeys(name for entry in job_versions for name in entry)
    }
    inputs = dict(job.user_checksums)
    for entry in dependencies:
        checksums = entry.files | entry.inferred_files
        checksums |= {path: fingerprint_path(path) for path in entry.modules}
        inputs |= {path: checksum for path, checksum in checksums.items() if checksum}
    return {
        "key": job.key,
        "config": job.config,
        "versions": versions,
        "commit": _get_commit(),
        "datasets": datasets,
        "inputs": dict(sorted(inputs.items())),
    }


def _get_commit() -> str | None:
    """Return the checkout's commit, with `-dirty` if edited, or None if installed."""
    if not (locations.ROOT / ".git").exists():
        return None
    command = "git describe --always --dirty --abbrev=12"
    process = subprocess.run(
        command, shell=True, cwd=locations.ROOT, capture_output=True, text=True
    )
    return process.stdout.strip() or None
