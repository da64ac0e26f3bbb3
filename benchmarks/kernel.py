"""Kernel throughput, and the overhead of unused options.

One evaluation of the CQRNN loss and gradient with 19 quantile levels. Per sample, the operation
count is 4 per weight, 20 per tanh and 9 per quantile level. Peak throughput is measured with a loop
of independent multiply-adds. "Without options" is the same source specialized to the composite
loss, which eliminates the branches for censoring, the scale head and the MCQRNN head. Constraints,
depth and bagging add no branches.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numba import njit

from benchmarks.tools.measure import Measurement, measure_call
from benchmarks.tools.problems import ProblemSizes, make_nonlinear_problem
from benchmarks.tools.reporting import Comparison, ResultRow
from hetreg.engine.network.losses import COMPOSITE, Loss
from hetreg.engine.network.objective import evaluate_objective
from hetreg.engine.network.solver import allocate_workspace, build_problem, pack_blocks
from hetreg.engine.simd import LANE_COUNT, allocate_aligned, broadcast, reduce_sum
from hetreg.models.networks.heads import CompositeQuantileHead
from hetreg.stats.quantiles import get_composite_taus

CASES = [(200, 2, 4), (5000, 10, 5), (5000, 20, 12), (5000, 100, 16)]  # samples, features, units
HEAD = CompositeQuantileHead(tuple(get_composite_taus(19)))
N_REPEATS, N_ITERATIONS, N_ACCUMULATORS = 100, 1_000_000, 6


@njit
def evaluate_general(problem: Any, loss: Any, workspace: Any, vectors: Any) -> None:
    for _ in range(N_REPEATS):
        evaluate_objective(problem, loss, workspace, vectors[0], vectors[1])


@njit
def evaluate_specialized(problem: Any, loss: Any, workspace: Any, vectors: Any) -> None:
    specialized = Loss(COMPOSITE, loss.levels, loss.smoothing, False)
    for _ in range(N_REPEATS):
        evaluate_objective(problem, specialized, workspace, vectors[0], vectors[1])


@njit
def run_multiply_adds(x: float) -> float:
    a, b, c, d, e, f = (
        broadcast(1.0),
        broadcast(2.0),
        broadcast(3.0),
        broadcast(4.0),
        broadcast(5.0),
        broadcast(6.0),
    )
    for _ in range(N_ITERATIONS):
        a, b, c, d, e, f = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x
    return reduce_sum(a + b + c + d + e + f)


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    run_multiply_adds(0.5)
    loop = measure_call("multiply-adds", partial(run_multiply_adds, 0.5))
    peak_flops = 2 * N_ACCUMULATORS * LANE_COUNT * N_ITERATIONS / loop.seconds
    yield ResultRow("peak", loop, [f"{peak_flops / 1e9:.0f} GFLOP/s"])
    for n_samples, n_features, n_units in CASES:
        problem = make_nonlinear_problem(n_samples, n_features)
        layout = HEAD.build_layout(n_features, (n_units,))
        ones, loss = np.ones(layout.size), Loss(COMPOSITE, HEAD.levels, 0.1)
        constraints = (ones, 0 * ones, ones)
        network_problem = build_problem(
            layout, pack_blocks(problem.X.T), problem.y, np.ones(n_samples), constraints
        )
        vectors = allocate_aligned(2, network_problem.rules.shape[1])
        vectors[0] = np.random.default_rng(0).normal(0, 0.2, vectors.shape[1])
        arguments = (network_problem, loss, allocate_workspace(network_problem, loss), vectors)
        result = _measure_kernel("general", evaluate_general, arguments)
        specialized = _measure_kernel("without options", evaluate_specialized, arguments)
        flops = n_samples * (4 * (layout.size - 19) + 20 * n_units + 9 * 19) / result.seconds
        notes = [
            f"{flops / 1e9:.0f} GFLOP/s, {flops / peak_flops:.0%} of the peak",
            Comparison(specialized),
        ]
        yield ResultRow(f"{problem.case}, {n_units} nodes", result, notes)

    assembly = evaluate_general.inspect_asm(evaluate_general.signatures[0])
    n_packed, n_scalar = (len(re.findall(rf"vfn?m(add|sub)\d+{kind}s", assembly)) for kind in "ps")
    register = "zmm" if "zmm" in assembly else "ymm"
    note = f"{n_packed} multiply-adds on {register} vectors, and {n_scalar} on scalars"
    yield ResultRow("assembly", result._replace(megabytes=None), [note])


def _measure_kernel(name: str, function: Any, arguments: tuple) -> Measurement:
    function(*arguments)
    return Measurement(name, measure_call(name, partial(function, *arguments)).seconds / N_REPEATS)
