"""OLS and WLS with prediction intervals.

One fit, then 90% intervals for 10,000 test samples. The error is the interval score. hetreg's OLS
also computes the HC3 covariance, which is not requested from statsmodels.
"""

from collections.abc import Iterator

import statsmodels.api as sm

from benchmarks.tools.measure import measure_call
from benchmarks.tools.problems import BenchmarkProblem, ProblemSizes, make_linear_problem
from benchmarks.tools.reporting import Comparison, ResultRow
from hetreg import OLS, WLS
from hetreg.utils.typing import Float64Array


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    for shape in sizes.get_shapes():
        yield from compare_methods(make_linear_problem(*shape))


def compare_methods(problem: BenchmarkProblem) -> Iterator[ResultRow]:
    X, y, noise_scale, X_test, _, noise_scale_test = problem
    design, design_test = sm.add_constant(X), sm.add_constant(X_test)

    def run_statsmodels_ols() -> Float64Array:
        return sm.OLS(y, design).fit().get_prediction(design_test).conf_int(obs=True, alpha=0.1)

    def run_statsmodels_wls() -> Float64Array:
        prediction = (
            sm.WLS(y, design, noise_scale**-2)
            .fit()
            .get_prediction(design_test, weights=noise_scale_test**-2)
        )
        return prediction.conf_int(obs=True, alpha=0.1)

    def run_hetreg_ols() -> Float64Array:
        return OLS().fit(X, y).predict_interval(X_test)

    def run_hetreg_wls() -> Float64Array:
        return (
            WLS()
            .fit(X, y, noise_scale=noise_scale)
            .predict_interval(X_test, noise_scale=noise_scale_test)
        )

    for name, run_hetreg, run_peer in [
        ("OLS", run_hetreg_ols, run_statsmodels_ols),
        ("WLS", run_hetreg_wls, run_statsmodels_wls),
    ]:
        peer = measure_call(f"statsmodels {name}", run_peer, problem.score_intervals)
        result = measure_call(name, run_hetreg, problem.score_intervals)
        yield ResultRow(problem.case, result, [Comparison(peer, 2, error_tolerance=1e-9)])
        yield ResultRow(problem.case, peer)
