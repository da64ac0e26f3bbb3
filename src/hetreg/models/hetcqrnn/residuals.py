"""The distribution of the standardized out-of-fold residuals, and expectations over it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, ndtri

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.models.hetcqrnn.config import TUNING
from hetreg.models.hetcqrnn.preprocessing import winsorize_isolated_values
from hetreg.stats.scaler import Scaler
from hetreg.utils.typing import Float64Array

N_QUADRATURE_NODES = 48
MAX_TAIL_SHAPE = 1 / 3  # that of t(3). A heavier tail would let extrapolation dominate the mean.


def estimate_normal_probability(residuals: Float64Array, sample_weight: Float64Array) -> float:
    """Return the approximate posterior probability that `residuals` are normally distributed.

    Half the Jarque-Bera statistic is used as the log-likelihood ratio against normality. The
    alternative has two more components: skewness and kurtosis.
    """
    total_weight = sample_weight.sum()
    z = Scaler.fit_standard(residuals, sample_weight).transform(residuals)
    skewness, kurtosis = sample_weight @ z**3 / total_weight, sample_weight @ z**4 / total_weight
    log_likelihood_ratio = total_weight / 12 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    return float(expit(2 * TUNING.log_prior_odds - log_likelihood_ratio))


def shrink_to_normal(residuals: Float64Array, sample_weight: Float64Array) -> Float64Array:
    """Shrink `residuals` toward their fitted normal quantiles by the probability of normality.

    For normal residuals, this halves the variance of an estimated tail quantile.
    """
    total_weight, order = sample_weight.sum(), residuals.argsort()
    sorted_weight = sample_weight[order]
    levels = np.empty_like(residuals)
    levels[order] = (sorted_weight.cumsum() - sorted_weight / 2 + 0.5) / (total_weight + 1)
    quantiles = Scaler.fit_standard(residuals, sample_weight).inverse_transform(ndtri(levels))
    shrinkage = estimate_normal_probability(residuals, sample_weight)
    return residuals + shrinkage * (quantiles - residuals)


def compute_stacking_inflation(n_stacked_models: float, n_samples: int) -> float:
    """Return the factor by which residuals that the stacking weights were fitted to are too small.

    k free weights understate the variance on new samples by the factor 1 + 2 k / n.
    """
    return 1 + (n_stacked_models - 1) / n_samples


def fit_residual_distribution(
    residuals: Float64Array,
    sample_weight: Float64Array,
    n_stacked_models: float,
    is_censored: bool = False,
) -> ResidualDistribution:
    """Fit to the out-of-fold `residuals` of a stack. Censored ones have imputed tails."""
    residuals = winsorize_isolated_values(residuals)
    if not is_censored:
        residuals = shrink_to_normal(residuals, sample_weight)
    inflation = compute_stacking_inflation(n_stacked_models, len(residuals))
    return ResidualDistribution.fit(inflation * residuals, sample_weight, MAX_TAIL_SHAPE)


@dataclass(frozen=True)
class Quadrature:
    """A rule for the mean over a residual distribution.

    A model of release 0.1.0 then rescales the mean by `factor` about `origin`.
    """

    nodes: Float64Array
    weights: Float64Array
    origin: float = 0.0
    factor: float = 1.0

    @property
    def mean(self) -> float:
        return float(self.weights @ self.nodes)

    @classmethod
    def from_distribution(cls, distribution: ResidualDistribution) -> Self:
        """Use the means and probabilities of quantile bins, which are narrower in the tails."""
        logits = np.linspace(-20, 20, 4001)
        levels = expit(logits)
        integrals = distribution.ppf(expit((logits[1:] + logits[:-1]) / 2)) * np.diff(levels)
        edges = (1 - np.cos(np.linspace(0, np.pi, N_QUADRATURE_NODES + 1))) / 2
        partial_means = np.interp(edges, levels, np.append(0, integrals.cumsum()))
        return cls(np.diff(partial_means) / np.diff(edges), np.diff(edges))
