"""The fitted scale model, which maps between targets and standardized residuals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hetreg.models.hetcqrnn.bounds import SoftBounds
from hetreg.models.hetcqrnn.ensemble import NetworkEnsemble
from hetreg.models.hetcqrnn.leverage import Leverage
from hetreg.models.hetcqrnn.transforms import SUBSAMPLE_SIZE, ShiftedLogTransform
from hetreg.utils.typing import Float64Array


@dataclass(frozen=True)
class ScaleModel:
    """transformer(y) = transformer(location) + shift + s·z, with s = s₋ if z < 0 and else s₊.

    log(s / `base_scale`) is the sum of the outputs of `ensemble` and `spline_ensemble`, clipped to
    [`min_log_scale`, `max_log_scale`]. `leverage` then inflates s.
    """

    ensemble: NetworkEnsemble
    transformer: ShiftedLogTransform
    shift: float
    base_scale: float
    min_log_scale: Float64Array
    max_log_scale: Float64Array
    spline_ensemble: NetworkEnsemble | None = None
    leverage: Leverage | None = None
    soft_bounds: SoftBounds | None = None

    def predict_scales(self, X: Float64Array, location: Float64Array) -> Float64Array:
        """Return (s₋, s₊), of shape (n_samples, 2)."""
        n_inputs = len(self.ensemble.feature_transformer.transformers)
        inputs = np.column_stack([X, location])[:, :n_inputs]  # additive models omit the location
        ensembles = filter(None, [self.ensemble, self.spline_ensemble])
        log_scales = np.sum(
            [compute_log_scales(ensemble.predict_outputs(inputs)) for ensemble in ensembles], axis=0
        )
        scales = self.base_scale * np.exp(log_scales.clip(self.min_log_scale, self.max_log_scale))
        if self.leverage:
            return scales * self.leverage.compute_inflation_factor(inputs)[:, None]
        return scales

    def compute_residuals(
        self, X: Float64Array, location: Float64Array, y: Float64Array
    ) -> Float64Array:
        """Return the standardized residuals z of `y`."""
        transform = self.transformer.transform
        residuals = transform(y) - transform(location) - self.shift
        return standardize_residuals(residuals, self.predict_scales(X, location))

    def build_inverse_transform(
        self, location: Float64Array, scales: Float64Array
    ) -> Callable[[Float64Array], Float64Array]:
        """Return the function from z, broadcastable with shape (n_samples, 1), to targets."""
        median = self.transformer.transform(location)[:, None] + self.shift

        def inverse_transform(z: Float64Array) -> Float64Array:
            y = self.transformer.inverse_transform(median + rescale_residuals(z, scales))
            return self.soft_bounds.clip_quantiles(y, location) if self.soft_bounds else y

        return inverse_transform

    def fit_soft_bounds(
        self, y_range: Float64Array, X: Float64Array, location: Float64Array, z: Float64Array
    ) -> Self:
        """Return a copy with soft bounds at `y_range`, if residuals `z` imply many exceedances."""
        bound_residuals = self.compute_residuals(
            X[:SUBSAMPLE_SIZE], location[:SUBSAMPLE_SIZE], y_range[:, None]
        )
        return replace(self, soft_bounds=SoftBounds.fit(y_range, location, bound_residuals, z))


def rescale_residuals(z: Float64Array, scales: Float64Array) -> Float64Array:
    """Return s·z, for `z` broadcastable with shape (n_samples, 1)."""
    return np.where(z < 0, scales[:, :1], scales[:, 1:]) * z


def standardize_residuals(residuals: Float64Array, scales: Float64Array) -> Float64Array:
    """Divide negative `residuals` by s₋ and the others by s₊."""
    return residuals / np.where(residuals < 0, scales[:, 0], scales[:, 1])


def compute_log_scales(outputs: Float64Array) -> Float64Array:
    """Return (log s₋, log s₊): the shared output 0 plus the one-sided outputs 1 and 2."""
    return outputs[..., :1] + outputs[..., 1:]
