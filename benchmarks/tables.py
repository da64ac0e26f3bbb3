"""HetCQRNN and the strongest peers on small, raw and large tables.

Every method gets the same data frame, with its text, dates and missing values, and predicts the
19 quantiles from 5% to 95%. The peers are early-stopped LightGBM with a scale model, quantile extra
trees, RealMLP and, for one predictor, R's qgam. The error is the 90% interval score. Each note
gives HetCQRNN's interval score, CRPS and CPU time as ratios to a peer's, so lower is better. The
best peer of a table is chosen in hindsight. The nine reference tables influenced the design of
HetCQRNN, and the others did not.
"""

import logging
import os
import warnings
from collections.abc import Iterator
from itertools import islice
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.interval_score import datasets, quantile_peers
from benchmarks.tools.measure import Measurement
from benchmarks.tools.problems import ProblemSizes
from benchmarks.tools.r import has_r_package
from benchmarks.tools.reporting import ResultRow
from hetreg.engine import warm_up
from hetreg.metrics import coverage_score, mean_crps, mean_interval_score

TAUS = np.arange(1, 20) / 20
METHOD = "HetCQRNN"
METHODS = {
    METHOD: quantile_peers.predict_hetcqrnn,
    "lightgbm_scaled": quantile_peers.predict_lightgbm_scaled,
    "extra_trees": quantile_peers.predict_extra_trees,
    "realmlp": quantile_peers.predict_realmlp,
    "qgam": quantile_peers.predict_qgam,
}
# Group -> (its tables, the most rows of a table)
GROUPS = {
    "reference tables": (datasets.REFERENCE, 3000),
    "raw tables": (datasets.RAW, 3000),
    "large tables": (datasets.LARGE, 16_000),
}
MIN_TEST_ROWS, MAX_SPLITS = 500, 3  # splits are added until their test sets have this many rows


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    warm_up()
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    for group, (tables, max_rows) in GROUPS.items():
        ratios, seconds = {}, []
        for name in tables:
            X, y = datasets.read_table(name, max_rows)
            scores = score_methods(X, y)
            model_scores = scores.loc[METHOD]
            seconds.append(model_scores.seconds)
            peers = scores.drop(index=METHOD, columns="coverage")
            peers.loc["best peer"] = peers.min().drop("seconds")
            ratios[name] = model_scores[peers.columns] / peers
            measurement = Measurement(
                METHOD, model_scores.seconds, error=model_scores.interval_score
            )
            notes = [f"coverage {model_scores.coverage:.3f}", *format_ratios(ratios[name])]
            yield ResultRow("{} ({:,} × {})".format(name, *X.shape), measurement, notes)
        means = (
            pd.concat(ratios).groupby(level=1, sort=False).agg(lambda r: np.exp(np.log(r).mean()))
        )
        yield ResultRow(
            f"**{group}**", Measurement(METHOD, geometric_mean(seconds)), format_ratios(means)
        )


def score_methods(X: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
    """Return each method's mean scores and CPU time, that of child processes included."""
    records, n_splits = [], min(-(-4 * MIN_TEST_ROWS // len(y)), MAX_SPLITS)
    for X_train, X_test, y_train, y_test in islice(datasets.split_table(X, y), n_splits):
        for method, predict in METHODS.items():
            if method == "qgam" and (X.shape[1] > 1 or not has_r_package("qgam")):
                continue
            start = sum(os.times()[:4])
            quantiles = predict(X_train, y_train, X_test, TAUS)
            records.append(
                {
                    "method": method,
                    "interval_score": mean_interval_score(y_test, quantiles[:, [0, -1]], 0.9),
                    "crps": mean_crps(y_test, quantiles, TAUS),
                    "seconds": sum(os.times()[:4]) - start,
                    "coverage": coverage_score(y_test, quantiles[:, [0, -1]]),
                }
            )
    return pd.DataFrame(records).groupby("method", sort=False).mean()


def format_ratios(ratios: pd.DataFrame) -> list[str]:
    return [
        f"{peer} {', '.join(f'{ratio:.2f}' for ratio in row.dropna())}"
        for peer, row in ratios.iterrows()
    ]
