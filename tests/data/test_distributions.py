"""Tests of the error distributions."""

import numpy as np
import pytest
from scipy import integrate, stats

from hetreg.data.distributions import ERROR_DISTRIBUTIONS

REFERENCE_CDFS = {
    "normal": stats.norm().cdf,
    "laplace": stats.laplace().cdf,
    "logistic": stats.logistic().cdf,
    "t3": stats.t(3).cdf,
    "chi2": stats.chi2(3).cdf,
    "contaminated": lambda z: 0.9 * stats.norm.cdf(z) + 0.1 * stats.norm.cdf(z, scale=10),
    "cauchy": stats.cauchy().cdf,
}


@pytest.mark.parametrize("name", ERROR_DISTRIBUTIONS)
def test_distribution_matches_scipy(name):
    distribution, cdf = ERROR_DISTRIBUTIONS[name], REFERENCE_CDFS[name]
    z, taus = np.array([-7, -0.3, 0.2, 1.5, 9]), [0.001, 0.3, 0.975]
    assert distribution.cdf(z) == pytest.approx(cdf(z), abs=1e-12)
    assert cdf(distribution.ppf(taus)) == pytest.approx(taus)
    assert distribution.pdf(z) == pytest.approx((cdf(z + 1e-5) - cdf(z - 1e-5)) / 2e-5, abs=1e-8)
    areas = [integrate.quad(cdf, -7, upper, points=[0])[0] for upper in z[2:]]
    assert distribution.lower_partial_moment(z)[2:] - distribution.lower_partial_moment(z)[
        0
    ] == pytest.approx(areas)
    assert stats.kstest(distribution.sample(np.random.default_rng(0), 20_000), cdf).pvalue > 0.001


def test_cqr_efficiency_published_values():
    names = ["normal", "laplace", "logistic", "t3", "chi2", "contaminated"]
    published = [0.949, 1.504, 1.094, 1.901, 1.757, 7.298]
    assert [ERROR_DISTRIBUTIONS[name].cqr_efficiency() for name in names] == pytest.approx(
        published, abs=6e-4
    )
