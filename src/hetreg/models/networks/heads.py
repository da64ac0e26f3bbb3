"""Output heads, which map network outputs to a mean or quantiles. The engine has their losses."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from hetreg.engine.network import losses
from hetreg.engine.network.layout import ParameterLayout
from hetreg.utils.typing import Float32Array, Float64Array


@dataclass(frozen=True)
class OutputHead:
    """Base class of the output heads. `taus` holds the quantile levels, if any."""

    taus: tuple[float, ...] = ()
    loss_type: ClassVar[int]

    @property
    def levels(self) -> Float32Array:
        """The value of `Loss.levels` for this head."""
        return _build_level_table(self.taus)

    @property
    def normal_scores(self) -> Float64Array:
        return ndtri(self.taus)

    @property
    def final_smoothing(self) -> float:
        """The bandwidth of the last training stage, as a fraction of the residual scale.

        Smoothing biases a quantile toward the median by up to half the bandwidth.
        """
        refits_intercepts = self.loss_type == losses.COMPOSITE and len(self.taus) > 1
        return 0.1 if refits_intercepts else 0.03

    @property
    def effective_row_fraction(self) -> float:
        """The effective sample size per row, which is below 1 for a single quantile in a tail."""
        return 4 * self.taus[0] * (1 - self.taus[0]) if len(self.taus) == 1 else 1.0

    def compute_curvature(self, noise_scale: float) -> float:
        """Return c such that the excess loss is about c · error², under normal noise."""
        return _compute_mean_density(self.taus) / (2 * noise_scale)

    def build_layout(self, n_inputs: int, hidden: tuple[int, ...]) -> ParameterLayout:
        return ParameterLayout(n_inputs, hidden, 1, len(self.taus))

    def get_unit_directions(self, n_units: int, is_output: bool) -> Float64Array:
        """Return the sign with which each unit depends on an increasing feature: 1, −1 or 0."""
        return np.ones(n_units)

    def get_parameter_signs(self, n_parameters: int) -> Float64Array:
        """Return the sign constraint of each head parameter, or 0 for none."""
        return np.zeros(n_parameters)

    def get_decay_mask(self, n_parameters: int) -> Float64Array:
        """Return 1 for each head parameter that is subject to weight decay, and 0 otherwise."""
        return np.zeros(n_parameters)

    def get_initial_parameters(self, n_parameters: int) -> Float64Array:
        return 0.5 * self.normal_scores

    def predict_location(self, outputs: Float64Array, parameters: Float64Array) -> Float64Array:
        return outputs[:, 0] + parameters.sum() / len(parameters)

    def predict_levels(self, outputs: Float64Array, parameters: Float64Array) -> Float64Array:
        """Return the predictions that enter the loss, of shape (n_samples, n_levels)."""
        return outputs + parameters

    def compute_location_gradient(
        self, outputs: Float64Array, parameters: Float64Array
    ) -> Float64Array:
        """Return the derivative of `predict_location` with respect to each output."""
        return np.ones_like(outputs)

    def normalize_weights(self, layout: ParameterLayout, weights: Float64Array) -> Float64Array:
        """Absorb the head parameters into the output biases, so that networks can be averaged."""
        weights = weights.copy()
        matrices, parameters = layout.split_weights(weights)
        matrices[-1][-1] += self._compute_output_offset(parameters)
        return weights

    def _compute_output_offset(self, parameters: Float64Array) -> Float64Array:
        return parameters.mean()


@dataclass(frozen=True)
class MeanHead(OutputHead):
    """One output f, fitted by least squares."""

    loss_type = losses.SQUARED

    def compute_curvature(self, noise_scale: float) -> float:
        return 1.0

    def predict_location(self, outputs: Float64Array, parameters: Float64Array) -> Float64Array:
        return outputs[:, 0]

    def predict_levels(self, outputs: Float64Array, parameters: Float64Array) -> Float64Array:
        return outputs


@dataclass(frozen=True)
class CompositeQuantileHead(OutputHead):
    """Qₖ = f + bₖ."""

    loss_type = losses.COMPOSITE


@dataclass(frozen=True)
class LocationHead(CompositeQuantileHead):
    """Qₖ = f + bₖ, where f includes a linear skip connection."""

    def build_layout(self, n_inputs: int, hidden: tuple[int, ...]) -> ParameterLayout:
        return ParameterLayout(n_inputs, hidden, 1, len(self.taus), skip=bool(hidden))


@dataclass(frozen=True)
class ScaleHead(OutputHead):
    """Qₖ = s·bₖ from the outputs (g, g₋, g₊): s = exp(g + g₋) below 0, and exp(g + g₊) above."""

    loss_type = losses.SCALE

    def build_layout(self, n_inputs: int, hidden: tuple[int, ...]) -> ParameterLayout:
        return ParameterLayout(n_inputs, hidden, 3, len(self.taus), skip=bool(hidden))

    def get_parameter_signs(self, n_parameters: int) -> Float64Array:
        return np.where(np.arange(n_parameters) < n_parameters // 2, -1.0, 1.0)

    def get_initial_parameters(self, n_parameters: int) -> Float64Array:
        return np.abs(self.normal_scores)

    def _compute_output_offset(self, parameters: Float64Array) -> Float64Array:
        # A separate factor per side would add each fold's sampling skew to the scales.
        return np.log([np.abs(parameters).mean(), 1, 1])

    def get_unit_directions(self, n_units: int, is_output: bool) -> Float64Array:
        # Quantiles increase if s₋ decreases and s₊ increases. Alternate hidden units ignore the
        # constrained features, so that g can use them.
        return np.resize([0.0, -1, 1] if is_output else [1.0, 0], n_units)


@dataclass(frozen=True)
class MonotoneQuantileHead(OutputHead):
    """Q(τ) = Σⱼ vⱼ tanh(aⱼ + cⱼz) + d·z + b, for z = Φ⁻¹(τ), outputs a and c, v, d > 0."""

    loss_type = losses.MONOTONE

    @property
    def effective_row_fraction(self) -> float:
        return 0.5  # the same rows determine both the location and the scale

    def build_layout(self, n_inputs: int, hidden: tuple[int, ...]) -> ParameterLayout:
        return ParameterLayout(n_inputs, hidden[:-1], hidden[-1], 2 * hidden[-1] + 2)

    def get_parameter_signs(self, n_parameters: int) -> Float64Array:
        return np.append(np.ones(n_parameters - 1), 0)

    def get_decay_mask(self, n_parameters: int) -> Float64Array:
        return np.append(np.ones(n_parameters - 2), [0, 0])

    def get_initial_parameters(self, n_parameters: int) -> Float64Array:
        n_units = n_parameters // 2 - 1
        return np.repeat([-1.0, 1.0, 0.3, 0.0], [n_units, n_units, 1, 1])

    def predict_location(self, outputs: Float64Array, parameters: Float64Array) -> Float64Array:
        return np.tanh(outputs) @ parameters[outputs.shape[1] : -2] + parameters[-1]

    def compute_location_gradient(
        self, outputs: Float64Array, parameters: Float64Array
    ) -> Float64Array:
        return (1 - np.tanh(outputs) ** 2) * parameters[outputs.shape[1] : -2]

    def predict_levels(self, outputs: Float64Array, parameters: Float64Array) -> Float64Array:
        return self.predict_quantiles(outputs, parameters, self.normal_scores)

    @staticmethod
    def predict_quantiles(
        outputs: Float64Array, parameters: Float64Array, scores: Float64Array
    ) -> Float64Array:
        """Return the quantiles at normal `scores` of shape (1, k) or (n_samples, k)."""
        shifts, output_weights = parameters[:-2].reshape(2, -1)
        quantiles = parameters[-1] + parameters[-2] * scores
        for preactivation, shift, output_weight in zip(
            outputs.T, shifts, output_weights, strict=True
        ):
            quantiles = quantiles + output_weight * np.tanh(preactivation[:, None] + shift * scores)
        return quantiles


@cache
def _compute_mean_density(taus: tuple[float, ...]) -> float:
    return float(np.exp(-(ndtri(taus) ** 2) / 2).mean() / np.sqrt(2 * np.pi))


@cache
def _build_level_table(taus: tuple[float, ...]) -> Float32Array:
    return np.array([np.subtract(taus, 1), taus, ndtri(taus)], np.float32)
