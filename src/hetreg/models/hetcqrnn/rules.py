"""A weighted least-squares rule ensemble: linear terms plus indicators of axis-aligned regions."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from hetreg.models.hetcqrnn.config import compute_chi2_threshold
from hetreg.models.hetcqrnn.transforms import Ramp
from hetreg.stats.scaler import Scaler
from hetreg.utils.typing import Float64Array, Int64Array

# A conjunction of conditions (threshold index, whether the feature is above the threshold)
Rule = tuple[tuple[int, bool], ...]


class RuleSplit(NamedTuple):
    """A candidate split of `rule`. `gain` is the deviance reduction minus the penalty."""

    gain: float
    rule: Rule
    threshold: Ramp


@dataclass
class RuleEnsemble:
    """Fitted on construction. The empty rule is the intercept."""

    X: Float64Array
    y: Float64Array
    sample_weight: Float64Array
    linear_features: list[int] = field(default_factory=list)
    thresholds: list[Ramp] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=lambda: [()])

    def __post_init__(self) -> None:
        self.fit()

    def fit(self) -> None:
        """Update the `coefficients` of the rules, the `residuals` and their `variance`."""
        indicators = self._evaluate_rules(self._evaluate_thresholds())
        design = np.vstack([indicators, self._standardized_features[self.linear_features]])
        weighted = design * self.sample_weight
        solution = np.linalg.lstsq(weighted @ design.T, weighted @ self.y, rcond=1e-10)[0]
        self.coefficients, self.residuals = solution[: len(self.rules)], self.y - solution @ design
        self.variance = max(self.sample_weight @ self.residuals**2 / len(self.y), 1e-12)

    @property
    def deviance(self) -> float:
        return len(self.y) * np.log(self.variance)

    def find_best_linear_term(self) -> tuple[float, int]:
        """Return the penalized deviance reduction of the best new linear term, and its column."""
        gradients = self._standardized_features @ (self.sample_weight * self.residuals)
        gains = gradients**2 / (self.sample_weight.sum() * self.variance)
        return gains.max() - compute_chi2_threshold(len(gains)), int(gains.argmax())

    def find_best_split(self, complexity_penalty: float) -> RuleSplit:
        """Return the best split of any rule. Reusing a threshold halves `complexity_penalty`."""
        order, values = self._sorted_features
        conditions = self._evaluate_thresholds()
        penalties = np.where(np.diff(values) > 0, complexity_penalty, np.inf)
        for threshold, is_above in zip(self.thresholds, conditions, strict=True):
            penalties[threshold.column, np.count_nonzero(~is_above) - 1] /= 2
        splits = []
        for rule, indicator in zip(self.rules, self._evaluate_rules(conditions), strict=True):
            if indicator.any():
                weights = self.sample_weight * indicator
                left_weight = weights[order].cumsum(axis=1)[:, :-1]
                gradients = (weights * self.residuals)[order].cumsum(axis=1)[:, :-1]
                hessians = left_weight * (1 - left_weight / weights.sum())
                hessians += self.sample_weight.mean()
                gains = gradients**2 / (hessians * self.variance) - penalties
                column, index = divmod(int(gains.argmax()), gains.shape[1])
                threshold = Ramp(column, *values[column, index : index + 2].tolist())
                splits.append(RuleSplit(gains[column, index], rule, threshold))
        return max(splits)

    def split_rule(self, rule: Rule, threshold: Ramp) -> None:
        """Add the two child rules of `rule` at `threshold`, without refitting."""
        if threshold not in self.thresholds:
            self.thresholds.append(threshold)
        index = self.thresholds.index(threshold)
        self.rules += [(*rule, (index, is_above)) for is_above in (False, True)]

    def optimize_thresholds(self) -> list[Ramp]:
        """Move each threshold in turn to its least-squares position, and refit.

        Returns one ramp per threshold, which spans a credible interval for its position.
        """
        self.fit()
        ramps, conditions = [], self._evaluate_thresholds()
        for index, threshold in enumerate(self.thresholds):
            prediction_below, prediction_above = (
                self.coefficients
                @ self._evaluate_rules([*conditions[:index], is_above, *conditions[index + 1 :]])
                for is_above in (np.False_, np.True_)
            )
            effect = prediction_above - prediction_below
            residuals_below = self.residuals + conditions[index] * effect
            order, values = (array[threshold.column] for array in self._sorted_features)
            loss_changes = self.sample_weight * effect * (2 * residuals_below - effect)
            losses = loss_changes[order].cumsum()[:-1]
            deviances = np.where(np.diff(values) > 0, losses / self.variance, np.inf)
            best = deviances.argmin()
            self.thresholds[index] = Ramp(threshold.column, *values[best : best + 2].tolist())
            conditions[index] = self._is_above(self.thresholds[index])
            self.residuals = residuals_below - conditions[index] * effect
            posterior = np.exp((deviances[best] - deviances) / 2) * np.diff(values)
            posterior_cdf = np.append(0, posterior.cumsum()) / posterior.sum()
            levels = ndtr([-1, 1])  # one standard deviation of the position
            ramps.append(Ramp(threshold.column, *np.interp(levels, posterior_cdf, values).tolist()))
        self.fit()
        return ramps

    def _is_above(self, threshold: Ramp) -> np.ndarray:
        return self.X[:, threshold.column] > threshold.start

    def _evaluate_thresholds(self) -> list:
        return [self._is_above(threshold) for threshold in self.thresholds]

    def _evaluate_rules(self, conditions: list) -> np.ndarray:
        """Return indicators of shape (n_rules, n_samples), given one mask per threshold."""
        indicators = np.ones((len(self.rules), len(self.y)), bool)
        for indicator, rule in zip(indicators, self.rules, strict=True):
            for index, is_above in rule:
                indicator &= conditions[index] == is_above
        return indicators

    @cached_property
    def _sorted_features(self) -> tuple[Int64Array, Float64Array]:
        """The sort order and the sorted values, each of shape (n_features, n_samples)."""
        order = self.X.T.argsort(axis=1)
        return order, np.take_along_axis(self.X.T, order, axis=1)

    @cached_property
    def _standardized_features(self) -> Float64Array:
        return Scaler.fit_standard(self.X, self.sample_weight).transform(self.X).T
