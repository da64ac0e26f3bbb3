"""Repeated-measures ANOVA with the method as within-subject factor.

A subject is one simulated dataset, to which every method is fitted. The design's factors are
between-subject factors. Sums of squares are of type III, computed from the cell means, so they
remain valid when failed fits make the design unbalanced.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from scipy.special import fdtrc

from hetreg.utils.typing import Float64Array

WITHIN_FACTOR = "method"


class NotEstimableError(ValueError):
    """The design has an empty cell, no residual degrees of freedom, or no effect to test."""


def compute_repeated_measures_anova(scores: pd.DataFrame, between: Sequence[str]) -> pd.DataFrame:
    """Test all main effects and interactions, and return one row per effect.

    `scores` has one row per subject and one column per method, and `between` names levels of its
    index. Subjects with a missing score are dropped.

    Column `p` includes the Greenhouse–Geisser correction `epsilon`. `partial_eta2` is
    SS_effect / (SS_effect + SS_error) with the error of the effect's stratum, and
    `generalised_eta2` uses the errors of both strata (Bakeman 2005).
    """
    scores = scores.dropna()
    cell_indices, level_counts = _assign_cells(scores.index, between)
    cells = scores.groupby(cell_indices)
    df_error = len(scores) - cells.ngroups
    if cells.ngroups < np.prod(level_counts) or df_error < 1:
        raise NotEstimableError(
            "every cell of the design must have a complete replication, and some cell two; got "
            f"{len(scores)} in {cells.ngroups} of {int(np.prod(level_counts))} cells"
        )

    cell_means, cell_sizes = cells.mean().to_numpy(), cells.size().to_numpy()
    residuals = (scores - cells.transform("mean")).to_numpy()
    # The first column averages the methods, and the other columns contrast them.
    method_basis = helmert(scores.shape[1], full=True).T
    strata = {False: method_basis[:, :1], True: method_basis[:, 1:]}
    ss_total_error = float((residuals**2).sum())

    effects = []
    for is_within, basis in strata.items():
        dimension = basis.shape[1]
        scatter_matrix = basis.T @ residuals.T @ residuals @ basis
        ss_error = np.trace(scatter_matrix)
        if ss_error <= 1e-24 * (scores.to_numpy() ** 2).sum():
            continue  # a single method, or scores that are equal up to rounding error
        epsilon = ss_error**2 / (dimension * (scatter_matrix**2).sum())
        for factors, contrast in _generate_contrasts(between, level_counts):
            if not (is_within or factors):
                continue  # the intercept
            estimate = contrast @ cell_means @ basis
            covariance = contrast / cell_sizes @ contrast.T
            ss_effect = (estimate * np.linalg.solve(covariance, estimate)).sum()
            df1, df2 = len(contrast) * dimension, df_error * dimension
            f_statistic = (ss_effect / df1) / (ss_error / df2)
            effects.append(
                {
                    "effect": " × ".join([WITHIN_FACTOR] * is_within + factors),
                    "order": is_within + len(factors),
                    "within": is_within,
                    "df1": df1,
                    "df2": df2,
                    "F": f_statistic,
                    "epsilon": epsilon,
                    "p": fdtrc(epsilon * df1, epsilon * df2, f_statistic),
                    "partial_eta2": ss_effect / (ss_effect + ss_error),
                    "generalised_eta2": ss_effect / (ss_effect + ss_total_error),
                }
            )
    if not effects:
        raise NotEstimableError(
            "the scores must vary, and there must be a factor or a second method; got "
            f"factors {list(between)} and methods {list(scores.columns)}"
        )
    return pd.DataFrame(effects)


def _assign_cells(subjects: pd.Index, between: Sequence[str]) -> tuple[np.ndarray, list[int]]:
    """Return the flat cell index of each subject, and the number of levels of each factor."""
    level_codes = [pd.factorize(subjects.get_level_values(name))[0] for name in between]
    level_counts = [len(np.unique(codes)) for codes in level_codes]
    if subjects.empty or not level_codes:
        return np.zeros(len(subjects)), level_counts
    return np.asarray(np.ravel_multi_index(level_codes, level_counts)), level_counts


def _generate_contrasts(
    factors: Sequence[str], level_counts: list[int]
) -> Iterator[tuple[list[str], Float64Array]]:
    """Yield every subset of the varying factors, with its contrast matrix for the cell means."""
    varying_axes = [axis for axis, level_count in enumerate(level_counts) if level_count > 1]
    for order in range(len(varying_axes) + 1):
        for axes in combinations(varying_axes, order):
            matrices = [
                helmert(level_count) if axis in axes else np.ones((1, level_count))
                for axis, level_count in enumerate(level_counts)
            ]
            contrast = reduce(lambda right, left: np.kron(left, right), matrices[::-1], np.eye(1))
            yield [factors[axis] for axis in axes], contrast
