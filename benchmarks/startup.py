"""Startup time.

The total time of the first CQRNN fit and the first CQR fit of a process, excluding imports, with a
cold and then a warm compilation cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from os import environ
from tempfile import TemporaryDirectory

from benchmarks.tools.measure import Measurement
from benchmarks.tools.problems import ProblemSizes
from benchmarks.tools.reporting import ResultRow, format_status

SUBPROCESS_SCRIPT = """
from time import process_time
from hetreg import CQR, CQRNN
from benchmarks.tools.problems import make_nonlinear_problem
import_seconds = process_time()
X, y = make_nonlinear_problem(1000, 2)[:2]
start = process_time()
CQRNN(random_state=0).fit(X, y)
CQR().fit(X, y)
print(import_seconds, process_time() - start)
"""


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    with TemporaryDirectory() as cache_directory:
        for case, method, max_seconds in [
            ("After an install", "compiling", 30),
            ("Later", "loading", 0.5),
        ]:
            command = [sys.executable, "-c", SUBPROCESS_SCRIPT]
            stdout = subprocess.check_output(
                command, env=environ | {"NUMBA_CACHE_DIR": cache_directory}
            )
            import_seconds, fit_seconds = map(float, stdout.split())
            note = f"at most {max_seconds} s, {format_status(fit_seconds <= max_seconds)}"
            yield ResultRow(case, Measurement(method, fit_seconds), [note])
        yield ResultRow("Every process", Measurement("imports", import_seconds))
