"""The `intervals` step: evaluate stored fits at their test rows. Nothing is trained here."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hetreg.data.sample import Sample
from hetreg.registry import get_spec
from hetreg.stats.quantiles import CRPS_TAUS
from hetreg.study import columns
from hetreg.study.jobs import FitJob, GenerateJob, MethodSpec, ScoreJob
from hetreg.study.steps import metrics, sources
from hetreg.study.steps.evaluation import Evaluator
from hetreg.study.steps.fit import read_fit_records
from hetreg.study.steps.methods import INFRASTRUCTURE_ERRORS, FittedMethod, format_error
from hetreg.study.steps.targets import resolve_target
from hetreg.utils.io import write_atomically

Row = dict[str, Any]
BIN_COLUMNS = [
    f"{name}:{bin}" for name in ("x", "coverage", "width") for bin in range(columns.N_BINS)
]


def score_batch(job: ScoreJob, output: str) -> None:
    """Write one row per replication and level. BIN_COLUMNS hold the scores by decile of x."""
    frames: list[pd.DataFrame] = []
    versions = []
    for path, fit in job.fits:
        stored = read_fit_records(path)
        frames += _score_cells(stored["cells"], fit, job.levels)
        versions.append(stored["versions"])
    table = pd.concat(frames, ignore_index=True)
    table = table.astype({"error": "str", "warning": "str", "fit_seconds": float})
    if "metric_error" in table:
        table["metric_error"] = table["metric_error"].astype("str")
    table.attrs["versions"] = versions
    write_atomically(output, table.to_parquet(compression="zstd", use_dictionary=False))


def _score_cells(
    stored: dict[str, list[Row]], job: FitJob, levels: list[float]
) -> Iterator[pd.DataFrame]:
    evaluator = Evaluator(job.evaluation)
    for cell, method_spec in job.cells:
        records = stored[cell.scenario][: len(cell.replications)]  # the file may hold more
        data = sources.iter_splits(job.source, job.data, cell)
        rows, evaluations = [], []
        for replication, record, (train, test) in zip(
            cell.replications, records, data, strict=True
        ):
            scored = _score_replication(record, method_spec, train, test, levels, job)
            rows += [{"replication": replication, **row} for row in scored]
            if job.evaluation.metrics or train.parameters:
                evaluation = _evaluate_record(evaluator, record, method_spec, train, test)
                evaluations += [evaluation] * len(levels)
        scores = pd.DataFrame(rows, columns=[*columns.FIT_METADATA_COLUMNS, *columns.METRICS])
        profiles = pd.DataFrame(
            np.array([row["profile"] for row in rows], "f4"), columns=BIN_COLUMNS
        )
        names = {"study": job.source.study, "scenario": cell.scenario, "method": job.method}
        factors = {name: str(level) for name, level in cell.factors.items()}
        constants = {**names, **factors, "has_interval": method_spec.interval != "none"}
        parts = [scores, profiles, pd.DataFrame(evaluations), pd.DataFrame(constants, scores.index)]
        yield pd.concat(parts, axis=1)


def _evaluate_record(
    evaluator: Evaluator, record: Row, method_spec: MethodSpec, train: Sample, test: Sample
) -> Row:
    """Return the study's own metrics, and the true value and estimate of each parameter."""
    parameters = train.parameters or {}
    row = {columns.format_estimand_column(name, "truth"): parameters[name] for name in parameters}
    if record["error"] is not None:
        return row | {"metric_error": None}
    if method_spec.is_third_party:
        return row | record["evaluation"]
    return row | evaluator.evaluate_fit(FittedMethod(record["model"], method_spec), train, test)


def _score_replication(
    record: Row,
    method_spec: MethodSpec,
    train: Sample,
    test: Sample,
    levels: list[float],
    job: FitJob,
) -> list[Row]:
    """Return a row per level. A prediction error fails all; an interval error only its level."""
    shared = {
        "n_train": len(train),
        "n_test": len(test),
        "error": record["error"],
        "warning": record["warning"],
        "fit_seconds": record["seconds"],
        "profile": np.full(len(BIN_COLUMNS), np.nan),
    }
    rows = [{**shared, "level": level} for level in levels]
    if record["error"] is not None:
        return rows
    fitted = FittedMethod(record["model"], method_spec)
    try:
        prediction = fitted.predict(test)
        scores = metrics.compute_point_scores(
            test, prediction, resolve_target(job.target, record["target_taus"])
        )
        scores |= _compute_optional_scores(fitted, train, test)
    except INFRASTRUCTURE_ERRORS:
        raise
    except Exception as error:
        return [{**row, "error": format_error(error)} for row in rows]
    if method_spec.interval == "none":
        return [row | scores for row in rows]
    is_simulation = isinstance(job.source, GenerateJob)
    position = _get_position(test, prediction) if is_simulation else prediction
    return [row | scores | _score_interval(fitted, test, row["level"], position) for row in rows]


def _get_position(test: Sample, prediction: np.ndarray) -> np.ndarray:
    """Return the first feature if it is numeric, and otherwise `prediction`."""
    first = test.X.iloc[:, 0] if isinstance(test.X, pd.DataFrame) else test.X[:, 0]
    return np.asarray(first, dtype=float) if first.dtype.kind in "iuf" else prediction


def _is_numeric(X: Any) -> bool:
    return not isinstance(X, pd.DataFrame) or all(dtype.kind in "iuf" for dtype in X.dtypes)


def _compute_optional_scores(fitted: FittedMethod, train: Sample, test: Sample) -> metrics.Scores:
    """Return the CRPS and the slope scores, for models that support them."""
    scores: metrics.Scores = {}
    if (quantiles := fitted.predict_crps_quantiles(test)) is not None:
        scores |= metrics.compute_distribution_scores(test, quantiles, CRPS_TAUS)
    spec = get_spec(fitted.model)
    if train.slopes is not None and spec is not None and spec.is_linear and _is_numeric(train.X):
        scores |= metrics.compute_slope_scores(train, fitted.model.coef_)
    return scores


def _score_interval(fitted: FittedMethod, test: Sample, level: float, position: np.ndarray) -> Row:
    try:
        bounds = fitted.interval(test, level)
    except ValueError as error:
        return {"error": format_error(error)}
    covered, widths = metrics.compute_coverage(test, bounds), bounds[:, 1] - bounds[:, 0]
    bins, weights = metrics.assign_deciles(position), test.sample_weight
    return {
        "coverage": np.average(covered, weights=weights),
        "width": np.average(widths, weights=weights),
        **metrics.compute_interval_scores(test, bounds, level),
        "profile": np.concatenate(
            [metrics.compute_bin_means(bins, v, weights) for v in (position, covered, widths)]
        ),
    }
