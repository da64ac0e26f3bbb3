"""The fitted stack: a convex combination of members, and its calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.models.hetcqrnn.bounds import SoftBounds
from hetreg.models.hetcqrnn.conditional import ConditionalDistribution, Hurdle
from hetreg.models.hetcqrnn.location_scale import LocationScaleModel
from hetreg.models.hetcqrnn.neighbors import NeighborModel
from hetreg.models.hetcqrnn.transforms import iterate_batches
from hetreg.models.hetcqrnn.wide import (
    WideEnsemble,
)
from hetreg.utils.typing import Float64Array

Member = LocationScaleModel | WideEnsemble | NeighborModel


@dataclass(frozen=True)
class QuantileStack:
    """A convex combination of the members' knots, and another of their point masses.

    `weights` has a row for each. `residual_distribution` is that of the out-of-fold normal scores,
    so it corrects any miscalibration that all rows share. `soft_bounds` are those that the
    location-scale model detected.
    """

    members: list[Member]
    weights: Float64Array
    thresholds: tuple[float, float]
    residual_distribution: ResidualDistribution
    soft_bounds: SoftBounds | None = None

    def predict_distribution(self, X: Float64Array) -> ConditionalDistribution:
        batches = [
            combine_hurdles(
                [m.predict_hurdle(batch, self.thresholds) for m in self.members], self.weights
            )
            for batch in iterate_batches(X)
        ]
        hurdle = Hurdle(*map(np.concatenate, zip(*batches, strict=True)))
        distribution = ConditionalDistribution.from_hurdle(
            hurdle, self.residual_distribution, self.thresholds
        )
        if (bounds := self.soft_bounds) is None:
            return distribution
        return distribution._replace(
            transform=lambda z: bounds.clip_quantiles(distribution.transform(z), hurdle.median)
        )


def describe_model(model: LocationScaleModel | QuantileStack) -> dict[str, str]:
    """Return the lines of a summary about the members and their target transform."""
    members = (
        zip(model.members, model.weights[0], strict=True)
        if isinstance(model, QuantileStack)
        else [(model, 1.0)]
    )
    descriptions, lines = [], {}
    for member, weight in members:
        if isinstance(member, NeighborModel):
            descriptions.append(f"{weight:.0%} nearest neighbors")
            lines["Stored training rows"] = f"{len(member.y):,}, for the nearest neighbors"
            continue
        if isinstance(member, LocationScaleModel):
            name, transformer = "location-scale model", member.scale_model.transformer
        else:
            inputs = "spline" if member.feature_transformer.ramps else "raw"
            name = f"wide network on {inputs} features"
            transformer = member.target_transformer.transformer
        descriptions.append(f"{weight:.0%} {name}")
        lines["Target transform"] = "shifted logarithm" if transformer.skew_sign else "none"
    return {"Ensemble": ", ".join(descriptions), **lines}


def combine_hurdles(hurdles: Sequence[Hurdle], weights: Float64Array) -> Hurdle:
    knots, masses = zip(*hurdles, strict=True)
    return Hurdle(*map(partial(np.einsum, "m,mij->ij"), weights, (knots, masses)))
