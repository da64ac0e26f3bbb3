"""Parse dates such as 2024-01-31, 31/01/24, 31 Jan 2024 or Jan-24, with an optional time."""

import re
from typing import NoReturn

import numpy as np
import pandas as pd

from hetreg.data.read_options import ReadOptions
from hetreg.utils.formatting import quote_label
from hetreg.utils.labels import MAX_DISCRETE_VALUES

MONTH_NAMES = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# Two-digit years in neither range take their century from the rest of the column.
LAST_RECENT_YEAR, FIRST_PAST_YEAR = 39, 69

WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-zA-Z]{0,6}\.?,? )?"
TIME = r"(?P<time>(?:T|,? |:)\d{1,2}(?::\d\d|\.\d\d\.\d\d).*)?"
MONTH_NAME = (
    r"(?P<month>(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?))\.?"
)
MONTH = r"(?P<month>0?[1-9]|1[0-2])"
DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
YEAR = r"(?P<year>[12]\d{3})"
SHORT_YEAR = r"(?P<year>\d\d)"
ANY_YEAR = r"(?P<year>\d{4}|\d\d)"

ISO_DATE = r"[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*(?:Z|[+-][\d:]+)?)?"
# Three numbers whose order is inferred for the column. The lookalike 1.2.10 is a version number.
UNORDERED = (
    r"(?:\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}[/-]\d{1,2}[/-]\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d/\d{{1,2}}/\d){TIME}"
)
ORDERED = [
    rf"{YEAR}[-/.](?P<month>\d{{1,2}})[-/.]{DAY}{TIME}",
    rf"{YEAR}[ /-]{MONTH_NAME}(?:[ /-]{DAY}{TIME})?",
    rf"{WEEKDAY}{DAY}[ /-]?{MONTH_NAME},?[ /-]?{ANY_YEAR}{TIME}",
    rf"{WEEKDAY}{MONTH_NAME}[ /-]{DAY}(?:,? |[,/-]){ANY_YEAR}{TIME}",
    rf"{MONTH_NAME},?[ /-]?{YEAR}{TIME}",
    rf"{MONTH_NAME} ?['’]{SHORT_YEAR}",
    rf"{YEAR}(?:-|/|[ -]?[Mm])(?P<month>0[1-9]|1[0-2])",
    rf"{YEAR}(?:/|[Mm])(?P<month>[1-9])",
    rf"{MONTH}[/-]{YEAR}",
    rf"{YEAR}[ -]?[Qq](?P<quarter>[1-4])",
    rf"[Qq](?P<quarter>[1-4])[ /-]?{YEAR}",
]
# The number may also be a day. A few distinct cells of the last three forms are just labels.
MONTH_AND_NUMBER = [
    rf"{MONTH_NAME}-{SHORT_YEAR}",
    rf"{MONTH_NAME}[ /]?{SHORT_YEAR}",
    rf"{SHORT_YEAR}-{MONTH_NAME}",
    rf"(?P<month>0[1-9]|1[0-2])/{SHORT_YEAR}",
]
DOTTED_TIME = r"(?:[01]\d|2[0-4])\.[0-5]\d\.[0-5]\d"
DOTTED_DATE = r"\d\d\.(?:0[1-9]|1[0-2])\.\d\d"


def match_dates(text: pd.Series) -> pd.Series:
    """Return the mask of the cells that are written as dates, given the rest of the column."""
    if _is_dotted_time(text):
        return pd.Series(False, text.index)
    is_date = _match_any(text, [ISO_DATE, UNORDERED, *ORDERED, MONTH_AND_NUMBER[0]])
    is_month = _match_any(text, MONTH_AND_NUMBER[1:])
    return is_date | (is_month & (text[is_month].nunique() > MAX_DISCRETE_VALUES))


def parse_dates(text: pd.Series, options: ReadOptions) -> pd.Series:
    """Return the dates in UTC, with NaT for each cell that is not a date."""
    is_iso = text.str.fullmatch(ISO_DATE)
    dates = pd.to_datetime(text.where(is_iso), format="ISO8601", utc=True, errors="coerce")
    dates = dates.dt.as_unit("us")
    fields = _extract_fields(text[~is_iso], options)
    if len(fields):
        years = _expand_years(fields["year"], text, options.first_year)
        # dateutil reads UTC-05:00 as POSIX does, with the opposite sign.
        times = fields["time"].str.replace(
            r" ?\(?(?:UTC|GMT) ?([+-][\d:]+)\)?.*", r" \1", regex=True
        )
        times = times.str.replace(r"^[T,: ]+(\d+)[.:](\d\d)\.(\d\d)", r" \1:\2:\3", regex=True)
        times = times.str.replace("^[T,: ]+", " ", regex=True)
        days = pd.to_datetime(fields[["month", "day"]].assign(year=years), errors="coerce")
        parsed = pd.to_datetime(
            days.dt.strftime("%Y-%m-%d") + times, format="mixed", utc=True, errors="coerce"
        )
        dates = dates.fillna(parsed.dt.as_unit("us"))
    return dates.dt.tz_localize(None)


def select_date_examples(text: pd.Series) -> pd.Series:
    """Return the first cell of each day, except in ISO 8601, which affects no other cell."""
    dates = text[~text.str.fullmatch(ISO_DATE)]
    dates = dates[_match_any(dates, [UNORDERED, *ORDERED, *MONTH_AND_NUMBER])]
    return dates[~dates.str.replace(TIME.removesuffix("?"), "", regex=True).duplicated()]


def _match_any(text: pd.Series, patterns: list[str]) -> pd.Series:
    unnamed = re.sub(r"\?P<\w+>", "?:", "|".join(patterns))
    return text.str.fullmatch(f"(?:{unnamed})")


def _is_dotted_time(text: pd.Series) -> bool:
    """Return whether the cells are times like 18.00.00, most of which would be invalid dates."""
    is_time = text.str.fullmatch(DOTTED_TIME)
    return is_time.mean() > 0.5 and _match_any(text[is_time], [DOTTED_DATE]).mean() < 0.5


def _extract_fields(text: pd.Series, options: ReadOptions) -> pd.DataFrame:
    """Return the integer year, month and day, and the time text, of each cell that is a date."""
    text = text.str.replace("−", "-")
    parts = []
    for pattern in [UNORDERED, *ORDERED, *MONTH_AND_NUMBER]:
        is_match = _match_any(text, [pattern])
        cells, text = text[is_match], text[~is_match]
        if cells.empty:
            continue
        fields = cells.str.extract(f"^{pattern}$")
        if pattern == UNORDERED:
            fields = fields.join(_assign_order(cells, options.date_order))
        elif "quarter" in fields:
            fields["month"] = 3 * fields["quarter"].astype(int) - 2
        else:
            month_numbers = {name: str(number) for number, name in enumerate(MONTH_NAMES, 1)}
            fields["month"] = fields["month"].str[:3].str.lower().replace(month_numbers)
        fields = pd.DataFrame({"day": 1, "time": "", **fields}).fillna({"day": "1", "time": ""})
        fields = fields.astype({"year": int, "month": int, "day": int, "time": "str"})
        if pattern in MONTH_AND_NUMBER and options.first_year is None:
            _reject_days_without_year(fields, cells)
        parts.append(fields)
    return pd.concat(parts) if parts else pd.DataFrame()


def _assign_order(text: pd.Series, order: str | None) -> pd.DataFrame:
    """Name the three numbers of each cell, with one `order` for the whole column."""
    numbers = text.str.extract(r"(\d+)\D(\d+)\D(\d+)").astype(int)
    if order is None or (order == "ymd" and numbers[2].max() > 99):
        order = _infer_order(text, numbers)
    return numbers.set_axis([{"d": "day", "m": "month", "y": "year"}[key] for key in order], axis=1)


def _infer_order(text: pd.Series, numbers: pd.DataFrame) -> str:
    first, second, third = (numbers[index] for index in range(3))
    if ((second <= 12) & third.between(1, 31)).all() and text.str.match(r"\d\d\D").all():
        if ((first > 31) | (first == 0)).any():
            return "ymd"
        # The year is rarely first, except with hyphens or if the last number behaves like a day.
        is_third_day_like = third.nunique() > first.nunique() or (
            len(text) > 2 and ((third == 1).all() or (third >= 28).all())
        )
        is_hyphenated = text.str.match(r"\d+-").all()
        if is_third_day_like or (is_hyphenated and first.nunique() <= 12):
            _reject_ambiguous(
                text, "the year or the day may be first. Pass --date-order ymd, dmy or mdy"
            )
    day_first_votes = (first > 12).sum() - (second > 12).sum()
    ambiguous = text[(first != second) & (first <= 12) & (second <= 12)]
    is_dotted = text.str.match(r"\d+\.").all()  # no locale writes month.day.year
    if day_first_votes == 0 and len(ambiguous) and not is_dotted:
        _reject_ambiguous(
            ambiguous, "the day or the month may be first. Pass --date-order dmy or mdy"
        )
    return "dmy" if day_first_votes >= 0 else "mdy"


def _reject_days_without_year(fields: pd.DataFrame, text: pd.Series) -> None:
    """Raise if the numbers in cells like Jan-19 vary as days of a month do."""
    numbers = fields["year"]
    varies_like_days = numbers.nunique() > 2 * fields["month"].nunique() or np.ptp(numbers) > 25
    if numbers.between(1, 31).all() and varies_like_days:
        _reject_ambiguous(
            text,
            "the number may be a day or a year. Pass --first-year 2000 if it is a year, and "
            "otherwise add the year or pass the column to --text",
        )


def _expand_years(years: pd.Series, text: pd.Series, first_year: int | None) -> pd.Series:
    """Map two-digit `years` into the hundred years that start at `first_year`."""
    short_years = years[years < 100]
    if first_year is None:
        first_year = _infer_first_year(short_years, text)
    return years.mask(years < 100, first_year + (years - first_year) % 100)


def _infer_first_year(short_years: pd.Series, text: pd.Series) -> int:
    """Return the first year after the longest run of unused ones, if any is unconventional."""
    unconventional = short_years[short_years.between(LAST_RECENT_YEAR + 1, FIRST_PAST_YEAR - 1)]
    if unconventional.empty:
        return 1900 + FIRST_PAST_YEAR
    values = np.unique(short_years)
    gaps = np.diff(values, prepend=values[-1] - 100)
    start = values[gaps.argmax()]
    last_year = 1900 + start + 100 - gaps.max()
    is_gap_distinct = (2 * gaps > gaps.max()).sum() == 1
    # Years such as 24 to 54 are as plausible in either century.
    could_be_future = start <= LAST_RECENT_YEAR and values[-1] < FIRST_PAST_YEAR
    if last_year > 2000 + LAST_RECENT_YEAR or could_be_future or not is_gap_distinct:
        _reject_ambiguous(
            text[unconventional.index],
            "the century of the year is ambiguous. Pass the earliest possible year, such as "
            "--first-year 1930",
        )
    return 1900 + int(start)


def _reject_ambiguous(text: pd.Series, explanation: str) -> NoReturn:
    raise ValueError(
        f"Column {text.name!r} has {quote_label(text.iloc[0])} in row {text.index[0]}, where "
        f"{explanation}"
    )
