"""Tests of the column roles and the messages of `hetreg fit`."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import hetreg

FIT = ("fit", "houses.csv", "--target", "price", "--out", "model.hetreg")


def test_weight_matches_repeated_rows(run_command, houses):
    counts = np.arange(80) % 4
    houses.assign(n=counts).to_csv("houses.csv", index=False)
    run_command(*FIT, "--model", "OLS", "--weight", "n")
    reference = smf.ols("price ~ area + town", houses.loc[houses.index.repeat(counts)]).fit()
    assert_allclose(hetreg.load("model.hetreg").predict(houses), reference.predict(houses))


@pytest.mark.parametrize(("value", "problem"), [(-1, "negative"), (np.nan, "empty")])
def test_invalid_weight(run_command, houses, value, problem):
    houses.assign(n=[1, value, *[1] * 78]).to_csv("houses.csv", index=False)
    assert f"'n' is {problem} in row 3" in run_command(*FIT, "--weight", "n").stderr


def test_list_columns(run_command, houses):
    rng = np.random.default_rng(0)
    extra = {f"x{index}": rng.normal(size=80) for index in range(30)}
    houses.assign(**extra, PID=rng.permutation(9000)[:80]).to_csv("houses.csv", index=False)
    messages = run_command(*FIT, "--model", "OLS").stderr
    assert "Add --list-columns" in messages
    assert "'PID' looks like an identifier" in messages
    lines = run_command(*FIT, "--model", "OLS", "--list-columns").stderr.splitlines()
    rows = {line.split()[0]: line.split()[1:] for line in lines}
    assert all(rows[name][:3] == ["number", "0", "80"] for name in extra)
    assert rows["town"][:3] == ["category", "0", "3"]
    assert rows["PID"][-2:] == ["possible", "identifier"]


def test_summary_on_standard_output(run_command):
    output = run_command(*FIT, "--model", "OLS").stdout
    assert "Most important columns" in output
    assert str(hetreg.load("model.hetreg").summary()).startswith(output)
