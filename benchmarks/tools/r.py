"""Measure R's nnet and quantreg in an Rscript subprocess."""

import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.tools.measure import MIN_TOTAL_SECONDS, PEER_TIMEOUT, Measurement
from hetreg.utils.typing import Float64Array

SCRIPT_PATH = Path(__file__).with_name("peers.R")


@cache
def has_r_package(package: str) -> bool:
    """Return whether Rscript can load `package`. The R peers are optional."""
    command = ["Rscript", "-e", f"library({package})"]
    if shutil.which("Rscript") and subprocess.run(command, capture_output=True).returncode == 0:
        return True
    print(f"Skipping R package {package}: no Rscript on PATH can load it", file=sys.stderr)
    return False


def measure_r_method(
    method: str,
    X: Float64Array,
    y: Float64Array,
    compute_error: Callable[[Float64Array], float],
    *hyperparameters: int,
) -> Measurement:
    """Run `method` in peers.R. `compute_error` receives the fitted coefficients or weights."""
    with TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "input"), Path(directory, "output")
        np.column_stack([y, X]).T.tofile(input_path)
        arguments = [*X.shape, MIN_TOTAL_SECONDS, PEER_TIMEOUT, *hyperparameters]
        command = ["Rscript", SCRIPT_PATH, method, input_path, output_path, *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True)
        if process.returncode == -signal.SIGXCPU:
            return Measurement(method, PEER_TIMEOUT, timed_out=True)
        if process.returncode:
            raise RuntimeError(f"method={method!r} failed in R:\n{process.stderr}")
        seconds, megabytes, *parameters = np.fromfile(output_path)
    return Measurement(method, seconds, megabytes, compute_error(np.array(parameters)))
