"""The location model: a stacked ensemble of composite quantile networks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from hetreg.models.hetcqrnn.base_learners import (
    BaseLearner,
    BaseLearnerSpec,
    PilotEstimate,
    WeightedBaseLearner,
    cross_fit_base_learner,
    predict_location,
)
from hetreg.models.hetcqrnn.config import SUBSAMPLE_SIZE, TUNING, FitConfig
from hetreg.models.hetcqrnn.location_stack import (
    compute_out_of_fold_residuals,
    cross_fit_with_elimination,
    stack_base_learners,
)
from hetreg.models.hetcqrnn.regularization_path import CVSplit
from hetreg.models.hetcqrnn.scale_fit import fit_scale_model
from hetreg.models.hetcqrnn.stacking import (
    compute_pseudo_huber_losses,
)
from hetreg.models.hetcqrnn.thresholds import select_split_thresholds
from hetreg.models.hetcqrnn.transforms import (
    FeatureTransformer,
    Ramp,
    ShiftedLogTransform,
    build_linear_spline_basis,
    count_spline_segments,
)
from hetreg.models.validation import TrainingData
from hetreg.utils.typing import Float64Array

MAX_RAMPS = 100  # of a small network, which bounds its fit time


def fit_location(
    data: TrainingData, config: FitConfig, rng: np.random.Generator
) -> tuple[list[WeightedBaseLearner], CVSplit, PilotEstimate]:
    """Fit the location ensemble.

    Returns the base learners, the split, and the out-of-fold location and pilot scale of its
    validation rows. All base learners share the split, so the stacking inputs are all out of fold.
    """
    cv_split = CVSplit.assign_folds(data, config.n_folds, rng)
    validation_data = data.select_rows(cv_split.validation_indices)
    screening_spec = BaseLearnerSpec(
        FeatureTransformer.fit(data.X, data.sample_weight),
        ShiftedLogTransform(),
        _get_hidden_layer_sizes(config)[0][:1],
        TUNING.selection_penalty_path,
    )
    (screening_model,) = cross_fit_with_elimination(
        [screening_spec], [], data, cv_split, None, config, rng
    )
    pilot = _fit_pilot(screening_model, data, cv_split, config, rng)

    pilot_location, pilot_scale = (values[cv_split.validation_indices] for values in pilot)
    thresholds = select_split_thresholds(
        validation_data, pilot_location.clip(*config.thresholds), pilot_scale
    )
    residuals = compute_out_of_fold_residuals([screening_model], validation_data, config)
    best_step = (compute_pseudo_huber_losses(residuals) @ validation_data.sample_weight).argmin()
    specs = _generate_specs(screening_model, int(best_step), thresholds, data, config)
    candidates = cross_fit_with_elimination(
        specs, [screening_model], data, cv_split, pilot, config, rng
    )
    base_learners, location = stack_base_learners(
        candidates, validation_data, np.sqrt(pilot_scale), config
    )
    return base_learners, cv_split, PilotEstimate(location, pilot_scale)


def fit_small_location(
    data: TrainingData, config: FitConfig, rng: np.random.Generator
) -> list[WeightedBaseLearner]:
    """Stack a linear model, a spline model and one small network, for frequent refits."""
    cv_split = CVSplit.assign_folds(data, config.n_folds, rng)
    raw_transformer = FeatureTransformer.fit(data.X, data.sample_weight)

    def cross_fit(
        transformer: FeatureTransformer, hidden: tuple[int, ...], penalties: tuple[float, ...]
    ) -> BaseLearner:
        spec = BaseLearnerSpec(transformer, ShiftedLogTransform(), hidden, penalties, None, False)
        return cross_fit_base_learner(
            spec, data, cv_split, None, config, rng, range(cv_split.n_validation_folds)
        )

    penalties = TUNING.penalty_multipliers[::2]
    hidden = (max(config.hidden[0] // 2 // (max(config.constraints.terms) + 1), 2),)
    linear = cross_fit(replace(raw_transformer, extrapolates=True), (), penalties[-1:])
    network = cross_fit(raw_transformer, hidden, penalties)
    ramps = _build_relevant_spline_basis(data.X, np.ones(data.X.shape[1]))
    spline_transformer = replace(
        raw_transformer, ramps=ramps, ramp_height=TUNING.spline_basis_scale
    )
    candidates = [linear, network, cross_fit(spline_transformer, (), penalties[:1])]
    validation_data = data.select_rows(cv_split.validation_indices)
    return stack_base_learners(candidates, validation_data, 1.0, config)[0]


def _fit_pilot(
    screening_model: BaseLearner,
    data: TrainingData,
    cv_split: CVSplit,
    config: FitConfig,
    rng: np.random.Generator,
) -> PilotEstimate:
    """Return the location of `screening_model` and a relative scale, for every row of `data`."""
    validation_indices = cv_split.validation_indices
    validation_data = data.select_rows(validation_indices)
    is_training_only = cv_split.fold_indices >= cv_split.n_validation_folds
    location = np.empty(len(data))
    base_learners, location[validation_indices] = stack_base_learners(
        [screening_model], validation_data, 1.0, config
    )
    location[is_training_only] = predict_location(base_learners, data.X[is_training_only])
    scale_model, _, out_of_fold = fit_scale_model(
        validation_data, location[validation_indices], None, config, rng
    )
    scales = out_of_fold.scales
    if len(scales) != len(data):
        scales = scale_model.predict_scales(data.X, location)
    scale = np.sqrt(scales.prod(axis=1))
    return PilotEstimate(
        location, (scale / np.median(scale)).clip(min=1 / TUNING.max_influence_ratio)
    )


def _generate_specs(
    screening_model: BaseLearner,
    best_step: int,
    thresholds: tuple[Ramp, ...],
    data: TrainingData,
    config: FitConfig,
) -> Iterator[BaseLearnerSpec]:
    """Yield linear models and networks on raw, log-transformed and spline features."""
    relevance = screening_model.path.relevance[best_step]
    best_penalty = TUNING.selection_penalty_path[
        min(best_step, len(TUNING.selection_penalty_path) - 1)
    ]
    penalties = np.multiply(best_penalty, TUNING.penalty_multipliers)
    raw_transformer = replace(screening_model.feature_transformer, ramps=thresholds)
    raw_relevance = np.pad(relevance, [(0, 0), (0, len(thresholds))], constant_values=1)
    log_transformer = FeatureTransformer.fit(data.X, data.sample_weight, log_transform=True)
    identity = ShiftedLogTransform()
    # A nonlinear target transform would introduce interactions into an additive model.
    target_log = identity if any(config.constraints.terms) else ShiftedLogTransform.fit(data.y)
    spline_basis = _build_relevant_spline_basis(data.X, relevance.mean(axis=0))
    spline_transformer = replace(
        log_transformer, ramps=spline_basis, ramp_height=TUNING.spline_basis_scale
    )

    linear_penalties = tuple(
        p for p in TUNING.selection_penalty_path if p >= TUNING.selection_penalty_path[0]
    )
    # A threshold is a step, so its ramp must not continue.
    linear_transformer = replace(raw_transformer, extrapolates=not thresholds)
    yield BaseLearnerSpec(linear_transformer, identity, (), linear_penalties)
    if any(transform.skew_sign for transform in [target_log, *log_transformer.transformers]):
        yield BaseLearnerSpec(log_transformer, target_log, (), linear_penalties)
    # Under censoring, ridge would shrink the slope of a fully censored spline segment to zero.
    if len(data) <= SUBSAMPLE_SIZE and TUNING.ridge_penalty_path and not config.is_censored:
        yield BaseLearnerSpec(
            replace(spline_transformer, extrapolates=True),
            target_log,
            (),
            TUNING.ridge_penalty_path,
            update_relevance=False,
        )
    for hidden in _get_hidden_layer_sizes(config):
        yield BaseLearnerSpec(raw_transformer, identity, hidden, tuple(penalties), raw_relevance)
        yield BaseLearnerSpec(log_transformer, target_log, hidden, tuple(penalties), relevance)
        if spline_basis:
            yield BaseLearnerSpec(
                spline_transformer,
                target_log,
                hidden[-1:],
                tuple(penalties),
                relevance[:, spline_transformer.source_columns],
            )


def _get_hidden_layer_sizes(config: FitConfig) -> list[tuple[int, ...]]:
    """Return the layer sizes for each entry of `config.hidden`."""
    second_size = config.second_hidden
    if any(config.constraints.terms):  # sizes are per term, and a univariate term needs few units
        return [(-(-size // 4), *([second_size] if second_size else [])) for size in config.hidden]
    return [(size, second_size or max(2 * size // 3, 1)) for size in config.hidden]


def _build_relevant_spline_basis(X: Float64Array, relevance: Float64Array) -> tuple[Ramp, ...]:
    """Return the linear spline bases of the non-binary features with the highest `relevance`."""
    n_segments = count_spline_segments(len(X))
    bases = (
        build_linear_spline_basis(X, int(column), n_segments) for column in np.argsort(-relevance)
    )
    nonlinear_bases = (basis for basis in bases if len(basis) > 1)
    return tuple(chain(*islice(nonlinear_bases, MAX_RAMPS // n_segments)))
