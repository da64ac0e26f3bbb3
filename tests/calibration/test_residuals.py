import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from hetreg.calibration.residuals import ResidualDistribution, reweight_censored_residuals
from hetreg.stats.quantiles import compute_weighted_quantiles

TAUS = np.array([1e-6, 0.001, 0.05, 0.3, 0.5, 0.9, 0.999, 1 - 1e-6])
weighted_values = st.lists(st.tuples(st.integers(-20, 20), st.integers(1, 4)), min_size=1)


@settings(deadline=None, derandomize=True, database=None)
@given(weighted_values)
def test_integer_weights_equal_repetition(pairs):
    values, sample_weight = np.array(pairs, float).T
    repeated = values.repeat(sample_weight.astype(int))
    expected = np.quantile(repeated, TAUS - 1e-12, method="inverted_cdf")
    assert_allclose(compute_weighted_quantiles(values, sample_weight, TAUS), expected)
    quantiles = ResidualDistribution.fit(values, sample_weight).ppf(TAUS)
    assert_allclose(quantiles, ResidualDistribution.fit(repeated, np.ones(len(repeated))).ppf(TAUS))
    assert (np.diff(quantiles) >= 0).all()


def test_weibull_plotting_positions():
    residuals, taus = np.random.default_rng(0).normal(size=99), np.linspace(0.01, 0.99, 37)
    distribution = ResidualDistribution.fit(residuals, np.ones(99))
    assert_allclose(distribution.ppf(taus), np.quantile(residuals, taus, method="weibull"))


@pytest.mark.parametrize(
    ("distribution", "min_ratio", "max_ratio"),
    [(stats.norm(), 0.2, 1), (stats.expon(), 0.8, 1.25), (stats.t(3), 1, 2.2)],
)
def test_tail_extrapolation(distribution, min_ratio, max_ratio):
    """The exceedance rate at level 0.998, relative to nominal. The sample maximum gives 5."""
    samples = distribution.rvs((1000, 100), random_state=0)
    bounds = [
        ResidualDistribution.fit(sample, np.ones(100)).ppf(np.array([0.998])) for sample in samples
    ]
    assert min_ratio < 500 * distribution.sf(bounds).mean() < max_ratio


def test_censoring_recovers_latent_distribution():
    latent, bounds = np.random.default_rng(0).normal(size=(2, 20_000))
    taus = [0.2, 0.5, 0.9]
    values, sample_weight = reweight_censored_residuals(
        np.maximum(latent, bounds), np.ones(20_000), bounds
    )
    assert_allclose(
        compute_weighted_quantiles(values, sample_weight, taus), stats.norm.ppf(taus), atol=0.06
    )


def test_uncensored_fraction_under_misspecification():
    rng = np.random.default_rng(0)
    bounds, is_observed = rng.uniform(size=500), rng.random(500) < 0.2
    values, sample_weight = reweight_censored_residuals(bounds + is_observed, np.ones(500), bounds)
    assert np.mean((values > bounds[:, None]) @ sample_weight) == pytest.approx(is_observed.sum())


@pytest.mark.parametrize("width", [1.5, np.inf])
def test_upper_censoring_recovers_latent_distribution(width):
    latent, upper = np.random.default_rng(0).normal(size=(2, 20_000))
    lower, taus = upper - width, [0.1, 0.5, 0.8]
    values, weights = reweight_censored_residuals(
        latent.clip(lower, upper), np.ones(20_000), lower, upper
    )
    assert weights.sum() == pytest.approx(20_000)
    assert_allclose(
        compute_weighted_quantiles(values, weights, taus), stats.norm.ppf(taus), atol=0.06
    )
