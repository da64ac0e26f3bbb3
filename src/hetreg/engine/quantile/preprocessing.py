"""Exact composite linear quantile regression, with the preprocessing of Portnoy and Koenker (1997).

Far from a fitted quantile, only the sign of a residual matters. A pilot fit to a subsample
identifies the rows far above and far below each level, which are aggregated into two
pseudo-observations. This is a relaxation, so its solution is exact if every assumed sign holds.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from hetreg.engine.quantile.aggregation import aggregate_rows, find_sign_violations
from hetreg.engine.quantile.interior_point import Terms, solve_interior_point
from hetreg.utils.typing import Float64Array

EXACT_TOLERANCE = 1e-10
PILOT_TOLERANCE = 1e-2
MAX_PILOT_LEVELS = 3
MIN_TERMS_TO_AGGREGATE = 1200  # below this, aggregation costs more than it saves


class QuantileProblem(NamedTuple):
    """Minimize Σₖ level_weightsₖ Σᵢ sample_weightᵢ ρ_τₖ(yᵢ − bₖ − zᵢ′β) + ½ ridge |β|².

    y and the columns of Z are centered, with scales near 1. `taus` is in ascending order.
    """

    Z: Float64Array
    y: Float64Array
    sample_weight: Float64Array
    taus: Float64Array
    level_weights: Float64Array
    ridge: float


class QuantileSolution(NamedTuple):
    intercepts: Float64Array
    slopes: Float64Array
    converged: bool


def minimize_check_loss(
    problem: QuantileProblem, tolerance: float = EXACT_TOLERANCE
) -> QuantileSolution:
    """Solve `problem` to a relative duality gap of `tolerance`."""
    (n_rows, n_columns), n_levels = problem.Z.shape, len(problem.taus)
    n_pilot_levels = min(n_levels, MAX_PILOT_LEVELS)
    # This size balances the cost of the pilot fit against that of the reduced problem.
    n_sampled = (2 * n_rows * n_levels / n_pilot_levels) ** (2 / 3) * (n_columns + 1) ** (1 / 3)
    n_sampled = min(n_sampled, n_rows)
    # The variance of the pilot slopes around the exact ones. Merging levels adds about 10%.
    variance = (1.1 if n_pilot_levels < n_levels else 1) / n_sampled - 1 / n_rows
    if (
        n_rows * n_levels < MIN_TERMS_TO_AGGREGATE
        or n_sampled * n_pilot_levels > 0.4 * n_rows * n_levels
    ):
        return _minimize_directly(problem, tolerance)

    row_norms = np.sqrt(1 + np.einsum("ij,ij->i", problem.Z, problem.Z))
    sample = _subsample_rows(problem, row_norms, n_sampled) if n_sampled < n_rows else problem
    taus, level_weights = merge_levels(problem.taus, problem.level_weights)
    pilot = sample._replace(taus=taus, level_weights=level_weights)
    slopes = _minimize_directly(pilot, PILOT_TOLERANCE).slopes
    # The band spans 2.3 to 3.3 standard errors on each side, growing with the number of terms.
    variance *= problem.taus @ (1 - problem.taus) / n_levels
    rank_errors = 0.85 * np.sqrt(variance * np.log(n_rows * n_levels)) * row_norms
    return _minimize_aggregated(problem, slopes, rank_errors, tolerance)


def _minimize_aggregated(
    problem: QuantileProblem, slopes: Float64Array, rank_errors: Float64Array, tolerance: float
) -> QuantileSolution:
    """Aggregate the rows whose residual rank is more than `rank_errors` from a level, and solve."""
    # The fit interpolates one row per parameter, and a row with a large weight spans many ranks.
    min_widths = (len(slopes) + 1) / len(
        rank_errors
    ) + problem.sample_weight / problem.sample_weight.sum() / 2
    widths = min_widths + rank_errors
    ranks, intercepts = _compute_ranks(
        problem.y - problem.Z @ slopes, problem.sample_weight, problem.taus
    )
    start = QuantileSolution(intercepts, slopes, False)
    columns = np.ascontiguousarray(problem.Z.T)
    for attempt in count():
        first, last = problem.taus.searchsorted([ranks - widths, ranks + widths])
        Z, y, terms = aggregate_rows(
            columns, problem.y, problem.sample_weight, problem.level_weights, first, last
        )
        solution = _run_solver(problem._replace(Z=Z, y=y), terms, start, 0.1, tolerance)
        residuals = problem.y - problem.Z @ solution.slopes
        is_violated = find_sign_violations(residuals, solution.intercepts, first, last)
        if not is_violated.any():
            break
        if np.count_nonzero(is_violated) > 0.2 * np.count_nonzero(first < last):
            widths *= 2  # the band was too narrow
            continue
        if attempt == 0:  # a nearly exact solution ranks the rows better than the pilot fit
            ranks = _compute_ranks(residuals, problem.sample_weight, problem.taus)[0]
            start, widths = solution, min_widths + rank_errors / 4
        widths[is_violated] = 1
    return solution


def _minimize_directly(problem: QuantileProblem, tolerance: float) -> QuantileSolution:
    """Solve the full problem, with one term for each pair of a row and a level."""
    n_levels = len(problem.taus)
    rows, levels = np.divmod(np.arange(len(problem.y) * n_levels), n_levels)
    terms = Terms(rows, levels, (problem.sample_weight[:, None] * problem.level_weights).ravel())
    logistic_quantiles = np.log(problem.taus / (1 - problem.taus)) / 2
    start = QuantileSolution(logistic_quantiles, np.zeros(problem.Z.shape[1]), False)
    return _run_solver(problem, terms, start, 0.5, tolerance)


def warm_up() -> None:
    """Compile the solver, or load it from the cache."""
    y, half = np.linspace(-1, 1, 2000), np.array([0.5])
    minimize_check_loss(
        QuantileProblem(np.cos(99 * y)[:, None], y, np.ones(len(y)), half, half, 0.0)
    )


def _run_solver(
    problem: QuantileProblem, terms: Terms, start: QuantileSolution, margin: float, tolerance: float
) -> QuantileSolution:
    theta = np.concatenate([start.intercepts, start.slopes])
    Z = np.ascontiguousarray(problem.Z)
    converged = solve_interior_point(
        Z, problem.y, terms, problem.taus, problem.ridge, theta, margin, tolerance
    )
    n_levels = len(problem.taus)
    return QuantileSolution(theta[:n_levels], theta[n_levels:], converged)


def _subsample_rows(
    problem: QuantileProblem, row_norms: Float64Array, size: float
) -> QuantileProblem:
    """Sample rows in proportion to their influence, with inverse probability weights."""
    influence = problem.sample_weight * row_norms
    probabilities = np.minimum(influence * (size / influence.sum()), 1)
    indices = np.flatnonzero(np.random.default_rng(0).random(len(probabilities)) < probabilities)
    sample_weight = problem.sample_weight[indices] / probabilities[indices]
    return problem._replace(Z=problem.Z[indices], y=problem.y[indices], sample_weight=sample_weight)


def merge_levels(
    taus: Float64Array, level_weights: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Replace each group of adjacent levels by its weighted mean. Return the levels and weights."""
    if len(taus) <= MAX_PILOT_LEVELS:
        return taus, level_weights
    groups = (2 * np.arange(len(taus)) + 1) * MAX_PILOT_LEVELS // (2 * len(taus))
    merged_weights = np.bincount(groups, level_weights).astype(np.float64)
    return np.bincount(groups, level_weights * taus) / merged_weights, merged_weights


def _compute_ranks(
    values: Float64Array, sample_weight: Float64Array, taus: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Return the weighted midrank of each value in (0, 1), and the quantiles at `taus`."""
    order = values.argsort()
    cumulative = sample_weight[order].cumsum()
    ranks = np.empty(len(values))
    ranks[order] = cumulative
    quantiles = values[order[cumulative.searchsorted(taus * cumulative[-1])]]
    return (ranks - sample_weight / 2) / cumulative[-1], quantiles
