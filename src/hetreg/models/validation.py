"""Validate estimator inputs. Error messages name the parameter or column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, column_or_1d

from hetreg.utils.typing import Float64Array, Int64Array

WEIGHT_PRECISION_BITS = 36


@dataclass(frozen=True)
class TrainingData:
    """Validated training rows, and the `sample_weight` policy of all estimators.

    Integer weights count rows. Any other weights are relative: `from_inputs` rescales them to mean
    1, so a common factor has no effect. In both cases every weight is positive, and
    `total_weight` is the sample size. `has_integer_weights` describes the caller's weights.
    """

    X: Float64Array
    y: Float64Array
    sample_weight: Float64Array
    noise_scale: Float64Array | None = None
    groups: Int64Array | None = None
    has_integer_weights: bool = True

    @classmethod
    def from_inputs(
        cls,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        noise_scale: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Validate the per-row arguments of `fit`. The caller then applies `drop_zero_weights`."""
        n_samples = X.shape[0]
        target = check_vector(y, "y", n_samples)
        weights = check_sample_weight(sample_weight, n_samples)
        has_integer_weights = sample_weight is None or not (weights % 1).any()
        return cls(
            X,
            target,
            weights if has_integer_weights else _normalize_relative_weights(weights),
            None if noise_scale is None else check_noise_scale(noise_scale, n_samples),
            None if groups is None else check_groups(groups, n_samples),
            has_integer_weights,
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def total_weight(self) -> float:
        """The number of rows, including repetitions."""
        return float(self.sample_weight.sum())

    def select_rows(self, index: np.ndarray) -> Self:
        arrays = {
            name: take_rows(values, index)
            for name, values in vars(self).items()
            if hasattr(values, "shape")
        }
        return replace(self, **arrays)

    def repeat_rows(self) -> Self:
        """Repeat each row by its weight, rounding relative weights by systematic resampling."""
        weights = self.sample_weight
        if not self.has_integer_weights:
            weights = weights / weights.mean()
        order = weights.argsort(kind="stable")  # rounding errors cancel among similar weights
        counts = np.empty(len(self), dtype=int)
        counts[order] = np.diff(np.rint(weights[order].cumsum()), prepend=0)
        return self.select_rows(np.repeat(np.arange(len(self)), counts))

    def drop_zero_weights(self) -> Self:
        return self if self.sample_weight.all() else self.select_rows(self.sample_weight > 0)


def _normalize_relative_weights(weights: Float64Array) -> Float64Array:
    """Rescale the positive weights to mean 1."""
    weights = weights / weights.max()
    mantissas, exponents = np.frexp(weights / weights[weights > 0].mean())
    # A common factor changes the last bits, which a network's optimizer would amplify.
    rounded = np.rint(np.ldexp(mantissas, WEIGHT_PRECISION_BITS))
    return np.ldexp(rounded, exponents - WEIGHT_PRECISION_BITS)


def take_rows(X: Any, index: np.ndarray) -> Any:
    """Return the rows of an array, sparse matrix or pandas data frame at a positional index."""
    return X.iloc[index] if isinstance(X, pd.DataFrame) else X[index]


def convert_features(X: Any) -> Any:
    """Return any data frame as a pandas one, and a masked array with NaN. Other X is unchanged."""
    if type(X) is np.ndarray or isinstance(X, pd.DataFrame):
        return X
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return frame.to_pandas() if isinstance(frame, nw.DataFrame) else _fill_masked_values(X)


def _fill_masked_values(values: Any) -> Any:
    if not isinstance(values, np.ma.MaskedArray):
        return values
    is_numeric = values.dtype.kind in "biufc"
    return np.where(values.mask, np.nan, values.data if is_numeric else values.data.astype(object))


def check_index_order(X: Any, **row_arguments: Any) -> None:
    """Raise if two pandas arguments have the same index labels in different orders.

    Rows are matched by position, so the labels then show that the rows are probably misaligned.
    """
    indexes = [
        (name, values.index)
        for name, values in {"X": X, **row_arguments}.items()
        if isinstance(values, pd.Series | pd.DataFrame)
    ]
    for name, index in indexes[1:]:
        reference_name, reference = indexes[0]
        if index.equals(reference) or len(index) != len(reference):
            continue
        labels, reference_labels = index.to_flat_index(), reference.to_flat_index()
        if labels.isin(reference_labels).all() and reference_labels.isin(labels).all():
            raise ValueError(
                f"The index of {name} has the labels of {reference_name} in another order. Pass "
                f"{name}.loc[{reference_name}.index] to match rows by label, or {name}.to_numpy() "
                "to match them by position"
            )


def check_matrix(X: ArrayLike) -> Float64Array:
    """Return X as a two-dimensional float64 array, which may contain NaN or infinity."""
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size:
        return X  # check_array would take 10% of a small network's fit time
    return check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")


def check_vector(values: ArrayLike | None, name: str, n_samples: int) -> Float64Array:
    """Return `values` as a finite float64 array of shape (n_samples,)."""
    if values is None:
        raise ValueError(f"fit requires {name} to be passed, but the target y is None")
    vector = np.asarray(_fill_masked_values(values))
    if vector.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}")
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = column_or_1d(vector, warn=True)
    if vector.shape != (n_samples,):
        raise ValueError(
            f"{name} must have shape ({n_samples},), one value per row; got {vector.shape}"
        )
    try:
        vector = vector.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numeric: {error}") from None
    _check_finite(vector, name)
    return vector


def check_sample_weight(sample_weight: ArrayLike | None, n_samples: int) -> Float64Array:
    if sample_weight is None:
        return np.ones(n_samples)
    weights = check_vector(sample_weight, "sample_weight", n_samples)
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row")
    return weights


def check_noise_scale(noise_scale: ArrayLike, n_samples: int) -> Float64Array:
    scale = check_vector(noise_scale, "noise_scale", n_samples)
    if scale.min() <= 0:
        raise ValueError(f"noise_scale must be positive; row {scale.argmin()} has {scale.min():g}")
    return scale


def check_groups(groups: ArrayLike, n_samples: int) -> Int64Array:
    """Return the integer code of each group label."""
    labels = np.asarray(_fill_masked_values(groups))
    if labels.shape != (n_samples,):
        raise ValueError(f"groups must have shape ({n_samples},); got {labels.shape}")
    codes = pd.factorize(labels, sort=True)[0]
    if codes.min() < 0:
        raise ValueError(f"groups has a missing label at row {codes.argmin()}")
    return codes


def check_probabilities(values: ArrayLike, name: str) -> Float64Array:
    probabilities = np.atleast_1d(np.asarray(values, dtype=np.float64))
    if probabilities.ndim != 1 or not ((probabilities > 0) & (probabilities < 1)).all():
        raise ValueError(f"{name} must be in (0, 1), such as 0.9; got {values!r}")
    return probabilities


def check_finite_columns(X: Float64Array, names: Sequence[str]) -> None:
    if not np.isfinite(X).all():
        for name, column in zip(names, X.T, strict=True):
            _check_finite(column, f"column {name!r} of X")


def _check_finite(vector: Float64Array, description: str) -> None:
    is_finite = np.isfinite(vector)
    if not is_finite.all():
        row = is_finite.argmin()
        value_type = "NaN (a missing or masked value)" if np.isnan(vector[row]) else "infinity"
        raise ValueError(f"{description} contains {value_type} at row {row}")
