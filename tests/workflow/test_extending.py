"""The worked examples of docs/extending.md, as they stand there."""

import re

import pandas as pd

from hetreg.cli import main
from hetreg.study import locations
from hetreg.study.planning.design import to_path_component
from hetreg.study.replay import replay


def read_documented_files():
    page = (locations.ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```\w+\n(# (\S+\.(?:py|yaml|smk))\n.*?)```", page, re.S)
    return {name: text for text, name in blocks}


def test_documented_study_and_rule(empty_runner):
    assert main(["init", str(empty_runner.path), "--example", "starter"]) == 0
    files = read_documented_files()
    rules = files.pop("rules.smk")
    assert files == {path.name: path.read_text() for path in empty_runner.path.glob("*.*")}
    empty_runner.write_file("rules.smk", rules)
    empty_runner.edit_config(methods__neighbours__grid={"k": [15]})
    empty_runner.use_launcher().run_workflow(target="paper/bias.tex")

    summary = empty_runner.read_table()
    rows = summary.query("metric == 'coverage' and method == 'neighbours[k=15]'")
    assert len(rows) == 2
    assert ((rows["estimate"] - 0.9).abs() < 0.04).all()
    assert "rmse_true" in set(summary["metric"])
    # The least-squares slope tends to cov(x, y) / var(x) = 0.75·jump, and the two x differ by 0.5.
    rows = summary.query("metric == 'bias' and method == 'ols'")
    assert ((rows["estimate"] + [0.625, 3 * 0.625]).abs() < 4 * rows["mcse"]).all()
    assert f"{rows['estimate'].iloc[0]:.3f}" in (empty_runner.path / "paper/bias.tex").read_text()
    assert (
        replay("steps", {"n": 200, "jump": 3}, "ols", 1, empty_runner.path).test.error_distribution
        == "t3"
    )

    after = ["intervals steps _pooled 0", "summarise"]
    empty_runner.edit_config(levels=[0.8])
    assert empty_runner.list_pending_jobs() == after
    assert empty_runner.list_planned_jobs(target="paper/bias.tex") == ["bias_table", *after]
    with (empty_runner.path / "my_method.py").open("a") as file:
        file.write("EDITED = True\n")
    method = to_path_component("neighbours[k=15]")
    assert empty_runner.list_pending_jobs() == [
        f"check {method}",
        f"fit steps {method} all 0",
        *after,
    ]
    with (empty_runner.path / "my_generator.py").open("a") as file:
        file.write("EDITED = True\n")
    assert {"generate steps all 0", "fit steps ols all 0"} < set(empty_runner.list_pending_jobs())


def test_unknown_third_party_argument(study):
    study.edit_config(methods__tree__max_dept=3)
    output = study.run_workflow(succeeds=False)
    assert re.search("hetreg: .*unexpected keyword argument 'max_dept'", output)
    assert "rule fit" not in output


def test_group_and_time_columns(empty_runner):
    empty_runner.write_config("""
    seed: 1
    levels: [0.8]
    run: [own]
    methods: {ols: {model: OLS, interval: conformal}}
    studies: {own: {replications: 2, methods: [ols]}}
    datasets:
      grouped: {path: rows.csv, target: y, group: site, drop: day}
      timed: {path: rows.csv, target: y, time: day}
    """)
    table = pd.read_csv(empty_runner.path / "my {table}.csv")
    table["site"] = [f"site {row % 12}" for row in range(60)]
    table["day"] = pd.date_range("2024-01-01", periods=60)[::-1]
    table.to_csv(empty_runner.path / "rows.csv", index=False)
    empty_runner.run_jobs()
    assert empty_runner.read_table()["n_failed"].sum() == 0

    timed = replay("own", "dataset=timed", "ols", 1, empty_runner.path)
    assert timed.train.X["day"].max() < timed.test.X["day"].min()
    grouped = replay("own", "dataset=grouped", "ols", 1, empty_runner.path)
    assert list(grouped.train.X) == ["x", "kind"]
    assert not set(grouped.train.groups) & set(grouped.test.groups)
    assert len(set(grouped.model.scores_.folds)) == 9  # a fold for each training site
