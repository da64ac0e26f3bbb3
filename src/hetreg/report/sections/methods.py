"""The methods of a study: their configuration, fit times, errors and warnings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from hetreg.registry import ESTIMATOR_SPECS
from hetreg.report.rendering.blocks import Block, TableBlock, render_note, render_paragraph
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.formatting import (
    capitalize_first,
    format_estimate,
    format_number,
    join_with_conjunction,
)
from hetreg.report.results import StudyResults
from hetreg.utils.formatting import format_count

MAX_MESSAGE_LENGTH = 400


def tabulate_methods(study: StudyResults) -> Iterator[Block]:
    """Yield a table of the methods, the shared network settings, and any fit messages."""
    rows = []
    for method, config in study.method_configs.items():
        fits = study.fits[study.fits["method"] == method]
        successful_fits = fits[fits["error"].isna()]
        milliseconds = 1000 * successful_fits["fit_seconds"].astype(float)
        rows.append(
            {
                "Method": replace(study.format_method_cell(method), subtext=method),
                "Description": describe_method(config),
                "Successful fits": f"{len(successful_fits):,}",
                "Failed": f"{len(fits) - len(successful_fits):,}",
                "Warned": f"{fits['warning'].count():,}",
                "CPU ms: mean": format_estimate(milliseconds.mean(), milliseconds.sem()),
                "Median": format_number(milliseconds.median(), 2),
            }
        )
    yield TableBlock(
        "methods",
        "The methods as configured, above their config keys. A failed fit is counted, and its data "
        "are not resampled.",
        pd.DataFrame(rows),
        text_column_count=2,
        latex_widths={"Description": 18},
    )
    if network_config := study.config["networks"]:
        settings = [f"{name} = {_format_setting(value)}" for name, value in network_config.items()]
        yield render_paragraph(
            "Unless a method overrides or tunes them, the single networks have "
            f"{join_with_conjunction(settings)}."
        )
    yield from _tabulate_messages(study)


def describe_method(config: dict[str, Any]) -> str:
    """Describe a method's config entry: its steps, model, arguments and interval wrapper."""
    clauses = [", then ".join(map(_describe_estimator, [*config["steps"], config]))]
    if candidates := config.get("tune"):
        settings = (
            f"{name} = {', '.join(map(str, values))}" for name, values in candidates.items()
        )
        clauses.append(f"tuned over {join_with_conjunction(settings)}")
    if config["known_noise"]:
        clauses.append("given the true scale h")
    if config["interval"] in ("conformal", "bootstrap"):
        clauses.append(_append_arguments(f"{config['interval']} interval", config["calibration"]))
    return capitalize_first("; ".join(clauses))


def _describe_estimator(config: dict[str, Any]) -> str:
    spec = ESTIMATOR_SPECS.get(config["model"].removeprefix("hetreg."))
    is_r_file = config["model"].lower().endswith(".r")
    name = f"R file {config['model']}" if is_r_file else config["model"].rpartition(".")[2]
    label = spec.label if spec else name
    return _append_arguments(label, config["arguments"])


def _append_arguments(label: str, arguments: dict[str, Any]) -> str:
    argument_list = ", ".join(f"{name} = {value}" for name, value in arguments.items())
    return f"{label} ({argument_list})" if argument_list else label


def _format_setting(setting: object) -> str:
    """Format a constant, or a mapping {factor: {level: value}}."""
    if not isinstance(setting, dict):
        return str(setting)
    ((factor, values),) = setting.items()
    return f"{', '.join(map(str, values.values()))} (at {factor} {', '.join(values)})"


def _tabulate_messages(study: StudyResults) -> Iterator[Block]:
    always_failed = study.fits["error"].notna().groupby(study.fits["method"]).all()
    if always_failed.any():
        failed_methods = join_with_conjunction(study.get_labels(always_failed.index[always_failed]))
        yield render_note(f"Every fit of {failed_methods} failed.")
    kinds = study.fits.columns.intersection(["error", "warning", "metric_error"])
    if "metric_error" in kinds and (failure_count := study.fits["metric_error"].count()):
        yield render_note(f"A metric failed on {format_count(failure_count, 'fit')}.")
    messages = study.fits[["method", *kinds]].melt("method", None, "Kind", "Message").dropna()
    if not messages.empty:
        messages["Message"] = messages["Message"].map(to_single_line, max_length=MAX_MESSAGE_LENGTH)
        counts = messages.groupby(["Kind", "method", "Message"]).size().reset_index(name="Fits")
        yield TableBlock(
            "messages",
            "The error and warning messages of the fits.",
            counts.replace({"method": study.results.method_labels}).rename(
                columns={"method": "Method"}
            ),
            text_column_count=3,
            collapsed=not always_failed.any(),
            latex_widths={"Message": 24},
        )
