"""HetCQRNN on simulated data with a known conditional distribution."""

import numpy as np
import pytest
from scipy import stats

from hetreg import OLS, HetCQRNN
from hetreg.models.base import RedundantColumnsWarning
from hetreg.models.hetcqrnn import regularization_path, residuals

NOISE_DISTRIBUTION = stats.gamma(2)


def make_data(n_samples, seed):
    """Return X, y, and the true location and scale of the skewed, heteroscedastic noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_samples, 4))
    location, scale = 2 * np.sin(3 * X[:, 0]) + X[:, 1], 0.4 * np.exp(X[:, 2])
    y = location + scale * NOISE_DISTRIBUTION.rvs(n_samples, random_state=rng)
    return X, y, location, scale


@pytest.fixture(scope="module")
def models():
    return [HetCQRNN(random_state=seed).fit(*make_data(1000, seed)[:2]) for seed in range(8)]


def compute_coverage(model, level):
    """Return the exact conditional coverage and the true scale of each test sample."""
    X, _, location, scale = make_data(2000, 99)
    bounds = (model.predict_interval(X, level) - location[:, None]) / scale[:, None]
    return np.diff(NOISE_DISTRIBUTION.cdf(bounds))[:, 0], scale


@pytest.mark.parametrize("level", [0.5, 0.8, 0.9, 0.95, 0.99])
def test_marginal_coverage(models, level):
    standard_error = np.sqrt(level * (1 - level) / (1000 * len(models)))
    coverage = np.mean([compute_coverage(model, level)[0].mean() for model in models])
    assert coverage == pytest.approx(level, abs=4 * standard_error)


def test_coverage_by_scale_quintile(models):
    coverage, scale = np.mean([compute_coverage(model, 0.9) for model in models], axis=0)
    assert coverage[scale.argsort()].reshape(5, -1).mean(axis=1) == pytest.approx(0.9, abs=0.04)


def test_predict_mean_with_skewed_noise(models):
    X, _, location, scale = make_data(2000, 99)
    mean = np.mean([(model.predict(X) - location) / scale for model in models])
    assert mean == pytest.approx(NOISE_DISTRIBUTION.mean(), abs=0.06)  # the median is 0.32 lower


def test_gross_outliers(models):
    X, y, _, _ = make_data(1000, 0)
    y[:40] += [1e3, 1e30] * 20
    model, reference = HetCQRNN(random_state=0).fit(X, y), models[0]
    assert np.abs(model.predict_interval(X, 0.5) - reference.predict_interval(X, 0.5)).mean() < 0.15
    assert model.predict_interval(X, 0.95)[:, 1].min() > 100  # 4% of new samples are outliers too


@pytest.mark.parametrize("weight", [3, 10])
def test_coverage_with_frequency_weights(weight):
    X, y, _, _ = make_data(400, 0)
    model = HetCQRNN(random_state=0).fit(X, y, np.full(400, weight))
    assert compute_coverage(model, 0.9)[0].mean() == pytest.approx(0.9, abs=0.045)


@pytest.mark.parametrize(
    ("threshold", "is_continuous"),
    [(3, False), (0, False), (-3, False), (3, True)],
    ids=["mostly_zero", "balanced", "mostly_one", "zero_inflated"],
)
def test_mean_and_point_mass_with_tied_target(threshold, is_continuous):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1000, 3))
    y = 1.0 * (2 * X[:, 0] + rng.logistic(size=1000) > threshold)
    if is_continuous:
        y *= 100 * rng.lognormal(size=1000)
    model = HetCQRNN(random_state=0).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=3 * y.std() / 1000**0.5)
    assert model.predict_cdf(X, 0).mean() == pytest.approx(np.mean(y == 0), abs=0.03)


def make_linear_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    return X, X @ [2, -1, 1] + rng.normal(size=200)


def test_interval_matches_ols_on_linear_data():
    X, y = make_linear_data()
    actual = HetCQRNN(random_state=0).fit(X, y).predict_interval(X)
    expected = OLS().fit(X, y).predict_interval(X)
    assert np.abs(actual - expected).mean() < 0.12


def test_residual_distribution_with_normal_noise():
    model = HetCQRNN(random_state=0).fit(*make_linear_data())
    taus = np.linspace(0.02, 0.98, 49)
    quantiles = model.model_.residual_distribution.ppf(taus)
    # The empirical quantiles of 200 samples have standard errors of 0.09 to 0.2.
    assert stats.zscore(quantiles) == pytest.approx(stats.zscore(stats.norm.ppf(taus)), abs=0.03)


def test_stacking_df_correction(monkeypatch):
    X, y, _, _ = make_data(180, 0)
    corrected = HetCQRNN(random_state=0).fit(X, y)
    monkeypatch.setattr(residuals, "compute_stacking_inflation", lambda *_: 1.0)
    uncorrected = HetCQRNN(random_state=0).fit(X, y)
    n_base_learners, taus = len(corrected.model_.base_learners), np.array([0.05, 0.25, 0.75, 0.95])
    assert n_base_learners > 1
    expected = uncorrected.model_.residual_distribution.ppf(taus) * (
        1 + (n_base_learners - 1) / 180
    )
    assert corrected.model_.residual_distribution.ppf(taus) == pytest.approx(expected)


def test_coverage_for_new_groups():
    def make_grouped_data(n_groups, group_size, seed):
        rng = np.random.default_rng(seed)
        groups = np.arange(n_groups).repeat(group_size)
        y = rng.normal(size=n_groups)[groups] + 0.1 * rng.normal(size=len(groups))
        return rng.normal(size=(n_groups, 5))[groups], y, groups

    X_test, y_test, _ = make_grouped_data(2000, 1, 99)

    def estimate_coverage(seed, use_groups):
        X, y, groups = make_grouped_data(60, 8, seed)
        model = HetCQRNN(random_state=0).fit(X, y, groups=groups if use_groups else None)
        lower, upper = model.predict_interval(X_test).T
        return np.mean((lower <= y_test) & (y_test <= upper))

    # With 60 groups the coverage has a standard deviation of 0.04, so the mean of 8 has 0.014.
    coverages = [estimate_coverage(seed, use_groups=True) for seed in range(8)]
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.045)
    assert estimate_coverage(0, use_groups=False) < 0.6


def test_minimum_sample_size_for_level():
    X, y, _, _ = make_data(19, 0)
    with pytest.raises(ValueError, match="19 are needed"):
        HetCQRNN().fit(X[:18], y[:18]).predict_interval(X, 0.95)
    assert np.isfinite(HetCQRNN().fit(X, y).predict_interval(X, 0.95)).all()


def test_inferred_censoring_bound():
    X, y, _, _ = make_data(300, 0)
    assert HetCQRNN(random_state=0).fit(X, np.maximum(y, 0)).predict_interval(X).min() == 0
    assert HetCQRNN(random_state=0).fit(X, y).lower_ == -np.inf


def test_coverage_with_partial_cross_fitting(monkeypatch):
    monkeypatch.setattr(regularization_path, "CROSS_FIT_SAMPLE_BUDGET", 1000)
    model = HetCQRNN(random_state=0).fit(*make_data(8000, 0)[:2])
    assert model.n_residuals_ == 800  # two of eight folds, and two of five of those
    assert compute_coverage(model, 0.9)[0].mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("seed", range(6))
def test_linear_trend_extrapolates(seed):
    x = np.arange(100.0)[:, None]
    y = 20 - 3 * x[:, 0] + 2 * np.random.default_rng(seed).normal(size=100)
    prediction = HetCQRNN(random_state=0).fit(x, y).predict([[-150], [250]])
    assert prediction == pytest.approx([470, -730], abs=6)  # OLS has a standard error of 1.4


def test_only_constant_columns_are_redundant_in_wide_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 60))
    X[:, 3] = 1
    with pytest.warns(RedundantColumnsWarning):
        model = HetCQRNN(random_state=0).fit(X, X[:, -1] + rng.normal(size=40))
    assert len(model.redundant_columns_) == 1
