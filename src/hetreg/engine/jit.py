"""The numba decorators that compile and cache the functions of the engine."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.registry import cpu_target

# The target triple, the processor's name and its features, after any NUMBA_CPU_* setting
PROCESSOR: tuple[str, str, str] = cpu_target.target_context.codegen().magic_tuple()


def _hash_build() -> str:
    """Return a hash of the target processor and of every source file of the engine."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return hashlib.sha256(repr((PROCESSOR, sources)).encode()).hexdigest()[:12]


_BUILD_HASH = _hash_build()


def jit_entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It is cached on disk and releases the GIL.

    numba names a cache file after the function and checks only that function's source file. Adding
    the build hash to the name invalidates the cache when an inlined function changes, and gives
    each processor type its own file.
    """
    function.__qualname__ += f"_{_BUILD_HASH}"
    dispatcher = njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    # numba raises if no cache directory is writable, and has no setting to compile in memory then.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


def jit_inline(function: Callable[..., Any]) -> Any:
    """Compile a function for inlining into compiled code, without allocation or refcounting."""
    return njit(
        function,
        error_model="numpy",
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )
