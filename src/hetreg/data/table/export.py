"""Write CSV with formula-like text escaped for spreadsheets."""

from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# A spreadsheet runs a cell that starts with one of =+-@, unless it is just a signed number or dash.
FORMULA_PREFIX = r"\s*[=@+-]"
SIGNED_NUMBER_OR_DASH = r"\s*[+-][\d.,'’ \x{a0}\x{202f}$€£¥₹%]*(?:[eE][+-]?\d+)?\s*|-+"


def escape_formulas(text: pd.Series) -> pd.Series:
    """Prefix an apostrophe to each cell that a spreadsheet would evaluate as a formula."""
    candidates = text[text.str.match(FORMULA_PREFIX)]
    formulas = candidates[~candidates.str.fullmatch(SIGNED_NUMBER_OR_DASH)]
    return text.mask(text.index.isin(formulas.index), "'" + formulas) if len(formulas) else text


def write_csv(frame: pd.DataFrame, file: BinaryIO, header: bool = True) -> None:
    """Write `frame` as comma-separated UTF-8, with floats at full precision."""
    if header:
        names = _format_fields(pd.Series(frame.columns, dtype="str")).to_pylist()
        file.write(f"{','.join(names)}\n".encode())
    columns = [_format_fields(cells) for _, cells in frame.items()]
    if len(columns) == 1:  # readers skip an empty line
        columns = [pc.replace_substring_regex(columns[0], "^$", '""')]
    columns[-1] = _concatenate_text(columns[-1], "\n")
    file.write(_get_bytes(_concatenate_text(*columns, separator=",")))
    file.flush()


def _format_fields(cells: pd.Series) -> pa.LargeStringArray:
    """Return the CSV field of each cell: escaped, quoted if necessary, and empty if missing."""
    if cells.dtype == np.float64:
        return _format_floats(cells.to_numpy())
    text = _convert_to_arrow(cells)
    # Plain numbers need no escaping or quoting, and trimming finds them faster than a regex.
    prefixes = pc.ascii_rtrim(text, "0123456789.")
    is_other = pc.invert(pc.is_in(prefixes, pa.array(["", "-"])))
    others = text.filter(is_other)
    if len(others) == 0:
        return text
    escaped = others
    if cells.dtype == "str":
        escaped = _convert_to_arrow(escape_formulas(pd.Series(others, dtype="str")))
    quoted = _concatenate_text('"', pc.replace_substring(escaped, '"', '""'), '"')
    fields = pc.if_else(pc.match_substring_regex(escaped, '[",\r\n]'), quoted, escaped)
    return text if fields.equals(others) else pc.replace_with_mask(text, is_other, fields)


def _format_floats(values: np.ndarray) -> pa.LargeStringArray:
    """Return the `repr` of each value. Arrow is faster, and agrees on moderate non-integers."""
    text = pa.array(values, from_pandas=True).cast(pa.large_string())
    magnitudes = np.abs(values)
    differs = (magnitudes < 1e-4) | (magnitudes >= 1e9) | (values == np.rint(values))
    replacements = pa.array(map(repr, values[differs].tolist()), pa.large_string())
    return pc.replace_with_mask(text, differs, replacements).fill_null("")


def _convert_to_arrow(cells: pd.Series) -> pa.LargeStringArray:
    text = pa.array(cells.astype("str"))  # it is chunked only if `cells` has several chunks
    return (text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text).fill_null("")


def _concatenate_text(*parts: pa.LargeStringArray | str, separator: str = "") -> pa.Array:
    return pc.binary_join_element_wise(
        *(pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, separator))
    )


def _get_bytes(text: pa.LargeStringArray) -> pa.Buffer:
    """Return the UTF-8 of all cells without copying it. `text` must not be a slice."""
    return text.buffers()[2][: pc.sum(pc.binary_length(text), min_count=0).as_py()]
