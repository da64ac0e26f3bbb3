"""Mondrian conformal prediction: each stratum is calibrated on its own scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hetreg.calibration.conformal import (
    ConformityScores,
    compute_one_sided_bound,
    conformal_interval,
)
from hetreg.utils.typing import Float64Array, Int64Array


@dataclass(frozen=True)
class StratifiedScores:
    """The calibration scores with the stratum code of each.

    A stratum with too few scores for a level, or with none, gets the widest bounds of all strata.
    In that comparison, a stratum with too few scores uses its largest score.
    """

    scores: ConformityScores
    strata: Int64Array

    def predict_interval(
        self, bands: Float64Array, strata: Int64Array, level: float
    ) -> Float64Array:
        return self._compute_bounds(conformal_interval, bands, strata, level, np.array([-1, 1]))

    def predict_quantiles(
        self, bands: Float64Array, strata: Int64Array, taus: Float64Array
    ) -> Float64Array:
        quantiles = np.empty((len(strata), len(taus)))
        for column, tau in enumerate(taus):
            sign = -1 if tau < 0.5 else 1
            compute_bound = partial(compute_one_sided_bound, sign=sign)
            level = max(tau, 1 - tau)
            bounds = self._compute_bounds(compute_bound, bands, strata, level, np.array([sign]))
            quantiles[:, column] = bounds[:, 0]
        return quantiles

    def _compute_bounds(
        self,
        compute: Callable[[Float64Array, ConformityScores, float], Float64Array],
        bands: Float64Array,
        strata: Int64Array,
        level: float,
        signs: Int64Array,
    ) -> Float64Array:
        """Apply `compute` by stratum. `signs` is −1 for a lower bound and 1 for an upper bound."""
        bounds = np.full((len(strata), len(signs)), np.nan)
        subsets = {
            code: self.scores.select_rows(self.strata == code) for code in np.unique(self.strata)
        }
        for code, scores in subsets.items():
            if (rows := strata == code).any() and scores.supports_level(level):
                bounds[rows] = compute(bands[..., rows], scores, level).reshape(-1, len(signs))
        if (rows := np.isnan(bounds[:, 0])).any():
            # The pooled scores raise if even all strata together are too few.
            widest = signs * compute(bands[..., rows], self.scores, level).reshape(-1, len(signs))
            for scores in subsets.values():
                own_level = level if scores.supports_level(level) else scores.compute_max_level()
                own_bounds = compute(bands[..., rows], scores, own_level)
                widest = np.maximum(widest, signs * own_bounds.reshape(widest.shape))
            bounds[rows] = signs * widest
        return bounds
