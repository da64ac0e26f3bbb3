"""The `generate` step: draw the replications of a shard and store them in one file."""

import io
import json
import zipfile
import zlib
from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import fields, replace
from functools import cache
from inspect import signature
from typing import Any

import numpy as np

from hetreg.data.sample import Sample, convert_features
from hetreg.data.splits import Split
from hetreg.study.jobs import GenerateJob, ScenarioBlock
from hetreg.study.steps import plugins
from hetreg.study.steps.seeds import derive_rng
from hetreg.utils.io import write_atomically

# The fields of a Sample that are not arrays
METADATA_FIELDS = ("error_distribution", "parameters", "time_column", "series_column")
# Deflate saves 4% of random doubles, and every fit job would spend time inflating them.
MAX_COMPRESSED_FRACTION = 0.9
COMPRESSION_PROBE_BYTES = 2**16


def generate(job: GenerateJob, output: str) -> None:
    """Write arrays named scenario/side/field, whose first axis is the replication."""
    arrays = {}
    for cell in job.cells:
        train, test = zip(
            *(draw(job, cell, replication) for replication in cell.replications), strict=True
        )
        if job.keeps_test:
            sides = {"train": train, "test": test}
        else:
            sides = {"train": tuple(Sample(part.X, part.y, scale=part.scale) for part in train)}
        for side, samples in sides.items():
            for name, values in _pack_samples(samples).items():
                arrays[f"{cell.scenario}/{side}/{name}"] = values
    write_atomically(output, _build_npz(arrays))


def draw(job: GenerateJob, cell: ScenarioBlock, replication: int) -> Split:
    """Return (train, test) from one generator call, so both share any random parameters."""
    rng = derive_rng(job.seed, job.study, cell.scenario, replication, "data")
    sample = call_generator(job, cell, rng, cell.n_train + job.test_points)
    if sample.periods is not None:
        order = np.argsort(sample.periods, kind="stable")
    elif job.shuffle:  # a generator may return sorted rows
        if "design_rng" in _get_parameter_names(job.generator):
            rng = derive_rng(job.seed, job.study, "", 0, "design split")
        order = rng.permutation(len(sample))
    else:
        order = np.arange(len(sample))
    return sample.select_rows(order[: cell.n_train]), sample.select_rows(order[cell.n_train :])


def call_generator(
    job: GenerateJob, cell: ScenarioBlock, rng: np.random.Generator, n: int
) -> Sample:
    """Return `n` validated rows. `n_train` and `design_rng` are passed only if declared."""
    name = job.generator
    arguments: dict[str, Any] = deepcopy(cell.factors) | {"n": n}  # it may modify a list
    if "n_train" in _get_parameter_names(name):
        arguments["n_train"] = cell.n_train
    if "design_rng" in _get_parameter_names(name):
        arguments["design_rng"] = derive_rng(job.seed, job.study, "", 0, "design")
    output = plugins.import_object(name)(rng, **arguments)
    sample = output if isinstance(output, Sample) else Sample(*output)
    X, y = convert_features(sample.X), np.asarray(sample.y, dtype=float)
    if y.shape != (n,) or X.ndim > 2 or len(X) != n:
        raise ValueError(f"{name} must return {n} rows; X has shape {X.shape} and y {y.shape}")
    X = X.reshape(n, -1) if isinstance(X, np.ndarray) else X.rename(columns=str)
    parameters = sample.parameters and _check_parameters(name, sample.parameters)
    return replace(sample, X=X, y=y, parameters=parameters)


def read_side(path: str, cell: ScenarioBlock, side: str) -> list[Sample]:
    """Return the stored rows of each replication in `cell`. `side` is "train" or "test"."""
    prefix = f"{cell.scenario}/{side}/"
    with np.load(path) as archive:
        names = [name for name in archive.files if name.startswith(prefix)]
        arrays: dict[str, Any] = {
            name.removeprefix(prefix): _upcast_floats(archive[name]) for name in names
        }
    if "law" in arrays:  # the field's name in results of format version 1
        arrays["error_distribution"] = arrays.pop("law")
    if "frame" in arrays:
        arrays["X"] = _unpack_frames(arrays.pop("frame"), len(arrays["y"]))
    if "metadata" in arrays:
        distinct = [json.loads(text) for text in arrays.pop("metadata")]
        rows = [distinct[index] for index in arrays.pop("metadata_index")]
        arrays |= {name: [row[name] for row in rows] for name in METADATA_FIELDS}
    return [
        Sample(**{field: values[index] for field, values in arrays.items()})
        for index in range(len(cell.replications))
    ]


@cache
def _get_parameter_names(generator: str) -> Collection[str]:
    return signature(plugins.import_object(generator)).parameters


def _check_parameters(generator: str, parameters: Any) -> dict[str, float]:
    for name, value in dict(parameters).items():
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf" or not np.isfinite(value):
            raise ValueError(
                f"{generator} must give each parameter one finite number; got {name}={value!r}"
            )
    return {str(name): float(value) for name, value in dict(parameters).items()}


def _build_npz(arrays: dict[str, np.ndarray]) -> bytes:
    """Return a file for `np.load`, in which only the compressible arrays are compressed."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            info = zipfile.ZipInfo(f"{name}.npy")  # it has a fixed timestamp
            probe = array.reshape(-1).view(np.uint8)[:COMPRESSION_PROBE_BYTES]
            if len(zlib.compress(probe.tobytes())) < MAX_COMPRESSED_FRACTION * len(probe):
                info.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(info, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()


def _pack_samples(samples: Sequence[Sample]) -> dict[str, np.ndarray]:
    arrays = {}
    for name in (field.name for field in fields(Sample) if field.name not in METADATA_FIELDS):
        values = [getattr(sample, name) for sample in samples]
        if hasattr(values[0], "columns"):
            arrays["frame"] = _pack_frames(values)
        elif values[0] is not None:
            arrays[name] = _downcast_losslessly(np.array(values))
    metadata = [{name: getattr(sample, name) for name in METADATA_FIELDS} for sample in samples]
    if any(metadata[0].values()):
        # Each distinct value is stored once, because a tabulated distribution is large.
        texts = [json.dumps(row).encode() for row in metadata]
        arrays["metadata"], arrays["metadata_index"] = np.unique(texts, return_inverse=True)
    return arrays


def _pack_frames(frames: list[Any]) -> np.ndarray:
    """Return the bytes of one Parquet file, which preserves the column types."""
    import pandas as pd

    if any(not frame.columns.equals(frames[0].columns) for frame in frames):
        raise ValueError("a generator must return the same columns in every replication")
    return np.frombuffer(pd.concat(frames).to_parquet(index=False), np.uint8)


def _unpack_frames(content: np.ndarray, frame_count: int) -> list[Any]:
    import pandas as pd

    table = pd.read_parquet(io.BytesIO(content.tobytes()))
    indices = np.arange(len(table)).reshape(frame_count, -1)
    return [table.take(rows).reset_index(drop=True) for rows in indices]


def _downcast_losslessly(values: np.ndarray) -> np.ndarray:
    """Return `values` as float32 if that is exact."""
    if values.dtype == np.float64 and (values.astype(np.float32) == values).all():
        return values.astype(np.float32)
    return values


def _upcast_floats(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float64) if values.dtype == np.float32 else values
