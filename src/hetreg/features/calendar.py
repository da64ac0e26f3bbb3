"""Periodic features of a date column: time of day, day of the week and day of the year."""

import numpy as np

from hetreg.utils.typing import Float64Array

# Cycle -> (period, the start of a cycle), in days since 1970-01-01. 1970-01-05 was a Monday.
CYCLES = {"hour": (1.0, 0.0), "weekday": (7.0, 4.0), "season": (365.2425, 0.0)}
COMPONENTS = ("phase", "sin", "cos")
MIN_PERIODS = 1.5  # on a shorter range, a cycle cannot be separated from the trend


def select_cycles(days: Float64Array) -> list[str]:
    """Return the cycles that both the range and the resolution of `days` can identify."""
    distinct = np.unique(days[~np.isnan(days)])
    if len(distinct) < 2:
        return []
    span, resolution = distinct[-1] - distinct[0], np.diff(distinct).min()
    return [
        cycle
        for cycle, (period, _) in CYCLES.items()
        if MIN_PERIODS * period <= span and resolution < period / 2
    ]


def encode_cycle(days: Float64Array, cycle: str) -> Float64Array:
    """Return the COMPONENTS, of shape (n_samples, 3). The phase in [0, 1) can express steps."""
    period, origin = CYCLES[cycle]
    phase = (days - origin) % period / period
    return np.column_stack([phase, np.sin(2 * np.pi * phase), np.cos(2 * np.pi * phase)])
