"""Penalized cubic B-splines, and the base class of the estimators that use them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from scipy.interpolate import BSpline

from hetreg.models.columns import ColumnKey
from hetreg.models.expansion import ExpansionRegressor, check_design_size
from hetreg.models.smoothing import list_candidates
from hetreg.models.validation import TrainingData
from hetreg.stats.quantiles import compute_weighted_quantiles
from hetreg.utils.labels import find_column
from hetreg.utils.typing import Float64Array, Int64Array

KNOT_COUNTS = (2, 4, 8, 16, 32)
MAX_DEFAULT_TERMS = 400  # larger default candidates are omitted, since the cost is cubic
LINEAR_SCALE = 10.0  # a linear term has 1 / 100 of the penalty of a curve with the same variance


@dataclass(frozen=True)
class SplineBasis:
    """The curvature terms of a cubic spline: with 1 and x, they span the B-splines on `knots`.

    The squared norm of their coefficients is proportional to the sum of squared second differences
    of the B-spline coefficients (Eilers and Marx 1996). They are constant beyond the outer knots.
    """

    knots: Float64Array

    @classmethod
    def fit(cls, x: Float64Array, sample_weight: Float64Array, n_knots: int) -> Self:
        """Put the knots at quantiles of `x`, including its extremes. Tied knots are merged."""
        knots = compute_weighted_quantiles(x, sample_weight, np.arange(n_knots) / (n_knots - 1))
        return cls(np.unique(knots))

    def transform(self, x: Float64Array, derivative: int = 0) -> Float64Array:
        knots = self.knots
        if len(knots) == 1:
            return np.empty((len(x), 0))
        padded = np.concatenate([knots[:1]] * 3 + [knots] + [knots[-1:]] * 3)
        spline = BSpline.construct_fast(padded, _invert_differences(len(knots) + 2), 3)
        return spline(x.clip(knots[0], knots[-1]), derivative)


@cache
def _invert_differences(n_coefficients: int) -> Float64Array:
    """Return the pseudoinverse of the second differences, scaled to rows of mean square norm 1."""
    inverse = np.linalg.pinv(np.diff(np.eye(n_coefficients), 2, axis=0))
    return np.ascontiguousarray(inverse * np.sqrt(n_coefficients) / np.linalg.norm(inverse))


def find_curve_columns(X: Float64Array, excluded: Sequence[int] | Int64Array) -> list[int]:
    """Return the columns with more than 2 values, in which a curve differs from a line."""
    has_interior_values = ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)
    return [int(column) for column in np.flatnonzero(has_interior_values) if column not in excluded]


class SplineRegressor(ExpansionRegressor):
    """Base class of the estimators with an `n_knots` parameter."""

    _setting_name = "n_knots"
    _penalty_range = (1e3, 1e-6)

    def _count_curves(self, rows: TrainingData, params: SimpleNamespace) -> int:
        raise NotImplementedError

    def _list_settings(self, rows: TrainingData, params: SimpleNamespace) -> list[Any]:
        n_curves = self._count_curves(rows, params)
        default = [count for count in KNOT_COUNTS if count * n_curves <= MAX_DEFAULT_TERMS]
        knot_counts = list_candidates(params.n_knots, default or KNOT_COUNTS[:1])
        check_design_size(
            len(rows),
            rows.X.shape[1] + n_curves * max(knot_counts),
            f"Lower n_knots={max(knot_counts)}, or drop columns or list them in linear",
        )
        return knot_counts

    def _find_columns(self, keys: Sequence[ColumnKey] | None, parameter: str) -> Int64Array:
        """Return the columns of the standardized design that encode the input columns `keys`."""
        names = list(getattr(self, "feature_names_in_", []))
        sources = np.arange(self.n_features_in_)
        if self.encoder_ is not None:
            sources = np.array([names.index(source) for source in self.encoder_.sources])
        indices = []
        for key in keys or []:
            if isinstance(key, str) and names:
                try:
                    indices.append(find_column(key, names))
                except ValueError as error:
                    raise ValueError(f"Invalid {parameter}: {error}") from None
            elif isinstance(key, int) and key < self.n_features_in_:
                indices.append(key)
            else:
                raise ValueError(
                    f"{parameter} takes the name of a data frame column of X, or a column index "
                    f"below {self.n_features_in_}; got {key!r}"
                )
        return np.flatnonzero(self.basis_.whitening_matrix[np.isin(sources, indices)].any(axis=0))

    def _get_linear_coefficients(self, columns: Int64Array) -> dict[str, float]:
        """Return the slopes of these standardized columns, by name and in the units of X."""
        # The basis functions of these estimators begin with LINEAR_SCALE times the columns.
        names, matrix = self._get_design_names(), self.basis_.whitening_matrix
        return {
            names[matrix[:, column].argmax()]: float(
                LINEAR_SCALE * self.basis_coef_[column] * matrix[:, column].max()
            )
            for column in columns
        }
