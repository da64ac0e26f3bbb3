"""`hetreg predict`: write the rows of a table with their predictions and intervals."""

import sys
from argparse import Namespace
from functools import partial
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from hetreg.cli.console import print_message, show_progress
from hetreg.cli.out_of_domain import OutOfDomainCounter
from hetreg.cli.outputs import check_text_output_path, write_output
from hetreg.cli.parser import DEFAULT_LEVEL
from hetreg.cli.saved_model import SavedModel
from hetreg.cli.tables import annotate_read_errors
from hetreg.data.table.chunks import ChunkedTable
from hetreg.data.table.export import write_csv
from hetreg.inspection.explanation import explain_predictions, get_default_baseline
from hetreg.models.base import get_central_taus
from hetreg.registry import list_estimators
from hetreg.utils.evaluation_cache import reuse_evaluations
from hetreg.utils.formatting import format_count, format_list
from hetreg.utils.progress import collect_with_progress
from hetreg.utils.typing import Float64Array

CHUNK_SIZE = 20_000
COPY_BLOCK_SIZE = 1 << 20


def main(arguments: Namespace) -> int:
    if arguments.out is not None:
        check_text_output_path(arguments.out, "--out", [arguments.file, arguments.model])
    # Nothing is output until every row has succeeded.
    with TemporaryFile() as file:
        with show_progress() as progress:
            progress.start_stage("Reading", 0.1)
            model = SavedModel(arguments.model)
            _resolve_outputs(arguments, model)
            with annotate_read_errors(arguments.file):
                table = model.read_table(arguments, ChunkedTable)

            progress.start_stage("Explaining" if arguments.explain else "Predicting", 1)
            writer = _PredictionWriter(model, arguments, file)
            collect_with_progress(map(writer.write_rows, table.iter_chunks()), table.chunk_count)
            if table.empty_row_count:
                empty_rows = format_count(table.empty_row_count, "empty row")
                print_message(f"Note: skipped {empty_rows} between the others.")
            writer.counter.print_notes()
        file.seek(0)
        blocks = iter(partial(file.read, COPY_BLOCK_SIZE), b"")
        if arguments.out is None:
            sys.stdout.buffer.writelines(blocks)
            sys.stdout.buffer.flush()
        else:
            write_output(arguments.out, blocks)
            rows = format_count(writer.counter.row_count, "row")
            print_message(f"Wrote {rows} to {arguments.out}")
    return 0


class _PredictionWriter:
    """Appends chunks of a table to a CSV `file`, with their result columns."""

    def __init__(self, model: SavedModel, arguments: Namespace, file: BinaryIO) -> None:
        self._model, self._arguments, self._file = model, arguments, file
        self._baseline: Any = None
        self.counter = OutOfDomainCounter(model)

    def write_rows(self, table: ChunkedTable) -> None:
        model, is_first = self._model, self.counter.row_count == 0
        with annotate_read_errors(self._arguments.file):
            X, row_params = model.parse_predictors(table), model.parse_row_params(table)
        self.counter.add_rows(X)
        slices = [slice(start, start + CHUNK_SIZE) for start in range(0, len(X), CHUNK_SIZE)]
        predictions = (
            _predict_chunk(
                model,
                X.iloc[rows],
                {key: row_params[key][rows] for key in row_params},
                self._arguments,
            )
            for rows in slices
        )
        results = pd.concat(predictions)
        if self._arguments.explain:
            results = results.join(self._explain_rows(X, bool(row_params)))
        cells = table.get_raw_text()
        if is_first:
            cells = _rename_conflicting_columns(cells, results.columns)
        write_csv(pd.concat([cells, results], axis=1), self._file, header=is_first)

    def _explain_rows(self, X: pd.DataFrame, has_noise_scale: bool) -> pd.DataFrame:
        """Return the baseline and the column contributions of the prediction, and of the width."""
        estimator = self._model.estimator
        if self._baseline is None:  # all chunks share it
            self._baseline = get_default_baseline(estimator, X)
            if has_noise_scale:
                print_message("Note: the width is not explained, since it needs the noise scale.")
        level = None if has_noise_scale else next(iter(self._arguments.level), None)
        contributions = explain_predictions(estimator, X, self._baseline, level)
        if self.counter.row_count == len(X):  # the first chunk
            for name, source in contributions.attrs["derived_columns"].items():
                print_message(
                    f"Note: {name!r} repeats {source!r}, which gets their joint contribution."
                )
        columns = {}
        for output, baseline in contributions.attrs["baseline"].items():
            columns[f"{output}_baseline"] = np.full(len(X), baseline)
            for name, values in contributions[output].items():
                columns[f"{output}_from_{name}"] = values.to_numpy()
        return pd.DataFrame(columns, X.index)


def _resolve_outputs(arguments: Namespace, model: SavedModel) -> None:
    """Set the default of `arguments.level`, and reject an output that `model` cannot predict."""
    if arguments.threshold and not model.spec.has_distribution:
        names = ", ".join(list_estimators(lambda spec: spec.has_distribution))
        raise ValueError(
            f"--threshold needs a predictive distribution, which {model.name} lacks. Use "
            f"--quantile, or fit one of {names}"
        )
    if not arguments.level and model.spec.has_interval:
        arguments.level = [DEFAULT_LEVEL]
    elif not arguments.level:
        print_message(f"Note: {model.name} predicts one quantile, so lower and upper are empty.")
    arguments.level = list(dict.fromkeys(arguments.level))


@reuse_evaluations()
def _predict_chunk(
    model: SavedModel, X: pd.DataFrame, row_params: dict[str, Float64Array], arguments: Namespace
) -> pd.DataFrame:
    """Return the result columns of `X`, in output order."""
    estimator, levels = model.estimator, arguments.level
    taus = arguments.quantile
    if model.spec.is_wrapper:  # a conformal interval is not a pair of one-sided quantiles
        blocks = [estimator.predict_interval(X, level) for level in levels]
    else:  # one evaluation gives every bound and quantile
        blocks, taus = [], [*(tau for level in levels for tau in get_central_taus(level)), *taus]
    if taus:
        blocks.append(estimator.predict_quantiles(X, taus, **row_params))
    if not levels:
        blocks.insert(0, np.full((len(X), 2), np.nan))
    if arguments.threshold:
        blocks.append(estimator.predict_exceedance(X, [arguments.threshold]))
    suffixes = [f"_{level:.15g}" for level in levels] if len(levels) > 1 else [""]
    names = [
        "prediction",
        *(f"{bound}{suffix}" for suffix in suffixes for bound in ("lower", "upper")),
        *(f"quantile_{tau:.15g}" for tau in arguments.quantile),
        *(f"exceedance_{threshold:.15g}" for threshold in arguments.threshold),
    ]
    results = pd.DataFrame(np.column_stack([estimator.predict(X), *blocks]), X.index, names)
    return results.loc[:, ~results.columns.duplicated()]


def _rename_conflicting_columns(cells: pd.DataFrame, result_names: pd.Index) -> pd.DataFrame:
    """Prefix `input_` to each input column that has one of `result_names`."""
    new_names = {}
    for name in cells.columns.intersection(result_names):
        new_names[name] = f"input_{name}"
        while new_names[name] in cells.columns:
            new_names[name] = f"input_{new_names[name]}"
    if new_names:
        print_message(
            f"Note: the input's {format_list(list(new_names))} is renamed to "
            f"{format_list(list(new_names.values()))}."
        )
    return cells.rename(columns=new_names)
