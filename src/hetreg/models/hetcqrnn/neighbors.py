"""The member of the stack that predicts from the nearest training rows."""

from dataclasses import dataclass

import numpy as np

from hetreg.calibration.folds import get_group_indices
from hetreg.engine.neighbors import search_neighbors
from hetreg.models.hetcqrnn.base_learners import WeightedBaseLearner, predict_location
from hetreg.models.hetcqrnn.conditional import Hurdle
from hetreg.models.hetcqrnn.config import KNOT_TAUS, TUNING
from hetreg.models.hetcqrnn.transforms import FeatureTransformer
from hetreg.models.validation import TrainingData
from hetreg.utils.typing import Float32Array, Float64Array, Int64Array

MAX_REFERENCE_ROWS = 30_000  # bounds the prediction time and the size of the model
MAX_FEATURES = 32  # bounds the search time
IMPORTANCE_SAMPLE_SIZE = 200
VARIANCE_OFFSET = 0.01  # keeps a direction of exact collinearity from amplifying rounding errors
NEW_ROW_LABEL = -1


@dataclass(frozen=True)
class NeighborModel:
    """Weighted quantiles of the targets of the nearest `references`, which are sorted by `y`.

    Distances are measured after `feature_transformer` and `whitening_matrix`. The last column of
    `references` labels the group of each row.
    """

    feature_transformer: FeatureTransformer
    whitening_matrix: Float64Array
    references: Float32Array
    y: Float64Array
    sample_weight: Float32Array
    n_neighbors: int

    def predict_hurdle(
        self,
        X: Float64Array,
        thresholds: tuple[float, float],
        excluded_labels: Int64Array | int = NEW_ROW_LABEL,
    ) -> Hurdle:
        coordinates = self.feature_transformer.transform(X) @ self.whitening_matrix
        queries = np.column_stack([coordinates, np.broadcast_to(excluded_labels, len(X))])
        interior = np.array(
            [self.y.searchsorted(thresholds[0], "right"), self.y.searchsorted(thresholds[1])]
        )
        indices, masses = search_neighbors(
            queries, self.references, self.sample_weight, self.n_neighbors, interior, KNOT_TAUS
        )
        return Hurdle(self.y[indices], masses)


class NeighborLearner:
    """Fits a `NeighborModel`, and predicts each training row without its own group."""

    def __init__(
        self,
        data: TrainingData,
        importances: Float64Array,
        thresholds: tuple[float, float],
        folds: Int64Array,
    ) -> None:
        """`folds` labels the first rows of `data`, which get held-out predictions.

        The distance depends more on a feature with a larger entry of `importances`, in [0, 1].
        """
        self._X, self._thresholds, self._folds = data.X, thresholds, folds
        self._held_out = Hurdle(np.zeros((len(folds), len(KNOT_TAUS))), np.zeros((len(folds), 2)))
        self._labels = get_group_indices(len(data), data.groups)
        rows = data.y[:MAX_REFERENCE_ROWS].argsort()
        transformer = FeatureTransformer.fit(data.X, data.sample_weight, log_transform=True)
        Z = transformer.transform(data.X[rows])
        variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(Z.T)))
        variances += VARIANCE_OFFSET * max(variances.mean(), 1e-9)
        whitening_matrix = directions * variances**-TUNING.metric_exponent @ directions.T
        whitening_matrix *= importances**TUNING.metric_exponent
        self._model = NeighborModel(
            transformer,
            whitening_matrix,
            np.column_stack([Z @ whitening_matrix, self._labels[rows]]).astype(np.float32),
            data.y[rows],
            data.sample_weight[rows].astype(np.float32),
            TUNING.n_neighbors,
        )

    def fit_fold(self, fold: int) -> None:
        rows = np.flatnonzero(self._folds == fold)
        hurdle = self._model.predict_hurdle(self._X[rows], self._thresholds, self._labels[rows])
        self._held_out.knots[rows], self._held_out.masses[rows] = hurdle

    def build_member(self) -> NeighborModel:
        return self._model

    def predict_held_out(self, rows: Int64Array, copy: int = 0) -> Hurdle:
        return self._held_out.select_rows(rows)


def compute_importances(base_learners: list[WeightedBaseLearner], X: Float64Array) -> Float64Array:
    """Return the mean change of the location when each feature is permuted, over the largest."""
    X = X[:IMPORTANCE_SAMPLE_SIZE]
    is_permuted = np.eye(X.shape[1] + 1, X.shape[1], dtype=bool)[:, None]  # the last copy is X
    copies = np.where(is_permuted, np.roll(X, 1, axis=0), X)
    locations = predict_location(base_learners, np.vstack(list(copies))).reshape(len(copies), -1)
    changes = np.abs(locations[:-1] - locations[-1]).mean(axis=1)
    return changes / changes.max() if changes.any() else np.ones(len(changes))
