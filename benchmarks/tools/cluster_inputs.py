"""Make the inputs of the cluster preset's jobs without running the whole preset."""

import copy
import os
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import yaml
from snakemake.utils import update_config

from hetreg.study import locations
from hetreg.study.config.validation import load_config
from hetreg.study.execution.manifest import Job
from hetreg.study.execution.runner import preload_job, run_job
from hetreg.study.jobs import FitJob, MethodSpec, ScenarioBlock
from hetreg.study.planning.plan import Plan
from hetreg.study.steps import fit

TEMPLATE_ROW_COUNT = 200


def read_cluster_config() -> dict[str, Any]:
    config = yaml.safe_load(locations.CONFIG.read_bytes())
    update_config(config, yaml.safe_load((locations.PRESETS / "cluster.yaml").read_bytes()))
    return config


def make_inputs(plan: Plan, job: Job) -> None:
    """Run the jobs whose outputs `job` reads. A built-in method fits one replication per cell."""
    for path in job.inputs:
        if not Path(path).exists():
            make_inputs(plan, plan.jobs[path])
            _run_forked(plan.jobs[path])


def tile_scores(plan: Plan) -> None:
    """Write every score file of `plan`, from one real replication per study and method."""
    templates = _compute_template_scores()
    rng = np.random.default_rng(0)
    for job in plan.jobs.values():
        if job.rule == "ingest" and not Path(job.output).exists():
            _run_forked(job)
        elif job.rule == "intervals":
            table = pd.concat(
                _tile_cell(templates[fit_job.source.study, fit_job.method], cell)
                for _, fit_job in job.settings.fits
                for cell, _ in fit_job.cells
            )
            for name in table.select_dtypes("floating").columns.drop("level"):
                table[name] *= rng.uniform(0.9, 1, len(table)).astype(table[name].dtype)
            table.attrs["versions"] = []
            Path(job.output).parent.mkdir(parents=True, exist_ok=True)
            table.to_parquet(job.output, index=False)


def _tile_cell(template: pd.DataFrame, cell: ScenarioBlock) -> pd.DataFrame:
    template = template[template["replication"] == 0]
    rows = template.iloc[np.tile(np.arange(len(template)), len(cell.replications))]
    return rows.assign(
        scenario=cell.scenario,
        replication=np.repeat(cell.replications, len(template)),
        **{name: str(level) for name, level in cell.factors.items()},
    )


def _compute_template_scores() -> dict[tuple[str, str], pd.DataFrame]:
    """Run the first scenario of each study."""
    config = read_cluster_config()
    for study in config["studies"].values():
        study |= {"replications": 2, "fewer": None}
        if "public" in study:
            study |= {"public": study["public"][:1], "max_rows": TEMPLATE_ROW_COUNT}
        else:
            study["factors"] = {name: levels[:1] for name, levels in study["factors"].items()}
    config["seed"] += 1  # so that it shares no file with the preset's jobs
    plan = Plan(load_config(config))
    score_jobs = [job for job in plan.jobs.values() if job.rule == "intervals"]
    for job in score_jobs:
        make_inputs(plan, job)
        _run_forked(job)
    tables = [pd.read_parquet(job.output) for job in score_jobs]
    return {key: rows for table in tables for key, rows in table.groupby(["study", "method"])}


def _run_forked(job: Job) -> None:
    Path(job.output).parent.mkdir(parents=True, exist_ok=True)
    preload_job(job)
    process = get_context("fork").Process(target=_run_with_repeated_fits, args=[job])
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"The job of {job.output} failed")


def _run_with_repeated_fits(job: Job) -> None:
    fit_cell = fit._fit_cell

    def repeat_first_fit(job: FitJob, cell: ScenarioBlock, spec: MethodSpec) -> Iterator[dict]:
        records = fit_cell(job, cell, spec)
        if spec.is_third_party:  # its record has the predictions at one replication's test rows
            return records
        record = next(records)
        return (copy.deepcopy(record) for _ in cell.replications)

    with (
        Path(os.devnull).open("w") as null,
        redirect_stdout(null),
        patch.object(fit, "_fit_cell", repeat_first_fit),
    ):
        run_job(Job.model_validate_json(job.model_dump_json()))
