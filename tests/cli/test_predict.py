"""Tests of the output options of `hetreg predict`."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hetreg
from hetreg.cli import predict
from hetreg.data.table import delimited, formats

FIT = ("fit", "houses.csv", "--target", "price", "--out", "model.hetreg")
PREDICT = ("predict", "model.hetreg", "houses.csv")


@pytest.mark.parametrize("interval", ["own", "conformal"])
def test_several_levels_and_quantiles(run_command, houses, interval):
    run_command(*FIT, "--model", "OLS", "--interval", interval)
    options = ("--level", "0.8", "--level", "0.95", "--quantile", "0.25", "--level", "0.8")
    table = pd.read_csv(io.StringIO(run_command(*PREDICT, *options).stdout))
    bounds = ["lower_0.8", "upper_0.8", "lower_0.95", "upper_0.95"]
    assert list(table) == [*houses, "prediction", *bounds, "quantile_0.25"]
    model = hetreg.load("model.hetreg")
    assert_allclose(table[bounds[:2]], model.predict_interval(houses, 0.8))
    assert_allclose(table[bounds[2:]], model.predict_interval(houses, 0.95))
    assert_allclose(table[["quantile_0.25"]], model.predict_quantiles(houses, [0.25]))


def test_thresholds_to_output_file(run_command, houses):
    run_command(*FIT, "--model", "CQRNN")
    result = run_command(*PREDICT, "--threshold", "9", "--threshold", "-2.5", "--out", "new/a.csv")
    assert result.stdout == ""
    table, model = pd.read_csv("new/a.csv"), hetreg.load("model.hetreg")
    assert list(table)[-4:] == ["lower", "upper", "exceedance_9", "exceedance_-2.5"]
    assert_allclose(table["exceedance_9"], model.predict_exceedance(houses, 9))
    assert_allclose(table["exceedance_-2.5"], model.predict_exceedance(houses, -2.5))


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (("--out", "houses.csv"), "is an input"),
        (("--out", "./model.hetreg"), "is an input"),
        (("--out", "new.xlsx"), "names a binary file"),
        (("--threshold", "2"), "which OLS lacks"),
        (("--threshold", "nan"), "finite number"),
    ],
)
def test_invalid_output_options(run_command, options, expected_message):
    run_command(*FIT, "--model", "OLS")
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    result = run_command(*PREDICT, *options)
    assert result.returncode != 0
    assert expected_message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


def test_later_rows_are_not_extrapolation(run_command, houses):
    days = pd.date_range("2021-01-01", periods=80, freq="20D")
    houses.assign(day=days, year=days.year).to_csv("houses.csv", index=False)
    run_command(*FIT, "--model", "OLS", "--time", "day")
    Path("later.csv").write_text("area,town,day,year\n5,Bern,2030-01-01,2030\n")
    assert run_command("predict", "model.hetreg", "later.csv").stderr == ""
    Path("earlier.csv").write_text("area,town,day,year\n5,Bern,2001-01-01,2001\n")
    assert "range, in 'day', 'year'" in run_command("predict", "model.hetreg", "earlier.csv").stderr


def test_contributions_add_up(run_command):
    run_command(*FIT, "--model", "WLS")
    table = pd.read_csv(io.StringIO(run_command(*PREDICT, "--explain", "--level", "0.8").stdout))
    for output, expected in {
        "prediction": table.prediction,
        "width": table.upper - table.lower,
    }.items():
        names = [f"{output}_{term}" for term in ("baseline", "from_area", "from_town")]
        assert_allclose(table[names].sum(axis=1), expected)
    slope = np.polyfit(table.area, table.prediction_from_area, 1)[0]
    assert slope == pytest.approx(hetreg.load("model.hetreg").coef_[0])


def test_one_evaluation_per_chunk(run_command, houses, monkeypatch):
    run_command(*FIT)
    model, row_counts = hetreg.load("model.hetreg"), []
    expected = np.column_stack([model.predict(houses), model.predict_interval(houses)])
    predict_distribution = type(model.model_).predict_distribution

    def record_call(self, X):
        row_counts.append(len(X))
        return predict_distribution(self, X)

    monkeypatch.setattr(type(model.model_), "predict_distribution", record_call)
    monkeypatch.setattr(predict, "CHUNK_SIZE", 30)
    output = run_command(*PREDICT, "--quantile", "0.5", "--threshold", "9").stdout
    assert row_counts == [30, 30, 20]
    table = pd.read_csv(io.StringIO(output))
    assert_allclose(table[["prediction", "lower", "upper"]], expected, rtol=1e-5)


def test_chunked_file(run_command, houses, monkeypatch):
    run_command(*FIT, "--model", "OLS")
    houses.loc[[3, 70], "area"] = 99
    houses.to_csv("houses.csv", index=False)
    expected = run_command(*PREDICT)
    monkeypatch.setattr(formats, "BLOCK_SIZE", 100)
    monkeypatch.setattr(delimited, "MIN_CHUNK_LINES", 20)
    result = run_command(*PREDICT)
    assert "2 of 80 rows outside" in result.stderr
    assert result.stderr == expected.stderr
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(r.stdout)) for r in (result, expected)))

    with Path("houses.csv").open("a") as file:
        file.write("large,Bern,1\n")
    Path("out.csv").write_text("earlier output")
    paths = set(Path().iterdir())
    assert "row 82 has 'large'" in run_command(*PREDICT, "--out", "out.csv").stderr
    assert Path("out.csv").read_text() == "earlier output"
    assert set(Path().iterdir()) == paths
    assert run_command(*PREDICT).stdout == ""
