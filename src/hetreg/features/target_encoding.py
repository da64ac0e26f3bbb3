"""Cross-fitted target statistics for columns with many categories.

Each column gets two random effects: one on the target, and one on the size of its residual. Both
are estimated after a linear adjustment for the other features, which would otherwise act as noise.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hetreg.stats.random_effects import fit_random_effects
from hetreg.stats.scaler import Scaler
from hetreg.utils.typing import Float64Array, Int64Array

N_BACKFITTING_SWEEPS = 3
RIDGE_PENALTY = 1.0  # in units of samples; only resolves collinearity


@dataclass(frozen=True)
class TargetEncoder:
    """Replaces the level index in each of `columns`, and its copy in the next one, by effects.

    Each entry of `effects` has shape (n_levels + 1, 2). Its last row, that of an unseen level, is
    zero. `unseen_variances` holds the variance that an unseen level adds to the target.
    """

    columns: list[int]
    effects: list[Float64Array]
    unseen_variances: Float64Array

    @classmethod
    def fit_transform(
        cls,
        X: Float64Array,
        y: Float64Array,
        sample_weight: Float64Array,
        columns: list[int],
        covariates: list[int],
        folds: Int64Array,
        indicator_levels: list[Int64Array],
    ) -> tuple[Self, Float64Array]:
        """Return the encoder of new rows, and `X` encoded without the rows of each one's fold.

        `covariates` are the columns of `X` to adjust for. The `indicator_levels` of each column get
        no effects: given its indicator, a level's cross-fitted effect would reveal the target.
        """
        levels = X[:, columns].astype(np.int64).T
        others = X[:, covariates]
        if others.size:
            others = Scaler.fit_standard(others, sample_weight).transform(others)
        design = np.column_stack([others, np.ones(len(X))])

        def fit_effects(weights: Float64Array) -> tuple[list[Float64Array], list[Float64Array]]:
            effects, variances = _fit_effects(design, levels, y, weights)
            for column_effects, excluded in zip(effects, indicator_levels, strict=True):
                column_effects[np.isin(np.arange(len(column_effects)), excluded)] = 0
            return effects, variances

        encoded, cross_fit_variances = X.copy(), np.zeros((len(columns), len(X)))
        for fold in np.unique(folds):
            is_held_out = folds == fold
            effects, variances = fit_effects(sample_weight * ~is_held_out)
            for index, column in enumerate(columns):
                held_out_levels = levels[index, is_held_out]
                encoded[is_held_out, column : column + 2] = effects[index][held_out_levels]
                cross_fit_variances[index, is_held_out] = variances[index][held_out_levels]
        effects, variances = fit_effects(sample_weight)
        # A model fitted to `encoded` already counts the error of a typical effect as noise.
        typical_variances = np.average(cross_fit_variances, axis=1, weights=sample_weight)
        unseen_variances = np.array([values[-1] for values in variances]) - typical_variances
        return cls(columns, effects, unseen_variances.clip(min=0)), encoded

    def transform(self, X: Float64Array) -> Float64Array:
        encoded = X.copy()
        for column, effects in zip(self.columns, self.effects, strict=True):
            encoded[:, column : column + 2] = effects[self._get_levels(X, column, len(effects))]
        return encoded

    def predict_extra_variance(self, X: Float64Array) -> Float64Array:
        """Return the variance that the unseen levels of each row add to its target."""
        return (X[:, self.columns] < 0) @ self.unseen_variances

    @staticmethod
    def _get_levels(X: Float64Array, column: int, n_rows: int) -> Int64Array:
        """A level can exceed those of the fit, if all its rows were merged as duplicates."""
        return X[:, column].astype(np.int64).clip(max=n_rows - 1)


def _fit_effects(
    design: Float64Array, levels: Int64Array, y: Float64Array, sample_weight: Float64Array
) -> tuple[list[Float64Array], list[Float64Array]]:
    """Return, per column, the two effects of each level and the variance of the first."""
    weighted = design.T * sample_weight
    inverse_gram = np.linalg.inv(weighted @ design + RIDGE_PENALTY * np.eye(design.shape[1]))
    contributions = np.zeros(levels.shape)
    for _ in range(N_BACKFITTING_SWEEPS):
        residuals = y - contributions.sum(axis=0)
        residuals -= design @ (inverse_gram @ (weighted @ residuals))
        locations = []
        for column_levels, contribution in zip(levels, contributions, strict=True):
            residuals += contribution
            locations.append(fit_random_effects(column_levels, residuals, sample_weight))
            contribution[:] = locations[-1].effects[column_levels]
            residuals -= contribution
    sizes = np.sqrt(np.abs(residuals))  # the root limits the influence of outliers
    effects = [
        np.column_stack(
            [location.effects, fit_random_effects(values, sizes, sample_weight).effects]
        )
        for location, values in zip(locations, levels, strict=True)
    ]
    return effects, [location.variances for location in locations]
