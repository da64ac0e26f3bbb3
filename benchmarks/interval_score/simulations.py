"""Simulations y = location(x) + scale(x) · noise, whose true intervals are known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
from scipy import stats

from hetreg.utils.typing import Float64Array

N_TEST_SAMPLES = 1000
NORMAL, STUDENT_T, GAMMA = stats.norm(), stats.t(3), stats.gamma(2, loc=-2)
LAPLACE, LOGNORMAL = stats.laplace(), stats.lognorm(0.6, loc=-np.exp(0.18))


@dataclass(frozen=True)
class TrueDistribution:
    """The distribution of y at each test sample."""

    location: Float64Array
    scale: Float64Array
    noise: Any

    def compute_intervals(self, level: float) -> Float64Array:
        z = self.noise.ppf([(1 - level) / 2, (1 + level) / 2])
        return self.location[:, None] + self.scale[:, None] * z

    def compute_coverage(self, intervals: Float64Array) -> Float64Array:
        return np.diff(self.noise.cdf(self._standardize_intervals(intervals)))[:, 0]

    def compute_expected_score(self, intervals: Float64Array, level: float) -> float:
        """Return the expected interval score, by quadrature over the noise distribution."""
        noise_grid = self.noise.ppf((np.arange(20_000) + 0.5) / 20_000)
        cumsum = np.append(0, noise_grid.cumsum())
        z = self._standardize_intervals(intervals)
        n_below = noise_grid.searchsorted(z)
        partial_moments = (z * n_below - cumsum[n_below]) / len(noise_grid)  # E (z − noise)₊
        violations = partial_moments[:, 0] + partial_moments[:, 1] - z[:, 1] + noise_grid.mean()
        return float(np.mean(self.scale * (z[:, 1] - z[:, 0] + 2 / (1 - level) * violations)))

    def _standardize_intervals(self, intervals: Float64Array) -> Float64Array:
        return (intervals - self.location[:, None]) / self.scale[:, None]


@dataclass(frozen=True)
class Simulation:
    """`location` and `scale` are functions of X transposed. Features are uniform on (−1, 1)."""

    n_samples: int
    n_features: int
    location: Callable[[Float64Array], Float64Array]
    scale: Callable[[Float64Array], Float64Array | float]
    noise: Any

    def draw_sample(
        self, n_samples: int, rng: np.random.Generator
    ) -> tuple[Float64Array, Float64Array, TrueDistribution]:
        X = rng.uniform(-1, 1, (n_samples, self.n_features))
        distribution = TrueDistribution(
            self.location(X.T), self.scale(X.T) * np.ones(n_samples), self.noise
        )
        noise = self.noise.rvs(n_samples, random_state=rng)
        return X, distribution.location + distribution.scale * noise, distribution


def compute_sparse_linear(x: Float64Array) -> Float64Array:
    return 2 * x[0] - 1.5 * x[1] + x[2]


def compute_dense_linear(x: Float64Array) -> Float64Array:
    return x.sum(axis=0)


def compute_sine(x: Float64Array) -> Float64Array:
    return 2 * np.sin(5 * x[0])


def compute_friedman(x: Float64Array) -> Float64Array:
    u = (x + 1) / 2
    return 10 * np.sin(np.pi * u[0] * u[1]) + 20 * (u[2] - 0.5) ** 2 + 10 * u[3] + 5 * u[4]


def compute_steps(x: Float64Array) -> Float64Array:
    return 3.0 * (x[0] > 0.2) - 2.0 * (x[1] > -0.4) + 1.5 * (x[2] > 0.5)


def compute_step_interactions(x: Float64Array) -> Float64Array:
    return 4.0 * (x[0] > 0) * (x[1] > -0.3) - 2.0 * (x[2] < 0.4) * (x[0] < 0.6)


def compute_floor(x: Float64Array) -> Float64Array:
    return np.floor(2.5 * x[0]) + x[1]


def compute_products(x: Float64Array) -> Float64Array:
    return 3 * x[0] * x[1] + 2 * x[2] * np.abs(x[3])


def compute_exponential(x: Float64Array) -> Float64Array:
    return np.exp(1 + x[0] + 0.7 * x[1] - 0.5 * x[2])


def compute_gaussian(x: Float64Array) -> Float64Array:
    return 4 * np.exp(-4 * (x[0] ** 2 + x[1] ** 2)) + x[2]


def compute_ridge_sum(x: Float64Array) -> Float64Array:
    return np.sin(3 * (x[0] + x[1])) + 2 * np.abs(x[2]) + x[3] ** 3


def compute_small_effects(x: Float64Array) -> Float64Array:
    return x.sum(axis=0) / np.sqrt(len(x))


def compute_arm_position(x: Float64Array) -> Float64Array:
    """The height of the end of a chain of links, whose joint angles are proportional to `x`."""
    return 5 * np.sin(2 * x.cumsum(axis=0)).sum(axis=0)


def compute_ripples(x: Float64Array) -> Float64Array:
    return 4 * np.sin(40 * np.hypot(x[0], x[1]))


def compute_saddle(x: Float64Array) -> Float64Array:
    return 2 * (x[0] ** 2 - x[1] ** 2) + 2 * x[2] * x[3] + x[4]


def compute_hinges(x: Float64Array) -> Float64Array:
    return 3 * np.maximum(x[0], x[1]) - 2 * np.maximum(x[2] - 0.3, 0) + (x[3] > 0)


def compute_sign_product(x: Float64Array) -> Float64Array:
    return 1.5 * np.sign(x[0]) * np.sign(x[1]) + x[2]


def compute_ratio(x: Float64Array) -> Float64Array:
    return 2 * x[0] / (1.4 + x[1]) + np.cos(3 * x[2])


def compute_steps_and_square(x: Float64Array) -> Float64Array:
    return 2.0 * (x[0] > -0.5) + 2.0 * (x[0] > 0.4) - 1.5 * (x[3] > 0.1) + x[1] ** 2


def compute_norm(x: Float64Array) -> Float64Array:
    return 3 * np.sqrt(x[0] ** 2 + x[1] ** 2 + x[2] ** 2)


def compute_constant_scale(x: Float64Array) -> float:
    return 1.0


def compute_exponential_scale(x: Float64Array) -> Float64Array:
    return 0.5 * np.exp(x[0])


def compute_absolute_scale(x: Float64Array) -> Float64Array:
    return 0.2 + np.abs(x[0])


def compute_step_scale(x: Float64Array) -> Float64Array:
    return np.where(x[1] > 0, 1.0, 0.3)


def compute_log_linear_scale(x: Float64Array) -> Float64Array:
    return 0.5 * np.exp(0.6 * x[1] - 0.6 * x[4])


def compute_gaussian_scale(x: Float64Array) -> Float64Array:
    return 0.3 + np.exp(-4 * x[2] ** 2)


def compute_linear_scale(x: Float64Array) -> Float64Array:
    return 0.4 + 0.3 * (x[1] + 1)


DEVELOPMENT = {
    "plane_60": Simulation(60, 3, compute_sparse_linear, compute_constant_scale, NORMAL),
    "plane_1000": Simulation(1000, 5, compute_dense_linear, compute_constant_scale, NORMAL),
    "plane_heavy_200": Simulation(200, 8, compute_dense_linear, compute_constant_scale, STUDENT_T),
    "plane_fan_1000": Simulation(1000, 5, compute_sparse_linear, compute_exponential_scale, NORMAL),
    "plane_useless_200": Simulation(200, 40, compute_sparse_linear, compute_constant_scale, NORMAL),
    "wave_50": Simulation(50, 1, compute_sine, compute_exponential_scale, NORMAL),
    "wave_bow_tie_1000": Simulation(1000, 2, compute_sine, compute_absolute_scale, STUDENT_T),
    "friedman_300": Simulation(300, 10, compute_friedman, compute_constant_scale, NORMAL),
    "friedman_5000": Simulation(5000, 10, compute_friedman, compute_exponential_scale, GAMMA),
    "friedman_useless_1000": Simulation(
        1000, 50, compute_friedman, compute_absolute_scale, STUDENT_T
    ),
    "steps_300": Simulation(300, 5, compute_steps, compute_exponential_scale, NORMAL),
    "steps_3000": Simulation(3000, 8, compute_steps, compute_step_scale, NORMAL),
    "boxes_1000": Simulation(1000, 6, compute_step_interactions, compute_step_scale, GAMMA),
    "products_500": Simulation(500, 10, compute_products, compute_absolute_scale, NORMAL),
    "growth_1000": Simulation(
        1000, 6, compute_exponential, lambda x: 0.2 * compute_exponential(x), GAMMA
    ),
    "bump_150": Simulation(150, 4, compute_gaussian, compute_exponential_scale, GAMMA),
    "plane_100": Simulation(100, 6, compute_dense_linear, compute_constant_scale, NORMAL),
    "plane_skewed_3000": Simulation(3000, 10, compute_sparse_linear, compute_absolute_scale, GAMMA),
    "stairs_1000": Simulation(1000, 4, compute_floor, compute_absolute_scale, NORMAL),
    "steps_useless_500": Simulation(500, 30, compute_steps, compute_constant_scale, STUDENT_T),
    "ridges_1000": Simulation(1000, 8, compute_ridge_sum, compute_exponential_scale, STUDENT_T),
    "products_5000": Simulation(5000, 20, compute_products, compute_step_scale, NORMAL),
    "growth_80": Simulation(
        80, 3, compute_exponential, lambda x: 0.15 * compute_exponential(x), NORMAL
    ),
    "bump_useless_1000": Simulation(1000, 25, compute_gaussian, compute_exponential_scale, NORMAL),
}
# No constant of HetCQRNN was tuned on these cases, but their scores influenced its design.
VALIDATION = {
    "plane_50": Simulation(50, 2, compute_dense_linear, compute_constant_scale, NORMAL),
    "plane_80": Simulation(80, 8, compute_dense_linear, compute_constant_scale, NORMAL),
    "plane_400": Simulation(400, 12, compute_dense_linear, compute_constant_scale, NORMAL),
    "plane_skewed_120": Simulation(120, 5, compute_sparse_linear, compute_exponential_scale, GAMMA),
    "plane_useless_1000": Simulation(
        1000, 40, compute_sparse_linear, compute_step_scale, STUDENT_T
    ),
    "steps_1000": Simulation(1000, 10, compute_steps, compute_absolute_scale, GAMMA),
    "boxes_400": Simulation(400, 15, compute_step_interactions, compute_constant_scale, NORMAL),
    "saddle_1000": Simulation(1000, 12, compute_saddle, compute_log_linear_scale, NORMAL),
    "saddle_5000": Simulation(5000, 6, compute_saddle, compute_gaussian_scale, STUDENT_T),
    "hinges_1000": Simulation(1000, 20, compute_hinges, compute_gaussian_scale, NORMAL),
    "hinges_200": Simulation(200, 5, compute_hinges, compute_log_linear_scale, STUDENT_T),
    "ridges_2000": Simulation(2000, 30, compute_ridge_sum, compute_step_scale, GAMMA),
}
# These cases had no influence on HetCQRNN. Move a case to VALIDATION before acting on its score.
TEST = {
    "f_plane_70": Simulation(70, 4, compute_sparse_linear, compute_constant_scale, NORMAL),
    "f_plane_250": Simulation(250, 6, compute_dense_linear, compute_linear_scale, LAPLACE),
    "f_plane_useless_600": Simulation(
        600, 60, compute_sparse_linear, compute_constant_scale, LOGNORMAL
    ),
    "f_checker_1000": Simulation(1000, 8, compute_sign_product, compute_linear_scale, NORMAL),
    "f_checker_300": Simulation(300, 4, compute_sign_product, compute_exponential_scale, STUDENT_T),
    "f_ratio_1000": Simulation(1000, 15, compute_ratio, compute_log_linear_scale, LOGNORMAL),
    "f_ratio_120": Simulation(120, 3, compute_ratio, compute_linear_scale, NORMAL),
    "f_terraces_500": Simulation(
        500, 10, compute_steps_and_square, compute_gaussian_scale, LAPLACE
    ),
    "f_terraces_4000": Simulation(
        4000, 20, compute_steps_and_square, compute_linear_scale, LOGNORMAL
    ),
    "f_cone_1000": Simulation(1000, 10, compute_norm, compute_step_scale, LAPLACE),
    "f_cone_5000": Simulation(5000, 30, compute_norm, compute_absolute_scale, NORMAL),
    "f_cone_60": Simulation(60, 3, compute_norm, compute_linear_scale, STUDENT_T),
}
# Each has a structure that the other cases lack: many small effects, interactions of high order,
# and a surface that is too rough for a network.
ABLATION = {
    "small_effects_100": Simulation(100, 60, compute_small_effects, compute_constant_scale, NORMAL),
    "arm_1500": Simulation(1500, 6, compute_arm_position, compute_constant_scale, NORMAL),
    "ripples_1500": Simulation(1500, 2, compute_ripples, compute_constant_scale, NORMAL),
}
SIMULATIONS = DEVELOPMENT | VALIDATION | TEST | ABLATION


def generate_replications(
    name: str,
) -> Iterator[tuple[Float64Array, Float64Array, Float64Array, TrueDistribution]]:
    """Yield (X, X_test, y, test distribution), with more replications for small `n_samples`."""
    simulation = SIMULATIONS[name]
    n_samples = simulation.n_samples
    for replication in range(20 if n_samples <= 100 else 6 if n_samples <= 1000 else 2):
        rng = np.random.default_rng([crc32(name.encode()), replication])
        X, y, _ = simulation.draw_sample(n_samples, rng)
        X_test, _, distribution = simulation.draw_sample(N_TEST_SAMPLES, rng)
        yield X, X_test, y, distribution
