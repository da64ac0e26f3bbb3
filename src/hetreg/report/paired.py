"""Paired comparisons of methods, which use the same data within each replication.

Throughout this module, `scores` has one column per method and a (scenario, replication) index.
Lower scores are better, a fit that was not run is NaN, and a failed fit is infinite until
`impute_failures` replaces it.
`overlap` is n_test / n_train for repeated splits of one dataset and 0 for independent replications,
as a scalar or as a Series indexed by scenario.
"""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from hetreg.utils.typing import Float64Array

ALPHA = 0.05
FAILURE_PENALTY_FACTOR = 2
FAILURE_RULE = f"A failed fit counts as {FAILURE_PENALTY_FACTOR} times its scenario's worst score."
Overlap: TypeAlias = float | pd.Series


@dataclass(frozen=True)
class Estimate:
    """A point estimate, its standard error `se`, and the degrees of freedom `df` of that error."""

    value: float
    se: float
    df: float

    @classmethod
    def from_replications(cls, values: pd.Series, overlap: Overlap = 0.0) -> Self:
        """Average the scenario means of `values`, which is indexed by (scenario, replication)."""
        return cls.from_means(compute_scenario_means(values, overlap))

    @classmethod
    def from_means(cls, means: pd.DataFrame) -> Self:
        """Average independent rows with columns `mean`, `se` and `n`, with Satterthwaite's df."""
        means = means[means["mean"].notna()]
        if means.empty:
            return cls(np.nan, np.nan, np.nan)
        variances = means["se"].to_numpy() ** 2
        total_variance = variances.sum()
        df = np.inf
        if total_variance > 0:
            df = total_variance**2 / (variances**2 / (means["n"] - 1)).sum()
        return cls(means["mean"].mean(), np.sqrt(total_variance) / len(means), df)

    def to_ratio(self) -> tuple[float, float]:
        """Exponentiate a log ratio. Return the ratio and its delta-method standard error."""
        return np.exp(self.value), np.exp(self.value) * self.se

    def compute_confidence_interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        """Return the two-sided Student's t interval with confidence level 1 − `alpha`."""
        margin = stdtrit(self.df, 1 - alpha / 2) * self.se
        return self.value - margin, self.value + margin


def compute_scenario_means(values: pd.Series, overlap: Overlap = 0.0) -> pd.DataFrame:
    """Return the `mean`, `se` and replication count `n` of `values` in each scenario.

    The variance of a mean over J replications is s²·(1/J + overlap). The second term is the
    correction of Nadeau and Bengio (2003) for the correlation between splits of one dataset.
    """
    return compute_column_means(values.to_frame(), overlap).droplevel("column")


def compute_column_means(values: pd.DataFrame, overlap: Overlap = 0.0) -> pd.DataFrame:
    """Apply `compute_scenario_means` to every column. The result's index is (column, scenario)."""
    groups = values.groupby(level="scenario", sort=False)
    means, counts = groups.mean(), groups.count()
    correction = pd.Series(overlap, means.index).to_numpy()[:, np.newaxis]
    with np.errstate(divide="ignore"):
        se = np.sqrt(groups.var().to_numpy() * (1 / counts.to_numpy() + correction))
    columns = {"mean": means.to_numpy(), "se": se, "n": counts.to_numpy()}
    return pd.DataFrame(
        {name: array.ravel(order="F") for name, array in columns.items()},
        pd.MultiIndex.from_product([values.columns, means.index], names=["column", "scenario"]),
    )


def paired_differences(scores: pd.DataFrame, overlap: Overlap = 0.0) -> pd.DataFrame:
    """Run a paired t-test for every pair of methods in every scenario.

    Each test uses the replications in which neither method's score is NaN.

    Parameters
    ----------
    scores : DataFrame
        One column per method, with a MultiIndex whose levels are `scenario` and `replication`.
        A replication to ignore is NaN. In log scores, infinity marks a failed fit, which counts as
        twice the worst score of its scenario.
    overlap : float or Series, default=0.0
        Ratio n_test / n_train if the replications are repeated splits of one dataset, for the
        variance correction of Nadeau and Bengio (2003). Use 0 for independent replications.
        A Series gives one value per scenario.

    Returns
    -------
    DataFrame
        One row per scenario and pair of methods, with these columns:

        - `scenario`, `first`, `second`: the scenario and the two methods.
        - `difference`, `se`: the mean of `first` minus `second`, and its standard error.
        - `n`: the number of paired replications.
        - `p`: the two-sided p-value.
        - `p_holm`: `p` after Holm's adjustment over all rows.
        - `first_failures`, `second_failures`: how often each failed where the other did not.
        - `decided`: whether `p_holm` is below 0.05.
        - `better`: the better method if the comparison is decided, and otherwise missing.

    Examples
    --------
    >>> import pandas as pd
    >>> from hetreg.report.paired import paired_differences
    >>> index = pd.MultiIndex.from_product([["easy"], range(4)], names=["scenario", "replication"])
    >>> scores = pd.DataFrame({"a": [1.0, 2.0, 3.0, 4.0], "b": [1.9, 3.1, 3.8, 5.2]}, index)
    >>> paired_differences(scores)[["first", "second", "difference", "n", "decided"]]
      first second  difference  n  decided
    0     a      b        -1.0  4     True
    """
    first, second = np.triu_indices(scores.shape[1], k=1)
    values = impute_failures(scores).to_numpy(float)
    differences = pd.DataFrame(values[:, first] - values[:, second], scores.index)
    tests = compute_column_means(differences, overlap).reset_index()
    pair_indices = tests.pop("column").to_numpy(int)
    tests.insert(1, "first", scores.columns[first[pair_indices]])
    tests.insert(2, "second", scores.columns[second[pair_indices]])
    tests = tests.rename(columns={"mean": "difference"})
    tests["p"] = 2 * stdtr(tests["n"] - 1, -(tests["difference"] / tests["se"]).abs())
    tests["p_holm"] = adjust_holm(tests["p"].to_numpy())
    has_failed, has_score = np.isposinf(scores.to_numpy(float)), np.isfinite(scores.to_numpy(float))
    for name, own, other in [("first_failures", first, second), ("second_failures", second, first)]:
        failures = pd.DataFrame(has_failed[:, own] & has_score[:, other], scores.index)
        counts = failures.groupby(level="scenario", sort=False).sum()
        tests[name] = counts.to_numpy(int).ravel(order="F")
    tests["decided"] = tests["p_holm"] < ALPHA
    is_first_better = tests["difference"] < 0
    tests["better"] = tests["first"].where(is_first_better, tests["second"]).where(tests["decided"])
    return tests


def impute_failures(log_scores: pd.DataFrame) -> pd.DataFrame:
    """Apply FAILURE_RULE to the infinite log scores. A replication without any score becomes NaN.

    Omitting failed fits would reward a method for failing on the hardest samples, and an infinite
    loss would let one failure outweigh any number of replications.
    """
    worst_scores = log_scores.where(np.isfinite(log_scores)).max(axis=1)
    penalties = worst_scores.groupby(level="scenario").transform("max")
    penalties = penalties.where(worst_scores.notna()) + np.log(FAILURE_PENALTY_FACTOR)
    return log_scores.mask(np.isposinf(log_scores), penalties, axis=0)


def adjust_holm(p_values: Float64Array) -> Float64Array:
    """Apply Holm's step-down adjustment. NaN entries stay NaN and do not count as tests."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def summarize_pairwise_tests(scores: pd.DataFrame, overlap: Overlap = 0.0) -> pd.DataFrame:
    """Summarize `paired_differences` with one row per scenario and method that has a score.

    `is_dominated` is true if the method loses a comparison, and `is_winner` if it wins all of its
    comparisons.
    """
    significant = paired_differences(scores, overlap).query("decided")
    better_methods = significant["better"]
    first_is_better = better_methods == significant["first"]
    worse_methods = significant["second"].where(first_is_better, significant["first"])

    means = scores.groupby(level="scenario", sort=False).mean().rename_axis(columns="method")
    summary = means.stack().dropna().rename("mean").to_frame()
    win_counts = significant.groupby([significant["scenario"], better_methods]).size()
    win_counts = win_counts.reindex(summary.index, fill_value=0)
    competitor_counts = summary.groupby(level="scenario")["mean"].transform("size") - 1
    dominated_keys = list(zip(significant["scenario"], worse_methods, strict=True))
    summary["is_dominated"] = summary.index.isin(dominated_keys)
    summary["is_winner"] = (win_counts == competitor_counts) & (competitor_counts > 0)
    return summary.reset_index()


def replications_needed(
    sd: Float64Array, precision: Float64Array | float, overlap: Overlap = 0.0
) -> Float64Array:
    """Compute the number of replications that achieves a given standard error.

    Parameters
    ----------
    sd : float or array-like
        Standard deviation of a score across replications.
    precision : float or array-like
        Target standard error of the mean score, in the units of `sd`.
    overlap : float or Series, default=0.0
        Ratio n_test / n_train for repeated splits of one dataset, or 0 for independent
        replications.

    Returns
    -------
    ndarray
        The smallest J ≥ 2 with sd·√(1/J + overlap) ≤ precision, or infinity if none exists.

    Examples
    --------
    >>> from hetreg.report.paired import replications_needed
    >>> replications_needed(sd=[1.0, 2.0], precision=0.25)
    array([16., 64.])
    >>> replications_needed(sd=[1.0, 2.0], precision=0.75, overlap=0.25)
    array([ 4., inf])
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        max_inverse_count = (precision / np.asarray(sd)) ** 2 - overlap
        return np.where(
            max_inverse_count <= 0, np.inf, np.maximum(np.ceil(1 / max_inverse_count), 2)
        )
