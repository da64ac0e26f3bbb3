"""Performance measures of an estimator in a simulation, with their Monte Carlo standard errors.

The formulas are those of Morris, White and Crowther (2019), Statistics in Medicine 38, 2074-2102.
They are applied to estimate - truth, so the truth may differ between replications.
"""

from typing import NamedTuple

import numpy as np

from hetreg.utils.typing import Float64Array


class Measure(NamedTuple):
    estimate: float
    mcse: float
    n_ok: int


MISSING = Measure(np.nan, np.nan, 0)


def compute_performance(
    truth: Float64Array,
    estimate: Float64Array,
    std_error: Float64Array,
    lower: Float64Array,
    upper: Float64Array,
    p_value: Float64Array,
    confidence_level: float,
) -> dict[str, Measure]:
    """Return each measure over the replications that have its inputs. A missing input is NaN."""
    errors = estimate - truth
    bias = _estimate_mean(errors)
    has_interval = ~(np.isnan(lower) | np.isnan(upper))

    def indicate_coverage(values: Float64Array | float) -> Float64Array:
        return np.where(has_interval, (lower <= values) & (values <= upper), np.nan)

    is_rejected = np.where(
        np.isnan(p_value), 1 - indicate_coverage(0), p_value + confidence_level <= 1
    )
    model_se = _estimate_model_se(std_error)
    paired_se = _estimate_empirical_se(errors[~np.isnan(std_error)])
    return {
        "bias": bias,
        "empirical_se": _estimate_empirical_se(errors),
        "mse": _estimate_mean(errors**2),
        "model_se": model_se,
        "relative_se_error": _estimate_relative_error(model_se, paired_se),
        "ci_coverage": _estimate_proportion(indicate_coverage(truth)),
        "bias_eliminated_coverage": _estimate_proportion(indicate_coverage(truth + bias.estimate)),
        "ci_width": _estimate_mean(upper - lower),
        "rejection_rate": _estimate_proportion(is_rejected),
    }


def _estimate_mean(values: Float64Array, ddof: int = 1) -> Measure:
    values = values[~np.isnan(values)]
    n = len(values)
    if n == 0:
        return MISSING
    with np.errstate(invalid="ignore", over="ignore"):  # an interval may be unbounded
        return Measure(values.mean(), values.std(ddof=ddof) / np.sqrt(n) if n > 1 else np.nan, n)


def _estimate_proportion(indicators: Float64Array) -> Measure:
    """The standard error is sqrt(p (1 - p) / n)."""
    return _estimate_mean(indicators, ddof=0)


def _estimate_empirical_se(errors: Float64Array) -> Measure:
    """The standard error, sd / sqrt(2 (n - 1)), assumes that the errors are normal."""
    errors = errors[~np.isnan(errors)]
    n = len(errors)
    if n < 2:
        return MISSING
    deviation = errors.std(ddof=1)
    return Measure(deviation, deviation / np.sqrt(2 * (n - 1)), n)


def _estimate_model_se(std_error: Float64Array) -> Measure:
    """Return the root of the mean variance, with a delta-method error."""
    variance = _estimate_mean(std_error**2)
    root = np.sqrt(variance.estimate)
    return Measure(root, variance.mcse / (2 * root) if root else 0.0, variance.n_ok)


def _estimate_relative_error(model_se: Measure, empirical_se: Measure) -> Measure:
    """Return model_se / empirical_se - 1, with a delta-method error for independent terms."""
    if not empirical_se.estimate > 0:
        return MISSING
    ratio = model_se.estimate / empirical_se.estimate
    mcse = np.hypot(model_se.mcse, ratio * empirical_se.mcse) / empirical_se.estimate
    return Measure(ratio - 1, mcse, empirical_se.n_ok)
