"""Short pipeline runs, beside release 0.1.0.

The CPU time of the command and all its descendants, from an empty directory, on two cores and with
the engine compiled. The release is a clone of its commit, installed in `.tools/release`. Each
version runs its own quick preset and its own report. "Fits" is the time inside the models' `fit`.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tools.problems import ProblemSizes, make_nonlinear_problem
from benchmarks.tools.release import compare_pipelines
from benchmarks.tools.reporting import ResultRow


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    arguments = ["run", "--cores", "2", "--configfile", "{root}/workflow/presets/quick.yaml"]
    yield from compare_pipelines("`make quick`", arguments, target_speedup=2)
    problem = make_nonlinear_problem(1000, 10)
    with TemporaryDirectory() as directory:
        path = Path(directory, "rows.csv")
        problem.build_table().to_csv(path, index=False)
        arguments = ["compare", str(path), "--target", "y", "--out", ".", "--cores", "2"]
        yield from compare_pipelines(f"`hetreg compare`, {problem.case}", arguments, 2)
