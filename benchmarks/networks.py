"""Networks with 5 hidden units.

For up to 1,000 samples, every method uses 5 random starts, and the figures are medians over 5
replications. For more samples the peers use 1 start, hetreg still uses 5, and the comparison is
with the fastest peer. The error is the RMSE on 10,000 test samples, with a noise floor of 0.387; a
target is met only if it is at most 1% above the peer's. nnet and scikit-learn's lbfgs run for up to
900 iterations, and Adam uses its defaults with early stopping. The target for MCQRNN is at most 4
times the fit time of CQRNN.

With few samples per weight, a default fit cross-validates its penalty and its interval, and the
peers do neither. `residuals="training"` alone still searches for the penalty. "CQRNN without CV"
has that setting and is given the penalty that the default fit chose. Add `--rows 200000` for large
data.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.neural_network import MLPRegressor

import hetreg
from benchmarks.tools.measure import PEER_TIMEOUT, Measurement, aggregate_measurements, measure_call
from benchmarks.tools.problems import BenchmarkProblem, ProblemSizes, make_nonlinear_problem
from benchmarks.tools.r import has_r_package, measure_r_method
from benchmarks.tools.reporting import Comparison, ResultRow
from hetreg.engine import warm_up
from hetreg.registry import list_estimators
from hetreg.utils.typing import Float64Array

N_HIDDEN_UNITS = 5
MAX_SMALL_SAMPLES = 1000
NETWORK_NAMES = list_estimators(lambda spec: spec.is_single_network)
SOLVER_OPTIONS = {"lbfgs": {"max_iter": 900}, "adam": {"early_stopping": True}}


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    warm_up()
    for n_samples, n_features in sizes.get_shapes(rows=(200, 5000)):
        is_small = n_samples <= MAX_SMALL_SAMPLES
        problems = [
            make_nonlinear_problem(n_samples, n_features, seed)
            for seed in range(5 if is_small else 1)
        ]
        replications = [list(measure_methods(problem, is_small)) for problem in problems]
        results = [
            aggregate_measurements(measurements) for measurements in zip(*replications, strict=True)
        ]
        networks, peers = results[: len(NETWORK_NAMES) + 1], results[len(NETWORK_NAMES) + 1 :]
        cqrnn = networks[NETWORK_NAMES.index("CQRNN")]
        if is_small:
            targets = [Comparison(peer, 15 if peer.method == "nnet" else 100) for peer in peers]
        else:
            targets = [Comparison(min(peers, key=lambda peer: peer.seconds), 5)]
        case = problems[0].case
        mcqrnn_targets = [Comparison(cqrnn, 0.25, error_tolerance=np.inf)]
        for result in networks:
            yield ResultRow(case, result, mcqrnn_targets if result.method == "MCQRNN" else targets)
        yield from (ResultRow(case, peer) for peer in peers)


def measure_methods(problem: BenchmarkProblem, is_small: bool) -> Iterator[Measurement]:
    X, y, n_starts = problem.X, problem.y, 5 if is_small else 1

    def compute_error(model: Any) -> float:
        return problem.compute_rmse(model.predict(problem.X_test))

    params = {"hidden": N_HIDDEN_UNITS, "n_starts": 5, "random_state": 0}
    models = {name: getattr(hetreg, name)(**params) for name in NETWORK_NAMES}
    for name, model in models.items():
        yield measure_call(name, partial(model.fit, X, y), compute_error)
    model = hetreg.CQRNN(**params, penalty=models["CQRNN"].penalty_, residuals="training")
    yield measure_call("CQRNN without CV", partial(model.fit, X, y), compute_error)
    if has_r_package("nnet"):
        yield measure_r_method(
            "nnet", X, y, partial(compute_nnet_error, problem), N_HIDDEN_UNITS, n_starts
        )
    for solver in ["lbfgs"] if is_small else SOLVER_OPTIONS:
        fit_peer = partial(fit_best_mlp, X, y, N_HIDDEN_UNITS, n_starts, solver)
        yield measure_call(f"scikit-learn {solver}", fit_peer, compute_error, PEER_TIMEOUT)


def fit_best_mlp(
    X: Float64Array, y: Float64Array, hidden: int, n_starts: int, solver: str
) -> MLPRegressor:
    build_mlp = partial(MLPRegressor, hidden_layer_sizes=hidden, activation="tanh", solver=solver)
    models = [
        build_mlp(random_state=start, **SOLVER_OPTIONS[solver]).fit(X, y)
        for start in range(n_starts)
    ]
    return min(models, key=lambda model: model.loss_)


def compute_nnet_error(problem: BenchmarkProblem, weights: Float64Array) -> float:
    return problem.compute_rmse(predict_nnet(weights, problem.X_test, N_HIDDEN_UNITS))


def predict_nnet(weights: Float64Array, X: Float64Array, n_units: int) -> Float64Array:
    """`weights` lists each logistic unit's parameters, then the output's."""
    hidden_weights = weights[: -n_units - 1].reshape(n_units, -1)
    output_weights = weights[-n_units - 1 :]
    logits = hidden_weights[:, 0] + X @ hidden_weights[:, 1:].T
    activations = (1 + np.tanh(logits / 2)) / 2
    return output_weights[0] + activations @ output_weights[1:]
