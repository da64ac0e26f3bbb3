"""R methods in a study, with the real Rscript."""

import json
import re

import pytest

from hetreg.study import locations

CONFIG = """
seed: 1
levels: [0.9]
run: [toy]
methods:
  ols: {model: OLS}
  r: {model: method.R}
studies:
  toy:
    generator: linear
    factors: {pattern: [constant], n: [40]}
    replications: 4
    test_points: 20
    methods: [ols, r]
"""
METHOD = """
source(file.path("lib", paste0("help", "ers.R")))
fit_model <- function(x, y) {
  writeLines("scratch", "scratch.txt")
  readLines("scratch.txt")
  get_offset() + mean(y)
}
predict_model <- function(model, x) rep(model, nrow(x))
"""
HELPERS = 'get_offset <- function() scan(sprintf("offset_%d.txt", 1), quiet = TRUE)\n'
RERUN_JOBS = ["fit toy r all 0", "intervals toy _pooled 0", "summarise"]


@pytest.fixture
def runner(require_programs, empty_runner):
    require_programs("Rscript")
    return empty_runner.write_config(CONFIG)


def test_edit_of_any_file_that_r_reads_reruns_its_fits(runner):
    files = {"method.R": METHOD, "lib/helpers.R": HELPERS, "offset_1.txt": "0\n"}
    for name, text in files.items():
        runner.write_file(name, text)
    runner.run_jobs()
    for name in ("scratch.txt", "lib/unused.R"):
        runner.write_file(name, "1\n")
    assert runner.list_pending_jobs() == []
    for name, text in files.items():
        runner.write_file(name, text + "\n")
        assert runner.list_pending_jobs() == ["check r"] * (name == "method.R") + RERUN_JOBS
        runner.write_file(name, text)
    runner.write_file("offset_1.txt", "100\n")
    assert runner.run_jobs() == RERUN_JOBS
    rows = runner.read_table("replications.parquet").query("method == 'r'")
    assert rows["rmse"].between(90, 110).all()
    versions = json.loads((runner.path / "results" / "provenance.json").read_text())["versions"]
    assert re.fullmatch(r"\d+\.\d+\.\d+", versions["R"])


def test_rows_hold_seeds_errors_warnings_and_cpu_time(runner):
    method = """
    fit_model <- function(x, y) {
      start <- sum(proc.time()[1:2])
      while (sum(proc.time()[1:2]) < start + 0.05) {}
      draw <- runif(1)
      if (draw < 0.25) stop("draw is ", draw)
      if (draw < 0.5) quit(status = 2)
      warning("draw is ", draw)
      draw
    }
    predict_model <- function(model, x) rep(model, nrow(x))
    """
    runner.write_file("method.R", method)
    runner.edit_config(studies__toy__replications=8, studies__toy__methods=["r"])
    runner.run_jobs()
    rows = runner.read_table("replications.parquet")
    messages = rows["error"].fillna(rows["warning"])
    assert set(messages.str.replace(r" 0\.\d+$", "", regex=True)) == {
        "RError: in fit_model(): draw is",
        "RError: R exited with status 2 while running method.R",
        "RWarning: in fit_model(): draw is",
    }
    assert messages[messages.str.contains("draw")].is_unique
    assert (rows["fit_seconds"][rows["error"].isna()] > 0.04).all()  # R spins for 0.05 CPU seconds

    runner.edit_config(studies__toy__block=4)
    runner.run_jobs(forced={"fit"})
    repeated = runner.read_table("replications.parquet")
    assert repeated.drop(columns="fit_seconds").equals(rows.drop(columns="fit_seconds"))


def test_documented_method_matches_ols(runner):
    page = (locations.ROOT / "docs" / "r-methods.md").read_text(encoding="utf-8")
    runner.write_file("method.R", re.search(r"```r\n(.*?)```", page, re.S)[1])
    runner.write_file(
        "line.py", "def draw(rng, n):\n    return rng.random((n, 1)), rng.random(n)\n"
    )
    runner.edit_config(
        methods__r={"model": "method.R", "degree": 1, "interval": "own"},
        studies__toy__generator="line.draw",
        studies__toy__factors={"n": [40]},
    )
    runner.run_jobs()
    rows = runner.read_table("replications.parquet").set_index("method")[["rmse", "width"]]
    assert rows.loc["r"].to_numpy() == pytest.approx(rows.loc["ols"].to_numpy())


def test_unknown_argument_stops_the_run(runner):
    runner.write_file("method.R", "fit_model <- predict_model <- function(x, y, tau) 0")
    runner.edit_config(methods__r__taus=0.5)
    with pytest.raises(TypeError, match="no parameter 'taus'"):
        runner.run_jobs()
