"""Report the progress of a fit as its folds, resamples or starts complete."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")

PROGRESS_CALLBACK: ContextVar[Callable[[int, int], None] | None] = ContextVar(
    "progress_callback", default=None
)
"""Called with the number of completed tasks and the total number."""


def collect_with_progress(results: Iterable[Result], total: int) -> list[Result]:
    """Consume `results` and report each item. Only the outermost of nested calls reports."""
    callback = PROGRESS_CALLBACK.get()
    if callback is None or total < 2:
        return list(results)
    token = PROGRESS_CALLBACK.set(None)
    try:
        completed = []
        callback(0, total)
        for result in results:
            completed.append(result)
            callback(len(completed), total)
        return completed
    finally:
        PROGRESS_CALLBACK.reset(token)
