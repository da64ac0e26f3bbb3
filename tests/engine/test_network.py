"""The compiled engine against a float64 reference implementation."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from hetreg.engine.network.lbfgs import StoppingCriterion
from hetreg.engine.network.losses import Loss
from hetreg.engine.network.objective import SOFTPLUS_SMOOTHING
from hetreg.engine.network.solver import (
    BLOCK_SIZE,
    build_problem,
    minimize_from_starts,
    pack_blocks,
)
from hetreg.models.networks.heads import (
    CompositeQuantileHead,
    LocationHead,
    MeanHead,
    MonotoneQuantileHead,
    ScaleHead,
)

TAUS = (0.1, 0.3, 0.6, 0.95)
HEADS = [
    MeanHead(),
    CompositeQuantileHead(TAUS),
    LocationHead(TAUS),
    ScaleHead(TAUS),
    MonotoneQuantileHead(TAUS),
]
SMOOTHING = 0.3


class RandomProblem:
    """A random problem with every kind of weight: free, scaled, signed and absent."""

    def __init__(self, head, hidden, n_rows, censored=False, seed=0):
        rng = np.random.default_rng(seed)
        self.head, self.layout = head, head.build_layout(3, hidden)
        size = self.layout.size
        self.X, self.y = rng.normal(size=(n_rows, 3)), rng.normal(size=n_rows)
        self.weights, self.bandwidths = rng.uniform(0.5, 2, (2, n_rows)) * [[1 / n_rows], [1]]
        self.lower = rng.normal(size=n_rows) - 1 if censored else np.full(n_rows, -np.inf)
        self.upper = self.lower + rng.uniform(1, 3, n_rows) if censored else -self.lower
        self.sign = rng.choice([-1.0, 0, 0, 0, 1], size)
        self.free = rng.choice([0, 0.5, 1, 1], size) * (self.sign == 0)
        self.decay = rng.uniform(0, 0.05, size)
        self.theta = (0.4 * rng.normal(size=size)).astype(np.float32)
        self.loss = Loss(head.loss_type, head.levels, SMOOTHING, censored)

    def run_lbfgs(self, max_iter=0):
        constraints = (self.free, self.sign, self.decay)
        blocks = pack_blocks(self.X.T)
        problem = build_problem(
            self.layout,
            blocks,
            self.y,
            self.weights,
            constraints,
            self.bandwidths,
            self.lower,
            self.upper,
        )
        return minimize_from_starts(
            problem, self.loss, StoppingCriterion(max_iter, 1e-7), [self.theta]
        )[0]

    def compute_objective(self, theta):
        weights = (
            self.free * theta + self.sign * (theta + np.sqrt(theta**2 + SOFTPLUS_SMOOTHING)) / 2
        )
        outputs, head_parameters = (
            self.layout.predict_outputs(weights, self.X),
            self.layout.split_weights(weights)[1],
        )
        return (
            self.weights @ self.compute_row_losses(outputs, head_parameters)
            + self.decay @ weights**2
        )

    def compute_row_losses(self, outputs, head_parameters):
        if not self.head.taus:
            return (self.y - outputs[:, 0]) ** 2
        if isinstance(self.head, ScaleHead):
            quantiles = np.exp(outputs[:, :1] + outputs[:, [1, 1, 2, 2]]) * head_parameters
        elif isinstance(self.head, MonotoneQuantileHead):
            quantiles = self.head.predict_quantiles(
                outputs, head_parameters, self.head.normal_scores
            )
        else:
            quantiles = outputs + head_parameters
        u = self.y[:, None] - quantiles.clip(self.lower[:, None], self.upper[:, None])
        bandwidth = SMOOTHING * self.bandwidths[:, None]
        slope = np.where(u > 0, TAUS, np.subtract(1, TAUS))
        is_quadratic = np.abs(u) < slope * bandwidth
        return np.where(
            is_quadratic, u**2 / (2 * bandwidth), slope * (np.abs(u) - slope * bandwidth / 2)
        ).sum(1)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    head=st.sampled_from(HEADS),
    hidden=st.sampled_from([(1,), (4,), (7,), (5, 3), (2, 18)]),
    n_rows=st.sampled_from([1, 17, BLOCK_SIZE, 2 * BLOCK_SIZE + 5]),
    censored=st.booleans(),
    seed=st.integers(0, 100),
)
def test_gradient_matches_finite_differences(head, hidden, n_rows, censored, seed):
    case = RandomProblem(head, hidden, n_rows, censored, seed)
    result, theta = case.run_lbfgs(), case.theta.astype(float)
    steps = 1e-7 * np.eye(len(theta))
    slopes = [
        (case.compute_objective(theta + step) - case.compute_objective(theta - step)) / 2e-7
        for step in steps
    ]
    assert result.value == pytest.approx(case.compute_objective(theta), rel=2e-5)
    assert_allclose(result.gradient, slopes, rtol=2e-4, atol=5e-5)


@pytest.mark.parametrize("head", HEADS[:3])
def test_lbfgs_matches_scipy_minimum(head):
    case = RandomProblem(head, (3,), 100)
    result = case.run_lbfgs(max_iter=2000)
    reference = minimize(case.compute_objective, result.theta.astype(float), method="BFGS")
    assert result.value < 0.95 * case.run_lbfgs().value
    assert result.value == pytest.approx(reference.fun, rel=1e-4)


@pytest.mark.parametrize("hidden", [(), (3,), (3, 2)])
def test_jacobian_matches_finite_differences(hidden):
    rng = np.random.default_rng(0)
    layout = ScaleHead().build_layout(4, hidden)
    X, slopes = rng.normal(size=(6, 4)), rng.normal(size=(6, 3))
    weights = rng.normal(size=layout.size)
    differences = [
        (
            (layout.predict_outputs(weights + step, X) - layout.predict_outputs(weights - step, X))
            * slopes
        ).sum(1)
        for step in 1e-6 * np.eye(layout.size)
    ]
    assert_allclose(
        layout.compute_jacobian(weights, X, slopes), np.transpose(differences) / 2e-6, atol=1e-7
    )


def test_non_finite_objective():
    case = RandomProblem(MeanHead(), (2,), 10)
    case.y[3] = 1e38
    assert case.run_lbfgs(max_iter=50).value == np.inf


def test_cache_hit_in_new_process():
    RandomProblem(MeanHead(), (1,), 1).run_lbfgs()
    code = (
        "import hetreg, hetreg.engine.network.lbfgs as lbfgs;"
        "hetreg.CQRNN().fit([[0], [1], [2]], [0, 1, 3]);"
        "stats = lbfgs.minimize_lbfgs.stats;"
        "print(len(stats.cache_hits), len(stats.cache_misses))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1", "0"]


def test_generic_cpu_target(tmp_path):
    generic_cpu = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    command = [sys.executable, "-m", "pytest", __file__, "-q", "-k", "gradient or lbfgs"]
    assert (
        subprocess.run(command, env=os.environ | generic_cpu, capture_output=True).returncode == 0
    )
