import json
import re

import pandas as pd
import pytest
import yaml
from packaging.markers import Marker

from hetreg.cli import main
from hetreg.study import locations

ENVS = sorted(locations.ENVS.glob("*.yaml"))
CONDA_NAMES = {"matplotlib-base": "matplotlib"}
SPY = """
import json, sys
from sklearn.linear_model import LinearRegression


class Spy(LinearRegression):
    def fit(self, X, y):
        files = {name: str(getattr(m, "__file__", "")) for name, m in list(sys.modules.items())}
        lent = {name.split(".")[0] for name, file in files.items()
                if name.split(".")[0] != "hetreg"
                and "site-packages" in file and not file.startswith(sys.prefix)}
        print("lent:", json.dumps(sorted(lent)))
        import statsmodels
"""


def iter_pins(path):
    """Each dependency of an env file as (name, version)."""
    for entry in yaml.safe_load(path.read_text())["dependencies"]:
        for text in entry["pip"] if isinstance(entry, dict) else [entry]:
            if text not in ("pip", "python=3.11"):
                name, version = re.split("==?", text)
                yield CONDA_NAMES.get(name, name).replace("_", "-"), version


@pytest.mark.parametrize("path", ENVS, ids=lambda path: path.name)
def test_env_versions_match_lock(path):
    lock = (locations.ROOT / "requirements.lock").read_text()
    platform = {"python_full_version": "3.11.0", "sys_platform": "linux"}
    locked = {
        (name, version)
        for name, version, marker in re.findall(r"^([\w-]+)==(\S+)(?: ; (.*))? \\", lock, re.M)
        if not marker or Marker(marker).evaluate(platform)
    }
    assert set(iter_pins(path)) <= locked
    assert yaml.safe_load(path.read_text())["channels"] == ["conda-forge"]


@pytest.fixture(scope="module")
def conda_arguments(require_programs, tmp_path_factory):
    require_programs("conda")
    return ["--conda-prefix", tmp_path_factory.mktemp("envs"), "--cores", 2, "--sdm", "conda"]


def test_quick_preset_in_conda(conda_arguments, empty_runner, quick_run):
    """A job cannot import the launcher's packages, so this shows that each env is complete."""
    empty_runner.run_workflow(
        "--configfile", locations.PRESETS / "quick.yaml", *conda_arguments, target="all"
    )
    assert (empty_runner.path / "reports" / "index.html").exists()
    actual, local = empty_runner.read_table(), pd.read_csv(quick_run / "results" / "summary.csv")
    pd.testing.assert_frame_equal(*(t.drop(columns=["estimate", "mcse"]) for t in (actual, local)))
    # Another build of BLAS rounds otherwise, and a network may then end in another minimum.
    exact = actual["method"].isin(["ols", "wls_known"])
    assert actual["estimate"][exact].tolist() == pytest.approx(local["estimate"][exact], rel=1e-6)


def test_conda_job_isolation(conda_arguments, study):
    (study.path / "spy.py").write_text(SPY)
    (study.path / "own env.yaml").write_bytes((locations.ENVS / "fit.yaml").read_bytes())
    study.write_table("my {table}.csv", seed=1)  # so that its env reads a user's file too
    method = {"model": "spy.Spy", "env": "own env.yaml"}
    study.edit_config(methods__spy=method, studies__own__methods=["spy"])
    assert "No module named 'statsmodels'" in study.run_workflow(*conda_arguments, succeeds=False)
    (log,) = study.path.glob("logs/fit/own/spy/*/*")
    launcher_packages = json.loads(re.search("lent: (.*)", log.read_text())[1])
    assert launcher_packages == []


def test_r_example_env_extends_fit_env():
    example_pins = set(iter_pins(locations.EXAMPLES / "robust_regression" / "env.yaml"))
    python_pins = {(name, version) for name, version in example_pins if not name.startswith("r-")}
    assert python_pins == set(iter_pins(locations.ENVS / "fit.yaml"))


def test_r_example_in_conda(conda_arguments, empty_runner):
    assert main(["init", str(empty_runner.path), "--example", "robust_regression"]) == 0
    code_paths = [path for path in empty_runner.path.glob("*.*") if path.name != "env.yaml"]
    assert sum(len(path.read_text().splitlines()) for path in code_paths) < 100
    empty_runner.edit_config(studies__robust__replications=40, studies__robust__factors__n=[200])
    empty_runner.run_workflow(*conda_arguments, target="all")
    assert "MASS::rlm" in (empty_runner.path / "reports" / "robust.html").read_text()

    assert "r-quantreg 6.1" in (empty_runner.path / "reports" / "index.html").read_text()

    summary = empty_runner.read_table()
    assert summary["n_failed"].sum() == 0
    slopes = summary.query("estimand == 'x0'")
    clean = slopes[~slopes["scenario"].str.contains("outlier_rate=0.1")]
    bias = clean.query("metric == 'bias'")
    assert len(bias) == 2 * 6
    assert (bias["estimate"].abs() < 4 * bias["mcse"]).all()
    # At a true coverage of 93%, 32 or fewer of 40 intervals cover with probability 0.006.
    assert (clean.query("metric == 'ci_coverage'")["estimate"] > 0.8).sum() >= 11
    contaminated = slopes.drop(clean.index).query("metric == 'bias'").set_index("method")
    # Least squares gains cov(x0, 10·outlier) = 10 · 0.1 · φ(0), and the bisquare nothing.
    for method, expected in {"ols": 0.3989, "rlm": 0}.items():
        assert abs(contaminated["estimate"][method] - expected) < 4 * contaminated["mcse"][method]
