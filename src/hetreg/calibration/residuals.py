"""An estimate of a model's error distribution from its residuals."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import exprel

from hetreg.utils.typing import Float64Array

MAX_KNOTS = 2000
MAX_SHAPE = 0.9  # the generalized Pareto mean is finite only for shape < 1


def reweight_censored_residuals(
    values: Float64Array,
    sample_weight: Float64Array,
    lower: Float64Array,
    upper: Float64Array | None = None,
) -> tuple[Float64Array, Float64Array]:
    """Return values and weights that estimate the distribution of censored `values`.

    An observed value is weighted by the inverse fraction of rows whose bounds contain it. The
    remaining weight is assigned to exponential tails beyond the outermost bounds. The mean
    probability beyond each bound then equals its censored fraction, even for a misspecified model.
    """
    upper = np.full(len(values), np.inf) if upper is None else upper
    is_below = values <= lower
    is_above = (values >= upper) & ~is_below
    is_observed, total_weight = ~(is_below | is_above), sample_weight.sum()
    if is_observed.all():
        return values, sample_weight

    def sum_weights_below(bounds: Float64Array, side: Literal["left", "right"]) -> Float64Array:
        order = bounds.argsort()
        return np.append(0, sample_weight[order].cumsum())[bounds[order].searchsorted(values, side)]

    right_censoring_weight = sum_weights_below(upper, "right")
    at_risk = sum_weights_below(lower, "left") - right_censoring_weight
    adjusted = np.divide(
        sample_weight * total_weight, at_risk, out=np.zeros(len(values)), where=is_observed
    )
    upper_weight = sample_weight[is_above].sum() - adjusted @ right_censoring_weight / total_weight
    descending = (-values).argsort()
    cumulative = (upper_weight + np.append(0, adjusted[descending].cumsum())).clip(0, total_weight)
    adjusted[descending] = np.diff(cumulative)

    tail_scale = np.abs(values - np.median(values)).mean() / 2
    values = values.copy()
    for is_censored, tail_weight, bound, sign in (
        (is_below, total_weight - cumulative[-1], lower.min(), -1),
        (is_above, cumulative[0], upper.max(), 1),
    ):
        weights, n_censored = sample_weight[is_censored], is_censored.sum()
        adjusted[is_censored] = tail_weight * weights / weights.sum()
        offsets = -np.log(np.arange(1, n_censored + 1) / n_censored)
        values[is_censored] = bound + sign * offsets * tail_scale
    return values, adjusted


@dataclass(frozen=True)
class ParetoTail:
    """A generalized Pareto tail beyond the most extreme residual."""

    scale: float
    shape: float

    @classmethod
    def fit(cls, values: Float64Array, tail_probabilities: Float64Array, max_shape: float) -> Self:
        """Fit by probability-weighted moments to ascending `values` and their exceedance rates."""
        n_tail = min(len(values) // 2, int(3 * len(values) ** 0.5))
        if n_tail == 0:
            return cls(0.0, 0.0)
        excess = values[-n_tail:] - values[-n_tail - 1]
        survival = tail_probabilities[-n_tail - 1 :] / tail_probabilities[-n_tail - 1]
        probabilities = (survival[:-1] - survival[1:]) / (1 - survival[-1])
        mean = float(probabilities @ excess)
        moment = float(probabilities @ (excess * (1 - probabilities.cumsum() + probabilities / 2)))
        if mean <= 0:
            return cls(0.0, 0.0)
        # Hosking and Wallis (1987), but never lighter than an exponential tail
        shape = min(2 - mean / max(mean - 2 * moment, mean / 2), max_shape)
        scale = mean * (1 - shape) * survival[-1] ** -shape  # rescaled to the last residual
        return cls(float(scale), shape)

    def compute_excess(self, inverse_tail_probability: Float64Array) -> Float64Array:
        """Return the excess that is exceeded with probability 1 / `inverse_tail_probability`."""
        log_ratio = np.log(np.maximum(inverse_tail_probability, 1))
        return self.scale * log_ratio * exprel(self.shape * log_ratio)


@dataclass(frozen=True)
class ResidualDistribution:
    """A piecewise linear quantile function through the sorted residuals, with Pareto tails.

    The i-th of n residuals has level i / (n + 1), the probability that a new residual is below it.
    """

    levels: Float64Array
    values: Float64Array
    lower_tail: ParetoTail
    upper_tail: ParetoTail

    @classmethod
    def fit(
        cls, residuals: Float64Array, sample_weight: Float64Array, max_tail_shape: float = MAX_SHAPE
    ) -> Self:
        order = residuals.argsort()
        values, sample_weight = residuals[order], sample_weight[order]
        if (sample_weight != 1).any():
            values, sample_weight = _expand_frequency_weights(
                values[sample_weight > 0], sample_weight[sample_weight > 0]
            )
        cumulative = sample_weight.cumsum()
        levels = (cumulative - sample_weight / 2 + 0.5) / (cumulative[-1] + 1)
        lower_tail, upper_tail = (
            ParetoTail.fit(-values[::-1], levels[::-1], max_tail_shape),
            ParetoTail.fit(values, 1 - levels, max_tail_shape),
        )
        if len(values) > MAX_KNOTS:  # Chebyshev spacing keeps more knots in the tails
            spacing = (1 - np.cos(np.linspace(0, np.pi, MAX_KNOTS))) / 2
            knots = np.unique(np.rint(spacing * (len(values) - 1)).astype(int))
            levels, values = levels[knots], values[knots]
        return cls(levels, values, lower_tail, upper_tail)

    def ppf(self, taus: Float64Array) -> Float64Array:
        """Return the quantiles at `taus`, an array of any shape."""
        return (
            np.interp(taus, self.levels, self.values)
            - self.lower_tail.compute_excess(self.levels[0] / taus)
            + self.upper_tail.compute_excess((1 - self.levels[-1]) / (1 - taus))
        )


def _expand_frequency_weights(
    values: Float64Array, sample_weight: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Expand integer weights into repeated values, so that a weight of 2 equals two rows."""
    if (sample_weight % 1).any():
        return values, sample_weight
    repeats = np.maximum(sample_weight // max(1, sample_weight.sum() / 1e7), 1).astype(int)
    return values.repeat(repeats), (sample_weight / repeats).repeat(repeats)
