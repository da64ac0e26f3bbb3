"""The CPU time of the processes that a third-party method starts."""

import os
import resource
import sys
import time
from collections import defaultdict
from contextlib import suppress
from importlib import import_module

# Fields of /proc/PID/stat, counted from the one after the command name
PARENT_FIELD, REAPED_TICKS_FIELDS = 1, slice(13, 15)
MAX_STATUS_BYTES = 4096
# Listing /proc costs as much as a small fit. A process that is younger than this may be counted
# from a later reading.
RESCAN_SECONDS = 0.02


class ChildClock:
    """A clock that advances with the CPU time of all descendants, finished or still running."""

    def __init__(self) -> None:
        self._parent_pids: dict[int, int] = {}
        # By PID. Opening /proc/PID/stat costs several times as much as reading it.
        self._descriptors: dict[int, int] = {}
        self._scan_time = -RESCAN_SECONDS

    def __del__(self) -> None:
        self._replace_descriptors([])

    def get_seconds(self) -> float:
        finished = resource.getrusage(resource.RUSAGE_CHILDREN)
        return finished.ru_utime + finished.ru_stime + self._get_running_seconds()

    def _get_running_seconds(self) -> float:
        if sys.platform != "linux":  # without /proc, only R reports its time
            return import_module("hetreg.study.r_method").get_r_cpu_seconds()
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:  # there is no child
            return 0.0
        if time.monotonic() - self._scan_time >= RESCAN_SECONDS:
            self._replace_descriptors(self._list_descendants())
            self._scan_time = time.monotonic()
        seconds = 0.0
        for pid, descriptor in self._descriptors.items():
            with suppress(OSError):  # it has exited since
                reaped_ticks = sum(map(int, _read_status(descriptor)[REAPED_TICKS_FIELDS]))
                # The ID that clock_getcpuclockid returns. /proc has a resolution of only 10 ms.
                seconds += time.clock_gettime(~pid << 3 | 2)
                seconds += reaped_ticks / os.sysconf("SC_CLK_TCK")
        return seconds

    def _replace_descriptors(self, pids: list[int]) -> None:
        for pid in self._descriptors.keys() - pids:
            os.close(self._descriptors.pop(pid))
        for pid in set(pids) - self._descriptors.keys():
            with suppress(FileNotFoundError, ProcessLookupError):  # it has exited since
                self._descriptors[pid] = os.open(f"/proc/{pid}/stat", os.O_RDONLY)

    def _list_descendants(self) -> list[int]:
        """Each process's parent is read once, so a call costs little more than listing /proc."""
        known, self._parent_pids = self._parent_pids, {}
        children = defaultdict(list)
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):  # noqa: PTH208 (faster)
            try:
                parent = known[pid] if pid in known else _read_parent_pid(pid)
            except OSError:
                continue
            self._parent_pids[pid] = parent
            children[parent].append(pid)
        descendants = children.pop(os.getpid(), [])
        for pid in descendants:
            descendants += children.pop(pid, [])
        return descendants


def _read_parent_pid(pid: int) -> int:
    with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:  # noqa: PTH123
        return int(_read_status(file.fileno())[PARENT_FIELD])


def _read_status(descriptor: int) -> list[bytes]:
    return os.pread(descriptor, MAX_STATUS_BYTES, 0).rpartition(b")")[2].split()
