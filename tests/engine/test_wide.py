"""The wide network's kernels against a float64 reference implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from hetreg.engine.wide import adamw, solver
from hetreg.engine.wide.propagation import MEDIAN, N_OUTPUTS, N_QUANTILES, WIDTH

TAUS = np.linspace(0.05, 0.95, N_QUANTILES)
N_SAMPLES = 12


def predict_reference(inputs, weights):
    units, *matrices = inputs, *np.split(weights, range(inputs.shape[1], len(weights), WIDTH))
    for matrix in matrices[:-1]:
        z = units @ matrix
        units = np.column_stack([(z * expit(2.4 * np.log(2) * z))[:, :-1], np.ones(len(z))])
    raw = (units @ matrices[-1])[:, :N_OUTPUTS]
    positions = ((raw + np.sqrt(raw**2 + 0.01)) / 4)[:, :N_QUANTILES]
    below = positions[:, :MEDIAN][:, ::-1].cumsum(axis=1)[:, ::-1]
    above, median = positions[:, MEDIAN + 1 :].cumsum(axis=1), raw[:, [MEDIAN]]
    return np.hstack([median - below, median, median + above, raw[:, N_QUANTILES:]])


def compute_reference_loss(problem, weights, gates):
    outputs = predict_reference(problem.inputs * gates[problem.gate_indices], weights)
    y, quantile_weights, labels, label_weights = np.hsplit(problem.targets, [1, 2, 4])
    residuals, logits = y - outputs[:, :N_QUANTILES], outputs[:, N_QUANTILES:]
    check_loss = quantile_weights * np.maximum(TAUS * residuals, (TAUS - 1) * residuals)
    log_loss = label_weights * (np.logaddexp(0, logits) - labels * logits)
    return check_loss.sum() + log_loss.sum() + problem.gate_penalty * np.abs(gates).sum()


@pytest.fixture
def problem_and_state():
    rng = np.random.default_rng(0)
    inputs = solver.pad_inputs(rng.normal(size=(N_SAMPLES, 5)))
    targets = rng.random((N_SAMPLES, 6), dtype=np.float32)
    levels = solver.pack_levels(TAUS, np.ones(N_QUANTILES))
    gate_indices = np.array([0, 1, 1, 1, 2, 3, 3, 3])
    problem = adamw.MinibatchProblem(inputs, targets, levels, gate_indices, 0.0, 0.5)
    state = solver.initialize_state(problem, 2, N_SAMPLES, rng)
    state.weights[adamw.VALUE, -WIDTH:] = rng.normal(0, 0.2, (WIDTH, WIDTH))
    state.gates[adamw.VALUE, 0, :3] = [0.7, -1.2, 1.5]
    return problem, state


def test_outputs_match_reference(problem_and_state):
    problem, state = problem_and_state
    weights = state.weights[adamw.VALUE]
    inputs = np.tile(problem.inputs, (4, 1))  # more than one prediction batch
    expected = predict_reference(inputs.astype(float), weights)
    assert_allclose(solver.predict_outputs(inputs, weights[None]), expected, atol=1e-5)


def test_gradient_matches_finite_differences(problem_and_state):
    problem, state = problem_and_state
    adamw.run_adamw_steps(problem, state, np.arange(N_SAMPLES)[None], np.zeros(1))
    weights, gates = state.weights[adamw.VALUE], state.gates[adamw.VALUE, 0]
    rng = np.random.default_rng(1)
    for _ in range(5):
        weight_step = 1e-7 * rng.normal(size=weights.shape)
        gate_step = 1e-6 * rng.normal(size=gates.shape) * (np.arange(len(gates)) < 3)
        higher, lower = (
            compute_reference_loss(problem, weights + sign * weight_step, gates + sign * gate_step)
            for sign in (1, -1)
        )
        actual = np.vdot(state.weights[adamw.GRADIENT], weight_step)
        actual += state.gates[adamw.GRADIENT, 0] @ gate_step
        assert actual == pytest.approx((higher - lower) / 2, rel=1e-3)
