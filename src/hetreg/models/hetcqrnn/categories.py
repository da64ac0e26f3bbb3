"""Adjust the predictive distribution of a row by what is known about its categories."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from hetreg.models.distribution import invert_quantiles
from hetreg.models.hetcqrnn.conditional import MIN_PROBABILITY, ConditionalDistribution
from hetreg.models.hetcqrnn.preprocessing import winsorize_isolated_values
from hetreg.models.hetcqrnn.residuals import Quadrature
from hetreg.models.validation import TrainingData
from hetreg.stats.random_effects import RandomEffects, fit_random_effects
from hetreg.utils.typing import Float64Array

ONE_SIGMA_TAUS = ndtr(np.array([[-1.0, 1.0]]))


def estimate_typical_scale(distribution: ConditionalDistribution) -> float:
    """Return the median over the rows of half the central 68% range."""
    quantiles = distribution.transform(distribution.residuals.ppf(ONE_SIGMA_TAUS))
    return float(np.median(np.diff(quantiles)) / 2)


def add_variance(
    distribution: ConditionalDistribution,
    variances: Float64Array,
    typical_scale: float,
    quadrature: Quadrature,
) -> ConditionalDistribution:
    """Widen each row about its mean, so that a row of `typical_scale` gains its `variances`.

    An added term, unlike a factor, preserves monotonicity and additivity.
    """
    residual_scale = np.ptp(distribution.residuals.ppf(ONE_SIGMA_TAUS)) / 2 or 1.0
    slopes = (np.sqrt(typical_scale**2 + variances[:, None]) - typical_scale) / residual_scale
    return distribution._replace(
        transform=lambda z: distribution.transform(z) + slopes * (z - quadrature.mean)
    )


@dataclass(frozen=True)
class GroupEffects:
    """A random intercept per group in the residual z, for rows that name a training group.

    The model is calibrated on held-out groups, so z includes the effect of a new group. For the
    level in design column `column`, z becomes offset + factor · z. The last entries, those of an
    unseen level, change nothing.
    """

    column: int
    offsets: Float64Array
    factors: Float64Array

    @classmethod
    def fit(
        cls,
        data: TrainingData,
        column: int,
        distribution: ConditionalDistribution,
        validation_data: TrainingData,
        out_of_fold: ConditionalDistribution,
        quadrature: Quadrature,
    ) -> Self:
        """`distribution` is the final model's at the rows of `data`.

        Its in-sample residuals exclude any part of a group's effect that the model has learned.
        `out_of_fold` is the distribution at the rows of `validation_data`.
        """
        effects, variances, within_variance = _fit_intercepts(data, column, distribution)
        total_variance = quadrature.weights @ (quadrature.nodes - quadrature.mean) ** 2 or 1.0
        # Out-of-fold residuals also include the error of the fit within a group.
        noise_variance = max(
            _fit_intercepts(validation_data, column, out_of_fold)[2], within_variance
        )
        factors = np.sqrt((noise_variance + variances) / total_variance).clip(max=1)
        factors[-1] = 1
        return cls(column, effects + (1 - factors) * quadrature.mean, factors)

    def adjust_distribution(
        self, distribution: ConditionalDistribution, X: Float64Array
    ) -> ConditionalDistribution:
        levels = X[:, [self.column]].astype(np.int64).clip(max=len(self.factors) - 1)
        offsets, factors = self.offsets[levels], self.factors[levels]
        return distribution._replace(
            transform=lambda z: distribution.transform(offsets + factors * z)
        )


def _fit_intercepts(
    data: TrainingData, column: int, distribution: ConditionalDistribution
) -> RandomEffects:
    """Fit a random intercept per level of `column` to the residuals z of `data`."""
    continuous = distribution._replace(masses=None)
    taus = invert_quantiles(continuous.ppf, data.y[:, None])[:, 0]
    limit = max(1 / (len(data) + 1), MIN_PROBABILITY)
    z = winsorize_isolated_values(distribution.residuals.ppf(taus.clip(limit, 1 - limit)))
    return fit_random_effects(data.X[:, column].astype(np.int64), z, data.sample_weight)
