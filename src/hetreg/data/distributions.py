"""Error distributions, with the closed forms needed to score predictions exactly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np
import scipy  # its subpackages load on first use, and drawing errors needs none
from numpy.typing import ArrayLike
from pydantic import AfterValidator

from hetreg.data.scipy_errors import (
    TABLE_PREFIX,
    DistributionTable,
    draw_errors,
    parse_distribution,
)
from hetreg.utils.typing import Float64Array

ArrayFunction = Callable[[Float64Array], Float64Array]


@dataclass(frozen=True)
class ErrorDistribution:
    """The distribution of the error ε.

    `lower_partial_moment` is the integral of `cdf`: E (z − ε)₊, up to a constant if ε has no mean.
    `center` is the mean, or the median if there is no mean.
    """

    sample: Callable[[np.random.Generator, int], Float64Array]
    pdf: ArrayFunction
    cdf: ArrayFunction
    lower_partial_moment: ArrayFunction
    variance: float
    center: float = 0.0
    has_mean: bool = True

    def ppf(self, taus: ArrayLike) -> Float64Array:
        """Return the quantiles at `taus`."""
        return _invert_cdf(self.cdf, tuple(np.ravel(taus).tolist()))

    def check_loss(self, z: Float64Array, taus: Float64Array) -> Float64Array:
        """Return E ρ_τ(ε − z), up to a constant in `z` if ε has no mean."""
        return self.lower_partial_moment(z) - taus * (z - self.center)

    def cqr_efficiency(self, n_quantiles: int = 19) -> float:
        """Return linear CQR's asymptotic slope efficiency against OLS: σ² (Σ f(bₖ))² / ΣΣ Ωₖₗ."""
        taus = np.arange(1, n_quantiles + 1) / (n_quantiles + 1)
        omega = np.minimum.outer(taus, taus) - np.outer(taus, taus)
        return float(self.variance * self.pdf(self.ppf(taus)).sum() ** 2 / omega.sum())


@lru_cache(maxsize=1024)
def _invert_cdf(cdf: ArrayFunction, taus: tuple[float, ...]) -> Float64Array:
    def find_quantile(tau: float) -> float:
        return scipy.optimize.brentq(lambda z: cdf(z) - tau, -1e12, 1e12, xtol=1e-14, maxiter=500)

    quantiles = np.array([find_quantile(tau) for tau in taus])
    quantiles.flags.writeable = False
    return quantiles


def _normal_pdf(z: Float64Array) -> Float64Array:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _normal_cdf(z: Float64Array) -> Float64Array:
    return scipy.special.ndtr(z)


def _normal_partial_moment(z: Float64Array) -> Float64Array:
    return z * _normal_cdf(z) + _normal_pdf(z)


def _t3_pdf(z: Float64Array) -> Float64Array:
    return 6 * np.sqrt(3) / (np.pi * (3 + z**2) ** 2)


def _t3_cdf(z: Float64Array) -> Float64Array:
    return 0.5 + (np.arctan(z / np.sqrt(3)) + np.sqrt(3) * z / (3 + z**2)) / np.pi


def _chi2_pdf(z: Float64Array) -> Float64Array:
    z = np.maximum(z, 0)
    return np.sqrt(z / (2 * np.pi)) * np.exp(-z / 2)


def _chi2_cdf(z: Float64Array) -> Float64Array:
    return scipy.special.erf(np.sqrt(np.maximum(z, 0) / 2)) - 2 * _chi2_pdf(z)


def _cauchy_cdf(z: Float64Array) -> Float64Array:
    return 0.5 + np.arctan(z) / np.pi


ERROR_DISTRIBUTIONS: dict[str, ErrorDistribution] = {
    "normal": ErrorDistribution(
        sample=lambda rng, n: rng.standard_normal(n),
        pdf=_normal_pdf,
        cdf=_normal_cdf,
        lower_partial_moment=_normal_partial_moment,
        variance=1,
    ),
    "laplace": ErrorDistribution(
        sample=lambda rng, n: rng.laplace(size=n),
        pdf=lambda z: np.exp(-np.abs(z)) / 2,
        cdf=lambda z: 0.5 - np.sign(z) * np.expm1(-np.abs(z)) / 2,
        lower_partial_moment=lambda z: np.maximum(z, 0) + np.exp(-np.abs(z)) / 2,
        variance=2,
    ),
    "logistic": ErrorDistribution(
        sample=lambda rng, n: rng.logistic(size=n),
        pdf=lambda z: scipy.special.expit(z) * scipy.special.expit(-z),
        cdf=lambda z: scipy.special.expit(z),
        lower_partial_moment=lambda z: np.logaddexp(0, z),
        variance=np.pi**2 / 3,
    ),
    "t3": ErrorDistribution(
        sample=lambda rng, n: rng.standard_t(3, n),
        pdf=_t3_pdf,
        cdf=_t3_cdf,
        lower_partial_moment=lambda z: z * _t3_cdf(z) + (3 + z**2) / 2 * _t3_pdf(z),
        variance=3,
    ),
    "chi2": ErrorDistribution(  # 3 degrees of freedom, not centered
        sample=lambda rng, n: rng.chisquare(3, n),
        pdf=_chi2_pdf,
        cdf=_chi2_cdf,
        lower_partial_moment=lambda z: (z - 3) * _chi2_cdf(z) + 2 * z * _chi2_pdf(z),
        variance=6,
        center=3,
    ),
    "contaminated": ErrorDistribution(  # 0.9 N(0, 1) + 0.1 N(0, 100)
        sample=lambda rng, n: rng.standard_normal(n) * np.where(rng.random(n) < 0.1, 10, 1),
        pdf=lambda z: 0.9 * _normal_pdf(z) + 0.01 * _normal_pdf(z / 10),
        cdf=lambda z: 0.9 * _normal_cdf(z) + 0.1 * _normal_cdf(z / 10),
        lower_partial_moment=lambda z: (
            0.9 * _normal_partial_moment(z) + _normal_partial_moment(z / 10)
        ),
        variance=10.9,
    ),
    "cauchy": ErrorDistribution(
        sample=lambda rng, n: rng.standard_cauchy(n),
        pdf=lambda z: 1 / (np.pi * (1 + z**2)),
        cdf=_cauchy_cdf,
        lower_partial_moment=lambda z: z * _cauchy_cdf(z) - np.log1p(z**2) / (2 * np.pi),
        variance=np.inf,
        has_mean=False,
    ),
}


@lru_cache(maxsize=64)
def get_error_distribution(name: str) -> ErrorDistribution:
    """Return the distribution for a key of ERROR_DISTRIBUTIONS, or a text of `scipy_errors`."""
    if name in ERROR_DISTRIBUTIONS:
        return ERROR_DISTRIBUTIONS[name]
    if name.startswith(TABLE_PREFIX):
        table = DistributionTable.from_text(name)
        cdf: ArrayFunction = table.cdf

        def sample(rng: np.random.Generator, n: int) -> Float64Array:
            return np.interp(rng.random(n), table.probabilities, table.nodes)
    else:
        distribution = parse_distribution(name)
        table = DistributionTable.from_scipy(distribution)
        cdf = distribution.cdf

        def sample(rng: np.random.Generator, n: int) -> Float64Array:
            return draw_errors(distribution, rng, n)

    has_mean = bool(np.isfinite(table.mean))
    return ErrorDistribution(
        sample=sample,
        pdf=table.pdf,
        cdf=cdf,
        lower_partial_moment=table.integrate_cdf,
        variance=table.variance if np.isfinite(table.variance) else np.inf,
        center=table.mean if has_mean else float(_invert_cdf(cdf, (0.5,))[0]),
        has_mean=has_mean,
    )


def _check_distribution_name(name: str) -> str:
    if name not in ERROR_DISTRIBUTIONS:
        parse_distribution(name)
    return name


DistributionName = Annotated[str, AfterValidator(_check_distribution_name)]
