"""Shrinkage and quadrature of the standardized residuals."""

import numpy as np
import pytest
from scipy import stats

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.models.hetcqrnn.residuals import Quadrature, shrink_to_normal


def test_shrink_to_normal_reduces_quantile_error():
    samples = np.random.default_rng(0).normal(size=(500, 100))
    shrunken = [shrink_to_normal(sample, np.ones(100)) for sample in samples]
    empirical_error, shrunken_error = (
        np.mean((np.quantile(values, 0.975, axis=1, method="weibull") - stats.norm.ppf(0.975)) ** 2)
        for values in (samples, shrunken)
    )
    assert shrunken_error < 0.6 * empirical_error


def test_shrink_to_normal_preserves_skewed_residuals():
    residuals = np.random.default_rng(0).exponential(size=300)
    assert shrink_to_normal(residuals, np.ones(300)) == pytest.approx(residuals, abs=1e-6)


def test_quadrature_matches_moments():
    residuals = stats.gamma(2).ppf((np.arange(5000) + 0.5) / 5000)
    quadrature = Quadrature.from_distribution(ResidualDistribution.fit(residuals, np.ones(5000)))
    assert quadrature.weights.sum() == pytest.approx(1)
    assert quadrature.mean == pytest.approx(2, abs=0.005)
    assert quadrature.weights @ quadrature.nodes**2 == pytest.approx(6, abs=0.05)
