"""End-to-end tests that load the pages of finished runs in Chromium."""

import re
import subprocess
import sys

import nbformat
import pytest

from hetreg.report.build import _load_notebook
from hetreg.report.pages import plan_pages
from hetreg.study.locations import SNAKEFILE

QUICK_RUN_PAGES = [
    "index",
    "heteroscedastic",
    "composite",
    "structured",
    "efficiency",
    "intervals",
    "real",
]


def test_page_inspection_with_defects(inspect_page, tmp_path):
    path = tmp_path / "defective.html"
    path.write_text(
        '<!doctype html><head></head><img alt="x" src="missing.png"><a href="missing.html">a</a>'
        '<a href="#missing">b</a><a href="#valid" id="valid">c</a><p style="width: 3000px">d</p>'
    )
    defect_types = [defect.partition(":")[0] for defect in inspect_page(path)["defects"]]
    assert defect_types == ["request", "blank figure", *["broken link"] * 2, "horizontal overflow"]


@pytest.mark.parametrize("page_name", QUICK_RUN_PAGES)
def test_quick_run_page(quick_run, inspect_page, page_name):
    snapshot = inspect_page(quick_run / f"reports/{page_name}.html")
    assert snapshot["defects"] == []
    assert snapshot["figure_count"] >= 1
    assert {f"{name}.html" for name in QUICK_RUN_PAGES} <= set(snapshot["links"])
    assert not re.search(r"\bnan\b|page\.display_sections|Traceback", snapshot["text"])


@pytest.mark.parametrize("page_name", QUICK_RUN_PAGES)
def test_executed_notebook(quick_run, page_name):
    notebook = nbformat.read(quick_run / f"reports/{page_name}.ipynb", as_version=4)
    nbformat.validate(notebook)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")


@pytest.mark.parametrize(
    ("page_name", "expected"),
    [
        ("index", "Study: known"),
        ("heteroscedastic", "Only OLS can be ranked"),
        ("index.study", "Every fit of Broken failed"),
        ("known", "The dashed lines are the true interval"),
        ("known", "each with 10 to 30 replications of a method"),
        ("real", "No fit to this dataset can be shown"),
        ("composite", "Slopes <b>under</b> heavy tails\n\nTo compare *slopes*.\n\nAnd intervals."),
        ("composite.notebook", "Fits: 300 <i>"),
    ],
)
def test_edge_case_page(edge_case_run, inspect_page, page_name, expected):
    snapshot = inspect_page(edge_case_run / f"reports/{page_name}.html")
    assert snapshot["defects"] == []
    assert expected in snapshot["text"]
    assert not re.search(r"\bnan\b", snapshot["text"])


@pytest.mark.parametrize(
    ("public", "expected"), [(["mcycle"], {"Aims", "Data"}), ([], {"Summary", "Data"})]
)
def test_table_notebook_follows_the_design(tmp_path, public, expected):
    config = {"run": ["mine"], "studies": {"mine": {"generator": None, "public": public}}}
    notebook = _load_notebook(plan_pages(config)["mine"], "mine", tmp_path, config)
    source = "\n".join(cell.source for cell in notebook.cells)
    assert set(re.findall("^## (Aims|Summary|Data)$", source, re.M)) == expected
    assert ("findings.describe_hetcqrnn" in source) == bool(public)


def test_previous_report_cleanup(edge_case_run):
    assert (edge_case_run / "reports/notes.txt").exists()
    assert not (edge_case_run / "reports/removed.html").exists()


def test_manifest_contents(edge_case_run):
    report_directory = edge_case_run / "reports"
    paths = [path for path in report_directory.rglob("*") if path.is_file()]
    expected = {path.relative_to(report_directory).as_posix() for path in paths}
    actual = set((report_directory / ".files").read_text().splitlines())
    assert "real.html" in actual
    assert actual == expected - {"notes.txt", ".files", ".key"}


def test_snakemake_report_bundle(edge_case_run):
    command = [sys.executable, "-m", "snakemake", "--report", "bundle.html"]
    subprocess.run([*command, "--snakefile", SNAKEFILE], cwd=edge_case_run, check=True)
    assert "heteroscedastic.html" in (edge_case_run / "bundle.html").read_text()
