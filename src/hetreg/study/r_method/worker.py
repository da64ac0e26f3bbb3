"""The R process that serves every fit of one R file."""

import atexit
import itertools
import os
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import warnings
from collections import deque
from contextlib import suppress
from typing import Any, NoReturn

from hetreg.study.locations import R_WORKER
from hetreg.study.r_method.serialization import deserialize, serialize

REQUIRED_FUNCTIONS = ("fit_model", "predict_model")
# Removes R's temporary directory and kills R's process group, after a line of input or at the end
# of input, which even a SIGKILL of Python causes.
WATCHDOG_SCRIPT = 'read line; rm -rf -- "$0"; kill -s KILL 0'
# These come from a user, a scheduler or the kernel's out-of-memory killer, not from the method.
EXTERNAL_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGXCPU}
EXIT_TIMEOUT_SECONDS = 5


class RError(ValueError):
    """The method's R code raised an error, or ended the R process."""


class RWarning(UserWarning):
    """The method's R code raised a warning."""


class RWorker:
    """An R process that has sourced the file at `path`, and holds its fitted models.

    Messages use two pipes of their own, so the method's output cannot corrupt them.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.cpu_seconds = 0.0
        self.is_running = False
        self.released_ids: deque[str] = deque()
        self._model_ids = itertools.count()
        self._lock = threading.Lock()
        self._start_process()
        try:
            names, parameters = self.send_request("load", seed=0)
            self.function_parameters: dict[str, list[str]] = dict(
                zip(names, parameters, strict=True)
            )
            if missing := [name for name in REQUIRED_FUNCTIONS if name not in names]:
                raise RError(f"{path} must define the function {' and '.join(missing)}")
        except BaseException:
            self.stop_process()
            raise

    def create_model_id(self) -> str:
        return str(next(self._model_ids))

    def send_request(self, action: str, **fields: Any) -> Any:
        """Return the value of a handler in worker.R, and repeat its warnings and its error."""
        with self._lock:
            if not self.is_running:
                raise RError(f"The R process that held this model of {self.path} has exited")
            released_ids = [self.released_ids.popleft() for _ in range(len(self.released_ids))]
            request = serialize({"action": action, "released_ids": released_ids or None, **fields})
            try:
                value, failure, warning_messages, read_paths, cpu_seconds = self._exchange_messages(
                    request
                )
            except RError:
                if action != "load":
                    get_worker(self.path)  # restart now, or the next fit's time would include it
                raise
            self.cpu_seconds = float(cpu_seconds[0])
        for path in read_paths:
            sys.audit("open", path, "r", os.O_RDONLY)  # for the job's DependencyTracer
        if failure and failure[0] != "method":
            self._raise_infrastructure_error(failure[0], failure[1], warning_messages)
        for message in warning_messages:
            if action == "load":  # a fit that happens to be the first has not caused it
                print(f"{self.path}: warning: {message}", file=sys.stderr)
            else:
                warnings.warn(message, RWarning, stacklevel=2)
        if failure:
            raise RError(
                f"Cannot load {self.path}: {failure[1]}" if action == "load" else failure[1]
            )
        return value

    def stop_process(self, timeout: float = EXIT_TIMEOUT_SECONDS) -> None:
        """Give R `timeout` seconds to exit, then kill it and its children."""
        if not self.is_running:
            return
        self.is_running = False
        with suppress(BrokenPipeError):
            self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        self._watchdog.communicate(b"\n")
        self._process.wait()
        self._forward_output()
        self._responses.close()
        self._output.close()

    def _start_process(self) -> None:
        for startup_file in (".Rprofile", ".Renviron"):
            sys.audit("open", startup_file, "r", os.O_RDONLY)
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._output_offset = 0
        request_reader, request_writer = os.pipe()
        response_reader, response_writer = os.pipe()
        self._requests = os.fdopen(request_writer, "wb")
        self._responses = os.fdopen(response_reader, "rb")
        descriptors = (request_reader, response_writer)
        temporary_directory = tempfile.mkdtemp(prefix="hetreg-r-")
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", WATCHDOG_SCRIPT, temporary_directory],
            stdin=subprocess.PIPE,
            env={"PATH": os.defpath},
            process_group=0,
        )
        try:
            self._process = subprocess.Popen(
                ["Rscript", R_WORKER, *(f"/dev/fd/{fd}" for fd in descriptors), self.path],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                env=os.environ | {"TMPDIR": temporary_directory},
                pass_fds=descriptors,
                process_group=self._watchdog.pid,
            )
        except FileNotFoundError:
            self._watchdog.communicate(b"\n")
            for file in (self._requests, self._responses, self._output):
                file.close()
            raise FileNotFoundError(
                f"{self.path} requires Rscript, which is not on PATH. Install R, or give the "
                "method an env that has r-base and run with --sdm conda"
            ) from None
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        self.is_running = True

    def _exchange_messages(self, request: bytes) -> Any:
        try:
            self._requests.write(b"\0" + request)
            self._requests.flush()
            (length,) = struct.unpack("=d", self._responses.read(8))
            response = deserialize(self._responses.read(int(length)))
        except (BrokenPipeError, struct.error):
            self._raise_exit_error()
        except BaseException:  # such as KeyboardInterrupt: the next request would get this response
            self.stop_process(timeout=0)
            raise
        self._forward_output()
        return response

    def _forward_output(self) -> None:
        """Copy R's new output to `sys.stdout`, which is the log in a job."""
        while chunk := os.pread(self._output.fileno(), 2**20, self._output_offset):
            self._output_offset += len(chunk)
            print(chunk.decode(errors="replace"), end="")

    def _raise_exit_error(self) -> NoReturn:
        self.stop_process()
        status = self._process.returncode
        cause = f"signal {signal.Signals(-status).name}" if status < 0 else f"status {status}"
        message = f"R exited with {cause} while running {self.path}"
        raise (ChildProcessError if -status in EXTERNAL_SIGNALS else RError)(message) from None

    def _raise_infrastructure_error(self, kind: str, message: str, details: list[str]) -> NoReturn:
        if kind == "package":
            remedy = "Install it for the Rscript on PATH, or add it to the method's env"
            raise ImportError(f"{self.path}: {message}. {remedy}")
        if kind == "file":  # R names the file in a warning
            raise OSError(f"{self.path}: {'; '.join([message, *details[-1:]])}")
        raise MemoryError(f"{self.path}: {message}")


_workers: dict[tuple[int, ...], RWorker] = {}
_workers_lock = threading.Lock()


def get_worker(path: str) -> RWorker:
    """Return the process for the current version of `path`, and start it if none is running."""
    status = os.stat(path)  # noqa: PTH116 (faster, and called several times in each fit)
    key = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
    with _workers_lock:
        if key not in _workers or not _workers[key].is_running:
            _workers[key] = RWorker(path)
        return _workers[key]


def get_r_cpu_seconds() -> float:
    """Return the CPU time of the running R processes, which `RUSAGE_CHILDREN` does not count."""
    return sum(worker.cpu_seconds for worker in _workers.values() if worker.is_running)


def get_r_versions() -> dict[str, str]:
    """Return the version of R, and of each loaded package as `r-NAME`, if R is running."""
    versions: dict[str, str] = {}
    for worker in _workers.values():
        if worker.is_running:
            versions.update(zip(*worker.send_request("versions", seed=0), strict=True))
    return versions


@atexit.register
def stop_workers() -> None:
    """Stop every R process. Their fitted models can no longer predict."""
    while _workers:
        _workers.popitem()[1].stop_process()


os.register_at_fork(after_in_child=_workers.clear)  # two processes cannot share the pipes
