"""The size of a table before it is ingested, without importing pandas."""

from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from hetreg.study.jobs import IngestJob


class Shape(NamedTuple):
    row_count: int
    feature_count: int


# With one feature per category after the first
PUBLIC_SHAPES = {
    "boston": Shape(506, 12),
    "concrete": Shape(1_030, 8),
    "mcycle": Shape(133, 1),
    "auto": Shape(392, 7),
    "gagurine": Shape(314, 1),
    "cpus": Shape(209, 6),
    "wage": Shape(3_000, 16),
    "k401k": Shape(9_275, 8),
    "diamonds": Shape(53_940, 23),
}
# Workbooks and compressed files reveal their shape only when they are parsed.
ASSUMED_FEATURE_COUNT, ASSUMED_BYTES_PER_CELL = 10, 4


def estimate_table_shape(table: IngestJob) -> Shape:
    if table.path is not None:
        return _estimate_file_shape(Path(table.path), table.sha256)
    row_count, feature_count = PUBLIC_SHAPES[table.name]
    return Shape(min(row_count, table.max_rows or row_count), feature_count)


@lru_cache
def _estimate_file_shape(path: Path, checksum: str | None) -> Shape:
    """`checksum` keeps the cache from returning the shape of an earlier file at `path`."""
    if path.suffix.lower() in (".parquet", ".pq"):
        from pyarrow import ArrowInvalid, parquet

        with suppress(ArrowInvalid):  # `ingest` reports a corrupt file
            metadata = parquet.read_metadata(path)
            return Shape(metadata.num_rows, metadata.num_columns - 1)
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        with path.open("rb") as file:
            header = file.readline()
            blocks = iter(partial(file.read, 1 << 20), b"")
            row_count = sum(block.count(b"\n") for block in blocks)
        return Shape(row_count, max(header.count(separator) for separator in b",;\t|"))
    cell_count = path.stat().st_size // ASSUMED_BYTES_PER_CELL
    return Shape(cell_count // ASSUMED_FEATURE_COUNT, ASSUMED_FEATURE_COUNT)
