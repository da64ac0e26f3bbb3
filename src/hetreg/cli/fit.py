"""`hetreg fit`: fit a model to a table and save it."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from hetreg import store
from hetreg.calibration.folds import assign_time_blocks
from hetreg.cli import models
from hetreg.cli.console import print_message, print_result, show_progress
from hetreg.cli.outputs import check_output_path
from hetreg.cli.tables import load_training_table, print_table_description
from hetreg.data.table.training import TrainingTable, check_noise_scale_column
from hetreg.features import Encoder
from hetreg.models.summary import COLUMNS
from hetreg.registry import ESTIMATOR_SPECS
from hetreg.utils.labels import casefold_label, find_column

# HetCQRNN runs many cross-validation loops; in other models the first loop is most of the work.
LOOP_WEIGHTS = {"HetCQRNN": 0.12}
DEFAULT_LOOP_WEIGHT = 0.8


def main(arguments: Namespace) -> int:
    name = models.resolve_model_name(arguments.model)
    _check_model_path(arguments.out)
    with show_progress() as progress:
        progress.start_stage("Reading", 0.05)
        training = load_training_table(arguments)
        notes: dict[str, Any] = {"target": training.y.name, "missing": arguments.missing}
        fit_params: dict[str, Any] = {}
        if arguments.noise_scale is not None:
            columns = list(training.X)
            notes["noise_scale"] = column = columns[find_column(arguments.noise_scale, columns)]
            fit_params["noise_scale"] = check_noise_scale_column(training.X[column])
            training = replace(training, X=training.X.drop(columns=column))
        model = models.build_model(arguments, list(training.X))
        if fit_params and not ESTIMATOR_SPECS[type(model).__name__].accepts_noise_scale:
            raise ValueError("--noise-scale needs --model WLS or --model NN, with no --interval")
        if training.weights is not None:
            fit_params["sample_weight"] = training.weights.to_numpy()
            notes["weight"] = training.weights.name
        if training.groups is not None:
            notes["group"] = training.groups.name
        if training.times is not None:
            notes |= {"time": training.times.name, "trends": _find_trend_columns(training)}
        print_table_description(training, arguments.list_columns)
        if type(model).__name__ == "HetCQRNN":
            training = _add_group_column(training, model, arguments.drop)

        loop_weight = LOOP_WEIGHTS.get(type(model).__name__, DEFAULT_LOOP_WEIGHT)
        progress.start_stage(f"Fitting {name}", 0.95, loop_weight)
        model.fit(training.X, training.y, **fit_params, **_get_calibration_params(model, training))

        progress.start_stage("Saving", 1)
        if model.encoder_ is None:  # each inner model of a wrapper saw only a subset of the rows
            notes["encoder"] = Encoder.fit(training.X)
        arguments.out.parent.mkdir(parents=True, exist_ok=True)
        store.save(model, arguments.out, notes)
        summary = _format_summary(model)
    print_result(summary)
    interval_note = "" if arguments.interval == "own" else f" with {arguments.interval} intervals"
    print_message(f"Saved {name}{interval_note} to {arguments.out}")
    return 0


def _check_model_path(path: Path) -> None:
    check_output_path(path, "--out")
    if path.is_file() and path.stat().st_size and not store.is_model_file(path):
        raise ValueError(f"{path} exists and is not a model file. Give --out another name")


def _add_group_column(training: TrainingTable, model: Any, drop: list[str]) -> TrainingTable:
    """Add the group labels to X, so that `model` can use the history of a known group."""
    groups, X = training.groups, training.X
    if (
        groups is None
        or groups.name in X
        or casefold_label(groups.name) in map(casefold_label, drop)
    ):
        return training
    if isinstance(model.monotonic_cst, list) and len(model.monotonic_cst) == X.shape[1]:
        model.set_params(monotonic_cst=[0, *model.monotonic_cst])
    # Of several columns that match the groups, the model takes the first.
    return replace(training, X=pd.concat([groups, X], axis=1))


def _find_trend_columns(training: TrainingTable) -> list[str]:
    """Return the columns that never decrease over time, such as a year beside the date."""
    ordered = training.X.select_dtypes(["number", "datetime"])
    return [
        name
        for name, column in ordered.items()
        if column.is_monotonic_increasing and column.nunique() > 2
    ]


def _get_calibration_params(model: Any, training: TrainingTable) -> dict[str, Any]:
    """Return the `groups` and `time` fit parameters, as far as `model` accepts them."""
    name = type(model).__name__
    spec = ESTIMATOR_SPECS[name]
    params: dict[str, Any] = {}
    if training.groups is not None:
        params["groups"] = training.groups.cat.codes.to_numpy()
    if training.times is not None and spec.accepts_time and training.time_predictor is not None:
        params["time"] = training.time_predictor
    elif training.times is not None:
        params["groups"] = assign_time_blocks(training.times.to_numpy())
        if spec.accepts_groups:
            remedy = "keep the time column" if spec.accepts_time else "use --interval conformal"
            print_message(
                "Note: the intervals are calibrated on time blocks, and may be too narrow for "
                f"later rows. To calibrate them for forecasts, {remedy}."
            )
    if params and not spec.accepts_groups:
        print_message(
            f"Note: {name}'s own intervals assume independent rows. To calibrate them for new "
            "groups or later rows, add --interval conformal."
        )
        return {}
    return params


def _format_summary(model: Any) -> str:
    """Return the model's summary without its list of columns, which is printed before the fit."""
    summary = model.summary()
    sections = {heading: lines for heading, lines in summary.sections.items() if heading != COLUMNS}
    return replace(summary, sections=sections).to_text()
