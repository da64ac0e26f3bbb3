"""Normalize and match column names and category labels."""

import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from hetreg.utils.formatting import format_list

if TYPE_CHECKING:
    import pandas as pd

MAX_DISCRETE_VALUES = 10
MAX_PLACEHOLDERS = 3


def normalize_label(value: Any) -> str:
    """Return `value` as NFKC text with collapsed whitespace. An integral float has no `.0`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return " ".join(unicodedata.normalize("NFKC", str(value)).replace("\0", "").split())


def casefold_label(name: str) -> str:
    """Return the normalized, case-folded form of `name`."""
    return normalize_label(name).casefold()


def find_column(name: str, columns: Sequence[str]) -> int:
    """Return the index of `name` in `columns`. An exact match precedes a case-insensitive one."""
    names = list(columns)
    if names.count(name) == 1:  # a wide table makes a call per column, so avoid a Python loop
        return names.index(name)
    matches = [index for index, column in enumerate(names) if column == name]
    matches = matches or [
        index
        for index, column in enumerate(columns)
        if casefold_label(column) == casefold_label(name)
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"{len(matches)} columns are named {name!r}: give each a unique name")
    close_matches = get_close_matches(name, columns, n=1)
    hint = (
        f"Did you mean {close_matches[0]!r}?"
        if close_matches
        else f"The columns are {format_list(columns)}."
    )
    raise ValueError(f"There is no column {name!r}. {hint}")


def find_columns(names: Sequence[str], columns: Sequence[str]) -> list[int]:
    """Return the index of each of `names`. Names that differ in case cannot share a column."""
    indices = [find_column(name, columns) for name in names]
    for name, index in zip(names, indices, strict=True):
        if columns[index] != name and indices.count(index) > 1:
            raise ValueError(f"There is no column {name!r}, only {columns[index]!r}. Add it")
    return indices


def is_mostly_numeric(n_non_numeric: int, n_numbers: int, n_distinct_numbers: int) -> bool:
    """Return whether a mixed column is numeric with invalid cells, not categories like 1, 2, 3+."""
    if not 0 < n_non_numeric <= n_numbers:
        return False
    return n_distinct_numbers > MAX_DISCRETE_VALUES or n_non_numeric <= max(2, n_numbers / 20)


def are_placeholders(text: "pd.Series", values: "pd.Series") -> bool:
    """Return whether `text` marks the rows that lack one of the measured `values`.

    Such markers may outnumber the values, so distinct cells are counted instead of rows.
    """
    if values.empty or not 0 < text.nunique() <= MAX_PLACEHOLDERS:
        return False
    rarely_repeat = values.nunique() > min(MAX_DISCRETE_VALUES, max(2, len(values) / 2))
    return rarely_repeat or not text.str.contains(r"[\pL\d+]").any()
