"""Formatting of numbers, estimates and lists for display."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

MISSING = "–"
MAX_LISTED_VALUES = 8


def format_number(value: float, digits: int = 3) -> str:
    """Format with at least `digits` significant digits, using an exponent outside [1e-5, 1e9)."""
    if np.isnan(value):
        return MISSING
    if np.isinf(value):
        return "∞" if value > 0 else "−∞"
    if value and not 1e-5 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    return format_fixed(value, _count_decimals(value, digits))


def format_fixed(value: float, decimals: int) -> str:
    """Format in fixed-point notation, with thousands separators and a Unicode minus sign.

    Negative `decimals` round to tens, hundreds and so on.
    """
    return f"{round(float(value), decimals):z,.{max(decimals, 0)}f}".replace("-", "−")


def format_estimate(value: float, se: float) -> str:
    """Format as "0.41 ± 0.03", rounded at the last digit that `se` supports."""
    if not np.isfinite([value, se]).all():
        return format_number(value)
    magnitude = max(abs(value), se)
    if magnitude and not 1e-5 <= magnitude < 1e9:
        exponent = _get_exponent(magnitude)
        mantissas = format_estimate(value / 10.0**exponent, se / 10.0**exponent).split(" ± ")
        return " ± ".join(f"{text}e{format_fixed(exponent, 0)}" for text in mantissas)
    return " ± ".join(format_fixed(x, _count_supported_decimals(value, se)) for x in (value, se))


def format_supported(value: float, se: float) -> str:
    """Format `value` as `format_estimate` does, but without its standard error."""
    return format_estimate(value, se).partition(" ± ")[0]


def format_percent(fraction: float, se: float = np.nan) -> str:
    """Format an estimated fraction as a percentage, with its standard error if `se` is positive."""
    if np.isnan(fraction):
        return MISSING
    if se > 0:
        return f"{format_estimate(100 * fraction, 100 * se)}%"
    return f"{format_fixed(100 * fraction, 1)}%"


def split_estimate(value: float, se: float, is_fraction: bool) -> tuple[str, str]:
    """Format an estimate as in running text, and split it before "±" for a two-line cell."""
    formatter = format_percent if is_fraction else format_estimate
    value_text, _, error_text = formatter(value, se).partition(" ")
    return value_text, error_text


def format_level(level: float) -> str:
    """Format a nominal level without trailing zeros, such as "90%" or "99.5%"."""
    return f"{100 * level:.6g}%"


def format_range(counts: pd.Series) -> str:
    """Format the minimum and maximum as "10 to 30", or as one number if they are equal."""
    minimum, maximum = (format_number(float(count), 1) for count in (counts.min(), counts.max()))
    return minimum if minimum == maximum else f"{minimum} to {maximum}"


def format_distinct(values: pd.Series) -> str:
    """Format a few distinct values as "1 or 3", and more as their count and range."""
    distinct = np.unique(values)
    texts = [f"{value:z.4g}".replace("-", "−") for value in distinct]
    if len(distinct) <= MAX_LISTED_VALUES:
        return join_with_conjunction(dict.fromkeys(texts), "or")
    return f"{len(distinct):,} values from {texts[0]} to {texts[-1]}"


def format_p_value(p_value: float) -> str:
    if np.isnan(p_value):
        return MISSING
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def format_inline_p_value(p_value: float) -> str:
    """Format as "p = 0.012" or "p < 0.001", for use within a sentence."""
    return prevent_line_breaks(f"p {'' if p_value < 0.001 else '= '}{format_p_value(p_value)}")


def prevent_line_breaks(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def capitalize_first(text: str) -> str:
    """Uppercase the first character. Unlike `str.capitalize`, this preserves acronyms."""
    return text[:1].upper() + text[1:]


def join_with_conjunction(items: Iterable[object], conjunction: str = "and") -> str:
    """Join as "a, b and c". An empty iterable gives "none"."""
    *leading, last = list(map(str, items)) or ["none"]
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


def _count_decimals(value: float, digits: int) -> int:
    """Return the number of decimals that displays `digits` significant digits of `value`."""
    return max(0, digits - 1 - _get_exponent(value))


def _count_supported_decimals(value: float, se: float) -> int:
    """Keep one digit of `se`, or two if it rounds to 10 to 19, and at most five of `value`."""
    if not se:
        return _count_decimals(value, 3)
    # se / 1.95 has the exponent of se if se starts with 1.95 or more, and one less otherwise.
    decimals = -_get_exponent(se / 1.95)
    exponent = _get_exponent(value or se)
    return int(np.clip(decimals, min(0, -exponent), 4 - exponent))  # 3 ± 200 is not 0 ± 200


def _get_exponent(value: float) -> int:
    return int(np.floor(np.log10(abs(value)))) if value else 0
