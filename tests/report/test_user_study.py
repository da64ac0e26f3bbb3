"""The report on a user's own study: `USER_STUDY` of conftest.py, which is named "composite"."""

import json
import re
import shutil
import subprocess
import sys
from copy import copy
from dataclasses import replace
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import pytest

from hetreg.report.build import build_report
from hetreg.report.execution import NotebookError
from hetreg.report.rendering.formatting import format_distinct, format_percent
from hetreg.report.results import Results
from hetreg.report.sections import design, measures, performance, rankings, scenario_tables, tuning
from hetreg.report.sections.performance_plots import rank_intervals, select_worst_scenarios
from hetreg.study.locations import SNAKEFILE


@pytest.fixture(scope="module")
def study(edge_case_run):
    return Results(edge_case_run).studies["composite"]


def test_failing_method_ranks_last(study):
    scores = study.scores("rmse_true")
    assert scores["fragile"].mean() < scores["ols"].mean()  # it fails on the hardest samples
    ranking = study.rank_methods("rmse_true")
    assert (ranking.index[-1], ranking["status"].iloc[-1]) == ("fragile", "worse")
    assert ranking.at["fragile", "failure_rate"] == pytest.approx(scores["fragile"].isna().mean())
    assert "Fragile <OLS> failed on" in rankings.describe_ranking(study, ranking)
    assert (rankings.convert_to_ratios(ranking)["ratio"].dropna() >= 1).all()


@pytest.mark.parametrize(("failure_count", "expected"), [(1, "Fragile"), (10, "OLS")])
def test_lowest_mse_includes_failed_fits(study, failure_count, expected):
    study = copy(study)
    study.estimates = pd.DataFrame({"scenario": ["s"], "estimand": "x", "estimate": 3, "truth": 1})
    rows = pd.DataFrame(
        {"method": ["fragile", "ols"], "estimate": [0.5, 1], "n_failed": [failure_count, 0]}
    ).assign(scenario="s", estimand="x", metric="mse", n_ok=lambda rows: 100 - rows["n_failed"])
    assert next(performance._describe_mse(study, rows)).startswith(expected)


def test_page_order_and_sections(edge_case_run):
    html = (edge_case_run / "reports/composite.html").read_text()
    expected = [
        "Estimates of dose",
        "Lollipop plot",
        "Data-generating mechanism</h2>",
        "The scenarios.",
        "Zip plot",
        "Tuning curve of CQR:",
        "rows.train: mean",
    ]
    positions = [html.index(text) for text in expected]
    assert positions == sorted(positions)
    assert "fully crossed" not in html
    assert "Interactions with the method" not in html


def test_performance_table_matches_estimates(study):
    _, table, _ = performance.describe_performance(study)
    rows = study.estimates.query("method == 'ols' and scenario == @study.scenarios.index[0]")
    errors = rows["estimate"] - rows["truth"]
    cell = table.formatted["Bias"].iloc[0]
    assert float(cell.text.replace("−", "-")) == pytest.approx(errors.mean(), abs=errors.sem() / 2)
    assert float(cell.subtext.removeprefix("± ")) == pytest.approx(errors.sem(), rel=0.3)


def test_measures_table_includes_estimands(study):
    (table,) = measures.tabulate_measures(study, "rmse_true")
    rows = table.formatted.set_index("Measure")
    assert list(rows.index[[0, -1]]) == ["Bias", "RMSE against the truth"]
    assert rows.at["Bias", "Needed: worst"] == "10,000"  # 1 / sqrt(n) = 1%
    coverage = study.performance.query("metric == 'ci_coverage'")["estimate"]
    expected = (coverage * (1 - coverage)).max() / 0.005**2
    actual = float(rows.at["CI coverage", "Needed: worst"].replace(",", ""))
    assert actual == pytest.approx(expected, abs=1.1)


def test_long_performance_table_is_expanded(study):
    _, table, _ = performance.describe_performance(study)
    assert "<details>" not in replace(table, formatted=pd.concat([table.formatted] * 10)).render()
    html = replace(table, formatted=pd.concat([table.formatted] * 100)).render()
    assert "Show the first 400 of" in html


def test_percentages_match_running_text(study):
    row = SimpleNamespace(metric="ci_coverage", estimate=0.92, mcse=0.03)
    assert str(performance._format_cell(row, False)) == format_percent(0.92, 0.03) == "92 ± 3%"
    (table,) = scenario_tables.tabulate_metric(study, "coverage")
    text = " ".join(map(str, table.formatted.to_numpy().ravel()))
    assert re.search(r"\d ± [\d.]+%", text)
    assert "% ±" not in text


def test_true_values_are_listed(study):
    table, _ = design.describe_estimands(study)
    assert table.formatted["True value"].tolist() == ["0 or 1"]
    assert format_distinct(pd.Series(range(-1, 19))) == "20 values from −1 to 18"


def test_tuning_curve_has_a_panel_per_estimand(study):
    rows, study = study.performance, copy(study)
    only_ols = rows[rows["method"] == "ols"].assign(estimand="age")
    study.performance = pd.concat([only_ols, rows, rows.assign(estimand="weight")])
    _, block = tuning.plot_tuning_curves(study)
    titles = [ax.get_title(loc) for ax in block.figure.axes for loc in ("left", "center")]
    assert [title for title in titles if title.startswith("MSE")] == [
        "MSE of dose",
        "MSE of weight",
    ]


def test_zip_order():
    rows = pd.DataFrame({"truth": 1.0, "estimate": [4.0, 0.5, 1.1, 0.0]})
    half_widths = np.array([1, 1, 1, 0.5])
    rows = rows.assign(lower=rows["estimate"] - half_widths, upper=rows["estimate"] + half_widths)
    intervals = rank_intervals(rows)
    assert intervals.index.tolist() == [2, 1, 3, 0]
    assert intervals["misses"].tolist() == [False, False, True, True]


def test_tuning_curve_matches_scores(study):
    methods = [method for method in study.methods if method.startswith("cqr")]
    rows = study.get_metric_summary("rmse_true").reset_index()
    curve = tuning.compute_curves(study, rows[rows["method"].isin(methods)], "penalty", True)
    expected = study.scores("rmse_true")[methods].mean().to_numpy()
    assert curve.sort_values("grid_index")["estimate"].to_numpy() == pytest.approx(expected)


def test_miniature_note(quick_run, study):
    (note,) = design.note_miniature_run(Results(quick_run))
    assert "miniature run" in note
    assert not list(design.note_miniature_run(study.results, study))


def test_notebook_outputs(edge_case_run):
    notebook = nbformat.read(edge_case_run / "reports/composite.notebook.ipynb", as_version=4)
    nbformat.validate(notebook)
    html = (edge_case_run / "reports/composite.notebook.html").read_text()
    assert html.count("data:image/png") == 1
    assert 'class="dataframe"' in html
    assert "Line2D" not in html  # the semicolon suppresses it


def test_notebook_edit_reruns_only_report(edge_case_run, tmp_path):
    shutil.copytree(edge_case_run, tmp_path, dirs_exist_ok=True)
    (tmp_path / "my notes.py").write_text("print(study.name)")
    command = [sys.executable, "-m", "snakemake", "--snakefile", SNAKEFILE, "--dry-run"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True, stderr=subprocess.STDOUT)
    assert set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE)) - {"all"} == {"report"}


def test_front_page_and_notebook_error(edge_case_run, tmp_path):
    shutil.copytree(edge_case_run, tmp_path, dirs_exist_ok=True)
    path = tmp_path / "results/provenance.json"
    provenance = json.loads(path.read_text())
    provenance["config"]["run"] = ["composite"]
    path.write_text(json.dumps(provenance))
    (tmp_path / "my notes.py").write_text("1 / 0")
    with pytest.raises(NotebookError, match=r"my notes\.py raised ZeroDivisionError"):
        build_report(tmp_path)
    html = (tmp_path / "reports/index.html").read_text()
    body = re.sub(r'base64,[^"]*', "", html.partition("<main>")[2])
    assert "<h1>Slopes &lt;b&gt;under&lt;/b&gt; heavy tails</h1>" in body
    assert "my_metrics.py" in body.partition("depend on")[2].partition("</figure>")[0]
    assert not re.search("claim|Paliwal|Xu|paper", body)


def test_zip_plot_keeps_scenario_with_lowest_coverage(study):
    coverage = study.performance.query("estimand == 'dose' and metric == 'ci_coverage'")
    (scenario,), caption = select_worst_scenarios(study, "dose", "ci_coverage", 1)
    lowest = coverage.loc[coverage["scenario"] == scenario, "estimate"].min()
    assert lowest == coverage["estimate"].min()
    assert "lowest coverage" in caption
