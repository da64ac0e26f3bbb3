"""The stack with the wide networks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hetreg import HetCQRNN, load, save
from hetreg.models.hetcqrnn.averaging import estimate_factor_from_pairs
from hetreg.models.hetcqrnn.conditional import KNOT_SCORES, Hurdle


@pytest.fixture(scope="module")
def diverging_modes():
    """Two equally likely modes at ±3·max(x, 0): normal at x ≤ 0, and bimodal at x = 1."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 1))
    y = 3 * X[:, 0].clip(min=0) * rng.choice([-1, 1], 2000) + 0.4 * rng.normal(size=2000)
    return X, y, HetCQRNN(random_state=0).fit(X, y)


def test_shape_depends_on_features(diverging_modes):
    """The quartile range over the 90% range is 0.41 at x < 0, and 0.84 at x = 0.9."""
    model = diverging_modes[2]
    quantiles = model.predict_quantiles([[-0.5], [0.9]], [0.05, 0.25, 0.75, 0.95])
    ratios = np.ptp(quantiles[:, 1:3], axis=1) / np.ptp(quantiles, axis=1)
    assert ratios == pytest.approx([0.41, 0.84], abs=0.07)


def test_stack_is_reproducible(diverging_modes, tmp_path):
    X, y, model = diverging_modes
    save(model, tmp_path / "model")
    expected = model.predict_interval(X)
    assert_array_equal(load(tmp_path / "model").predict_interval(X), expected)
    assert_array_equal(HetCQRNN(random_state=0, n_jobs=2).fit(X, y).predict_interval(X), expected)
    assert_allclose(model.predict_interval(X[37:38]), expected[37:38], rtol=1e-9)


def test_summary_names_members(diverging_modes):
    lines = diverging_modes[2].summary().sections["Fit"]
    assert "wide network" in lines["Ensemble"]
    assert diverging_modes[2].held_out_metrics_["coverage"] == pytest.approx(0.9, abs=0.01)


def test_scores_invert_transform():
    rng = np.random.default_rng(0)
    hurdle = Hurdle(rng.exponential(size=(50, len(KNOT_SCORES))).cumsum(axis=1), np.zeros((50, 2)))
    transform, scores = hurdle.build_transform(), rng.normal(0, 3, (50, 1))
    assert_allclose(transform(KNOT_SCORES[None]), hurdle.knots)
    assert_allclose(hurdle.compute_scores(transform(scores)[:, 0]), scores[:, 0])


@pytest.mark.parametrize("network_std", [0.0, 1.0, 3.0])
def test_ensemble_factor(network_std):
    """The mean of 5 networks with independent errors has the residual variance 1 + s² / 5."""
    rng = np.random.default_rng(0)
    first, second = (
        Hurdle(network_std * rng.normal(size=(20_000, 1)) + KNOT_SCORES, np.zeros((20_000, 2)))
        for _ in range(2)
    )
    expected = np.sqrt((1 + network_std**2 / 5) / (1 + network_std**2))
    actual = estimate_factor_from_pairs(first, second, rng.normal(size=20_000))
    assert actual == pytest.approx(expected, abs=0.02)


def test_tied_knots_give_nondecreasing_quantiles():
    hurdle = Hurdle(np.full((1, 13), 0.7), np.zeros((1, 2)))
    quantiles = hurdle.build_transform()(np.linspace(-4, 4, 801))
    assert (np.diff(quantiles) >= 0).all()
    assert np.isfinite(hurdle.compute_scores(np.array([0.7])))
