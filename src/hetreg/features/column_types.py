"""Infer the type of a data frame column, and convert numbers and dates to floats."""

from typing import Literal

import numpy as np
import pandas as pd

from hetreg.utils.formatting import quote_label
from hetreg.utils.labels import MAX_DISCRETE_VALUES, are_placeholders, is_mostly_numeric
from hetreg.utils.typing import Float64Array

ColumnType = Literal["number", "date", "text"]

NUMERIC_DTYPES = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}
DURATION_DTYPES = {"timedelta", "timedelta64"}
DATE_DTYPES = {"date", "datetime", "datetime64", "period"}


def infer_column_type(column: pd.Series) -> ColumnType:
    """Return whether `column` is encoded as a number, a date or text."""
    inferred_dtype = pd.api.types.infer_dtype(column)
    if inferred_dtype == "complex":
        raise ValueError(f"Complex data not supported in column {column.name!r}")
    if inferred_dtype in NUMERIC_DTYPES | DURATION_DTYPES:
        return "number"
    if inferred_dtype in DATE_DTYPES:
        return "date"
    if inferred_dtype != "categorical":
        _reject_numeric_text(column.dropna())
    return "text"


def convert_to_numbers(column: pd.Series) -> Float64Array:
    """Return `column` as floats, with NaN for missing values and durations in hours."""
    inferred_dtype = pd.api.types.infer_dtype(column)
    if inferred_dtype in DURATION_DTYPES:
        return (pd.to_timedelta(column) / pd.Timedelta(hours=1)).to_numpy(dtype=float)
    numbers = pd.to_numeric(
        column.astype(object) if inferred_dtype in DATE_DTYPES else column, errors="coerce"
    )
    _check_conversion(column, numbers, "numbers")
    return numbers.to_numpy(dtype=float, na_value=np.nan)


def convert_to_days(column: pd.Series) -> Float64Array:
    """Return `column` as days since 1970-01-01 UTC. Text must be in ISO 8601 format."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    is_number = pd.api.types.is_numeric_dtype(column)
    values = pd.Series(pd.NaT, column.index) if is_number else column
    # Deciding whether to cache takes several times longer than converting a datetime column.
    dates = pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce", cache=False)
    _check_conversion(column, dates, "dates")
    microseconds = dates.dt.tz_localize(None).to_numpy(dtype="datetime64[us]")
    return (microseconds - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


def _check_conversion(column: pd.Series, converted: pd.Series, type_name: str) -> None:
    """Raise if a value of `column` became missing in `converted`."""
    invalid = column[converted.isna().to_numpy() & column.notna().to_numpy()]
    if len(invalid):
        raise ValueError(
            f"Column {column.name!r} held {type_name} in training, but row {invalid.index[0]} has "
            f"{quote_label(invalid.iloc[0])}"
        )


def _reject_numeric_text(column: pd.Series) -> None:
    """Raise if `column` is numeric data with a text dtype, as one invalid cell causes in pandas."""
    codes, values = pd.factorize(column)
    numbers = pd.to_numeric(np.asarray(values, dtype=object), errors="coerce").astype(float)
    is_non_numeric = np.isnan(numbers)
    non_numeric = column[is_non_numeric[codes]]
    remedy = "Convert it with pd.to_numeric or, if it holds categories, with astype('category')"
    parsed = pd.Series(numbers[codes]).dropna()
    if is_mostly_numeric(len(non_numeric), len(parsed), parsed.nunique()) or (
        parsed.nunique() > MAX_DISCRETE_VALUES
        and are_placeholders(non_numeric.astype("str"), parsed)
    ):
        raise ValueError(
            f"Column {column.name!r} holds numbers, but row {non_numeric.index[0]} has "
            f"{quote_label(non_numeric.iloc[0])}. {remedy}"
        )
    if (
        non_numeric.empty
        and len(numbers) > MAX_DISCRETE_VALUES
        and (numbers != numbers.round()).any()
    ):
        raise ValueError(f"Column {column.name!r} holds numbers as text. {remedy}")
