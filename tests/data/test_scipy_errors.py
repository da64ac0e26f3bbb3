"""Any scipy distribution as the errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from hetreg.data.distributions import ERROR_DISTRIBUTIONS, get_error_distribution
from hetreg.data.sample import add_noise

TAUS = np.array([0.025, 0.3, 0.5, 0.9])
MIXTURE = stats.Mixture([stats.Normal(), stats.Normal(sigma=10)], weights=[0.9, 0.1])


def draw_sample(errors, n=5):
    return add_noise(np.random.default_rng(0), np.ones((n, 1)), np.zeros(n), errors=errors)


@pytest.mark.parametrize(
    ("errors", "name"),
    [
        (stats.t(3), "t3"),
        ("chi2(df=3)", "chi2"),
        (stats.laplace, "laplace"),
        (stats.truncnorm(-np.inf, np.inf), "normal"),
        (stats.cauchy(), "cauchy"),
        (MIXTURE, "contaminated"),
    ],
)
def test_expected_loss_matches_closed_form(errors, name):
    sample = draw_sample(errors, 2_000)
    actual, expected = get_error_distribution(sample.error_distribution), ERROR_DISTRIBUTIONS[name]
    z = np.array([-40, -2, 0, 0.7, 3, 40])[:, None]
    differences = actual.check_loss(z, TAUS) - expected.check_loss(z, TAUS)
    offset = 0 if expected.has_mean else differences[2]
    assert_allclose(differences - offset, 0, atol=2e-4)
    assert_allclose(actual.ppf(TAUS), expected.ppf(TAUS), atol=5e-4)
    assert actual.has_mean == expected.has_mean
    assert (actual.center, actual.variance) == pytest.approx((expected.center, expected.variance))
    assert stats.kstest(sample.y, expected.cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("errors", "reference"),
    [
        (stats.poisson(3, loc=-3), stats.poisson(3, loc=-3)),
        (stats.Binomial(n=4, p=0.4), stats.binom(4, 0.4)),
        (stats.rv_discrete(values=([0, 1], [0.6, 0.4])), stats.bernoulli(0.4)),
    ],
)
def test_discrete_expected_loss_matches_sum(errors, reference):
    distribution = get_error_distribution(draw_sample(errors).error_distribution)
    support = np.arange(-3, 40)
    residuals = support - 0.4
    expected = reference.pmf(support) @ (residuals * (0.3 - (residuals < 0)))
    assert distribution.check_loss(np.array(0.4), 0.3) == pytest.approx(expected, abs=1e-5)
    assert_allclose(distribution.ppf(TAUS), reference.ppf(TAUS), atol=1e-5)


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        ("t5", r"such as 't\(5\)'; got 't5'"),
        ("print(1)", "errors must be 'normal'"),
        ("t()", "missing 1 required"),
        ("t(-1)", "outside the distribution's domain"),
        (stats.t(np.arange(1, 6)), "must be scalars"),
        (3, "a name or a univariate scipy distribution; got 3"),
    ],
)
def test_invalid_errors(errors, message):
    with pytest.raises(ValueError, match=message):
        draw_sample(errors)
