"""The display name and the definition of each metric."""

from typing import NamedTuple

from hetreg.report.rendering.formatting import format_level


class MetricDescription(NamedTuple):
    name: str
    definition: str
    depends_on_level: bool = False
    is_loss: bool = True


METRIC_DESCRIPTIONS = {
    "rmse_true": MetricDescription(
        "RMSE against the truth",
        "Root mean squared error against the true function that the method estimates.",
    ),
    "rmse": MetricDescription("RMSE", "Root mean squared error against the observed response."),
    "mae": MetricDescription("MAE", "Mean absolute error against the observed response."),
    "train.rmse": MetricDescription("training RMSE", "RMSE on the rows that were fitted."),
    "train.mae": MetricDescription("training MAE", "MAE on the rows that were fitted."),
    "train.r2": MetricDescription(
        "training R²", "The fraction of the training variance that is explained.", is_loss=False
    ),
    "mae_excess": MetricDescription("excess MAE", "MAE minus that of the oracle prediction."),
    "crps": MetricDescription(
        "CRPS", "Continuous ranked probability score of the predictive distribution."
    ),
    "crps_excess": MetricDescription("excess CRPS", "CRPS minus that of the true distribution."),
    "slope_mse": MetricDescription("slope MSE", "Mean squared error of the estimated slopes."),
    "efficiency": MetricDescription(
        "efficiency",
        "The exact slope variance of OLS divided by the method's slope MSE.",
        is_loss=False,
    ),
    "coverage": MetricDescription(
        "coverage",
        "The probability that a new response falls in its interval.",
        depends_on_level=True,
        is_loss=False,
    ),
    "width": MetricDescription(
        "width",
        "Mean of the upper bound minus the lower bound.",
        depends_on_level=True,
        is_loss=False,
    ),
    "interval_score": MetricDescription(
        "interval score",
        "Width, plus 2 ÷ (1 − level) times the distance by which a response falls outside. "
        "Lower is better, and the true interval scores best.",
        depends_on_level=True,
    ),
    "interval_score_excess": MetricDescription(
        "excess interval score",
        "The interval score minus that of the true interval.",
        depends_on_level=True,
    ),
    "pinball": MetricDescription(
        "pinball loss",
        "Mean check loss of the two bounds. It is proportional to the interval score.",
        depends_on_level=True,
    ),
}


def format_metric_name(metric: str, level: float) -> str:
    """Return the display name of `metric`, including `level` if the metric depends on it."""
    description = METRIC_DESCRIPTIONS.get(metric, MetricDescription(metric, ""))
    if description.depends_on_level:
        return f"{description.name} at {format_level(level)}"
    return description.name
