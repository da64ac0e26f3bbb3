"""Inflate the predicted scale of samples that have high leverage."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from hetreg.models.hetcqrnn.config import TUNING
from hetreg.models.hetcqrnn.transforms import FeatureTransformer
from hetreg.utils.typing import Float64Array


@dataclass(frozen=True)
class Leverage:
    """The ridge leverage h = z′(Z′Z + λI)⁻¹z = (‖z‖² − ‖z′`basis`‖²) / λ.

    z is a transformed sample, Z the transformed training matrix and λ is `ridge`.
    """

    feature_transformer: FeatureTransformer
    basis: Float64Array
    ridge: float
    variance_multiplier: float
    max_leverage: float

    @classmethod
    def fit(
        cls, feature_transformer: FeatureTransformer, X: Float64Array, sample_weight: Float64Array
    ) -> tuple[Self, Float64Array]:
        """Return the fitted model and the leave-one-out inflation factor of each row of `X`."""
        Z = feature_transformer.transform(X)
        weighted = np.sqrt(sample_weight)[:, None] * Z
        # With R′R = Z′Z, basis · basis′ = R′(RR′ + λI)⁻¹R by the Woodbury identity.
        R = np.asarray(np.linalg.qr(weighted, mode="r")) if len(Z) > Z.shape[1] else weighted
        cholesky_factor = np.linalg.cholesky(R @ R.T + TUNING.prior_sample_size * np.eye(len(R)))
        basis = solve_triangular(cholesky_factor, R, lower=True).T
        model = cls(
            feature_transformer,
            basis,
            TUNING.prior_sample_size,
            TUNING.leverage_variance_multiplier,
            (TUNING.max_influence_ratio - 1) / TUNING.leverage_variance_multiplier,
        )
        in_sample = model._compute_leverage(Z)
        return model, model._to_inflation_factor(in_sample / (1 - sample_weight * in_sample))

    def compute_inflation_factor(self, X: Float64Array) -> Float64Array:
        """Return the factor by which the scale of each row of `X` is multiplied."""
        Z = self.feature_transformer.transform(X)
        return self._to_inflation_factor(self._compute_leverage(Z))

    def _compute_leverage(self, Z: Float64Array) -> Float64Array:
        projection = Z @ self.basis
        return (np.vecdot(Z, Z) - np.vecdot(projection, projection)) / self.ridge

    def _to_inflation_factor(self, leverages: Float64Array) -> Float64Array:
        return np.sqrt(1 + self.variance_multiplier * leverages.clip(max=self.max_leverage))
