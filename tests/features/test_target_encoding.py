"""Cross-fitted target statistics, and the random effects behind them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hetreg.features.target_encoding import TargetEncoder
from hetreg.stats.random_effects import fit_random_effects


def encode_levels(levels, y, indicator_levels=()):
    X = np.column_stack([levels, levels, np.linspace(0, 1, len(y))])
    folds = np.arange(len(y)) % 4
    return TargetEncoder.fit_transform(X, y, np.ones(len(y)), [0], [2], folds, [indicator_levels])


def test_encoding_ignores_own_fold():
    rng = np.random.default_rng(0)
    levels = rng.integers(30, size=400)
    y = rng.normal(size=30)[levels] + rng.normal(size=400)
    in_fold = np.arange(400) % 4 == 1
    original, changed = (encode_levels(levels, y + shift * in_fold)[1] for shift in (0, 50))
    assert_allclose(changed[in_fold], original[in_fold], atol=1e-9)
    assert np.abs(changed - original)[~in_fold].max() > 0.1


def test_levels_with_indicators_have_no_effects():
    rng = np.random.default_rng(0)
    levels = rng.integers(30, size=400)
    encoder, X = encode_levels(levels, rng.normal(size=30)[levels] + rng.normal(size=400), [0, 1])
    assert not X[levels < 2, :2].any()
    assert not encoder.effects[0][:2].any()
    assert X[levels >= 2, 0].all()


def test_scale_effect_follows_noise():
    rng = np.random.default_rng(0)
    levels, noise = rng.integers(30, size=3000), np.geomspace(0.5, 5, 30)
    encoder, _ = encode_levels(levels, noise[levels] * rng.normal(size=3000))
    assert np.corrcoef(encoder.effects[0][:-1, 1], np.sqrt(noise))[0, 1] > 0.95


def test_random_effects_match_balanced_anova():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 1)) + rng.normal(size=(40, 6))
    within, between = values.var(axis=1, ddof=1).mean(), 6 * values.mean(axis=1).var(ddof=1)
    result = fit_random_effects(np.arange(40).repeat(6), values.ravel(), np.ones(240))
    assert result.within_variance == pytest.approx(within)
    assert result.variances[-1] == pytest.approx((between - within) / 6)
    expected = (1 - within / between) * (values.mean(axis=1) - values.mean())
    assert_allclose(result.effects, [*expected, 0])
