"""Print the coverage and relative interval score of 90% forecast intervals, as Markdown."""

from argparse import ArgumentParser

import numpy as np
import pandas as pd

import hetreg
from benchmarks.forecast import real_series, simulations
from hetreg.metrics import coverage_score, mean_interval_score
from hetreg.registry import list_estimators


def predict_forecast(name: str, X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame) -> np.ndarray:
    model = getattr(hetreg, name)(random_state=0)
    return model.fit(X, y, groups=X.get("series"), time=X.columns[0]).predict_interval(X_test)


def print_simulations(name: str, n_series: int) -> None:
    print("| Simulation | Coverage | Standard error | Score / true forecast's |\n|---|---|---|---|")
    for kind in simulations.KINDS:
        results = []
        for seed in range(n_series):
            case = simulations.simulate_series(kind, seed)
            train = case.is_training
            intervals = predict_forecast(name, case.X[train], case.y[train], case.X[~train])
            true_score = case.score_intervals(case.compute_true_intervals())[1]
            results.append([*case.score_intervals(intervals), true_score])
        coverage, score, true_score = np.mean(results, axis=0)
        error = np.std(results, axis=0, ddof=1)[0] / n_series**0.5
        print(f"| {kind} | {coverage:.3f} | {error:.3f} | {score / true_score:.2f} |")


def print_real_series(name: str) -> None:
    print(
        "| Series | Coverage | Score / seasonal naive's | Score / boosting's |\n|---|---|---|---|"
    )
    rows = []
    for case in real_series.load_real_series():
        results = []
        for train, test in case.split_at_origins():
            naive = real_series.predict_seasonal_naive(train, test, case.season_length)
            has_history = np.isfinite(naive[:, 0])
            test, naive = test[has_history], naive[has_history]
            intervals = predict_forecast(name, train.drop(columns="y"), train["y"], test)
            forecasts = intervals, naive, real_series.predict_boosting(train, test)
            scores = [mean_interval_score(test["y"], bounds, 0.9) for bounds in forecasts]
            results.append([coverage_score(test["y"], intervals), *scores])
        coverage, score, *baseline_scores = np.mean(results, axis=0)
        rows.append([coverage, *(score / np.array(baseline_scores))])
        print("| {} | {:.3f} | {:.2f} | {:.2f} |".format(case.name, *rows[-1]))
    means = np.mean(rows, axis=0)[0], *np.exp(np.log(rows).mean(axis=0))[1:]
    print("| Mean (geometric for scores) | {:.3f} | {:.2f} | {:.2f} |".format(*means))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    names = list_estimators(lambda spec: spec.accepts_time)
    parser.add_argument("--model", choices=names, default="Conformal")
    parser.add_argument("--series", type=int, default=50, help="simulated series of each kind")
    arguments = parser.parse_args()
    print_simulations(arguments.model, arguments.series)
    print()
    print_real_series(arguments.model)


if __name__ == "__main__":
    main()
