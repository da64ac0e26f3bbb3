"""CQRNN on the first example of the second paper.

y = sin(2x₁) + 2·exp(−16x₂²) + 0.5·t(3), with 4 hidden units and 5 random starts. The error is the
RMSE against the true function. Figures are medians over 5 replications, or 100 in the last row.
"""

import time
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks.networks import fit_best_mlp, predict_nnet
from benchmarks.tools.measure import Measurement, aggregate_measurements, measure_call
from benchmarks.tools.problems import ProblemSizes
from benchmarks.tools.r import has_r_package, measure_r_method
from benchmarks.tools.reporting import Comparison, ResultRow, format_status
from hetreg import CQRNN
from hetreg.engine import warm_up
from hetreg.utils.typing import Float64Array

X_TEST = np.random.default_rng(0).normal(size=(2000, 2))
MAX_ERROR = 0.26


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    warm_up()
    model = CQRNN(hidden=4, n_starts=5, random_state=0)
    for n_samples in sizes.rows or (200, 3000):
        replications = [make_data(n_samples, seed) for seed in range(5)]
        result = aggregate_measurements(
            [
                measure_call("CQRNN", partial(model.fit, *data), compute_error)
                for data in replications
            ]
        )
        peer_fits = [partial(fit_best_mlp, *data, 4, 5, "lbfgs") for data in replications]
        peer = aggregate_measurements(
            [measure_call("scikit-learn lbfgs", fit, compute_error) for fit in peer_fits]
        )
        targets = [Comparison(peer, 60 if n_samples <= 200 else 20)]
        if has_r_package("nnet"):
            nnet = aggregate_measurements(
                [measure_r_method("nnet", *data, compute_nnet_error, 4, 5) for data in replications]
            )
            targets.append(Comparison(nnet, 30))
        yield ResultRow(f"{n_samples:,} × 2", result, targets)
        yield from (ResultRow(f"{n_samples:,} × 2", target.peer) for target in targets)

    times, errors = [], []
    for seed in range(100):
        X, y = make_data(200, seed)
        start = time.process_time()
        model.fit(X, y)
        times.append(time.process_time() - start)
        errors.append(compute_error(model))
    result = Measurement("CQRNN", median(times), error=median(errors))
    note = f"error at most {MAX_ERROR}, {format_status(median(errors) <= MAX_ERROR)}"
    yield ResultRow("200 × 2, 100 samples", result, [note])


def compute_true_mean(X: Float64Array) -> Float64Array:
    return np.sin(2 * X[:, 0]) + 2 * np.exp(-16 * X[:, 1] ** 2)


def make_data(n_samples: int, seed: int) -> tuple[Float64Array, Float64Array]:
    rng = np.random.default_rng([n_samples, seed])
    X = rng.normal(size=(n_samples, 2))
    return X, compute_true_mean(X) + 0.5 * rng.standard_t(3, n_samples)


def compute_error(model: Any) -> float:
    return compute_rmse(model.predict(X_TEST))


def compute_nnet_error(weights: Float64Array) -> float:
    return compute_rmse(predict_nnet(weights, X_TEST, 4))


def compute_rmse(predictions: Float64Array) -> float:
    return float(np.sqrt(np.mean((predictions - compute_true_mean(X_TEST)) ** 2)))
