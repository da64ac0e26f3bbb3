"""Evaluate a study's own metrics, and a model's estimates of the generator's parameters."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hetreg.data.sample import Sample
from hetreg.study.columns import COEFFICIENT_COLUMNS, format_estimand_column
from hetreg.study.jobs import Evaluation
from hetreg.study.steps import plugins
from hetreg.study.steps.cached_predictor import CachedPredictor
from hetreg.study.steps.methods import INFRASTRUCTURE_ERRORS, FittedMethod, format_error

Estimates = dict[str, dict[str, float]]
"""The COEFFICIENT_COLUMNS that a model gives, by the name of the parameter."""


class ModelView:
    """A model that predicts as `predictor` does, and has the other attributes of `estimator`."""

    def __init__(self, predictor: Any, estimator: Any) -> None:
        self._predictor, self._estimator = predictor, estimator

    def __getattr__(self, name: str) -> Any:
        is_prediction = name in ("predict", "predict_interval", "predict_quantiles")
        if is_prediction or not hasattr(self._estimator, name):
            return getattr(self._predictor, name)
        return getattr(self._estimator, name)


class Evaluator:
    """Compute the result columns of `evaluation`. Construction imports its metrics."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.confidence_level = evaluation.confidence_level
        self.functions: dict[str, Callable] = {
            name: plugins.import_object(path) for name, path in evaluation.metrics.items()
        }

    def evaluate_fit(self, fitted: FittedMethod, train: Sample, test: Sample) -> dict[str, Any]:
        """Return the values by column. An exception becomes a message in `metric_error`."""
        if not self.functions and not train.parameters:
            return {}
        parameters = train.parameters or {}
        # The members of a Bootstrap are fitted to resamples, so none is the method's estimate.
        is_conformal = fitted.method_spec.interval == "conformal"
        predictor = fitted.model.estimator_ if is_conformal else fitted.model
        estimator = predictor.regressor if isinstance(predictor, CachedPredictor) else predictor
        is_direct = estimator is fitted.model or (
            predictor is fitted.model and predictor.encoder_ is None
        )
        model = estimator if is_direct else ModelView(fitted.model, estimator)

        columns: dict[str, Any] = {}
        estimates: Estimates = {}
        errors: list[str] = []
        if parameters.keys() - self.functions.keys():
            with _record_error("coefficients", errors):
                estimates = self._get_estimates(predictor, estimator, errors)
        for name, function in self.functions.items():
            estimates.pop(name, None)
            with _record_error(f"metric {name}", errors):
                values = _check_metric_value(function(model, train, test))
                columns |= {f"{name}.{key}" if key else name: v for key, v in values.items()}
                estimates[name] = {key or "estimate": value for key, value in values.items()}
        for name in parameters:
            values = _complete_estimate(estimates.get(name, {}), self.confidence_level)
            columns |= {format_estimand_column(name, key): v for key, v in values.items()}
        return columns | {"metric_error": "; ".join(errors) or None}

    def _get_estimates(self, predictor: Any, estimator: Any, errors: list[str]) -> Estimates:
        """Read `coefficient_table`, or else `coef_` and `intercept_`."""
        estimator = getattr(estimator, "best_estimator_", estimator)
        names = predictor._get_design_names()
        if hasattr(estimator, "coefficient_table"):
            # A built-in model raises ValueError if it has no standard errors, as when penalized.
            is_third_party = isinstance(predictor, CachedPredictor)
            expected_errors = () if is_third_party else (ValueError,)
            with _record_error("coefficient_table", errors), suppress(*expected_errors):
                table = estimator.coefficient_table(self.confidence_level)
                estimates = {} if table is None else _read_coefficient_table(table)
                if is_third_party:  # it was fitted to an array
                    renamed = {f"x{index}": name for index, name in enumerate(names)}
                    return {renamed.get(term, term): row for term, row in estimates.items()}
                return estimates
        coefficients = np.ravel(getattr(estimator, "coef_", []))
        if len(coefficients) != len(names):
            return {}
        values = dict(zip(names, coefficients, strict=True))
        if np.size(intercept := getattr(estimator, "intercept_", [])) == 1:
            values["intercept"] = np.ravel(intercept)[0]
        return {name: {"estimate": float(value)} for name, value in values.items()}


@contextmanager
def _record_error(source: str, errors: list[str]) -> Iterator[None]:
    try:
        yield
    except INFRASTRUCTURE_ERRORS:
        raise
    except Exception as error:
        errors.append(f"{source}: {format_error(error)}")


def _check_metric_value(value: Any) -> dict[str, float]:
    """Return the numbers that a metric returned, by key. A single number has the key ""."""
    items = value.items() if isinstance(value, Mapping | pd.Series) else [("", value)]
    numbers = {}
    for key, item in items:
        if item is not None:
            array = np.asarray(item)
            if array.size != 1 or array.dtype.kind not in "biuf":
                raise ValueError(f"return a number or a dict of numbers; got {value!r:.80}")
            numbers[str(key)] = float(array.item())
    return numbers


def _read_coefficient_table(value: Any) -> Estimates:
    table = value if isinstance(value, pd.DataFrame) else pd.DataFrame(value)
    columns = table.columns.tolist()
    if "estimate" not in columns:
        raise ValueError(f"the table needs the column 'estimate'; got {columns}")
    names = [name for name in columns if name in COEFFICIENT_COLUMNS]
    # Selecting columns costs more than the rest of this function.
    rows = (table if names == columns else table[names]).to_numpy(dtype=float).tolist()
    return {
        str(term): dict(zip(names, row, strict=True))
        for term, row in zip(table.index.tolist(), rows, strict=True)
    }


def _complete_estimate(values: dict[str, float], confidence_level: float) -> dict[str, float]:
    """Keep the COEFFICIENT_COLUMNS of a finite estimate, with a Wald interval as the default."""
    if not np.isfinite(estimate := values.get("estimate", np.nan)):
        return {}
    values = {name: values[name] for name in COEFFICIENT_COLUMNS if name in values}
    if "std_error" in values and not values.keys() & {"lower", "upper"}:
        margin = float(ndtri((1 + confidence_level) / 2)) * values["std_error"]
        values |= {"lower": estimate - margin, "upper": estimate + margin}
    return values
