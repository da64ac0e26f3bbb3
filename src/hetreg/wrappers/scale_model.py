"""A model of the scale of prediction errors as a function of the features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from hetreg.features import Encoder
from hetreg.models.validation import take_rows
from hetreg.stats.basis import OrthonormalBasis
from hetreg.stats.variance_function import fit_gamma_regression
from hetreg.utils.typing import Float64Array, Int64Array
from hetreg.wrappers.base import FeatureMatrix, RawTrainingData, convert_to_categorical

MAX_RAMPS = 12
MAX_SPARSE_FEATURES = 200  # a wider sparse matrix is not converted to a dense one
MAX_ROWS = 10_000  # sufficient to estimate MAX_RAMPS slopes
OCTILE_LEVELS = np.linspace(0, 1, 9)
# The octile indices of each ramp's knots: it spans all, 1/2, 1/4 or 1/8 of the rows.
RAMP_OCTILES = np.array(
    [(low, low + width) for width in (8, 4, 2, 1) for low in range(0, 8, width)]
)


@dataclass(frozen=True)
class LogLinearScaleModel:
    """log s(x) = Σ slope · ramp(x), where a ramp rises from 0 to 1 along a feature or ŷ.

    Ramps are added while a score test is significant, so homoscedastic errors give a constant.
    Ramps are constant outside the training range, so s is bounded away from 0 and infinity.
    """

    encoder: Encoder | None
    columns: Int64Array
    knots: Float64Array
    slopes: Float64Array
    uses_features: bool = True

    @classmethod
    def fit(
        cls, data: RawTrainingData, predictions: Float64Array, absolute_errors: Float64Array
    ) -> Self:
        """Fit to the `absolute_errors` of out-of-sample `predictions`."""
        uses_features, encoder = _fit_encoder(data)
        subsample = np.arange(0, len(data), -(-len(data) // MAX_ROWS))
        X = take_rows(data.X, subsample) if uses_features else None
        terms = _build_terms(encoder, X, predictions[subsample])
        knots: Float64Array = (
            np.quantile(terms, OCTILE_LEVELS, axis=0).T[:, RAMP_OCTILES].reshape(-1, 2)
        )
        columns = np.repeat(np.arange(terms.shape[1]), len(RAMP_OCTILES))
        candidates = np.column_stack([columns, knots])[knots[:, 1] > knots[:, 0]]
        distinct: Float64Array = np.unique(candidates, axis=0)
        columns, knots = distinct[:, 0].astype(np.int64), distinct[:, 1:]
        ramps = _evaluate_ramps(terms, columns, knots)
        selected, slopes = _select_ramps(
            ramps, absolute_errors[subsample], data.sample_weight[subsample]
        )
        return cls(encoder, columns[selected], knots[selected], slopes, uses_features)

    def predict(self, X: FeatureMatrix, predictions: Float64Array) -> Float64Array:
        """Return the scale at each row, up to a common factor."""
        chunks = []
        for rows in np.array_split(np.arange(len(predictions)), 1 + len(predictions) // MAX_ROWS):
            features = take_rows(X, rows) if self.uses_features else None
            terms = _build_terms(self.encoder, features, predictions[rows])
            chunks.append(_evaluate_ramps(terms, self.columns, self.knots))
        ramps = np.concatenate(chunks)
        # An array that was complete in training has no encoder to impute its missing values.
        return np.exp(np.nan_to_num(ramps, nan=0.5) @ self.slopes)


def _fit_encoder(data: RawTrainingData) -> tuple[bool, Encoder | None]:
    """Return whether the scale can depend on X, and the encoder that X requires, if any."""
    if data.X.ndim != 2 or (sparse.issparse(data.X) and data.X.shape[1] > MAX_SPARSE_FEATURES):
        return False, None
    X = _densify_matrix(data.X)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and not np.isnan(X).any():
        return True, None
    frame = pd.DataFrame(X).infer_objects()
    try:
        for index, (_, column) in enumerate(frame.items()):
            if pd.api.types.infer_dtype(column) == "string":
                frame.isetitem(index, convert_to_categorical(column))
        return True, Encoder.fit(frame, data.sample_weight)
    except (TypeError, ValueError):  # such as free text, which only the wrapped estimator reads
        return False, None


def _densify_matrix(X: FeatureMatrix) -> FeatureMatrix:
    return X.toarray() if sparse.issparse(X) else X


def _build_terms(
    encoder: Encoder | None, X: FeatureMatrix | None, predictions: Float64Array
) -> Float64Array:
    if X is None:
        return predictions[:, None]
    X = _densify_matrix(X)
    design = X if encoder is None else encoder.transform(pd.DataFrame(X))
    return np.column_stack([np.asarray(design, dtype=np.float64), predictions])


def _evaluate_ramps(terms: Float64Array, columns: Int64Array, knots: Float64Array) -> Float64Array:
    low, high = knots.T
    return ((terms[:, columns] - low) / (high - low)).clip(0, 1)


def _select_ramps(
    ramps: Float64Array, absolute_errors: Float64Array, sample_weight: Float64Array
) -> tuple[Int64Array, Float64Array]:
    """Run forward selection in a gamma regression. Return the ramp indices and their slopes."""
    selected: list[int] = []
    slopes = np.zeros(0)
    weights = sample_weight / sample_weight.sum()
    # Winsorizing stops one outlier from selecting a ramp. The offset keeps the scale positive.
    absolute_errors = np.minimum(absolute_errors, np.quantile(absolute_errors, 0.98))
    absolute_errors = absolute_errors + 0.02 * (weights @ absolute_errors)
    centered = ramps - weights @ ramps
    variances = weights @ centered**2
    Z = np.zeros((len(absolute_errors), 0))
    ratios = absolute_errors
    while len(selected) < MAX_RAMPS and ramps.size and np.ptp(ratios) > 0:
        pearson_residuals = ratios / (weights @ ratios) - 1
        residual_variances = variances - (((Z.T * weights) @ centered) ** 2).sum(axis=0)
        gains = ((weights * pearson_residuals) @ centered) ** 2 / np.maximum(
            residual_variances, 1e-6
        )
        chi_squares = len(absolute_errors) * gains / (weights @ pearson_residuals**2)
        # The largest of m χ²(1) variables is about 2 log m.
        if chi_squares.max() < 2 * np.log(len(gains)) + 1:
            break
        selected.append(int(np.argmax(gains >= (1 - 1e-9) * gains.max())))  # the first of ties
        basis = OrthonormalBasis.fit(ramps[:, selected], weights)
        Z = basis.transform(ramps[:, selected])
        basis_slopes = fit_gamma_regression(Z, weights * absolute_errors)
        slopes = basis.whitening_matrix @ basis_slopes
        ratios = absolute_errors * np.exp(-Z @ basis_slopes)
    return np.array(selected, dtype=np.int64), slopes
