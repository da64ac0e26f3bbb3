import fcntl
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from importlib import invalidate_caches
from multiprocessing import get_context
from pathlib import Path

import pytest
import yaml

from hetreg.study import locations

# The tests run in two processes, and their matrices are too small to gain from threads. BLAS reads
# this when numpy is imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import pandas as pd

from hetreg.study.config.validation import load_config
from hetreg.study.execution.manifest import Job
from hetreg.study.execution.runner import preload_job, run_job
from hetreg.study.planning.plan import Plan


@pytest.fixture(scope="session")
def get_shared_directory(tmp_path_factory, worker_id):
    """get_shared_directory(name, populate) fills a directory once for all test processes."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent

    def get_directory(name, populate):
        with (shared / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (shared / f"{name}.done").exists():
                (shared / name).mkdir(exist_ok=True)
                populate(shared / name)
                (shared / f"{name}.done").touch()
        return shared / name

    return get_directory


@pytest.fixture(scope="session")
def quick_run(get_shared_directory):
    """The read-only directory of a finished quick run. CI passes that of its `make quick`."""
    if "HETREG_QUICK_RUN" in os.environ:
        return Path(os.environ["HETREG_QUICK_RUN"])

    def run_quick_preset(directory):
        command = [sys.executable, "-m", "snakemake", "--snakefile", locations.SNAKEFILE]
        command += ["--cores", "2", "--configfile", locations.PRESETS / "quick.yaml"]
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr[-4000:]

    return get_shared_directory("quick", run_quick_preset)


@pytest.fixture(scope="session")
def require_programs():
    """require_programs(program, ...) skips a test where one is missing, but fails it in CI."""

    def check_programs(*programs):
        if missing := [program for program in programs if shutil.which(program) is None]:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")

    return check_programs


SUMMARY = "results/summary.csv"
TINY_CONFIG = """
seed: 7
levels: [0.8]
run: [toy, own]
methods:
  ols: {model: OLS}
  net: {model: CQRNN, hidden: 2, n_starts: 3}
  tree: {model: sklearn.tree.DecisionTreeRegressor, max_depth: 3, interval: conformal}
studies:
  toy:
    generator: linear
    factors: {pattern: [constant, linear], n: [40]}
    shard_by: [pattern]
    replications: 3
    block: 3
    test_points: 50
    methods: [ols, net]
  own: {replications: 2, methods: [tree]}
datasets:
  mine: {path: "my {table}.csv", target: y}
"""


def format_job(job):
    """Return the rule of `job`, followed by its wildcards without the key."""
    wildcards = re.sub(r"[-/][0-9a-f]{16}(\.\w+)?$", "", job.output).split("/")[2:]
    return " ".join([job.rule, *wildcards])


def run_serialized_job(text):
    run_job(Job.model_validate_json(text))


class WorkflowRunner:
    """Edits a run directory, and runs its jobs with Snakemake or, much faster, without it."""

    def __init__(self, path):
        self.path = path
        self.command = [sys.executable, "-m", "snakemake", "--snakefile", str(locations.SNAKEFILE)]
        self.env = dict(os.environ)

    def use_launcher(self):
        """Return a runner of the same directory that calls `hetreg run` instead of Snakemake."""
        runner = WorkflowRunner(self.path)
        runner.command = [sys.executable, "-m", "hetreg", "run"]
        return runner

    def write_config(self, text=TINY_CONFIG):
        (self.path / "config.yaml").write_text(text)
        self.write_table("my {table}.csv")
        return self

    def write_table(self, name, seed=0):
        x, noise = np.random.default_rng(seed).normal(size=(2, 60))
        table = pd.DataFrame({"x": x, "kind": ["a", "b", "c"] * 20, "y": 2 * x + noise})
        table.to_csv(self.path / name, index=False)

    def edit_config(self, **changes):
        """edit(methods__net__hidden=3) sets that key of the config."""
        config = yaml.safe_load((self.path / "config.yaml").read_text())
        for path, value in changes.items():
            *parents, key = path.split("__")
            section = config
            for parent in parents:
                section = section[parent]
            section[key] = value
        (self.path / "config.yaml").write_text(yaml.safe_dump(config))

    def start_workflow(self, *arguments, target=SUMMARY, **options):
        return subprocess.Popen(
            [*self.command, target, *map(str, arguments)],
            cwd=self.path,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run_workflow(self, *arguments, succeeds=True, **options):
        process = self.start_workflow(*arguments, **options)
        output, _ = process.communicate()
        assert (process.returncode == 0) == succeeds, output[-6000:]
        return output

    def list_jobs(self, *arguments, **options):
        """The jobs of a run: each one's rule, followed by its wildcards without the hash."""
        output = self.run_workflow(*arguments, **options)
        found = []
        for rule, details in re.findall(r"^(?:local)?rule (\w+):\n((?: {4}.*\n)+)", output, re.M):
            wildcards = re.search("wildcards: (.*)", details)
            pairs = [pair.split("=") for pair in wildcards[1].split(", ")] if wildcards else []
            found.append(" ".join([rule, *(value for name, value in pairs if name != "key")]))
        assert found or "Nothing to be done" in output, output
        return sorted(found)

    def list_planned_jobs(self, **options):
        return self.list_jobs("--dry-run", **options)

    def build_plan(self, forced=()):
        with chdir(self.path):
            invalidate_caches()
            return Plan(load_config(yaml.safe_load(Path("config.yaml").read_bytes())), forced)

    def list_pending_jobs(self, forced=()):
        """Return what `list_planned_jobs` does, from the plan instead of a dry run."""
        return sorted(map(format_job, self._order_jobs(self.build_plan(forced))))

    def run_jobs(self, forced=(), job_limit=None):
        """Run the first `job_limit` pending jobs, each in a fork that has the imports done."""
        plan = self.build_plan(forced)
        jobs = self._order_jobs(plan)[:job_limit]
        with chdir(self.path):
            plan.start_run()
            for job in jobs:
                Path(job.output or SUMMARY).parent.mkdir(parents=True, exist_ok=True)
                preload_job(job)
                with get_context("fork").Pool(1) as pool:
                    pool.apply(run_serialized_job, [job.model_dump_json()])
                if job.rule in ("check", "compile"):
                    Path(job.output).touch()
        return sorted(map(format_job, jobs))

    def _order_jobs(self, plan):
        if plan.is_published:
            return []
        jobs = [*plan.pending.values(), plan.summary]
        output = plan.compile_job.output
        is_required = any(output in job.prerequisites for job in jobs)
        is_missing = is_required and not (self.path / output).exists()
        return [plan.compile_job, *jobs] if is_missing else jobs

    def write_file(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def read_summary(self):
        return (self.path / SUMMARY).read_bytes()

    def read_table(self, name="summary.csv"):
        path = self.path / "results" / name
        return pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)


@pytest.fixture
def empty_runner(create_runner):
    return create_runner("empty")


@pytest.fixture
def create_runner(tmp_path):
    """create_runner(name) returns the runner of a new, empty directory."""

    def create_directory(name):
        (tmp_path / name).mkdir()
        return WorkflowRunner(tmp_path / name)

    return create_directory


@pytest.fixture(scope="session")
def finished_runner(get_shared_directory):
    """The tiny study after one run on two cores, not to be changed."""
    return WorkflowRunner(
        get_shared_directory(
            "tiny", lambda path: WorkflowRunner(path).write_config().run_workflow("--cores", 2)
        )
    )


@pytest.fixture
def study(finished_runner, tmp_path):
    """A copy of it in another directory, with new modification times."""
    copy = shutil.copytree(
        finished_runner.path, tmp_path / "a study", copy_function=shutil.copyfile
    )
    return WorkflowRunner(copy)
