"""Parse formatted numbers: 1,234.5 or 1.234,5, $12, (12), 5%, TRUE, 12:30."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from hetreg.utils.labels import MAX_DISCRETE_VALUES

CURRENCY = "[$€£¥₹]"
ACCOUNTING_NEGATIVE = r"^\((.*\d.*)\)$|^(.*[.,]\d+)-$"  # the label of an age class may be 50-
OTHER_MARK = {".": ",", ",": "."}
CLOCK = (
    r"(?:-?\d+:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
    r"|(?:[01]?\d|2[0-4])\.[0-5]\d\.[0-5]\d)"
)
BOOLEANS = {"true": 1.0, "false": 0.0}


def _build_number_pattern(mark: str) -> str:
    """Return the regex of a number with decimal `mark` and optional thousands separators."""
    thousands_separator = f"[{OTHER_MARK[mark]} '’]"
    integer_part = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands_separator}[0-9]{{3}})+)"
    return rf"[+-]?(?:{integer_part}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"


def _strip_symbols(text: pd.Series) -> pd.Series:
    """Remove percent signs and the first currency symbol found, so mixed currencies are invalid."""
    text = text.str.replace(ACCOUNTING_NEGATIVE, r"-\1\2", regex=True)
    text = text.str.replace("−", "-").str.replace(" ?%$", "", regex=True)
    with_currency = text[text.str.contains(CURRENCY)]
    if with_currency.empty:
        return text
    currency = with_currency.iloc[:1].str.findall(CURRENCY).iloc[0][0]
    return text.str.replace(f"^([+-]?)[{currency}] ?| ?[{currency}]$", r"\1", regex=True)


def infer_decimal_mark(columns: Iterable[pd.Series]) -> str | None:
    """Return the decimal mark that parses more cells of the numeric `columns`; None for a tie."""
    point_votes = 0
    for text in columns:
        stripped = _strip_symbols(text[text.str.contains(r"\d")])
        point, comma = (stripped.str.fullmatch(_build_number_pattern(mark)) for mark in ".,")
        if 2 * (point | comma).sum() >= len(stripped):
            point_votes += point.sum() - comma.sum()
    return None if point_votes == 0 else "." if point_votes > 0 else ","


def select_number_examples(text: pd.Series) -> pd.Series:
    """Return the first cell with each combination of valid decimal marks and of a currency."""
    stripped = _strip_symbols(text)
    formats = pd.DataFrame(
        {mark: stripped.str.fullmatch(_build_number_pattern(mark)) for mark in ".,"}
    )
    is_number = formats.any(axis=1)
    return text[is_number & ~formats.assign(currency=text.str.contains(CURRENCY)).duplicated()]


def parse_numbers(text: pd.Series, mark: str) -> pd.Series:
    """Return floats, with NaN for each cell that is not a number. Times are in hours."""
    stripped = _strip_symbols(text)
    digits = stripped[stripped.str.fullmatch(_build_number_pattern(mark))]
    digits = digits.str.replace(f"[{OTHER_MARK[mark]} '’]", "", regex=True).str.replace(",", ".")
    numbers = digits.astype("float64[pyarrow]").astype(float).reindex(text.index)
    numbers[text.str.contains("%", regex=False)] /= 100
    unparsed = text[numbers.isna()]
    if unparsed.empty:
        return numbers
    hours = unparsed[unparsed.str.fullmatch(CLOCK)].map(_convert_to_hours).astype(float)
    booleans = unparsed.str.lower().map(BOOLEANS).astype(float)
    infinite = pd.Series(
        np.inf, unparsed.index[unparsed.str.fullmatch("(?i)[+-]?(?:inf|infinity|∞)")]
    )
    return numbers.fillna(hours).fillna(booleans).fillna(infinite)


def _convert_to_hours(clock: str) -> float:
    fields = clock.lower().rstrip("apm ").replace(",", ".").split(":" if ":" in clock else ".")
    hours = sum(abs(float(field)) / 60**index for index, field in enumerate(fields))
    if clock.lower().endswith("m"):
        hours = hours % 12 + 12 * clock.lower().endswith("pm")
    return -hours if clock.startswith("-") else hours


def has_unit_suffixes(text: pd.Series) -> bool:
    """Return whether the cells are numbers with unsupported affixes: 12 kg, ~3.5, EUR 9.99."""
    with_units = text[
        text.str.fullmatch(r"[^\pL\d]{0,3}\d[\d.,' ]*\D{0,12}|\D{1,5}\d+[.,]\d[\d.,]*")
    ]
    if 2 * len(with_units) < len(text) or with_units.nunique() <= MAX_DISCRETE_VALUES:
        return False
    return with_units.str.replace(r"[\d.,' -]", "", regex=True).nunique() <= 3
