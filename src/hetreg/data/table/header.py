"""Find the header row, below any title rows."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from hetreg.data.table.cells import is_filled, is_number_or_date, is_observed
from hetreg.utils.formatting import format_list

HEAD_ROWS = 100
YEAR = re.compile(r"(19|20)\d\d(\.0)?")
Row = Sequence[Any]


def select_head(rows: Iterable[tuple[int, Row]], first_row: int | None) -> dict[int, Row]:
    """Return the first non-empty rows from `first_row` on, by row number."""
    filled = (
        (row_number, row)
        for row_number, row in rows
        if row_number >= (first_row or 1) and any(map(is_filled, row))
    )
    return dict(islice(filled, HEAD_ROWS))


def find_header(head: dict[int, Row], header_row: int | None) -> int:
    """Return the number of the first row of `head` that has a cell in every mostly filled column.

    The first such column may be unnamed, like row labels from R and pandas. A `header_row` that is
    not None is validated and returned.
    """
    if header_row is not None:
        if header_row not in head:
            raise ValueError(
                f"Row {header_row} is empty. Give --header-row the row of column names"
            )
        return header_row
    if not head:
        raise ValueError("The table is empty. It needs a row of column names and rows of data")
    filled = {
        row_number: {index for index, cell in enumerate(row) if is_filled(cell)}
        for row_number, row in head.items()
    }
    fill_counts = Counter(index for columns in filled.values() for index in columns)
    dense_columns = sorted(index for index, count in fill_counts.items() if 2 * count >= len(head))
    required = set(dense_columns[1:] or dense_columns)
    header_row = next((number for number in head if filled[number] >= required), min(head))
    next_row = next((row for number, row in head.items() if number > header_row), [])
    if is_data_row(head[header_row], next_row):
        raise ValueError(
            f"Row {header_row} should hold a name for each column, but it has "
            f"{format_list(head[header_row], 4)}. Add the names, or give their row with "
            "--header-row"
        )
    return header_row


def is_data_row(row: Row, next_row: Row) -> bool:
    """Return whether `row` is numeric wherever `next_row` is. Years are valid column names."""
    cells = [
        cell
        for cell, next_cell in zip(row, next_row, strict=False)
        if is_number_or_date(next_cell) and is_observed(cell)
    ]
    are_years = len(cells) > 1 and all(YEAR.fullmatch(str(cell)) for cell in cells)
    return bool(cells) and all(map(is_number_or_date, cells)) and not are_years
