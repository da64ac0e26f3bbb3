"""Synthetic regression problems. Their coefficients are random, so no method is tuned to them."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from hetreg.metrics import mean_interval_score
from hetreg.utils.typing import Float64Array

DEFAULT_SAMPLE_COUNTS, DEFAULT_FEATURE_COUNTS = (200, 5_000, 200_000), (2, 10, 100)
N_TEST_SAMPLES = 10_000


class ProblemSizes(NamedTuple):
    """The values of --rows and --columns, or None for the defaults of a suite."""

    rows: Sequence[int] | None = None
    columns: Sequence[int] | None = None

    def get_shapes(
        self,
        rows: Sequence[int] = DEFAULT_SAMPLE_COUNTS,
        columns: Sequence[int] = DEFAULT_FEATURE_COUNTS,
    ) -> list[tuple[int, int]]:
        """Return each (n_samples, n_features), with `rows` and `columns` as the defaults."""
        return list(product(self.rows or rows, self.columns or columns))


class BenchmarkProblem(NamedTuple):
    """A training set and a test set, with the true noise scale of each sample."""

    X: Float64Array
    y: Float64Array
    noise_scale: Float64Array
    X_test: Float64Array
    y_test: Float64Array
    noise_scale_test: Float64Array

    @property
    def case(self) -> str:
        return "{:,} × {}".format(*self.X.shape)

    def build_table(self) -> pd.DataFrame:
        """Return the training set with the columns x0, x1, ... and y, rounded as in a file."""
        return pd.DataFrame(self.X).add_prefix("x").assign(y=self.y).round(6)

    def truncate_test_set(self, n_samples: int) -> "BenchmarkProblem":
        return BenchmarkProblem(*self[:3], *(values[:n_samples] for values in self[3:]))

    def compute_rmse(self, predictions: Float64Array) -> float:
        return float(np.sqrt(np.mean((predictions - self.y_test) ** 2)))

    def score_intervals(self, intervals: Float64Array, level: float = 0.9) -> float:
        return mean_interval_score(self.y_test, intervals, level)


def make_linear_problem(n_samples: int, n_features: int) -> BenchmarkProblem:
    """Return a linear mean of correlated features, with heteroscedastic t(3) noise."""
    rng, n_total = np.random.default_rng([n_samples, n_features]), n_samples + N_TEST_SAMPLES
    X = rng.normal(size=(n_total, n_features)) + 0.5 * rng.normal(size=(n_total, 1))
    noise_scale = np.exp(0.3 * X[:, 0])
    y = X @ rng.normal(size=n_features) + noise_scale * rng.standard_t(3, n_total)
    return _split_train_test(X, y, noise_scale)


def make_nonlinear_problem(n_samples: int, n_features: int, seed: int = 0) -> BenchmarkProblem:
    """Return a sum of three ridge functions along random directions, with t(5) noise.

    The mean and the median are about equally efficient under t(5), so no loss has an advantage.
    """
    rng, n_total = np.random.default_rng([n_samples, n_features, seed]), n_samples + N_TEST_SAMPLES
    X = rng.normal(size=(n_total, n_features))
    directions = rng.normal(size=(n_features, 3))
    u = (X @ (directions / np.linalg.norm(directions, axis=0))).T
    signal = np.logaddexp(0, 2 * u[0]) / 2 + np.sin(1.5 * u[1]) + 1.5 / (1 + u[2] ** 2) - 1.5
    noise_scale = np.full(n_total, 0.3)
    return _split_train_test(X, signal + noise_scale * rng.standard_t(5, n_total), noise_scale)


def _split_train_test(*arrays: Float64Array) -> BenchmarkProblem:
    return BenchmarkProblem(
        *(values[N_TEST_SAMPLES:] for values in arrays),
        *(values[:N_TEST_SAMPLES] for values in arrays),
    )
