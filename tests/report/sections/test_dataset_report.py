import re
import shlex

from hetreg import cli
from hetreg.report.results import Results
from hetreg.report.sections.dataset_report import DatasetReport


def test_page_with_special_column_names(comparison_run, column_names, inspect_page):
    snapshot = inspect_page(comparison_run / "reports/index.html")
    assert snapshot["defects"] == []
    for expected in (
        f"Predicting {column_names['target']}",
        "'id' looks like an identifier",
        "Recommended method\nWLS",
        "Noise scale\nHeteroscedastic",
        f"Grouped by “{column_names['dose']}”",
        "No evidence of heavy tails",
        "Coverage of WLS on",
        "How each predictor was read",
    ):
        assert expected in snapshot["text"]
    svg = (comparison_run / "reports/figures/compare-effects.svg").read_text()
    assert all(label in svg for label in (r"$\dose{$ &lt;b&gt;", "$south$", "&lt;i&gt;north"))


def test_exclusion_for_large_nonsignificant_undercoverage(comparison_run):
    study = Results(comparison_run).studies["compare"]
    study.fits.loc[study.fits["method"] == "wls", "coverage"] = [0.3, 1.0] * 4
    report = DatasetReport(study)
    assert (report.ranking.index[0], report.recommended_method) == ("wls", "ols")
    assert report.exclusion_reasons == {"wls": "it covered only 65.0%"}


def test_recommended_fit_command(comparison_run, inspect_page, monkeypatch):
    text = inspect_page(comparison_run / "reports/index.html")["text"]
    (command,) = re.findall("^hetreg fit .*", text, re.MULTILINE)
    monkeypatch.chdir(comparison_run)
    assert cli.main(shlex.split(command)[1:]) == 0
    assert (comparison_run / "model.hetreg").exists()
