"""Base learners: one architecture and one data transform, cross-fitted along a penalty path."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hetreg.engine.network.layout import ParameterLayout
from hetreg.models.hetcqrnn.config import TUNING, FitConfig
from hetreg.models.hetcqrnn.ensemble import NetworkEnsemble
from hetreg.models.hetcqrnn.path_solver import PathConfig, PathTargets
from hetreg.models.hetcqrnn.regularization_path import (
    CVSplit,
    PathData,
    RegularizationPath,
    cross_fit_regularization_path,
)
from hetreg.models.hetcqrnn.transforms import FeatureTransformer, ShiftedLogTransform
from hetreg.models.networks.architecture import build_network_spec
from hetreg.models.networks.heads import LocationHead
from hetreg.models.validation import TrainingData
from hetreg.stats.quantiles import get_composite_taus
from hetreg.stats.robust import estimate_robust_scale
from hetreg.utils.typing import Float64Array

LOCATION_HEAD = LocationHead(tuple(get_composite_taus(5).tolist()))


class PilotEstimate(NamedTuple):
    """The out-of-fold location and an approximate relative scale, each of shape (n_samples,)."""

    location: Float64Array
    scale: Float64Array


class TargetTransformer(NamedTuple):
    """Maps the target y to the network output f, where transformer(y) = offset + scale · f."""

    transformer: ShiftedLogTransform
    offset: float
    scale: float

    def transform(self, y: Float64Array) -> Float64Array:
        return (self.transformer.transform(y) - self.offset) / self.scale

    def inverse_transform(self, outputs: Float64Array) -> Float64Array:
        """Return the target values for `outputs` of shape (..., n_outputs), using output 0."""
        return self.transformer.inverse_transform(self.offset + self.scale * outputs[..., 0])


class BaseLearnerSpec(NamedTuple):
    """The definition of a base learner. `initial_relevance` has shape (n_folds, n_inputs)."""

    feature_transformer: FeatureTransformer
    target_transform: ShiftedLogTransform
    hidden: tuple[int, ...]
    penalties: tuple[float, ...]
    initial_relevance: Float64Array | None = None
    update_relevance: bool = True
    max_steps: int | None = None


@dataclass(frozen=True)
class WeightedBaseLearner:
    """A fitted base learner and its stacking weight."""

    ensemble: NetworkEnsemble
    target_transformer: TargetTransformer
    weight: float

    def predict(self, X: Float64Array) -> Float64Array:
        """Return the unweighted location, of shape (n_samples,)."""
        return self.target_transformer.inverse_transform(self.ensemble.predict_outputs(X))


class BaseLearner(NamedTuple):
    """A cross-fitted base learner, with the networks of every step of its path."""

    feature_transformer: FeatureTransformer
    target_transformer: TargetTransformer
    layout: ParameterLayout
    path: RegularizationPath

    def predict_out_of_fold(self) -> Float64Array:
        """Return the out-of-fold locations, of shape (n_steps, n_validation_samples)."""
        return self.target_transformer.inverse_transform(self.path.outputs)

    def combine_steps(self, step_weights: Float64Array) -> tuple[WeightedBaseLearner, Float64Array]:
        """Return the weighted average of the steps, and its weighted out-of-fold predictions."""
        weight = float(step_weights.sum())
        normalized_weights = step_weights / weight
        ensemble = NetworkEnsemble.from_regularization_path(
            self.feature_transformer, self.layout, self.path.weights, normalized_weights
        )
        outputs = np.tensordot(normalized_weights, self.path.outputs, 1)
        predictions = self.target_transformer.inverse_transform(outputs)
        return WeightedBaseLearner(ensemble, self.target_transformer, weight), weight * predictions


def predict_location(base_learners: list[WeightedBaseLearner], X: Float64Array) -> Float64Array:
    """Return the weighted sum of the predictions of `base_learners`."""
    return np.sum([learner.weight * learner.predict(X) for learner in base_learners], axis=0)


def cross_fit_base_learner(
    spec: BaseLearnerSpec,
    data: TrainingData,
    cv_split: CVSplit,
    pilot: PilotEstimate | None,
    config: FitConfig,
    rng: np.random.Generator,
    folds: Iterable[int],
) -> BaseLearner:
    """Fit `spec` in each of `folds`, weighting the samples by the scale of `pilot`, if any."""
    transformed = spec.target_transform.transform(data.y)
    target_transformer = TargetTransformer(
        spec.target_transform, float(np.median(transformed)), estimate_robust_scale(transformed)
    )
    y = target_transformer.transform(data.y)
    lower, upper = target_transformer.transform(np.array(config.thresholds))
    noise_scale = np.full(len(y), TUNING.default_noise_scale)
    if pilot is not None and (is_uncensored := (lower < y) & (y < upper)).any():
        derivative = spec.target_transform.compute_derivative(pilot.location)
        noise_scale = pilot.scale * derivative
        residuals = (y - target_transformer.transform(pilot.location)) / noise_scale
        noise_scale *= estimate_robust_scale(residuals[is_uncensored])

    penalties = spec.penalties
    if config.penalties is not None:
        penalties = tuple(
            penalty * data.total_weight / TUNING.default_noise_scale for penalty in config.penalties
        )
    n_bags = config.n_bags if pilot is not None and spec.hidden else None
    path_config = PathConfig(
        penalties[: spec.max_steps],
        TUNING.quantile_smoothing if config.is_censored else TUNING.location_smoothing,
        bootstrap=n_bags is not None,
        update_relevance=spec.update_relevance,
    )
    constraints = spec.feature_transformer.expand_constraints(config.constraints)
    network_spec = build_network_spec(LOCATION_HEAD, constraints, spec.hidden)
    targets = PathTargets(y, data.sample_weight, noise_scale, lower, upper)
    path_data = PathData(data.X, spec.feature_transformer, targets, cv_split)
    bag_paths = [
        cross_fit_regularization_path(
            network_spec, path_data, path_config, rng, config.n_jobs, folds, spec.initial_relevance
        )
        for _ in range(n_bags or 1)
    ]
    weights, relevance, outputs = zip(*bag_paths, strict=True)
    path = RegularizationPath(
        np.concatenate(weights, axis=1), relevance[0], np.mean(outputs, axis=0)
    )
    return BaseLearner(spec.feature_transformer, target_transformer, network_spec.layout, path)
