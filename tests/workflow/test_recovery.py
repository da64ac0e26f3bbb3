"""An interrupted run loses only its unfinished jobs, and ends in the same summary."""

import os
import resource
import signal
import time

import pytest

SLOW_OLS = """
import os
import time
from pathlib import Path

from sklearn.linear_model import LinearRegression


class Slow(LinearRegression):
    def fit(self, X, y):
        Path("pid").write_text(str(os.getpid()))
        Path("fitting").touch()
        while Path("hold").exists():
            time.sleep(0.05)
        return super().fit(X, y)
"""
UNFINISHED = ["fit own slow dataset-mine 0", "intervals own _pooled 0", "summarise"]


def wait_until_exists(path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def blocked_run(study):
    """A run that has stopped in the middle of its one new fit job."""
    (study.path / "slow.py").write_text(SLOW_OLS)
    (study.path / "hold").touch()
    study.edit_config(methods__slow={"model": "slow.Slow"}, studies__own__methods=["tree", "slow"])
    process = study.use_launcher().start_workflow(
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_until_exists(study.path / "fitting")
        yield process
    finally:
        (study.path / "hold").unlink(missing_ok=True)
        process.communicate()


def assert_complete(study, finished_runner):
    lines = study.read_summary().splitlines()
    assert [
        line for line in lines if b",slow," not in line
    ] == finished_runner.read_summary().splitlines()
    assert study.read_table().query("method == 'slow'")["n_ok"].tolist() == [2, 2]


def test_lock_and_resume_after_sigkill(study, finished_runner, blocked_run):
    assert "cannot be locked" in study.use_launcher().run_workflow(succeeds=False)
    os.killpg(blocked_run.pid, signal.SIGKILL)
    blocked_run.wait()
    (study.path / "hold").unlink()
    assert "--unlock" in study.run_workflow(succeeds=False)
    study.run_workflow("--unlock")
    assert study.list_jobs() == UNFINISHED
    assert_complete(study, finished_runner)


def test_resume_after_sigint(study, finished_runner, blocked_run):
    os.killpg(blocked_run.pid, signal.SIGINT)
    assert blocked_run.wait() != 0
    with pytest.raises(ProcessLookupError):  # no job or fork server is left
        os.killpg(blocked_run.pid, 0)
    (study.path / "hold").unlink()
    assert study.list_jobs() == UNFINISHED
    assert_complete(study, finished_runner)


def test_killed_job_is_reported(study, blocked_run):
    os.kill(int((study.path / "pid").read_text()), signal.SIGKILL)
    output = blocked_run.stdout.read()
    assert "a job of fit failed or was killed (see logs/fit/own/slow/" in output
    assert f"Its log is {study.path}/logs/snakemake.log" in output
    assert "wildcards:" not in output
    assert blocked_run.wait() == 1


def test_source_edited_during_run(study, blocked_run):
    (study.path / "slow.py").write_text(SLOW_OLS + "EDITED = True\n")
    (study.path / "hold").unlink()
    assert "slow.py changed after the run began" in blocked_run.stdout.read()
    assert not list(study.path.glob("results/fits/own/slow/*/*.zst"))


def test_failed_write_is_atomic(study, finished_runner):
    """A limit on file size fails a write in the middle, as a full disk does."""
    (scores,) = study.path.glob("results/scores/toy/*/*")
    limit = scores.stat().st_size - 1000
    scores.unlink()
    (study.path / "results" / "summary.csv").unlink()
    output = study.use_launcher().run_workflow(
        succeeds=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert "File too large: 'results/scores/toy" in output
    assert not list(study.path.glob("results/scores/toy/*/*"))
    assert study.list_jobs() == ["intervals toy _pooled 0", "summarise"]
    assert study.read_summary() == finished_runner.read_summary()


def test_invalid_config(empty_runner):
    empty_runner.write_config().edit_config(methods__net__hiden=3)
    output = empty_runner.use_launcher().run_workflow(succeeds=False)
    assert "methods.net.hiden: unknown key 'hiden'; did you mean 'hidden'?" in output
    assert "Traceback" not in output
    assert not (empty_runner.path / "data").exists()
