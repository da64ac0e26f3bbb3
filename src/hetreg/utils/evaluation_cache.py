"""Share one evaluation of a model between several of its prediction methods."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

# Method -> (model, X, result) of its last call
_LAST_CALLS: ContextVar[dict[Any, tuple] | None] = ContextVar("last_calls", default=None)


@contextmanager
def reuse_evaluations() -> Iterator[None]:
    """Enable `cache_evaluation`. The caller must not change a model or its input meanwhile."""
    token = _LAST_CALLS.set({})
    try:
        yield
    finally:
        _LAST_CALLS.reset(token)


def cache_evaluation(method: Callable[[Any, Any], Result]) -> Callable[[Any, Any], Result]:
    """Within `reuse_evaluations`, return the last result of `method` if its arguments recur."""

    @wraps(method)
    def call_method(model: Any, X: Any) -> Result:
        last_calls = _LAST_CALLS.get()
        if last_calls is None:
            return method(model, X)
        last_model, last_X, result = last_calls.get(method, (None, None, None))
        is_same_input = X is last_X or (isinstance(X, np.ndarray) and np.array_equal(X, last_X))
        if model is not last_model or not is_same_input:
            result = method(model, X)
            last_calls[method] = model, X, result
        return result

    return call_method
