from dataclasses import replace

import numpy as np
import pytest

from hetreg.data import generators
from hetreg.data.sample import Sample
from hetreg.stats.quantiles import CRPS_TAUS
from hetreg.study.steps import metrics


def test_observed_scores():
    test = Sample(np.zeros((3, 1)), np.array([0.0, 2.0, -4.0]))
    bounds = np.array([[-1.0, 1.0]] * 3)
    scores = metrics.compute_interval_scores(test, bounds, 0.8)
    assert scores["interval_score"] == pytest.approx(2 + 10 * (0 + 1 + 3) / 3)
    assert metrics.compute_coverage(test, bounds).tolist() == [1, 0, 0]
    point = metrics.compute_point_scores(test, np.zeros(3), None)
    assert point == pytest.approx({"rmse": (20 / 3) ** 0.5, "mae": 2})


@pytest.mark.parametrize("errors", ["normal", "laplace", "chi2", "t3", "cauchy"])
def test_expected_scores_match_observed(errors):
    test = generators.bands(np.random.default_rng(1), 400_000, spread="uneven", errors=errors)
    observed = replace(test, error_distribution=None)
    bounds, truth = test.signal[:, None] + [-0.5, 1.0], test.quantiles([0.05, 0.95])
    exact = metrics.compute_interval_scores(test, bounds, 0.9)
    actual, oracle = (
        metrics.compute_interval_scores(observed, b, 0.9)["interval_score"] for b in (bounds, truth)
    )
    assert exact["interval_score_excess"] == pytest.approx(actual - oracle, rel=0.03)
    expected = np.nan if errors == "cauchy" else actual
    assert exact["interval_score"] == pytest.approx(expected, rel=0.02, nan_ok=True)
    coverage = metrics.compute_coverage(observed, bounds).mean()
    assert metrics.compute_coverage(test, bounds).mean() == pytest.approx(coverage, abs=0.003)
    assert metrics.compute_coverage(test, truth) == pytest.approx(np.full(len(test), 0.9))


def test_crps_of_normal_oracle():
    test = generators.slopes(np.random.default_rng(0), 10)
    scores = metrics.compute_distribution_scores(test, test.quantiles(CRPS_TAUS), CRPS_TAUS)
    assert scores["crps"] == pytest.approx(np.pi**-0.5, rel=0.005)
    assert scores["crps_excess"] == pytest.approx(0, abs=1e-12)
