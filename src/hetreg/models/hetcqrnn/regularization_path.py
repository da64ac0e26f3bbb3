"""Cross-fit a network along a regularization path."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hetreg.calibration.folds import assign_folds
from hetreg.models.hetcqrnn.config import TUNING
from hetreg.models.hetcqrnn.input_screening import fit_screened_path
from hetreg.models.hetcqrnn.path_solver import PathConfig, PathTargets
from hetreg.models.hetcqrnn.transforms import FeatureTransformer, iterate_batches
from hetreg.models.networks.architecture import NetworkSpec
from hetreg.models.validation import TrainingData
from hetreg.utils.parallel import map_in_threads
from hetreg.utils.typing import Float64Array, Int64Array

CROSS_FIT_SAMPLE_BUDGET = 75_000  # on n_samples · n_validation_folds


@dataclass(frozen=True)
class CVSplit:
    """The fold of each sample. Only the first `n_validation_folds` folds are held out."""

    fold_indices: Int64Array
    n_validation_folds: int

    @classmethod
    def assign_folds(cls, data: TrainingData, n_folds: int, rng: np.random.Generator) -> Self:
        """Split `data` at random into at most `n_folds` folds.

        The more samples, the less a model gains from a small fold, so the fewer folds there are.
        If that still exceeds the budget, only two of `n_folds` folds are held out.
        """
        n_validation_folds = 2
        if len(data) * TUNING.min_folds <= CROSS_FIT_SAMPLE_BUDGET:
            n_affordable = max(TUNING.fold_sample_budget // len(data), TUNING.min_folds)
            n_folds = n_validation_folds = min(n_affordable, n_folds)
        fold_indices = assign_folds(len(data), n_folds, rng, data.groups)
        return cls(fold_indices, min(int(fold_indices.max()) + 1, n_validation_folds))

    @cached_property
    def validation_indices(self) -> Int64Array:
        """The indices of the samples that get an out-of-fold prediction."""
        return np.flatnonzero(self.fold_indices < self.n_validation_folds)


class PathData(NamedTuple):
    """The rows of all folds. `feature_transformer` maps `X` to the network inputs."""

    X: Float64Array
    feature_transformer: FeatureTransformer
    targets: PathTargets
    cv_split: CVSplit


class RegularizationPath(NamedTuple):
    """The fits at each step of a path."""

    weights: Float64Array  # (n_steps, n_folds, n_parameters)
    relevance: Float64Array  # (n_steps, n_folds, n_inputs)
    outputs: Float64Array  # out of fold: (n_steps, n_validation_samples, n_outputs)

    def append_folds(self, other: "RegularizationPath") -> "RegularizationPath":
        """Add the folds of `other`, and drop the steps that it lacks."""
        weights, relevance, outputs = (values[: len(other.outputs)] for values in self)
        return RegularizationPath(
            np.hstack([weights, other.weights]),
            np.hstack([relevance, other.relevance]),
            outputs + other.outputs,
        )


def cross_fit_regularization_path(
    spec: NetworkSpec,
    data: PathData,
    config: PathConfig,
    rng: np.random.Generator,
    n_jobs: int | None,
    folds: Iterable[int],
    initial_relevance: Float64Array | None = None,
) -> RegularizationPath:
    """Fit the path once for each of `folds`, without its samples. Other folds' outputs are 0."""
    X, transformer, all_targets, cv_split = data
    layout, n_folds = spec.layout, cv_split.n_validation_folds
    if initial_relevance is None:
        initial_relevance = np.ones((n_folds, layout.n_inputs))
    fold_rngs = rng.spawn(n_folds)
    validation_folds = cv_split.fold_indices[cv_split.validation_indices]
    outputs = np.zeros((len(config.penalties), len(validation_folds), layout.n_outputs))

    def fit_fold(fold: int) -> tuple[Float64Array, Float64Array]:
        rows, rng = np.flatnonzero(cv_split.fold_indices != fold), fold_rngs[fold]
        targets = PathTargets(*(np.broadcast_to(values, len(X))[rows] for values in all_targets))
        if config.bootstrap:
            targets.sample_weight[:] *= rng.exponential(size=len(rows))
        blocks = transformer.transform_to_blocks(X, rows)
        weights, relevance = fit_screened_path(
            spec, blocks, targets, config, initial_relevance[fold], rng, X.shape[1]
        )
        for indices in iterate_batches(np.flatnonzero(validation_folds == fold)):
            Z = transformer.transform(X[cv_split.validation_indices[indices]])
            outputs[:, indices] = [layout.predict_outputs(step, Z) for step in weights]
        return weights, relevance

    weights, relevance = zip(*map_in_threads(fit_fold, folds, n_jobs), strict=True)
    has_constrained_weights = not spec.free[: len(spec.active_mask)].all()
    # Rounding errors of float32 would break the exact monotonicity and additivity of predictions.
    dtype = np.float64 if has_constrained_weights else np.float32
    return RegularizationPath(
        np.stack(weights, axis=1, dtype=dtype), np.stack(relevance, axis=1), outputs
    )
