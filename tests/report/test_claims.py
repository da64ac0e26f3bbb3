"""Verdicts and answers on the results of `make quick`, with and without modifications."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hetreg.report import claims, conclusions
from hetreg.report.results import Results
from hetreg.report.sections import findings, scenarios
from hetreg.report.verdicts import evaluate_claims

WLS_CLAIM = claims.WLS_BEATS_OLS[1]


def evaluate_claim(claim, results):
    return evaluate_claims([claim], results)[0]


def scale_scores(study, method, metric, factor):
    study.fits.loc[study.fits["method"] == method, metric] *= factor


@pytest.fixture
def results(quick_run):
    return Results(quick_run)


def test_verdict_with_original_scores(results):
    assert evaluate_claim(WLS_CLAIM, results).verdict == "supported"


def test_verdict_with_modified_scores(results):
    scale_scores(results.studies["heteroscedastic"], "ols", "rmse_true", 0.1)
    assert evaluate_claim(WLS_CLAIM, results).verdict == "contradicted"
    assert evaluate_claim(claims.WLS_BEATS_OLS[0], results).verdict != "contradicted"


def test_verdict_with_missing_study(results):
    del results.studies["heteroscedastic"]
    assert evaluate_claim(WLS_CLAIM, results).verdict == "not run"


def test_failed_fits_prevent_support(results):
    fits = results.studies["heteroscedastic"].fits
    has_failed = (fits["method"] == "wls_known") & (fits["replication"] == 0)
    fits.loc[has_failed, ["rmse_true", "error"]] = [np.nan, "ValueError"]
    assert evaluate_claim(WLS_CLAIM, results).verdict == "undecided"


def test_failures_on_different_replications_do_not_cancel(results):
    fits = results.studies["heteroscedastic"].fits
    has_failed = fits["replication"] == fits["method"].map({"wls_known": 0, "ols": 1})
    fits.loc[has_failed, ["rmse_true", "error"]] = [np.nan, "ValueError"]
    evaluation = evaluate_claim(WLS_CLAIM, results)
    assert evaluation.hypotheses[0].failure_rate_difference == 0
    assert evaluation.verdict == "undecided"


@pytest.mark.parametrize(
    ("study_name", "build_hypotheses"),
    [
        ("heteroscedastic", claims.check_ols_miscalibration),
        ("heteroscedastic", claims.check_wls_coverage),
        ("efficiency", claims.check_cqr_efficiency),
        ("efficiency", claims.compare_cqr_efficiency_with_theory),
    ],
)
def test_failed_fits_prevent_support_without_a_baseline(results, study_name, build_hypotheses):
    study = results.studies[study_name]

    def compute_verdicts():
        return {
            replace(part, lower=-np.inf, upper=np.inf).compute_verdict(0.05)
            for part in build_hypotheses(study)
        }

    assert compute_verdicts() == {"supported"}
    study.fits.loc[study.fits["replication"] == 0, "error"] = "ValueError"
    assert compute_verdicts() == {"undecided"}


def test_study_is_matched_by_design(results):
    results.studies["renamed"] = results.studies.pop("heteroscedastic")
    assert evaluate_claim(WLS_CLAIM, results).verdict == "supported"
    results.studies["real"].config.update(generator="mine.generate_sample")
    assert evaluate_claim(claims.CQRNN_WINS_ON_REAL_DATA, results).study is None


def test_user_tables_are_excluded_from_claims(results):
    assert evaluate_claim(claims.CQRNN_WINS_ON_REAL_DATA, results).estimated
    results.studies["real"].config.update(public=["boston"])
    assert evaluate_claim(claims.CQRNN_WINS_ON_REAL_DATA, results).verdict == "not run"


def test_claim_with_missing_rivals_is_incomplete(results):
    evaluation = evaluate_claim(claims.CQRNN_WINS_ON_REAL_DATA, results)
    assert [part.baseline_label for part in evaluation.estimated] == [
        "OLS",
        "local QR",
        "local CQR",
    ]
    assert evaluation.verdict == "incomplete"


@pytest.mark.parametrize(
    ("factor", "expected"),
    [(100, "Regression, if the mean is linear."), (0.01, "The network.")],
)
def test_network_summary_follows_scores(results, factor, expected):
    for method in ("nn", "nn_small_tuned"):
        scale_scores(results.studies["heteroscedastic"], method, "rmse_true", factor)
    summary = conclusions.summarize_network_comparison(conclusions.evaluate_all_claims(results))
    assert summary.conclusion == expected


def test_cqrnn_summary_names_better_baseline(results):
    scale_scores(results.studies["composite"], "kernel_qr", "rmse_true", 1e-30)
    summary = conclusions.summarize_cqrnn_comparison(conclusions.evaluate_all_claims(results))
    assert summary.conclusion == "Not against every rival."
    assert "of 11 rivals, and worse than SVQR." in summary.sentences[0]


def test_no_findings_without_builtin_design(results):
    for study in results.studies.values():
        study.config.update(generator="mine.generate_sample")
    assert [*findings.summarize_comparisons(results), *findings.summarize_claims(results)] == []


def test_mechanism_lists_only_levels_that_ran(results):
    _, table = scenarios.describe_mechanism(results.studies["heteroscedastic"])
    assert list(table.formatted["Level"]) == ["constant", "linear", "normal"]


def test_readme_check_detects_changed_number(quick_run, tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs/check_findings.py"))
    readme = tmp_path / "README.md"
    readme.write_text(f"before\n{script['START']}{script['END']}after\n")
    arguments = ["--run-directory", str(quick_run), "--readme", str(readme)]
    assert script["main"]([*arguments, "--write"]) == 0
    assert script["main"](arguments) == 0
    text = readme.read_text("utf-8")
    assert text.startswith("before\n")
    assert text.endswith("after\n")
    readme.write_text(text.replace("0.", "9.", 1), "utf-8")
    assert script["main"](arguments) == 1
