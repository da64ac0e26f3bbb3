"""The elementwise part of HetCQRNN's feature transform, in one pass over the rows."""

import numpy as np

from hetreg.engine.jit import jit_entry_point, jit_inline
from hetreg.utils.typing import Float64Array, Int64Array

TILE_SIZE = 16
# A polynomial in u² for arcsinh(u) / u on [−1, 1], highest power first
_ASINH_COEFFICIENTS = np.array(
    np.polynomial.Chebyshev.interpolate(lambda t: np.arcsinh(t**0.5) / t**0.5, 16, (0, 1))
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
)


@jit_inline
def _compute_small_asinh(u: float) -> float:
    """Return arcsinh(u) for |u| ≤ 1, to 1e-13. Unlike the library function, this vectorizes."""
    value = 0.0
    for k in range(len(_ASINH_COEFFICIENTS)):
        value = value * (u * u) + _ASINH_COEFFICIENTS[k]
    return u * value


@jit_entry_point
def compress_features(
    X: Float64Array, scaling: Float64Array, asinh_scale: float, limit: float, Z: Float64Array
) -> None:
    """Set row j of `Z` to column j of `X`, standardized, compressed by arcsinh and clipped.

    `scaling` has a row of centers and one of inverse scales. An `asinh_scale` of 0 compresses none.
    """
    for start in range(0, len(X), TILE_SIZE):  # a tile of the transpose stays in the cache
        for j in range(X.shape[1]):
            for i in range(start, min(start + TILE_SIZE, len(X))):
                Z[j, i] = (X[i, j] - scaling[0, j]) * scaling[1, j]
    compressed = np.empty(len(X))
    for j in range(X.shape[1]):
        z = Z[j]
        if asinh_scale:
            n_large = 0
            for i in range(len(z)):
                compressed[i] = asinh_scale * _compute_small_asinh(z[i] * (1 / asinh_scale))
                n_large += abs(z[i]) > asinh_scale
            for i in range(len(z) if n_large else 0):
                if abs(z[i]) > asinh_scale:
                    compressed[i] = asinh_scale * np.arcsinh(z[i] / asinh_scale)
        source = compressed if asinh_scale else z
        for i in range(len(z)):
            z[i] = min(max(source[i], -limit), limit)


@jit_entry_point
def evaluate_ramps(
    X: Float64Array, columns: Int64Array, ramps: Float64Array, Z: Float64Array
) -> None:
    """Fill one row of `Z` per column of `ramps`, which holds a midpoint, a slope and two limits."""
    values = np.empty(len(X))
    for k in range(len(columns)):
        if k == 0 or columns[k] != columns[k - 1]:
            for i in range(len(X)):
                values[i] = X[i, columns[k]]
        midpoint, slope, low, high = ramps[0, k], ramps[1, k], ramps[2, k], ramps[3, k]
        for i in range(len(X)):
            Z[k, i] = min(max((values[i] - midpoint) * slope, low), high)


def warm_up() -> None:
    X, Z = np.zeros((2, 2)), np.zeros((2, 2))
    compress_features(X, X, 1.0, 1.0, Z)
    evaluate_ramps(X, np.zeros(2, np.int64), np.zeros((4, 2)), Z)
