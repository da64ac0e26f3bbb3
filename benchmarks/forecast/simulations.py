"""Daily series whose true forecast distribution is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter

N_TRAINING_DAYS, HORIZON = 600, 60
# Kind -> series count, trend per day, AR(1) coefficient, state and observation noise scales
KINDS = {
    "stationary": (1, 0.0, 0.0, 0.0, 1.0),
    "random walk with noise": (1, 0.0, 1.0, 0.5, 1.0),
    "trend with AR(1) errors": (1, 0.02, 0.9, 1.0, 0.0),
    "panel of random walks": (8, 0.0, 1.0, 0.2, 1.0),
}


@dataclass(frozen=True)
class SimulatedSeries:
    X: pd.DataFrame
    y: np.ndarray
    is_training: np.ndarray
    true_mean: np.ndarray
    true_std: np.ndarray

    def score_intervals(self, intervals: np.ndarray) -> tuple[float, float]:
        """Return the expected coverage and 90% interval score of the test rows' intervals."""
        lower, upper = (intervals.T - self.true_mean) / self.true_std
        below = lower * stats.norm.cdf(lower) + stats.norm.pdf(lower)
        above = stats.norm.pdf(upper) - upper * stats.norm.sf(upper)
        scores = self.true_std * (upper - lower + 20 * (below + above))
        return np.mean(stats.norm.cdf(upper) - stats.norm.cdf(lower)), scores.mean()

    def compute_true_intervals(self) -> np.ndarray:
        return self.true_mean[:, None] + self.true_std[:, None] * stats.norm.ppf([0.05, 0.95])


def simulate_series(kind: str, seed: int) -> SimulatedSeries:
    n_series, trend, ar, state_std, noise_std = KINDS[kind]
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    days = np.arange(N_TRAINING_DAYS + HORIZON)
    x, shocks, noise = rng.normal(size=(3, n_series, len(days)))
    signal = 2 * x + trend * days + 3 * rng.normal(size=(n_series, 1))
    errors = lfilter([state_std], [1, -ar], shocks) + noise_std * noise

    state, variance = np.zeros(n_series), 0.0  # a Kalman filter with the true parameters
    means, stds = [], []
    for day in days:
        state, variance = ar * state, ar**2 * variance + state_std**2
        if day < N_TRAINING_DAYS:
            gain = variance / (variance + noise_std**2)
            state, variance = state + gain * (errors[:, day] - state), (1 - gain) * variance
        else:
            means.append(signal[:, day] + state)
            stds.append(np.full(n_series, (variance + noise_std**2) ** 0.5))
    dates = pd.date_range("2020-01-01", periods=len(days))
    X = pd.DataFrame({"date": np.tile(dates, n_series), "x": x.ravel()})
    if n_series > 1:
        X["series"] = np.repeat([f"s{index}" for index in range(n_series)], len(days))
    is_training = np.tile(days < N_TRAINING_DAYS, n_series)
    y = (signal + errors).ravel()
    return SimulatedSeries(X, y, is_training, np.ravel(means, "F"), np.ravel(stds, "F"))
