"""Tests of held-out residuals for heteroscedasticity, heavy tails and skewness."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from hetreg.report.paired import ALPHA
from hetreg.utils.typing import Float64Array

MIN_SAMPLES = 30
MAX_TEST_SAMPLES = 20_000  # callers subsample larger datasets to bound the run time
MIN_GROUP_SIZE = 8
N_BOOTSTRAP_RESAMPLES = 200
MAX_STANDARDIZATION_PASSES = 3
# Smaller effects barely change an interval, even if they are statistically significant.
MIN_SCALE_RATIO, MIN_EXCESS_KURTOSIS, MIN_SKEWNESS = 1.3, 1.0, 0.15


@dataclass(frozen=True)
class ResidualDiagnostics:
    """Effect sizes and p-values of the three tests.

    `scale_covariate` is the covariate with the strongest evidence of heteroscedasticity, and
    `scale_ratio` is the largest mean absolute residual among its groups divided by the smallest.
    Kurtosis and skewness are those of `standardized_residuals`, which are divided by a local
    scale estimate because heteroscedastic normal noise would otherwise appear heavy-tailed.
    """

    scale_covariate: str
    scale_ratio: float
    heteroscedasticity_p_value: float
    excess_kurtosis: float
    kurtosis_p_value: float
    skewness: float
    skewness_p_value: float
    standardized_residuals: Float64Array

    @property
    def is_heteroscedastic(self) -> bool:
        return self.heteroscedasticity_p_value < ALPHA and self.scale_ratio >= MIN_SCALE_RATIO

    @property
    def is_heavy_tailed(self) -> bool:
        return self.kurtosis_p_value < ALPHA and self.excess_kurtosis >= MIN_EXCESS_KURTOSIS

    @property
    def is_skewed(self) -> bool:
        return self.skewness_p_value < ALPHA and abs(self.skewness) >= MIN_SKEWNESS


def diagnose_residuals(
    residuals: Float64Array, covariates: pd.DataFrame
) -> ResidualDiagnostics | None:
    """Test `residuals`, checking each column of `covariates` for heteroscedasticity.

    Return None if there are fewer than `MIN_SAMPLES` residuals or their interdecile range is 0.
    """
    residuals = residuals - np.median(residuals)
    if len(residuals) < MIN_SAMPLES or np.ptp(np.quantile(residuals, [0.1, 0.9])) == 0:
        return None
    scale_covariate, scale_ratio, p_value = _find_scale_covariate(residuals, covariates)
    standardized = _standardize_locally(residuals, covariates) if p_value < ALPHA else residuals
    # For normal noise, σ = E|ε|·√(π/2).
    standardized = standardized / (np.abs(standardized).mean() * np.sqrt(np.pi / 2))
    rng = np.random.default_rng(0)
    resamples = rng.choice(standardized, (N_BOOTSTRAP_RESAMPLES, len(residuals)))
    skewness = float(_compute_quantile_skewness(standardized))
    skewness_se = np.nanstd(_compute_quantile_skewness(resamples))
    return ResidualDiagnostics(
        scale_covariate,
        scale_ratio,
        heteroscedasticity_p_value=p_value,
        excess_kurtosis=stats.kurtosis(standardized),
        kurtosis_p_value=stats.kurtosistest(standardized, alternative="greater").pvalue,
        skewness=skewness,
        skewness_p_value=2 * stats.norm.sf(abs(skewness) / skewness_se) if skewness_se else 1.0,
        standardized_residuals=standardized,
    )


def _find_scale_covariate(
    residuals: Float64Array, covariates: pd.DataFrame
) -> tuple[str, float, float]:
    """Run a Kruskal–Wallis test of the absolute residuals for each covariate.

    Return the name, scale ratio and Bonferroni-adjusted p-value of the most significant one.
    """
    absolute_residuals = pd.Series(np.abs(residuals), covariates.index)
    tests = []
    for name, covariate in covariates.items():
        groups = [
            group
            for _, group in absolute_residuals.groupby(_assign_groups(covariate))
            if len(group) >= MIN_GROUP_SIZE
        ]
        if len(groups) > 1 and pd.concat(groups).nunique() > 1:
            means = [group.mean() for group in groups]
            ratio = max(means) / min(means) if min(means) else np.inf
            # The ratio is negated so that the largest one breaks a tie between p-values.
            tests.append((stats.kruskal(*groups).pvalue, -ratio, str(name)))
    p_value, negated_ratio, name = min(tests, default=(1.0, -1.0, ""))
    return name, -negated_ratio, min(p_value * max(len(tests), 1), 1.0)


def _standardize_locally(residuals: Float64Array, covariates: pd.DataFrame) -> Float64Array:
    """Repeatedly divide by the local mean absolute residual along a significant covariate."""
    for _ in range(MAX_STANDARDIZATION_PASSES):
        name, _, p_value = _find_scale_covariate(residuals, covariates)
        if p_value >= ALPHA:
            break
        covariate = covariates[name].reset_index(drop=True)
        absolute_residuals = pd.Series(np.abs(residuals))
        if _is_continuous(covariate):
            window_size = max(2 * int(np.sqrt(len(residuals))), 15)
            ordered = absolute_residuals[covariate.sort_values(kind="stable").index]
            scale = ordered.rolling(window_size, center=True, min_periods=1).mean().sort_index()
        else:
            scale = absolute_residuals.groupby(_assign_groups(covariate)).transform("mean")
        residuals = residuals / scale.where(scale > 0, 1).to_numpy()
    return residuals


def _assign_groups(covariate: pd.Series) -> np.ndarray:
    """Group by quartile if continuous, otherwise by category. Missing values form one group."""
    if _is_continuous(covariate):
        return np.ceil(4 * covariate.rank(pct=True)).fillna(0).to_numpy()
    return pd.factorize(covariate)[0]


def _is_continuous(covariate: pd.Series) -> bool:
    return covariate.dtype.kind in "iufM" and covariate.nunique() > 4


def _compute_quantile_skewness(values: Float64Array) -> Float64Array:
    """Return Kelly's skewness (q90 + q10 − 2·q50) / (q90 − q10) along the last axis."""
    lower, median, upper = np.quantile(values, [0.1, 0.5, 0.9], axis=-1)
    with np.errstate(invalid="ignore"):
        return (upper + lower - 2 * median) / (upper - lower)
