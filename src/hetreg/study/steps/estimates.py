"""Aggregate the replications into estimates with Monte Carlo standard errors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hetreg.study.columns import (
    ESTIMATE_COLUMNS,
    INTERVAL_METRICS,
    KEY_COLUMNS,
    N_BINS,
    POINT_METRICS,
)

# A method whose every fit failed still gets a row for these.
ALWAYS_REPORTED = {"rmse", "mae", "coverage", "width", "interval_score"}


def summarize_metrics(rows: pd.DataFrame, own_metrics: Sequence[str] = ()) -> pd.DataFrame:
    fits = select_one_row_per_fit(rows).assign(level=np.nan)
    parts = [_summarize_metric(fits, metric) for metric in [*POINT_METRICS, *own_metrics]]
    parts += [_summarize_metric(rows[rows["has_interval"]], metric) for metric in INTERVAL_METRICS]
    table = pd.concat([*parts, _estimate_efficiency(fits)])
    order = [*KEY_COLUMNS, "level", "metric"]
    return table.sort_values(order, na_position="first")[[*KEY_COLUMNS, "level", *ESTIMATE_COLUMNS]]


def compute_conditional_coverage(rows: pd.DataFrame) -> pd.DataFrame:
    parts = []
    for index in range(N_BINS):
        bin_values = {name: rows[f"{name}:{index}"].astype(float) for name in ("x", "width")}
        part = _estimate_mean(rows, rows[f"coverage:{index}"].astype(float))
        part[list(bin_values)] = _group_by_cell(rows, pd.DataFrame(bin_values)).mean()
        parts.append(part[part["n_ok"] > 0].reset_index().assign(bin=index))
    table = pd.concat(parts).rename(columns={"estimate": "coverage"})
    order = [*KEY_COLUMNS, "level", "bin"]
    return table.sort_values(order)[[*order, "x", "coverage", "mcse", "width", "n_ok"]]


def summarize_timings(rows: pd.DataFrame) -> pd.DataFrame:
    seconds = select_one_row_per_fit(rows).groupby(KEY_COLUMNS)["fit_seconds"]
    names = {"mean_seconds": "mean", "median_seconds": "median", "mcse": "sem", "n_ok": "count"}
    return seconds.agg(**names).reset_index()


def select_one_row_per_fit(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["level"] == rows["level"].min()]


def _group_by_cell(
    rows: pd.DataFrame, values: pd.Series | pd.DataFrame
) -> pd.api.typing.SeriesGroupBy:
    return values.groupby(
        [rows[key] for key in [*KEY_COLUMNS, "level"]], dropna=False, observed=True
    )


def _estimate_mean(rows: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """Return each cell's mean. Splits overlap, so for tables var = s²(1/n + n_test/n_train)."""
    table = _group_by_cell(rows, values).agg(estimate="mean", sd="std", n_ok="count", n="size")
    overlap = (
        _group_by_cell(rows, rows["n_test"] / rows["n_train"]).mean() if "dataset" in rows else 0
    )
    table["mcse"] = table["sd"] * np.sqrt(1 / table["n_ok"] + overlap)
    table["n_failed"] = table["n"] - table["n_ok"]
    return table


def _summarize_metric(rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    table = _estimate_mean(rows, rows[metric])
    reference_metric = "rmse_true" if metric in POINT_METRICS else "coverage"
    all_failed = (
        _group_by_cell(rows, rows[[metric, reference_metric]].notna().any(axis=1)).sum() == 0
    )
    is_reported = (table["n_ok"] > 0) | (all_failed & (metric in ALWAYS_REPORTED))
    return table[is_reported].reset_index().assign(metric=metric)


def _estimate_efficiency(fits: pd.DataFrame) -> pd.DataFrame:
    """Return OLS's exact slope variance over the method's MSE, with a delta-method error."""
    variance = fits["ols_slope_variance"]
    error = fits["slope_mse"].where(variance.notna())
    mean_variance, mean_error = (
        _group_by_cell(fits, v).transform("mean") for v in (variance, error)
    )
    ratio = mean_variance / mean_error
    table = _estimate_mean(fits, ratio + (variance - ratio * error) / mean_error)
    return table[table["n_ok"] > 0].reset_index().assign(metric="efficiency")
