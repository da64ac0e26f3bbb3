"""The columns of the result tables."""

from collections.abc import Collection, Iterable

N_BINS = 10
KEY_COLUMNS = ["study", "scenario", "method"]
POINT_METRICS = [
    "rmse",
    "mae",
    "rmse_true",
    "mae_excess",
    "crps",
    "crps_excess",
    "slope_mse",
    "ols_slope_variance",
]
INTERVAL_METRICS = [
    "coverage",
    "width",
    "interval_score",
    "pinball",
    "interval_score_excess",
    "true_interval_score",
    "true_width",
]
METRICS = POINT_METRICS + INTERVAL_METRICS
FIT_METADATA_COLUMNS = [
    "replication",
    "level",
    "n_train",
    "n_test",
    "error",
    "warning",
    "fit_seconds",
]
ESTIMATE_COLUMNS = ["metric", "estimate", "mcse", "n_ok", "n_failed"]
# What a model can report about a parameter. Only "estimate" is required.
COEFFICIENT_COLUMNS = ["estimate", "std_error", "lower", "upper", "p_value"]
PERFORMANCE_MEASURES = [
    "bias",
    "empirical_se",
    "mse",
    "model_se",
    "relative_se_error",
    "ci_coverage",
    "bias_eliminated_coverage",
    "ci_width",
    "rejection_rate",
]

# A factor gets a column in each table, so these are not valid factor names.
RESERVED_COLUMNS = {
    *KEY_COLUMNS,
    *METRICS,
    *FIT_METADATA_COLUMNS,
    *ESTIMATE_COLUMNS,
    "has_interval",
    "bin",
    "x",
    "dataset",
    "estimand",
    "metric_error",
}


def format_estimand_column(estimand: str, quantity: str) -> str:
    """Return the column of a score file that holds "truth" or one of COEFFICIENT_COLUMNS."""
    return f"estimand:{quantity}:{estimand}"


def select_metric_columns(columns: Iterable[str], metrics: Collection[str]) -> list[str]:
    """Return the `columns` that hold a study's `metrics`: each is NAME, or NAME.KEY for a dict."""
    return [column for column in columns if column.partition(".")[0] in metrics]
