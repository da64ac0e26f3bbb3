"""Simulation designs. Each is called as `generator(rng, n, **factors)`.

The function names are values of the config key `generator`. The annotations give the valid levels
of each factor, and the config is validated against them.
"""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from pydantic import Field

from hetreg.data.distributions import DistributionName
from hetreg.data.sample import Sample, add_noise
from hetreg.utils.typing import Float64Array

Pattern = Literal["constant", "sqrt", "linear", "inverse", "bowtie", "mean"]
Structure = Literal["single_index", "additive", "varying_coefficient", "correlated"]
FeatureCount = Annotated[int, Field(ge=1)]


def linear(
    rng: Generator,
    n: int,
    pattern: Pattern = "constant",
    r2: Annotated[float, Field(gt=0, lt=1)] = 0.6,
    p: FeatureCount = 2,
    errors: DistributionName = "normal",
) -> Sample:
    """Draw y = 1 + Σxⱼ + σ·h·ε with xⱼ ~ U(1, 10) and E h² = 1. Normal errors give R² = `r2`."""
    X = _round_to_float32(rng.uniform(1, 10, (n, p)))
    x, signal = X[:, 0], 1 + X.sum(axis=1)
    signal_variance = p * 81 / 12
    h, mean_square = {
        "constant": (1.0, 1.0),
        "sqrt": (np.sqrt(x), 5.5),
        "linear": (x, 37.0),
        "inverse": (1 / x, 0.1),
        "bowtie": (0.5 + np.abs(x - 5.5), 9.25),
        "mean": (signal, (1 + 5.5 * p) ** 2 + signal_variance),
    }[pattern]
    sigma = np.sqrt(signal_variance * (1 - r2) / r2)
    scale = _round_to_float32(sigma * h / np.sqrt(mean_square))
    return _add_noise(rng, X, signal, scale, errors, slopes=np.ones(p))


def examples(
    rng: Generator,
    n: int,
    example: Annotated[int, Field(ge=1, le=3)] = 1,
    errors: DistributionName = "normal",
) -> Sample:
    """Draw one of the composite study's three nonlinear examples. Normal ε has variance 0.25."""
    X, signal, scale = (_draw_example_1, _draw_example_2, _draw_example_3)[example - 1](rng, n)
    return _add_noise(
        rng, X, signal, _round_to_float32(scale * (0.5 if errors == "normal" else 1)), errors
    )


def structures(
    rng: Generator,
    n: int,
    structure: Structure = "single_index",
    errors: DistributionName = "normal",
) -> Sample:
    """Draw y = f(x) + ε/2, where f has the `structure` that one family of estimators assumes."""
    X, signal = {
        "single_index": _draw_single_index,
        "additive": _draw_additive,
        "varying_coefficient": _draw_varying_coefficient,
        "correlated": _draw_correlated,
    }[structure](rng, n)
    return _add_noise(rng, X, signal, 0.5, errors)


def slopes(
    rng: Generator, n: int, errors: DistributionName = "normal", p: FeatureCount = 3
) -> Sample:
    """Draw y = 1 + Σxⱼ + ε with standard normal predictors."""
    X = _round_to_float32(rng.standard_normal((n, p)))
    return _add_noise(rng, X, 1 + X.sum(axis=1), errors=errors, slopes=np.ones(p))


def bands(
    rng: Generator,
    n: int,
    mean: Literal["linear", "nonlinear"] = "linear",
    spread: Literal["constant", "uneven"] = "constant",
    errors: DistributionName = "normal",
) -> Sample:
    """Draw two U(−2, 2) predictors. With `spread="uneven"` the scale is 0.1 to 0.9 along x₁."""
    X = _round_to_float32(rng.uniform(-2, 2, (n, 2)))
    x1, x2 = X.T
    signal = 1 + x1 + x2 / 2 if mean == "linear" else 2 * np.sin(1.5 * x1) + x2**2 / 2
    return _add_noise(
        rng, X, signal, _round_to_float32(0.5 + x1 / 5) if spread == "uneven" else 0.5, errors
    )


def _draw_example_1(rng: Generator, n: int) -> tuple[Float64Array, Float64Array, Float64Array]:
    X = _round_to_float32(rng.standard_normal((n, 2)))
    return X, np.sin(2 * X[:, 0]) + 2 * np.exp(-16 * X[:, 1] ** 2), np.full(n, 0.5)


def _draw_example_2(rng: Generator, n: int) -> tuple[Float64Array, Float64Array, Float64Array]:
    x = _round_to_float32(rng.uniform(-4, 4, n))
    return x[:, None], (1 - x + 2 * x**2) * np.exp(-(x**2) / 2), (1 + 0.2 * x) / 5


def _draw_example_3(rng: Generator, n: int) -> tuple[Float64Array, Float64Array, Float64Array]:
    X = _round_to_float32(rng.random((n, 2)))

    def exp_squared_distance(a: float, b: float) -> Float64Array:
        return np.exp(8 * ((X[:, 0] - a) ** 2 + (X[:, 1] - b) ** 2))

    return (
        X,
        40
        * exp_squared_distance(0.5, 0.5)
        / (exp_squared_distance(0.2, 0.7) + exp_squared_distance(0.7, 0.2)),
        np.ones(n),
    )


def _draw_single_index(rng: Generator, n: int) -> tuple[Float64Array, Float64Array]:
    X = _round_to_float32(rng.uniform(-1, 1, (n, 4)))
    index = X @ np.array([4, 2, -2, 1]) / 5
    return X, np.sin(2 * index) + 2 * np.exp(-4 * index**2)


def _draw_additive(rng: Generator, n: int) -> tuple[Float64Array, Float64Array]:
    X = _round_to_float32(rng.uniform(-1, 1, (n, 4)))
    x1, x2, x3, x4 = X.T
    return X, np.sin(np.pi * x1) + 2 * np.exp(-4 * x2**2) + x3 - x4 / 2


def _draw_varying_coefficient(rng: Generator, n: int) -> tuple[Float64Array, Float64Array]:
    X = _round_to_float32(rng.uniform(-1, 1, (n, 4)))
    u, x2, x3, x4 = X.T
    return X, u**2 + 2 * np.sin(np.pi * u) * x2 + np.cos(np.pi * u) * x3 + x4 / 2


def _draw_correlated(rng: Generator, n: int) -> tuple[Float64Array, Float64Array]:
    """Draw three blocks of eight predictors. Each block measures one latent factor with noise."""
    factors = rng.standard_normal((n, 3, 1))
    X = _round_to_float32(factors + 0.2 * rng.standard_normal((n, 3, 8)))
    m1, m2, m3 = X.mean(axis=2).T
    return X.reshape(n, -1), 2 * np.sin(m1) + m2 * m3 / 2


def _add_noise(*args: Any, **kwargs: Any) -> Sample:
    sample = add_noise(*args, **kwargs)
    return replace(sample, y=_round_to_float32(sample.y))


def _round_to_float32(values: ArrayLike) -> Float64Array:
    """Round `values` to single precision, which halves their size on disk."""
    return np.asarray(values, dtype=np.float32).astype(np.float64)


GENERATORS = {
    generator.__name__: generator for generator in (linear, examples, structures, slopes, bands)
}
