import os
import re
import shutil
from pathlib import Path

import pytest

from hetreg.study import locations

# As if the failed job, and every second completed one, had been purged between two polls
PURGING_SQUEUE = """#!/bin/sh
{squeue} "$@" | sed '/|FAILED/d; /[13579]|COMPLETED/d'
"""
FAILS_ONCE = """
import os
from pathlib import Path
from sklearn.linear_model import LinearRegression


class FailsOnce(LinearRegression):
    def fit(self, X, y):
        if not Path("failed").exists():
            Path("failed").write_text(str(os.getpid()))
        if Path("failed").read_text() == str(os.getpid()):  # also after the warm-up fit
            raise MemoryError
        return super().fit(X, y)
"""


def test_slurm_retry_and_summary(
    require_programs, finished_runner, study, python_with_space, tmp_path_factory
):
    require_programs("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare")
    if os.geteuid() != 0 and not os.environ.get("CI"):
        pytest.skip("only root can start a cluster")
    (study.path / "flaky.py").write_text(FAILS_ONCE)
    study.edit_config(
        methods__flaky={"model": "flaky.FailsOnce"}, studies__own__methods=["tree", "flaky"]
    )
    # With these deleted, each rule before the report has a job.
    deleted = ["results/.compiled", "results/fits/toy/net/pattern-linear"]
    for name in [*deleted, "data/simulated/toy/pattern-linear", "data/ingested"]:
        shutil.rmtree(study.path / name)
    cluster = tmp_path_factory.mktemp("slurm")
    study = study.use_launcher()
    study.write_file("bin/squeue", PURGING_SQUEUE.format(squeue=shutil.which("squeue")))
    (study.path / "bin/squeue").chmod(0o755)
    study.env["PATH"] = f"{study.path}/bin:{os.environ['PATH']}"
    study.command[0] = python_with_space
    study.command[:0] = [str(Path(__file__).with_name("with-slurm")), str(cluster)]
    study.run_workflow(
        *("--profile", locations.PROFILES / "slurm", "--latency-wait", 1),
        *("--slurm-init-seconds-before-status-checks", 1, "--seconds-between-status-checks", 1),
    )
    lines = study.read_summary().splitlines()
    assert [
        line for line in lines if b",flaky," not in line
    ] == finished_runner.read_summary().splitlines()

    jobs = (cluster / "jobs.txt").read_text()
    assert jobs.count("JobState=COMPLETED") == 9
    (failed,) = re.findall(r"JobState=FAILED .* TimeLimit=(\d+) .*mem=(\d+)M", jobs)
    minutes, megabytes = map(int, failed)
    retried = re.findall(r"JobState=COMPLETED .* TimeLimit=(\d+) .*mem=(\d+)M", jobs)
    assert any(int(t) == 2 * minutes and int(m) > 1.9 * megabytes for t, m in retried)
