"""The correction of the calibration for averaging the folds' networks."""

import numpy as np
import pytest
from scipy.special import ndtri

from hetreg.engine.network.layout import ParameterLayout
from hetreg.models.hetcqrnn.averaging import estimate_factor_from_disagreement
from hetreg.models.hetcqrnn.base_learners import TargetTransformer, WeightedBaseLearner
from hetreg.models.hetcqrnn.ensemble import NetworkEnsemble
from hetreg.models.hetcqrnn.transforms import FeatureTransformer, ShiftedLogTransform


def test_disagreement_factor_matches_independent_errors():
    """Each fold's network is a normal constant, and their mean is the true location, 0."""
    rng, layout = np.random.default_rng(0), ParameterLayout(1, (1,))
    X, folds = rng.normal(size=(5000, 1)), rng.integers(100, size=5000)
    networks = np.zeros((100, layout.size))
    networks[:, -1] = biases = rng.permutation(ndtri((np.arange(100) + 0.5) / 100))
    transformer = FeatureTransformer.fit(X, np.ones(len(X)))
    ensemble = NetworkEnsemble(transformer, layout, networks, np.full(100, 0.01))
    learner = WeightedBaseLearner(ensemble, TargetTransformer(ShiftedLogTransform(), 0, 1), 1)
    y = rng.normal(size=len(X))
    residuals = y - biases[folds]
    factor = estimate_factor_from_disagreement([learner], X, folds, 100, residuals, np.ones(len(X)))
    assert factor == pytest.approx(y.std() / residuals.std(), abs=0.1)  # 2 standard errors
