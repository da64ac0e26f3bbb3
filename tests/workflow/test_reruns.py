"""Snakemake runs the jobs that the plan lists, whatever its own metadata says."""

import shutil

import pytest
import yaml

from hetreg.study import locations

AFTER_FITS = ["intervals toy _pooled 0", "summarise"]
REPORT = "reports/index.html"
INTERRUPTING_GENERATOR = """
import os, signal

def draw_rows(rng, **factors):
    os.killpg(0, signal.SIGKILL)  # the test gives the run a process group of its own
"""
UNDETECTABLE_GENERATOR = """
import os

def draw_rows(rng, n):
    X = rng.normal(size=(n, 1))
    return X, X[:, 0] + float(os.environ["NOISE"]) * rng.normal(size=n)
"""


def list_fit_jobs(method, block=0):
    return [f"fit toy {method} pattern-{pattern} {block}" for pattern in ("constant", "linear")]


def append_text(path, text):
    path.write_text(path.read_text() + text)


@pytest.fixture
def checkout(study, tmp_path):
    """A fresh copy of the code, as after a reinstall, which the study now runs on."""
    root = tmp_path / "checkout"
    for name in ("src", "workflow", "envs", "profiles"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(locations.ROOT / name, root / name, False, ignore, shutil.copyfile)
    # numba uses its cache only beside sources that have their modification times.
    engine = "src/hetreg/engine"
    shutil.copytree(locations.ROOT / engine, root / engine, dirs_exist_ok=True)
    shutil.copyfile(locations.SNAKEFILE, root / "Snakefile")
    study.command[-1] = str(root / "Snakefile")
    study.env["PYTHONPATH"] = str(root / "src")
    return root / "src" / "hetreg"


def test_cosmetic_edits(study, checkout):
    config = study.path / "config.yaml"
    reordered = yaml.safe_dump(yaml.safe_load(config.read_text()), sort_keys=True)
    config.write_text(f"# A comment\n{reordered}")
    append_text(checkout / "models/networks/cqrnn.py", "# A comment\n")
    for path in [*study.path.glob("results/fits/**/*"), *study.path.glob("data/**/*")]:
        path.touch()
    (study.path / "my {table}.csv").touch()
    assert study.list_planned_jobs() == []
    shutil.rmtree(study.path / ".snakemake")
    assert study.list_planned_jobs() == []


def test_report_reruns(study, checkout):
    study.edit_config(run=["toy"])
    assert study.list_jobs(target=REPORT) == ["report", "summarise"]
    assert study.list_planned_jobs(target=REPORT) == []
    shutil.rmtree(study.path / ".snakemake")
    study.edit_config(studies__toy__methods=["ols"])
    assert study.list_planned_jobs(target=REPORT) == [AFTER_FITS[0], "report", "summarise"]
    study.edit_config(studies__toy__methods=["ols", "net"])
    append_text(checkout / "report/results.py", "EDITED = True\n")
    assert study.list_planned_jobs(target=REPORT) == ["report"]

    pages = [study.path / REPORT, study.path / "reports/toy.html"]
    assert not any(b"Out of date" in page.read_bytes() for page in pages)  # after dry runs
    study.write_file("interrupt.py", INTERRUPTING_GENERATOR)
    study.edit_config(studies__toy__generator="interrupt.draw_rows")
    study.run_workflow(target=REPORT, succeeds=False, start_new_session=True)
    assert all(page.read_bytes().count(b"Out of date") == 1 for page in pages)
    assert len(list(study.path.glob("re*/OUT_OF_DATE.txt"))) == 2
    study.edit_config(studies__toy__generator="linear")
    assert study.list_pending_jobs() == ["summarise"]


def test_reruns_without_snakemake_metadata(study, finished_runner):
    def run_after_edit(**changes):
        shutil.rmtree(study.path / ".snakemake")
        study.edit_config(**changes)
        return study.list_jobs()

    assert run_after_edit(methods__net__hidden=3) == list_fit_jobs("net") + AFTER_FITS
    assert study.read_summary() != finished_runner.read_summary()
    assert run_after_edit(methods__net__hidden=2) == ["summarise"]
    assert study.read_summary() == finished_runner.read_summary()
    assert run_after_edit(studies__toy__methods=["net"]) == AFTER_FITS
    assert set(study.read_table()["method"]) == {"net", "tree"}

    study.run_workflow(target="prune")
    assert len(list(study.path.glob("results/fits/toy/*/*/*.zst"))) == 2
    assert study.list_planned_jobs() == []


@pytest.mark.parametrize("arguments", [["-R", "generate"], ["--forceall"]])
def test_forced_run_supersedes_results(empty_runner, arguments, monkeypatch):
    runner = empty_runner.write_config("""
    seed: 1
    levels: [0.9]
    run: [toy]
    methods: {ols: {model: OLS}}
    studies: {toy: {generator: mine.draw_rows, factors: {n: [50]}, replications: 3, methods: ols}}
    """)
    runner.write_file("mine.py", UNDETECTABLE_GENERATOR)
    monkeypatch.setenv("NOISE", "1")
    runner.run_jobs()
    runner.env["NOISE"] = "10"
    expected = ["fit toy ols all 0", "generate toy all 0", *AFTER_FITS]
    assert runner.list_jobs(*arguments) == expected
    assert runner.read_table().set_index("metric")["estimate"]["rmse"] == pytest.approx(10, rel=0.1)
    assert runner.list_pending_jobs() == []
