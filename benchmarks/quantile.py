"""Exact median regression.

The error is the mean check loss at the solution. The quantreg row is the fastest of its solvers
that reach the optimum. `br` and `fnb` are run for up to 5,000 samples, except `br` at 5,000 × 100.
`pfn` and `pfnb`, which subsample, are run for 5,000 samples or more.
"""

from collections.abc import Iterator

import numpy as np
import statsmodels.api as sm

from benchmarks.tools.measure import PEER_TIMEOUT, measure_call
from benchmarks.tools.problems import BenchmarkProblem, ProblemSizes, make_linear_problem
from benchmarks.tools.r import has_r_package, measure_r_method
from benchmarks.tools.reporting import Comparison, ResultRow
from hetreg import QR
from hetreg.utils.typing import Float64Array

OPTIMALITY_TOLERANCE = 1e-6


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    QR().fit(*make_linear_problem(2000, 1)[:2])  # loads the compiled solver
    for shape in sizes.get_shapes():
        yield from compare_methods(make_linear_problem(*shape))


def compare_methods(problem: BenchmarkProblem) -> Iterator[ResultRow]:
    X, y = problem.X, problem.y
    (n_samples, n_features), design = X.shape, sm.add_constant(X)

    def compute_loss(coefficients: Float64Array) -> float:
        return np.abs(y - design @ coefficients).mean() / 2

    result = measure_call(
        "QR",
        lambda: QR().fit(X, y),
        lambda model: compute_loss(np.r_[model.intercept_, model.coef_]),
    )
    peer = measure_call(
        "statsmodels", lambda: sm.QuantReg(y, design).fit().params, compute_loss, 2 * PEER_TIMEOUT
    )
    comparisons = [Comparison(peer, 10, OPTIMALITY_TOLERANCE)]
    if has_r_package("quantreg"):
        is_applicable = {
            "br": n_samples <= 5000 and (n_features <= 10 or n_samples <= 200),
            "fnb": n_samples <= 5000,
            "pfn": n_samples >= 5000,
            "pfnb": n_samples >= 5000,
        }
        results = [
            measure_r_method(f"quantreg {name}", X, y, compute_loss)
            for name in is_applicable
            if is_applicable[name]
        ]
        optimal = [
            candidate
            for candidate in results
            if candidate.timed_out or candidate.error <= result.error * (1 + OPTIMALITY_TOLERANCE)
        ]
        fastest = min(optimal or results, key=lambda candidate: candidate.seconds)
        comparisons.insert(
            0, Comparison(fastest, 2 if n_samples >= 5000 else 1, OPTIMALITY_TOLERANCE)
        )
    yield ResultRow(problem.case, result, comparisons)
    yield from (ResultRow(problem.case, comparison.peer) for comparison in comparisons)
