"""Fork each job from a process that has its libraries imported and the engine loaded.

Those take about 3 s, which is longer than most jobs. The server runs no user code and no job, so
nothing that one job does can reach another.
"""

import atexit
import json
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import get_context
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from hetreg.study.execution.manifest import Job
from hetreg.study.execution.runner import preload_job

# A killed job's sentinel stays open while a process that it forked lives, so exits are also polled.
POLL_INTERVAL_SECONDS = 1.0
MAX_REQUEST_BYTES = 1 << 16


class ForkServer:
    """Call `run_job(key, *arguments)` in a fork for each request on the socket `descriptor`."""

    def __init__(self, descriptor: int, run_job: Callable[..., None]) -> None:
        self._channel = socket.socket(fileno=descriptor)
        self._channel.set_inheritable(False)
        self._run_job = run_job
        self._jobs: dict[socket.socket, BaseProcess] = {}

    def serve_requests(self) -> None:
        """Serve until the launcher exits or the run is interrupted, and wait for running jobs."""
        with suppress(KeyboardInterrupt):
            while self._handle_events():
                pass
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for connection in list(self._jobs):
            self._finish_job(connection)
        os._exit(0)  # finalizing the imported modules would take longer than a small job

    def _handle_events(self) -> bool:
        """Wait for a request or for the end of a job. Return whether the launcher is running."""
        sentinels = [process.sentinel for process in self._jobs.values()]
        ready = wait([self._channel, *self._jobs, *sentinels], POLL_INTERVAL_SECONDS)
        for connection, process in list(self._jobs.items()):
            if connection in ready:  # the job's shell command was killed
                process.kill()
            if process.sentinel in ready or connection in ready or not process.is_alive():
                self._finish_job(connection)
        if self._channel not in ready:
            return True
        message, descriptors, _, _ = socket.recv_fds(self._channel, MAX_REQUEST_BYTES, 1)
        if message:
            self._start_job(json.loads(message), socket.socket(fileno=descriptors[0]))
        return bool(message)

    def _start_job(self, arguments: list[str], connection: socket.socket) -> None:
        with suppress(Exception):  # the job raises it again, and logs it
            preload_job(Job.read_file(arguments[0]))
        process = get_context("fork").Process(target=self._run_fork, args=(arguments, connection))
        process.start()
        self._jobs[connection] = process

    def _run_fork(self, arguments: list[str], connection: socket.socket) -> None:
        for inherited in (self._channel, connection, *self._jobs):
            inherited.close()
        if random := sys.modules.get("numpy.random"):
            random.seed()  # or every job would draw the same numbers from the global generator
        try:
            self._run_job(*arguments)
        finally:
            atexit._run_exitfuncs()  # multiprocessing skips them

    def _finish_job(self, connection: socket.socket) -> None:
        process = self._jobs[connection]
        process.join()
        status = process.exitcode or 0
        with connection, suppress(ConnectionError):
            connection.sendall(b"%d" % (128 - status if status < 0 else status))  # as a shell does
        del self._jobs[connection]
        process.close()
