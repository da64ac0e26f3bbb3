"""Run a command of this checkout and of release 0.1.0, each with a compiled engine."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.tools.measure import Measurement, measure_process
from benchmarks.tools.reporting import Comparison, ResultRow
from benchmarks.tools.run_profile import profile_run
from hetreg.study.locations import ROOT

RELEASE_COMMIT = "b6d7bd1"
RELEASE_DIRECTORY = ROOT / ".tools" / "release"


class Checkout(NamedTuple):
    name: str
    root: Path
    python: Path

    def measure_module(self, directory: Path, *arguments: str | Path) -> Measurement:
        """Return the CPU time of `python -m ARGUMENTS` in `directory`, and of its descendants.

        The peak memory excludes the descendants.
        """
        command = ["env", "--chdir", directory, self.python, "-m", *arguments]
        return measure_process(self.name, command, PYTHONPATH=str(self.root / "src"))


CURRENT_CHECKOUT = Checkout("this version", ROOT, Path(sys.executable))


@cache
def prepare_checkouts() -> tuple[Checkout, Checkout]:
    """Return the release, which is cloned and installed on first use, and this checkout."""
    if not RELEASE_DIRECTORY.exists():
        subprocess.run(["git", "clone", "--quiet", ROOT, RELEASE_DIRECTORY], check=True)
    for command in (
        ["git", "checkout", "--quiet", RELEASE_COMMIT],
        ["make", "--silent", "setup", f"PYTHON={sys.executable}"],
    ):
        subprocess.run(command, cwd=RELEASE_DIRECTORY, stdout=sys.stderr, check=True)
    checkouts = (
        Checkout("0.1.0", RELEASE_DIRECTORY, RELEASE_DIRECTORY / ".venv/bin/python"),
        CURRENT_CHECKOUT,
    )
    for checkout in checkouts:
        checkout.measure_module(checkout.root, "compileall", "-q", "src")
        checkout.measure_module(
            checkout.root, "timeit", "-n1", "-r1", "from hetreg.engine import warm_up; warm_up()"
        )
    return checkouts


def compare_pipelines(
    case: str, arguments: Sequence[str], target_speedup: float, min_fit_fraction: float = 0
) -> Iterator[ResultRow]:
    """Time `hetreg ARGUMENTS` in an empty directory. `{root}` is the checkout's directory."""
    comparisons: list[Comparison] = []
    for checkout in prepare_checkouts():
        with TemporaryDirectory() as name:
            command = [argument.replace("{root}", str(checkout.root)) for argument in arguments]
            measurement = checkout.measure_module(Path(name), "hetreg", *command)
            profile = profile_run(Path(name), measurement.seconds)
        target = min_fit_fraction if comparisons else 0
        measurement = measurement._replace(megabytes=None)
        yield ResultRow(case, measurement, [*comparisons, *profile.list_notes(target)])
        comparisons = [Comparison(measurement, target_speedup)]
