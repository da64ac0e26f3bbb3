"""The least-squares rule ensemble."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hetreg.models.hetcqrnn.rules import RuleEnsemble


@given(st.integers(0, 2**32 - 1))
def test_optimize_thresholds_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    X, sample_weight = rng.integers(0, 12, (60, 2)).astype(float), rng.uniform(0.5, 2, 60)
    y = 2.0 * (X[:, 1] > 5) + rng.normal(size=60)
    ensemble = RuleEnsemble(X, y, sample_weight)
    _, rule, threshold = ensemble.find_best_split(complexity_penalty=0)
    ensemble.split_rule(rule, threshold)
    ensemble.fit()
    x, (intercept, left, right) = X[:, threshold.column], ensemble.coefficients
    candidates = np.unique(x)[:-1]
    losses = [
        sample_weight @ (y - intercept - np.where(x > candidate, right, left)) ** 2
        for candidate in candidates
    ]
    ensemble.optimize_thresholds()
    assert ensemble.thresholds[0].start == candidates[np.argmin(losses)]
