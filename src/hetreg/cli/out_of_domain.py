"""Count the new rows that are outside a model's training domain, over one or more chunks."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hetreg.cli.console import print_message
from hetreg.cli.saved_model import SavedModel
from hetreg.features import Encoder
from hetreg.features.column_types import convert_to_days, convert_to_numbers
from hetreg.utils.formatting import format_count, format_list, quote_label
from hetreg.utils.labels import normalize_label


@dataclass
class _Condition:
    description: str
    treatment: str
    row_count: int = 0
    examples: dict[str, str] = field(default_factory=dict)  # the first of each column


class OutOfDomainCounter:
    """The counts of the rows passed to `add_rows`, which `print_notes` reports."""

    def __init__(self, model: SavedModel) -> None:
        self._model = model
        self.row_count = self._new_group_count = 0
        self._conditions = [
            _Condition("outside the training range", "the model extrapolates"),
            _Condition("with an unseen category", "it counts as a rare or an average one"),
            _Condition("with a newly missing value", "it takes the training median"),
        ]

    def add_rows(self, X: pd.DataFrame) -> None:
        model = self._model
        self.row_count += len(X)
        if model.encoder is None:
            return
        novelties = model.encoder.novelties(X)
        outside, unseen = dict(novelties.outside), dict(novelties.unseen)
        if model.time_column in outside:
            is_later = _is_above_range(model.encoder, X[model.time_column])
            for name in outside.keys() & {model.time_column, *model.notes.get("trends", [])}:
                outside[name] = outside[name] & ~is_later
        if model.group_column in unseen:
            self._new_group_count += unseen.pop(model.group_column).sum()
        all_masks = outside, unseen, novelties.missing
        for condition, masks in zip(self._conditions, all_masks, strict=True):
            condition.row_count += np.logical_or.reduce(list(masks.values())).sum()
            for name, mask in masks.items():
                if mask.any() and name not in condition.examples:
                    condition.examples[name] = _describe_first_cell(X[name][mask])

    def print_notes(self) -> None:
        model, all_rows = self._model, format_count(self.row_count, "row")
        if model.encoder is None:
            print_message(
                "Note: the model was fitted to an array without names, so columns are taken in "
                "order."
            )
            return
        if self._new_group_count:
            print_message(
                f"Note: {self._new_group_count:,} of {all_rows} with no known group in "
                f"{model.group_column!r}: the interval is for a new group."
            )
        columns = model.encoder.column_types
        for condition in self._conditions:
            if names := [name for name in columns if name in condition.examples]:
                print_message(
                    f"Note: {condition.row_count:,} of {all_rows} {condition.description}, in "
                    f"{format_list(names)} (such as {condition.examples[names[0]]}): "
                    f"{condition.treatment}, and the interval may be too narrow."
                )


def _describe_first_cell(cells: pd.Series) -> str:
    row_number, value = next(cells.items())
    example = "" if pd.isna(value) else f"{quote_label(normalize_label(value))} "
    return f"{example}in row {row_number}"


def _is_above_range(encoder: Encoder, column: pd.Series) -> np.ndarray:
    convert = convert_to_days if column.dtype.kind == "M" else convert_to_numbers
    return convert(column) > encoder.imputer.data_max[encoder.names.index(column.name)]
