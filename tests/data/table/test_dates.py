"""Tests of date parsing: formatted dates must be recovered, or rejected as ambiguous."""

import pandas as pd
import pytest

DAYS = pd.date_range("2022-11-20", periods=90)
MONTHS = pd.date_range("1996-01-01", periods=100, freq="MS")


@pytest.mark.parametrize(
    ("dates", "date_format"),
    [
        *((DAYS, form) for form in ["%d-%m-%y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%b %d, %y"]),
        *((DAYS, form) for form in ["%a, %d %b %Y", "%Y-%b-%d", "%A, %B %d, %Y"]),
        *((MONTHS, form) for form in ["%b-%y", "%b %y", "%B %Y", "%m/%Y", "%Y/%m", "%m/%y"]),
        *((MONTHS, form) for form in ["%YM%m", "%y-%b", "%Y %b", "%b%Y", "%y-%m-%d"]),
        (DAYS + pd.Timedelta("18:05:07"), "%d/%m/%Y %H.%M.%S"),
        (pd.date_range("1931-01-17", "2008-01-01", freq="97D"), "%d/%m/%y"),
        (pd.date_range("1948-01-17", "1962-01-01", freq="97D"), "%d-%b-%y"),
        (pd.date_range("1950-01-01", "1980-01-01", freq="MS"), "%b-%y"),
    ],
)
def test_round_trip(read_column, dates, date_format):
    assert read_column(dates.strftime(date_format)).tolist() == dates.tolist()


def test_quarters(read_column):
    expected = [pd.Timestamp("2019-04-01"), pd.Timestamp("2020-10-01")]
    assert read_column(["2019Q2", "Q4 2020"]).tolist() == expected


@pytest.mark.parametrize(
    ("dates", "date_format", "options"),
    [
        (DAYS, "%y-%m-%d", {"date_order": "ymd"}),
        (DAYS, "%y/%m/%d", {"date_order": "ymd"}),
        (pd.date_range("2005-01-01", periods=200, freq="MS"), "%y.%m.%d", {"date_order": "ymd"}),
        (pd.date_range("2024-01-13", "2054-01-01", freq="97D"), "%m/%d/%y", {"first_year": 2000}),
        (pd.date_range("1920-01-13", "2019-12-01", freq="97D"), "%m/%d/%y", {"first_year": 1920}),
        (pd.date_range("2010-01-01", periods=12, freq="YS"), "%b-%y", {"first_year": 2000}),
    ],
)
def test_ambiguous_dates_need_option(read_column, dates, date_format, options):
    cells = dates.strftime(date_format)
    with pytest.raises(ValueError, match="--" + next(iter(options)).replace("_", "-")):
        read_column(cells)
    assert read_column(cells, **options).tolist() == dates.tolist()


@pytest.mark.parametrize(
    ("offset", "utc_time"),
    [("UTC-03:00", "15:00"), ("GMT+5:30", "06:30"), ("UTC+2", "10:00"), ("-0300", "15:00")],
)
@pytest.mark.parametrize("date", ["2024-03-15", "15 Mar 2024"])
def test_utc_offset(read_column, date, offset, utc_time):
    assert read_column([f"{date} 12:00:00 {offset}"])[0] == pd.Timestamp(f"2024-03-15 {utc_time}")
