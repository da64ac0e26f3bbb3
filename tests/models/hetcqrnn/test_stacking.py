"""Weights of models from their out-of-fold losses."""

import numpy as np
import pytest
from scipy.special import softmax

from hetreg.models.hetcqrnn.stacking import average_by_posterior, fit_stacking_weights
from hetreg.models.validation import TrainingData


@pytest.mark.parametrize("outlier", [0, 1e6])
def test_stacking_weights_with_gross_residuals(outlier):
    """Independent errors with variances 1 and 4 have the optimal weights 0.8 and 0.2."""
    residuals = np.random.default_rng(0).normal(size=(2, 4000)) * [[1], [2]]
    residuals[:, :160] += outlier
    assert fit_stacking_weights(residuals, np.ones(4000)) == pytest.approx([0.8, 0.2], abs=0.03)


def test_bagged_posterior_matches_bootstrap():
    rng = np.random.default_rng(0)
    losses = rng.normal(size=(2, 400)) / 10
    losses += np.array([[0], [2 / 400]]) - losses.mean(axis=1, keepdims=True)
    data = TrainingData.from_inputs(np.zeros((400, 1)), np.zeros(400), None, None, None)
    resampled_losses = rng.multinomial(400, np.full(400, 1 / 400), 5000) @ losses.T
    arguments = np.eye(2), losses, np.zeros(2), data
    assert average_by_posterior(*arguments) == pytest.approx(
        softmax(-resampled_losses, axis=1).mean(axis=0), abs=0.02
    )
    assert average_by_posterior(*arguments, is_bagged=False) == pytest.approx(softmax([0, -2]))
