# The plan, and how rules look up their jobs in it.
#
# Only the launcher plans. It writes a file for each job when the run starts, and a cluster node,
# which parses these rules again, reads that file: its own plan would differ as results appear.

import gc
import os
import shlex
import sys
from functools import cache

from snakemake.settings.types import DeploymentMethod

from hetreg.cli.run_display import RUN_DISPLAY
from hetreg.report.pages import list_user_notebooks, plan_pages
from hetreg.study.config.validation import ConfigError, load_config
from hetreg.study.execution import publication
from hetreg.study.execution.fork_dispatcher import ForkDispatcher
from hetreg.study.execution.manifest import Job
from hetreg.study.execution.publication import REPORT_DIRECTORY, RESULT_DIRECTORY, RESULT_PATHS
from hetreg.study.locations import ENVS, ROOT
from hetreg.study.planning import resources as costs
from hetreg.study.planning.hashing import (
    SOURCE_ROOT,
    UnknownImportPathError,
    hash_code,
)
from hetreg.study.planning.plan import Plan

USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
# `script:` fails if the interpreter's path has a space, and lets its neighbors shadow user modules.
RUN_JOB = [
    "python" if USES_CONDA else sys.executable,
    "-P",
    str(ROOT / "workflow/scripts/run_job.py"),
    str(SOURCE_ROOT),
]
JOB_COMMAND = "{params.command:q} {log:q} {threads}"
# The variables that Snakemake sets to a job's threads
THREAD_LIBRARIES = ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")
SINGLE_THREAD_PREFIX = "".join(f"{name}_NUM_THREADS=1 " for name in THREAD_LIBRARIES)
SINGLE_THREAD_PREFIX += "VECLIB_MAXIMUM_THREADS=1 "


wildcard_constraints:
    study="[^/]+",
    dataset="[^/]+",
    method="[^/]+",
    shard="[^/]+",
    block=r"\d+",
    key="[0-9a-f]+",


def quote_interpreter():
    """Cluster executors insert sys.executable into a shell command without quoting it."""
    sys.executable = shlex.quote(sys.executable)


def plan_or_exit():
    try:
        return Plan(load_config(config))
    except (ConfigError, UnknownImportPathError) as error:
        sys.exit(f"hetreg: the config cannot run.\n{error}")
    except SyntaxError as error:
        sys.exit(f"hetreg: {error.filename}, line {error.lineno}: {error.msg}")


@cache
def get_plan():
    """Call this only while the DAG is built: the forced rules are unknown during parsing."""
    settings = workflow.dag_settings
    forced = {*settings.forcerun, *(settings.targets if settings.forcetargets else ())}
    if settings.forceall:
        forced = {entry.name for entry in workflow.rules}
    forced = set(map(os.path.relpath, forced))
    plan = Plan(UNFORCED_PLAN.config, forced) if forced else UNFORCED_PLAN
    for name in sorted(plan.cache.changes):
        logger.info(f"hetreg: {name} has changed, so the jobs that used it run again.")
    return plan


@cache
def get_jobs():
    """Return every job of the plan by its key, which is the rule's name if it has only one."""
    plan = get_plan()
    report_hash = hash_code(
        "hetreg.report",
        ROOT / "workflow/notebooks",
        SOURCE_ROOT / "hetreg/report/templates",
        *list_user_notebooks(PAGES),
    )
    report_job = plan.build_report_job(report_hash, PAGES)
    jobs = [*plan.jobs.values(), plan.compile_job, plan.summary, report_job, plan.build_prune_job()]
    return {job.key: job for job in jobs}


def get_job(key):
    return get_jobs()[key] if workflow.is_main_process else Job.read_file(key)


def is_report_current():
    key = get_job("report").settings["key"]
    return get_plan().is_published and publication.is_current(REPORT_DIRECTORY, key)


def estimate_seconds(job):
    """Return the weight of a Snakemake job in the progress bar."""
    planned = get_jobs().get(job.wildcards.get("key") or job.name)
    return costs.estimate_forked_seconds(planned)


def get_report_inputs(wildcards):
    if display := RUN_DISPLAY.get():
        display.report_directory = REPORT_DIRECTORY.absolute()
    return get_publication_inputs("report", REPORT_DIRECTORY, is_report_current)


def start_run():
    get_plan().start_run()
    if not is_report_current():
        publication.mark_outdated(REPORT_DIRECTORY)
    for job in get_jobs().values():
        if job.output in get_plan().pending or job.key == job.rule:
            job.write_file()
    if display := RUN_DISPLAY.get():
        dag = workflow.dag
        display.start_jobs({dag.jobid(job): estimate_seconds(job) for job in dag.needrun_jobs()})
        logger.addHandler(display)
    if not workflow.local_exec:
        quote_interpreter()
    else:
        # With a rate limit, each scheduling round starts a timer for another, so they accumulate.
        workflow.scheduler.job_rate_limiter = None
        if sys.platform == "linux":  # on macOS, system libraries do not survive a fork
            ForkDispatcher().start_listening()
    if workflow.executor_plugin.name == "slurm":
        from hetreg.study.execution.slurm import detect_purged_jobs  # the plugin is Linux-only

        detect_purged_jobs()


def get_inputs(wildcards):
    """Return the inputs that are yet to be made. The plan has validated the finished ones."""
    return get_job(wildcards.key).prerequisites


def get_publication_inputs(key, directory, is_current):
    """Return the inputs of a rule whose outputs have fixed names, so that it runs if outdated.

    Without .snakemake/, modification time is Snakemake's only rerun trigger, and a Snakefile cannot
    force a rule. So an outdated stamp is backdated, to the epoch because clocks differ between
    machines. The newer input is a directory, because a file with an unchanged checksum is ignored.
    """
    inputs = get_job(key).prerequisites
    if not workflow.is_main_process or is_current():
        return ancient(inputs)
    if directory.exists():
        stamp = directory / publication.STAMP_NAME
        stamp.touch()
        os.utime(stamp, (1, 1))
    return [*inputs, ENVS]


def get_conda_env(wildcards):
    return get_job(wildcards.key).env


def get_priority(wildcards):
    """Longest first, and below 1, so that the steps that validate input precede every fit."""
    return 1 - 1 / (1 + get_job(wildcards.key).cost.seconds)


def build_command(key=None):
    return lambda wildcards: [*RUN_JOB, key or wildcards.key]


def request_memory(key=None):
    return lambda wildcards, attempt: costs.get_megabytes(
        get_job(key or wildcards.key).cost, attempt
    )


def request_runtime(key=None):
    return lambda wildcards, attempt: costs.get_minutes(get_job(key or wildcards.key).cost, attempt)


if workflow.is_main_process:
    gc.freeze()  # or planning would traverse the objects of every imported module many times
    UNFORCED_PLAN = plan_or_exit()
    PAGES = plan_pages(UNFORCED_PLAN.config.model_dump())
    COMPILE_OUTPUT = UNFORCED_PLAN.compile_job.output
    if USES_CONDA and not workflow.output_settings.dryrun and RUN_DISPLAY.get():
        RUN_DISPLAY.get().start_stage("Preparing conda envs")
else:
    PAGES = Job.read_file("report").settings["pages"]
    COMPILE_OUTPUT = Job.read_file("compile").output
    quote_interpreter()
