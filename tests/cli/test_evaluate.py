"""Tests of `hetreg evaluate`."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import hetreg

FIT = ("fit", "houses.csv", "--target", "price", "--out", "model.hetreg", "--model")
EVALUATE = ("evaluate", "model.hetreg", "test.csv")


@pytest.fixture
def new_houses():
    """Rows like the training rows, with three times the noise for one agent."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(1, 9, 300),
            "town": rng.choice(["Bern", "NA", "Zürich"], 300),
            "agent": rng.choice(["Ann", "<b>Bo</b>"], 300),
        }
    )
    noise = rng.normal(0, 1.2, 300) * np.where(frame.agent == "Ann", 1, 3)
    frame["price"] = 2 * frame.area + (frame.town == "NA") + noise
    pd.concat([frame, frame[:2].assign(price=np.nan)]).to_csv("test.csv", index=False)
    return frame


def test_scores_match_statsmodels(run_command, houses, new_houses):
    run_command(*FIT, "OLS")
    result = run_command(*EVALUATE, "--by", "AGENT", "--level", "0.8")
    header, *rows, verdict = result.stdout.splitlines()
    table = pd.DataFrame([row.split() for row in rows], columns=header.split()).set_index("agent")
    prediction = smf.ols("price ~ area + town", houses).fit().get_prediction(new_houses)
    is_covered = new_houses.price.between(*prediction.conf_int(obs=True, alpha=0.2).T)
    expected = {"all": is_covered.mean(), **is_covered.groupby(new_houses.agent).mean()}
    assert table.coverage.astype(float).to_dict() == pytest.approx(expected, abs=5e-4)
    assert table.undercovers.to_dict() == {"all": "yes", "<b>Bo</b>": "yes", "Ann": "no"}
    assert "1 of 2 subgroups: '<b>Bo</b>'" in verdict
    assert "Dropped 2 rows with no 'price'" in result.stderr


def test_report_is_one_offline_page(run_command, new_houses):
    run_command(*FIT, "OLS")
    assert run_command(*EVALUATE, "--by", "agent", "--report", "out/page.html").returncode == 0
    (path,) = Path("out").iterdir()
    html = path.read_text(encoding="utf-8")
    assert all(url.startswith(("#", "data:")) for url in re.findall('(?:src|href)="(.*?)"', html))
    assert "<b>Bo</b>" not in html
    assert "<b>Bo</b>" in unescape(html)
    lower, upper = hetreg.load("model.hetreg").predict_interval(new_houses).T
    worst_index = np.maximum(lower - new_houses.price, new_houses.price - upper).idxmax()
    first_cell = re.search(r"<td>(\d+)</td>", html.rpartition("Worst misses")[2])
    assert int(first_cell[1]) == worst_index + 2


def test_report_of_a_panel(run_command):
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=80).repeat(2)
    frame = pd.DataFrame({"day": days, "shop": [7, 9] * 80, "price": rng.normal(size=160)})
    frame[:120].to_csv("houses.csv", index=False)
    frame[120:].to_csv("test.csv", index=False)
    run_command(*FIT, "OLS", "--interval", "conformal", "--time", "day", "--group", "shop")
    time_index = hetreg.load("model.hetreg").time_index_
    assert (time_index.key, time_index.series_index.labels) == ("day", ["7", "9"])
    assert "range" not in run_command(*EVALUATE, "--report", "page.html").stderr
    html = Path("page.html").read_text(encoding="utf-8")
    headings = ["Summary", "Calibration", "Coverage by subgroup", "Over time", "Worst misses"]
    assert re.findall("<h2.*?>(.*?)</h2>", html) == headings


def test_library_model_needs_target(run_command, houses, new_houses):
    hetreg.save(hetreg.OLS().fit(houses[["area"]], houses.price), "model.hetreg")
    assert "Name it with --target" in run_command(*EVALUATE).stderr
    assert "on 300 rows" in run_command(*EVALUATE, "--target", "price").stdout


def test_model_without_interval(run_command, new_houses):
    run_command(*FIT, "QR")
    assert "no interval to evaluate" in run_command(*EVALUATE).stderr


def test_weights_of_the_fit_apply(run_command, houses, new_houses):
    houses.assign(count=np.arange(80) % 3).to_csv("houses.csv", index=False)
    run_command(*FIT, "OLS", "--weight", "count")
    counts = np.where(new_houses.agent == "Ann", 1, np.arange(300) % 4)
    new_houses.loc[new_houses.index.repeat(counts)].to_csv("test.csv", index=False)
    expected = run_command(*EVALUATE, "--by", "town")
    assert "weights 'count', which this file lacks" in expected.stderr
    for name, options in [("Count", ["--report", "page.html"]), ("size", ["--weight", "size"])]:
        new_houses.assign(**{name: counts}).to_csv("test.csv", index=False)
        assert run_command(*EVALUATE, "--by", "town", *options).stdout == expected.stdout
    assert "weighted by Count" in Path("page.html").read_text(encoding="utf-8")
    new_houses.assign(count=0).to_csv("test.csv", index=False)
    assert "'count' is 0 in every row" in run_command(*EVALUATE).stderr
