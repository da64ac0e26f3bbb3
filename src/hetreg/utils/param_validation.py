"""Constraints on constructor parameters, shared by the estimators and the config.

A parameter has the same meaning in every estimator. This module imports neither scikit-learn nor
numba.
"""

from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

Probability = Annotated[float, Field(gt=0, lt=1)]
PositiveInt = Annotated[int, Field(ge=1)]
LayerSize = Annotated[int, Field(ge=1, le=1024)]
Penalty = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Direction = Literal[-1, 0, 1]
ColumnKey = str | Annotated[int, Field(ge=0)]


def _allow_candidates(value_type: Any, description: str) -> tuple[Any, str]:
    """Return the constraint of a smoothing parameter that cross-validation can select."""
    return (
        value_type | Annotated[list[value_type], Field(min_length=1)] | None,
        f"{description}, a list of them to select from, or None for the default",
    )


PARAMETER_CONSTRAINTS: dict[str, tuple[Any, str]] = {
    "tau": (Probability, "a number in (0, 1), such as 0.9"),
    "n_quantiles": (Annotated[int, Field(ge=1, le=999)], "an integer in [1, 999]"),
    "hidden": (
        LayerSize | Annotated[list[LayerSize], Field(min_length=1)],
        "an integer in [1, 1024], or a list of them to select from",
    ),
    "second_hidden": (LayerSize | None, "an integer in [1, 1024], or None"),
    "penalty": _allow_candidates(Penalty, "a number >= 0"),
    "selection": (Literal["ebic", "cv"], "'ebic' or 'cv'"),
    "residuals": (Literal["auto", "training"], "'auto' or 'training'"),
    "n_starts": (PositiveInt, "an integer >= 1"),
    "n_bags": (PositiveInt | None, "an integer >= 1, or None"),
    "max_iter": (PositiveInt, "an integer >= 1"),
    "lower": (Annotated[float, Field(allow_inf_nan=False)] | None, "a finite number or None"),
    "upper": (Annotated[float, Field(allow_inf_nan=False)] | None, "a finite number or None"),
    "monotonic_cst": (
        list[Direction] | dict[str, Direction] | None,
        "-1, 0 or 1 for each feature, as a list or by column name",
    ),
    "additive": (bool, "True or False"),
    "variance": (Literal["exponential", "power"], "'exponential' or 'power'"),
    "weighted": (bool, "True or False"),
    "span": _allow_candidates(Annotated[float, Field(gt=0, le=1)], "a fraction in (0, 1]"),
    "degree": _allow_candidates(Literal[1, 2], "1 or 2"),
    "n_knots": _allow_candidates(Annotated[int, Field(ge=2, le=999)], "an integer in [2, 999]"),
    "bandwidth": _allow_candidates(
        Annotated[float, Field(gt=0, allow_inf_nan=False)], "a number > 0"
    ),
    "max_rank": (Annotated[int, Field(ge=1, le=2000)], "an integer in [1, 2000]"),
    "index": (ColumnKey | None, "a column name or index, or None"),
    "linear": (list[ColumnKey] | None, "a list of column names or indices, or None"),
    "method": (Literal["cv+", "split"], "'cv+' or 'split'"),
    "conformity": (Literal["absolute", "scaled", "quantile"], "'absolute', 'scaled' or 'quantile'"),
    "n_folds": (Annotated[int, Field(ge=2)], "an integer >= 2"),
    "calibration_size": (Probability | PositiveInt, "a fraction in (0, 1), or a row count"),
    "stratify_by": (ColumnKey | None, "a column name or index, or None"),
    "n_samples": (PositiveInt, "an integer >= 1"),
    "n_members": (Annotated[int, Field(ge=2)], "an integer >= 2"),
    "random_state": (
        Annotated[int, Field(ge=0)] | None,
        "an integer >= 0, a numpy RandomState, or None",
    ),
    "n_jobs": (
        PositiveInt | Annotated[int, Field(le=-1)] | None,
        "a number of threads, or -1 for all",
    ),
}


@cache
def _get_type_adapter(name: str) -> TypeAdapter:
    return TypeAdapter(PARAMETER_CONSTRAINTS[name][0])


def validate_parameter(name: str, value: Any) -> Any:
    """Return `value` as a built-in type, or raise a ValueError that states the constraint."""
    if name not in PARAMETER_CONSTRAINTS:
        return value
    if name == "random_state" and isinstance(value, np.random.RandomState):
        return int(value.randint(2**31 - 1))  # as in scikit-learn, each fit advances the instance
    try:
        return _get_type_adapter(name).validate_python(value)
    except ValidationError:
        raise ValueError(
            f"{name} must be {PARAMETER_CONSTRAINTS[name][1]}; got {value!r}"
        ) from None
