"""Format measurements as Markdown, and check each target against a peer from the same run."""

import os
import platform
import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from benchmarks.tools.measure import Measurement

SIMD_FLAGS = (("avx512f", "AVX-512"), ("avx2", "AVX2"))
HEADER = ("Case", "Method", "Time", "Peak MB", "Error", "Comparison (target)")


class Comparison(NamedTuple):
    """Requires `target_speedup` over `peer`, with relative excess error ≤ `error_tolerance`."""

    peer: Measurement
    target_speedup: float | None = None
    error_tolerance: float = 0.01


class ResultRow(NamedTuple):
    """A row of a result table. Each of `notes` is a comparison with a peer or plain text."""

    case: str
    measurement: Measurement
    notes: Sequence[Comparison | str] = ()


def format_status(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def format_report(arguments: str, docstring: str, rows: Iterable[ResultRow]) -> Iterator[str]:
    """Yield the Markdown lines of a report. `docstring` supplies its title and description."""
    title, _, description = docstring.partition("\n")
    yield f"# {title.rstrip('.')}\n{description}"
    yield f"`python -m benchmarks {arguments}` on {describe_platform()}.\n"
    yield _format_cells(HEADER)
    yield _format_cells(["---", "---", "--:", "--:", "--:", "---"])
    previous_case = None
    for case, measurement, notes in rows:
        yield _format_cells(
            [
                "" if case == previous_case else case,
                measurement.method,
                "over " * measurement.timed_out + format_duration(measurement.seconds),
                "" if measurement.megabytes is None else f"{measurement.megabytes:,.0f}",
                "" if measurement.error is None else f"{measurement.error:.5g}",
                "; ".join(
                    note if isinstance(note, str) else _format_comparison(measurement, note)
                    for note in notes
                ),
            ]
        )
        previous_case = case
    yield ""


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def describe_platform() -> str:
    cpu_info = Path("/proc/cpuinfo").read_text()
    match = re.search(r"model name\s*: (.*)", cpu_info)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "scikit-learn"))
    processor = match[1] if match else platform.machine()  # ARM has no model name
    processor += next((f" with {name}" for flag, name in SIMD_FLAGS if flag in cpu_info), "")
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}, {libraries}"


def _format_comparison(measurement: Measurement, comparison: Comparison) -> str:
    peer, target, tolerance = comparison
    speedup, error = peer.seconds / measurement.seconds, measurement.error
    speedup_text = f"{speedup:,.0f}" if speedup >= 10 else f"{speedup:.2g}"
    text = f"{'over ' * peer.timed_out}{speedup_text}× {peer.method}"
    if target is None:
        return text
    if error is not None and peer.error is not None and error > (1 + tolerance) * peer.error:
        status = f"{format_status(False)}: {error / peer.error - 1:.1%} more error"
    elif speedup < target and peer.timed_out:
        status = "unknown"
    else:
        status = format_status(speedup >= target)
    return f"{text} ({target:g}, {status})"


def _format_cells(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
