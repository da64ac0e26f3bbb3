"""Exact composite quantile regression with 19 levels.

The error is the mean check loss at the solution. quantreg solves the stacked problem with the
faster of `fnb` and the sparse `sfn`. Building the stacked design matrix is excluded from its time
and memory. It is skipped if that matrix would exceed 200 MB.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.tools.measure import measure_call
from benchmarks.tools.problems import BenchmarkProblem, ProblemSizes, make_linear_problem
from benchmarks.tools.r import has_r_package, measure_r_method
from benchmarks.tools.reporting import Comparison, ResultRow
from hetreg import CQR
from hetreg.stats.quantiles import compute_check_loss, get_composite_taus
from hetreg.utils.typing import Float64Array

N_QUANTILES = 19
TAUS = get_composite_taus(N_QUANTILES)
MAX_DESIGN_MEGABYTES = 200


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    CQR().fit(*make_linear_problem(2000, 1)[:2])  # loads the compiled solver
    for shape in sizes.get_shapes():
        yield from compare_methods(make_linear_problem(*shape))


def compare_methods(problem: BenchmarkProblem) -> Iterator[ResultRow]:
    X, y = problem.X, problem.y

    def compute_loss(coefficients: Float64Array) -> float:
        residuals = (y - X @ coefficients[N_QUANTILES:])[:, None] - coefficients[:N_QUANTILES]
        return np.mean(compute_check_loss(residuals, TAUS))

    result = measure_call(
        "CQR",
        lambda: CQR(N_QUANTILES).fit(X, y),
        lambda model: compute_loss(np.r_[model.intercepts_, model.coef_]),
    )
    design_megabytes = 8 * N_QUANTILES * len(X) * (N_QUANTILES + X.shape[1]) / 2**20
    if design_megabytes > MAX_DESIGN_MEGABYTES:
        reason = f"the stacked design would take {design_megabytes:,.0f} MB"
        yield ResultRow(problem.case, result, [reason])
        return
    if not has_r_package("quantreg"):
        yield ResultRow(problem.case, result, ["quantreg is not installed"])
        return
    # With more features than quantile levels, the stacked design is not sparse.
    solvers = ["fnb", "sfn"] if X.shape[1] < N_QUANTILES else ["fnb"]
    results = [
        measure_r_method(f"quantreg {solver}", X, y, compute_loss, N_QUANTILES)
        for solver in solvers
    ]
    peer = min(results, key=lambda candidate: candidate.seconds)
    yield ResultRow(problem.case, result, [Comparison(peer, 10, error_tolerance=1e-6)])
    yield ResultRow(problem.case, peer)
