"""Fit the lower and upper scales to the out-of-fold residuals of the location model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hetreg.calibration.residuals import reweight_censored_residuals
from hetreg.engine.network.layout import ParameterLayout
from hetreg.models.hetcqrnn.change_points import detect_change_points
from hetreg.models.hetcqrnn.config import CONSTANT_SCALE_PENALTY, TUNING, FitConfig
from hetreg.models.hetcqrnn.ensemble import NetworkEnsemble
from hetreg.models.hetcqrnn.leverage import Leverage
from hetreg.models.hetcqrnn.path_solver import PathConfig, PathTargets
from hetreg.models.hetcqrnn.regularization_path import (
    CVSplit,
    PathData,
    RegularizationPath,
    cross_fit_regularization_path,
)
from hetreg.models.hetcqrnn.scale import (
    ScaleModel,
    compute_log_scales,
    rescale_residuals,
    standardize_residuals,
)
from hetreg.models.hetcqrnn.scale_features import select_scale_features
from hetreg.models.hetcqrnn.stacking import (
    average_by_posterior,
    compute_simplicity_odds,
    convert_check_losses,
)
from hetreg.models.hetcqrnn.transforms import (
    SUBSAMPLE_SIZE,
    FeatureTransformer,
    Ramp,
    ShiftedLogTransform,
)
from hetreg.models.networks.architecture import ShapeConstraints, build_network_spec
from hetreg.models.networks.heads import ScaleHead
from hetreg.models.validation import TrainingData
from hetreg.stats.quantiles import (
    compute_check_loss,
    compute_weighted_quantiles,
    get_composite_taus,
)
from hetreg.stats.robust import estimate_robust_scale
from hetreg.utils.typing import Float64Array, Int64Array

EXCLUDED_FEATURE_RELEVANCE = 1e-4
EXCLUDED_SAMPLE_WEIGHT = 1e-9  # not 0, so that no fold can be empty


class OutOfFoldResiduals(NamedTuple):
    """Standardized `residuals` that are out of fold for both the location and the scale.

    `scales` has shape (n_validation_samples, 2). `residuals` and their `sample_weight` are
    reweighted for censoring, so they need not align with it.
    """

    scales: Float64Array
    residuals: Float64Array
    sample_weight: Float64Array


def fit_scale_model(
    data: TrainingData,
    location: Float64Array,
    pilot_scale: Float64Array | None,
    config: FitConfig,
    rng: np.random.Generator,
) -> tuple[ScaleModel, Int64Array, OutOfFoldResiduals]:
    """Fit the scale model, given the out-of-fold `location` of each row of `data`.

    Returns the model, the indices of its validation rows and their residuals.
    If `pilot_scale` is None, fit the smaller model that provides the pilot scale.
    """
    is_censored = (data.y <= config.thresholds[0]) | (data.y >= config.thresholds[1])
    is_informative = ~is_censored if not is_censored.all() else is_censored
    transformer = ShiftedLogTransform()
    if pilot_scale is not None and not any(config.constraints.terms):
        # This removes the dependence of the scale on the location, and preserves monotonicity.
        transformer = ShiftedLogTransform.fit_variance_stabilizer(
            data.y[is_informative], location[is_informative]
        )
    transformed_location = transformer.transform(location)
    residuals = transformer.transform(data.y) - transformed_location
    bounds = transformer.transform(np.array(config.thresholds))[:, None] - transformed_location
    reweighted = reweight_censored_residuals(residuals, data.sample_weight, *bounds)
    shift = float(compute_weighted_quantiles(*reweighted, 0.5))
    base_scale = estimate_robust_scale(np.append(residuals[is_informative], shift))
    residuals, bounds = (residuals - shift) / base_scale, (bounds - shift) / base_scale

    inputs, constraints = _append_location(data.X, location, config.constraints)
    feature_transformer = FeatureTransformer.fit(inputs, data.sample_weight, log_transform=True)
    # The pilot model is a smaller version of the final one.
    stride = 2 if pilot_scale is None else 1
    penalties = (*TUNING.scale_penalty_path[stride - 1 :: stride], CONSTANT_SCALE_PENALTY)
    noise_scale = np.ones(len(data))
    spline_basis: tuple[Ramp, ...] = ()
    leverage, inflation = None, np.ones(len(data))
    if pilot_scale is not None:
        # Leverage is negligible for large n_samples, and is neither monotone nor additive.
        if len(data) <= SUBSAMPLE_SIZE and not any(constraints.terms + constraints.directions):
            leverage, inflation = Leverage.fit(feature_transformer, inputs, data.sample_weight)
            residuals, bounds = residuals / inflation, bounds / inflation
        pilot_scale = pilot_scale * transformer.compute_derivative(location)
        change_points = detect_change_points(data, np.sqrt(np.abs(residuals) / pilot_scale))
        feature_transformer = replace(feature_transformer, ramps=change_points)
        noise_scale = np.sqrt(pilot_scale / np.median(pilot_scale))
        if data.groups is None:  # the test assumes independent samples
            spline_basis = select_scale_features(inputs, residuals)
    # A few gross residuals could be an outer quantile. They count in the distribution, not here.
    is_inlier = np.abs(residuals) < TUNING.max_standardized_value * np.maximum(noise_scale**2, 1)
    fit_weight = data.sample_weight * np.where(is_inlier, 1, EXCLUDED_SAMPLE_WEIGHT)
    # Squaring moves the levels toward the tails, where a quantile says most about the scale.
    lower_taus = get_composite_taus(-(-config.n_quantiles // 2)) ** 2 / 2
    taus = np.append(lower_taus, 1 - lower_taus[::-1])
    cv_split = CVSplit.assign_folds(
        data, max(min(config.n_folds, TUNING.min_folds) // stride, 3), rng
    )
    head = ScaleHead(tuple(taus.tolist()))

    def cross_fit(
        features: FeatureTransformer,
        hidden: tuple[int, ...],
        penalties: tuple[float, ...],
        relevance: Float64Array,
    ) -> _ScaleLearner:
        spec = build_network_spec(head, features.expand_constraints(constraints), hidden)
        targets = PathTargets(residuals, fit_weight, noise_scale, *bounds)
        path = cross_fit_regularization_path(
            spec,
            PathData(inputs, features, targets, cv_split),
            PathConfig(
                penalties,
                TUNING.quantile_smoothing,
                skip_decay=1.0,
                output_decay=(1, TUNING.asymmetry_decay, TUNING.asymmetry_decay),
            ),
            rng,
            config.n_jobs,
            range(cv_split.n_validation_folds),
            np.tile(relevance, (cv_split.n_validation_folds, 1)),
        )
        return _ScaleLearner(features, spec.layout, path)

    learners = []
    if spline_basis:  # a linear model of only the features that have a spline or a change point
        ramps = feature_transformer.ramps + spline_basis
        spline_transformer = replace(feature_transformer, ramps=ramps)
        is_selected = np.isin(spline_transformer.source_columns, [ramp.column for ramp in ramps])
        relevance = np.where(is_selected, 1, EXCLUDED_FEATURE_RELEVANCE)
        learners.append(cross_fit(spline_transformer, (), (1.0,), relevance))
    n_units = 2 * config.hidden[0] // (3 * stride)
    hidden = (max(n_units // (max(constraints.terms) + 1), 2),)
    relevance = np.ones(len(feature_transformer.source_columns))
    learners.append(cross_fit(feature_transformer, hidden, penalties, relevance))

    indices = cv_split.validation_indices
    validation_set = _ScaleValidationSet(
        replace(data, y=residuals).select_rows(indices), bounds[:, indices], noise_scale[indices]
    )
    outputs = np.concatenate([learner.path.outputs for learner in learners])
    max_log_ratio = 2 * np.log(TUNING.max_standardized_value)
    step_log_scales = compute_log_scales(outputs).clip(-max_log_ratio, max_log_ratio)
    inlier_data = replace(validation_set.data, sample_weight=fit_weight[indices])
    step_weights = validation_set._replace(data=inlier_data).compute_step_weights(
        step_log_scales, taus
    )
    log_scales = np.tensordot(step_weights, step_log_scales, 1)
    spline_ensemble = None
    if spline_basis and step_weights[0]:
        spline_ensemble = learners[0].combine_steps(step_weights[:1])
    model = ScaleModel(
        ensemble=learners[-1].combine_steps(step_weights[-len(penalties) :]),
        transformer=transformer,
        shift=shift,
        base_scale=base_scale,
        min_log_scale=log_scales.min(axis=0),
        max_log_scale=log_scales.max(axis=0),
        spline_ensemble=spline_ensemble,
        leverage=leverage,
    )
    out_of_fold = validation_set.standardize_residuals(log_scales)
    scales = base_scale * inflation[indices, None] * out_of_fold.scales
    return model, indices, out_of_fold._replace(scales=scales)


class _ScaleLearner(NamedTuple):
    """A cross-fitted model of the log scales, with the networks of every step of its path."""

    feature_transformer: FeatureTransformer
    layout: ParameterLayout
    path: RegularizationPath

    def combine_steps(self, step_weights: Float64Array) -> NetworkEnsemble:
        return NetworkEnsemble.from_regularization_path(
            self.feature_transformer, self.layout, self.path.weights, step_weights
        )


class _ScaleValidationSet(NamedTuple):
    """`data.y` holds the location residuals, and `bounds` their lower and upper limits."""

    data: TrainingData
    bounds: Float64Array
    noise_scale: Float64Array

    def standardize_residuals(self, log_scales: Float64Array) -> OutOfFoldResiduals:
        scales = np.exp(log_scales)
        z, *bounds = (standardize_residuals(v, scales) for v in (self.data.y, *self.bounds))
        reweighted = reweight_censored_residuals(z, self.data.sample_weight, *bounds)
        return OutOfFoldResiduals(scales, *reweighted)

    def compute_losses(self, log_scales: Float64Array, taus: Float64Array) -> Float64Array:
        """Return each sample's mean check loss for the quantiles that `log_scales` implies."""
        scales, z, sample_weight = self.standardize_residuals(log_scales)
        quantiles = rescale_residuals(compute_weighted_quantiles(z, sample_weight, taus), scales)
        errors = self.data.y[:, None] - quantiles.clip(*self.bounds[..., None])
        return compute_check_loss(errors, taus).mean(axis=1) / self.noise_scale

    def compute_step_weights(
        self, step_log_scales: Float64Array, taus: Float64Array
    ) -> Float64Array:
        """Return each step's approximate posterior probability. The last is the constant scale."""
        data = self.data
        losses = np.array([self.compute_losses(log_scales, taus) for log_scales in step_log_scales])
        candidates = np.eye(len(losses))
        log_priors = candidates[-1] * compute_simplicity_odds(data.y, data.sample_weight)
        return average_by_posterior(
            candidates, convert_check_losses(losses, data), log_priors, data
        )


def _append_location(
    X: Float64Array, location: Float64Array, constraints: ShapeConstraints
) -> tuple[Float64Array, ShapeConstraints]:
    """Append `location` as a feature, except in an additive model, where it adds interactions."""
    if any(constraints.terms):
        return X, constraints
    direction = int(any(constraints.directions))
    extended = ShapeConstraints((*constraints.directions, direction), (*constraints.terms, 0))
    return np.column_stack([X, location]), extended
