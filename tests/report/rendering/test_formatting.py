import numpy as np
import pytest

from hetreg.report.rendering.formatting import format_estimate, format_percent


@pytest.mark.parametrize(
    ("value", "se", "expected"),
    [
        (0.41234, 0.0131, "0.412 ± 0.013"),
        (0.41234, 0.0331, "0.41 ± 0.03"),
        (0.41234, 0.0196, "0.41 ± 0.02"),
        (0.41234, 0.097, "0.41 ± 0.10"),
        (0.0, 0.0, "0.00 ± 0.00"),
        (-12345.6, 789, "−12,300 ± 800"),
        (2.5, np.nan, "2.50"),
        (np.nan, np.nan, "–"),
        (3.2e-12, 4e-13, "3.2e−12 ± 0.4e−12"),
    ],
)
def test_estimate_rounding(value, se, expected):
    assert format_estimate(value, se) == expected


def test_percent_rounding():
    assert format_percent(0.8972, 0.032) == "90 ± 3%"
    assert format_percent(0.8972, 0.0041) == "89.7 ± 0.4%"
