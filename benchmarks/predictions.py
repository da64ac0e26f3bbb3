"""Predictions and intervals for 10,000 test samples.

The time excludes fitting. The error is the RMSE of `predict`, or the interval score at 90%. The
peers are scikit-learn's linear regression and its network of the same size. LocalCQR solves one
optimization problem per prediction, so it is measured on 100 test samples.
"""

from collections.abc import Iterator
from functools import partial

from sklearn.linear_model import LinearRegression

import hetreg
from benchmarks.networks import N_HIDDEN_UNITS, NETWORK_NAMES, fit_best_mlp
from benchmarks.tools.measure import measure_call
from benchmarks.tools.problems import BenchmarkProblem, ProblemSizes, make_nonlinear_problem
from benchmarks.tools.reporting import Comparison, ResultRow
from hetreg.registry import ESTIMATOR_SPECS, list_estimators

LINEAR_NAMES = list_estimators(lambda spec: spec.is_linear)


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    for shape in sizes.get_shapes(rows=(1000,), columns=(10,)):
        yield from compare_methods(make_nonlinear_problem(*shape))


def compare_methods(problem: BenchmarkProblem) -> Iterator[ResultRow]:
    X, y = problem.X, problem.y
    peers = {}
    for names, peer in [
        (LINEAR_NAMES, LinearRegression().fit(X, y)),
        (NETWORK_NAMES, fit_best_mlp(X, y, N_HIDDEN_UNITS, 1, "lbfgs")),
    ]:
        result = measure_call(
            type(peer).__name__, partial(peer.predict, problem.X_test), problem.compute_rmse
        )
        peers |= dict.fromkeys(names, result)
        yield ResultRow(problem.case, result)

    for name, spec in ESTIMATOR_SPECS.items():
        seed = {"random_state": 0} if "random_state" in spec.parameters else {}
        model = getattr(hetreg, name)(**seed).fit(X, y)
        subset = problem.truncate_test_set(100) if name == "LocalCQR" else problem
        result = measure_call(
            f"{name}.predict", partial(model.predict, subset.X_test), subset.compute_rmse
        )
        yield ResultRow(problem.case, result, [Comparison(peers[name])] if name in peers else [])
        if spec.has_interval:
            predict_interval = partial(model.predict_interval, subset.X_test)
            yield ResultRow(
                problem.case,
                measure_call(f"{name}.predict_interval", predict_interval, subset.score_intervals),
            )
