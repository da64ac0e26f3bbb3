"""Select the features on which the scale of the residuals depends, monotonically or not.

With many irrelevant features, a network underfits such a dependence and misses a V-shaped one.
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from hetreg.models.hetcqrnn.config import TUNING, compute_chi2_threshold
from hetreg.models.hetcqrnn.transforms import (
    SUBSAMPLE_SIZE,
    Ramp,
    build_linear_spline_basis,
    count_spline_segments,
)
from hetreg.utils.typing import Float32Array, Float64Array

MIN_VARIANCE_FRACTION = 0.05  # of a component after orthogonalization; ties can make it collinear


def select_scale_features(X: Float64Array, residuals: Float64Array) -> tuple[Ramp, ...]:
    """Return linear spline bases for the features that are significant in Neyman's smooth test.

    The selection is greedy, so the most significant feature comes first.
    """
    X, residuals = X[:SUBSAMPLE_SIZE], residuals[:SUBSAMPLE_SIZE]
    scores = ndtri(0.5 + rankdata(np.abs(residuals)) / (2 * len(residuals) + 2))
    scores -= scores.mean()
    basis = _build_cosine_basis(X, n_components=max(count_spline_segments(len(X)) // 2, 2))
    threshold = compute_chi2_threshold(X.shape[1])
    penalties = 2.0 * np.arange(len(basis))[:, None]  # AIC, for each component after the first
    ramps: list[Ramp] = []
    for _ in range(TUNING.max_terms):
        coefficients = basis @ scores.astype(np.float32)
        statistics = (coefficients**2).cumsum(axis=0) / max(scores.var(), 1e-9) - penalties
        component, column = np.unravel_index(statistics.argmax(), statistics.shape)
        if statistics[component, column] < threshold:
            break
        n_components = int(component) + 1
        ramps += build_linear_spline_basis(X, int(column), 2 * n_components)
        scores -= coefficients[:n_components, column] @ basis[:n_components, column]
        basis[:, column] = 0
    return tuple(ramps)


def _build_cosine_basis(X: Float64Array, n_components: int) -> Float32Array:
    """Return cosines of the ranks, of shape (n_components, n_features, n_samples).

    The components of each feature are orthonormalized by Gram-Schmidt.
    """
    angles = np.pi * (rankdata(X.T, axis=1) - 0.5) / len(X)
    frequencies = np.arange(1, n_components + 1, dtype=np.float32)
    basis = np.cos(frequencies[:, None, None] * angles.astype(np.float32))
    basis -= basis.mean(axis=2, keepdims=True)
    for index, component in enumerate(basis):
        for previous in basis[:index]:
            component -= np.vecdot(component, previous)[:, None] * previous
        squared_norms = np.vecdot(component, component)[:, None]
        is_independent = squared_norms > MIN_VARIANCE_FRACTION * len(X) / 2
        component *= is_independent / np.sqrt(squared_norms + 1e-30)
    return basis
