"""Interval scores of HetCQRNN and its peers.

HetCQRNN has its default parameters, and the level is 90%. For a real data set, the error is the
mean interval score on held-out samples. For a simulation, it is the expected score minus that of
the true interval. The time covers one fit and one prediction. Each note gives the ratio of
HetCQRNN's error to each peer's, starting with the best peer.

The reference and development cases were available for tuning. No constant was tuned on the
validation cases, but their scores motivated the test for a variance-stabilizing transform, the
degrees-of-freedom correction for stacking, and the rule ensemble. The test cases had no influence
on the design, so they best estimate the performance on new data.
"""

import logging
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from statistics import geometric_mean

import pandas as pd

from benchmarks.interval_score import datasets, simulations
from benchmarks.interval_score.evaluation import (
    CASE_GROUPS,
    LEVEL,
    REFERENCE_GROUP,
    compute_coverage,
    compute_error,
    generate_samples,
)
from benchmarks.interval_score.peers import PEERS
from benchmarks.tools.measure import Measurement
from benchmarks.tools.problems import ProblemSizes
from benchmarks.tools.reporting import ResultRow, format_status
from hetreg import HetCQRNN
from hetreg.engine import warm_up

METHOD = "HetCQRNN"
COVERAGE_TOLERANCES = {0.5: 0.02, 0.8: 0.02, 0.95: 0.01, 0.99: 0.005}


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    warm_up()
    all_cases = [case for cases in CASE_GROUPS.values() for case in cases]
    with ProcessPoolExecutor() as pool:
        results = pd.concat(dict(zip(all_cases, pool.map(evaluate_case, all_cases), strict=True)))
    model_results, errors = results.xs(METHOD, level=1), results.error.unstack()
    error_ratios = errors.drop(columns=METHOD).rdiv(errors[METHOD], axis=0)

    def summarize_group(group: str, cases: list[str], notes: list[str]) -> ResultRow:
        seconds = geometric_mean(model_results.seconds[cases])
        return ResultRow(f"**{group}**", Measurement(METHOD, seconds), notes)

    def summarize_errors(group: str, cases: list[str]) -> ResultRow:
        notes = _check_error_ratios(group, error_ratios.loc[cases])
        return summarize_group(group, cases, list(notes))

    for group, cases in CASE_GROUPS.items():
        for case in cases:
            result = model_results.loc[case]
            notes = [f"coverage {result[LEVEL]:.3f}", _format_ratios(error_ratios.loc[case])]
            yield ResultRow(case, Measurement(METHOD, result.seconds, error=result.error), notes)
        yield summarize_errors(group, list(cases))
    yield summarize_errors("all simulations", list(simulations.SIMULATIONS))

    time_ratios = model_results.seconds / results.seconds.xs("catboost_cross", level=1)
    for group, cases in {REFERENCE_GROUP: list(datasets.REFERENCE), "all cases": all_cases}.items():
        time_ratio = geometric_mean(time_ratios[cases])
        notes = [_check_maximum("time relative to catboost_cross", time_ratio, 0.5)]
        yield summarize_group(group, cases, [*notes, *_check_coverage(model_results.loc[cases])])


def evaluate_case(case: str) -> pd.DataFrame:
    """Return the mean time and error of each method, and HetCQRNN's coverage at several levels."""
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)  # MAPIE logs every quantile crossing
    HetCQRNN().fit([[0], [1], [2]], [0, 1, 2])  # loads the compiled engine
    is_simulation = case in simulations.SIMULATIONS
    records = []
    for seed, (X, X_test, y, ground_truth) in enumerate(generate_samples(case)):
        for peer, fit_predict in PEERS.items():
            start = time.process_time()
            intervals = fit_predict(X, y, X_test)
            seconds = time.process_time() - start
            error = compute_error(intervals, ground_truth)
            records.append({"method": peer, "seconds": seconds, "error": error})
        start = time.process_time()
        model = HetCQRNN(random_state=seed).fit(X, y)
        intervals = model.predict_interval(X_test, LEVEL)
        record: dict = {"method": METHOD, "seconds": time.process_time() - start}
        for level in (LEVEL, *COVERAGE_TOLERANCES):
            if (len(y) + 1) * (1 - level) >= 1:
                level_intervals = model.predict_interval(X_test, level)
                record[level] = compute_coverage(level_intervals, ground_truth).mean()
        if len(y) == 1000 and is_simulation:
            coverage = compute_coverage(intervals, ground_truth)[ground_truth.scale.argsort()]
            by_quintile = coverage.reshape(5, -1).mean(axis=1)
            record |= {f"quintile {index}": value for index, value in enumerate(by_quintile)}
        records.append(record | {"error": compute_error(intervals, ground_truth)})
    return pd.DataFrame(records).groupby("method").mean()


def _check_error_ratios(group: str, ratios: pd.DataFrame) -> Iterator[str]:
    """Yield the status of the error targets of `group`. `ratios` has one column per peer."""
    best_peer_ratios = ratios.max(axis=1)
    if "simulations" in group:
        mean = geometric_mean(best_peer_ratios)
        yield _check_maximum("geometric mean ratio to the best peer of each case", mean, 0.4)
        max_ratio = 1.5
    elif group == REFERENCE_GROUP:
        means = ratios.apply(geometric_mean)
        yield _check_maximum(f"geometric means {_format_ratios(means)}: maximum", means.max(), 0.85)
        max_ratio = 1.03
    else:
        medians = ratios.median()
        yield _check_maximum(f"medians {_format_ratios(medians)}: maximum", medians.max(), 0.95)
        max_ratio = 1.10
    worst_case = best_peer_ratios.idxmax()
    yield _check_maximum(f"worst case {worst_case}", best_peer_ratios.max(), max_ratio)


def _check_coverage(results: pd.DataFrame) -> Iterator[str]:
    """Yield the status of the coverage targets. `results` has one row per case."""
    mean, minimum = results[LEVEL].mean(), results[LEVEL].min()
    yield f"mean coverage {mean:.3f} (0.89 to 0.915, {format_status(0.89 <= mean <= 0.915)})"
    yield f"minimum {minimum:.3f} (0.87, {format_status(minimum >= 0.87)})"
    for level, tolerance in COVERAGE_TOLERANCES.items():
        mean = results[level].mean()
        status = format_status(abs(mean - level) <= tolerance)
        yield f"at {level}: {mean:.3f} (± {tolerance}, {status})"
    if len(by_quintile := results.filter(like="quintile").dropna()):
        max_error = (by_quintile - LEVEL).abs().max(axis=None)
        yield _check_maximum("maximum coverage error by true scale quintile", max_error, 0.04)


def _format_ratios(ratios: pd.Series) -> str:
    descending = ratios.sort_values(ascending=False)
    return ", ".join(f"{ratio:.2f} {peer}" for peer, ratio in descending.items())


def _check_maximum(label: str, value: float, maximum: float) -> str:
    return f"{label} {value:.3f} ({maximum}, {format_status(value <= maximum)})"
