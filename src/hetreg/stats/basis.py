"""An orthonormal basis of a design matrix, invariant to the units and offsets of its columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack, qr

from hetreg.utils.typing import Float64Array, Int64Array

# A column is redundant if its relative residual norm, given the earlier columns, is below this.
REDUNDANCY_TOLERANCE = 1e-9
ROUNDING_TOLERANCE = 1e-15  # the relative rounding error of an input value
# The Gram matrix squares the condition number, so ill-conditioned input uses QR instead.
MIN_RECIPROCAL_CONDITION = 1e-2
MAX_UNCENTERED_OFFSET = 100  # in standard deviations
MAX_COLUMN_MAJOR_FEATURES = 16  # up to this width, numpy is faster in column-major order


@dataclass(frozen=True)
class OrthonormalBasis:
    """Z = (X − center) · whitening_matrix satisfies Z′WZ = I and 1′WZ = 0.

    Redundant columns have zero rows in `whitening_matrix`. `requires_centering` is true if a column
    mean is so large that it must be subtracted before the projection to avoid cancellation.
    """

    center: Float64Array
    whitening_matrix: Float64Array
    total_weight: float
    requires_centering: bool

    @classmethod
    def fit(cls, X: Float64Array, weights: Float64Array) -> Self:
        total_weight = float(weights.sum())
        center, columns = _center_columns(X, weights)
        gram = columns.T @ columns
        norms = np.sqrt(gram.diagonal())
        offsets = np.abs(center) * total_weight**0.5
        requires_centering = bool(np.count_nonzero(offsets > MAX_UNCENTERED_OFFSET * norms))
        retained = (norms > ROUNDING_TOLERANCE * offsets).nonzero()[0]
        if len(retained) == 0:
            return cls(center, np.zeros((len(center), 0)), total_weight, requires_centering)

        if len(retained) < len(center):
            gram, norms, offsets = gram[retained][:, retained], norms[retained], offsets[retained]
        r_factor, info = lapack.dpotrf(gram / norms / norms[:, None])
        if info or lapack.dtrcon(r_factor)[0] < MIN_RECIPROCAL_CONDITION / len(retained):
            r_factor = _compute_r_factor(columns[:, retained] / norms)
            tolerances = REDUNDANCY_TOLERANCE + ROUNDING_TOLERANCE * offsets / norms
            independent = _find_independent_columns(r_factor, tolerances)
            retained, norms = retained[independent], norms[independent]
            r_factor = _compute_r_factor(r_factor[:, independent])
        whitening_matrix = np.zeros((len(center), len(retained)))
        whitening_matrix[retained] = lapack.dtrtri(r_factor * norms)[0]
        return cls(center, whitening_matrix, total_weight, requires_centering)

    @classmethod
    def fit_diagonal(cls, X: Float64Array, weights: Float64Array) -> Self:
        """Standardize the non-constant columns without decorrelating them, for ridge penalties."""
        total_weight = float(weights.sum())
        center, columns = _center_columns(X, weights)
        norms = np.linalg.norm(columns, axis=0)
        retained = norms > ROUNDING_TOLERANCE * np.abs(center) * total_weight**0.5
        return cls(
            center,
            np.eye(len(norms))[:, retained] / norms[retained],
            total_weight,
            requires_centering=True,
        )

    @property
    def rank(self) -> int:
        return self.whitening_matrix.shape[1]

    @property
    def redundant(self) -> Int64Array:
        """The indices of the columns that are constant or combinations of earlier columns."""
        return np.flatnonzero(~self.whitening_matrix.any(axis=1))

    def transform(self, X: Float64Array) -> Float64Array:
        return self.project_rows(X, self.whitening_matrix)

    def project_rows(self, X: Float64Array, directions: Float64Array) -> Float64Array:
        """Return (X − center) · directions in column-major order."""
        if self.requires_centering:
            return (directions.T @ (X - self.center).T).T
        projected = (directions.T @ X.T).T
        projected -= self.center @ directions
        return projected

    def compute_leverage(self, Z: Float64Array) -> Float64Array:
        """Return x′(X′WX)⁻¹x, including the intercept, for the transformed rows Z."""
        return 1 / self.total_weight + np.einsum("ij,ij->i", Z, Z)


def _center_columns(X: Float64Array, weights: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the weighted mean and √W (X − mean)."""
    # Subtracting a row makes a constant column exactly zero.
    columns = np.subtract(X, X[0], order="F" if X.shape[1] <= MAX_COLUMN_MAJOR_FEATURES else "K")
    shift = weights @ columns / weights.sum()
    columns -= shift
    columns *= np.sqrt(weights)[:, None]
    return X[0] + shift, columns


def _compute_r_factor(columns: Float64Array) -> Float64Array:
    """Return R of the QR decomposition."""
    return qr(columns, mode="raw", check_finite=False)[1]


def _find_independent_columns(columns: Float64Array, tolerances: Float64Array) -> list[int]:
    """Apply Gram–Schmidt from left to right, so the first of two equal columns is retained."""
    # `columns` is triangular, so those before the first small pivot span the leading coordinates.
    pivots = np.abs(columns.diagonal())
    n_leading = int(np.append(pivots > tolerances[: len(pivots)], False).argmin())
    independent = list(range(n_leading))
    orthonormal_columns = np.empty((len(columns) - n_leading, 0))
    for index, column in enumerate(columns[n_leading:, n_leading:].T, start=n_leading):
        for _ in range(2):  # the second pass removes the rounding error of the first
            column = column - orthonormal_columns @ (orthonormal_columns.T @ column)
        residual_norm = np.linalg.norm(column)
        if residual_norm > tolerances[index]:
            independent.append(index)
            orthonormal_columns = np.column_stack([orthonormal_columns, column / residual_norm])
    return independent
