"""The unparsed cells of a table, and tests of a single cell."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

# These apply to numeric and date columns only: in text, NA (Namibia) and None are valid labels.
MISSING_MARKER = r"(?i:|[.?]|na|n/a|n\.a\.|<na>|nan|nat|null|none)"
# Such as #DIV/0!, #SPILL!, #NAME? and their translations, or LibreOffice's Err:502
SPREADSHEET_ERROR = r"(?i:#\S+[!?]|#n/?[avd]|#getting_data|err:\d+)"
MISSING_VALUE = re.compile(f"(?:{MISSING_MARKER}|{SPREADSHEET_ERROR})")
NUMBER_OR_DATE = re.compile(r"\s*[+-]?[.,]?\d[\d.,:/ eETZ+-]*")


@dataclass(frozen=True)
class Cells:
    """Unparsed cells: strings from a text file, objects from a workbook, or a format's dtypes.

    `frames` holds one or more chunks of rows, indexed by row number, and can be iterated once.
    `header_row` is None if the format stores column names.
    """

    frames: Iterable[pd.DataFrame]
    header_row: int | None = None
    separator: str | None = None


def is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def is_observed(cell: Any) -> bool:
    """Return whether `cell` is neither empty nor a missing-value marker."""
    return not MISSING_VALUE.fullmatch(str(cell).strip())


def is_number_or_date(cell: Any) -> bool:
    """Return whether `cell` looks numeric. This is for layout inference, and parses nothing."""
    return bool(NUMBER_OR_DATE.fullmatch(str(cell)))
