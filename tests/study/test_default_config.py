"""The default config runs every method that docs/studies.md lists, with equal tuning effort."""

import re
from math import prod
from pathlib import Path

import pytest
import yaml

from hetreg.report.paper_methods import CONVENTIONAL_METHODS
from hetreg.study import locations
from hetreg.study.config.validation import load_config

CONFIG = load_config(yaml.safe_load(locations.CONFIG.read_bytes()))
PAGE = (Path(__file__).parents[2] / "docs/studies.md").read_text("utf-8")
SECTION = PAGE.partition("## The papers' methods")[2].partition("\n## ")[0]
ROWS = {
    name: [re.findall("`(.*?)`", cell) for cell in cells]
    for name, *cells in (line.strip("| ").split(" | ") for line in SECTION.splitlines())
    if len(cells) == 3 and "`" in cells[0]
}
# In the order in which the papers' opening pages name them
PAPER_METHODS = [
    "Ordinary least squares",
    "Weighted least squares",
    "Multilayer perceptron",
    "Regression tree",
    "Quantile regression",
    "Composite quantile regression",
    "Weighted CQR",
    "Other weights for CQR",
    "Local polynomial CQR",
    "Semiparametric CQR",
    "Partially linear additive CQR",
    "Single-index CQR",
    "Support vector machine",
    "QRNN",
    "SVQR",
    "CSVQR",
    "CQRNN",
    "Selection by extended BIC",
    "CQRNN after feature extraction",
    "Local polynomial QR",
    "Partially linear additive QR",
    "B-spline QR",
]


@pytest.mark.parametrize("paper_method", PAPER_METHODS)
def test_documented_method_runs_in_documented_studies(paper_method):
    (estimator,), methods, studies = ROWS[paper_method]
    assert {CONFIG.methods[name].model for name in methods} == {estimator}
    assert set(studies) == {
        name for name in CONFIG.run if set(methods) & set(CONFIG.studies[name].methods)
    }


def test_tuned_methods_have_equal_candidate_counts():
    """A grid has 12 candidates if it has two parameters, and 6 if it has one."""
    grids = [method.tune for method in CONFIG.methods.values() if method.tune]
    assert {(len(grid), prod(map(len, grid.values()))) for grid in grids} == {(2, 12), (1, 6)}


@pytest.mark.parametrize("study", ["composite", "real"])
def test_rivals_are_run_and_tuned(study):
    methods = [CONFIG.methods[name] for name in CONFIG.studies[study].methods]
    is_tuned = {method.model: bool(method.tune) for method in methods}
    for role in CONVENTIONAL_METHODS:
        assert is_tuned[role.model] == (role.model not in ("OLS", "QR", "CQR"))
