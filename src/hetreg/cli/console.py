"""Messages and the progress bar, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import TextIO

from tqdm import tqdm

from hetreg.utils.progress import PROGRESS_CALLBACK

DISPLAY_DELAY_SECONDS = 2.0
REDRAW_INTERVAL_SECONDS = 0.5
LOG_INTERVAL_SECONDS = 10.0
MIN_FRACTION_FOR_ESTIMATE = 0.02
BAR_FORMAT = "{desc}: {percentage:3.0f}% |{bar:20}| {elapsed}"
ERASE_LINE = "\033[K"


def print_message(message: str, stream: TextIO | None = None) -> None:
    """Print one line to `stream` or standard error. Standard output is reserved for results."""
    stream = stream or sys.stderr
    prefix = ERASE_LINE if stream.isatty() else ""
    stream.write(f"{prefix}{remove_control_characters(message)}\n")
    stream.flush()


def print_result(text: str) -> None:
    """Print lines to standard output, escaping what its encoding cannot represent."""
    lines = "\n".join(map(remove_control_characters, text.split("\n")))
    print(lines.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))


def remove_control_characters(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


class Progress:
    """The current stage of a command, and its overall `fraction` done, which never decreases."""

    def __init__(self) -> None:
        self.stage = "Starting"
        self.fraction = self._loop_start = self._stage_end = 0.0
        self._loop_weight = 1.0
        self._estimate_start_time: float | None = None

    def start_estimate(self) -> None:
        """Show the remaining time, given that `fraction` is proportional to the time from now."""
        self._estimate_start_time = time.monotonic()

    def format_bar(self, elapsed: float) -> str:
        line = tqdm.format_meter(
            self.fraction, 1, elapsed, prefix=self.stage, ascii=" #", bar_format=BAR_FORMAT
        )
        if self._estimate_start_time is None or self.fraction < MIN_FRACTION_FOR_ESTIMATE:
            return line
        remaining = (time.monotonic() - self._estimate_start_time) * (1 / self.fraction - 1)
        return f"{line}, about {tqdm.format_interval(remaining)} left"

    def start_stage(self, name: str, end: float, loop_weight: float = 1.0) -> None:
        """Complete the previous stage, and start one that takes the bar to the fraction `end`.

        A stage may run an unknown number of loops, so each loop advances the bar by `loop_weight`
        of the distance that remains to `end`.
        """
        self.stage = name
        self.fraction = self._loop_start = self._stage_end
        self._stage_end, self._loop_weight = end, loop_weight

    def update_loop(self, completed_count: int, task_count: int) -> None:
        distance = self._loop_weight * (self._stage_end - self._loop_start)
        fraction = self._loop_start + distance * completed_count / task_count
        self.fraction = max(self.fraction, fraction)
        if completed_count == task_count:
            self._loop_start = self.fraction


@contextmanager
def show_progress(
    stream: TextIO | None = None, refresh: Callable[[], None] = lambda: None
) -> Iterator[Progress]:
    """Show one bar for all stages of a command, once it has run for DISPLAY_DELAY_SECONDS.

    `stream` replaces standard error, and `refresh` is called before each redraw.
    """
    progress, finished = Progress(), Event()
    arguments = (progress, finished, stream or sys.stderr, refresh)
    thread = Thread(target=_display_progress, args=arguments, daemon=True)
    token = PROGRESS_CALLBACK.set(progress.update_loop)
    thread.start()
    try:
        yield progress
    finally:
        finished.set()
        thread.join()
        PROGRESS_CALLBACK.reset(token)


def _display_progress(
    progress: Progress, finished: Event, stream: TextIO, refresh: Callable[[], None]
) -> None:
    """Redraw one line on a terminal, and otherwise append lines at a longer interval."""
    is_terminal = stream.isatty()
    start_time, timeout = time.monotonic(), DISPLAY_DELAY_SECONDS
    while not finished.wait(timeout):
        refresh()
        line = progress.format_bar(time.monotonic() - start_time)
        stream.write(f"{ERASE_LINE}{line}\r" if is_terminal else f"{line}\n")
        stream.flush()
        timeout = REDRAW_INTERVAL_SECONDS if is_terminal else LOG_INTERVAL_SECONDS
    if is_terminal:
        print(ERASE_LINE, end="", file=stream, flush=True)
