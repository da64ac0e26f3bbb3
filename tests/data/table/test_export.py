"""Tests of CSV output."""

import csv
import io

import numpy as np
import pandas as pd

from hetreg.data.table.export import write_csv


def test_line_breaks_stay_in_their_cell():
    cells = ["a\r=1+1", "b\r\nc", 'd"\r\n"', "e\n", "\r=2"]
    file = io.BytesIO()
    write_csv(pd.DataFrame({"x\r": cells, "y": 1.5}), file)
    header, *rows = csv.reader(io.StringIO(file.getvalue().decode(), newline=""))
    assert header == ["x\r", "y"]
    assert rows == [[cell, "1.5"] for cell in [*cells[:-1], "'\r=2"]]
    assert file.getvalue().endswith(b",1.5\n")


def test_fields_match_pandas():
    rng = np.random.default_rng(0)
    values = rng.normal(size=2000) * 10.0 ** rng.integers(-9, 20, 2000)
    values[:7] = 0, -0.0, 1, np.nan, np.inf, 1e-4, 1e9
    text = np.resize(["a,b", 'c"', "", "-1.5", "é"], 2000)
    frame = pd.DataFrame({"x": values, "text": text, "count": range(2000), "flag": values > 0})
    file = io.BytesIO()
    write_csv(frame, file)
    assert file.getvalue().decode() == frame.to_csv(index=False, lineterminator="\n")


def test_formula_among_numbers_is_escaped():
    file = io.BytesIO()
    write_csv(pd.DataFrame({"x": ["-1.5", "2", "-1-1", ""]}), file)
    assert file.getvalue() == b'x\n-1.5\n2\n\'-1-1\n""\n'
