"""Coverage of the default 90% intervals.

The features are independent standard normal. The linear mean is the sum of the first five, and the
nonlinear mean is 2·sin(2x₁) + x₂². Coverage is the probability of the interval under the true error
distribution, averaged over new rows and replications, ± its standard error. For QRNN it is the
probability below the 0.9 quantile. The error is the RMSE against the true mean or quantile, and the
time is that of a fit; both are medians.

A target is met if the coverage is within two standard errors of it. The upper limit applies where
p ≤ n/5, except to Conformal, whose CV+ is conservative by theory. A refusal is accepted where
p ≥ n. The wrappers have their default estimators: OLS for Conformal and NN for Bootstrap. LocalCQR
and Bootstrap are slow, and have one replication from 500 samples.
"""

import time
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import hetreg
from benchmarks.tools.measure import Measurement
from benchmarks.tools.problems import ProblemSizes
from benchmarks.tools.reporting import ResultRow, format_status
from hetreg.engine import warm_up
from hetreg.registry import ESTIMATOR_SPECS, list_estimators

LEVEL, MIN_COVERAGE, MAX_COVERAGE = 0.9, 0.87, 0.94
MEANS = {
    "linear": lambda X: X[:, :5].sum(axis=1),
    "nonlinear": lambda X: 2 * np.sin(2 * X[:, 0]) + X[:, 1] ** 2,
}
ERRORS = {"normal": stats.norm(), "t(3)": stats.t(3)}
METHODS = [
    *(name for name in list_estimators(lambda spec: spec.has_interval) if name != "HetCQRNN"),
    "QRNN",
]
# Training rows summed over the replications, which determine the standard error
TOTAL_ROWS = {"OLS": 5000, "WLS": 5000, "Conformal": 2000, "LocalCQR": 300, "Bootstrap": 300}
DEFAULT_TOTAL_ROWS = 1500
N_TEST_ROWS = {"LocalCQR": 100}  # it fits a model for each
DEFAULT_N_TEST_ROWS = 1000


class Scenario(NamedTuple):
    n_samples: int
    n_features: int
    mean: str
    errors: str


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    warm_up()
    shapes = sizes.get_shapes(rows=(30, 100, 500, 1000), columns=(2, 20, 60, 100))
    for shape, mean, errors, method in product(shapes, MEANS, ERRORS, METHODS):
        yield evaluate_method(method, Scenario(*shape, mean, errors))


def evaluate_method(method: str, scenario: Scenario) -> ResultRow:
    n_samples, n_features = scenario.n_samples, scenario.n_features
    n_replications = -(-TOTAL_ROWS.get(method, DEFAULT_TOTAL_ROWS) // n_samples)
    seconds, errors, coverages = np.transpose(
        [run_replication(method, scenario, seed) for seed in range(n_replications)]
    )
    case = "{:,} × {}, {}, {}".format(*scenario)
    measurement = Measurement(method, float(np.median(seconds)), error=float(np.median(errors)))
    if np.isnan(coverages).any():
        return ResultRow(case, measurement, [f"refused ({format_status(n_features >= n_samples)})"])

    # Few replications can underestimate the standard error. That of a sample quantile bounds it.
    quantile_error = np.sqrt(LEVEL * (1 - LEVEL) / (n_samples * n_replications))
    standard_error = max(stats.sem(coverages) if n_replications > 1 else 0, quantile_error)
    coverage = coverages.mean()
    has_maximum = 5 * n_features <= n_samples and method != "Conformal"
    maximum = MAX_COVERAGE if has_maximum else 1
    is_met = MIN_COVERAGE - 2 * standard_error <= coverage <= maximum + 2 * standard_error
    target = f"{MIN_COVERAGE} to {maximum}, {format_status(is_met)}"
    return ResultRow(case, measurement, [f"{coverage:.3f} ± {standard_error:.3f} ({target})"])


def run_replication(method: str, scenario: Scenario, seed: int) -> tuple[float, float, float]:
    """Return the fit time, the RMSE and the coverage, which is NaN if the interval is refused."""
    n_samples, n_features = scenario.n_samples, scenario.n_features
    rng = np.random.default_rng([seed, *repr(scenario).encode()])
    compute_mean, distribution = MEANS[scenario.mean], ERRORS[scenario.errors]
    X = rng.normal(size=(n_samples, n_features))
    y = compute_mean(X) + distribution.rvs(n_samples, rng)
    X_test = rng.normal(size=(N_TEST_ROWS.get(method, DEFAULT_N_TEST_ROWS), n_features))

    model, start = build_estimator(method, seed), time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - start
    errors = model.predict(X_test) - compute_mean(X_test)
    if method == "QRNN":
        coverage = distribution.cdf(errors).mean()
        errors -= distribution.ppf(LEVEL)
    else:
        try:
            bounds = model.predict_interval(X_test, LEVEL) - compute_mean(X_test)[:, None]
            coverage = np.diff(distribution.cdf(bounds)).mean()
        except ValueError:
            coverage = np.nan
    return seconds, np.sqrt(np.mean(errors**2)), coverage


def build_estimator(method: str, seed: int) -> Any:
    values = {"random_state": seed, "tau": LEVEL}
    names = values.keys() & ESTIMATOR_SPECS[method].parameters
    return getattr(hetreg, method)(**{name: values[name] for name in names})
