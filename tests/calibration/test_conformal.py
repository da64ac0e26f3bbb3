import tracemalloc
from fractions import Fraction
from math import ceil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hetreg.calibration.conformal import (
    ConformityScores,
    compute_conformal_quantiles,
    compute_conformal_rank,
    conformal_interval,
)


@pytest.mark.parametrize("level", ["0.07", "0.55", "0.8", "0.9", "0.95", "0.99"])
def test_rank_uses_exact_arithmetic(level):
    for n in range(99, 400):
        assert compute_conformal_rank(n, float(level)) == ceil((n + 1) * Fraction(level))


def test_too_few_scores_error():
    assert compute_conformal_rank(19, 0.95) == 19
    with pytest.raises(ValueError, match="18 calibration rows: 19 are needed"):
        compute_conformal_rank(18, 0.95)


def make_bands_and_scores(seed, n_folds, n_scores, n_samples, max_weight):
    rng = np.random.default_rng(seed)
    bands = rng.uniform(0.1, 2, (n_folds, 3, n_samples)).round(1)
    weights = rng.integers(1, max_weight + 1, n_scores).astype(float)
    folds = rng.integers(n_folds, size=n_scores)
    return bands, ConformityScores(rng.normal(size=n_scores).round(1), weights, folds)


def sort_all_bounds(bands, scores, values):
    """Apply the definition: sort the bounds from all calibration rows for each new row."""
    location, lower_scale, upper_scale = bands[scores.folds].transpose(1, 0, 2)
    bounds = location + values[:, None] * np.where(values[:, None] < 0, lower_scale, upper_scale)
    return np.sort(np.repeat(bounds, scores.sample_weight.astype(int), axis=0), axis=0)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    seed=st.integers(0, 10**6),
    n_folds=st.integers(1, 25),
    n_scores=st.integers(19, 150),
    max_weight=st.sampled_from([1, 4]),
    level=st.sampled_from([0.6, 0.8, 0.9, 0.95]),
)
def test_bounds_match_full_matrix(seed, n_folds, n_scores, max_weight, level):
    bands, scores = make_bands_and_scores(seed, n_folds, n_scores, 7, max_weight)
    rank = ceil((int(scores.sample_weight.sum()) + 1) * Fraction(str(level)))
    lower = sort_all_bounds(bands, scores, -np.abs(scores.values))[-rank]
    upper = sort_all_bounds(bands, scores, np.abs(scores.values))[rank - 1]
    np.testing.assert_array_equal(conformal_interval(bands, scores, level).T, [lower, upper])

    signed = sort_all_bounds(bands, scores, scores.values)
    quantiles = compute_conformal_quantiles(bands, scores, np.array([1 - level, level]))
    np.testing.assert_array_equal(quantiles.T, [signed[-rank], signed[rank - 1]])


def test_peak_memory():
    bands, scores = make_bands_and_scores(0, 5, 20_000, 10_000, 1)
    tracemalloc.start()
    bounds = conformal_interval(bands, scores, 0.9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # the matrix would take 1,600 MB
    np.testing.assert_array_equal(bounds[-3:], conformal_interval(bands[..., -3:], scores, 0.9))
