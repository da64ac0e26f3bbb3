"""The predictive distribution of a set of rows, in standardized units of the target."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.engine.wide.propagation import MEDIAN
from hetreg.models.distribution import invert_quantiles
from hetreg.models.hetcqrnn.config import KNOT_TAUS
from hetreg.models.hetcqrnn.residuals import Quadrature
from hetreg.utils.typing import Float64Array

# Maps residuals that broadcast with shape (n_samples, 1) to targets. It is nondecreasing.
ResidualTransform = Callable[[Float64Array], Float64Array]

KNOT_SCORES = ndtri(KNOT_TAUS)
MIN_PROBABILITY = 1e-9
MIN_SLOPE = 1e-9


class Hurdle(NamedTuple):
    """A distribution as point masses on two thresholds, and quantiles of the part between them."""

    knots: Float64Array  # (n_samples, n_knots), at KNOT_TAUS
    masses: Float64Array  # (n_samples, 2)

    def select_rows(self, index: np.ndarray) -> "Hurdle":
        return Hurdle(self.knots[index], self.masses[index])

    def build_transform(self) -> ResidualTransform:
        """Interpolate the knots linearly in the normal score, and extrapolate beyond them."""
        knots, slopes = self.knots, self._compute_slopes()

        def transform(scores: Float64Array) -> Float64Array:
            scores = np.atleast_2d(scores)
            segments = KNOT_SCORES.searchsorted(scores)
            starts = (segments - 1).clip(min=0)
            offsets = np.take_along_axis(slopes, segments, 1) * (scores - KNOT_SCORES[starts])
            return np.take_along_axis(knots, starts, 1) + offsets

        return transform

    def compute_scores(self, y: Float64Array) -> Float64Array:
        """Return the normal score of each row's `y`: the inverse of `build_transform`."""
        rows, segments = np.arange(len(y)), (self.knots < y[:, None]).sum(axis=1)
        starts = (segments - 1).clip(min=0)
        slopes = self._compute_slopes()[rows, segments].clip(min=MIN_SLOPE)
        offsets = (y - self.knots[rows, starts]) / slopes
        return KNOT_SCORES[starts] + offsets

    def compute_scales(self) -> Float64Array:
        """Return each row's mean slope, which is its standard deviation if it is normal."""
        return (np.ptp(self.knots, axis=1) / np.ptp(KNOT_SCORES)).clip(min=MIN_SLOPE)

    @property
    def median(self) -> Float64Array:
        return self.knots[:, MEDIAN]

    def _compute_slopes(self) -> Float64Array:
        """Return the slopes of the lower tail, of each segment and of the upper tail."""
        slopes = np.diff(self.knots) / np.diff(KNOT_SCORES)
        # One flat outer segment would give its row an enormous score.
        tails = np.maximum(slopes[:, [0, -1]], self.compute_scales()[:, None])
        return np.column_stack([tails[:, 0], slopes, tails[:, 1]])


class ConditionalDistribution(NamedTuple):
    """y = transform(z), with z from `residuals`.

    With `masses`, of shape (n_samples, 2), that is the distribution between the `thresholds`.
    """

    transform: ResidualTransform
    residuals: ResidualDistribution
    masses: Float64Array | None = None
    thresholds: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def from_hurdle(
        cls, hurdle: Hurdle, residuals: ResidualDistribution, thresholds: tuple[float, float]
    ) -> "ConditionalDistribution":
        masses = hurdle.masses if np.isfinite(thresholds).any() else None
        return cls(hurdle.build_transform(), residuals, masses, thresholds)

    def ppf(self, taus: Float64Array) -> Float64Array:
        """Return latent quantiles: those in a point mass are beyond its threshold."""
        if self.masses is None:
            return self.transform(self.residuals.ppf(taus))
        start, stop = self.masses[:, :1], 1 - self.masses[:, 1:]
        interior_taus = (taus - start) / (stop - start).clip(min=MIN_PROBABILITY)
        scores = self.residuals.ppf(interior_taus.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
        quantiles = self.transform(scores).clip(*self.thresholds)
        scales = np.diff(self.transform(np.array([[-0.5, 0.5]])))
        # Strictly increasing, so that the interquartile range is a usable kernel bandwidth.
        excess = scales * (ndtri(taus) - ndtri(taus.clip(start, stop)))
        boundary = np.where(taus < start, *self.thresholds)
        return np.where((start <= taus) & (taus <= stop), quantiles, boundary + excess)

    def iterate_nodes(self, quadrature: Quadrature) -> Iterator[tuple[Float64Array, Float64Array]]:
        """Yield latent values and their probabilities, for an expectation over each row."""
        interior = np.ones(1) if self.masses is None else 1 - self.masses.sum(axis=1)
        for node, weight in zip(quadrature.nodes, quadrature.weights, strict=True):
            yield self.transform(node)[:, 0].clip(*self.thresholds), weight * interior
        if self.masses is not None:
            for threshold, sign, mass in zip(self.thresholds, (-1, 1), self.masses.T, strict=True):
                if np.isfinite(threshold):
                    yield np.array([sign * np.inf]), mass

    def convert_to_hurdle(self, thresholds: tuple[float, float]) -> Hurdle:
        """Return the hurdle form of this distribution after censoring at `thresholds`."""
        if np.isinf(thresholds).all():
            knots = self.ppf(KNOT_TAUS[None])
            return Hurdle(knots, np.zeros((len(knots), 2)))
        shape = (len(self.transform(np.zeros((1, 1)))), 1)
        start, stop = (
            invert_quantiles(self.ppf, np.full(shape, threshold))
            if np.isfinite(threshold)
            else np.full((1, 1), float(threshold > 0))
            for threshold in thresholds
        )
        taus = (start + (stop - start) * KNOT_TAUS).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        masses = np.column_stack([np.broadcast_to(mass, shape) for mass in (start, 1 - stop)])
        return Hurdle(self.ppf(taus).clip(*thresholds), masses)
