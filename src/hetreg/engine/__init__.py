"""Compiled solvers for networks and linear quantile regression. Imports numpy and numba only."""

import numpy as np


def warm_up() -> None:
    """Compile every entry point into the on-disk cache, so that later processes only load it."""
    from hetreg.engine import features, neighbors
    from hetreg.engine.network.layout import ParameterLayout
    from hetreg.engine.network.lbfgs import StoppingCriterion
    from hetreg.engine.network.losses import SQUARED, Loss
    from hetreg.engine.network.prediction import predict_ensemble
    from hetreg.engine.network.solver import build_problem, minimize_from_starts, pack_blocks
    from hetreg.engine.quantile import admm, local, preprocessing
    from hetreg.engine.wide import solver as wide_solver

    layout, ones = ParameterLayout(1, (1,)), np.ones(1)
    zeros = np.zeros(layout.size)
    problem = build_problem(layout, pack_blocks(ones[None]), ones, ones, (zeros, zeros, zeros))
    loss = Loss(SQUARED, np.zeros((3, 0), np.float32))
    minimize_from_starts(problem, loss, StoppingCriterion(0, 0.0), [zeros.astype(np.float32)])
    predict_ensemble(layout, zeros[None].astype(np.float32), ones, ones[None])
    features.warm_up()
    neighbors.warm_up()
    preprocessing.warm_up()
    column = np.arange(4.0)[:, None]
    admm.minimize_ridge_path(column, column[:, 0] ** 2, np.ones(4), ones / 2, ones)
    local.warm_up()
    wide_solver.warm_up()
