"""Find the rows below a header that are not observations: empty rows, units and totals."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from hetreg.data.table.cells import is_filled, is_number_or_date, is_observed
from hetreg.data.table.header import HEAD_ROWS
from hetreg.utils.typing import Float64Array

MAX_UNIT_ROWS = 3
DIMENSIONLESS_UNITS = ("1", "1e-3", "1e-6")  # as the CF conventions write them
UNIT_SYMBOL = re.compile(r"[^\W\d]|[%‰°$€£¥]")
BRACKETED = re.compile(r"\s*[(\[].*[)\]]\s*")
TOTAL_LABEL = (
    r"(?i)(?:^|\PL)(?:(?:sub|sous|grand)?tota(?:l|ls|le|al|ux)|sum|suma|somme|итого"
    r"|\pL*(?:summe|gesamt)\pL*)(?:\PL|$)|[合小総总][計计]"
)
# Printed totals are rounded.
TOTAL_TOLERANCE = 1e-3


def find_empty(frames: Iterable[pd.DataFrame]) -> tuple[pd.Index, int, np.ndarray]:
    """Return the empty rows, the number of them between other rows, and a mask of used columns.

    A column is unused if it is empty and has no name.
    """
    is_used: np.ndarray = np.array([False])
    empty_rows, filled_bounds, filled_count = pd.Index([], dtype=np.int64), [], 0
    for frame in frames:
        is_used = is_used | [
            is_filled(name) or _get_filled_mask(cells).any() for name, cells in frame.items()
        ]
        is_row_filled = np.zeros(len(frame), dtype=bool)
        for _, cells in frame.items():
            if is_row_filled.all():
                break
            is_row_filled |= _get_filled_mask(cells)
        empty_rows = empty_rows.append(frame.index[~is_row_filled])
        if is_row_filled.any():
            filled_bounds += frame.index[is_row_filled][[0, -1]].tolist()
            filled_count += is_row_filled.sum()
    if not filled_bounds:
        return empty_rows, 0, is_used
    if is_used.sum() == 1:  # here an empty row is a missing value, unless it ends the file
        return empty_rows[empty_rows > filled_bounds[-1]], 0, is_used
    return empty_rows, filled_bounds[-1] - filled_bounds[0] + 1 - filled_count, is_used


def _get_filled_mask(cells: pd.Series) -> np.ndarray:
    mask = cells.str.strip() != "" if cells.dtype == "str" else cells.map(is_filled)
    return mask.to_numpy(dtype=bool)


def find_unit_rows(frame: pd.DataFrame, missing: Sequence[str]) -> pd.Index:
    """Return the first rows of `frame` that have a unit or nothing in every numeric column."""
    head = frame.iloc[:HEAD_ROWS].to_numpy()
    count = 0
    while count < MAX_UNIT_ROWS and _is_unit_row(head[count:], missing):
        count += 1
    return frame.index[:count]


def _is_unit_row(rows: np.ndarray, missing: Sequence[str]) -> bool:
    """Return whether `rows[0]` describes the columns of the other `rows`."""
    if len(rows) < 2:
        return False
    units, labels = [], []
    for cell, cells in zip(rows[0], rows[1:].T, strict=True):
        if not is_observed(cell) or str(cell).strip() in (*missing, *DIMENSIONLESS_UNITS):
            continue
        observed = [other for other in cells if is_observed(other)]
        if is_number_or_date(cell):
            return False
        if not UNIT_SYMBOL.search(str(cell)):  # such as a dash
            continue
        if 2 * sum(map(is_number_or_date, observed)) > len(observed):
            units.append(cell)
        elif cell in observed:
            return False
        elif not BRACKETED.fullmatch(str(cell)) and 2 * len(set(observed)) > len(observed):
            labels.append(cell)
    # A cell like "1" may as well be a value, so it takes two other units to outweigh it.
    is_doubtful = bool(labels) or any(str(cell).strip() in DIMENSIONLESS_UNITS for cell in rows[0])
    # "Chad, no data, no data" is an observation, and so is "<0.5 mg".
    has_values = any(re.match(r"\W*\d[\d.,]*( ?[^\W\d]+)?\W*$", str(unit)) for unit in units)
    return len(set(units)) > is_doubtful and not has_values


def find_total_labels(frames: Iterable[pd.DataFrame], head: pd.DataFrame) -> pd.Index:
    """Return the rows of `frames` that are labeled as a total. `head` holds the first rows."""
    # A label in a numeric column would be reported as an invalid cell, except in the first.
    label_columns = [
        index
        for index, (_, cells) in enumerate(head.items())
        if cells.dtype.kind == "O" and (index == 0 or not all(map(is_number_or_date, cells[:5])))
    ]
    rows = pd.Index([], dtype=np.int64)
    for frame in frames:
        is_labeled = np.zeros(len(frame), dtype=bool)
        for index in label_columns:
            text = frame.iloc[:, index].astype("str")
            is_labeled |= text.str.contains(TOTAL_LABEL).to_numpy(dtype=bool)
        rows = rows.append(frame.index[is_labeled])
    return rows


def find_total_rows(labeled_rows: pd.Index, columns: Iterable[pd.Series]) -> pd.Index:
    """Return the `labeled_rows` that hold the sum of a block of other rows of numeric `columns`.

    The label alone is not evidence: a company or a category may be named Total.
    """
    is_total = np.zeros(len(labeled_rows), dtype=bool)
    for values in columns if len(labeled_rows) else ():
        if 2 * len(labeled_rows) > len(values):
            break
        is_sum = _match_sums(np.nan_to_num(values.to_numpy()), values.index.isin(labeled_rows))
        if 2 * is_sum.sum() > len(is_sum):
            is_total |= is_sum
    return labeled_rows[is_total]


def _match_sums(values: Float64Array, is_labeled: np.ndarray) -> np.ndarray:
    """Return whether each labeled value sums the block above it, the block below it, or more.

    A higher-level total sums all the unlabeled rows since the previous such total, or all of them.
    """
    totals, blocks = values[is_labeled], np.cumsum(is_labeled)[~is_labeled]
    sums = np.bincount(blocks, values[~is_labeled], len(totals) + 1)
    term_counts = np.bincount(blocks, values[~is_labeled] != 0, len(totals) + 1)
    if term_counts.max() < 2:
        return np.zeros(len(totals), dtype=bool)
    cumulative_sums = np.cumsum(sums)[:-1]
    follows_total = np.bincount(blocks, minlength=len(sums))[:-1] == 0
    section_sums = np.zeros(len(totals))
    section_sums[follows_total] = np.diff(cumulative_sums[follows_total], prepend=0)
    matches = [
        np.isclose(totals, candidate, rtol=TOTAL_TOLERANCE, atol=0)
        for candidate in (sums[:-1], sums[1:], section_sums, sums.sum())
    ]
    return np.any(matches, axis=0) & (totals != 0)


def find_unlabeled_totals(values: pd.Series) -> pd.Index:
    """Return the rows that sum the block above them, if such blocks cover all of `values`."""
    *others, last = values.tolist()
    if abs(last) > 2 * np.abs(others).max() and math.isclose(last, sum(others), rel_tol=1e-4):
        return values.index[-1:]
    rows, block_sum, grand_total, term_count = [], 0.0, 0.0, 0
    for row, value in zip(values.index.tolist(), [*others, last], strict=True):
        expected = block_sum if term_count else grand_total
        if value != 0 and term_count != 1 and math.isclose(value, expected, rel_tol=1e-4):
            rows.append(row)
            block_sum, term_count = 0.0, 0
        else:
            block_sum, grand_total = block_sum + value, grand_total + value
            term_count += value != 0
    # Small integers of either sign match by chance, but then do not exceed every other value.
    is_covered = len(rows) > 1 and rows[-1] == values.index[-1]
    is_dominant = is_covered and values[rows].abs().max() > 1.5 * values.drop(rows).abs().max()
    return pd.Index(rows if is_dominant else [])
