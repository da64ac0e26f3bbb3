"""The shifted log transform."""

import numpy as np
import pytest
from scipy import stats

from hetreg.models.hetcqrnn.transforms import ShiftedLogTransform


def test_variance_stabilizer_with_additive_and_multiplicative_noise():
    locations, noise = np.random.default_rng(0).normal(size=(2, 300, 40))
    targets = locations + 0.5 * noise

    def fit_skew_signs(targets, locations):
        transformers = map(ShiftedLogTransform.fit_variance_stabilizer, targets, locations)
        return np.array([transformer.skew_sign for transformer in transformers])

    assert np.mean(fit_skew_signs(targets, locations) != 0) < 0.03
    assert np.mean(fit_skew_signs(np.exp(targets), np.exp(locations))) > 0.9


@pytest.mark.parametrize("skew_sign", [1, -1])
def test_log_transform_skewness_and_round_trip(skew_sign):
    values = skew_sign * np.random.default_rng(0).lognormal(size=500)
    transformer, grid = ShiftedLogTransform.fit(values), np.linspace(-100, 100, 999)
    assert abs(stats.skew(transformer.transform(values))) < 0.3
    assert (np.diff(transformer.transform(grid)) > 0).all()
    assert transformer.inverse_transform(transformer.transform(grid)) == pytest.approx(grid)
