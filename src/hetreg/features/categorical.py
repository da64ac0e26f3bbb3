"""One-hot encoding of a text or categorical column."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hetreg.utils.labels import normalize_label
from hetreg.utils.typing import Float64Array, Int64Array

MAX_CATEGORIES = 1_000
HIGH_CARDINALITY = 20
MIN_FREQUENCY = 5
MIN_INDICATOR_FRACTION = 0.002  # of an indexed column, which therefore has few indicators
MISSING = ""
UNSEEN = -1
INTEGRAL_FLOAT = re.compile(r"^(-?\d+)\.0$")  # pandas writes integers with NaN as floats


@dataclass(frozen=True)
class CategoricalEncoder:
    """A one-hot encoder with one level per label, and a last level for all `rare` labels.

    The first level is the reference and has no indicator. `frequencies` holds the weighted fraction
    of training rows in each level. A missing value is a label like any other. If
    `indicator_levels` is not None, only those levels have an indicator, after the level index.
    """

    labels: list[str]
    rare: list[str]
    frequencies: Float64Array
    indicator_levels: Int64Array | None = None

    @classmethod
    def fit(
        cls, column: pd.Series, sample_weight: Float64Array, max_indicator_levels: float = np.inf
    ) -> Self:
        """Find the levels of `column`. If its cardinality is high, index them or pool rare ones."""
        codes, labels = factorize_labels(column)
        weight_by_code = np.bincount(codes, sample_weight, len(labels))
        label_weights = pd.Series(weight_by_code, labels).groupby(level=0, sort=False).sum()
        label_weights = label_weights[label_weights > 0]
        if not isinstance(column.dtype, pd.CategoricalDtype):
            label_weights = label_weights.sort_index()
            label_weights = label_weights.iloc[
                np.argsort(label_weights.index == MISSING, kind="stable")
            ]
        # Rescale weights that sum to less than n_samples, so that MIN_FREQUENCY counts rows.
        label_weights *= max(1, len(column) / sample_weight.sum())
        if len(label_weights) > max_indicator_levels:
            frequencies = label_weights.to_numpy() / label_weights.sum()
            is_frequent = (label_weights >= MIN_FREQUENCY) & (frequencies >= MIN_INDICATOR_FRACTION)
            return cls(list(label_weights.index), [], frequencies, np.flatnonzero(is_frequent))
        is_high_cardinality = len(label_weights) > min(
            HIGH_CARDINALITY, max(2, label_weights.sum() / 2)
        )
        is_rare = (label_weights < MIN_FREQUENCY - 1e-9) & is_high_cardinality
        frequent, rare = label_weights[~is_rare], label_weights[is_rare]
        if len(frequent) > MAX_CATEGORIES:
            raise ValueError(
                f"Column {column.name!r} has {len(frequent):,} categories of {MIN_FREQUENCY} "
                f"rows or more, and the limit is {MAX_CATEGORIES:,}. Merge categories or drop "
                "the column"
            )
        level_weights = np.array([*frequent, rare.sum()] if len(rare) else frequent)
        return cls(list(frequent.index), list(rare.index), level_weights / level_weights.sum())

    def get_feature_names(self, source: str) -> list[str]:
        """Return the name of each indicator of the input column `source`."""
        levels = [label or "(missing)" for label in self.labels] + ["(rare)"] * bool(self.rare)
        if self.indicator_levels is None:
            return [f"{source}={level}" for level in levels[1:]]
        names = ["(rare)", *(levels[i] for i in self.indicator_levels[1:])]
        levels = ["(location effect)", "(scale effect)", *names[: len(self.indicator_levels)]]
        return [f"{source}={level}" for level in levels]

    def get_level_indices(self, column: pd.Series) -> Int64Array:
        """Return the level index of each row, or UNSEEN."""
        codes, labels = factorize_labels(column)
        level_by_label = dict.fromkeys(self.rare, len(self.labels))
        level_by_label.update({label: level for level, label in enumerate(self.labels)})
        return np.array([level_by_label.get(label, UNSEEN) for label in labels])[codes]

    def encode_levels(self, levels: Int64Array) -> Float64Array:
        """Return the indicators. UNSEEN gets the rare level, or else the `frequencies`."""
        if self.indicator_levels is not None:
            indicators = levels[:, None] == self.indicator_levels
            # The first is the reference, so its column can mark the levels without an indicator.
            indicators[:, :1] = ~indicators.any(axis=1, keepdims=True)
            # TargetEncoder replaces the two copies of the index by two effects.
            return np.column_stack([levels, levels, indicators]).astype(float)
        indicators = np.zeros((len(levels), len(self.frequencies)))
        indicators[np.arange(len(levels)), levels] = 1  # UNSEEN indexes the last level
        if not self.rare:
            indicators[levels == UNSEEN] = self.frequencies
        return indicators[:, 1:]


def factorize_labels(column: pd.Series) -> tuple[Int64Array, list[str]]:
    """Return each row's index into a list of labels that ends with MISSING and may repeat."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.cat.codes.to_numpy(dtype=np.int64), column.cat.categories
    else:
        codes, values = pd.factorize(column)
    labels = [INTEGRAL_FLOAT.sub(r"\1", normalize_label(value)) for value in values.tolist()]
    labels.append(MISSING)
    return codes % len(labels), labels
