"""Select thresholds at which the location is discontinuous, including within interactions.

A network fits a discontinuity that affects few samples as a steep slope, which change point
detection on its residuals misses. A rule ensemble is therefore fitted as an alternative, and its
thresholds are used if its penalized deviance is lower than that of the network.
"""

from dataclasses import replace

import numpy as np

from hetreg.models.hetcqrnn.change_points import MAX_SCAN_SAMPLES, detect_change_points
from hetreg.models.hetcqrnn.config import TUNING, compute_chi2_threshold
from hetreg.models.hetcqrnn.rules import RuleEnsemble
from hetreg.models.hetcqrnn.transforms import Ramp
from hetreg.models.validation import TrainingData
from hetreg.stats.robust import WINSORIZATION_LIMIT, estimate_robust_scale
from hetreg.utils.typing import Float64Array

MAX_RULE_SEARCH_SAMPLES = 1000


def select_split_thresholds(
    data: TrainingData, location: Float64Array, scale: Float64Array
) -> tuple[Ramp, ...]:
    """Return a ramp for each discontinuity, given the out-of-fold `location` and pilot `scale`."""
    residuals = (data.y - location) / scale
    change_points = detect_change_points(data, residuals)
    # With `groups`, group effects would produce spurious rules.
    if data.groups is not None or len(data) < TUNING.min_samples:
        return change_points
    limit = WINSORIZATION_LIMIT * estimate_robust_scale(residuals)
    y_winsorized = location + residuals.clip(-limit, limit) * scale
    weights = 1 / scale  # without sample_weight: a few large weights would produce spurious rules
    search_rows, refit_rows = slice(MAX_RULE_SEARCH_SAMPLES), slice(MAX_SCAN_SAMPLES)
    ensemble = RuleEnsemble(data.X[search_rows], y_winsorized[search_rows], weights[search_rows])
    if not _fit_and_compare_rules(ensemble, change_points, location[search_rows]):
        return change_points
    ensemble = replace(
        ensemble,
        X=data.X[refit_rows],
        y=y_winsorized[refit_rows],
        sample_weight=weights[refit_rows],
    )
    ramps = ensemble.optimize_thresholds()
    ramps = [ramp for ramp in ramps if len(np.unique(ensemble.X[:, ramp.column])) > 2]
    rule_residuals = (ensemble.residuals + (data.y - y_winsorized)[refit_rows]) / scale[refit_rows]
    return (*ramps, *detect_change_points(data, rule_residuals))


def _fit_and_compare_rules(
    ensemble: RuleEnsemble, change_points: tuple[Ramp, ...], location: Float64Array
) -> bool:
    """Extend `ensemble` in place by forward selection, starting from `change_points`.

    Returns whether it has thresholds and a lower penalized deviance than `location`.
    """
    complexity_penalty = 2 * np.log(ensemble.X.size)  # the expected maximum gain under the null

    def compute_improvement(baseline: RuleEnsemble) -> float:
        penalty = compute_chi2_threshold(ensemble.X.size) * len(ensemble.thresholds)
        return baseline.deviance - ensemble.deviance - penalty

    for change_point in change_points:
        if np.ptp(ensemble.X[:, change_point.column]):
            ensemble.split_rule((), change_point)
    ensemble.optimize_thresholds()
    y, sample_weight = ensemble.y, ensemble.sample_weight
    baseline = RuleEnsemble(location[:, None], y, sample_weight, linear_features=[0])
    for n_remaining_steps in range(TUNING.max_terms, 0, -1):
        split = ensemble.find_best_split(complexity_penalty)
        linear_gain, column = ensemble.find_best_linear_term()
        gain = max(split.gain, linear_gain)
        if gain < 0:
            break
        if compute_improvement(baseline) + n_remaining_steps * gain < 0:  # gains rarely increase
            return False
        if linear_gain > split.gain:
            ensemble.linear_features.append(column)
        else:
            ensemble.split_rule(split.rule, split.threshold)
        ensemble.optimize_thresholds()
    # Add the linear terms to the baseline, so that any improvement is due to the thresholds.
    columns = sorted({*ensemble.linear_features, *(ramp.column for ramp in ensemble.thresholds)})
    inputs = np.column_stack([location, ensemble.X[:, columns]])
    augmented_baseline = RuleEnsemble(
        inputs, y, sample_weight, linear_features=list(range(inputs.shape[1]))
    )
    return bool(ensemble.thresholds) and compute_improvement(augmented_baseline) > 0
