"""Run tasks in threads. The engine releases the GIL, so they run in parallel."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import effective_n_jobs

from hetreg.utils.progress import collect_with_progress

Task = TypeVar("Task")
Result = TypeVar("Result")


def map_in_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], n_jobs: int | None
) -> list[Result]:
    """Return the results in task order. Tasks have their own seeds, so `n_jobs` changes none."""
    tasks = list(tasks)
    n_threads = 1 if n_jobs is None else effective_n_jobs(n_jobs)
    if n_threads == 1:
        return collect_with_progress(map(function, tasks), len(tasks))
    with ThreadPoolExecutor(n_threads) as pool:
        return collect_with_progress(pool.map(function, tasks), len(tasks))
