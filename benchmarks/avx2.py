"""Fit times with AVX2 only.

Fits with numba and OpenBLAS restricted to the Haswell instruction set, compared with the native
instruction set. The error is the RMSE on 10,000 test samples.
"""

import json
import platform
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from os import environ

import hetreg
from benchmarks.tools.measure import Measurement, measure_call
from benchmarks.tools.problems import ProblemSizes, make_nonlinear_problem
from benchmarks.tools.reporting import Comparison, ResultRow
from hetreg.engine import warm_up

HASWELL_ENVIRONMENT = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,-avx512f"}
# Importing `benchmarks` unsets OPENBLAS_CORETYPE, so the BLAS libraries must be loaded first.
SUBPROCESS_SCRIPT = """
import json, sys, numpy, scipy.linalg
from benchmarks.avx2 import measure_fits
print(json.dumps([measure_fits(*shape) for shape in json.loads(sys.argv[1])]))
"""


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    if platform.machine() != "x86_64":
        print(f"Skipping avx2: the machine is {platform.machine()}, not x86_64", file=sys.stderr)
        return
    shapes = sizes.get_shapes(rows=(200, 5000), columns=(10,))
    stdout = subprocess.check_output(
        [sys.executable, "-c", SUBPROCESS_SCRIPT, json.dumps(shapes)],
        env=environ | HASWELL_ENVIRONMENT | {"OPENBLAS_CORETYPE": "Haswell"},
    )
    for shape, avx2_results in zip(shapes, json.loads(stdout), strict=True):
        for native, fields in zip(measure_fits(*shape), avx2_results, strict=True):
            case = "{:,} × {}, {}".format(*shape, native.method)
            native = native._replace(method="native")
            yield ResultRow(
                case, Measurement(*fields)._replace(method="AVX2"), [Comparison(native)]
            )
            yield ResultRow(case, native)


def measure_fits(n_samples: int, n_features: int) -> list[Measurement]:
    warm_up()
    problem = make_nonlinear_problem(n_samples, n_features)
    networks = [getattr(hetreg, name)(random_state=0) for name in ("NN", "CQRNN", "MCQRNN")]
    return [
        measure_call(
            type(model).__name__,
            partial(model.fit, problem.X, problem.y),
            lambda fitted: problem.compute_rmse(fitted.predict(problem.X_test)),
        )
        for model in [*networks, hetreg.CQR()]
    ]
