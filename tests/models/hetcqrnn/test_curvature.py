"""The preconditioner of the small networks."""

import numpy as np
from numpy.testing import assert_allclose

from hetreg.engine.network.layout import ParameterLayout
from hetreg.engine.network.lbfgs import StoppingCriterion
from hetreg.engine.network.losses import Loss
from hetreg.engine.network.preconditioner import IDENTITY
from hetreg.engine.network.solver import build_problem, minimize_from_starts, pack_blocks
from hetreg.models.hetcqrnn.config import TUNING
from hetreg.models.hetcqrnn.curvature import InputCurvature
from hetreg.models.networks.heads import MeanHead


def test_exact_curvature_solves_least_squares_in_few_iterations(monkeypatch):
    monkeypatch.setattr(TUNING, "curvature_damping", 0)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 20)).cumsum(axis=1) + 1
    y = np.diff(X) @ rng.normal(size=19) + rng.normal(size=500)
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(500)]), y)[0]

    head, layout, blocks = MeanHead(), ParameterLayout(20, ()), pack_blocks(X.T)
    curvature = InputCurvature(layout, blocks, 500)
    scales, zeros = curvature.diagonal**-0.5, np.zeros(21)
    problem = build_problem(layout, blocks, y, np.full(500, 1 / 500), (scales, zeros, zeros))
    loss, criterion = Loss(head.loss_type, head.levels, 1.0, False), StoppingCriterion(4, 0.0)
    preconditioned, unpreconditioned = (
        minimize_from_starts(problem, loss, criterion, [zeros], preconditioner)[0].weights
        for preconditioner in (curvature.build_preconditioner(scales), IDENTITY)
    )
    assert_allclose(preconditioned, expected, atol=5e-3)
    assert np.abs(unpreconditioned - expected).max() > 0.5
