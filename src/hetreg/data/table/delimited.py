"""Split delimited text into cells."""

import csv
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import mode

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from hetreg.data.read_options import ReadOptions
from hetreg.data.table.cells import Cells, is_filled, is_number_or_date
from hetreg.data.table.dialect import (
    WHITESPACE,
    choose_separator,
    create_reader,
    remove_comments,
)
from hetreg.data.table.header import Row, find_header, is_data_row, select_head
from hetreg.data.table.limits import check_limit, check_not_empty
from hetreg.utils.formatting import format_count, format_list

BATCH_ROWS = 500
MIN_CHUNK_LINES = 10_000  # fewer would let pandas' overhead per column dominate in a wide table


def read_delimited(utf8_blocks: Iterator[bytes], options: ReadOptions) -> Cells:
    """Infer the layout from the first chunk of lines. Later chunks are read on demand."""
    chunks = _group_lines(utf8_blocks, options.header_row or 0)
    utf8 = next(chunks)
    check_not_empty(utf8)
    utf8 = remove_comments(utf8, options.header_row)
    separator = options.separator or choose_separator(utf8)
    chunks_read = [utf8]

    def read_more_chunks() -> Iterator[bytes]:
        for chunk in chunks:
            chunks_read.append(chunk)
            yield chunk

    rows = _split_rows(chain([utf8], read_more_chunks()), separator)
    head = select_head(enumerate(rows, 1), options.header_row)
    if (short_header := _find_header_without_row_names(head)) is not None:
        head[short_header] = ["", *head[short_header]]
        warnings.warn(
            f"Row {short_header} has one field fewer than the rows below it, so their first "
            "field is read as a row name. If another name is missing, add it",
            stacklevel=2,
        )
    if separator == WHITESPACE and options.header_row is None and head:
        width = mode(map(len, head.values()))  # the words of a title are fields too
        head = {row_number: row for row_number, row in head.items() if len(row) == width}
    header_row = find_header(head, options.header_row)
    names = list(head[header_row])
    check_limit(len(names), "columns")
    frames = _read_body(chain(chunks_read, chunks), separator, names, header_row)
    return Cells(frames, header_row, separator)


def _group_lines(blocks: Iterator[bytes], n_skipped_lines: int) -> Iterator[bytes]:
    """Regroup `blocks` into at least one chunk of whole lines, and enforce the row limit."""
    pending: list[bytes] = []
    line_count, min_line_count = 0, n_skipped_lines + MIN_CHUNK_LINES
    for block in blocks:
        line_count += block.count(b"\n") or block.count(b"\r")
        check_limit(line_count - 1, "rows")
        # A final CR may be the first half of a CRLF.
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if end and line_count >= min_line_count:
            yield b"".join([*pending, block[:end]])
            pending, min_line_count = [block[end:]], line_count + MIN_CHUNK_LINES
        else:
            pending.append(block)
    yield b"".join(pending)


def _find_header_without_row_names(head: dict[int, Row]) -> int | None:
    """Return the number of a header that omits the row names, as R's write.table does."""
    row_numbers, rows = list(head), list(head.values())
    width = len(rows[-1]) if rows else 0
    start = next((index for index, row in enumerate(rows) if len(row) == width), 0)
    body = rows[start:]
    if start == 0 or any(len(row) != width for row in body):
        return None
    row_names = [row[0] for row in body]
    header = rows[start - 1]
    is_match = (
        len(header) == width - 1
        and not any(is_data_row(header, row) for row in (body[0], body[0][1:]))
        and is_data_row(body[0], body[min(1, len(body) - 1)])
        and any(is_filled(row[-1]) for row in body)  # otherwise the rows end with a separator
        and len(set(row_names)) == len(row_names)
        and all(
            name.isdecimal() or not is_number_or_date(name) or "-" in name[1:] for name in row_names
        )
    )
    return row_numbers[start - 1] if is_match else None


def _split_rows(chunks: Iterable[bytes], separator: str, row_count: int = 0) -> Iterator[list[str]]:
    """Yield the fields of each row. `row_count` rows precede `chunks`."""
    reader = create_reader(chunks, separator, strict=True)
    line_count = 0
    try:
        for row in reader:
            if reader.line_num > line_count + 1 and _contains_rows(row, separator):
                raise csv.Error(f"the cell would include {reader.line_num - line_count} rows")
            row_count, line_count = row_count + 1, reader.line_num
            yield row
    except csv.Error as error:
        raise ValueError(
            f"Row {row_count + 1} has a quotation mark that is not closed at the end of its cell "
            f"({error}). Close or remove it"
        ) from None


def _contains_rows(row: list[str], separator: str) -> bool:
    """Return whether each line of a multi-line `row` is a row itself, joined by stray quotes."""
    delimiter = None if separator == WHITESPACE else separator
    lines = [line.split(delimiter) for line in separator.join(row).splitlines() if line]
    widths = [len(line) for line in lines]
    if len(lines) < 2 or 2 * widths.count(max(widths)) <= len(lines):
        return False
    columns = zip(*(line for line in lines if len(line) == max(widths)), strict=True)
    return any(sum(map(is_number_or_date, cells)) >= max(2, len(lines) / 2) for cells in columns)


def _read_body(
    chunks: Iterator[bytes], separator: str, names: list[str], header_row: int
) -> Iterator[pd.DataFrame]:
    """Yield the text of every cell below the header, indexed by row number."""
    first_row = header_row + 1
    for columns in _read_columns(chunks, separator, names, header_row):
        frame = pd.DataFrame(dict(enumerate(pd.array(cells, dtype="str") for cells in columns)))
        frame.index += first_row
        first_row += len(frame)
        yield frame.set_axis(names, axis=1)


def _read_columns(
    chunks: Iterator[bytes], separator: str, names: list[str], header_row: int
) -> Iterator[list[pa.ChunkedArray]]:
    """Yield the columns of each chunk from Arrow, and from the first irregular one on, from csv."""
    row_count, n_skipped_rows = 0, header_row
    for chunk in chunks:
        columns = _read_columns_with_arrow(chunk, separator, len(names), n_skipped_rows)
        if columns is None:
            break
        yield columns
        row_count, n_skipped_rows = row_count + n_skipped_rows + len(columns[0]), 0
    else:
        return
    rows = islice(_split_rows(chain([chunk], chunks), separator, row_count), n_skipped_rows, None)
    rows_padded = _pad_rows(rows, names, header_row, row_count + n_skipped_rows + 1)
    # Rows pass to Arrow in batches, where a cell takes a quarter of a Python string's memory.
    row_type = pa.list_(pa.large_string())
    batches = (
        pa.array(batch, row_type)
        for batch in iter(lambda: list(islice(rows_padded, BATCH_ROWS)), [])
    )
    while True:
        grid = pa.chunked_array(list(islice(batches, -(-MIN_CHUNK_LINES // BATCH_ROWS))), row_type)
        yield [pc.list_element(grid, index) for index in range(len(names))]
        if len(grid) < MIN_CHUNK_LINES:
            return


def _read_columns_with_arrow(
    utf8: bytes, separator: str, width: int, n_skipped_rows: int
) -> list[pa.ChunkedArray] | None:
    """Return the columns from Arrow's faster reader, or None unless each line is one full row."""
    if separator == WHITESPACE or f'{separator} "'.encode() in utf8:
        return None
    # An unclosed quotation mark would absorb this extra row, which the row count then shows.
    line_end = b"" if utf8.endswith(b"\n") or not utf8 else b"\n"
    utf8 += line_end + separator.encode() * (width - 1) + b"\n"
    column_names = [str(index) for index in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(utf8),
            arrow_csv.ReadOptions(
                use_threads=False, column_names=column_names, skip_rows_after_names=n_skipped_rows
            ),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(column_names, pa.large_string())),
        )
    except ValueError:
        return None
    is_regular = len(table) == utf8.count(b"\n") - n_skipped_rows and utf8.count(b'"') % 2 == 0
    return table[:-1].columns if is_regular else None


def _pad_rows(
    rows: Iterator[list[str]], names: list[str], header_row: int, first_row: int
) -> Iterator[list[str]]:
    """Yield rows with the header's field count, rejecting any whose fields may be misaligned."""
    width = len(names)
    n_named = max(index for index, name in enumerate(names, 1) if is_filled(name))
    for row_number, row in enumerate(rows, first_row):
        if len(row) == width:
            yield row
        elif row and (row[0] == "#" or row[0].startswith("# ")):  # a comment between rows
            yield [""] * width
        elif any(map(is_filled, row[width:])) or (len(row) < n_named and any(map(is_filled, row))):
            raise ValueError(
                f"Row {row_number} has {format_count(len(row), 'field')}; expected {width}, as in "
                f"header row {header_row}. It starts with {format_list(row, 2)}. Correct or delete "
                "that row, or set --separator or --header-row"
            )
        else:
            yield (row + [""] * width)[:width]
