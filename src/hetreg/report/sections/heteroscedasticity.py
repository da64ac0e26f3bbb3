"""The classical tests of heteroscedasticity on each dataset."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import hetreg
from hetreg.report.paired import ALPHA
from hetreg.report.rendering.blocks import Block, TableBlock, TableCell, render_note
from hetreg.report.rendering.formatting import format_inline_p_value, format_number
from hetreg.report.residuals import MAX_TEST_SAMPLES
from hetreg.report.results import StudyResults


def tabulate_classical_tests(study: StudyResults) -> Iterator[Block]:
    """Yield a table of the Breusch–Pagan, White and Glejser tests of the OLS residuals."""
    rows, tests_by_dataset = [], {}
    for name in study.factors["dataset"]:
        dataset = study.load_dataset(name)
        sample = dataset.select_rows(
            np.random.default_rng(0).permutation(len(dataset))[:MAX_TEST_SAMPLES]
        )
        try:
            tests = hetreg.heteroscedasticity_tests(sample.X, sample.y)
        except ValueError as error:
            yield render_note(f"The classical tests cannot be computed for {name}: {error}")
            continue
        tests_by_dataset[name] = tests
        cells = {
            test_name: TableCell(
                format_inline_p_value(p_value),
                "emphasized" if p_value < ALPHA else "",
                subtext=f"χ²({df:.0f}) = {format_number(statistic)}",
            )
            for test_name, (statistic, df, p_value) in tests.iterrows()
        }
        rows.append({"Table": name, "Rows": f"{len(sample):,}", **cells})
    if rows:
        caption = (
            "The classical tests of homoscedasticity, on the residuals of OLS. Bold rejects it at "
            "5%. A nonlinear mean can also cause a rejection, and independent rows are assumed."
        )
        data = pd.concat(tests_by_dataset, names=["dataset"]).reset_index()
        yield TableBlock("heteroscedasticity", caption, pd.DataFrame(rows), data)
