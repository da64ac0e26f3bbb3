"""`hetreg evaluate`: score a saved model on rows with known targets."""

from argparse import Namespace
from itertools import product

import pandas as pd

from hetreg.cli.console import print_message, print_result, show_progress
from hetreg.cli.out_of_domain import OutOfDomainCounter
from hetreg.cli.outputs import check_text_output_path, write_output
from hetreg.cli.parser import DEFAULT_LEVEL
from hetreg.cli.saved_model import SavedModel
from hetreg.cli.tables import annotate_read_errors, format_table
from hetreg.data.table import Table
from hetreg.data.table.training import parse_weights
from hetreg.inspection.evaluation import evaluate_model
from hetreg.utils.formatting import format_count
from hetreg.utils.labels import casefold_label, normalize_label
from hetreg.utils.progress import collect_with_progress
from hetreg.utils.typing import Float64Array, Int64Array


def main(arguments: Namespace) -> int:
    if arguments.report is not None:
        check_text_output_path(arguments.report, "--report", [arguments.file, arguments.model])
    with show_progress() as progress:
        progress.start_stage("Reading", 0.1)
        model = SavedModel(arguments.model)
        target = _resolve_target(arguments, model)
        with annotate_read_errors(arguments.file):
            table = model.read_table(arguments, Table)
            all_y = table.parse_column(target, "number")
            is_known = all_y.notna().to_numpy()
            if not is_known.any():
                raise ValueError(f"Column {all_y.name!r} has no values to evaluate against")
            weights = _read_weights(arguments, model, table, all_y.index[is_known])
            is_used = all_y.index.isin(weights.index)
            X = model.parse_predictors(table, (all_y.name, weights.name))[is_used]
            y = all_y[is_used]
            params = {key: rows[is_used] for key, rows in model.parse_row_params(table).items()}
            labels = [
                X[name] if name in X else table.parse_column(name)[is_used]
                for name in dict.fromkeys(map(table.resolve_name, arguments.by))
            ]
        if dropped_count := int((~is_known).sum()):
            print_message(f"Dropped {format_count(dropped_count, 'row')} with no {y.name!r}.")
        counter = OutOfDomainCounter(model)
        counter.add_rows(X)
        counter.print_notes()

        progress.start_stage("Evaluating", 1 if arguments.report is None else 0.4)
        levels = list(dict.fromkeys(arguments.level or [DEFAULT_LEVEL]))
        cases = list(product(levels, labels or [None]))
        results = collect_with_progress(
            (
                evaluate_model(model.estimator, X, y, level, by, weights, **params)
                for level, by in cases
            ),
            len(cases),
        )
        if arguments.report is not None:
            progress.start_stage("Writing the report", 1, loop_weight=0)
            tables = results[: len(results) // len(levels)]
            html = _render_report(arguments, model, X, y, weights, params, tables, levels[0])
            write_output(arguments.report, html.encode())
    print_result("\n\n".join(map(_format_result, results)))
    if arguments.report is not None:
        print_message(f"Wrote {arguments.report}")
    return 0


def _resolve_target(arguments: Namespace, model: SavedModel) -> str:
    """Return the name of the target column, after checking that `model` has intervals."""
    if not model.spec.has_interval:
        raise ValueError(
            f"{model.name} predicts one quantile and has no interval to evaluate. Fit it with "
            "--interval conformal"
        )
    if target := arguments.target or model.notes.get("target"):
        return target
    raise ValueError(f"{arguments.model} does not record its target column. Name it with --target")


def _read_weights(
    arguments: Namespace, model: SavedModel, table: Table, rows: pd.Index
) -> pd.Series:
    """Return the positive weights among `rows`. Without a weight column they are 1, and unnamed."""
    name = arguments.weight or model.notes.get("weight")
    if (
        name
        and not arguments.weight
        and casefold_label(name) not in map(casefold_label, table.names)
    ):
        print_message(
            f"Note: the model was fitted with the weights {name!r}, which this file lacks, so "
            "every row counts once. To use another column, pass --weight."
        )
        name = None
    if name is None:
        return pd.Series(1.0, rows)
    weights = parse_weights(table, name, rows)
    if not weights.any():
        raise ValueError(f"The weight column {weights.name!r} is 0 in every row with a target")
    print_message(f"Rows are weighted by {weights.name!r}.")
    return weights[weights > 0]


def _format_result(result: pd.DataFrame) -> str:
    scores = result.drop(columns="undercovers").map("{:.4g}".format)
    for name in ("coverage", "coverage_lower", "coverage_upper"):
        scores[name] = result[name].map("{:.3f}".format)
    for name in scores.columns[(result[scores.columns].max() >= 1_000).to_numpy()]:
        scores[name] = result[name].map("{:.0f}".format)
    scores["n_samples"] = result["n_samples"]
    scores["undercovers"] = result["undercovers"].map({True: "yes", False: "no"})
    names = list(scores)
    subgroups = [normalize_label(label).removesuffix(" 00:00:00") for label in result.index]
    scores.insert(0, result.index.name or "rows", subgroups, allow_duplicates=True)
    return f"{format_table(scores, right_aligned=names)}\n{result.attrs['verdict']}"


def _render_report(
    arguments: Namespace,
    model: SavedModel,
    X: pd.DataFrame,
    y: pd.Series,
    weights: pd.Series,
    params: dict[str, Float64Array],
    tables: list[pd.DataFrame],
    level: float,
) -> str:
    # Importing matplotlib takes longer than most evaluations.
    from hetreg.report.evaluation import EvaluationPage
    from hetreg.report.predictions import HeldOutPredictions

    def predict_interval(rows: Int64Array | slice, level: float) -> Float64Array:
        row_params = {key: values[rows] for key, values in params.items()}
        return model.estimator.predict_interval(X.iloc[rows], level, **row_params)

    intervals = predict_interval(slice(None), level)
    time_columns = [model.time_column, *X.select_dtypes("datetime")]
    series_column = model.notes.get("group")
    weighting = "" if weights.name is None else f", weighted by {weights.name}"
    return EvaluationPage(
        f"{model.name} from {arguments.model.name}, on {format_count(len(y), 'row')} of "
        f"{arguments.file.name}{weighting}.",
        HeldOutPredictions(X, y, model.estimator.predict(X), intervals, level, weights.to_numpy()),
        tables,
        predict_interval,
        next((name for name in time_columns if name in X and X[name].notna().all()), None),
        series_column if series_column in X else None,
    ).render_html()
