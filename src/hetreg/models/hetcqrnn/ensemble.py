"""A weighted ensemble of networks that share an architecture and a feature transformer."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hetreg.engine.network.layout import ParameterLayout
from hetreg.engine.network.prediction import predict_ensemble
from hetreg.models.hetcqrnn.transforms import FeatureTransformer, iterate_batches
from hetreg.utils.typing import Float64Array


@dataclass(frozen=True)
class NetworkEnsemble:
    """One network per row of `network_weights`, combined with `ensemble_weights`.

    It predicts in the precision of `network_weights`, and float32 is several times faster.
    """

    feature_transformer: FeatureTransformer
    layout: ParameterLayout
    network_weights: np.ndarray
    ensemble_weights: Float64Array

    @classmethod
    def from_regularization_path(
        cls,
        feature_transformer: FeatureTransformer,
        layout: ParameterLayout,
        path_weights: Float64Array,
        step_weights: Float64Array,
    ) -> Self:
        """Build the ensemble from `path_weights` of shape (n_steps, n_folds, n_parameters).

        Each entry of `step_weights` is divided equally among the folds.
        """
        is_used, n_folds = step_weights > 0, path_weights.shape[1]
        network_weights = path_weights[is_used].reshape(-1, layout.size)
        ensemble_weights = np.repeat(step_weights[is_used] / n_folds, n_folds)
        if not layout.hidden:  # a weighted sum of linear models is one linear model
            network_weights, ensemble_weights = ensemble_weights[None] @ network_weights, np.ones(1)
        return cls(feature_transformer, layout, network_weights, ensemble_weights)

    def predict_outputs(self, X: Float64Array) -> Float64Array:
        """Return the weighted sum of the network outputs, of shape (n_samples, n_outputs)."""
        batches = map(self.feature_transformer.transform, iterate_batches(X))
        return np.concatenate(
            [np.zeros((0, self.layout.n_outputs)), *map(self._predict_batch, batches)]
        )

    def _predict_batch(self, Z: Float64Array) -> Float64Array:
        networks, weights = self.network_weights, self.ensemble_weights
        if networks.dtype == np.float32:
            return predict_ensemble(self.layout, networks, weights, Z)
        outputs = np.zeros((len(Z), self.layout.n_outputs))
        for parameters, weight in zip(networks, weights, strict=True):
            outputs += weight * self.layout.predict_outputs(parameters, Z)
        return outputs
