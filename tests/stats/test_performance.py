"""The performance measures against OLS's closed forms, statsmodels and the jackknife."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint
from statsmodels.tools import eval_measures

from hetreg.stats.performance import compute_performance

SLOPE, ROW_COUNT = 0.4, 12
DF = ROW_COUNT - 2
X = np.linspace(-1, 1, ROW_COUNT)
SLOPE_SD = 1 / np.sqrt(X @ X)
CRITICAL_VALUE = stats.t.ppf(0.975, DF)


def simulate_ols(replication_count, seed=0):
    """Return the slope's statistics in a fixed design with standard normal errors."""
    y = SLOPE * X + np.random.default_rng(seed).normal(size=(replication_count, ROW_COUNT))
    estimate = y @ X / (X @ X)
    residuals = y - y.mean(axis=1, keepdims=True) - np.outer(estimate, X)
    std_error = SLOPE_SD * np.sqrt((residuals**2).sum(axis=1) / DF)
    return {
        "truth": np.full(replication_count, SLOPE),
        "estimate": estimate,
        "std_error": std_error,
        "lower": estimate - CRITICAL_VALUE * std_error,
        "upper": estimate + CRITICAL_VALUE * std_error,
        "p_value": 2 * stats.t.sf(np.abs(estimate / std_error), DF),
    }


def compute_measures(values):
    return compute_performance(**values, confidence_level=0.95)


def test_measures_match_closed_forms():
    count = 40_000
    noncentral = stats.nct(DF, SLOPE / SLOPE_SD)
    power = noncentral.sf(CRITICAL_VALUE) + noncentral.cdf(-CRITICAL_VALUE)
    width = stats.chi(DF, scale=2 * CRITICAL_VALUE * SLOPE_SD / np.sqrt(DF))
    # The value, and sqrt(count) times its Monte Carlo error
    expected = {
        "bias": (0, SLOPE_SD),
        "empirical_se": (SLOPE_SD, SLOPE_SD / np.sqrt(2)),
        "mse": (SLOPE_SD**2, np.sqrt(2) * SLOPE_SD**2),
        "model_se": (SLOPE_SD, SLOPE_SD / np.sqrt(2 * DF)),
        "relative_se_error": (0, np.sqrt(1 / (2 * DF) + 1 / 2)),
        "ci_coverage": (0.95, np.sqrt(0.95 * 0.05)),
        "bias_eliminated_coverage": (0.95, np.sqrt(0.95 * 0.05)),
        "ci_width": (width.mean(), width.std()),
        "rejection_rate": (power, np.sqrt(power * (1 - power))),
    }
    measures = compute_measures(simulate_ols(count))
    assert measures.keys() == expected.keys()
    for name, (value, deviation) in expected.items():
        mcse = deviation / np.sqrt(count)
        assert measures[name].estimate == pytest.approx(value, abs=3.5 * mcse), name
        assert measures[name].mcse == pytest.approx(mcse, rel=0.04), name


def test_measures_match_statsmodels():
    values = simulate_ols(500)
    measures, estimate = compute_measures(values), values["estimate"]
    assert measures["bias"].estimate == pytest.approx(eval_measures.bias(estimate, SLOPE))
    assert measures["mse"].estimate == pytest.approx(eval_measures.mse(estimate, SLOPE))
    assert measures["empirical_se"].estimate == pytest.approx(
        eval_measures.stde(estimate, SLOPE, ddof=1)
    )
    rate, mcse, _ = measures["rejection_rate"]
    limits = proportion_confint((values["p_value"] <= 0.05).sum(), 500, 2 * stats.norm.sf(1))
    assert (rate - mcse, rate + mcse) == pytest.approx(limits)


def test_monte_carlo_errors_match_jackknife():
    count = 1_000
    values = simulate_ols(count)
    deleted = [
        compute_measures({name: np.delete(column, index) for name, column in values.items()})
        for index in range(count)
    ]
    measures = compute_measures(values)
    del measures["bias_eliminated_coverage"]  # not smooth, so the jackknife is inconsistent
    for name, measure in measures.items():
        jackknife = np.sqrt(count - 1) * np.std([entry[name].estimate for entry in deleted])
        assumes_normality = name in ("empirical_se", "relative_se_error")
        tolerance = 0.12 if assumes_normality else 0.002  # 3 sd of the kurtosis's effect
        assert measure.mcse == pytest.approx(jackknife, rel=tolerance), name


def test_bias_elimination_and_random_truth():
    values = simulate_ols(200)
    expected = compute_measures(values)
    truth_shift = np.random.default_rng(1).normal(size=200)
    shifted = {name: values[name] + truth_shift + 5 for name in ("estimate", "lower", "upper")}
    measures = compute_measures(values | shifted | {"truth": SLOPE + truth_shift})
    assert measures["bias"].estimate == pytest.approx(expected["bias"].estimate + 5)
    assert measures["ci_coverage"].estimate == 0
    for name in ("empirical_se", "bias_eliminated_coverage"):
        assert measures[name] == pytest.approx(expected[name])


def test_missing_values_are_excluded():
    values = simulate_ols(50)
    expected = compute_measures({name: column[10:] for name, column in values.items()})
    values["p_value"][:] = np.nan  # the interval then gives the same test
    for name in ("estimate", "std_error", "lower", "upper"):
        values[name][:10] = np.nan
    assert compute_measures(values) == expected
