"""Collect each replication's estimates of the true parameters, and summarize their performance."""

import numpy as np
import pandas as pd

from hetreg.stats.performance import compute_performance
from hetreg.study.columns import (
    COEFFICIENT_COLUMNS,
    ESTIMATE_COLUMNS,
    KEY_COLUMNS,
    format_estimand_column,
)

VALUE_COLUMNS = ["truth", *COEFFICIENT_COLUMNS]
COLUMN_TYPES = {
    **dict.fromkeys(KEY_COLUMNS, "str"),
    "replication": "int64",
    "estimand": "str",
    **dict.fromkeys(VALUE_COLUMNS, "float64"),
}
# A method whose every fit failed still gets a row for these.
ALWAYS_REPORTED = {"bias", "mse"}


def collect_estimates(fits: pd.DataFrame) -> pd.DataFrame:
    """Return a row per fit and estimand, for the methods that estimate it or always fail."""
    prefix = format_estimand_column("", "truth")
    parts = [pd.DataFrame(columns=list(COLUMN_TYPES)).astype(COLUMN_TYPES)]
    for name in [column.removeprefix(prefix) for column in fits if column.startswith(prefix)]:
        values = {key: fits.get(format_estimand_column(name, key), np.nan) for key in VALUE_COLUMNS}
        part = fits[[*KEY_COLUMNS, "replication"]].assign(estimand=name, **values)
        status = pd.DataFrame(
            {"estimated": part["estimate"].notna(), "failed": fits["error"].notna()}
        ).groupby(fits["method"])
        is_reported = status["estimated"].transform("any") | status["failed"].transform("all")
        parts.append(part[is_reported & part["truth"].notna()].astype(COLUMN_TYPES))
    order = [*KEY_COLUMNS, "estimand", "replication"]
    return pd.concat(parts).sort_values(order, ignore_index=True)


def summarize_performance(estimates: pd.DataFrame, confidence_level: float) -> pd.DataFrame:
    """Return a row per scenario, method, estimand and performance measure."""
    keys = [*KEY_COLUMNS, "estimand"]
    rows = []
    for key, group in estimates.groupby(keys):
        arrays = {name: group[name].to_numpy() for name in VALUE_COLUMNS}
        measures = compute_performance(**arrays, confidence_level=confidence_level)
        rows += [
            (*key, name, *measure, len(group) - measure.n_ok)
            for name, measure in measures.items()
            if measure.n_ok or name in ALWAYS_REPORTED
        ]
    return pd.DataFrame(rows, columns=[*keys, *ESTIMATE_COLUMNS])
