"""Tests of compression, byte order marks and binary formats."""

import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from hetreg.data.read_options import ReadOptions
from hetreg.data.table import limits, read_table, workbook

FRAME = pd.DataFrame(
    {
        "dose": [0.0, np.nan, 2.25],
        "site": ["Lyon", "Nice", "Lyon"],
        "day": pd.to_datetime(["1959-03-01", "2024-02-29", "2001-12-31"]).as_unit("us"),
    }
)
EXPECTED = FRAME.astype({"site": "category"})


def save_workbook(rows, merged_ranges=(), **cells):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell_range in merged_ranges:
        book.active.merge_cells(cell_range)
    for address, value in cells.items():
        book.active[address] = value
        book.active[address].number_format = "0.00"
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.zip", "t.TSV.GZ"])
def test_compressed_text(tmp_path, name):
    FRAME.to_csv(tmp_path / name, index=False)
    assert_frame_equal(read_table(tmp_path / name).reset_index(drop=True), EXPECTED)


def test_compressed_parquet(read_content):
    assert_frame_equal(read_content(gzip.compress(FRAME.to_parquet()), "t.parquet.gz"), EXPECTED)


def test_decompressed_size_limit(read_content, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "bytes", 1000)
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read_content(gzip.compress(b"x\n" + b"1\n" * 1000), "t.csv.gz")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip", "dta", "sav", "sas7bdat", "xpt"])
def test_corrupt_file(read_content, suffix):
    with pytest.raises(ValueError, match="not a readable"):
        read_content("x,y\n1,2\n" * 100, f"t.{suffix}")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_byte_order_mark(read_content, encoding):
    content = ("\ufeff" + FRAME.to_csv(index=False, lineterminator="\r\n")).encode(encoding)
    assert_frame_equal(read_content(content), EXPECTED)


@pytest.mark.parametrize(
    ("suffix", "write_file"),
    [
        ("dta", lambda frame, path: frame.to_stata(path, write_index=False)),
        ("sav", pyreadstat.write_sav),
        ("xpt", pyreadstat.write_xport),
    ],
)
def test_statistical_formats(tmp_path, suffix, write_file):
    path = tmp_path / f"t.{suffix}"
    write_file(FRAME, str(path))
    assert_frame_equal(read_table(path).reset_index(drop=True), EXPECTED)


def test_value_labels(tmp_path):
    path = tmp_path / "t.sav"
    frame = pd.DataFrame({"sex": [1.0, 2, 1, np.nan], "age": [31.0, 99, 45, 52]})
    labels = {"sex": {1: "male", 2: "female"}, "age": {99: "refused"}}
    pyreadstat.write_sav(frame, str(path), variable_value_labels=labels)
    with pytest.raises(ValueError, match="row 2 has 'refused'"):
        read_table(path)
    table = read_table(path, ReadOptions(missing=["refused"]))
    assert table.sex.dropna().tolist() == ["male", "female", "male"]
    assert table.age.dropna().tolist() == [31, 45, 52]


def test_parquet_int96_beyond_nanosecond_range(read_content):
    days = np.array(["9999-12-31", "1500-06-01"], dtype="datetime64[us]")
    content = io.BytesIO()
    pq.write_table(
        pa.table({"day": days}), content, use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert (read_content(content.getvalue(), "t.parquet").day == days).all()


def test_parquet_index_that_repeats_a_column(read_content):
    frame = FRAME.set_index("dose").set_index("site", drop=False, append=True)
    assert_frame_equal(read_content(frame.to_parquet(), "t.parquet"), EXPECTED)


def test_merged_cells(read_content):
    rows = [
        [None, "Survey"],
        [None, "site", "size", None],
        [None, None, "width", "height"],
        [None, "Lyon", 1, 2],
        [None, None, 3, None],
        [None, "Nice", 4, None],
    ]
    content = save_workbook(rows, ["B1:D1", "B2:B3", "C2:D2", "B4:B5", "C5:D5"])
    expected = {"site": ["Lyon", "Lyon", "Nice"], "width": [1, 3, 4], "height": [2, 3, -1]}
    assert read_content(content, "t.xlsx").fillna({"height": -1}).to_dict("list") == expected


@pytest.mark.parametrize("address", ["Z1048576", "XFD1048576"])
def test_distant_cell_is_rejected_before_loading(read_content, monkeypatch, address):
    monkeypatch.delattr(workbook, "_choose_sheet")
    with pytest.raises(ValueError, match=f"extends to cell {address}"):
        read_content(save_workbook([["x", "y"], [1, 2]], **{address: "note"}), "t.xlsx")


def test_distant_style_is_ignored(read_content):
    content = save_workbook([["x", "y"], [1, 2]], XFD1048576=None)
    assert read_content(content, "t.xlsx").to_dict("list") == {"x": [1], "y": [2]}
