"""Keep Snakemake's Slurm executor from waiting forever for a job that `squeue` has purged.

Slurm forgets a job MinJobAge seconds after it ends, and the executor treats a job that is missing
from the output as still queued. It has no setting for this, so its status query is wrapped.
"""

from collections.abc import AsyncIterator
from typing import Any

import snakemake_executor_plugin_slurm as plugin


def detect_purged_jobs() -> None:
    """Report a missing job as UNKNOWN. Snakemake then checks its outputs, and retries if absent."""
    check_active_jobs, query_job_status = plugin.Executor.check_active_jobs, plugin.query_job_status
    active_ids: list[str] = []

    def record_active_jobs(executor: Any, active_jobs: list) -> AsyncIterator:
        active_ids[:] = [job.external_jobid for job in active_jobs]
        return check_active_jobs(executor, active_jobs)

    async def query_with_purged_jobs(command: str, logger: Any) -> tuple:
        statuses, duration = await query_job_status(command, logger)
        # Unlike sacct, squeue lists a job as soon as it is submitted.
        if statuses is not None and command.startswith("squeue"):
            statuses = dict.fromkeys(active_ids, "UNKNOWN") | statuses
        return statuses, duration

    plugin.Executor.check_active_jobs = record_active_jobs
    plugin.query_job_status = query_with_purged_jobs
