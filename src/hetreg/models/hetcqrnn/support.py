"""The support of the target: its bounds, the point masses on them, and integer values."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hetreg.models.hetcqrnn.config import compute_chi2_threshold
from hetreg.utils.typing import Float64Array

MAX_EXACT_INTEGER = 2.0**40  # beyond it, float64 cannot show that a value has no fraction
DENOMINATORS = (1, 10, 100)


@dataclass(frozen=True)
class Lattice:
    """The values (origin + k · step) / denominator, for integer k."""

    origin: float
    step: float
    denominator: float

    @classmethod
    def fit(cls, values: Float64Array) -> Self | None:
        """Return the coarsest lattice of integers or decimals that has the distinct `values`."""
        if len(values) == 2:
            return cls(float(values[0]), float(values[1] - values[0]), 1.0)
        for denominator in DENOMINATORS:
            scaled = np.rint(values * denominator)
            is_exact = np.abs(scaled).max() < MAX_EXACT_INTEGER and len(values) > 1
            if is_exact and np.allclose(scaled / denominator, values, rtol=1e-15, atol=0):
                step = np.gcd.reduce(np.diff(scaled).astype(np.int64))
                return cls(float(scaled[0]), float(step), float(denominator)) if step else None
        return None

    @property
    def spacing(self) -> float:
        return self.step / self.denominator

    def round_values(self, values: Float64Array) -> Float64Array:
        steps = np.rint((values * self.denominator - self.origin) / self.step)
        return (self.origin + self.step * steps) / self.denominator


class Support(NamedTuple):
    """No target is outside `bounds`. A latent value beyond `thresholds` is observed at its bound.

    Each is a (lower, upper) pair, with ∓∞ for none. Only a bound with a point mass has a threshold.
    """

    bounds: tuple[float, float]
    thresholds: tuple[float, float]
    lattice: Lattice | None

    def dequantize_targets(self, y: Float64Array, rng: np.random.Generator) -> Float64Array:
        """Spread each value uniformly over its lattice cell, so that rounding restores it."""
        if self.lattice is None:
            return y
        return (y + self.lattice.spacing * rng.uniform(-0.5, 0.5, len(y))).clip(*self.thresholds)


def infer_support(y: Float64Array, lower: float, upper: float) -> Support:
    """Return the support of `y`, given the declared bounds or ∓∞."""
    values, counts = np.unique(y, return_counts=True)
    lattice = Lattice.fit(values)
    # Rounding produces ties everywhere, so a point mass must exceed every interior tie.
    interior_count = counts[1:-1].max(initial=0)
    z_scores = (counts[[0, -1]] - interior_count) / np.sqrt(counts[[0, -1]] + interior_count)
    is_point_mass = z_scores > np.sqrt(compute_chi2_threshold(len(z_scores)))
    if lower == -np.inf and is_point_mass[0]:
        lower = float(values[0])
    if upper == np.inf and is_point_mass[1]:
        upper = float(values[-1])
    margin = 0 if lattice is None else lattice.spacing / 2
    thresholds = (lower + margin, upper - margin)
    if not ((thresholds[0] < y) & (y < thresholds[1])).any():
        # A binary target is a point mass and one lattice cell. A constant one has no threshold.
        thresholds = (thresholds[0] if len(values) == 2 else -np.inf, np.inf)
    if lower == -np.inf and values[0] >= 0:
        lower = 0.0
    return Support((lower, upper), thresholds, lattice)
