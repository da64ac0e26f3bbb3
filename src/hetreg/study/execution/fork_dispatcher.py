"""The launcher's side of forked jobs: pass each request to the fork server of its environment.

A job's shell command still runs, in whatever environment Snakemake gives it, but only sends a
request (workflow/scripts/run_job.py). Jobs share a server if their interpreter, directory and
environment variables are equal, so a forked job has what a new process would have.
"""

import atexit
import json
import os
import socket
import struct
import uuid
from contextlib import suppress
from subprocess import Popen
from threading import Thread
from typing import Any, NamedTuple

ADDRESS_VARIABLE = "HETREG_FORK_SOCKET"


class ServerProcess(NamedTuple):
    process: Popen
    channel: socket.socket


class ForkDispatcher:
    """Serve the jobs of this process's run until it exits. Linux only."""

    def __init__(self) -> None:
        self._servers: dict[str, ServerProcess] = {}
        self._listener = socket.socket(socket.AF_UNIX)

    def start_listening(self) -> None:
        address = f"hetreg-{uuid.uuid4().hex}"
        # An abstract address leaves no file behind, and does not depend on the length of TMPDIR.
        self._listener.bind(f"\0{address}")
        self._listener.listen()
        os.environ[ADDRESS_VARIABLE] = address
        Thread(target=self._accept_requests, daemon=True).start()
        atexit.register(self._stop_servers)

    def _accept_requests(self) -> None:
        while True:
            connection, _ = self._listener.accept()
            # If the client or its server was killed, closing the connection fails that job alone.
            with connection, suppress(OSError, json.JSONDecodeError):
                if _get_peer_uid(connection) == os.geteuid():  # the address has no permissions
                    self._forward_request(connection)

    def _forward_request(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as file:
            request = json.loads(file.readline())
        arguments = json.dumps(request.pop("arguments")).encode()
        key = json.dumps(request, sort_keys=True)
        if key not in self._servers or self._servers[key].process.poll() is not None:
            self._servers[key] = _start_server(request)
        socket.send_fds(self._servers[key].channel, [arguments], [connection.fileno()])

    def _stop_servers(self) -> None:
        for process, channel in self._servers.values():
            channel.close()
            process.wait()


def _get_peer_uid(connection: socket.socket) -> int:
    credentials = struct.Struct("iII")  # pid, uid, gid
    data = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    return credentials.unpack(data)[1]


def _start_server(request: dict[str, Any]) -> ServerProcess:
    channel, server_channel = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with server_channel:
        process = Popen(
            [*request["command"], str(server_channel.fileno())],
            cwd=request["directory"],
            env=request["environment"],
            pass_fds=[server_channel.fileno()],
        )
    return ServerProcess(process, channel)
