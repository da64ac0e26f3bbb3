"""The `ingest` step: validate a public data set or a user's file, and store it as Parquet."""

import hashlib
from pathlib import Path

import pandas as pd

from hetreg.data.datasets import PUBLIC_DATASETS, load_public_dataset
from hetreg.data.read_options import ReadOptions
from hetreg.data.table.training import read_training_table, require_splittable
from hetreg.study.checksums import check_unchanged
from hetreg.study.jobs import IngestJob
from hetreg.study.steps.sources import GROUP_COLUMN, PERIOD_COLUMN, WEIGHT_COLUMN
from hetreg.utils.io import write_atomically


def ingest_table(job: IngestJob, output: str) -> None:
    frame, metadata = _read_user_table(job, Path(job.path)) if job.path else _read_public_table(job)
    frame = frame.reset_index(drop=True)
    frame.attrs = {"target": job.target, "rows": len(frame), **metadata}
    write_atomically(output, frame.to_parquet())


def _read_public_table(job: IngestJob) -> tuple[pd.DataFrame, dict]:
    frame, entry = load_public_dataset(job.name, job.max_rows), PUBLIC_DATASETS[job.name]
    checksum = hashlib.sha256(frame.to_csv(index=False, lineterminator="\n").encode()).hexdigest()
    source = f"{entry.package}::{entry.item}"
    return frame, {"source": source, "sha256": checksum, "rows_dropped": 0}


def _read_user_table(job: IngestJob, path: Path) -> tuple[pd.DataFrame, dict]:
    options = ReadOptions(**job.options)
    rows = read_training_table(path, job.target, options, job.drop, job.group, job.time, job.weight)
    require_splittable(rows)
    check_unchanged({str(path): str(job.sha256)})
    frame = pd.concat([rows.X, rows.y], axis=1)
    for name, column in {GROUP_COLUMN: rows.groups, PERIOD_COLUMN: rows.times}.items():
        if column is not None:
            frame[name] = pd.factorize(column, sort=True)[0]
    if rows.weights is not None:
        frame[WEIGHT_COLUMN] = rows.weights
    metadata = {"target": rows.y.name, "sha256": job.sha256, "rows_dropped": rows.n_dropped}
    if rows.time_predictor is not None:
        metadata |= {"time_column": rows.time_predictor, "series_column": rows.series_predictor}
    return frame, metadata
