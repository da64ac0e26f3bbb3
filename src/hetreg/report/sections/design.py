"""The design of a study: the factors of a simulation, or the datasets and their splits."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from hetreg.report.rendering.blocks import (
    Block,
    TableBlock,
    render_note,
    render_paragraph,
    render_title,
)
from hetreg.report.rendering.formatting import format_distinct, format_range
from hetreg.report.rendering.templating import SECTION_MACROS
from hetreg.report.results import Results, StudyResults

MIN_REPLICATIONS, MIN_SPLITS = 30, 5
MIN_SAMPLES = 60  # over all scenarios, which a ranking pools


def render_study_title(study: StudyResults) -> Iterator[Block]:
    """Yield the title and the aims from the config, and the note on a miniature run."""
    yield render_title(study.title)
    yield from render_aims(study)
    yield from note_miniature_run(study.results, study)


def render_aims(study: StudyResults) -> Iterator[Block]:
    """Yield the paragraphs of the study's `aims`, which blank lines separate."""
    paragraphs = re.split(r"\n\s*\n", study.config.get("aims") or "")
    yield from map(render_paragraph, filter(str.strip, paragraphs))


def note_miniature_run(results: Results, study: StudyResults | None = None) -> Iterator[Block]:
    """Yield a note if `study`, or most of the run's studies, have too few replications to quote."""
    studies = list(results.studies.values())
    is_miniature_run = 2 * sum(map(_is_miniature, studies)) > len(studies)
    if is_miniature_run or (study is not None and _is_miniature(study)):
        counts = pd.Series(
            [each.config["replications"] for each in ([study] if study else studies)]
        )
        yield render_note(
            f"This is a miniature run, with {format_range(counts)} replications of a "
            "scenario. It shows that the pipeline works; do not quote its results."
        )


def _is_miniature(study: StudyResults) -> bool:
    count = study.config["replications"]
    min_count = MIN_REPLICATIONS if study.is_simulation else MIN_SPLITS
    return count < min_count and count * len(study.scenarios) < MIN_SAMPLES


def describe_factors(study: StudyResults) -> Iterator[Block]:
    """Yield the size of a simulation and a table of its factors."""
    replication_counts = study.fits.groupby(["scenario", "method"])["replication"].nunique()
    yield SECTION_MACROS.simulation_design(
        scenario_count=len(study.scenarios),
        generator=study.config["generator"],
        replication_range=format_range(replication_counts),
        test_size_range=format_range(study.fits["n_test"]),
    )
    if not study.is_fully_crossed:
        table = study.scenarios.reset_index(drop=True)
        yield TableBlock("factors", "The scenarios.", table, text_column_count=table.shape[1])
    elif study.factors:
        level_lists = [", ".join(levels) for levels in study.factors.values()]
        table = pd.DataFrame({"Factor": list(study.factors), "Levels": level_lists})
        yield TableBlock("factors", "The factors, fully crossed.", table, text_column_count=2)


def describe_estimands(study: StudyResults) -> Iterator[Block]:
    """Yield what the study's methods are scored on, and the true values of its parameters."""
    if study.estimands:
        values = study.estimates.groupby("estimand")["truth"].apply(format_distinct)
        table = values[study.estimands].rename_axis("Parameter").reset_index(name="True value")
        yield TableBlock("estimands", "The parameters that the generator states.", table)
    text = "The location of y at new predictors"
    if study.get_methods_with_metric("coverage"):
        text += ", and a prediction interval for a new y there"
    if study.has_ground_truth:
        text += (
            ". Each method's predictions are scored against its own target: the true mean, or "
            "the average of the true quantiles that it estimates"
        )
    yield render_paragraph(f"{text}.")


def tabulate_datasets(study: StudyResults) -> Iterator[Block]:
    """Yield a table of the size and the splits of each dataset."""
    rows = []
    for scenario, name in study.scenarios["dataset"].items():
        metadata = study.results.provenance["datasets"][name]
        fits = study.fits[study.fits["scenario"] == scenario]
        rows.append(
            {
                "Table": name,
                "Target": metadata["target"],
                "Split": _describe_split(metadata),
                "Rows": f"{metadata['rows']:,}",
                "Rows dropped": f"{metadata['rows_dropped']:,}",
                "Splits": format_range(fits.groupby("method")["replication"].nunique()),
                "Training rows": format_range(fits["n_train"]),
                "Test rows": format_range(fits["n_test"]),
            }
        )
    caption = "The datasets and their splits. All methods use the same splits."
    yield TableBlock("data", caption, pd.DataFrame(rows), text_column_count=3)


def _describe_split(metadata: dict[str, Any]) -> str:
    if metadata["time"]:
        return f"by {metadata['time']}, chronologically"
    return f"by {metadata['group']}" if metadata["group"] else "at random"
