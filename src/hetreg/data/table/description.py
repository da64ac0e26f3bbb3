"""Describe the parsed columns and the target of a table."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hetreg.data.table.leakage import detect_leakage_columns
from hetreg.utils.formatting import format_list

MIN_POINT_MASS_ROWS, MIN_POINT_MASS_FRACTION, MIN_POINT_MASS_RATIO = 10, 0.03, 4


def describe_columns(X: pd.DataFrame, y: ArrayLike) -> pd.DataFrame:
    """Return the type, counts, range or commonest labels, and leakage kind of each column."""
    leakage = {candidate.column: candidate.kind for candidate in detect_leakage_columns(X, y)}
    return pd.DataFrame(
        {
            "column": name,
            "type": {"f": "number", "M": "date"}.get(column.dtype.kind, "category"),
            "missing": int(column.isna().sum()),
            "distinct": column.nunique(),
            "values": _describe_values(column.dropna()),
            "note": f"possible {leakage[name]}" if name in leakage else "",
        }
        for name, column in X.items()
    )


def find_point_masses(y: ArrayLike) -> dict[float, float]:
    """Return the fraction of `y` at each value that is far more frequent than its neighbors.

    Rounding and counting produce ties too, but with similar frequencies at adjacent values.
    """
    values, counts = np.unique(y, return_counts=True)
    padded = np.pad(counts, 1)
    is_point_mass = (counts >= MIN_POINT_MASS_RATIO * np.maximum(padded[:-2], padded[2:])) & (
        counts >= max(MIN_POINT_MASS_ROWS, MIN_POINT_MASS_FRACTION * counts.sum())
    )
    largest = np.flatnonzero(is_point_mass)[np.argsort(-counts[is_point_mass])[:3]]
    return {float(values[index]): float(counts[index] / counts.sum()) for index in largest}


def _describe_values(values: pd.Series) -> str:
    if values.dtype.kind == "f":
        return f"{values.min():.10g} to {values.max():.10g}"
    if values.dtype.kind == "M":
        return f"{values.min()} to {values.max()}".replace(" 00:00:00", "")
    counts = values.value_counts()
    return format_list(counts.index[counts > 0].tolist(), 3)
