"""Detect predictors that may leak the target: identifiers, and transformed copies of it."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

MIN_ROWS = 10
MIN_SERIAL_NUMBER = 10_000_000
IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid|index|row|rownames|serial|no|nr|code)\.?$|^id[\W_]|^unnamed: )"
    r"|[a-z](Id|ID)$|(?i:^(?:[cfghpstu]|case|user|obj(?:ect)?|subj(?:ect)?|hh)id$)"
)


@dataclass(frozen=True)
class LeakageCandidate:
    column: str
    kind: Literal["identifier", "target copy"]
    reason: str


def detect_leakage_columns(X: pd.DataFrame, y: ArrayLike) -> list[LeakageCandidate]:
    """Return the columns of `X` that look like identifiers or copies of `y`, with the reason."""
    target = pd.Series(np.asarray(y, dtype=float))
    candidates = []
    for label, column in X.reset_index(drop=True).items():
        name, values = str(label), column.dropna()
        if len(values) < MIN_ROWS or values.dtype.kind in "mM":
            continue
        if evidence := _detect_identifier(name, values):
            reason = f"{name!r} looks like an identifier: {evidence}."
            candidates.append(LeakageCandidate(name, "identifier", reason))
        elif evidence := _detect_target_leakage(values, target[values.index]):
            reason = f"{name!r} looks like a copy of the target: {evidence}."
            candidates.append(LeakageCandidate(name, "target copy", reason))
    return candidates


def _detect_identifier(name: str, values: pd.Series) -> str | None:
    distinct_fraction = values.nunique() / len(values)
    if values.dtype.kind not in "iuf":
        return "nearly every row has a unique label" if distinct_fraction >= 0.9 else None
    if distinct_fraction < 0.9 or (values % 1 != 0).any():
        return None
    if IDENTIFIER_NAME.search(name):
        return "it is named like one, and nearly every row has a unique integer"
    if distinct_fraction == 1 and values.min() in (0, 1) and values.max() < 1.1 * len(values):
        return "it numbers the rows"
    if distinct_fraction == 1 and values.min() >= max(MIN_SERIAL_NUMBER, values.max() / 10):
        return "every row has a unique integer of eight or more digits"
    return None


def _detect_target_leakage(values: pd.Series, target: pd.Series) -> str | None:
    """Use rank correlation, which is robust to rescaling, a log transform and rounding."""
    if values.dtype.kind not in "biuf" or values.nunique() < 2 or target.nunique() < 2:
        return None
    correlation = values.rank().corr(target.rank())
    if abs(correlation) < 0.999:
        return None
    return f"its rank correlation with the target is {correlation:.3f}"
