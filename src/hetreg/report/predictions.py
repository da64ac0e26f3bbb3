"""Predictions for rows with known targets, computed once and then scored by any subgroup."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from hetreg.inspection.evaluation import evaluate_model
from hetreg.utils.typing import Float64Array


@dataclass(frozen=True)
class HeldOutPredictions:
    """The `predictions` and the `intervals` at `level` for the rows of `X`, whose target is `y`.

    The rows may come from several fits. For `evaluate_model`, the object stands in for a model.
    """

    X: pd.DataFrame
    y: pd.Series
    predictions: Float64Array
    intervals: Float64Array
    level: float
    sample_weight: Float64Array

    def predict(self, X: Any) -> Float64Array:
        return self.predictions

    def predict_interval(self, X: Any, level: float) -> Float64Array:
        return self.intervals

    def evaluate_subgroups(self, labels: pd.Series) -> pd.DataFrame:
        """Return the table of `evaluate_model`, with one subgroup per value of `labels`."""
        return evaluate_model(self, self.X, self.y, self.level, labels, self.sample_weight)
