"""`hetreg fit` and `hetreg predict` on a CSV file, beside release 0.1.0.

Each command is a separate process with default options, so startup is included. Each version fits
its own model to 5,000 rows, and predicts files of several sizes with it. The versions alternate,
and the figures are the minimum of three runs. The release predicts at most 200,000 rows, which a
larger file repeats. The time per row depends on the base learners that each fit selects.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.tools.problems import ProblemSizes, make_nonlinear_problem
from benchmarks.tools.release import Checkout, prepare_checkouts
from benchmarks.tools.reporting import Comparison, ResultRow

N_TRAINING_ROWS = 5000
TARGET_ROWS, TARGET_SPEEDUP = 200_000, 4
REPETITION_COUNT = 3


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    checkouts = prepare_checkouts()
    row_counts = sizes.rows or (5000, TARGET_ROWS, 1_000_000)
    for n_features in sizes.columns or (10,):
        table = make_nonlinear_problem(TARGET_ROWS, n_features).build_table()
        with TemporaryDirectory() as name:
            path = Path(name, "rows.csv")
            table[:N_TRAINING_ROWS].to_csv(path, index=False)
            case = f"`fit`, {N_TRAINING_ROWS:,} × {n_features}"
            arguments = ["fit", path.name, "--target", "y", "--out", "{version}"]
            yield from compare_commands(case, checkouts, path.parent, arguments)
            for n_rows in row_counts:
                table.iloc[np.arange(n_rows) % len(table)].to_csv(path, index=False)
                yield from compare_commands(
                    f"`predict`, {n_rows:,} × {n_features}",
                    checkouts if n_rows <= TARGET_ROWS else checkouts[1:],
                    path.parent,
                    ["predict", "{version}", path.name],
                    TARGET_SPEEDUP if n_rows == TARGET_ROWS else None,
                )


def compare_commands(
    case: str,
    checkouts: Sequence[Checkout],
    directory: Path,
    arguments: list[str],
    target_speedup: float | None = None,
) -> Iterator[ResultRow]:
    """Time `hetreg ARGUMENTS` in each checkout, whose name replaces `{version}`."""
    repetitions = [
        [
            checkout.measure_module(
                directory, "hetreg", *(text.format(version=checkout.name) for text in arguments)
            )
            for checkout in checkouts
        ]
        for _ in range(REPETITION_COUNT)
    ]
    *peers, current = map(min, zip(*repetitions, strict=True))
    yield ResultRow(case, current, [Comparison(peer, target_speedup) for peer in peers])
    yield from (ResultRow(case, peer) for peer in peers)
