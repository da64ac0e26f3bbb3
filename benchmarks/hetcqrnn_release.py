"""HetCQRNN against its release 0.1.0.

The cases, seeds and errors are those of the `hetcqrnn` suite. The errors of 0.1.0 are read from
`results/hetcqrnn_0.1.0.csv`. Each note gives the ratio of the current error to the other one, so
lower is better. On the reference data sets, early-stopped LightGBM with a scale model runs too.
"""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

from benchmarks.interval_score import datasets
from benchmarks.interval_score.evaluation import (
    CASE_GROUPS,
    LEVEL,
    compute_coverage,
    compute_error,
    generate_samples,
)
from benchmarks.interval_score.peers import fit_predict_lightgbm_scaled
from benchmarks.tools.measure import Measurement
from benchmarks.tools.problems import ProblemSizes
from benchmarks.tools.reporting import ResultRow, format_status
from hetreg import HetCQRNN
from hetreg.engine import warm_up

RELEASE_ERRORS = Path(__file__).parent / "results" / "hetcqrnn_0.1.0.csv"


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    warm_up()
    release_errors = pd.read_csv(RELEASE_ERRORS, index_col="case")["error"]
    for group, cases in CASE_GROUPS.items():
        results = {}
        for case in cases:
            result = results[case] = evaluate_case(case)
            result["ratio"] = result["error"] / release_errors[case]
            notes = [f"coverage {result['coverage']:.3f}", f"{result['ratio']:.3f} release 0.1.0"]
            if "peer_error" in result:
                notes.append(f"{result['error'] / result['peer_error']:.3f} lightgbm_scaled")
            measurement = Measurement("HetCQRNN", result["seconds"], error=result["error"])
            yield ResultRow(case, measurement, notes)
        yield summarize_group(group, pd.DataFrame(results).T)


def summarize_group(group: str, results: pd.DataFrame) -> ResultRow:
    ratio, coverage = geometric_mean(results["ratio"]), results["coverage"]
    notes = [
        f"geometric mean {ratio:.3f} (1, {format_status(ratio <= 1)})",
        f"worst {results['ratio'].idxmax()} {results['ratio'].max():.3f}",
        f"coverage {coverage.mean():.3f}, at least {coverage.min():.3f}",
    ]
    if "peer_error" in results:
        error_ratio = geometric_mean(results["error"] / results["peer_error"])
        time_ratio = geometric_mean(results["seconds"] / results["peer_seconds"])
        notes.append(f"lightgbm_scaled: error {error_ratio:.3f}, time {time_ratio:.2f}")
    measurement = Measurement("HetCQRNN", geometric_mean(results["seconds"]))
    return ResultRow(f"**{group}**", measurement, notes)


def evaluate_case(case: str) -> pd.Series:
    """Return the mean time, error and coverage over the replications of `case`."""
    warnings.simplefilter("ignore")
    records = []
    for seed, (X, X_test, y, ground_truth) in enumerate(generate_samples(case)):
        start = time.process_time()
        intervals = HetCQRNN(random_state=seed).fit(X, y).predict_interval(X_test, LEVEL)
        record = {
            "seconds": time.process_time() - start,
            "error": compute_error(intervals, ground_truth),
            "coverage": compute_coverage(intervals, ground_truth).mean(),
        }
        if case in datasets.REFERENCE:
            start = time.process_time()
            intervals = fit_predict_lightgbm_scaled(X, y, X_test)
            record["peer_seconds"] = time.process_time() - start
            record["peer_error"] = compute_error(intervals, ground_truth)
        records.append(record)
    return pd.DataFrame(records).mean()
