"""Read the cells of one sheet of an Excel or OpenDocument workbook."""

import io
import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from hetreg.data.read_options import ReadOptions
from hetreg.data.table.cells import Cells, is_filled, is_number_or_date
from hetreg.data.table.header import HEAD_ROWS, Row, find_header, select_head
from hetreg.data.table.limits import LIMITS, check_limit
from hetreg.utils.formatting import format_list
from hetreg.utils.labels import normalize_label

XML_SUFFIXES = {".xlsx", ".xlsm"}
# The column and row of a cell element with content; a cell that only has a style is self-closing.
FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>(?!</)')


def read_workbook(content: bytes, suffix: str, options: ReadOptions) -> Cells:
    has_merged_ranges = suffix != ".ods"  # calamine does not report them for OpenDocument
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = _list_candidate_sheets(workbook, options.sheet)
        if content.startswith(b"PK") and suffix in XML_SUFFIXES:
            _check_sheet_extents(content, names)
        sheet = _choose_sheet(
            [
                workbook.get_sheet_by_name(name, load_merged_cells=has_merged_ranges)
                for name in names
            ]
        )
    except (CalamineError, BadZipFile, KeyError, ElementTree.ParseError) as error:
        raise ValueError(f"This is not a readable workbook ({error}). Save it again") from None
    check_limit(sheet.width, "columns")
    rows = {
        row_number: row
        for row_number, row in enumerate(sheet.iter_rows() if sheet.height else (), 1)
        if sheet.width == 1 or row.count("") < sheet.width  # see find_empty for a single column
    }
    merged_ranges = list(_list_merged_ranges(sheet)) if has_merged_ranges and rows else []
    for row_numbers, columns in merged_ranges:
        _fill_range(rows, row_numbers, columns[:1])
    head = select_head(rows.items(), options.header_row)
    if options.header_row is None:
        head = _drop_group_headings(head, merged_ranges)
    header_row = find_header(head, options.header_row)
    for row_numbers, columns in merged_ranges:
        # A merged range above the data, or alone in its row, is a heading or a footnote.
        row = rows.get(row_numbers[0], [])
        if row_numbers[0] > header_row and sum(map(is_filled, row)) > 1:
            _fill_range(rows, row_numbers, columns)
    names = [name if isinstance(name, str) else normalize_label(name) for name in rows[header_row]]
    body = {number: row for number, row in rows.items() if number > header_row}
    return Cells([pd.DataFrame(list(body.values()), list(body), names, dtype=object)], header_row)


def _list_candidate_sheets(workbook: CalamineWorkbook, requested: str | None) -> list[str]:
    if requested is None:
        return [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ] or workbook.sheet_names
    if requested not in workbook.sheet_names:
        raise ValueError(
            f"There is no sheet {requested!r}, only {format_list(workbook.sheet_names)}"
        )
    return [requested]


def _check_sheet_extents(content: bytes, names: list[str]) -> None:
    """Reject a sheet with a distant cell, since calamine allocates the whole bounding range.

    The range that a sheet declares cannot be used: it includes cells that only have a style.
    """
    with ZipFile(io.BytesIO(content)) as archive:
        check_limit(sum(member.file_size for member in archive.infolist()), "bytes")
        relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {element.get("Id"): element.attrib["Target"] for element in relationships}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            if sheet.get("name") not in names:
                continue
            identifier = next(value for key, value in sheet.items() if key.endswith("}id"))
            member = "xl/" + targets[identifier].removeprefix("/").removeprefix("xl/")
            _check_extent(archive.read(member), sheet.attrib["name"])


def _check_extent(sheet_xml: bytes, name: str) -> None:
    columns, cell_count, last_row = set(), 0, 0
    for cell in FILLED_CELL.finditer(sheet_xml):
        columns.add(cell[1])
        cell_count += 1
    if cell_count:
        last_row = int(cell[2])
    last_column = max(columns, key=lambda letters: (len(letters), letters), default=b"")
    width = sum((letter - 64) * 26**power for power, letter in enumerate(last_column[::-1]))
    if last_row * width - cell_count > LIMITS["empty cells"]:
        raise ValueError(
            f"Sheet {name!r} extends to cell {last_column.decode()}{last_row}, which exceeds the "
            f"limit of {LIMITS['empty cells']:,} empty cells. Delete the cells outside the table"
        )


def _choose_sheet(sheets: list[CalamineSheet]) -> CalamineSheet:
    """Return the only one of `sheets` that holds a table."""
    filled = [sheet for sheet in sheets if sheet.height > 1]
    tables = [sheet for sheet in filled if _has_numbers(sheet)] or filled
    if len(tables) > 1:
        names = [sheet.name for sheet in tables]
        raise ValueError(f"The sheets {format_list(names)} all hold data. Choose one with --sheet")
    return (tables or sheets)[0]


def _has_numbers(sheet: CalamineSheet) -> bool:
    """Return whether at least two rows hold a number, which is rare in a sheet of notes."""
    return sum(any(map(is_number_or_date, row)) for row in sheet.to_python(nrows=HEAD_ROWS)) > 1


def _list_merged_ranges(sheet: CalamineSheet) -> Iterator[tuple[range, range]]:
    """Yield the row numbers and the indices into a row of each merged range that has a value."""
    (_, first_column), (last_row, last_column) = sheet.start or (0, 0), sheet.end or (0, 0)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if top <= last_row and first_column <= left <= last_column:
            columns = range(left - first_column, min(right, last_column) - first_column + 1)
            yield range(top + 1, min(bottom, last_row) + 2), columns


def _drop_group_headings(
    head: dict[int, Row], merged_ranges: list[tuple[range, range]]
) -> dict[int, Row]:
    """Drop each row in which a merged cell spans several of the names in the next row."""
    headings: set[int] = set()
    for row_numbers, columns in merged_ranges:
        names = head.get(row_numbers.stop, [])[columns.start : columns.stop]
        if len(names) > 1 and all(
            is_filled(name) and not is_number_or_date(name) for name in names
        ):
            headings.update(row_numbers)
    return {number: row for number, row in head.items() if number not in headings}


def _fill_range(rows: dict[int, list[Any]], row_numbers: range, columns: range) -> None:
    """Copy the value of a merged range from its first cell to the others."""
    if row_numbers[0] in rows:
        values = [rows[row_numbers[0]][columns[0]]] * len(columns)
        for row in filter(None, map(rows.get, row_numbers)):
            row[columns.start : columns.stop] = values
