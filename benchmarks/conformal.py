"""CV+ with the same base regressor.

A 10-fold fit, then 90% intervals for 10,000 test samples. The error is the interval score, with a
tolerance of 5% because the libraries draw different folds. MAPIE is skipped if its matrix of
training samples by test samples would exceed 1 GB.
"""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeRegressor

from benchmarks.tools.measure import measure_call
from benchmarks.tools.problems import (
    N_TEST_SAMPLES,
    BenchmarkProblem,
    ProblemSizes,
    make_linear_problem,
)
from benchmarks.tools.reporting import Comparison, ResultRow
from hetreg import Conformal
from hetreg.utils.typing import Float64Array

N_FOLDS = 10
MAX_MATRIX_MEGABYTES = 1024


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    for shape in sizes.get_shapes():
        yield from compare_methods(make_linear_problem(*shape), "ridge", Ridge())
    for shape in sizes.get_shapes(rows=(200, 5000), columns=(10,)):
        yield from compare_methods(
            make_linear_problem(*shape), "tree", DecisionTreeRegressor(max_depth=6, random_state=0)
        )


def compare_methods(problem: BenchmarkProblem, name: str, regressor: Any) -> Iterator[ResultRow]:
    def run_hetreg() -> Float64Array:
        model = Conformal(regressor, n_folds=N_FOLDS, random_state=0)
        return model.fit(problem.X, problem.y).predict_interval(problem.X_test)

    case = f"{problem.case}, {name}"
    result = measure_call("Conformal", run_hetreg, problem.score_intervals)
    matrix_megabytes = 8 * len(problem.X) * N_TEST_SAMPLES / 2**20
    if matrix_megabytes > MAX_MATRIX_MEGABYTES:
        yield ResultRow(case, result, [f"the matrix would take {matrix_megabytes:,.0f} MB"])
        return
    if not find_spec("mapie"):
        yield ResultRow(case, result, ["MAPIE is not installed"])
        return

    from mapie.regression import CrossConformalRegressor

    def run_mapie() -> Float64Array:
        model = CrossConformalRegressor(regressor, cv=KFold(N_FOLDS, shuffle=True, random_state=0))
        model.fit_conformalize(problem.X, problem.y)
        return model.predict_interval(problem.X_test)[1][:, :, 0]

    peer = measure_call("MAPIE", run_mapie, problem.score_intervals)
    yield ResultRow(case, result, [Comparison(peer, 2, error_tolerance=0.05)])
    yield ResultRow(case, peer)
