"""The ranking of methods over several scenarios. See `paired` for the layout of the scores."""

from typing import Literal

import numpy as np
import pandas as pd

from hetreg.report.paired import ALPHA, Estimate, Overlap, compute_column_means, impute_failures

EQUIVALENCE_MARGIN = 0.05
Status = Literal["best", "equivalent", "undecided", "worse"]


def rank_methods(losses: pd.DataFrame, overlap: Overlap = 0.0) -> pd.DataFrame:
    """Rank the methods that ran in every scenario by their mean log score, failed fits included.

    `log_ratio` is the `Estimate` of the mean paired difference from the best method. `status` is
    "worse", and `is_significantly_worse` true, if a one-sided test at level ALPHA / (n_methods − 1)
    rejects equality. It is "equivalent" if that test bounds the ratio by 1 + EQUIVALENCE_MARGIN,
    and else "undecided".
    """
    losses = losses[np.isfinite(losses).any(axis=1)]
    losses = losses.loc[:, losses.notna().groupby(level="scenario").any().all()]
    if losses.empty:
        columns = ["log_ratio", "failure_rate", "status", "is_significantly_worse"]
        return pd.DataFrame(columns=columns).astype({"is_significantly_worse": bool})
    failure_rates = _average_scenarios(np.isinf(losses).astype(float).where(losses.notna()))
    best, log_scores = _select_best(impute_failures(losses))
    means = compute_column_means(log_scores.sub(log_scores[best], axis=0), overlap)
    log_ratios = {method: Estimate.from_means(means.loc[method]) for method in losses}
    alpha = compute_ranking_alpha(len(log_ratios))

    def get_status(method: str) -> Status:
        if method == best:
            return "best"
        lower, upper = log_ratios[method].compute_confidence_interval(alpha)
        if lower > 0:
            return "worse"
        return "equivalent" if upper < np.log1p(EQUIVALENCE_MARGIN) else "undecided"

    order = sorted(losses, key=lambda name: (name != best, log_ratios[name].value))
    ranking = pd.DataFrame({"log_ratio": log_ratios, "failure_rate": failure_rates}).loc[order]
    ranking["status"] = list(map(get_status, order))
    return ranking.assign(is_significantly_worse=ranking["status"] == "worse")


def compute_ranking_alpha(n_methods: int) -> float:
    """Return the two-sided alpha whose lower limit gives the one-sided test of `rank_methods`."""
    return 2 * ALPHA / max(n_methods - 1, 1)


def _select_best(scores: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """Return the method that no other outscores, and the replications on which that holds.

    Pairs with different replications can form a cycle. The replications that all methods share
    cannot, and are used in that case.
    """
    margins = pd.Series(
        {name: _average_scenarios(scores.sub(scores[name], axis=0)).min() for name in scores}
    )
    is_shared = scores.notna().all(axis=1)
    if margins.max() < 0 and is_shared.any() and not is_shared.all():
        return _select_best(scores[is_shared])
    return margins.idxmax(), scores


def _average_scenarios(values: pd.DataFrame) -> pd.Series:
    return values.groupby(level="scenario").mean().mean()
