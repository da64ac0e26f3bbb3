"""Slope efficiency relative to OLS: Monte Carlo estimates and the asymptotic value for CQR."""

import numpy as np
import pandas as pd

from hetreg.data.distributions import get_error_distribution
from hetreg.report.results import ScenarioFilter, StudyResults

DEFAULT_N_QUANTILES = 19  # the default of CQR


def get_efficiencies(
    study: StudyResults, method: str | None, where: ScenarioFilter | None = None
) -> pd.DataFrame:
    """Return the `mean`, `se` and `n` of the efficiency of `method`, indexed by scenario.

    Column `theory` is the asymptotic efficiency of equally weighted CQR.
    """
    rows = study.get_metric_summary("efficiency").reset_index("method").query("method == @method")
    rows = rows.reindex(study.select_scenarios(where))
    table = pd.DataFrame({"mean": rows["estimate"], "se": rows["mcse"], "n": rows["n_ok"]})
    cqr_method = study.find_method("CQR")
    cqr_arguments = study.method_configs[cqr_method]["arguments"] if cqr_method else {}
    n_quantiles = cqr_arguments.get("n_quantiles", DEFAULT_N_QUANTILES)
    asymptotic = {
        name: get_error_distribution(name).cqr_efficiency(n_quantiles)
        for name in study.factors.get("errors", [])
    }
    return table.assign(theory=study.scenarios["errors"].map(asymptotic) if asymptotic else np.nan)


def select_largest_n(study: StudyResults) -> ScenarioFilter:
    """Return a filter for the largest sample size, where asymptotic theory is most accurate."""
    return {"n": [max(study.factors["n"], key=float)]} if "n" in study.factors else {}
