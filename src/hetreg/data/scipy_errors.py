"""Describe any scipy distribution as text, from which a later job can score without user code.

A distribution that scipy.stats names is written as a call, such as `t(5)`. Any other is written as
a table of its distribution function.
"""

import ast
import base64
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import scipy

from hetreg.utils.typing import Float64Array

TABLE_PREFIX = "table:"
# Dense in the center, and down to 1e-13 in each tail
TABLE_TAUS = 1 / (1 + np.exp(-np.sinh(np.linspace(-4.1, 4.1, 2001))))


@dataclass(frozen=True, eq=False)
class DistributionTable:
    """A piecewise linear distribution function, with the exact mean and variance."""

    mean: float
    variance: float
    nodes: Float64Array
    probabilities: Float64Array

    @classmethod
    def from_scipy(cls, distribution: Any) -> Self:
        """Tabulate a frozen distribution, or a random variable such as `scipy.stats.Normal()`."""
        is_frozen = hasattr(distribution, "ppf")
        quantiles = (distribution.ppf if is_frozen else distribution.icdf)(TABLE_TAUS)
        quantiles = np.unique(quantiles[np.isfinite(quantiles)])
        # A second node just below each quantile keeps the jumps of a discrete distribution.
        gaps = np.diff(quantiles, prepend=quantiles[0] - 1)
        nodes = np.union1d(quantiles, quantiles - 1e-6 * gaps)
        # The cdf of a discrete random variable interpolates between integers.
        is_integer = not is_frozen and (quantiles % 1 == 0).all()
        probabilities = distribution.cdf(np.floor(nodes) if is_integer else nodes)
        variance = distribution.var() if is_frozen else distribution.variance()
        return cls(float(distribution.mean()), float(variance), nodes, probabilities)

    @classmethod
    def from_text(cls, text: str) -> Self:
        values = np.frombuffer(base64.b64decode(text.removeprefix(TABLE_PREFIX)), "<f8")
        return cls(values[0], values[1], *values[2:].reshape(2, -1))

    def to_text(self) -> str:
        values = np.concatenate([[self.mean, self.variance], self.nodes, self.probabilities])
        return TABLE_PREFIX + base64.b64encode(values.astype("<f8").tobytes()).decode()

    def cdf(self, z: Float64Array) -> Float64Array:
        return np.interp(z, self.nodes, self.probabilities, left=0, right=1)

    def pdf(self, z: Float64Array) -> Float64Array:
        slopes = np.diff(self.probabilities) / np.diff(self.nodes)
        return np.pad(slopes, 1)[np.searchsorted(self.nodes, z)]

    def integrate_cdf(self, z: Float64Array) -> Float64Array:
        """Return the integral of `cdf` up to `z`."""
        index = np.maximum(np.searchsorted(self.nodes, z, side="right") - 1, 0)
        heights = (self.probabilities[index] + self.cdf(z)) / 2
        return self._integrals[index] + np.maximum(z - self.nodes[index], 0) * heights

    @cached_property
    def _integrals(self) -> Float64Array:
        return scipy.integrate.cumulative_trapezoid(self.probabilities, self.nodes, initial=0)


@lru_cache(maxsize=64)
def parse_distribution(text: str) -> Any:
    """Return the frozen distribution for a call such as `t(5)` or `gamma(2, loc=-2)`."""
    try:
        match ast.parse(text, mode="eval").body:
            case ast.Call(ast.Name(name), arguments, keywords) if _is_family(name):
                distribution = getattr(scipy.stats, name)(
                    *map(ast.literal_eval, arguments),
                    **{str(item.arg): ast.literal_eval(item.value) for item in keywords},
                )
                _check_parameters(distribution)
                return distribution
    except (SyntaxError, TypeError, ValueError) as error:
        raise ValueError(f"errors={text!r} is not a valid scipy distribution: {error}") from None
    raise ValueError(
        "errors must be 'normal', 'laplace', 'logistic', 't3', 'chi2', 'contaminated', 'cauchy', "
        f"or a distribution of scipy.stats with its parameters, such as 't(5)'; got {text!r}"
    )


def freeze_distribution(distribution: Any) -> Any:
    """Return `distribution` with fixed parameters. Raise ValueError if it is not scipy's."""
    if isinstance(distribution, scipy.stats.rv_continuous | scipy.stats.rv_discrete):
        distribution = distribution.freeze()
    if not (hasattr(distribution, "ppf") or hasattr(distribution, "icdf")):
        raise ValueError(
            f"errors must be a name or a univariate scipy distribution; got {distribution!r}"
        )
    _check_parameters(distribution)
    return distribution


def draw_errors(distribution: Any, rng: np.random.Generator, n: int) -> Float64Array:
    if hasattr(distribution, "rvs"):
        return distribution.rvs(size=n, random_state=rng)
    return distribution.sample(n, rng=rng)


@lru_cache(maxsize=64)
def format_distribution(distribution: Any) -> str:
    """Return the text of a frozen distribution or a random variable."""
    family = getattr(distribution, "dist", None)
    name = str(getattr(family, "name", None))
    if not _is_family(name) or type(family) is not type(getattr(scipy.stats, name)):
        return DistributionTable.from_scipy(distribution).to_text()
    arguments = [repr(np.asarray(value).tolist()) for value in distribution.args]
    arguments += [f"{key}={np.asarray(value).tolist()}" for key, value in distribution.kwds.items()]
    return f"{name}({', '.join(arguments).replace('inf', '1e999')})"  # inf is no literal


def _is_family(name: str) -> bool:
    family = getattr(scipy.stats, name, None)
    return isinstance(family, scipy.stats.rv_continuous | scipy.stats.rv_discrete)


def _check_parameters(distribution: Any) -> None:
    lower_bound, _ = distribution.support()
    if np.ndim(lower_bound):
        raise ValueError("the parameters of errors must be scalars; vary rows by signal and scale")
    if np.isnan(lower_bound):
        raise ValueError("the parameters of errors are outside the distribution's domain")
