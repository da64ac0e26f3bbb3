"""Measure run time, peak memory and error. Memory is read from /proc, so this needs Linux."""

import ctypes
import gc
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

MIN_TOTAL_SECONDS = 0.2  # a function is repeated for at least this long
PEER_TIMEOUT = 10.0  # in CPU seconds


class Measurement(NamedTuple):
    """A lower `error` is better. If `timed_out`, `seconds` is a lower bound."""

    method: str
    seconds: float
    megabytes: float | None = None
    error: float | None = None
    timed_out: bool = False


class CPUTimeoutError(BaseException):
    """Derives from BaseException so that a peer's `except Exception` does not catch it."""


def measure_call(
    method: str,
    function: Callable[[], Any],
    compute_error: Callable[[Any], float] | None = None,
    timeout: float = 0.0,
    clock: Callable[[], float] = time.process_time,
) -> Measurement:
    """Return the minimum time of repeated calls, and the added memory and the error of the first.

    A positive `timeout` interrupts the first call after that many CPU seconds. For a
    multithreaded `function`, pass `clock=time.perf_counter`.
    """
    ctypes.CDLL(None).malloc_trim(0)  # reuse of freed heap memory would not count toward the peak
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak resident set size
    initial_megabytes = _read_peak_megabytes()
    try:
        with _enforce_cpu_timeout(timeout):
            seconds, output = _time_call(function, clock)
    except CPUTimeoutError:
        gc.collect()
        megabytes = _read_peak_megabytes() - initial_megabytes
        return Measurement(method, timeout, megabytes, timed_out=True)
    megabytes = _read_peak_megabytes() - initial_megabytes

    times = [seconds]
    while sum(times) < MIN_TOTAL_SECONDS or (len(times) < 2 and seconds < 1):
        times.append(_time_call(function, clock)[0])
    error = compute_error(output) if compute_error else None
    return Measurement(method, min(times), megabytes, error)


def measure_process(method: str, command: Sequence[Any], **environment: str) -> Measurement:
    """Run `command` once, and return its CPU time and peak memory."""
    arguments = [str(argument) for argument in command]
    child = subprocess.Popen(arguments, env=os.environ | environment, stdout=subprocess.DEVNULL)
    peak_megabytes = 0.0
    # A child inherits its parent's ru_maxrss, so the peak is polled instead.
    while not (wait_result := os.wait4(child.pid, os.WNOHANG))[0]:
        time.sleep(0.02)
        peak_megabytes = max(peak_megabytes, _read_peak_megabytes(child.pid))
    _, status, usage = wait_result
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, arguments)
    return Measurement(method, usage.ru_utime + usage.ru_stime, peak_megabytes)


def aggregate_measurements(measurements: Sequence[Measurement]) -> Measurement:
    """Return the medians over replications of one method, or the first timeout."""
    if timeouts := [measurement for measurement in measurements if measurement.timed_out]:
        return timeouts[0]
    methods, seconds, megabytes, errors, _ = zip(*measurements, strict=True)
    return Measurement(methods[0], median(seconds), median(megabytes), median(errors))


def _time_call(function: Callable[[], Any], clock: Callable[[], float]) -> tuple[float, Any]:
    start = clock()
    output = function()
    return clock() - start, output


def _read_peak_megabytes(pid: int | str = "self") -> float:
    match = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(match[1]) / 1024 if match else 0.0  # a zombie process has no VmHWM


@contextmanager
def _enforce_cpu_timeout(seconds: float) -> Iterator[None]:
    """Poll with a wall-clock timer, since a CPU timer lowers the CPU clock's resolution to 4 ms."""
    deadline = time.process_time() + seconds

    def check_deadline(*_: Any) -> None:
        if time.process_time() > deadline:
            raise CPUTimeoutError

    signal.signal(signal.SIGALRM, check_deadline)
    signal.setitimer(signal.ITIMER_REAL, seconds, 0.2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
