"""The part of R's serialization format (version 2, native byte order) that the messages use."""

import struct
from collections.abc import Collection, Mapping
from functools import lru_cache
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

# The type codes and flags of Rinternals.h and serialize.c
SYMBOL, PAIRLIST, CHAR, LOGICAL, INTEGER, REAL, STRING, LIST = 1, 2, 9, 10, 13, 14, 16, 19
IS_OBJECT, HAS_ATTRIBUTES, HAS_TAG, IS_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 15
NULL = struct.pack("=i", 254)
NA_INTEGER = -(2**31)
HEADER = b"B\n" + struct.pack("=3i", 2, 0x020300, 0x020300)  # the format and two R versions


class Encoded(bytes):
    """An R object that is already serialized."""


def serialize(value: Any) -> bytes:
    """Return `value` as bytes for R's `unserialize`.

    A Python number becomes a double, as an R literal does. A list becomes a vector if its items
    are scalars of one type, and a dict becomes a named list.
    """
    return HEADER + _encode_value(value)


def deserialize(data: bytes) -> Any:
    """Return the unnamed lists, double vectors and character vectors that R serialized."""
    return _decode_value(BytesIO(data[len(HEADER) :]))


def encode_data_frame(X: np.ndarray | pd.DataFrame) -> Encoded:
    """Return X as an R data frame. The columns of an array are named x0, x1 and so on."""
    if isinstance(X, pd.DataFrame):
        names, columns = tuple(map(str, X)), [_encode_column(column) for _, column in X.items()]
    else:
        names = tuple(f"x{index}" for index in range(X.shape[1]))
        columns = [_encode_array(REAL, column) for column in X.T]
    header = struct.pack("=2i", LIST | HAS_ATTRIBUTES | IS_OBJECT, len(columns))
    return Encoded(b"".join([header, *columns, _encode_frame_attributes(names, len(X))]))


@lru_cache
def _encode_frame_attributes(names: tuple[str, ...], row_count: int) -> bytes:
    attributes = {
        "names": _encode_strings(names),
        "class": _encode_strings(("data.frame",)),
        "row.names": _encode_array(INTEGER, [NA_INTEGER, -row_count]),  # R's compact form of 1:n
    }
    return _encode_attributes(attributes)


def _encode_column(column: pd.Series) -> bytes:
    if pd.api.types.is_numeric_dtype(column):
        return _encode_array(REAL, column.to_numpy(dtype=float, na_value=np.nan))
    if pd.api.types.is_datetime64_any_dtype(column):
        elapsed = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        attributes = {"class": _encode_value(["POSIXct", "POSIXt"]), "tzone": _encode_value("UTC")}
        return _encode_array(REAL, elapsed.dt.total_seconds(), attributes)
    factor = pd.Categorical(column)
    codes = np.where(factor.codes < 0, NA_INTEGER, factor.codes.astype(int) + 1)
    levels = _encode_strings(tuple(map(str, factor.categories)))
    return _encode_array(INTEGER, codes, {"levels": levels, "class": _encode_value("factor")})


def _encode_value(value: Any) -> bytes:
    match value:
        case Encoded():
            return value
        case None:
            return NULL
        case str():
            return _encode_strings((value,))
        case bool() | np.bool_():
            return _encode_array(LOGICAL, [value])
        case int() | float() | np.number():
            return struct.pack("=2id", REAL, 1, value)
        case np.ndarray() if value.dtype.kind in "iuf":
            attributes = {"dim": _encode_array(INTEGER, value.shape)} if value.ndim > 1 else None
            return _encode_array(REAL, value.ravel("F"), attributes)
        case np.ndarray():
            return _encode_value(value.tolist())
        case list() | tuple():
            return _encode_sequence(value)
        case Mapping():
            return _encode_list(value.values(), {"names": _encode_strings(tuple(map(str, value)))})
    raise TypeError(f"Cannot pass {value!r} of type {type(value).__name__} to R")


def _encode_sequence(items: Collection) -> bytes:
    kinds = {np.array(item).dtype.kind if np.isscalar(item) else "O" for item in items}
    if kinds == {"U"}:
        return _encode_strings(tuple(items))
    if kinds == {"b"}:
        return _encode_array(LOGICAL, items)
    return _encode_array(REAL, items) if kinds <= set("iuf") else _encode_list(items)


def _encode_list(items: Collection, attributes: dict[str, bytes] | None = None) -> bytes:
    return _encode_vector(LIST, len(items), b"".join(map(_encode_value, items)), attributes)


def _encode_array(code: int, values: Any, attributes: dict[str, bytes] | None = None) -> bytes:
    array = np.asarray(values, dtype=np.float64 if code == REAL else np.int32)
    return _encode_vector(code, len(array), array.tobytes(), attributes)


@lru_cache
def _encode_strings(texts: tuple[str, ...]) -> bytes:
    return _encode_vector(STRING, len(texts), b"".join(map(_encode_string, texts)))


def _encode_string(text: str) -> bytes:
    encoded = text.encode()
    return struct.pack("=2i", CHAR | IS_UTF8, len(encoded)) + encoded


def _encode_vector(
    code: int, length: int, body: bytes, attributes: dict[str, bytes] | None = None
) -> bytes:
    if not attributes:
        return struct.pack("=2i", code, length) + body
    flags = code | HAS_ATTRIBUTES | (IS_OBJECT if "class" in attributes else 0)
    return b"".join([struct.pack("=2i", flags, length), body, _encode_attributes(attributes)])


def _encode_attributes(attributes: dict[str, bytes]) -> bytes:
    tag = struct.pack("=2i", PAIRLIST | HAS_TAG, SYMBOL)
    pairs = [tag + _encode_string(name) + value for name, value in attributes.items()]
    return b"".join([*pairs, NULL])


def _decode_value(stream: BytesIO) -> Any:
    flags, length = struct.unpack("=2i", stream.read(8))
    code = flags & 0xFF
    if code == REAL:
        return np.frombuffer(stream.read(8 * length)).copy()
    if code == CHAR:
        return "NA" if length < 0 else stream.read(length).decode(errors="replace")
    return [_decode_value(stream) for _ in range(length)]
