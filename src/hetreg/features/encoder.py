"""Encode the columns of a data frame, matched by name, as a numeric design matrix."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from hetreg.features.calendar import COMPONENTS, encode_cycle, select_cycles
from hetreg.features.categorical import HIGH_CARDINALITY, UNSEEN, CategoricalEncoder
from hetreg.features.column_types import (
    ColumnType,
    convert_to_days,
    convert_to_numbers,
    infer_column_type,
)
from hetreg.features.numeric import NumericImputer
from hetreg.utils.formatting import format_list
from hetreg.utils.labels import find_column, find_columns
from hetreg.utils.typing import Float64Array

MAX_INDICATORS = 5_000
MAX_INDICATOR_CELLS = 500_000_000
# For the columns of over HIGH_CARDINALITY levels. A fit holds up to 5 float64 copies: 1.6 GB.
MAX_HIGH_CARDINALITY_CELLS = 40_000_000
MAX_BLOCK_CELLS = 4_000_000


@dataclass(frozen=True)
class OutOfDomainMasks:
    """Row masks, by column name, of the values that are outside the training domain."""

    outside: dict[str, np.ndarray]
    """A number or date beyond the training range."""
    unseen: dict[str, np.ndarray]
    """A category that no training row had."""
    missing: dict[str, np.ndarray]
    """A missing number or date, in a column that had none in training."""


@dataclass(frozen=True)
class Encoder:
    """Encoder of a data frame, which a fitted estimator holds as `encoder_`.

    The design matrix has the numbers and dates, then the missing-value indicators, then the
    category indicators or level indices, then the calendar features.

    Attributes
    ----------
    names : list of str
        Names of the design columns. A numeric or date column keeps its input name.
    sources : list of str
        The input column of each design column.
    column_types : dict of str to {"number", "date", "text"}
        The type of each input column, in training order.
    imputer : NumericImputer
        Ranges and medians of the numeric and date columns.
    categorical_encoders : dict of str to CategoricalEncoder
        The encoder of each text column.
    level_columns : list of int
        The design columns that hold level indices, which the estimator replaces by effects.
    calendar_cycles : list of (int, str)
        The design column of a date, and a cycle of it that has calendar features.
    group_column : int or None
        The entry of `level_columns` that identifies the `groups` of the fit.
    """

    names: list[str]
    sources: list[str]
    column_types: dict[str, ColumnType]
    imputer: NumericImputer
    categorical_encoders: dict[str, CategoricalEncoder]
    level_columns: list[int]
    calendar_cycles: list[tuple[int, str]]
    group_column: int | None

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        sample_weight: Float64Array | None = None,
        max_indicator_levels: float = np.inf,
        calendar_columns: Collection[str] = (),
        group_column: str | None = None,
    ) -> Self:
        """Return an encoder fitted to `frame`, ignoring rows whose `sample_weight` is 0.

        A text column with more than `max_indicator_levels` levels is encoded by its level index.
        So is a column whose indicators would exceed MAX_HIGH_CARDINALITY_CELLS.
        The date columns among `calendar_columns` get calendar features. A text `group_column`
        gets no indicators, because a held-out group would never match one.
        """
        if frame.empty:
            raise ValueError(f"X needs at least 1 row and 1 column; got the shape {frame.shape}")
        if sample_weight is None:
            sample_weight = np.ones(len(frame))
        elif not sample_weight.all():
            frame, sample_weight = frame[sample_weight > 0], sample_weight[sample_weight > 0]
        column_types = _infer_column_types(frame)
        categorical_encoders = {
            name: CategoricalEncoder.fit(frame.iloc[:, index], sample_weight, max_indicator_levels)
            for index, (name, column_type) in enumerate(column_types.items())
            if column_type == "text"
        }
        if group_column in categorical_encoders:
            column = frame.iloc[:, list(column_types).index(group_column)]
            categorical_encoders[group_column] = _index_levels(column, sample_weight, 0)
        for name, n_indicators in _allot_indicators(categorical_encoders, len(frame)).items():
            column = frame.iloc[:, list(column_types).index(name)]
            categorical_encoders[name] = _index_levels(column, sample_weight, n_indicators)
        _check_indicator_count(categorical_encoders, len(frame))
        values = _build_numeric_matrix(frame, column_types)
        imputer = NumericImputer.fit(values, sample_weight)

        numeric_names = [name for name in column_types if name not in categorical_encoders]
        name_source_pairs = [(name, name) for name in numeric_names]
        name_source_pairs += [
            (f"{numeric_names[index]}=(missing)", numeric_names[index])
            for index in imputer.indicator_features
        ]
        level_columns = []
        for source, encoder in categorical_encoders.items():
            if encoder.indicator_levels is not None:
                level_columns.append(len(name_source_pairs))
            name_source_pairs += [(name, source) for name in encoder.get_feature_names(source)]
        calendar_cycles = [
            (index, cycle)
            for index, name in enumerate(numeric_names)
            if column_types[name] == "date" and name in calendar_columns
            for cycle in select_cycles(values[:, index])
        ]
        name_source_pairs += [
            (f"{numeric_names[index]}=({cycle} {component})", numeric_names[index])
            for index, cycle in calendar_cycles
            for component in COMPONENTS
        ]
        if not name_source_pairs:
            raise ValueError(
                f"No predictor is left: each of {format_list(list(column_types))} is constant "
                "or has a different category in nearly every row"
            )
        names, sources = map(list, zip(*name_source_pairs, strict=True))
        group_index = next((i for i in level_columns if sources[i] == group_column), None)
        return cls(
            names,
            sources,
            column_types,
            imputer,
            categorical_encoders,
            level_columns,
            calendar_cycles,
            group_index,
        )

    def transform(self, frame: pd.DataFrame) -> Float64Array:
        """Return the design matrix of `frame`. Columns that were not in training are ignored."""
        frame = self._select_columns(frame)
        design = np.empty((len(frame), len(self.names)))
        # The blocks of all rows at once would double the memory of a wide design.
        n_rows = max(MAX_BLOCK_CELLS // len(self.names), 1)
        values = self._convert_numeric_columns(frame)
        levels = [
            (encoder, encoder.get_level_indices(frame[name]))
            for name, encoder in self.categorical_encoders.items()
        ]
        for start in range(0, len(frame), n_rows):
            rows = slice(start, start + n_rows)
            blocks = self.imputer.transform(values[rows])
            blocks += [encoder.encode_levels(indices[rows]) for encoder, indices in levels]
            blocks += [
                encode_cycle(blocks[0][:, index], cycle) for index, cycle in self.calendar_cycles
            ]
            np.concatenate(blocks, axis=1, out=design[rows])
        return design

    def novelties(self, frame: pd.DataFrame) -> OutOfDomainMasks:
        """Find the values outside the training domain, for which intervals may be too narrow.

        Parameters
        ----------
        frame : DataFrame of shape (n_samples, n_columns)
            New rows, with the training columns.

        Returns
        -------
        OutOfDomainMasks
            Its `outside`, `unseen` and `missing` each map a column name to a boolean row mask.
        """
        frame = self._select_columns(frame)
        values = self._convert_numeric_columns(frame)
        is_missing = np.isnan(values)
        is_missing[:, self.imputer.indicator_features] = False
        numeric_names = self.names[: values.shape[1]]
        masks = (
            zip(numeric_names, self.imputer.is_out_of_range(values).T, strict=True),
            (
                (name, encoder.get_level_indices(frame[name]) == UNSEEN)
                for name, encoder in self.categorical_encoders.items()
            ),
            zip(numeric_names, is_missing.T, strict=True),
        )
        return OutOfDomainMasks(
            *({name: rows for name, rows in pairs if rows.any()} for pairs in masks)
        )

    def _convert_numeric_columns(self, frame: pd.DataFrame) -> Float64Array:
        """A column without any training value has no known type and no effect, so it is ignored."""
        if (is_empty := np.isnan(self.imputer.data_min)).any():
            frame = frame.assign(**dict.fromkeys(compress(self.names, is_empty), np.nan))
        return _build_numeric_matrix(frame, self.column_types)

    def _select_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the training columns of `frame`, with their training order and names."""
        expected, actual = list(self.column_types), frame.columns.tolist()
        if actual == expected:
            return frame
        indices = find_columns(expected, [str(name) for name in actual])
        return frame.iloc[:, indices].set_axis(expected, axis=1)


def _is_numpy_numeric(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _infer_column_types(frame: pd.DataFrame) -> dict[str, ColumnType]:
    names = [str(name) for name in frame.columns.tolist()]
    if len(set(names)) < len(names):
        for name in names:
            find_column(name, names)  # raises for the first duplicate name
    return {
        name: "number" if _is_numpy_numeric(dtype) else infer_column_type(frame.iloc[:, index])
        for index, (name, dtype) in enumerate(zip(names, frame.dtypes.tolist(), strict=True))
    }


def _build_numeric_matrix(frame: pd.DataFrame, column_types: dict[str, ColumnType]) -> Float64Array:
    """Return the numeric and date columns as one float matrix, with NaN for missing values."""
    if set(column_types.values()) == {"number"} and all(
        map(_is_numpy_numeric, frame.dtypes.tolist())
    ):
        return frame.to_numpy(dtype=float)
    columns = [
        (convert_to_days if column_type == "date" else convert_to_numbers)(frame.iloc[:, index])
        for index, column_type in enumerate(column_types.values())
        if column_type != "text"
    ]
    return np.array(columns).reshape(len(columns), len(frame)).T


def _index_levels(
    column: pd.Series, sample_weight: Float64Array, max_indicators: int
) -> CategoricalEncoder:
    """Encode `column` by its level index, with indicators for only its most frequent levels."""
    encoder = CategoricalEncoder.fit(column, sample_weight, 0)
    levels = np.asarray(encoder.indicator_levels)
    order = np.argsort(-encoder.frequencies[levels], kind="stable")
    return replace(encoder, indicator_levels=np.sort(levels[order[:max_indicators]]))


def _allot_indicators(encoders: dict[str, CategoricalEncoder], n_rows: int) -> dict[str, int]:
    """Return the indicator count of each column that MAX_HIGH_CARDINALITY_CELLS restricts."""
    counts = {name: len(encoder.get_feature_names(name)) for name, encoder in encoders.items()}
    counts = {name: count for name, count in counts.items() if count > HIGH_CARDINALITY}
    if sum(counts.values()) * n_rows <= MAX_HIGH_CARDINALITY_CELLS:
        return {}
    max_count = max(MAX_HIGH_CARDINALITY_CELLS // n_rows // len(counts), HIGH_CARDINALITY)
    return {name: max_count for name, count in counts.items() if count > max_count}


def _check_indicator_count(
    categorical_encoders: dict[str, CategoricalEncoder], n_rows: int
) -> None:
    indicator_counts = {
        name: len(encoder.get_feature_names(name)) for name, encoder in categorical_encoders.items()
    }
    limit = min(MAX_INDICATORS, MAX_INDICATOR_CELLS // n_rows)
    n_indicators = sum(indicator_counts.values())
    if n_indicators > limit:
        widest = max(indicator_counts, key=indicator_counts.__getitem__)
        raise ValueError(
            f"The categories need {n_indicators:,} indicator columns, and the limit for "
            f"{n_rows:,} rows is {limit:,}. Merge categories or drop {widest!r}"
        )
