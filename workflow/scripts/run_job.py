"""Run one planned job: run_job.py SOURCE_ROOT KEY LOG THREADS.

In a local run, this process only asks the launcher to fork the job, and waits for its exit status.
`run_job.py SOURCE_ROOT --serve DESCRIPTOR` starts the server that forks it.
"""

import json
import os
import signal
import socket
import sys


def request_fork(address: str, arguments: list[str]) -> int:
    request = {
        "command": [sys.executable, "-P", __file__, sys.argv[1], "--serve"],
        "directory": os.getcwd(),  # noqa: PTH109 (importing pathlib would slow every job)
        "environment": dict(os.environ),
        "arguments": arguments,
    }
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"\0{address}")
        connection.sendall(f"{json.dumps(request)}\n".encode())
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the job gets it too, and ends first
        return int(connection.recv(16) or 1)


def import_hetreg(source_root: str) -> None:
    """Import hetreg, which a conda environment lacks, without exposing the packages beside it."""
    sys.path.insert(0, source_root)
    import hetreg  # noqa: F401

    del sys.path[0]


def run_job(key: str, log_path: str, threads: str) -> None:
    from hetreg.study.execution import publication, runner
    from hetreg.study.execution.manifest import Job

    messages = []
    with runner.redirect_to_log(log_path):
        job = Job.read_file(key)
        if job.rule == "report":
            from hetreg.report.build import build_report

            build_report(publication.REPORT_DIRECTORY.absolute().parent, int(threads))
            publication.mark_current(publication.REPORT_DIRECTORY, job.settings["key"])
        else:
            messages = runner.run_job(job)
    for message in messages:
        print(message, file=sys.stderr)


def main(source_root: str, *arguments: str) -> None:
    if address := os.environ.pop("HETREG_FORK_SOCKET", None):
        sys.exit(request_fork(address, list(arguments)))
    import_hetreg(source_root)
    if arguments[0] == "--serve":
        from hetreg.study.execution.fork_server import ForkServer

        ForkServer(int(arguments[1]), run_job).serve_requests()
    else:
        run_job(*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
