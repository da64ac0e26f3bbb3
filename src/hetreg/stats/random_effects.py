"""The one-way random effects model, estimated by the method of moments."""

from typing import NamedTuple

import numpy as np

from hetreg.utils.typing import Float64Array, Int64Array


class RandomEffects(NamedTuple):
    """The posterior mean and variance of each level's effect. The last level is an unseen one."""

    effects: Float64Array
    variances: Float64Array
    within_variance: float


def fit_random_effects(
    levels: Int64Array, values: Float64Array, sample_weight: Float64Array
) -> RandomEffects:
    """Fit value = mean + effect[level] + noise. Rows of weight 0 have no influence."""
    n_levels = levels.max() + 2
    sizes = np.bincount(levels, sample_weight, n_levels)
    total_weight = sizes.sum()
    centered = values - sample_weight @ values / total_weight
    means = np.bincount(levels, sample_weight * centered, n_levels) / np.where(sizes > 0, sizes, 1)
    # Σw² / Σw is the weight that a level's mean absorbs: 1 for equal weights.
    absorbed = np.bincount(levels, sample_weight**2, n_levels) / np.where(sizes > 0, sizes, 1)
    within_df = total_weight - absorbed.sum()
    between_size = total_weight - sizes @ sizes / total_weight
    within_variance = float(sample_weight @ centered**2 / total_weight)
    between_variance = 0.0
    if min(within_df, between_size) > 0.5:  # otherwise the two variances are not identified
        within_variance = float(sample_weight @ (centered - means[levels]) ** 2 / within_df)
        between_df = absorbed.sum() - absorbed @ sizes / total_weight
        between_variance = max((sizes @ means**2 - between_df * within_variance) / between_size, 0)
    signal = sizes * between_variance
    noise = absorbed * within_variance
    reliability = np.divide(signal, signal + noise, out=np.zeros(n_levels), where=signal > 0)
    return RandomEffects(reliability * means, (1 - reliability) * between_variance, within_variance)
