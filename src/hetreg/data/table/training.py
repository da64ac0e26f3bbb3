"""Read a table file as predictors and a target."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from hetreg.data.read_options import ReadOptions
from hetreg.data.table import Table
from hetreg.data.table.rows import find_unlabeled_totals
from hetreg.utils.formatting import format_count, format_list, quote_label
from hetreg.utils.typing import Float64Array

MIN_ROWS = 20
MIN_SPLIT_VALUES = 4


@dataclass(frozen=True)
class TrainingTable:
    """The rows that have a target, indexed by row number and sorted by `times` if it is set."""

    X: pd.DataFrame
    y: pd.Series
    groups: pd.Series | None
    times: pd.Series | None
    n_dropped: int
    weights: pd.Series | None = None

    @property
    def time_predictor(self) -> str | None:
        """The name of the time column, if it is one of the predictors."""
        return self.times.name if self.times is not None and self.times.name in self.X else None

    @property
    def series_predictor(self) -> str | None:
        """The name of the group column, if it is one of the predictors."""
        return self.groups.name if self.groups is not None and self.groups.name in self.X else None


def read_training_table(
    path: str | os.PathLike[str],
    target: str,
    options: ReadOptions | None = None,
    drop: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
) -> TrainingTable:
    """Read `path`, and drop the rows that have no `target` or a `weight` of zero.

    Every named column except `target`, `weight` and `drop` is a predictor. `group` is one only
    together with `time`, where the later rows belong to the same groups.
    """
    table = Table(path, options or ReadOptions())
    y = parse_target(table, target)
    rows = y.dropna().index
    n_dropped, weights = len(y) - len(rows), None
    if weight is not None:
        weights = parse_weights(table, weight, rows)
        rows = rows[weights > 0]
    if len(rows) < MIN_ROWS:
        raise ValueError(
            f"{y.name!r} has a value in only {format_count(len(rows), 'row')}; an interval "
            f"needs at least {MIN_ROWS}. Add rows"
        )
    _reject_total_rows(y.loc[rows])
    groups = times = None
    if time is not None:
        times = _check_complete(table.parse_column(time).loc[rows], "time")
        if isinstance(times.dtype, pd.CategoricalDtype):
            raise ValueError(
                f"The time column {times.name!r} holds text, such as {quote_label(times.iloc[0])}, "
                "whose order is unknown. Use dates or numbers"
            )
        times = times.sort_values(kind="stable")
        rows = times.index
    if group is not None:
        groups = _check_complete(table.parse_column(group, "text").loc[rows], "group")
        if groups.nunique() < 2:
            raise ValueError(f"The group column {groups.name!r} needs at least 2 groups; it has 1")
    excluded = [target, *drop, *filter(None, [weight, None if time else group])]
    X = _parse_predictors(table, {table.resolve_name(name) for name in excluded}, rows)
    if groups is not None and groups.name in X:  # series labels are categories, even if numeric
        X[groups.name] = groups
    weights = None if weights is None else weights.loc[rows]
    return TrainingTable(X, y.loc[rows], groups, times, n_dropped, weights)


def require_splittable(training: TrainingTable) -> None:
    """Raise if there are too few groups or times for training, calibration and test sets."""
    column = training.groups if training.times is None else training.times
    if column is not None and column.nunique() < MIN_SPLIT_VALUES:
        raise ValueError(
            f"Splitting by {column.name!r} needs at least {MIN_SPLIT_VALUES} distinct values; "
            f"it has {column.nunique()}. Choose a finer column, or none"
        )


def check_noise_scale_column(column: pd.Series) -> Float64Array:
    """Return `column` as an array of positive noise scales."""
    invalid_rows = column.index if column.dtype != float else column.index[~(column > 0)]
    if len(invalid_rows):
        raise ValueError(
            f"The noise scale {column.name!r} must be a positive number in every row. Correct "
            f"row {invalid_rows[0]}"
        )
    return column.to_numpy()


def parse_weights(table: Table, name: str, rows: pd.Index) -> pd.Series:
    """Return column `name` at `rows`, which must hold non-negative numbers."""
    weights = _check_complete(table.parse_column(name, "number").loc[rows], "weight")
    if (weights < 0).any():
        raise ValueError(
            f"The weight column {weights.name!r} is negative in row {weights.idxmin()}. Correct it"
        )
    return weights


def parse_target(table: Table, name: str) -> pd.Series:
    y = table.parse_column(name)
    if y.dtype != float:
        observed = y.dropna()
        type_name = "text" if isinstance(y.dtype, pd.CategoricalDtype) else "dates"
        examples = format_list(observed.unique().tolist(), 3)
        raise ValueError(
            f"The target {y.name!r} holds {type_name} ({examples}). Choose a numeric column"
        )
    return y


def _reject_total_rows(y: pd.Series) -> None:
    """Raise if `y` has totals of its other values, which no label identified."""
    rows = find_unlabeled_totals(y)
    if len(rows):
        others = f" and {len(rows) - 1:,} more like it" if len(rows) > 1 else ""
        raise ValueError(
            f"Row {rows[0]} looks like a total, since its {y.name!r} is the sum of the rows "
            f"above. Delete that row{others}"
        )


def _check_complete(column: pd.Series, role: str) -> pd.Series:
    missing_rows = column.index[column.isna()]
    if len(missing_rows):
        raise ValueError(
            f"The {role} column {column.name!r} is empty in row {missing_rows[0]}. "
            "Fill or delete that row"
        )
    return column


def _parse_predictors(table: Table, excluded: set[str], rows: pd.Index) -> pd.DataFrame:
    columns = {
        name: table.parse_column(name) for name in table.names if name and name not in excluded
    }
    X = pd.DataFrame(columns, table.row_numbers).loc[rows]
    if "" in table.names:
        unnamed = format_count(table.names.count(""), "column")
        warnings.warn(f"Left out {unnamed} with no name", stacklevel=2)
    empty = X.columns[X.isna().all()].tolist()
    if empty:
        warnings.warn(f"Left out {format_list(empty)}, with no values", stacklevel=2)
    if len(empty) == X.shape[1]:
        raise ValueError("No column is left to predict from. Add one beside the target")
    return X.drop(columns=empty)
