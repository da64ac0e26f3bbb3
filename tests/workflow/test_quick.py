"""The numbers of `make quick`, against theory and within their Monte Carlo error."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

from hetreg.data.distributions import ERROR_DISTRIBUTIONS
from hetreg.study import locations


@pytest.fixture(scope="module")
def summary(quick_run):
    return pd.read_csv(quick_run / "results" / "summary.csv")


def assert_near(rows, expected):
    """Each row on its own, and all of them together."""
    errors = (rows["estimate"] - expected) / rows["mcse"]
    assert len(errors) > 0
    assert errors.abs().max() < 4
    assert abs(errors.sum()) < 3.5 * np.sqrt(len(errors))


def test_all_methods_succeed(summary):
    config = yaml.safe_load(locations.CONFIG.read_text())
    assert set(summary["study"]) == set(config["studies"])
    assert set(summary["method"]) == set(config["methods"])
    assert summary["n_failed"].sum() == 0
    assert np.isfinite(summary[["estimate", "mcse"]]).all(axis=None)


@pytest.mark.parametrize("level", [0.9, 0.95])
def test_exact_interval_coverage(summary, level):
    rows = summary.query("study == 'heteroscedastic' and metric == 'coverage' and level == @level")
    assert_near(rows.query("method == 'wls_known'"), level)
    assert_near(rows.query("method == 'ols' and pattern == 'constant'"), level)


def test_conditional_coverage(quick_run):
    along = pd.read_csv(quick_run / "results" / "coverage_along.csv")
    coverage = along.query("pattern == 'linear' and level == 0.9").groupby(["method", "bin"])
    coverage = coverage["coverage"].mean()
    assert coverage["ols", 0] > 0.99
    assert coverage["ols", 9] < 0.75
    assert coverage["wls_known"].between(0.87, 0.93).all()


def test_efficiency_matches_theory(summary):
    rows = summary.query("study == 'efficiency' and metric == 'efficiency'")
    assert_near(rows.query("method == 'ols' and errors == 'normal'"), 1)
    cqr = rows.query("method == 'cqr'")
    assert_near(cqr, cqr["errors"].map(lambda name: ERROR_DISTRIBUTIONS[name].cqr_efficiency()))


def test_composite_study_metrics(summary):
    rows = summary.query("study == 'composite' and method == 'cqrnn' and example == 1")
    assert rows.query("errors == 't3' and metric == 'rmse_true'")["estimate"].item() < 0.32
    assert not {"rmse", "interval_score"} & set(rows.query("errors == 'cauchy'")["metric"])


def test_mcycle_interval_score(summary):
    rows = summary.query("dataset == 'mcycle' and metric == 'interval_score' and level == 0.9")
    scores = rows.set_index("method")["estimate"]
    assert scores["hetcqrnn"] < 0.7 * scores["ols"]


def test_second_run_is_noop(quick_run, empty_runner):
    empty_runner.path = quick_run
    arguments = ("--configfile", locations.PRESETS / "quick.yaml")
    output = empty_runner.use_launcher().run_workflow(*arguments, target="all")
    assert "Nothing to be done" in output
    findings = pd.read_csv(quick_run / "reports/tables/index-findings.csv")
    verdicts = findings.drop_duplicates("claim")[["verdict", "claim"]].agg(" ".join, axis=1)
    *lines, report_path = output.splitlines()[-len(verdicts) - 1 :]
    assert [line.split() for line in lines] == verdicts.str.split().tolist()
    assert report_path == str(quick_run / "reports/index.html")


def test_provenance(quick_run):
    provenance = json.loads((quick_run / "results" / "provenance.json").read_text())
    assert provenance["versions"]["numpy"] == np.__version__
    assert provenance["datasets"]["mcycle"]["source"] == "MASS::mcycle"
    assert provenance["datasets"]["mcycle"]["rows"] == 133
