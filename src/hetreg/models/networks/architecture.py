"""The architecture of a network: its connections, sign constraints and initialization."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from types import SimpleNamespace

import numpy as np

from hetreg.engine.network.layout import ParameterLayout
from hetreg.models.base import Regressor
from hetreg.models.networks.heads import OutputHead
from hetreg.utils.typing import Float32Array, Float64Array

HIDDEN_GAIN, BIAS_STD, OUTPUT_GAIN = 1.0, 0.7, 0.2  # scales of the random initialization


@dataclass(frozen=True)
class ShapeConstraints:
    """The monotonic direction (−1, 0 or 1) and the additive term index of each design column."""

    directions: tuple[int, ...]
    terms: tuple[int, ...]

    @classmethod
    def from_estimator(cls, model: Regressor, params: SimpleNamespace) -> "ShapeConstraints":
        """Resolve `params.monotonic_cst` and `params.additive` against the columns of `model`."""
        names = sources = features = model._get_design_names()
        if model.encoder_ is not None:
            sources, features = model.encoder_.sources, list(model.feature_names_in_)
        requested = params.monotonic_cst or {}
        if not isinstance(requested, dict):
            if len(requested) != len(features):
                raise ValueError(
                    f"monotonic_cst needs one value for each of {len(features)} features; "
                    f"got {len(requested)}"
                )
            requested = dict(zip(features, requested, strict=True))
        for name, direction in requested.items():
            if name not in features:
                raise ValueError(f"monotonic_cst names {name!r}, which is not a column of X")
            if direction and name in sources and name not in names:
                raise ValueError(f"monotonic_cst: column {name!r} has unordered categories")
        terms = {
            source: term * params.additive for term, source in enumerate(dict.fromkeys(sources))
        }
        return cls(
            tuple(requested.get(name, 0) for name in names), tuple(terms[name] for name in sources)
        )


@dataclass(frozen=True)
class NetworkSpec:
    """The constraints and the initial distribution of each weight of a network.

    A weight is unconstrained if `free` is 1. Otherwise it has the given `sign`, and a sign of 0
    removes the connection.
    """

    head: OutputHead
    layout: ParameterLayout
    free: Float64Array
    sign: Float64Array
    decay_mask: Float64Array
    initial_mean: Float64Array
    initial_std: Float64Array

    @cached_property
    def active_mask(self) -> np.ndarray:
        """A mask of the layer weights whose connections exist."""
        return ((self.free != 0) | (self.sign != 0))[
            : self.layout.size - self.layout.n_head_parameters
        ]

    @cached_property
    def n_active_weights(self) -> int:
        return int(self.active_mask.sum())

    def remove_constraints(self) -> "NetworkSpec":
        """Return a copy without constraints, whose parameters equal its weights."""
        return replace(self, free=np.ones_like(self.free), sign=np.zeros_like(self.sign))

    def draw_starts(self, n_starts: int, rng: np.random.Generator) -> list[Float32Array]:
        """Draw `n_starts` random vectors of unconstrained parameters."""
        noise = rng.standard_normal((n_starts, len(self.free)))
        return list((self.initial_mean + self.initial_std * noise).astype(np.float32))


@lru_cache(maxsize=64)
def build_network_spec(
    head: OutputHead, constraints: ShapeConstraints, hidden: tuple[int, ...]
) -> NetworkSpec:
    """Build a network in which each additive term has a separate subnetwork of size `hidden`."""
    terms, directions = np.array(constraints.terms), np.array(constraints.directions)
    n_terms = int(terms.max()) + 1
    layout = head.build_layout(len(terms), tuple(n_terms * size for size in hidden))
    vectors = np.zeros((5, layout.size))
    matrices, head_vectors = zip(*(layout.split_weights(vector) for vector in vectors), strict=True)

    for depth, (free, sign, decay_mask, _, initial_std) in enumerate(zip(*matrices, strict=True)):
        n_units, is_output = free.shape[1], depth == len(hidden)
        if is_output:
            directions = np.append(constraints.directions if layout.skip else [], directions)
            is_connected = np.ones((len(directions), n_units))
        else:
            unit_terms = np.arange(n_units) // hidden[depth]
            is_connected, terms = terms[:, None] == unit_terms, unit_terms
        sign[:-1] = is_connected * np.outer(
            directions, head.get_unit_directions(n_units, is_output)
        )
        free[:-1], free[-1] = is_connected * (directions == 0)[:, None], 1
        decay_mask[:-1] = 1
        initial_std[:-1] = (OUTPUT_GAIN if is_output else HIDDEN_GAIN) / np.sqrt(
            is_connected.sum(axis=0)
        )
        initial_std[-1] = 0 if is_output else BIAS_STD
        directions = sign.any(axis=0).astype(int)

    signs = head.get_parameter_signs(layout.n_head_parameters)
    head_free, head_sign, head_decay_mask, head_initial_mean, _ = head_vectors
    head_free[:], head_sign[:] = signs == 0, signs
    head_decay_mask[:] = head.get_decay_mask(layout.n_head_parameters)
    head_initial_mean[:] = head.get_initial_parameters(layout.n_head_parameters)
    return NetworkSpec(head, layout, *vectors)
