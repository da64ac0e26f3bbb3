"""Tests that a table read in chunks equals the table read at once."""

import warnings

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from hetreg.data.read_options import ReadOptions
from hetreg.data.table import Table, chunks, columns, delimited, formats
from hetreg.data.table.chunks import ChunkedTable

N_ROWS = 120
# The last rows decide how the earlier ones are read.
CASES = {
    "decimal comma": ("number", "1.234\ta\n" * N_ROWS + "1,5\ta\n"),
    "decimal point": ("number", "1,234\ta\n" * N_ROWS + "0.5\ta\n"),
    "currency": ("number", "5\ta\n" * N_ROWS + "$7\ta\nNA\ta\n"),
    "day first": ("date", "01/02/2024 10:00\ta\n" * N_ROWS + "13/02/2024 10:00\ta\n"),
    "month first": ("date", "01/02/2024\ta\n" * N_ROWS + "02/13/2024\ta\n2024-03-04\ta\n"),
    "century": ("date", "".join(f"13/01/{year}\ta\n" * 2 for year in range(30, 99))),
    "totals": ("number", ("2\ta\n" * 60 + "120\tTotal\n") * 2),
    "empty rows": ("number", "\n" * 50 + "2\ta\n" * N_ROWS + "\n" * 50 + "3\tb\n\n"),
    "multiline cells": ("number", "2\ta\n" * N_ROWS + '2\t5" pipe\n3\t"b\n\nc"\n' * 30),
    "CRLF": ("text", "é\ta\r\n" * N_ROWS),
    "CR": ("text", "é\ta\r" * N_ROWS),
}
INVALID_CASES = {
    "two currencies": ("number", "$5\ta\n" + "5\ta\n" * N_ROWS + "€5\ta\n", "row 123 has '€5'"),
    "two marks": ("number", "5\ta\n" * 20 + "1.5\ta\n" * N_ROWS + "1,5\ta\n" * N_ROWS, "numbers"),
    "two orders": ("date", "13/01/2024\ta\n" * N_ROWS + "01/13/2024\ta\n" * N_ROWS, "dates"),
    "extra field": ("number", "5\ta\n" * N_ROWS + "5\ta\tb\n", "Row 122 has 3 fields"),
    "open quote": ("number", "5\ta\n" * N_ROWS + '5\t"a\n', "Row 122 has a quotation mark"),
}


@pytest.fixture
def path(tmp_path, monkeypatch):
    for module in (columns, chunks):
        monkeypatch.setattr(module, "SAMPLE_ROWS", 10)
    return tmp_path / "table.tsv"


def read_chunks(path, monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_SIZE", 37)
    monkeypatch.setattr(delimited, "MIN_CHUNK_LINES", 25)
    monkeypatch.setattr(delimited, "BATCH_ROWS", 5)
    return ChunkedTable(path, ReadOptions())


@pytest.mark.parametrize("case", CASES)
def test_chunks_equal_whole_table(path, monkeypatch, case):
    column_type, body = CASES[case]
    path.write_bytes(f"x\tk\n{body}".encode())
    with warnings.catch_warnings(action="ignore"):
        expected, table = Table(path, ReadOptions()), read_chunks(path, monkeypatch)
    parts = list(table.iter_chunks())
    assert len(parts) > 2
    assert table.empty_row_count == expected.empty_row_count
    assert_frame_equal(pd.concat(part.get_raw_text() for part in parts), expected.get_raw_text())
    values = pd.concat(part.parse_column("x", column_type) for part in parts)
    assert_series_equal(values, expected.parse_column("x", column_type))


@pytest.mark.parametrize("case", INVALID_CASES)
def test_errors_across_chunks(path, monkeypatch, case):
    column_type, body, message = INVALID_CASES[case]
    path.write_bytes(f"x\tk\n{body}".encode())
    with pytest.raises(ValueError, match=message):
        [
            part.parse_column("x", column_type)
            for part in read_chunks(path, monkeypatch).iter_chunks()
        ]
