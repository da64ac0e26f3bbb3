"""Tests of `--group` and `--time` with the default model."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hetreg

FIT = ("fit", "sales.csv", "--target", "sales", "--out", "model.hetreg", "--set", "n_folds=3")


@pytest.fixture(autouse=True)
def sales():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": np.repeat(np.arange(20), 9), "x": rng.normal(size=180)})
    frame["sales"] = frame.x + rng.normal(0, 10, 20)[frame.shop] + rng.normal(size=180)
    frame.to_csv("sales.csv", index=False)
    return frame


def predict_rows(run_command, text):
    Path("new.csv").write_text(text)
    result = run_command("predict", "model.hetreg", "new.csv")
    assert result.returncode == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))[["lower", "upper"]].to_numpy(), result.stderr


def test_known_and_new_groups(run_command, sales):
    assert run_command(*FIT, "--group", "shop", "--set", "monotonic_cst=[1]").returncode == 0
    (known, unseen, empty), messages = predict_rows(run_command, "x,SHOP\n0,3\n0,99\n0,\n")
    assert "2 of 3 rows with no known group in 'shop'" in messages
    assert known[0] < (sales.sales - sales.x)[sales.shop == 3].mean() < known[1]
    assert np.ptp(known) < np.ptp(unseen) / 2
    np.testing.assert_array_equal(empty, unseen)
    np.testing.assert_array_equal(predict_rows(run_command, "x\n0\n")[0], [unseen])

    sales.drop(columns="shop").to_csv("new.csv", index=False)
    result = run_command("evaluate", "model.hetreg", "new.csv", "--report", "report.html")
    assert result.returncode == 0
    assert "180 of 180 rows with no known group" in result.stderr


def test_dropped_group_column(run_command):
    run_command(*FIT, "--group", "shop", "--drop", "SHOP")
    assert list(hetreg.load("model.hetreg").feature_names_in_) == ["x"]


def test_panel_forecast(run_command, sales):
    sales.assign(week=np.arange(180) % 9).to_csv("sales.csv", index=False)
    result = run_command(*FIT, "--group", "shop", "--time", "week")
    assert "Forecast calibration" in result.stdout
    (known, unseen), _ = predict_rows(run_command, "x,shop,week\n0,3,9\n0,99,9\n")
    assert np.ptp(known) < np.ptp(unseen) / 2
    np.testing.assert_array_equal(predict_rows(run_command, "x,week\n0,9\n")[0], [unseen])
