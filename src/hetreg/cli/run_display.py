"""What `hetreg run` shows: one progress bar, hetreg's messages and any errors, then the verdicts.

Snakemake's output goes to a log once jobs start. If none does, as in a dry run or after an error in
the config, the output is the result, and is shown as it is.
"""

import csv
import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, TextIO

from hetreg.cli.console import Progress, print_message, print_result, show_progress

LOG_PATH = Path("logs/snakemake.log")
VERDICT_TABLE = "tables/index-findings.csv"
MESSAGE_PREFIX = "hetreg: "
UP_TO_DATE_MESSAGE = "Nothing to be done"
# A running job counts as at most this complete, since its duration is only estimated.
MAX_RUNNING_FRACTION = 0.9

RUN_DISPLAY: ContextVar["RunDisplay | None"] = ContextVar("RUN_DISPLAY", default=None)
"""The Snakefile reports to this display. It is None if Snakemake was called directly."""


class RunDisplay(logging.Handler):
    """A handler of Snakemake's log records.

    The Snakefile calls `start_jobs`, and sets `report_directory` if the report is a target.
    """

    def __init__(self) -> None:
        super().__init__()
        self.report_directory: Path | None = None
        self._stack = ExitStack()
        self._terminal: TextIO = sys.stderr
        self._progress: Progress | None = None
        self._buffer: IO[str]
        self._planning_output = ""
        self._log: TextIO | None = None
        self._log_lock = Lock()
        self._messages: list[str] = []
        self._job_seconds: Mapping[int, float] = {}
        self._start_times: dict[int, float] = {}
        self._finished_ids: set[int] = set()

    @contextmanager
    def capture_output(self) -> Iterator[None]:
        """Collect standard error, including that of child processes."""
        with (
            os.fdopen(os.dup(2), "w", errors="backslashreplace") as self._terminal,
            TemporaryFile("a+", errors="replace") as self._buffer,
            self._stack as stack,
        ):
            stack.enter_context(_redirect_descriptor(2, self._buffer.fileno()))
            try:
                yield
            finally:
                self._print_new_messages()
                self._buffer.seek(0)
                self._planning_output = self._buffer.read()

    def start_stage(self, name: str) -> Progress:
        """Show the bar. It is not shown earlier, since a dry run prints to the same terminal."""
        if self._progress is None:
            bar = show_progress(self._terminal, self._update_progress)
            self._progress = self._stack.enter_context(bar)
        self._progress.stage = name
        return self._progress

    def start_jobs(self, job_seconds: Mapping[int, float]) -> None:
        """Send all output to the log. `job_seconds` has the estimated time of each job ID."""
        LOG_PATH.parent.mkdir(exist_ok=True)
        self._buffer.seek(0)
        LOG_PATH.write_text(self._buffer.read())
        with LOG_PATH.open("a") as file:
            for descriptor in (1, 2):
                self._stack.enter_context(_redirect_descriptor(descriptor, file.fileno()))
        self._job_seconds = job_seconds
        self.start_stage("Starting").start_estimate()
        self._log = self._stack.enter_context(LOG_PATH.absolute().open(errors="replace"))

    def emit(self, record: logging.LogRecord) -> None:
        fields = vars(record)
        match str(fields.get("event")):
            case "job_info":
                self._start_times[fields["jobid"]] = time.monotonic()
            case "job_finished":
                self._finished_ids.add(fields["job_id"])
            case "job_error" if self._start_times.pop(fields["jobid"], None):
                self._print_job_error(fields["rule_name"], fields["log"])
            case "error" | "None" if record.levelno >= logging.WARNING:
                if "CalledProcessError" not in (text := record.getMessage()):  # a job error follows
                    self._print_lines(text)

    def print_outcome(self, status: int) -> None:
        """Print the end of a run whose exit status is `status`."""
        if self._log is None and (status or UP_TO_DATE_MESSAGE not in self._planning_output):
            sys.stderr.write(self._planning_output)
        elif self._log and status:
            print_message(f"hetreg: the run did not finish. Its log is {self._log.name}")
        else:
            print_message("Finished." if self._log else f"{UP_TO_DATE_MESSAGE}: all is up to date.")
            if self.report_directory:
                print_result("\n".join(_list_report_lines(self.report_directory)))

    def _update_progress(self) -> None:
        if self._log is None or self._progress is None:
            return
        self._print_new_messages()
        now, start_times = time.monotonic(), self._start_times.copy()
        completed_seconds = sum(
            seconds
            if job_id in self._finished_ids
            else min(now - start_times.get(job_id, now), MAX_RUNNING_FRACTION * seconds)
            for job_id, seconds in self._job_seconds.items()
        )
        self._progress.fraction = completed_seconds / sum(self._job_seconds.values())
        self._progress.stage = f"{len(self._finished_ids)} of {len(self._job_seconds)} jobs"

    def _print_new_messages(self) -> None:
        with self._log_lock:
            for line in self._log if self._log and not self._log.closed else ():
                if line.startswith(MESSAGE_PREFIX):
                    self._messages.append(line)
                    self._print_lines(line)

    def _print_job_error(self, rule: str, logs: list[str]) -> None:
        """Name the logs of a job that has not reported its error: it was killed, or is remote."""
        self._print_new_messages()
        if not any(log in message for log in logs for message in self._messages):
            last_lines = [
                line
                for log in map(Path, logs[:1])
                if log.is_file()
                for line in log.read_text(errors="replace").splitlines()[-1:]
            ]
            paths = ", ".join(map(str, [*logs, LOG_PATH]))
            heading = f"hetreg: a job of {rule} failed or was killed (see {paths})"
            self._print_lines("\n".join([heading, *last_lines]))

    def _print_lines(self, text: str) -> None:
        for line in text.splitlines():
            print_message(line, self._terminal)


@contextmanager
def _redirect_descriptor(descriptor: int, target: int) -> Iterator[None]:
    original = os.dup(descriptor)
    os.dup2(target, descriptor)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(original, descriptor)
        os.close(original)


def _list_report_lines(report_directory: Path) -> list[str]:
    """Return the verdict on each claim that the report tests, and then the report's path."""
    verdicts = {}
    if (table := report_directory / VERDICT_TABLE).exists():
        with table.open(encoding="utf-8-sig", newline="") as file:
            verdicts = {row["claim"]: row["verdict"] for row in csv.DictReader(file)}
    width = max(map(len, verdicts.values()), default=0)
    lines = [f"{verdict:{width}}  {claim}" for claim, verdict in verdicts.items()]
    return [*lines, str(report_directory / "index.html")]
