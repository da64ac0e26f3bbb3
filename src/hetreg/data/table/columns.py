"""Parse the columns of a file as numbers, dates or categories."""

import datetime
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hetreg.data.read_options import ReadOptions
from hetreg.data.table.cells import MISSING_VALUE, is_filled
from hetreg.data.table.dates import match_dates, parse_dates
from hetreg.data.table.formats import read_cells
from hetreg.data.table.numbers import has_unit_suffixes, infer_decimal_mark, parse_numbers
from hetreg.data.table.rows import find_empty, find_total_labels, find_total_rows, find_unit_rows
from hetreg.utils.formatting import format_count, format_list, quote_label
from hetreg.utils.labels import (
    MAX_DISCRETE_VALUES,
    are_placeholders,
    casefold_label,
    find_column,
    find_columns,
    is_mostly_numeric,
    normalize_label,
)

SAMPLE_ROWS, SAMPLE_COLUMNS = 1_000, 100


class Table:
    """The cells of a file. Columns are parsed on demand, so an unused column raises no error."""

    def __init__(self, path: str | os.PathLike[str], options: ReadOptions) -> None:
        cells = read_cells(Path(path), options)
        self._options = options
        self._header_row, self._separator = cells.header_row, cells.separator
        self._store_frames(cells.frames)
        self.empty_row_count = 0
        if cells.header_row is not None:
            self._drop_non_data_rows()
        if self._frame.empty:
            raise ValueError("There are column names but no rows of data. Add rows below the names")
        self.names = [" ".join(name.split()) for name in self._frame.columns]
        self._text_columns = {self.resolve_name(name) for name in options.text}

    @property
    def row_numbers(self) -> pd.Index:
        return self._frame.index

    def _store_frames(self, frames: Iterable[pd.DataFrame]) -> None:
        self._frame = pd.concat(frames)
        self._is_partial = False

    def _iter_frames(self, columns: list[int] | slice = slice(None)) -> Iterator[pd.DataFrame]:
        """Yield all rows of the columns at the indices `columns`, in one or more chunks."""
        yield self._frame.iloc[:, columns]

    def _drop_cells(self, rows: pd.Index, is_column_kept: np.ndarray | slice = slice(None)) -> None:
        self._frame = self._frame.loc[~self._frame.index.isin(rows), is_column_kept]

    def _drop_non_data_rows(self) -> None:
        """Drop the empty rows, and with a warning the rows of units and of totals."""
        if self._frame.empty:
            return
        empty_rows, self.empty_row_count, is_column_used = find_empty(self._iter_frames())
        self._drop_cells(empty_rows, is_column_used)
        if self._frame.empty:
            return
        self._drop_rows(find_unit_rows(self._frame, self._options.missing), "units")
        columns = (
            pd.concat(self._coerce_to_numbers(part.iloc[:, 0]) for part in self._iter_frames([i]))
            for i in range(self._frame.shape[1])
        )
        labeled_rows = find_total_labels(self._iter_frames(), self._frame)
        self._drop_rows(find_total_rows(labeled_rows, columns), "totals")

    def _drop_rows(self, rows: pd.Index, content: str) -> None:
        if len(rows):
            frame = next(frame for frame in self._iter_frames() if rows[0] in frame.index)
            warnings.warn(
                f"Skipped {format_count(len(rows), 'row')} of {content}, such as row {rows[0]}: "
                f"{format_list(_convert_to_text(frame.loc[rows[0]]).tolist(), 4)}",
                stacklevel=2,
            )
            self._drop_cells(rows)

    def _coerce_to_numbers(self, cells: pd.Series) -> pd.Series:
        """Return `cells` as floats, with NaN for text, and without validation."""
        text = _normalize_text(_convert_to_text(cells))
        numbers = _apply_to_unique(parse_numbers, text, self._decimal_mark or ".")
        return numbers.mask(_is_stored_number(cells), cells).astype(float)

    def resolve_name(self, name: str) -> str:
        """Return the column name in the file that matches `name`."""
        try:
            return self.names[find_column(name, self.names)]
        except ValueError as error:
            if self._header_row is None or get_close_matches(name, self.names):
                raise
            raise ValueError(
                f"{error} Names were read from row {self._header_row}; if that is wrong, set "
                "--header-row or --separator"
            ) from None

    def check_columns(self, names: Sequence[str]) -> None:
        """Raise unless each of `names` matches a distinct column."""
        for name in names:
            self.resolve_name(name)  # its error names the header row
        find_columns(names, self.names)

    def get_raw_text(self) -> pd.DataFrame:
        """Return every cell as unparsed text."""
        columns = [_convert_to_text(cells) for _, cells in self._frame.items()]
        return pd.concat(columns, axis=1)

    def parse_column(self, name: str, column_type: str | None = None) -> pd.Series:
        """Return column `name` as floats, dates or categories. `column_type=None` infers which."""
        name = self.resolve_name(name)
        cells = self._frame.iloc[:, self.names.index(name)].rename(name)
        is_declared = name in self._text_columns or isinstance(cells.dtype, pd.CategoricalDtype)
        if column_type is None and is_declared:
            column_type = "text"
        return self._parse_cells(cells, column_type)

    def _parse_cells(self, cells: pd.Series, column_type: str | None) -> pd.Series:
        if (
            column_type in (None, "number")
            and (plain_numbers := self._convert_plain_numbers(cells)) is not None
        ):
            return self._validate_numbers(plain_numbers)
        if column_type in (None, "date") and cells.dtype.kind == "M" and not self._options.missing:
            return pd.to_datetime(cells, utc=True).dt.tz_localize(None).dt.as_unit("us")
        text = self._clean_text(cells)
        if column_type == "text":
            return _convert_to_categories(text)
        observed = text[~text.str.fullmatch(MISSING_VALUE.pattern)]
        if column_type == "date" or (column_type is None and _is_date_column(observed)):
            dates = _apply_to_unique(parse_dates, observed, self._options)
            self._reject_invalid_cells(observed[dates.isna()], "dates", column_type is None)
            return dates.reindex(text.index)
        numbers = self._parse_numbers(cells.loc[observed.index], observed)
        non_numeric = observed[numbers.isna()]
        is_numeric = (
            column_type == "number"
            or non_numeric.empty
            or is_mostly_numeric(len(non_numeric), numbers.count(), numbers.nunique())
            or are_placeholders(non_numeric, numbers.dropna())
            or has_unit_suffixes(observed)
        )
        if not is_numeric:
            return _convert_to_categories(text)
        self._reject_invalid_cells(non_numeric, "numbers", column_type is None)
        return self._validate_numbers(numbers.reindex(text.index))

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The decimal mark from the options or the first rows, or None if it is undetermined."""
        sample = self._frame.iloc[:SAMPLE_ROWS, :SAMPLE_COLUMNS]
        text_cells = (
            _normalize_text(_convert_to_text(cells[~_is_stored_number(cells)]))
            for _, cells in sample.items()
        )
        return self._options.decimal or infer_decimal_mark(text_cells)

    def _convert_plain_numbers(self, cells: pd.Series) -> pd.Series | None:
        """Return `cells` as floats if they need no locale-aware parsing, and otherwise None."""
        if cells.dtype.kind in "biuf":
            return cells.astype(float)
        if cells.dtype == object:
            is_stored = _is_stored_number(cells)
            return (
                None
                if any(map(is_filled, cells[~is_stored]))
                else cells.where(is_stored).astype(float)
            )
        has_points = self._decimal_mark == "." or (
            self._decimal_mark is None and self._separator == ","
        )
        if cells.dtype != "str" or not has_points:
            return None
        try:
            is_empty = cells == ""
            numbers = pa.array(cells.mask(is_empty) if is_empty.any() else cells).cast(pa.float64())
        except pa.ArrowInvalid:
            return None
        return pd.Series(numbers.to_numpy(zero_copy_only=False), cells.index, name=cells.name)

    def _clean_text(self, cells: pd.Series) -> pd.Series:
        """Return `cells` as normalized text, with "" for each of the `missing` markers."""
        text = _normalize_text(_convert_to_text(cells))
        return text.mask(text.isin(list(map(normalize_label, self._options.missing))), "")

    def _parse_numbers(self, cells: pd.Series, text: pd.Series) -> pd.Series:
        """Return the cells as floats, with NaN for each cell that is not a number."""
        is_stored = _is_stored_number(cells)
        text_cells = text[~is_stored]
        mark = self._decimal_mark or infer_decimal_mark([text_cells])
        numbers = _apply_to_unique(parse_numbers, text_cells, mark or ".")
        if mark is None:
            ambiguous = text_cells[
                (numbers - _apply_to_unique(parse_numbers, text_cells, ",")).abs() > 0
            ]
            if self._separator == ",":  # a file with decimal commas would have semicolons
                ambiguous = ambiguous[ambiguous.str.contains(",")]
            if len(ambiguous) and (
                2 * numbers.count() >= len(text_cells) or numbers.nunique() > MAX_DISCRETE_VALUES
            ):
                raise ValueError(
                    f"Column {text.name!r} has {quote_label(ambiguous.iloc[0])} in row "
                    f"{ambiguous.index[0]}, which has a decimal or a thousands separator. Specify "
                    "the decimal mark: --decimal . or --decimal ,"
                )
        return numbers.reindex(text.index).fillna(cells[is_stored].astype(object).astype(float))

    def _validate_numbers(self, numbers: pd.Series) -> pd.Series:
        """Replace the numeric `missing` markers by NaN, and reject infinite values."""
        for marker in self._options.missing:
            numbers = numbers.mask(numbers == pd.to_numeric(marker, errors="coerce"))
        infinite = numbers.index[np.isinf(numbers)]
        if len(infinite):
            raise ValueError(
                f"Column {numbers.name!r} has infinity in row {infinite[0]}. Correct or empty the "
                "cell, or pass --missing inf"
            )
        return numbers

    def _reject_invalid_cells(
        self, invalid: pd.Series, column_type: str, is_inferred: bool
    ) -> None:
        if invalid.empty:
            return
        count = f"{'at least ' * self._is_partial}{len(invalid):,}"
        count_note = f" (one of {count} such cells)" if len(invalid) > 1 else ""
        text_remedy = ", or the column to --text if it holds categories" if is_inferred else ""
        raise ValueError(
            f"Column {invalid.name!r} should hold {column_type}, but row {invalid.index[0]} has "
            f"{quote_label(invalid.iloc[0])}{count_note}. Correct the cell, or pass its text to "
            f"--missing if it marks a missing value{text_remedy}"
        )


def _apply_to_unique(parse: Callable[..., pd.Series], text: pd.Series, *options: Any) -> pd.Series:
    """Apply `parse` to the first occurrence of each value, and broadcast the results."""
    codes = pd.factorize(text)[0]
    first_rows = np.unique(codes, return_index=True)[1]
    return parse(text.iloc[first_rows], *options).iloc[codes].set_axis(text.index)


def _is_date_column(text: pd.Series) -> bool:
    is_date = _apply_to_unique(match_dates, text)
    return is_date.mean() > 0.5 or are_placeholders(text[~is_date], text[is_date])


def _is_stored_number(cells: pd.Series) -> np.ndarray:
    """Return the mask of the cells stored as binary numbers, to which no decimal mark applies."""
    if cells.dtype != object:
        return np.full(len(cells), cells.dtype.kind in "biuf")
    return np.array([isinstance(cell, float | int | Decimal) for cell in cells], dtype=bool)


def _convert_to_text(cells: pd.Series) -> pd.Series:
    if cells.dtype != "str":
        cells = cells.astype(object).map(_format_cell, na_action="ignore").astype("str")
    return cells.fillna("")


def _format_cell(cell: Any) -> str:
    match cell:
        case float() if cell.is_integer() and abs(cell) < 1e16:
            return str(int(cell))
        case datetime.datetime():
            return str(cell).removesuffix(" 00:00:00")
        case datetime.timedelta() if cell.days < 0:
            return f"-{_format_cell(-cell)}"
        case datetime.timedelta():
            minutes, seconds = divmod(cell.total_seconds(), 60)
            return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return str(cell)


def _normalize_text(text: pd.Series) -> pd.Series:
    """Apply `normalize_label`, skipping printable ASCII with single inner spaces for speed."""
    needs_normalization = text.str.contains(r"[^ -~]|^ | $|  ")
    if not needs_normalization.any():
        return text
    labels = {cell: normalize_label(cell) for cell in text[needs_normalization].unique()}
    return text.mask(needs_normalization, text[needs_normalization].map(labels))


def _convert_to_categories(text: pd.Series) -> pd.Series:
    """Return `text` as a categorical, with a warning if two labels differ only in case."""
    categories = text.mask(text == "").astype("category")
    labels_by_key = defaultdict(list)
    for label in categories.cat.categories.tolist():
        labels_by_key[casefold_label(label).rstrip(".")].append(label)
    similar = next((labels for labels in labels_by_key.values() if len(labels) > 1), None)
    if similar:
        warnings.warn(
            f"Column {text.name!r} has {format_list(similar)}, which count as different "
            "categories. If they are the same category, use one spelling",
            stacklevel=2,
        )
    return categories
