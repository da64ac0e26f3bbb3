import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import KFold, cross_val_score

import hetreg
from hetreg.metrics import (
    coverage_score,
    make_interval_scorer,
    mean_crps,
    mean_interval_score,
    mean_interval_width,
)

rng = np.random.default_rng(0)
y = rng.normal(size=50)
intervals = np.sort(rng.normal(size=(50, 2)))


def test_coverage_includes_bounds():
    assert hetreg.metrics.coverage_score([0, 1, 2, 3], [[0, 2]] * 4) == 0.75
    assert coverage_score([9], [[-np.inf, np.inf]]) == 1


def test_interval_score_equals_scaled_pinball_loss():
    losses = [mean_pinball_loss(y, intervals[:, i], alpha=tau) for i, tau in enumerate((0.1, 0.9))]
    assert mean_interval_score(y[:, None], intervals, 0.8) == pytest.approx(10 * sum(losses))


def test_crps_matches_normal_closed_form():
    taus = (np.arange(1000) + 0.5) / 1000
    expected = y * (2 * stats.norm.cdf(y) - 1) + 2 * stats.norm.pdf(y) - np.pi**-0.5
    actual = mean_crps(y, np.tile(stats.norm.ppf(taus), (50, 1)), taus)
    assert actual == pytest.approx(expected.mean(), rel=1e-4)


@pytest.mark.parametrize(
    "metric",
    [
        coverage_score,
        lambda y, intervals, **params: mean_interval_width(intervals, **params),
        lambda y, intervals, **params: mean_interval_score(y, intervals, 0.9, **params),
        lambda y, intervals, **params: mean_crps(y, intervals, [0.25, 0.75], **params),
    ],
)
def test_weights_equal_repeated_rows(metric):
    weights = np.arange(50) % 3
    expected = metric(y.repeat(weights), intervals.repeat(weights, axis=0))
    assert metric(y, intervals, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((y, intervals, 90), "level must be in"),
        ((y, intervals.T, 0.9), r"intervals must have shape \(n_samples, 2\)"),
        ((y, intervals[:, ::-1], 0.9), "lower > upper at row 0"),
        ((y[:1], intervals, 0.9), r"y_true must have shape \(50,\)"),
        ((np.ma.masked_equal(y, y[3]), intervals, 0.9), "y_true contains NaN at row 3"),
    ],
)
def test_invalid_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        mean_interval_score(*arguments)


def test_scorer_negates_held_out_score():
    scorer = pickle.loads(pickle.dumps(make_interval_scorer(0.8)))
    scores = cross_val_score(hetreg.OLS(), intervals, y, scoring=scorer, cv=KFold(2))
    bounds = hetreg.OLS().fit(intervals[25:], y[25:]).predict_interval(intervals[:25], 0.8)
    assert scores[0] == pytest.approx(-mean_interval_score(y[:25], bounds, 0.8))
