"""Combine and integrate the quantile functions of a model that was fitted with `time`."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from hetreg.calibration.forecast import select_outer_quantiles
from hetreg.models.distribution import QuantileFunction
from hetreg.utils.typing import Float64Array

# A mean is a sum over these bins of levels, which are narrower in the tails.
LEVEL_BIN_EDGES = (1 - np.cos(np.linspace(0, np.pi, 101))) / 2


def build_envelope(
    X: Float64Array,
    builders: Iterable[tuple[np.ndarray, Callable[[Float64Array], QuantileFunction]]],
) -> QuantileFunction:
    """Return the quantile function that spans those of `builders`, each on its mask of rows."""
    parts = [(rows, build(X[rows])) for rows, build in builders if rows.any()]

    def compute_envelope(taus: Float64Array) -> Float64Array:
        quantiles = np.full((len(X), taus.shape[1]), np.nan)
        for rows, compute_quantiles in parts:
            levels = taus if len(taus) == 1 else taus[rows]
            part = compute_quantiles(levels)
            quantiles[rows] = select_outer_quantiles(quantiles[rows], part, levels)
        return quantiles

    return compute_envelope


def integrate_quantiles(quantile_function: QuantileFunction) -> Float64Array | float:
    """Return the mean of each row."""
    return sum(
        (stop - start) * quantile_function(np.array([[(start + stop) / 2]]))[:, 0]
        for start, stop in pairwise(LEVEL_BIN_EDGES)
    )
