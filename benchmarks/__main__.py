"""Run benchmark suites and print their results as Markdown."""

import argparse
import pkgutil
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.tools.problems import ProblemSizes
from benchmarks.tools.reporting import format_report

PACKAGE_DIRECTORY = Path(__file__).parent
RESULTS_DIRECTORY = PACKAGE_DIRECTORY / "results"
SUITES = [
    module.name
    for module in pkgutil.iter_modules([str(PACKAGE_DIRECTORY)])
    if not module.ispkg and not module.name.startswith("_")
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--rows", type=int, nargs="+", help="override the numbers of samples")
    parser.add_argument("--columns", type=int, nargs="+", help="override the numbers of features")
    parser.add_argument("--write", action="store_true", help="update benchmarks/results/SUITE.md")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite: {', '.join(unknown)}. Choose from {', '.join(SUITES)}")
    size_options = "".join(
        f" --{name} {' '.join(map(str, values))}"
        for name in ("rows", "columns")
        if (values := vars(options)[name])
    )

    warnings.simplefilter("ignore")  # the peers emit convergence warnings
    for name in options.suites or SUITES:
        suite = import_module(f"benchmarks.{name}")
        rows = suite.run(ProblemSizes(options.rows, options.columns))
        lines = []
        for line in format_report(name + size_options, suite.__doc__, rows):
            print(line, flush=True)
            lines.append(line)
        if options.write:
            (RESULTS_DIRECTORY / f"{name}.md").write_text("\n".join(lines), "utf-8")


if __name__ == "__main__":
    main()
