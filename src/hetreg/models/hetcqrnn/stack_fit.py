"""Fit the members of the stack by successive halving, and calibrate their combination."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress, product
from typing import NamedTuple

import numpy as np

from hetreg.models.hetcqrnn.averaging import estimate_factor_from_pairs, rescale_distribution
from hetreg.models.hetcqrnn.base_learners import TargetTransformer
from hetreg.models.hetcqrnn.conditional import ConditionalDistribution, Hurdle
from hetreg.models.hetcqrnn.config import TUNING, FitConfig
from hetreg.models.hetcqrnn.location_scale import LocationScaleModel, fit_location_scale
from hetreg.models.hetcqrnn.member_weights import fit_member_weights
from hetreg.models.hetcqrnn.neighbors import MAX_FEATURES, NeighborLearner, compute_importances
from hetreg.models.hetcqrnn.quantile_stack import Member, QuantileStack, combine_hurdles
from hetreg.models.hetcqrnn.residuals import fit_residual_distribution
from hetreg.models.hetcqrnn.stacking import split_elimination_stages
from hetreg.models.hetcqrnn.transforms import (
    SUBSAMPLE_SIZE,
    FeatureTransformer,
    build_linear_spline_basis,
)
from hetreg.models.hetcqrnn.wide import (
    OverlappingFolds,
    WideLearner,
)
from hetreg.models.validation import TrainingData
from hetreg.stats.robust import estimate_robust_scale
from hetreg.utils.parallel import map_in_threads
from hetreg.utils.typing import Float64Array, Int64Array

MAX_WIDE_CELLS = 50_000_000  # rows × inputs of one network, which bounds the memory
MAX_SPLINE_INPUTS = 256


class _FittedLearner(NamedTuple):
    """The location-scale model, which is fitted before the others, with a learner's interface."""

    model: LocationScaleModel
    out_of_fold: Hurdle

    def fit_fold(self, fold: int) -> None:
        """Do nothing: every fold is fitted."""

    def build_member(self) -> LocationScaleModel:
        return self.model

    def predict_held_out(self, rows: Int64Array, copy: int = 0) -> Hurdle:
        return self.out_of_fold.select_rows(rows)


Learner = _FittedLearner | WideLearner | NeighborLearner


def fit_model(
    data: TrainingData, config: FitConfig, rng: np.random.Generator
) -> tuple[LocationScaleModel | QuantileStack, Int64Array, ConditionalDistribution]:
    """Return the model, the indices of its validation rows and their out-of-fold distribution."""
    baseline, indices, out_of_fold = fit_location_scale(data, config, rng)
    y, thresholds = data.y[indices], config.thresholds
    n_interior = ((thresholds[0] < y) & (y < thresholds[1])).sum()
    has_few_groups = data.groups is not None and len(np.unique(data.groups)) < TUNING.min_folds
    is_small = len(y) < TUNING.min_wide_samples or n_interior < TUNING.min_samples
    if config.is_constrained or has_few_groups or is_small or np.ptp(y) == 0:
        return baseline, indices, out_of_fold

    # The validation rows come first, so that they are kept if the wide networks get a subsample.
    max_rows = max(MAX_WIDE_CELLS // (data.X.shape[1] + MAX_SPLINE_INPUTS), len(indices))
    data = data.select_rows(np.append(indices, np.delete(np.arange(len(data)), indices))[:max_rows])
    folds = OverlappingFolds.assign_folds(data, rng)
    validation_folds = OverlappingFolds(*(labels[: len(indices)] for labels in folds))
    learners: list[Learner] = [
        _FittedLearner(baseline, out_of_fold.convert_to_hurdle(thresholds)),
        *_build_wide_learners(data, baseline, thresholds, folds, rng),
        *_build_neighbor_learners(data, baseline, thresholds, validation_folds.first),
    ]
    learners, weights = _eliminate_learners(learners, data, validation_folds.first, config)
    if len(learners) == 1 and isinstance(learners[0], _FittedLearner):
        return baseline, indices, out_of_fold
    stack, out_of_fold = _calibrate_stack(learners, weights, data, validation_folds, thresholds)
    return replace(stack, soft_bounds=baseline.scale_model.soft_bounds), indices, out_of_fold


def _build_wide_learners(
    data: TrainingData,
    baseline: LocationScaleModel,
    thresholds: tuple[float, float],
    folds: OverlappingFolds,
    rng: np.random.Generator,
) -> list[WideLearner]:
    transformer = baseline.scale_model.transformer
    transformed = transformer.transform(data.y)
    # The standard deviation keeps a rare large value within reach of the networks' outputs.
    scale = min(
        float(transformed.std()), TUNING.max_standardized_value * estimate_robust_scale(transformed)
    )
    target_transformer = TargetTransformer(transformer, float(np.median(transformed)), scale)
    return [
        WideLearner(data, feature_transformer, target_transformer, thresholds, folds, rng)
        for feature_transformer in _generate_feature_transformers(data)
    ]


def _build_neighbor_learners(
    data: TrainingData,
    baseline: LocationScaleModel,
    thresholds: tuple[float, float],
    folds: Int64Array,
) -> list[NeighborLearner]:
    if data.X.shape[1] > MAX_FEATURES:  # in many dimensions, no row is near
        return []
    importances = compute_importances(baseline.base_learners, data.X)
    return [NeighborLearner(data, importances, thresholds, folds)]


def _eliminate_learners(
    learners: list[Learner], data: TrainingData, folds: Int64Array, config: FitConfig
) -> tuple[list[Learner], Float64Array]:
    """Return the learners with a positive weight, and those weights.

    `folds` labels the first rows of `data`. A learner without weight on the first folds is not
    trained on the others. The first learner costs nothing more, so it stays until the end.
    """
    for stage in split_elimination_stages(TUNING.min_folds):
        tasks = product(learners, stage)
        map_in_threads(lambda task: task[0].fit_fold(task[1]), tasks, config.n_jobs)
        rows = np.flatnonzero(folds <= stage[-1])[:SUBSAMPLE_SIZE]
        weights = fit_member_weights(
            [learner.predict_held_out(rows) for learner in learners],
            data.select_rows(rows),
            config.thresholds,
            2 * TUNING.log_prior_odds * np.mean(folds <= stage[-1]),
        )
        is_used = weights.max(axis=0) >= TUNING.elimination_weight
        is_used[0] |= stage[-1] < TUNING.min_folds - 1
        learners, weights = list(compress(learners, is_used)), weights[:, is_used]
        if len(learners) == 1 and is_used[0]:
            break
    return learners, weights / weights.sum(axis=1, keepdims=True)


def _calibrate_stack(
    learners: list[Learner],
    weights: Float64Array,
    data: TrainingData,
    folds: OverlappingFolds,
    thresholds: tuple[float, float],
) -> tuple[QuantileStack, ConditionalDistribution]:
    """Return the stack, and its out-of-fold distribution at the rows that `folds` labels."""

    def predict_stack(rows: Int64Array, copy: int) -> Hurdle:
        return combine_hurdles([each.predict_held_out(rows, copy) for each in learners], weights)

    members: list[Member] = [learner.build_member() for learner in learners]
    rows = np.arange(len(folds.first))
    stacked, y = predict_stack(rows, 0), data.y[rows]
    is_interior = (thresholds[0] < y) & (y < thresholds[1])
    n_stacked_models = sum(
        weight * len(member.base_learners) if isinstance(member, LocationScaleModel) else 1
        for member, weight in zip(members, weights[0], strict=True)
    )
    fold_residuals = fit_residual_distribution(
        stacked.compute_scores(y)[is_interior],
        data.sample_weight[rows[is_interior]],
        n_stacked_models,
    )
    paired = rows[is_interior & (folds.second >= 0)]
    factor = estimate_factor_from_pairs(
        stacked.select_rows(paired), predict_stack(paired, 1), y[paired]
    )
    return (
        QuantileStack(members, weights, thresholds, rescale_distribution(fold_residuals, factor)),
        ConditionalDistribution.from_hurdle(stacked, fold_residuals, thresholds),
    )


def _generate_feature_transformers(data: TrainingData) -> Iterator[FeatureTransformer]:
    """Yield the raw features, for smooth functions, and log and spline features, for rough ones."""
    yield FeatureTransformer.fit(data.X, data.sample_weight)
    columns = [i for i, values in enumerate(data.X[:SUBSAMPLE_SIZE].T) if len(set(values)) > 2]
    n_segments = min(TUNING.max_terms, MAX_SPLINE_INPUTS // max(len(columns), 1))
    bases = (build_linear_spline_basis(data.X, column, n_segments) for column in columns)
    if n_segments > 1 and columns:
        transformer = FeatureTransformer.fit(data.X, data.sample_weight, log_transform=True)
        yield replace(
            transformer, ramps=tuple(chain(*bases)), ramp_height=TUNING.spline_basis_scale
        )
