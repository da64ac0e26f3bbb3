"""Size limits of a table file."""

LIMITS = {"bytes": 2_000_000_000, "rows": 5_000_000, "columns": 5_000, "empty cells": 10_000_000}


def check_limit(count: int, unit: str) -> None:
    """Raise if `count` exceeds the limit for `unit`, a key of LIMITS."""
    if count > LIMITS[unit]:
        raise ValueError(
            f"The file exceeds the limit of {LIMITS[unit]:,} {unit}. Use a subset of the data"
        )


def check_not_empty(content: bytes) -> None:
    if not content or content.isspace():
        raise ValueError("The file is empty. It needs a row of column names and rows of data")
