"""Fit times of the remaining estimators and options.

The error is the interval score at 90% on 200 test samples with heteroscedastic, heavy-tailed
noise. LocalCQR is run for up to 5,000 samples.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks.tools.measure import measure_call
from benchmarks.tools.problems import BenchmarkProblem, ProblemSizes, make_linear_problem
from benchmarks.tools.reporting import ResultRow
from hetreg import CQR, OLS, QR, WLS, Bootstrap, Conformal, LocalCQR
from hetreg.engine import warm_up
from hetreg.models.base import Regressor

MODELS = {
    "WLS, h estimated": WLS(),
    "CQR, weighted": CQR(weighted=True),
    "LocalCQR": LocalCQR(),
    "Conformal(OLS), split": Conformal(method="split", random_state=0),
    "Conformal(OLS), CV+, scaled": Conformal(conformity="scaled", random_state=0),
    "Conformal(QR), CV+, quantile": Conformal(QR(), conformity="quantile", random_state=0),
    "Bootstrap(OLS)": Bootstrap(OLS(), random_state=0),
}


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    warm_up()
    for n_samples, n_features in sizes.get_shapes(columns=(10,)):
        problem = make_linear_problem(n_samples, n_features)
        for name, model in MODELS.items():
            if name != "LocalCQR" or n_samples <= 5000:
                fit = partial(model.fit, problem.X, problem.y)
                yield ResultRow(
                    problem.case, measure_call(name, fit, partial(score_model, problem))
                )


def score_model(problem: BenchmarkProblem, model: Regressor) -> float:
    subset = problem.truncate_test_set(200)
    return subset.score_intervals(model.predict_interval(subset.X_test))
