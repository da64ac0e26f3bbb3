"""Read the unparsed cells of a file, in the format that its extension names.

Each format's library is imported on use, because the report's environment does not have them.
"""

import codecs
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from textwrap import shorten

import pandas as pd
import pyarrow as pa
from pandas.io.common import get_handle

from hetreg.data.read_options import ReadOptions
from hetreg.data.table.cells import Cells
from hetreg.data.table.delimited import read_delimited
from hetreg.data.table.limits import LIMITS, check_limit, check_not_empty

STANDARD_INPUT = "-"
BLOCK_SIZE = 1 << 22
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}
_WITH_LABELS = {"apply_value_formats": True, "formats_as_category": False}
# Extension -> (program, pyreadstat function, its keyword arguments)
STATISTICAL_FORMATS: dict[str, tuple[str, str, dict[str, bool]]] = {
    ".dta": ("Stata", "read_dta", _WITH_LABELS),
    ".sav": ("SPSS", "read_sav", _WITH_LABELS),
    ".zsav": ("SPSS", "read_sav", _WITH_LABELS),
    ".por": ("SPSS", "read_por", _WITH_LABELS),
    ".sas7bdat": ("SAS", "read_sas7bdat", {}),
    ".xpt": ("SAS", "read_xport", {}),
}
BINARY_SUFFIXES = {*WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, *COMPRESSIONS, *STATISTICAL_FORMATS}


def read_cells(path: Path, options: ReadOptions) -> Cells:
    compression = COMPRESSIONS.get(path.suffix.lower())
    suffix = Path(path.stem if compression else path).suffix.lower()
    if suffix not in {*WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, *STATISTICAL_FORMATS}:
        blocks = _convert_to_utf8(_read_blocks(path, compression), options.encoding)
        return read_delimited(blocks, options)
    content = read_content(path, compression)
    check_not_empty(content)
    if suffix in WORKBOOK_SUFFIXES:
        from hetreg.data.table.workbook import read_workbook

        return read_workbook(content, suffix, options)
    if suffix in PARQUET_SUFFIXES:
        return _read_parquet(content)
    return _read_statistical_file(content, suffix)


def read_content(path: Path, compression: str | None = None) -> bytes:
    """Return the decompressed bytes of `path`, or of standard input for `-`, up to the limit."""
    content = io.BytesIO()
    content.writelines(_read_blocks(path, compression))
    return content.getvalue()


def _read_blocks(path: Path, compression: str | None) -> Iterator[bytes]:
    is_standard_input, byte_count = str(path) == STANDARD_INPUT, 0
    with (
        open(sys.stdin.fileno(), "rb", closefd=False)
        if is_standard_input
        else path.open("rb") as file
    ):
        check_limit(os.fstat(file.fileno()).st_size, "bytes")
        try:
            with get_handle(file, "rb", compression=compression, is_text=False) as handles:
                while block := handles.handle.read(BLOCK_SIZE):
                    byte_count += len(block)
                    if byte_count > LIMITS["bytes"]:
                        break
                    yield block
        except (
            ValueError,
            OSError,
            EOFError,
            RuntimeError,  # an encrypted or unsupported zip member
            zlib.error,
            lzma.LZMAError,
            zipfile.BadZipFile,
        ) as error:
            raise _make_format_error(f"{compression or 'data'} file", error) from None
    check_limit(byte_count, "bytes")


def _convert_to_utf8(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Decode `blocks` as their byte order mark says, or else as `encoding`."""
    import webencodings

    try:
        codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
        yield from map(str.encode, webencodings.iter_decode(blocks, codec, errors="strict")[0])
    except (UnicodeError, LookupError):
        raise ValueError(
            f"This is not {encoding} text. Save it as CSV UTF-8, or name its encoding, such as "
            "--encoding cp1252"
        ) from None


def _read_parquet(content: bytes) -> Cells:
    from pyarrow.parquet import ParquetFile

    try:
        # At the default unit, nanoseconds, an INT96 timestamp after 2262 overflows silently.
        file = ParquetFile(io.BytesIO(content), coerce_int96_timestamp_unit="us")
        check_limit(file.metadata.num_rows, "rows")
        check_limit(file.metadata.num_columns, "columns")
        frame = file.read().to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise _make_format_error("Parquet file", error) from None
    index_columns = [name for name in frame.index.names if name and name not in frame.columns]
    return _number_rows(frame.reset_index(index_columns))


def _read_statistical_file(content: bytes, suffix: str) -> Cells:
    import pyreadstat

    program, function_name, keywords = STATISTICAL_FORMATS[suffix]
    read_file = getattr(pyreadstat, function_name)
    try:
        frame, _ = read_file(io.BytesIO(content), row_limit=LIMITS["rows"] + 1, **keywords)
    except pyreadstat.ReadstatError as error:
        raise _make_format_error(f"{program} file", error) from None
    check_limit(len(frame), "rows")
    check_limit(frame.shape[1], "columns")
    return _number_rows(frame)


def _number_rows(frame: pd.DataFrame) -> Cells:
    return Cells([frame.rename(columns=str).set_axis(range(1, len(frame) + 1))])


def _make_format_error(description: str, error: Exception) -> ValueError:
    return ValueError(
        f"This is not a readable {description} ({shorten(str(error), 200)}). Save it again"
    )
