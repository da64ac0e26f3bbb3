"""Connect a network's hidden layer to the most relevant features only, to bound its cost.

The skip connection keeps the other features. The selection uses the training rows of one fold,
and the result is stored as an ordinary network, with zeros for the absent connections.
"""

from dataclasses import asdict, dataclass, replace

import numpy as np

from hetreg.engine.network.layout import ParameterLayout
from hetreg.engine.network.solver import BLOCK_SIZE, allocate_blocks
from hetreg.models.hetcqrnn.config import TUNING
from hetreg.models.hetcqrnn.path_solver import PathConfig, PathTargets, fit_path
from hetreg.models.hetcqrnn.transforms import SUBSAMPLE_SIZE, is_binary
from hetreg.models.networks.architecture import NetworkSpec
from hetreg.stats.robust import winsorize_and_standardize
from hetreg.utils.typing import Float32Array, Float64Array, Int64Array

MAX_SKIP_FEATURES = 400  # bounds the fit time. Only a ridge model, which selects none, gets more.


@dataclass(frozen=True)
class _ScreenedLayout(ParameterLayout):
    """The first layer is not connected to the last `n_skip_only` inputs."""

    n_skip_only: int = 0

    @property
    def table(self) -> Int64Array:
        table = super().table.copy()
        table[0, 1] -= self.n_skip_only
        table[1:, 4] -= self.n_skip_only * table[0, 3]
        return table


def fit_screened_path(
    spec: NetworkSpec,
    blocks: Float32Array,
    targets: PathTargets,
    config: PathConfig,
    relevance: Float64Array,
    rng: np.random.Generator,
    n_features: int,
) -> tuple[Float64Array, Float64Array]:
    """Run `fit_path`, with the first `n_features` inputs screened if they are too many."""
    layout = spec.layout
    quota = TUNING.max_network_features if layout.hidden else MAX_SKIP_FEATURES
    is_additive = not spec.active_mask.all()
    if n_features <= quota or is_additive or not config.update_relevance:
        return fit_path(spec, blocks, targets, config, relevance, rng)
    if np.ptp(relevance):  # an earlier network has ranked the features
        ranking, n_selected = np.argsort(-relevance[:n_features]), quota
    else:
        ranking, n_selected = _rank_marginally(blocks[:, :n_features], targets.y)
    order = np.append(np.arange(n_features, layout.n_inputs), ranking[:MAX_SKIP_FEATURES])
    n_skip_only = len(ranking[n_selected:MAX_SKIP_FEATURES]) if layout.hidden else 0

    # The index in `layout` of each parameter of the screened network
    matrices, head_indices = layout.split_weights(np.arange(layout.size))
    for layer, inputs in {0: order[: len(order) - n_skip_only], len(matrices) - 1: order}.items():
        matrices[layer] = np.vstack([matrices[layer][inputs], matrices[layer][layout.n_inputs :]])
    indices = np.concatenate([*(matrix.ravel() for matrix in matrices), head_indices])

    screened_layout = replace(
        _ScreenedLayout(**asdict(layout)), n_inputs=len(order), n_skip_only=n_skip_only
    )
    vectors = (spec.free, spec.sign, spec.decay_mask, spec.initial_mean, spec.initial_std)
    screened_spec = NetworkSpec(spec.head, screened_layout, *(v[indices] for v in vectors))
    ordered_blocks = blocks.take(order, 1, allocate_blocks(len(order), len(targets.y)), "clip")
    path, path_relevance = fit_path(
        screened_spec, ordered_blocks, targets, config, relevance[order], rng
    )
    weights = np.zeros((len(path), layout.size))
    weights[:, indices] = path
    all_relevance = np.full((len(path), layout.n_inputs), path_relevance.min())
    all_relevance[:, order] = path_relevance
    return weights, all_relevance


def _rank_marginally(blocks: Float32Array, y: Float64Array) -> tuple[Int64Array, int]:
    """Rank the features by the correlation of their value or magnitude with that of `y`.

    Returns the ranking, and the number of its first features that the hidden layer gets.

    A marginal score misses features that only act jointly, so numeric features get a larger quota
    than binary ones, whose main effects the skip connection represents exactly.
    """
    y = winsorize_and_standardize(y[:SUBSAMPLE_SIZE])
    responses = np.array([y, winsorize_and_standardize(np.abs(y))], np.float32)
    Z = np.hstack(list(blocks[: -(-len(y) // BLOCK_SIZE)]))[:, : len(y)]
    scores = np.zeros(len(Z))
    for values in (Z, np.abs(Z)):
        centered = values - values.mean(axis=1, keepdims=True)
        scores += ((centered @ responses.T) ** 2).sum(axis=1) / (np.vecdot(centered, centered) + 1)
    order, quota = np.argsort(-scores), TUNING.max_network_features
    is_indicator = is_binary(Z.T)[order]
    is_selected = np.where(
        is_indicator, is_indicator.cumsum() <= quota // 2, (~is_indicator).cumsum() <= quota
    )
    return np.append(order[is_selected], order[~is_selected]), int(is_selected.sum())
