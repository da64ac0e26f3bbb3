"""Estimate each job's time and peak memory, and derive its request to a cluster's scheduler.

The estimates are fitted to measurements on one core; docs/cluster.md compares them with some.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hetreg.registry import DEFAULT_FIT_COST, ESTIMATOR_SPECS, FitCost
from hetreg.study.execution.manifest import Cost, Job
from hetreg.study.jobs import FitJob, GenerateJob, IngestJob, MethodSpec, SplitSpec, SummaryJob
from hetreg.study.planning.design import R_METHOD
from hetreg.study.planning.table_sizes import estimate_table_shape

TIME_MARGIN, MEMORY_MARGIN = 2.5, 1.6
# Enough for imports from a slow file system, and for compiling on a node that has no cache.
MIN_MINUTES = 10
# On a node, a job runs inside two Snakemake processes.
SNAKEMAKE_MEGABYTES = 345

IMPORT_COST = Cost(3, 230)
FORK_SECONDS = 0.3
COMPILE_COST = Cost(60, 400)
PAGE_SECONDS = 7
R_PROCESS_MEGABYTES = 150  # with a package that loads Matrix
REFERENCE_FEATURE_COUNT = 10
# By prefix of the import path
THIRD_PARTY_COSTS = {
    "sklearn.tree.": FitCost(5, 6),
    "sklearn.linear_model.": FitCost(5, 2),
    "sklearn.svm.": FitCost(2, 100),
    "sklearn.ensemble.HistGradientBoosting": FitCost(150, 100),
    "": DEFAULT_FIT_COST,
}
TRANSFORMER_COST = FitCost(5, 5)
# The defaults of the wrappers' parameters
CONFORMAL_FOLD_COUNT, BOOTSTRAP_MEMBER_COUNT = 10, 30
# The searches of the smoothers whose smoothing parameter is not fixed
SMOOTHING_PARAMETERS = {"n_knots", "bandwidth", "span"}
SMOOTHING_SEARCH_FIT_COUNT, SPAN_COUNT, MAX_LEFT_OUT_ROWS = 15, 8, 500
# The successive halving of hetreg.models.tuning
TUNING_FOLD_COUNT, TUNING_MIN_CANDIDATE_COUNT = 5, 3

Tables = Mapping[str, IngestJob]


class CellSize(NamedTuple):
    replication_count: int
    train_rows: int
    test_rows: int
    feature_count: int
    loaded_value_count: int
    """The simulated values that a job loads at once."""
    method_spec: MethodSpec

    @property
    def model_count(self) -> int:
        """The number of models in one replication: one per fold or bootstrap member."""
        calibration = self.method_spec.calibration
        if self.method_spec.interval == "bootstrap":
            return calibration.get("n_members", BOOTSTRAP_MEMBER_COUNT)
        if self.method_spec.interval == "conformal" and calibration.get("method") != "split":
            return calibration.get("n_folds", CONFORMAL_FOLD_COUNT)
        return 1


def get_minutes(cost: Cost, attempt: int) -> int:
    """Return the time limit of a job. It doubles with each `attempt` after the first."""
    return max(MIN_MINUTES, math.ceil(TIME_MARGIN * cost.seconds / 60)) * 2 ** (attempt - 1)


def get_megabytes(cost: Cost, attempt: int) -> int:
    """Return the memory limit of a job. It doubles with each `attempt` after the first."""
    return math.ceil(MEMORY_MARGIN * (SNAKEMAKE_MEGABYTES + cost.megabytes)) * 2 ** (attempt - 1)


def estimate_forked_seconds(job: Job | None) -> float:
    """Return the time of `job` in a local run, without imports. None is a rule of the user's."""
    if job is None or job.rule == "compile":  # the engine is usually in the cache
        return FORK_SECONDS
    return FORK_SECONDS + max(0, job.cost.seconds - IMPORT_COST.seconds)


def count_fits(job: FitJob) -> int:
    return sum(len(cell.replications) for cell, _ in job.cells)


def count_sample_values(factors: dict, test_points: int) -> int:
    """Return the number of values in one replication: X, y, the signal and the scale."""
    return (factors["n"] + test_points) * (3 + _count_simulated_features(factors))


def estimate_data_cost(job: GenerateJob | IngestJob) -> Cost:
    if isinstance(job, IngestJob):
        row_count, feature_count = estimate_table_shape(job)
        cell_count = row_count * (feature_count + 1)
        return Cost(3 + 2e-6 * cell_count, 150 + (1e-4 if job.path else 3e-5) * cell_count)
    value_counts = [
        len(cell.replications) * count_sample_values(cell.factors, job.test_points)
        for cell in job.cells
    ]
    # One cell is drawn at a time, and the arrays of all are kept until they are written.
    return Cost(
        1 + 2e-7 * sum(value_counts), 50 + 6e-6 * sum(value_counts) + 1e-5 * max(value_counts)
    )


def estimate_fit_cost(job: FitJob, tables: Tables) -> Cost:
    sizes = list(_iter_cell_sizes(job, tables))
    seconds = sum(size.replication_count * _estimate_fit_seconds(size) for size in sizes)
    megabytes = _estimate_megabytes(sizes)
    if sizes[0].method_spec.steps[-1][0] == R_METHOD:
        megabytes += R_PROCESS_MEGABYTES
    return Cost(IMPORT_COST.seconds + seconds, megabytes)


def estimate_score_cost(fits: list[FitJob], level_count: int, tables: Tables) -> Cost:
    sizes_by_file = [list(_iter_cell_sizes(fit, tables)) for fit in fits]
    seconds = sum(
        size.replication_count * _estimate_score_seconds(size, level_count)
        for sizes in sizes_by_file
        for size in sizes
    )
    row_count = sum(map(count_fits, fits)) * level_count
    return Cost(seconds, max(map(_estimate_megabytes, sizes_by_file)) + 1e-3 * row_count)


def estimate_summary_cost(job: SummaryJob) -> Cost:
    row_count = _count_result_rows(job)
    return Cost(3 + 3e-5 * row_count, 180 + 1e-3 * row_count)


def estimate_report_cost(job: SummaryJob) -> Cost:
    """The report loads every replication, and fits each table's best method again."""
    row_count = _count_result_rows(job)
    seconds_by_table = dict.fromkeys(job.tables, 0.0)
    for fit in job.fits:
        if fit.data in job.tables:
            seconds = _estimate_fit_seconds(next(_iter_cell_sizes(fit, job.tables)))
            seconds_by_table[fit.data] = max(seconds_by_table[fit.data], seconds)
    page_seconds = PAGE_SECONDS * (1 + len(job.scores))
    seconds = page_seconds + 1e-4 * row_count + sum(seconds_by_table.values())
    return Cost(seconds, 900 + 2e-3 * row_count)  # each of its two workers holds the results


def _count_result_rows(job: SummaryJob) -> int:
    return sum(map(count_fits, job.fits)) * len(job.config["levels"])


def _count_simulated_features(factors: dict) -> int:
    """A generator without the factor `p` is assumed to have 3 features."""
    return factors["p"] if isinstance(factors.get("p"), int) else 3


def _iter_cell_sizes(job: FitJob, tables: Tables) -> Iterator[CellSize]:
    for cell, method_spec in job.cells:
        if isinstance(job.source, SplitSpec):
            row_count, feature_count = estimate_table_shape(tables[job.data])
            test_rows = math.ceil(row_count * job.source.test_share)
            train_rows, value_count = row_count - test_rows, 0
        else:
            train_rows, test_rows = cell.n_train, job.source.test_points
            feature_count = _count_simulated_features(cell.factors)
            stored_test_rows = test_rows if job.source.keeps_test else 0
            value_count = len(cell.replications) * count_sample_values(
                cell.factors, stored_test_rows
            )
        yield CellSize(
            len(cell.replications), train_rows, test_rows, feature_count, value_count, method_spec
        )


def _get_fit_cost(model: str) -> FitCost:
    if spec := ESTIMATOR_SPECS.get(model.removeprefix("hetreg.")):
        return spec.fit_cost
    return next(cost for prefix, cost in THIRD_PARTY_COSTS.items() if model.startswith(prefix))


def _estimate_fit_seconds(size: CellSize) -> float:
    """Return the time of one replication."""
    fit_count = size.model_count + count_tuning_fits(size.method_spec)
    # The search predicts its validation rows, and a third-party model its test rows.
    predicted_rows = count_tuning_fits(size.method_spec) * size.train_rows / (TUNING_FOLD_COUNT - 1)
    if _selects_smoothing(size.method_spec):  # each span predicts the rows that it leaves out
        predicted_rows += fit_count * SPAN_COUNT * min(size.train_rows, MAX_LEFT_OUT_ROWS)
    if size.method_spec.is_third_party:
        predicted_rows += size.model_count * size.test_rows
    return fit_count * _estimate_model_seconds(size) + _estimate_local_seconds(size, predicted_rows)


def _selects_smoothing(method_spec: MethodSpec) -> bool:
    """Return whether each fit of a spline, kernel or local model runs a search of its own."""
    model, arguments = method_spec.without_tuning().steps[-1]
    spec = ESTIMATOR_SPECS.get(model.removeprefix("hetreg."))
    names = SMOOTHING_PARAMETERS.intersection(spec.parameters if spec else ())
    return any(not isinstance(arguments.get(name), int | float) for name in names)


def _estimate_local_seconds(size: CellSize, predicted_rows: float) -> float:
    """Return the time of the local fits that predict `predicted_rows` rows."""
    cost = _get_fit_cost(size.method_spec.steps[-1][0])
    return 1e-6 * cost.prediction_microseconds_per_row * size.train_rows * predicted_rows


def count_tuning_fits(method_spec: MethodSpec) -> float:
    """Return the work of the search over `tune`, in fits on all the training rows."""
    candidate_count = math.prod(map(len, method_spec.tune.values()))
    if candidate_count == 1:
        return 0
    min_count = min(candidate_count, TUNING_MIN_CANDIDATE_COUNT)
    fit_count = sum(
        max(math.ceil(candidate_count / 2**fold), min_count) for fold in range(TUNING_FOLD_COUNT)
    )
    return fit_count * (1 - 1 / TUNING_FOLD_COUNT)


def _estimate_model_seconds(size: CellSize) -> float:
    """Return the time of one call of `fit`, in which a network searches its own candidates."""
    *transformers, (model, arguments) = size.method_spec.steps
    grids = [arguments.get(name) for name in ("hidden", "penalty")]
    candidate_count = math.prod(len(grid) for grid in grids if isinstance(grid, list))
    if _selects_smoothing(size.method_spec):
        candidate_count = SMOOTHING_SEARCH_FIT_COUNT
    rows = size.train_rows * max(1, size.feature_count / REFERENCE_FEATURE_COUNT)
    costs = [_get_fit_cost(model)] * candidate_count + [TRANSFORMER_COST] * len(transformers)
    return sum(
        1e-3 * cost.fixed_milliseconds + 1e-6 * cost.microseconds_per_row * rows for cost in costs
    )


def _estimate_score_seconds(size: CellSize, level_count: int) -> float:
    """Return the time of one replication. A model that is slow to fit is also slow to predict."""
    prediction_seconds = 2e-6 * size.test_rows * size.model_count * (1 + level_count)
    if size.method_spec.is_third_party:
        return 1e-3 + prediction_seconds
    call_count = 1 if size.method_spec.interval == "none" else 2 + level_count
    local_seconds = _estimate_local_seconds(size, call_count * size.test_rows + size.train_rows)
    model_seconds = 0.05 * _estimate_model_seconds(size) + local_seconds
    return 1e-3 + prediction_seconds + size.model_count * model_seconds


def _estimate_megabytes(sizes: list[CellSize]) -> float:
    """Return the memory of a fit file's models, their serialized form and one running fit."""
    model_megabytes = sum(
        size.replication_count
        * size.model_count
        * (
            1e-3 * _get_fit_cost(size.method_spec.steps[-1][0]).model_kilobytes
            + 2e-5 * size.train_rows
        )
        for size in sizes
    )
    working_megabytes = max(
        1e-4 * (size.train_rows + size.test_rows) * (size.feature_count + 10)
        + 1.6e-5 * size.loaded_value_count
        for size in sizes
    )
    return IMPORT_COST.megabytes + model_megabytes + working_megabytes
