"""Infer how a text file is laid out: its comment lines and its separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice
from typing import TYPE_CHECKING

import pandas as pd

from hetreg.data.table.cells import is_number_or_date, is_observed
from hetreg.data.table.dates import match_dates
from hetreg.data.table.header import HEAD_ROWS, is_data_row
from hetreg.data.table.numbers import parse_numbers

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = "\t;|,"  # ties go to the first, since commas also occur in numbers and in text
WHITESPACE = " "
SINGLE_COLUMN = "\x1f"  # the ASCII unit separator, which splits no line
COMMENT_PREFIX = re.compile(rb'[ \t]*"?(?:#+|%+|//|!|\*)[ \t]*')


def remove_comments(utf8: bytes, header_row: int | None) -> bytes:
    """Empty the leading comment lines, or all lines above `header_row` that are comments.

    The last of them is kept if data follows it directly, because it then holds the column names.
    """
    lines = _open_lines(utf8)
    comments: list[bytes] = []
    for line in islice(lines, header_row - 1 if header_row else None):
        if line.strip() and not COMMENT_PREFIX.match(line.encode()):
            break
        comments.append(line.encode())
    comment_indices = [index for index, line in enumerate(comments) if line.strip()]
    if not comment_indices:
        return utf8
    body = utf8[sum(map(len, comments)) :]
    output = [b"\n"] * len(comments)
    if header_row is None:
        separator = choose_separator(body)
        rows = _split_head(body, separator)
        index = comment_indices[-1]
        header = comments[index]
        if separator == WHITESPACE or len(comment_indices) > 1:  # otherwise as in "# of rooms"
            header = re.sub(rb"^\W+ ", b"", header)
        names = next(iter(_split_head(header, separator)), [])
        if not rows or (len(names) == len(rows[0]) and _is_first_row_data(rows)):
            output[index] = header
    return b"".join([*output, body])


def choose_separator(utf8: bytes) -> str:
    """Return the separator that gives the most leading rows with an equal number of fields."""
    lines = [line.strip() for line in islice(filter(str.strip, _open_lines(utf8)), HEAD_ROWS)]
    if _is_single_numeric_column(lines):
        return SINGLE_COLUMN
    scores = {separator: len(_select_consistent_rows(utf8, separator)) for separator in SEPARATORS}
    rows = _select_consistent_rows(utf8, WHITESPACE)
    # Spaces also occur in text and in dates, so they must delimit a numeric column.
    if (
        len(rows) > max(len(lines) / 2, *scores.values())
        and any(_is_numeric_column(column) for column in zip(*rows[1:], strict=True))
        and not match_dates(pd.Series(lines[1:], dtype="str")).all()
    ):
        return WHITESPACE
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def create_reader(blocks: Iterable[bytes], separator: str, strict: bool = False) -> "Reader":
    """Return a CSV reader of `blocks` of whole lines. WHITESPACE is any run of spaces and tabs."""
    lines = chain.from_iterable(map(_open_lines, blocks))
    return csv.reader(
        (line.replace("\t", " ").strip() + "\n" for line in lines)
        if separator == WHITESPACE
        else lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
    )


def _open_lines(utf8: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(utf8), encoding="utf-8", newline="")


def _split_head(utf8: bytes, separator: str) -> list[list[str]]:
    try:
        return list(islice(filter(None, create_reader([utf8], separator)), HEAD_ROWS))
    except csv.Error:
        return []


def _select_consistent_rows(utf8: bytes, separator: str) -> list[list[str]]:
    """Return the leading rows that have the most common number of fields, of at least two."""
    rows = [row for row in _split_head(utf8, separator) if len(row) > 1]
    widths = Counter(map(len, rows))
    width = max(widths, key=widths.__getitem__, default=0)
    return [row for row in rows if len(row) == width]


def _is_first_row_data(rows: list[list[str]]) -> bool:
    """Return whether `rows[0]` is data. A single row is data if it holds a number."""
    return is_data_row(rows[0], rows[min(1, len(rows) - 1)])


def _is_numeric_column(cells: tuple[str, ...]) -> bool:
    observed = [cell for cell in cells if is_observed(cell)]
    return 2 * sum(is_number_or_date(cell) and ":" not in cell for cell in observed) > len(observed)


def _is_single_numeric_column(lines: list[str]) -> bool:
    """Return whether `lines` are one name, then numbers whose commas or spaces split no field."""
    if len(lines) < 2 or set(lines[0]) & set(SEPARATORS):
        return False
    values = pd.Series([line.strip('"') for line in lines[1:] if is_observed(line)], dtype="str")
    is_number = parse_numbers(values, ",").notna() | parse_numbers(values, ".").notna()
    is_space_delimited = " " in lines[0] and values.str.contains(" ").all()
    return is_number.mean() > 0.9 and not is_space_delimited
