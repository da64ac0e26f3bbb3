"""The largest jobs of the cluster preset, beside what they request.

Of each rule, the job with the highest estimated memory and the one with the longest estimated time
run at full size, each in a new process. Peak MB is the highest total resident memory of the job's
processes, plus that of the Snakemake and `srun` processes that surround a job on a node. The first
row measures those in a one-node Slurm cluster, which needs root and Slurm's programs.

Only some inputs are synthetic, since the whole preset takes CPU-days. The fit files of built-in
methods that `intervals` reads repeat one real fit per scenario. The scores that `summarise` and
`report` read repeat one real replication per study and method, with noise, to the preset's size.
"""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, suppress
from pathlib import Path
from subprocess import DEVNULL, CalledProcessError, Popen
from tempfile import TemporaryDirectory

import psutil

from benchmarks.tools import cluster_inputs
from benchmarks.tools.measure import Measurement
from benchmarks.tools.problems import ProblemSizes
from benchmarks.tools.reporting import ResultRow, format_status
from hetreg.report.pages import plan_pages
from hetreg.study import locations
from hetreg.study.config.validation import load_config
from hetreg.study.execution.manifest import Job
from hetreg.study.planning import resources
from hetreg.study.planning.hashing import SOURCE_ROOT
from hetreg.study.planning.plan import Plan

RULES = ("compile", "check", "generate", "ingest", "fit", "intervals", "summarise", "report")
RUN_JOB = locations.ROOT / "workflow/scripts/run_job.py"
REPORT_THREAD_COUNT = 2
SAMPLE_INTERVAL_SECONDS = 0.05


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    wrappers = measure_slurm_wrappers()
    yield ResultRow("Around every job", wrappers)
    with TemporaryDirectory() as directory, chdir(directory):
        plan = Plan(load_config(cluster_inputs.read_cluster_config()))
        for job in select_largest_jobs(plan):
            yield compare_with_request(job, measure_job(plan, job), wrappers)


def select_largest_jobs(plan: Plan) -> Iterator[Job]:
    report_job = plan.build_report_job("", plan_pages(plan.config.model_dump()))
    jobs = [plan.compile_job, *plan.jobs.values(), plan.summary, report_job]
    for rule in RULES:
        candidates = [job for job in jobs if job.rule == rule]
        largest = max(candidates, key=lambda job: (job.cost.megabytes, job.cost.seconds))
        longest = max(candidates, key=lambda job: job.cost)
        yield from [largest] if largest is longest else [largest, longest]


def measure_job(plan: Plan, job: Job) -> Measurement:
    cluster_inputs.make_inputs(plan, job)
    if job.rule == "summarise":
        cluster_inputs.tile_scores(plan)
        job.settings.manifests = []
    job.write_file()
    Path(job.output or "reports/index.html").parent.mkdir(parents=True, exist_ok=True)
    threads = REPORT_THREAD_COUNT if job.rule == "report" else 1
    command = [sys.executable, "-P", RUN_JOB, SOURCE_ROOT, job.key, "job.log", str(threads)]
    if job.rule == "compile":
        command[:0] = ["env", f"NUMBA_CACHE_DIR={Path.cwd()}/empty-cache"]
    seconds, megabytes = _measure_processes(command, lambda root: [root, *root.children(True)])
    name = "/".join(Path(job.output).parts[2:-1]) if job.rule != "compile" else ""
    return Measurement(name, seconds, megabytes)


def compare_with_request(job: Job, measured: Measurement, wrappers: Measurement) -> ResultRow:
    peak = measured.megabytes + wrappers.megabytes
    megabytes, minutes = resources.get_megabytes(job.cost, 1), resources.get_minutes(job.cost, 1)
    max_minutes = max(10, math.floor(5 * measured.seconds / 60))
    notes = [
        f"requests {megabytes:,} MB, {megabytes / peak:.2f}× "
        f"(1.2 to 3, {format_status(1.2 <= megabytes / peak <= 3)})",
        f"{minutes} minutes "
        f"(at most {max_minutes}, {format_status(measured.seconds / 60 < minutes <= max_minutes)})",
    ]
    return ResultRow(f"`{job.rule}`", measured._replace(megabytes=peak), notes)


def measure_slurm_wrappers() -> Measurement:
    """Return the memory of a Slurm job's processes, except the one that does its work."""
    with TemporaryDirectory() as state, TemporaryDirectory() as directory, chdir(directory):

        def list_wrappers(_: psutil.Process) -> list[psutil.Process]:
            return [
                process
                for process in psutil.process_iter(["cwd"])
                if process.info["cwd"] == directory
                and "SLURM_JOB_ID" in process.environ()
                and str(RUN_JOB) not in process.cmdline()
            ]

        command = [locations.ROOT / "tests/workflow/with-slurm", state, sys.executable, "-m"]
        command += ["hetreg", "run", "compile", "--profile", locations.PROFILES / "slurm"]
        command += ["--slurm-init-seconds-before-status-checks", "1"]
        seconds, megabytes = _measure_processes(command, list_wrappers)
    return Measurement("launcher's time, node's memory", seconds, megabytes)


def _measure_processes(
    command: Sequence[str | Path], list_processes: Callable[[psutil.Process], list[psutil.Process]]
) -> tuple[float, float]:
    """Return the CPU seconds of `command`, and the peak total MB of the listed processes."""
    child, peak_bytes = Popen(command, stdout=DEVNULL), 0
    while not (result := os.wait4(child.pid, os.WNOHANG))[0]:
        with suppress(psutil.NoSuchProcess):
            processes = list_processes(psutil.Process(child.pid))
            peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in processes))
        time.sleep(SAMPLE_INTERVAL_SECONDS)
    _, status, usage = result
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise CalledProcessError(child.returncode, command)
    return usage.ru_utime + usage.ru_stime, peak_bytes / 2**20
