"""Tests of `HetCQRNN.fit(time=...)`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hetreg
from hetreg import HetCQRNN
from hetreg.metrics import coverage_score
from hetreg.models.hetcqrnn.trend import is_trending, select_forecast_cycles
from hetreg.models.validation import TrainingData

TAUS = [0.05, 0.3, 0.5, 0.95]


def fit_forecast(X, y, time="t", groups=None, sample_weight=None, **params):
    model = HetCQRNN(random_state=0, n_folds=2, **params)
    return model.fit(X, y, sample_weight, groups, time)


@pytest.fixture(scope="module")
def panel():
    """30 random walks with unit steps, and a model of their first 40 periods."""
    rng = np.random.default_rng(0)
    shops = np.repeat([f"s{index}" for index in range(30)], 50)
    X = pd.DataFrame({"t": np.tile(np.arange(50), 30), "shop": shops, "x": rng.normal(size=1500)})
    y = rng.normal(size=(30, 50)).cumsum(axis=1) + rng.normal(0, 20, (30, 1))
    y = y.ravel() + 2 * X.x
    return X, y, fit_forecast(X[X.t < 40], y[X.t < 40], groups=X.shop[X.t < 40])


def test_random_walk_width(panel):
    X, y, model = panel
    for horizon in (1, 9):
        width = np.diff(model.predict_interval(X[X.t == 39 + horizon])).mean()
        assert width == pytest.approx(3.29 * horizon**0.5, rel=0.3)
    assert 0.8 < coverage_score(y[X.t >= 40], model.predict_interval(X[X.t >= 40])) < 0.98


def test_new_series(panel):
    X, y, model = panel
    intervals = model.predict_interval(X[X.t == 40].assign(shop="new"))
    assert coverage_score(y[X.t == 40], intervals) > 0.75
    assert np.diff(intervals).mean() == pytest.approx(3.29 * 20, rel=0.4)


def test_consistent_distribution_and_round_trip(panel, tmp_path):
    X, _, model = panel
    rows = X.iloc[[5, 45, 99, 149]].assign(shop=["s0", "s0", "s1", "new"])
    quantiles = model.predict_quantiles(rows, TAUS)
    assert_allclose(model.predict_cdf(rows, quantiles), [TAUS] * 4, atol=1e-6)
    draws = model.sample_y(rows, 10_000, random_state=0)
    assert (np.abs(draws.mean(axis=1) - model.predict(rows)) < 0.04 * draws.std(axis=1)).all()
    assert_allclose(model.predict_quantiles(rows[1:2], TAUS), quantiles[1:2])
    hetreg.save(model, tmp_path / "model.hetreg")
    loaded = hetreg.load(tmp_path / "model.hetreg")
    assert_array_equal(loaded.predict_quantiles(rows.iloc[:, ::-1], TAUS), quantiles)
    assert model.summary().sections["Fit"]["Series"] == "30, by column 'shop'"


def test_counts_in_array():
    rng = np.random.default_rng(1)
    X = np.column_stack([np.arange(600.0).clip(max=190), rng.normal(size=600)])
    y = rng.poisson(np.exp(0.7 * X[:, 1])).clip(max=4)
    model = fit_forecast(X[:190], y[:190], time=0, upper=4)
    assert_array_equal(np.unique(model.sample_y(X[190:], 5, random_state=0)), range(5))
    assert model.predict(X[190:]).mean() == pytest.approx(y[190:].mean(), abs=0.3)
    assert coverage_score(y[190:], model.predict_interval(X[190:])) > 0.88
    without_time = fit_forecast(X[:190], y[:190], time=None, upper=4)
    assert_array_equal(model.predict(X[:190]), without_time.predict(X[:190]))


def test_multiplicative_season():
    rng = np.random.default_rng(2)
    months = np.arange(132)
    X = pd.DataFrame({"t": pd.date_range("2010-01-01", periods=132, freq="MS")})
    mean = 100 * np.exp(0.015 * months + 0.4 * np.sin(np.pi * months / 6))
    model = fit_forecast(X[:120], (mean * rng.lognormal(0, 0.02, 132))[:120])
    assert_allclose(model.predict(X[120:]), mean[120:], rtol=0.08)


def test_nonlinear_heteroscedastic_effect():
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"t": np.arange(500), "x": rng.uniform(-2, 2, 500)})
    y = 0.05 * X.t + 3 * X.x**2 - 20 + 0.5 * np.exp(X.x / 2) * rng.normal(size=500)
    rows = pd.DataFrame({"t": 520, "x": [-1.5, 0, 1.5]})
    model = fit_forecast(X.assign(year=X.t // 100), y)
    assert_allclose(model.predict(rows.assign(year=5)), 6 + 3 * rows.x**2, atol=0.8)
    widths = np.diff(model.predict_interval(rows.assign(year=5)))
    assert widths[2] > 1.8 * widths[0]


def test_many_categories():
    rng = np.random.default_rng(9)
    codes, effects = rng.integers(25, size=300), rng.normal(0, 5, 25)
    X = pd.DataFrame({"t": np.arange(300), "product": pd.Categorical(codes)})
    model = fit_forecast(X[:190], (effects[codes] + rng.normal(size=300))[:190])
    assert np.std(model.predict(X[190:]) - effects[codes[190:]]) < 1.5


def test_shape_constraints():
    rng = np.random.default_rng(4)
    X = pd.DataFrame({"t": np.arange(120), "a": rng.normal(size=120), "b": rng.normal(size=120)})
    y = np.exp(np.sin(2 * X.a) + X.b / 2 + rng.normal(0, 0.3, 120))
    model = fit_forecast(X, y, monotonic_cst={"a": 1}, additive=True, lower=-100)
    grid = pd.DataFrame({"t": 125, "a": np.linspace(-3, 3, 20)})
    low, high = (model.predict_quantiles(grid.assign(b=b), TAUS) for b in (-1, 1))
    assert np.diff(low, axis=0).min() > -1e-9
    assert np.ptp(high - low) < 1e-6


def test_row_order_and_zero_weights():
    rng = np.random.default_rng(5)
    X, y = pd.DataFrame({"t": np.arange(50.0)}), rng.normal(size=50).cumsum()
    expected = fit_forecast(X[:40], y[:40]).predict_interval(X[40:])
    model = fit_forecast(X[::-1], y[::-1], sample_weight=(X.t[::-1] < 40) * 1, n_jobs=2)
    assert_allclose(model.predict_interval(X[40:]), expected)
    with pytest.raises(ValueError, match="time='t' is missing or infinite at row 0"):
        model.predict(pd.DataFrame({"t": [np.nan]}))


@pytest.mark.parametrize("constant", [False, True])
def test_few_periods(constant):
    X = pd.DataFrame({"t": np.repeat(np.arange(5), 10), "x": np.arange(50) % 10})
    y = np.full(50, 3.0) if constant else np.random.default_rng(6).normal(3, 1, 50)
    lower, upper = fit_forecast(X[:40], y[:40]).predict_interval(X[40:41])[0]
    assert -3 < lower <= 3 + 1e-3
    assert 3 - 1e-3 <= upper < 9
    with pytest.raises(ValueError, match="at least 4 distinct values; got 3"):
        fit_forecast(X[:30], y[:30])


def test_select_forecast_cycles():
    days, series = np.arange(700.0), np.zeros(700, dtype=int)

    def count_seasons(mean):
        walks = np.random.default_rng(7).normal(0, 0.2, (20, 700)).cumsum(axis=1)
        samples = (TrainingData(days[:, None], mean + walk, np.ones(700)) for walk in walks)
        return sum("season" in select_forecast_cycles(data, days, series) for data in samples)

    assert count_seasons(0) < 10
    assert count_seasons(9 * np.sin(2 * np.pi * days / 365.25)) == 20


def test_is_trending():
    times = np.random.default_rng(8).permutation(100) // 2
    assert is_trending(times // 12, times)
    assert is_trending(-times, times)
    assert not is_trending(times % 12, times)
    assert not is_trending(times // 30, times)
