"""The overhead of a method in R.

The mean CPU time of one replication of the pipeline's `fit` step, in Python and R together, with
dependency tracing. The method is `lm`: a fit, predictions and intervals at 1,000 test samples,
and a coefficient table. "R alone" makes the same calls in a loop in `Rscript`. The overhead is
the difference, so it includes reading the data and storing the results, as for any method.
"""

import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tools.measure import Measurement
from benchmarks.tools.problems import ProblemSizes
from benchmarks.tools.reporting import ResultRow, format_duration, format_status
from hetreg.study.config.validation import load_config
from hetreg.study.execution.manifest import Job
from hetreg.study.execution.runner import preload_job, run_job
from hetreg.study.planning.plan import Plan
from hetreg.study.r_method.worker import stop_workers

MAX_OVERHEAD_SECONDS = 0.005
TEST_POINTS = 1000
# The difference between two jobs of these sizes excludes what a job costs once.
REPLICATION_COUNTS = (20, 220)
REPETITION_COUNT = 3
GENERATOR = """
from hetreg.data.sample import add_noise

def draw_sample(rng, n, p):
    X = rng.normal(size=(n, p))
    return add_noise(rng, X, X[:, 0], 1.0, "normal", parameters={"x0": 1.0})
"""
METHOD = """
fit_model <- function(x, y) lm(y ~ ., data = x)
predict_model <- function(model, x) predict(model, x)
predict_interval <- function(model, x, level) {
  predict(model, x, interval = "prediction", level = level)[, -1]
}
coefficient_table <- function(model, level) {
  cbind(estimate = coef(model), std_error = sqrt(diag(vcov(model))))
}
"""
R_LOOP = """
source("method.R")
sizes <- as.numeric(commandArgs(TRUE))
draw_frame <- function(n) as.data.frame(matrix(rnorm(n * sizes[2]), n))
x <- draw_frame(sizes[1]); y <- rnorm(sizes[1]); test <- draw_frame(sizes[3])
for (replication in seq_len(sizes[4])) {
  model <- fit_model(x, y)
  predict_model(model, test); predict_interval(model, test, 0.9); coefficient_table(model, 0.95)
}
"""


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    if shutil.which("Rscript") is None:
        print("Skipping r_method: no Rscript on PATH", file=sys.stderr)
        return
    for n_samples in sizes.rows or (200,):
        for n_features in sizes.columns or (5,):
            r_seconds, step_seconds = (
                _measure_replication(partial(measure, n_samples, n_features))
                for measure in (_measure_r_loop, _measure_fit_step)
            )
            overhead = step_seconds - r_seconds
            target = format_duration(MAX_OVERHEAD_SECONDS)
            status = format_status(overhead <= MAX_OVERHEAD_SECONDS)
            note = f"overhead {format_duration(overhead)} (at most {target}, {status})"
            case = f"{n_samples:,} × {n_features}"
            yield ResultRow(case, Measurement("R alone", r_seconds))
            yield ResultRow(case, Measurement("fit step", step_seconds), [note])


def _measure_replication(measure_job: Callable[[int], float]) -> float:
    """Return the seconds per replication, from the minimum time of a job of each size."""
    seconds = dict.fromkeys(REPLICATION_COUNTS, float("inf"))
    for count in REPLICATION_COUNTS * REPETITION_COUNT:
        with TemporaryDirectory() as directory, chdir(directory):
            Path("generator.py").write_text(GENERATOR)
            Path("method.R").write_text(METHOD)
            Path("loop.R").write_text(R_LOOP)
            seconds[count] = min(seconds[count], measure_job(count))
    fewer, more = REPLICATION_COUNTS
    return (seconds[more] - seconds[fewer]) / (more - fewer)


def _get_cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _measure_r_loop(n_samples: int, n_features: int, replication_count: int) -> float:
    start = _get_cpu_seconds()
    arguments = map(str, [n_samples, n_features, TEST_POINTS, replication_count])
    subprocess.run(["Rscript", "loop.R", *arguments], check=True)
    return _get_cpu_seconds() - start


def _measure_fit_step(n_samples: int, n_features: int, replication_count: int) -> float:
    study = {
        "generator": "generator.draw_sample",
        "factors": {"n": [n_samples], "p": [n_features]},
        "test_points": TEST_POINTS,
        "replications": replication_count,
        "block": replication_count,
        "methods": ["lm"],
    }
    config = {
        "seed": 1,
        "levels": [0.9],
        "run": ["study"],
        "studies": {"study": study},
    }
    plan = Plan(load_config(config | {"methods": {"lm": {"model": "method.R", "interval": "own"}}}))
    plan.start_run()
    seconds = 0.0
    for job in plan.pending.values():
        if job.rule in ("generate", "fit"):
            preload_job(job)
            with get_context("fork").Pool(1) as pool:  # a job's tracing cannot be undone
                job_seconds = pool.apply(_measure_job, [job.model_dump_json()])
            seconds += job_seconds * (job.rule == "fit")
    return seconds


def _measure_job(serialized_job: str) -> float:
    job = Job.model_validate_json(serialized_job)
    Path(job.output).parent.mkdir(parents=True, exist_ok=True)
    start = _get_cpu_seconds()
    with redirect_stdout(sys.stderr):
        run_job(job)
    stop_workers()
    return _get_cpu_seconds() - start
