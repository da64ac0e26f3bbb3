"""Parallel speedup over random starts, folds and bootstrap replicates.

Times are wall-clock times, so two idle cores are required. The error is the interval score at 90%.
"""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.base import clone

from benchmarks.tools.measure import measure_call
from benchmarks.tools.problems import ProblemSizes, make_nonlinear_problem
from benchmarks.tools.reporting import Comparison, ResultRow, format_status
from hetreg import CQRNN, NN, Bootstrap, Conformal
from hetreg.engine import warm_up

MODELS = {
    "CQRNN, 10 starts": CQRNN(n_starts=10, random_state=0),
    "Conformal(CQRNN), 10 folds": Conformal(CQRNN(), random_state=0),
    "Bootstrap(NN), 30 members": Bootstrap(NN(), random_state=0),
}


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    warm_up()
    for shape in sizes.get_shapes(rows=(200, 5000, 20_000), columns=(10,)):
        problem = make_nonlinear_problem(*shape)
        for name, template in MODELS.items():
            results, intervals = [], []
            for n_jobs, method in [(1, "one thread"), (2, "two threads")]:
                model = clone(template).set_params(n_jobs=n_jobs)
                fit = partial(model.fit, problem.X, problem.y)
                result = measure_call(method, fit, clock=time.perf_counter)
                intervals.append(model.predict_interval(problem.X_test))
                results.append(result._replace(error=problem.score_intervals(intervals[-1])))
            note = f"identical, {format_status(np.array_equal(*intervals))}"
            yield ResultRow(
                f"{problem.case}, {name}", results[1], [Comparison(results[0], 1.7), note]
            )
