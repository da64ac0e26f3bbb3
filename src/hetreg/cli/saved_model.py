"""A model file, and the parsing of new rows into that model's inputs."""

from argparse import Namespace
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

import hetreg
from hetreg import store
from hetreg.cli.tables import get_read_options
from hetreg.data.table import Table
from hetreg.data.table.training import check_noise_scale_column
from hetreg.features import Encoder
from hetreg.registry import ESTIMATOR_SPECS
from hetreg.utils.formatting import format_count
from hetreg.utils.labels import casefold_label
from hetreg.utils.typing import Float64Array

TableType = TypeVar("TableType", bound=Table)


class SavedModel:
    """The `estimator` in a model file, with the `notes` that `hetreg fit` stored beside it."""

    def __init__(self, path: Path) -> None:
        self.estimator, self.notes = store.load_with_notes(path)
        self.name = type(self.estimator).__name__
        self.spec = ESTIMATOR_SPECS[self.name]
        self.encoder: Encoder | None = self.notes.get("encoder") or _get_encoder(self.estimator)
        self.time_column: str | None = self.notes.get("time")
        if self.spec.accepts_time and self.estimator.time_index_ is not None:
            key = self.estimator.time_index_.key
            self.time_column = key if isinstance(key, str) else None

    @property
    def group_column(self) -> str | None:
        """The optional predictor that names a row's group. Without a label, the group is new."""
        if self.encoder is None or self.encoder.group_column is None:
            return None
        return self.encoder.sources[self.encoder.group_column]

    def read_table(self, arguments: Namespace, table_class: type[TableType]) -> TableType:
        """Read `arguments.file`, with the missing-value markers of the training table too."""
        options = get_read_options(arguments)
        missing = [*options.missing, *self.notes.get("missing", [])]
        return table_class(arguments.file, options.model_copy(update={"missing": missing}))

    def parse_predictors(self, table: Table, excluded: tuple[str, ...] = ()) -> pd.DataFrame:
        """Return the model's columns. A model without names takes all columns but `excluded`."""
        if self.encoder is not None:
            column_types = self.encoder.column_types
            present = set(map(casefold_label, table.names))
            names = [
                name
                for name in column_types
                if name != self.group_column or casefold_label(name) in present
            ]
            table.check_columns(names)
            columns = {name: table.parse_column(name, column_types[name]) for name in names}
            return pd.DataFrame(columns, table.row_numbers).reindex(columns=list(column_types))
        names = [name for name in table.names if name and name not in excluded]
        if len(names) != self.estimator.n_features_in_:
            raise ValueError(
                "The model was fitted to an array without names, so the file must have just its "
                f"{format_count(self.estimator.n_features_in_, 'predictor')}, in order; it has "
                f"{len(names)}"
            )
        return pd.DataFrame({name: table.parse_column(name, "number") for name in names})

    def parse_row_params(self, table: Table) -> dict[str, Float64Array]:
        """Return the per-row keyword arguments of `predict_interval` and `predict_quantiles`."""
        if "noise_scale" not in self.notes:
            return {}
        column = table.parse_column(self.notes["noise_scale"], "number")
        return {"noise_scale": check_noise_scale_column(column)}


def _get_encoder(model: Any) -> Encoder | None:
    """Return the encoder of `model`, or of the first model inside a wrapper."""
    if model.encoder_ is not None or not ESTIMATOR_SPECS[type(model).__name__].is_wrapper:
        return model.encoder_
    is_bootstrap = isinstance(model, hetreg.Bootstrap)
    return _get_encoder(model.estimators_[0] if is_bootstrap else model.estimator_)
