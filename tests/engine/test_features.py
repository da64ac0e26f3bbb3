"""The compiled feature transform and ensemble forward pass, against numpy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hetreg.engine.features import compress_features
from hetreg.engine.network.layout import ParameterLayout
from hetreg.engine.network.prediction import predict_ensemble


def test_compressed_features_match_arcsinh():
    X = np.random.default_rng(0).standard_cauchy((1001, 3))
    centers, scales, Z = np.array([0.0, 1, -2]), np.array([1.0, 4, 0]), np.empty((3, 1001))
    compress_features(X, np.array([centers, scales]), 6.0, 20.0, Z)
    assert_allclose(Z.T, (6 * np.arcsinh((X - centers) * scales / 6)).clip(-20, 20), rtol=1e-13)


@pytest.mark.parametrize("n_samples", [1, 500])
@pytest.mark.parametrize(("hidden", "n_outputs"), [((5,), 3), ((12, 8), 1)])
def test_ensemble_matches_float64_forward_pass(n_samples, hidden, n_outputs):
    rng, layout = np.random.default_rng(0), ParameterLayout(7, hidden, n_outputs, 2, skip=True)
    networks, weights = rng.normal(size=(4, layout.size)).astype("f4"), rng.random(4)
    X = rng.normal(size=(n_samples, 7))
    expected = np.tensordot(weights, [layout.predict_outputs(w, X) for w in networks], 1)
    assert_allclose(predict_ensemble(layout, networks, weights, X), expected, atol=5e-5)
