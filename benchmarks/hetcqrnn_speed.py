"""HetCQRNN's fit and prediction times, beside LightGBM's.

A fit includes the 90% intervals of 10,000 test samples, and its peer is early-stopped LightGBM with
a scale model. The error is the interval score. For predictions, the peer is two LightGBM quantile
models of 200 trees. On a million rows, the peer is interrupted once it has used more CPU time. The
memory excludes the input data, which take 160 MB per million samples of 20 features.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

from benchmarks.interval_score.quantile_peers import predict_lightgbm_scaled
from benchmarks.tools.measure import measure_call
from benchmarks.tools.problems import (
    N_TEST_SAMPLES,
    BenchmarkProblem,
    ProblemSizes,
    make_nonlinear_problem,
)
from benchmarks.tools.reporting import Comparison, ResultRow, format_status
from hetreg import HetCQRNN
from hetreg.engine import warm_up

TAUS = np.array([0.05, 0.95])
# (n_samples, n_numeric_features, n_categories)
COMPARED_SHAPES = [(6000, 5, 250), (2000, 400, 0), (20_000, 10, 0)]
TIME_LIMITED_SHAPES = [(2000, 3000, 0), (100, 4999, 0), (10_000, 5, 1000)]
MAX_SECONDS, N_PREDICTED_SAMPLES = 30, 300_000


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    HetCQRNN().fit(*make_nonlinear_problem(300, 2)[:2])
    warm_up()
    for shape in COMPARED_SHAPES:
        case, problem = make_table_problem(*shape)
        peer = measure_call("LightGBM", partial(fit_peer, problem), problem.score_intervals)
        result = measure_call("HetCQRNN", partial(fit_model, problem), problem.score_intervals)
        yield ResultRow(case, result, [Comparison(peer, target_speedup=0.7)])
        yield ResultRow(case, peer)
    for shape in TIME_LIMITED_SHAPES:
        case, problem = make_table_problem(*shape)
        problem = problem.truncate_test_set(1000)
        result = measure_call("HetCQRNN", partial(fit_model, problem), problem.score_intervals)
        note = f"{MAX_SECONDS} s, {format_status(result.seconds <= MAX_SECONDS)}"
        yield ResultRow(f"{case}, 1,000 test samples", result, [note])
    for n_samples in (1000, 10_000):
        yield from compare_predictions(make_nonlinear_problem(n_samples, 10))
    yield measure_many_categories()
    yield compare_million_rows()


def make_table_problem(
    n_samples: int, n_features: int, n_categories: int
) -> tuple[str, BenchmarkProblem]:
    """Return a nonlinear mean of at most ten features, plus an effect of each category."""
    problem = make_nonlinear_problem(n_samples, min(n_features, 10))
    rng = np.random.default_rng(n_categories)
    effects = rng.normal(size=n_categories)
    fields: dict[str, Any] = {}
    for suffix, size in [("", n_samples), ("_test", N_TEST_SAMPLES)]:
        X, y = getattr(problem, f"X{suffix}"), getattr(problem, f"y{suffix}")
        X = pd.DataFrame(np.hstack([X, rng.normal(size=(size, n_features - X.shape[1]))]))
        if n_categories:
            codes = rng.integers(n_categories, size=size)
            X[n_features], y = [f"level {code}" for code in codes], y + effects[codes]
        fields |= {f"X{suffix}": X.add_prefix("x"), f"y{suffix}": y}
    categories = f" and {n_categories:,} categories" * bool(n_categories)
    return f"{n_samples:,} × {n_features:,}{categories}", problem._replace(**fields)


def fit_model(problem: BenchmarkProblem, n_jobs: int = 1) -> np.ndarray:
    model = HetCQRNN(random_state=0, n_jobs=n_jobs).fit(problem.X, problem.y)
    return model.predict_interval(problem.X_test)


def fit_peer(problem: BenchmarkProblem) -> np.ndarray:
    X, X_test = pd.DataFrame(problem.X), pd.DataFrame(problem.X_test)
    return predict_lightgbm_scaled(X, problem.y, X_test, TAUS)


def compare_predictions(problem: BenchmarkProblem) -> Iterator[ResultRow]:
    model = HetCQRNN(random_state=0).fit(problem.X, problem.y)
    peers = [
        LGBMRegressor(objective="quantile", alpha=tau, n_estimators=200, n_jobs=1, verbose=-1)
        for tau in TAUS
    ]
    boosters = [peer.fit(problem.X, problem.y).booster_ for peer in peers]
    X = np.random.default_rng(0).normal(size=(N_PREDICTED_SAMPLES, problem.X.shape[1]))
    peer = measure_call("LightGBM", lambda: [each.predict(X, num_threads=1) for each in boosters])
    result = measure_call("HetCQRNN", partial(model.predict_interval, X))
    case = f"fitted to {problem.case}"
    yield ResultRow(f"{len(X):,} intervals, {case}", result, [Comparison(peer, target_speedup=3)])
    result = measure_call("HetCQRNN", partial(model.predict_interval, X[:1]))
    yield ResultRow(
        f"1 interval, {case}", result, [f"1 ms, {format_status(result.seconds < 1e-3)}"]
    )


def measure_many_categories() -> ResultRow:
    case, problem = make_table_problem(500_000, 5, 1000)
    result = measure_call("HetCQRNN", partial(fit_model, problem), problem.score_intervals)
    megabytes = (result.megabytes or 0) + problem.X.memory_usage(deep=True).sum() / 2**20
    return ResultRow(case, result, [f"2,000 MB with the data, {format_status(megabytes < 2000)}"])


def compare_million_rows() -> ResultRow:
    problem = make_nonlinear_problem(1_000_000, 20)
    result = measure_call("HetCQRNN", partial(fit_model, problem, 2), problem.score_intervals)
    timeout = 1.1 * result.seconds
    peer = measure_call("LightGBM", partial(fit_peer, problem), problem.score_intervals, timeout)
    megabytes = (result.megabytes or 0) + problem.X.nbytes / 2**20
    notes = [
        Comparison(peer, target_speedup=1),
        f"1,500 MB with the data, {format_status(megabytes < 1500)}",
    ]
    return ResultRow(f"{problem.case}, two threads", result, notes)
