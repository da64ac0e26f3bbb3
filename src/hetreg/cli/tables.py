"""Table reading shared by the subcommands."""

import warnings
from argparse import Namespace
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from hetreg.cli.console import print_message, remove_control_characters
from hetreg.data.read_options import ReadOptions
from hetreg.data.table.description import describe_columns
from hetreg.data.table.leakage import detect_leakage_columns
from hetreg.data.table.training import TrainingTable, read_training_table
from hetreg.utils.formatting import MAX_LISTED_ITEMS, format_count, format_list


def get_read_options(arguments: Namespace) -> ReadOptions:
    values = {name: getattr(arguments, name, None) for name in ReadOptions.model_fields}
    return ReadOptions.model_validate({name: value for name, value in values.items() if value})


@contextmanager
def annotate_read_errors(path: Path) -> Iterator[None]:
    """Prefix `path` to the message of any ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def load_training_table(arguments: Namespace) -> TrainingTable:
    with annotate_read_errors(arguments.file):
        return read_training_table(
            arguments.file,
            arguments.target,
            get_read_options(arguments),
            arguments.drop,
            arguments.group,
            arguments.time,
            arguments.weight,
        )


def format_table(frame: pd.DataFrame, right_aligned: Collection[str] = ()) -> str:
    """Return `frame` as aligned text. Numeric and `right_aligned` columns align on the right."""
    columns = []
    for name, values in frame.items():
        cells = [remove_control_characters(str(cell)) for cell in [name, *values]]
        align = str.rjust if name in right_aligned or values.dtype.kind in "iuf" else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def print_table_description(training: TrainingTable, list_columns: bool) -> None:
    """Print how the columns were parsed, so that the user can spot a misread one."""
    X, y = training.X, training.y
    columns_by_type = {
        "numbers": X.select_dtypes("number"),
        "dates": X.select_dtypes("datetime"),
        "categories": X.select_dtypes("category"),
    }
    parts = [
        f"{type_name} in {format_list(list(part))}"
        for type_name, part in columns_by_type.items()
        if part.shape[1]
    ]
    print_message(
        f"Read {format_count(len(y), 'row')} to predict {y.name!r} from {'; '.join(parts)}."
    )
    if list_columns:
        for line in format_table(describe_columns(X, y)).split("\n"):
            print_message(line)
    elif any(part.shape[1] > MAX_LISTED_ITEMS for part in columns_by_type.values()):
        print_message("Add --list-columns to see how every column was read.")
    if training.n_dropped:
        print_message(f"Dropped {format_count(training.n_dropped, 'row')} with no {y.name!r}.")
    is_missing = X.isna()
    if n_rows := is_missing.any(axis=1).sum():
        columns = format_list(X.columns[is_missing.any()].tolist())
        print_message(f"Kept {format_count(n_rows, 'row')} with missing values in {columns}.")
    for candidate in detect_leakage_columns(X, y):
        if training.times is not None and candidate.column == training.times.name:
            continue
        warnings.warn(f"{candidate.reason} If so, leave it out with --drop.", stacklevel=2)
