"""A forked job has what a new process would have, and nothing that another job left."""

import json
import sys

import pytest

from hetreg.study.execution.manifest import Manifest

CONFIG = """
seed: 1
levels: [0.9]
run: [toy]
methods: {cqr: {model: CQR}, probe: {model: probe.Probe}}
studies:
  toy: {generator: linear, factors: {n: 30}, replications: 2, block: 1, methods: [cqr, probe]}
"""
PROBE = """
import atexit, json, os
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn.linear_model import LinearRegression

import_module("num" + "ba")
np.import_count = getattr(np, "import_count", 0) + 1


class Probe(LinearRegression):
    def fit(self, X, y):
        state = {
            "parent": os.getppid(),
            "import_count": np.import_count,
            "draw": np.random.random(),
            "threads": os.environ["OPENBLAS_NUM_THREADS"],
        }
        atexit.register(Path(f"{os.getpid()}.state").write_text, json.dumps(state))
        print("fitting")
        return super().fit(X, y)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked on Linux only")
def test_forked_jobs_are_isolated(empty_runner):
    empty_runner.write_config(CONFIG).write_file("probe.py", PROBE)
    empty_runner.run_workflow("--cores", 1)
    first, second = (json.loads(path.read_text()) for path in empty_runner.path.glob("*.state"))
    assert first.pop("draw") != second.pop("draw")
    assert first == second == {"parent": first["parent"], "import_count": 1, "threads": "1"}
    logs = empty_runner.path.glob("logs/fit/toy/probe/*/*")
    assert [log.read_text().count("fitting") for log in logs] == [2, 2]  # with the warm-up

    manifests = map(Manifest.read_file, empty_runner.path.glob("results/.manifests/*"))
    dependencies = [entry.dependencies for entry in manifests if "fits/toy/probe" in entry.output]
    assert [list(entry.modules) for entry in dependencies] == [["probe.py"]] * 2
    assert all("numba" in entry.packages for entry in dependencies)  # although it was preloaded
