"""Format labels and counts for one-line messages."""

from collections.abc import Sequence
from typing import Any

MAX_LISTED_ITEMS = 8


def format_list(labels: Sequence[Any], max_items: int = MAX_LISTED_ITEMS) -> str:
    """Return the first `max_items` labels, quoted, and the number of labels omitted."""
    text = ", ".join(quote_label(label) for label in labels[:max_items])
    return text if len(labels) <= max_items else f"{text} and {len(labels) - max_items:,} more"


def quote_label(label: Any, max_length: int = 60) -> str:
    """Return the repr of `str(label)`, truncated to `max_length` characters."""
    text = str(label)
    return repr(text if len(text) <= max_length else text[:max_length] + "...")


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized unless `count` is 1."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
