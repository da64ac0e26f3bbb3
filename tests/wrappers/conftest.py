import numpy as np
import pytest


@pytest.fixture
def make_data():
    """make_data(n_samples) returns linear data with the noise scale 1.2 + X[:, 0]."""

    def generate_data(n_samples):
        rng = np.random.default_rng(0)
        X = rng.uniform(-1, 1, (n_samples, 2))
        return X, X.sum(axis=1) + (1.2 + X[:, 0]) * rng.normal(size=n_samples)

    return generate_data
