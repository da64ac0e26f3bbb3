"""The calendar cycles of a date column."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hetreg.features.calendar import encode_cycle, select_cycles
from hetreg.features.column_types import convert_to_days


@pytest.mark.parametrize(
    ("frequency", "periods", "expected"),
    [
        ("h", 24, []),
        ("h", 72, ["hour"]),
        ("h", 500, ["hour", "weekday"]),
        ("D", 300, ["weekday"]),
        ("D", 800, ["weekday", "season"]),
        ("MS", 40, ["season"]),
        ("YS", 40, []),
    ],
)
def test_cycles_follow_range_and_resolution(frequency, periods, expected):
    dates = pd.Series(pd.date_range("2001-01-01", periods=periods, freq=frequency))
    assert select_cycles(convert_to_days(dates)) == expected


def test_phase_matches_calendar():
    dates = pd.Series(pd.date_range("1965-03-02", periods=50, freq="37h"))
    days = convert_to_days(dates)
    assert_allclose(encode_cycle(days, "hour")[:, 0] * 24, dates.dt.hour, atol=1e-6)
    assert_allclose(np.floor(encode_cycle(days, "weekday")[:, 0] * 7 + 1e-9), dates.dt.dayofweek)
