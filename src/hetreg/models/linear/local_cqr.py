"""Local-polynomial quantile regression, at one level or at several (Kai, Li and Zou 2010)."""

import warnings
from collections.abc import Sequence
from itertools import product
from math import comb
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.engine.quantile.local import LocalLoss, fit_local_models
from hetreg.engine.quantile.preprocessing import merge_levels
from hetreg.models.linear.quantile import N_SELECTION_FOLDS, standardize_target
from hetreg.models.networks.preprocessing import deduplicate_and_shuffle
from hetreg.models.smoothing import (
    SmoothingRegressor,
    compute_row_losses,
    cross_validate_grid,
    get_search_taus,
    list_candidates,
)
from hetreg.models.validation import TrainingData
from hetreg.stats.basis import OrthonormalBasis
from hetreg.utils.typing import Float64Array, Int64Array

MAX_VALIDATION_ROWS = 500  # for the leave-one-out errors
N_SPANS = 8
MAX_DEFAULT_NEIGHBORS = 2000  # the cost of a prediction is proportional to the neighbors
MIN_ROWS_PER_COEFFICIENT = 4
MAX_COEFFICIENTS = 500
MAX_BLOCK_DISTANCES = 1_000_000
TOLERANCE = 1e-6
PILOT_TOLERANCE = 3e-2


class LocalRegressor(SmoothingRegressor):
    """Base class that fits a polynomial to the nearest training rows of each new row."""

    def _fit(self, rows: TrainingData) -> None:
        params = self._validate_parameters()
        rows = deduplicate_and_shuffle(rows, np.random.default_rng(0))
        normalized_weight = rows.sample_weight / rows.total_weight
        self._record_redundant_columns(OrthonormalBasis.fit(rows.X, normalized_weight))
        self.basis_ = OrthonormalBasis.fit_diagonal(rows.X, normalized_weight)
        y, self.location_, self.scale_ = standardize_target(rows)
        self.training_data_ = TrainingData(self.basis_.transform(rows.X), y, rows.sample_weight)
        self.taus_, self.tolerance_ = self.target_taus, TOLERANCE
        self.selection_, self.residual_distribution_ = {}, None

        degrees = list_candidates(params.degree, [1])
        min_span = self._compute_min_span(min(degrees))
        max_span = np.clip(MAX_DEFAULT_NEIGHBORS / len(rows), min_span, 1.0)
        default = np.unique(np.geomspace(min_span, max_span, N_SPANS))[::-1]
        spans = list_candidates(params.span, default.tolist())
        degree, span = degrees[0], spans[0]
        can_validate = len(rows) > self.basis_.rank + 2
        if can_validate and len(degrees) * len(spans) > 1:
            degree, span = self._search_grid(degrees, spans)
        self.degree_, self.span_ = degree, max(span, self._compute_min_span(degree))
        if can_validate and self._is_composite:
            self._calibrate_interval()

    def _compute_min_span(self, degree: int) -> float:
        n_coefficients = comb(self.basis_.rank + degree, degree)
        if n_coefficients > MAX_COEFFICIENTS:
            raise ValueError(
                f"degree={degree} in {self.basis_.rank:,} columns needs {n_coefficients:,} "
                f"coefficients, and the limit is {MAX_COEFFICIENTS}. Drop columns or lower degree"
            )
        return min(
            MIN_ROWS_PER_COEFFICIENT * n_coefficients / self.training_data_.total_weight, 1.0
        )

    def _search_grid(self, degrees: list[int], spans: list[float]) -> list[Any]:
        rows, taus = self.training_data_, get_search_taus(self.taus_)
        candidates = [
            (degree, max(span, self._compute_min_span(degree)))
            for degree, span in product(degrees, spans)
        ]
        batches = np.array_split(self._get_validation_indices(), min(N_SELECTION_FOLDS, len(rows)))

        def compute_losses(index: int, active: Int64Array) -> Float64Array:
            batch, remaining = batches[index], [candidates[i] for i in active]
            quantiles = self._fit_local_models(rows.X[batch], remaining, taus, batch)[0]
            return compute_row_losses(rows.y[batch], quantiles, taus)[:, None]

        weights = [rows.sample_weight[batch] for batch in batches]
        losses = cross_validate_grid((len(candidates), 1), weights, compute_losses)
        return self._select_candidate({"degree": degrees, "span": spans}, losses)

    def _calibrate_interval(self) -> None:
        indices = self._get_validation_indices()
        rows = self.training_data_.select_rows(indices)
        (quantiles,), (scales,) = self._fit_local_models(
            rows.X, [(self.degree_, self.span_)], self.taus_, indices
        )
        self.min_scale_ = max(0.1 * float(np.median(scales)), TOLERANCE)
        errors = (rows.y - quantiles.mean(axis=1)) / np.maximum(scales, self.min_scale_)
        self.residual_distribution_ = ResidualDistribution.fit(errors, rows.sample_weight)

    def _get_validation_indices(self) -> Int64Array:
        """Return a uniform sample of the training rows, which are in random order."""
        return np.arange(min(len(self.training_data_), MAX_VALIDATION_ROWS))

    def _predict(self, X: Float64Array) -> Float64Array:
        return self.location_ + self.scale_ * self._predict_location_scale(X)[0]

    def _quantiles(self, X: Float64Array, taus: Float64Array) -> Float64Array:
        error_quantiles = self._compute_error_quantiles(taus)
        locations, scales = self._predict_location_scale(X)
        errors = np.outer(np.maximum(scales, self.min_scale_), error_quantiles)
        return self.location_ + self.scale_ * (locations[:, None] + errors)

    def _predict_location_scale(self, X: Float64Array) -> tuple[Float64Array, Float64Array]:
        points, inverse = np.unique(self.basis_.transform(X), axis=0, return_inverse=True)
        (quantiles,), (scales,) = self._fit_local_models(
            points, [(self.degree_, self.span_)], self.taus_
        )
        return quantiles.mean(axis=1)[inverse], scales[inverse]

    def _fit_local_models(
        self,
        points: Float64Array,
        candidates: Sequence[tuple[int, float]],
        taus: Float64Array,
        excluded_rows: Int64Array | None = None,
    ) -> tuple[Float64Array, Float64Array]:
        """Return the quantiles and residual scales, by (degree, span) candidate and by point.

        For validation, point i leaves out the row `excluded_rows[i]`, and the fits are approximate.
        """
        rows = self.training_data_
        # Copies, because a read-only or column-major array would compile the solver again
        X, y, weights, points = (
            np.array(values, order="C") for values in (rows.X, rows.y, rows.sample_weight, points)
        )
        pilot_levels = merge_levels(taus, np.full(len(taus), 1 / len(taus)))
        tolerance = self.tolerance_ if excluded_rows is None else PILOT_TOLERANCE
        loss = LocalLoss(taus, *pilot_levels, PILOT_TOLERANCE, tolerance)
        quantiles = np.empty((len(candidates), len(points), len(taus)))
        scales = np.empty(quantiles.shape[:2])
        block_size, converged = max(MAX_BLOCK_DISTANCES // len(X), 1), True
        for start in range(0, len(points), block_size):
            block = slice(start, start + block_size)
            distances = cdist(points[block], X)
            if excluded_rows is not None:
                distances[np.arange(len(distances)), excluded_rows[block]] = np.inf
            radii = compute_radii(distances, weights, [span for _, span in candidates])
            for index, (degree, _) in enumerate(candidates):
                converged &= fit_local_models(
                    X,
                    y,
                    weights,
                    points[block],
                    distances,
                    radii[index],
                    degree,
                    loss,
                    quantiles[index, block],
                    scales[index, block],
                )
        if not converged:
            warnings.warn("A local fit stopped at its iteration limit", ConvergenceWarning, 2)
        return quantiles, scales


def compute_radii(
    distances: Float64Array, sample_weight: Float64Array, spans: list[float]
) -> Float64Array:
    """Return the radius of each span at each point. Rows at infinite distance do not count."""
    order = distances.argsort(axis=1)
    distances = np.take_along_axis(distances, order, axis=1)
    cumulative = (sample_weight[order] * np.isfinite(distances)).cumsum(axis=1)
    ranks = [(cumulative < span * (1 - 1e-12) * cumulative[:, -1:]).sum(axis=1) for span in spans]
    # The radius exceeds the largest neighbor distance, so that tied rows keep some weight.
    return np.maximum(1.01 * distances[np.arange(len(distances)), np.array(ranks)], 1e-12)


class LocalCQR(LocalRegressor):
    """Local-polynomial composite quantile regression, for data with few features.

    Each prediction fits a CQR to the nearest training rows with tricube weights, so the model
    stores its training data. Intervals multiply the quantiles of the standardized leave-one-out
    errors by the local residual scale.

    Parameters
    ----------
    n_quantiles : int, default=19
        The number K of quantile levels τₖ = k / (K + 1).
    span : float or list of float, default=None
        The fraction of the rows in a neighborhood, by distance in standardized units, or candidates
        for leave-one-out cross-validation. None selects from 8 values.
    degree : {1, 2} or list of them, default=1
        The degree of the local polynomial, or candidates.

    Attributes
    ----------
    span_ : float
        The span that was used: at least `span`, and enough to fit every coefficient.
    degree_ : int
        The degree that was used.
    candidates_ : DataFrame
        The leave-one-out loss of each candidate. Empty if there was only one.
    taus_ : ndarray of shape (n_quantiles,)
        The quantile levels.
    training_data_ : TrainingData
        The standardized training rows.
    basis_ : OrthonormalBasis
        The standardization of the features.
    location_ : float
        The median of the target.
    scale_ : float
        The normalized interquartile range of the target.
    min_scale_ : float
        The lower bound on the local residual scale, in standardized units.
    tolerance_ : float
        The relative duality gap at which a local fit stops.
    residual_distribution_ : ResidualDistribution or None
        The estimated error distribution, or None if there are too few rows.
    n_features_in_ : int
        The number of features seen during fit.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names. Defined only if X was a data frame.
    encoder_ : Encoder or None
        The encoder of a data frame's columns, or None if X was an array.
    redundant_columns_ : list of str
        The columns that are constant or linear combinations of earlier columns.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import LocalCQR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (300, 1))
    >>> y = np.sin(X[:, 0]) + 0.12 * rng.normal(size=300)
    >>> LocalCQR().fit(X, y).predict([[1.5]]).round(1)
    array([1.])
    """

    def __init__(
        self,
        n_quantiles: int = 19,
        span: float | list[float] | None = None,
        degree: int | list[int] = 1,
    ) -> None:
        self.n_quantiles = n_quantiles
        self.span = span
        self.degree = degree


class LocalQR(LocalRegressor):
    """Local-polynomial quantile regression: the single-level form of `LocalCQR`.

    `predict` returns the conditional quantile at `tau`. There is no prediction interval.

    Parameters
    ----------
    tau : float, default=0.5
        The quantile level, in (0, 1).
    span : float or list of float, default=None
        The fraction of the rows in a neighborhood, by distance in standardized units, or candidates
        for leave-one-out cross-validation. None selects from 8 values.
    degree : {1, 2} or list of them, default=1
        The degree of the local polynomial, or candidates.

    Attributes
    ----------
    span_ : float
        The span that was used: at least `span`, and enough to fit every coefficient.
    degree_ : int
        The degree that was used.
    candidates_ : DataFrame
        The leave-one-out loss of each candidate. Empty if there was only one.
    n_features_in_ : int
        The number of features seen during fit.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import LocalQR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (300, 1))
    >>> y = np.sin(X[:, 0]) + 0.12 * rng.normal(size=300)
    >>> LocalQR(tau=0.95).fit(X, y).predict([[0.0]]).round(1)
    array([0.2])
    """

    def __init__(
        self, tau: float = 0.5, span: float | list[float] | None = None, degree: int | list[int] = 1
    ) -> None:
        self.tau = tau
        self.span = span
        self.degree = degree
