import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hetreg.study import columns
from hetreg.study.steps import estimates


def summarize_values(**values):
    rows = pd.DataFrame(values).assign(study="s", scenario="c", method="m", level=0.9)
    rows = rows.assign(**{name: np.nan for name in columns.METRICS if name not in rows})
    return estimates.summarize_metrics(
        rows.assign(has_interval=True, n_train=75, n_test=25)
    ).set_index("metric")


def test_mcse_and_failure_count():
    row = summarize_values(rmse=[1.0, 2.0, np.nan, 6.0]).loc["rmse"]
    assert (row.estimate, row.n_ok, row.n_failed) == (3, 3, 1)
    assert row.mcse == pytest.approx(stats.sem([1, 2, 6]))


def test_mcse_of_overlapping_splits():
    row = summarize_values(rmse=[1.0, 2.0, 6.0], dataset="d").loc["rmse"]
    assert row.mcse == pytest.approx(np.sqrt(7 * (1 / 3 + 25 / 75)))


def test_efficiency_mcse_matches_bootstrap():
    rng = np.random.default_rng(0)
    variance = rng.gamma(20, size=2000)
    error = variance * rng.chisquare(3, 2000) / 6
    row = summarize_values(slope_mse=error, ols_slope_variance=variance).loc["efficiency"]
    resamples = rng.integers(2000, size=(1000, 2000))
    ratios = variance[resamples].mean(axis=1) / error[resamples].mean(axis=1)
    assert row.estimate == pytest.approx(variance.mean() / error.mean())
    assert row.mcse == pytest.approx(ratios.std(), rel=0.07)
