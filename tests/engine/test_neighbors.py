"""The compiled neighbor search, against a direct computation."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from hetreg.engine.neighbors import search_neighbors

TAUS = np.array([0.1, 0.5, 0.9])


@pytest.mark.parametrize("interior", [(0, 300), (60, 250)])
@pytest.mark.parametrize("n_neighbors", [20, 300])
def test_quantiles_and_masses_match_direct_computation(interior, n_neighbors):
    rng = np.random.default_rng(0)
    references = np.column_stack([rng.normal(size=(300, 3)), np.arange(300) % 10]).astype("f4")
    queries, sample_weight = references[:37], rng.uniform(1, 2, 300).astype("f4")
    indices, masses = search_neighbors(
        queries, references, sample_weight, n_neighbors, np.array(interior), TAUS
    )

    distances = cdist(queries[:, :3], references[:, :3])
    distances[queries[:, 3:] == references[:, 3]] = np.inf
    is_near = distances <= np.sort(distances)[:, [n_neighbors - 1]]
    weights = is_near * sample_weight / distances**3
    parts = np.split(weights / weights.sum(axis=1, keepdims=True), interior, axis=1)
    tolerance = 0.05 if n_neighbors < 300 else 1e-4  # the bisection admits a few more rows
    assert pytest.approx(np.array([parts[0].sum(1), parts[2].sum(1)]), abs=tolerance) == masses.T
    cdf = np.pad(parts[1].cumsum(axis=1), [(0, 0), (1, 0)]) / parts[1].sum(axis=1, keepdims=True)
    assert (np.take_along_axis(cdf, indices - interior[0], 1) < TAUS + tolerance).all()
    assert (np.take_along_axis(cdf, indices - interior[0] + 1, 1) > TAUS - tolerance).all()
