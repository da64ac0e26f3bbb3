"""The location-scale model: one residual distribution, shifted and scaled by small networks."""

from dataclasses import dataclass, replace

import numpy as np

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.models.hetcqrnn.averaging import estimate_factor_from_disagreement, rescale_distribution
from hetreg.models.hetcqrnn.base_learners import WeightedBaseLearner, predict_location
from hetreg.models.hetcqrnn.conditional import ConditionalDistribution, Hurdle
from hetreg.models.hetcqrnn.config import FitConfig
from hetreg.models.hetcqrnn.location import fit_location
from hetreg.models.hetcqrnn.residuals import fit_residual_distribution
from hetreg.models.hetcqrnn.scale import ScaleModel
from hetreg.models.hetcqrnn.scale_fit import fit_scale_model
from hetreg.models.validation import TrainingData
from hetreg.utils.typing import Float64Array, Int64Array

DISAGREEMENT_SAMPLE_SIZE = 1000


@dataclass(frozen=True)
class LocationScaleModel:
    """`base_learners` give the location, and `scale_model` the scales on its two sides."""

    base_learners: list[WeightedBaseLearner]
    scale_model: ScaleModel
    residual_distribution: ResidualDistribution

    def predict_distribution(self, X: Float64Array) -> ConditionalDistribution:
        location = predict_location(self.base_learners, X)
        return self.build_distribution(location, self.scale_model.predict_scales(X, location))

    def predict_hurdle(self, X: Float64Array, thresholds: tuple[float, float]) -> Hurdle:
        return self.predict_distribution(X).convert_to_hurdle(thresholds)

    def build_distribution(
        self, location: Float64Array, scales: Float64Array
    ) -> ConditionalDistribution:
        transform = self.scale_model.build_inverse_transform(location, scales)
        return ConditionalDistribution(transform, self.residual_distribution)


def fit_location_scale(
    data: TrainingData, config: FitConfig, rng: np.random.Generator
) -> tuple[LocationScaleModel, Int64Array, ConditionalDistribution]:
    """Return the model, the indices of its validation rows and their out-of-fold distribution."""
    base_learners, cv_split, pilot = fit_location(data, config, rng)
    indices = cv_split.validation_indices
    validation_data = data.select_rows(indices)
    scale_model, scale_indices, out_of_fold = fit_scale_model(
        validation_data, pilot.location, pilot.scale, config, rng
    )
    # With `groups`, a single group can produce a spurious bound.
    if data.groups is None and not any(config.constraints.terms):
        y_range = np.array([data.y.min(), data.y.max()])
        scale_model = scale_model.fit_soft_bounds(
            y_range, validation_data.X, pilot.location, out_of_fold.residuals
        )
    residual_distribution = fit_residual_distribution(
        out_of_fold.residuals,
        out_of_fold.sample_weight,
        n_stacked_models=len(base_learners),
        is_censored=config.is_censored,
    )
    model = LocationScaleModel(base_learners, scale_model, residual_distribution)
    distribution = model.build_distribution(pilot.location[scale_indices], out_of_fold.scales)
    # Bagged networks are averaged out of fold too, and a censored residual has no known size.
    if config.n_bags is None and not config.is_censored:
        rows = scale_indices[:DISAGREEMENT_SAMPLE_SIZE]
        factor = estimate_factor_from_disagreement(
            base_learners,
            validation_data.X[rows],
            cv_split.fold_indices[indices[rows]],
            cv_split.n_validation_folds,
            (validation_data.y - pilot.location)[rows],
            distribution.convert_to_hurdle(config.thresholds).compute_scales()[: len(rows)],
        )
        model = replace(
            model, residual_distribution=rescale_distribution(residual_distribution, factor)
        )
    return model, indices[scale_indices], distribution
