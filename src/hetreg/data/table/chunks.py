"""Read a table in chunks of rows, with the same result as reading it at once."""

import copy
import pickle
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import Self
from weakref import finalize

import numpy as np
import pandas as pd

from hetreg.data.table.columns import SAMPLE_ROWS, Table
from hetreg.data.table.dates import select_date_examples
from hetreg.data.table.numbers import select_number_examples

EXAMPLE_SELECTORS = {"number": select_number_examples, "date": select_date_examples}


class ChunkedTable(Table):
    """A table whose cells are in a temporary file. Parse the tables that `iter_chunks` yields.

    The decimal mark, currency, date order and century of a column can depend on any of its cells.
    So each chunk is parsed together with examples of the formats in the whole column. The type of
    a column is not inferred that way: pass `column_type` to `parse_column`.
    """

    @property
    def chunk_count(self) -> int:
        return len(self._offsets)

    def iter_chunks(self) -> Iterator[Self]:
        """Yield a table for each chunk that has rows of data."""
        _ = self._decimal_mark  # cached from the first rows, so that the copies share it
        for frame in self._iter_frames():
            chunk = copy.copy(self)
            chunk._frame = frame
            yield chunk

    def _store_frames(self, frames: Iterable[pd.DataFrame]) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        finalize(self, self._file.close)
        self._offsets: list[list[int]] = []  # by chunk and column
        for frame in frames:
            self._offsets.append([self._write_cells(cells) for _, cells in frame.items()])
        self._is_partial = self.chunk_count > 1
        self._column_indices = np.arange(len(self._offsets[0]))
        self._dropped_rows = pd.Index([], dtype=np.int64)
        self._examples: dict[tuple[str, str], pd.Series] = {}
        self._drop_cells(self._dropped_rows)

    def _write_cells(self, cells: pd.Series) -> int:
        offset = self._file.tell()
        pickle.dump(cells, self._file, pickle.HIGHEST_PROTOCOL)
        return offset

    def _read_cells(self, offset: int) -> pd.Series:
        self._file.seek(offset)
        return pickle.load(self._file)

    def _drop_cells(self, rows: pd.Index, is_column_kept: np.ndarray | slice = slice(None)) -> None:
        self._dropped_rows = self._dropped_rows.append(rows)
        self._column_indices = self._column_indices[is_column_kept]
        self._frame = pd.DataFrame()  # only the first rows stay in memory
        for index, frame in enumerate(self._iter_frames()):
            self._frame = pd.concat([self._frame, frame]) if index else frame
            if len(self._frame) >= SAMPLE_ROWS:
                break

    def _iter_frames(self, columns: list[int] | slice = slice(None)) -> Iterator[pd.DataFrame]:
        for offsets in self._offsets:
            cells = [self._read_cells(offsets[index]) for index in self._column_indices[columns]]
            frame = pd.concat(cells, axis=1) if cells else pd.DataFrame()
            is_dropped = frame.index.isin(self._dropped_rows)
            if not is_dropped.all():
                yield frame[~is_dropped] if is_dropped.any() else frame

    def _parse_cells(self, cells: pd.Series, column_type: str | None) -> pd.Series:
        if not self._is_partial or column_type not in EXAMPLE_SELECTORS:
            return super()._parse_cells(cells, column_type)
        if column_type == "number" and self._decimal_mark == ".":
            numbers = self._convert_plain_numbers(cells)
            if numbers is not None:
                return self._validate_numbers(numbers)
        examples = self._collect_examples(cells.name, column_type)
        extended = pd.concat([examples[~examples.index.isin(cells.index)], cells]).sort_index()
        return super()._parse_cells(extended.rename(cells.name), column_type).loc[cells.index]

    def _collect_examples(self, name: str, column_type: str) -> pd.Series:
        """Return the cells of column `name` that determine its format."""
        if (name, column_type) not in self._examples:
            examples = pd.Series([], pd.Index([], dtype=np.int64), dtype="str")
            for frame in self._iter_frames([self.names.index(name)]):
                text = self._clean_text(frame.iloc[:, 0]).drop_duplicates()
                examples = EXAMPLE_SELECTORS[column_type](pd.concat([examples, text]))
            self._examples[name, column_type] = examples
        return self._examples[name, column_type]
