"""The pipeline installs and runs in the environments that its users have."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from hetreg.registry import MODEL_NAMES
from hetreg.study.locations import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
SHADOWED_CONFIG = """
seed: 1
levels: [0.9]
run: [toy]
methods: {mine: {model: fit.Ridge}}
studies: {toy: {generator: generate.draw_rows, factors: {n: 20}, replications: 2, methods: mine}}
"""
EMPTY_PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "example"
version = "1"
requires-python = ">=3.11"
"""
LIST_PENDING_JOBS = """
import yaml
from hetreg.study.config.validation import load_config
from hetreg.study.planning.plan import Plan
plan = Plan(load_config(yaml.safe_load(open("config.yaml"))))
print(list(plan.pending), plan.is_published)
"""


@pytest.fixture
def find_python(run_uv):
    """find_python("3.12") returns that interpreter. Without it a test is skipped, except in CI."""

    def find_interpreter(version):
        path = run_uv("python", "find", "--no-project", "--system", version, check=False).strip()
        return path or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {version}")

    return find_interpreter


def test_spaces_shadowed_names_and_site_profile(empty_runner, python_with_space, tmp_path):
    checkout = tmp_path / "my checkout"
    for name in ("src", "workflow", "envs", "profiles"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("*.nb?"))
    shutil.copy(ROOT / "Snakefile", checkout)
    runner = empty_runner.write_config(SHADOWED_CONFIG)
    runner.command[0], runner.command[-1] = python_with_space, checkout / "Snakefile"
    runner.env["PYTHONPATH"] = str(checkout / "src")
    runner.write_file("fit.py", "from sklearn.linear_model import Ridge")
    runner.write_file("generate.py", "draw_rows = lambda rng, n: rng.normal(size=(2, n))")
    runner.write_file("site/profile.yaml", "cores: 1\nprintshellcmds: true\n")
    output = runner.run_workflow("--profile", "site")
    assert runner.read_table()["n_ok"].tolist() == [2, 2]
    assert "Provided cores: 1" in output
    assert f"'{python_with_space}' -P '{checkout}/workflow/scripts/run_job.py'" in output


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ("cores: 77\nscheduler: ilp", (77, "ilp")),
        ("jobs: 77", (None, "greedy")),  # a local run then takes its cores from `jobs`
        ("keep-going: true", (os.cpu_count(), "greedy")),
    ],
)
@pytest.mark.parametrize("is_from_environment", [False, True])
def test_site_profile_precedence(tmp_path, monkeypatch, profile, expected, is_from_environment):
    from snakemake.cli import parse_args

    (tmp_path / "profile.yaml").write_text(profile)
    arguments = ["--snakefile", str(ROOT / "Snakefile")]
    if is_from_environment:
        monkeypatch.setenv("SNAKEMAKE_PROFILE", str(tmp_path))
    else:
        arguments += ["--profile", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["snakemake", *arguments])
    monkeypatch.setattr("snakemake.cli.available_cpu_count", os.cpu_count)
    _, options = parse_args(arguments)
    assert (options.cores, options.scheduler) == expected


def test_make_recovers_from_old_python(require_programs, find_python, create_runner):
    require_programs("make")
    project = create_runner("my project")
    shutil.copy(ROOT / "Makefile", project.path)
    for name, text in {"pyproject.toml": EMPTY_PROJECT, "requirements.lock": "six"}.items():
        project.write_file(name, text)
    project.write_file("src/example/__init__.py", "")

    def run_make(python):
        command = ["make", "setup", f"PYTHON={python}"]
        return subprocess.run(command, cwd=project.path, capture_output=True, text=True)

    old_python = find_python("3.10")
    for name in (".tools", ".venv"):  # as a Makefile without the check left them
        subprocess.run([old_python, "-m", "venv", "--without-pip", project.path / name], check=True)
    project.write_file(".tools/bin/uv", "")
    assert "needs Python 3.11 or later, and this is 3.10" in run_make(old_python).stderr
    process = run_make(sys.executable)
    assert process.returncode == 0, process.stderr
    code = "import example, sys; print(sys.version)"
    version = subprocess.check_output([project.path / ".venv/bin/python", "-c", code], text=True)
    assert version.strip() == sys.version


def test_results_copied_to_another_python(study, run_uv, find_python, tmp_path):
    version = "3.12" if sys.version_info[:2] == (3, 11) else "3.11"
    run_uv("venv", "--python", find_python(version), tmp_path / "env")
    install = ["pip", "install", "--python", tmp_path / "env", "-c", ROOT / "requirements.lock"]
    run_uv(*install, "pydantic", "pyyaml", "scikit-learn")
    run_uv(*install, "--no-deps", "snakemake")
    command = [tmp_path / "env/bin/python", "-c", LIST_PENDING_JOBS]
    env = os.environ | {"PYTHONPATH": str(ROOT / "src")}
    assert subprocess.check_output(command, cwd=study.path, env=env, text=True) == "[] True\n"


def test_lowest_versions(run_uv, empty_runner, tmp_path):
    """Without the Slurm plugin, as on macOS: it raises the lower bounds of numpy and numba."""
    requirements = [entry for entry in PROJECT["dependencies"] if "slurm" not in entry]
    (tmp_path / "requirements.txt").write_text("\n".join(requirements))
    run_uv("venv", "--python", sys.executable, tmp_path / "env")
    options = ["--python", tmp_path / "env", "--resolution", "lowest-direct"]
    run_uv("pip", "install", *options, "-r", tmp_path / "requirements.txt")
    runner = empty_runner.write_config()
    methods = {name.lower(): {"model": name} for name in MODEL_NAMES}
    methods["tree"] = {"model": "sklearn.tree.DecisionTreeRegressor", "interval": "conformal"}
    runner.edit_config(
        methods=methods,
        studies__toy={"generator": "bands", "factors": {"n": 60, "errors": "t3"}},
        studies__toy__replications=2,
        studies__toy__methods=list(methods),
        studies__own__methods=["ols", "hetcqrnn"],
    )
    runner.command[0] = tmp_path / "env/bin/python"
    runner.env |= {"PYTHONPATH": str(ROOT / "src"), "NUMBA_CACHE_DIR": str(tmp_path / "numba")}
    runner.env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each job would compile every package
    runner.run_workflow("--cores", 2, target="all")
    assert set(runner.read_table()["method"]) == set(methods)
    assert runner.read_table()["n_failed"].sum() == 0
    assert (runner.path / "reports/own.html").exists()


@pytest.mark.parametrize("platform", ["x86_64-apple-darwin", "aarch64-apple-darwin"])
@pytest.mark.parametrize("requirements", ["pyproject.toml", "requirements.lock"])
def test_macos_resolution(run_uv, monkeypatch, platform, requirements):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "13.0")
    options = ["--python-version", "3.11", "--python-platform", platform, "--no-header"]
    # Snakemake requires this pure-Python package, which has no wheel.
    options += ["--only-binary", ":all:", "--no-binary", "connection-pool"]
    resolution = run_uv("pip", "compile", "--no-config", ROOT / requirements, *options)
    versions = dict(re.findall(r"^([\w.-]+)==(\S+)", resolution, re.M))
    assert {"numba", "snakemake"} <= versions.keys()
    assert not [version for version in versions.values() if re.search("a|b|rc|dev", version)]
