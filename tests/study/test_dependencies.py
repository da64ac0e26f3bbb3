"""Results follow the files and packages that a user's code reads, imports or runs."""

import hashlib
import json
import random
import shutil
import sys
from contextlib import chdir

import pandas as pd
import pytest

from hetreg.study.steps.prune import prune_outputs

CONFIG = """
seed: 1
levels: [0.9]
run: [toy]
methods:
  ols: {model: OLS}
  mine: {model: my_method.Shifted}
studies:
  toy:
    generator: my_generator.draw_rows
    factors: {n: [50]}
    replications: 4
    block: 4
    test_points: 200
    methods: [ols]
"""
GENERATOR = """
import os
from pathlib import Path

def draw_rows(rng, n):
    X = rng.normal(size=(n, 1))
    noise = float(Path("noise" + ".txt").read_text()) * float(os.environ.get("NOISE_FACTOR", 1))
    return X, X[:, 0] + noise * rng.normal(size=n)
"""
METHOD = """
import glob, importlib, os, runpy, subprocess, sys, tempfile
from pathlib import Path

import numpy as np


class Shifted:
    def fit(self, X, y):
        {statements}
        self.prediction = y.mean() + float(shift)
        return self

    def predict(self, X):
        return np.full(len(X), self.prediction)
"""
AFTER_FITS = ["intervals toy _pooled 0", "summarise"]
OLS_JOBS = ["fit toy ols all 0", "generate toy all 0", *AFTER_FITS]
METHOD_JOBS = ["fit toy mine all 0", *AFTER_FITS]
IMPORT_HELPER = "sys.path.append('lib'); from helper import shift"


@pytest.fixture
def runner(empty_runner):
    empty_runner.write_file("config.yaml", CONFIG)
    empty_runner.write_file("my_generator.py", GENERATOR)
    empty_runner.write_file("noise.txt", "1")
    return empty_runner


def add_method(runner, statements):
    runner.write_file("my_method.py", METHOD.format(statements=statements))
    runner.edit_config(studies__toy__methods=["ols", "mine"])


def get_estimates(runner, metric, method="ols"):
    table = runner.read_table()
    assert table["n_failed"].sum() == 0
    return table[(table["metric"] == metric) & (table["method"] == method)]["estimate"].tolist()


def read_provenance(runner):
    return json.loads((runner.path / "results/provenance.json").read_bytes())


def test_file_read_by_generator(runner):
    runner.run_jobs()
    original = runner.read_summary()
    runner.write_file("noise.txt", "10")
    assert runner.list_pending_jobs() == OLS_JOBS
    runner.edit_config(studies__toy__replications=8)
    runner.run_jobs()
    assert get_estimates(runner, "rmse") == pytest.approx([10], rel=0.1)
    inputs = read_provenance(runner)["inputs"]
    assert list(inputs) == ["my_generator.py", "noise.txt"]
    assert inputs["noise.txt"] == hashlib.sha256(b"10").hexdigest()

    runner.write_file("noise.txt", "1")
    runner.edit_config(studies__toy__replications=4)
    assert runner.run_jobs() == ["summarise"]
    assert runner.read_summary() == original


def test_forced_generate_refits(runner, monkeypatch):
    runner.run_jobs()
    monkeypatch.setenv("NOISE_FACTOR", "10")
    assert runner.run_jobs({"generate"}, job_limit=1) == ["generate toy all 0"]
    runner.edit_config(levels=[0.5, 0.9])
    assert runner.run_jobs() == ["fit toy ols all 0", *AFTER_FITS]
    assert get_estimates(runner, "coverage") == pytest.approx([0.5, 0.9], abs=0.1)


def test_superseded_result_does_not_return(runner, monkeypatch):
    runner.run_jobs()
    runner.edit_config(levels=[0.5, 0.9], studies__toy__factors__n=[50, 60])
    runner.run_jobs()
    monkeypatch.setenv("NOISE_FACTOR", "10")
    runner.edit_config(studies__toy__factors__n=[50])
    assert runner.run_jobs({"generate", "fit", "intervals"}) == OLS_JOBS
    runner.edit_config(levels=[0.9])
    assert runner.run_jobs() == AFTER_FITS
    assert get_estimates(runner, "rmse") == pytest.approx([10], rel=0.1)
    runner.edit_config(studies__toy__factors__n=[50, 60])
    assert runner.run_jobs() == OLS_JOBS
    assert get_estimates(runner, "rmse") == pytest.approx([10, 10], rel=0.1)


def test_restored_data_that_differs_is_not_scored(runner, monkeypatch):
    runner.run_jobs()
    shutil.rmtree(runner.path / "data")
    monkeypatch.setenv("NOISE_FACTOR", "10")
    runner.edit_config(levels=[0.5])
    with pytest.raises(ValueError, match="was fitted to an earlier data/simulated/toy"):
        runner.run_jobs()
    assert runner.run_jobs() == ["fit toy ols all 0", *AFTER_FITS]


@pytest.mark.parametrize(
    ("statements", "files"),
    [
        pytest.param(IMPORT_HELPER, {"lib/helper.py": "shift = {}"}, id="sys.path"),
        pytest.param(
            "shift = runpy.run_path('../helper.py')['shift']",
            {"../helper.py": "shift = {}"},
            id="outside the run directory",
        ),
        pytest.param(
            "shift = subprocess.check_output(['sh', 'my fit' + '.' + 'R'])",
            {"my fit.R": "echo {}"},
            id="script",
        ),
        pytest.param(
            "os.system('sh r/run.sh > out.txt'); shift = Path('out.txt').read_text()",
            {"r/run.sh": ". 'r/inner.sh'", "r/inner.sh": "cat shift.csv", "shift.csv": "{}"},
            id="file named by a nested script",
        ),
        pytest.param(
            "shift = sum(float(Path(name).read_text()) for name in glob.glob('terms/*'))",
            {"terms/{}": "{}"},
            id="directory listing",
        ),
    ],
)
def test_file_used_by_method(runner, statements, files):
    add_method(runner, statements)
    for shift in (0, 100):
        for name, text in files.items():
            runner.write_file(name.format(shift), text.format(shift))
        jobs = runner.run_jobs()
        assert get_estimates(runner, "mae", "mine") == pytest.approx([shift], abs=1.5)
        assert runner.list_pending_jobs() == []
    assert jobs == METHOD_JOBS
    assert {name.format(100) for name in files} <= read_provenance(runner)["inputs"].keys()


def test_file_read_by_native_code(runner):
    add_method(runner, "import pyarrow.parquet as pq; shift = len(pq.read_table('a.parquet'))")
    pd.DataFrame({"x": [1]}).to_parquet(runner.path / "a.parquet")
    runner.run_jobs()
    pd.DataFrame({"x": [1, 2]}).to_parquet(runner.path / "a.parquet")
    assert runner.list_pending_jobs() == METHOD_JOBS


def test_scratch_files_and_comments_are_not_dependencies(runner):
    scratch = "d = tempfile.TemporaryDirectory(); os.system(f'date > {d.name}/a'); "
    scratch += "open(d.name + '/a').read(); d.cleanup(); print(y, file=open('log.txt', 'a')); "
    add_method(runner, scratch + IMPORT_HELPER)
    runner.write_file("lib/helper.py", "shift = 0")
    runner.run_jobs()
    runner.write_file("lib/helper.py", "shift = 0  # a comment")
    runner.write_file("log.txt", "")
    runner.write_file("notes.txt", "")
    assert runner.list_pending_jobs() == []
    expected = ["lib/helper.py", "my_generator.py", "my_method.py", "noise.txt"]
    assert list(read_provenance(runner)["inputs"]) == expected


@pytest.mark.parametrize("section", ["methods__mine", "studies__toy"])
def test_declared_inputs(runner, section):
    add_method(runner, "shift = 0")
    runner.write_file("assets/version", "1")
    runner.edit_config(**{f"{section}__inputs": ["assets"]})
    runner.run_jobs()
    assert "assets/version" in read_provenance(runner)["inputs"]
    runner.write_file("assets/version", "2")
    method_jobs = ["check mine", *METHOD_JOBS]
    expected = method_jobs if section == "methods__mine" else ["fit toy mine all 0", *OLS_JOBS]
    assert runner.list_pending_jobs() == expected


@pytest.mark.parametrize("upgraded", ["wrapper", "backend"])
@pytest.mark.parametrize("model", ["wrapper.Shifted", "my_method.Shifted"])
def test_package_upgrade(runner, monkeypatch, model, upgraded):
    def install_package(name, version, source):
        metadata = f"env/site-packages/{name}_dist.dist-info"
        runner.write_file(f"env/site-packages/{name}/__init__.py", source)
        runner.write_file(
            f"{metadata}/METADATA",
            f"Name: {name}-dist\nVersion: {version}\nRequires-Dist: backend_dist>0\n",
        )
        runner.write_file(f"{metadata}/RECORD", f"{name}/__init__.py,,\n")

    sources = {
        "wrapper": METHOD.format(statements="from backend import shift"),
        "backend": "shift=0",
    }
    for name, source in sources.items():
        install_package(name, "1.0", source)
    monkeypatch.setattr(sys, "path", [*sys.path, str(runner.path / "env/site-packages")])
    runner.write_file(
        "my_method.py", "import importlib\nShifted = importlib.import_module('wrapper').Shifted"
    )
    runner.edit_config(methods__mine__model=model, studies__toy__methods=["ols", "mine"])
    runner.run_jobs()
    assert runner.list_pending_jobs() == []
    assert read_provenance(runner)["versions"][f"{upgraded}-dist"] == "1.0"
    install_package(upgraded, "1.1", sources[upgraded])
    assert runner.list_pending_jobs() == METHOD_JOBS


def test_file_edited_between_jobs(runner):
    """The last job finds that an earlier one read another version of the file."""
    add_method(runner, "os.system('echo 10 > noi' + 'se.txt'); shift = 0")
    with pytest.raises(ValueError, match=r"noise\.txt changed after the run began"):
        runner.run_jobs()
    assert not (runner.path / "results/summary.csv").exists()


@pytest.mark.parametrize("seed", range(2))
def test_random_edits_end_in_clean_summary(runner, create_runner, monkeypatch, seed):
    rng = random.Random(seed)
    add_method(runner, IMPORT_HELPER)
    runner.write_file("lib/helper.py", "shift = 0")
    runner.edit_config(methods__renamed={"model": "OLS"}, studies__toy__test_points=20)
    config_edits = {
        "levels": [[0.9], [0.5, 0.9]],
        "studies__toy__factors__n": [[50], [50, 60], [60]],
        "studies__toy__replications": [2, 4, 5],
        "studies__toy__block": [3, 6],
        "studies__toy__shard_by": [[], ["n"]],
        "studies__toy__methods": [["ols", "mine"], ["renamed", "mine"], ["ols", "renamed"]],
    }
    file_edits = {"noise.txt": ["1", "10"], "lib/helper.py": ["shift = 0", "shift = 5"]}
    edits = [*config_edits, *file_edits, "force", "prune", "delete data"] * 2
    rng.shuffle(edits)
    for step, edit in enumerate(edits, 1):
        forced = set()
        if edit in config_edits:
            runner.edit_config(**{edit: rng.choice(config_edits[edit])})
        elif edit in file_edits:
            runner.write_file(edit, rng.choice(file_edits[edit]))
        elif edit == "force":
            monkeypatch.setenv("NOISE_FACTOR", str(step))
            forced = rng.choice([{"generate"}, {"generate", "fit", "intervals"}])
        elif edit == "prune":
            with chdir(runner.path):
                prune_outputs(runner.build_plan().list_required_files())
        else:
            shutil.rmtree(runner.path / "data", ignore_errors=True)
        is_interrupted = step < len(edits) and rng.random() < 0.7
        runner.run_jobs(forced, job_limit=rng.randrange(5) if is_interrupted else None)
        if not is_interrupted:
            clean = create_runner(f"clean {step}")
            for name in ["config.yaml", "my_generator.py", "my_method.py", *file_edits]:
                clean.write_file(name, (runner.path / name).read_text())
            clean.edit_config(studies__toy__block=100, studies__toy__shard_by=[])
            clean.run_jobs()
            assert runner.read_summary() == clean.read_summary(), edits[:step]
            assert runner.list_pending_jobs() == []
