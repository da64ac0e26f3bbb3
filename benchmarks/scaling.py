"""The growth of time and memory when the rows grow tenfold.

Each row is one task on the larger input, with its time and memory on the smaller one. The tables
have 5 numeric columns, and for some tasks a column of 12 categories and a date. The target is at
most 15 times the time, which allows for sorting and cache misses. A command or a pipeline run
includes its startup, and a run's memory is not measured. The run has a tuned CQR, a grid of
AdditiveCQR, a metric, and a method in R if `Rscript` is on PATH. Explanations are for a tenth of
the rows.
"""

import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat
import yaml

import hetreg
from benchmarks.r_method import GENERATOR, METHOD
from benchmarks.tools.measure import Measurement, measure_call
from benchmarks.tools.problems import ProblemSizes, make_nonlinear_problem
from benchmarks.tools.release import CURRENT_CHECKOUT
from benchmarks.tools.reporting import ResultRow, format_duration, format_status
from hetreg.data.table import read_table
from hetreg.engine import warm_up

GROWTH_FACTOR, MAX_TIME_RATIO = 10, 15
N_FEATURES = 5
FILE_ROW_FACTOR = 10  # reading is so fast that it needs more rows
ESTIMATORS: dict[str, dict[str, Any]] = {
    "AdditiveCQR": {},
    "VaryingCoefficientCQR": {"index": 0},
    "SingleIndexCQR": {},
    "SVQR": {},
    "CSVQR": {},
    "LocalCQR": {},
    "LocalQR": {},
    "AveragedQR": {},
    "CQR": {"penalty": [1e-4, 1e-2, 1.0]},
}
WRITERS: dict[str, Callable[[pd.DataFrame, Path], Any]] = {
    "csv.gz": partial(pd.DataFrame.to_csv, index=False),
    "dta": partial(pd.DataFrame.to_stata, write_index=False),
    "sav": pyreadstat.write_sav,
}
COMMANDS = {
    "fit --time --group": "fit rows.csv --target y --time day --group shop --out forecast",
    "fit": "fit rows.csv --target y --drop day --out model",
    "evaluate --by --report": "evaluate model rows.csv --by shop --report report.html",
    "predict --explain": "predict model head.csv --explain",
}
METRIC = """
def get_error(model, train, test):
    return abs(model.predict(test.X) - test.y).max()
"""


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    warm_up()
    for n_rows in sizes.rows or (1000,):
        for measure_tasks in (measure_library, measure_files, measure_commands, measure_pipeline):
            with TemporaryDirectory() as first, TemporaryDirectory() as second:
                for (_, small), (case, large) in zip(
                    measure_tasks(n_rows, Path(first)),
                    measure_tasks(GROWTH_FACTOR * n_rows, Path(second)),
                    strict=True,
                ):
                    yield ResultRow(case, large, describe_growth(small, large))


def describe_growth(small: Measurement, large: Measurement) -> list[str]:
    ratio = large.seconds / small.seconds
    status = format_status(ratio <= MAX_TIME_RATIO)
    memory = "" if small.megabytes is None else f" and {small.megabytes:,.0f} MB"
    return [
        f"from {format_duration(small.seconds)}{memory}",
        f"{ratio:.1f}× the time ({MAX_TIME_RATIO}, {status})",
    ]


def make_panel(n_rows: int) -> pd.DataFrame:
    table, rows = make_nonlinear_problem(n_rows, N_FEATURES).build_table(), np.arange(n_rows)
    days = np.datetime64("2000-01-01") + rows // 12
    return table.assign(shop=[f"shop {row % 12}" for row in rows], day=days)


def measure_library(n_rows: int, _: Path) -> Iterator[tuple[str, Measurement]]:
    X = make_panel(n_rows)
    y, numbers = X.pop("y"), X.iloc[:, :N_FEATURES]
    tasks: dict[str, Callable[[], Any]] = {}
    for name, params in ESTIMATORS.items():
        model = getattr(hetreg, name)(**params)
        tasks[f"{name} fit"] = partial(model.fit, numbers, y)
        tasks[f"{name} predict, 1,000 rows"] = partial(model.predict, numbers[:1000])
    network, forecaster = hetreg.CQRNN(random_state=0), hetreg.Conformal(random_state=0)
    stratified = hetreg.Conformal(stratify_by="shop", random_state=0)
    future = X.assign(day=X.day + (X.day.max() - X.day.min()))
    tasks |= {
        "CQR fit and `coefficient_table`": lambda: hetreg.CQR().fit(X, y).coefficient_table(),
        "CQRNN fit and `summary`": lambda: network.fit(X, y).summary(),
        "`evaluate_model`": partial(hetreg.evaluate_model, network, X, y, by="shop"),
        "`explain_predictions`": partial(hetreg.explain_predictions, network, X[: n_rows // 10]),
        "Conformal with `stratify_by`": lambda: stratified.fit(X, y).predict_interval(X),
        "Conformal fit with `time`": partial(forecaster.fit, X, y, groups=X.shop, time="day"),
        "Conformal forecast": partial(forecaster.predict_interval, future),
    }
    for name, task in tasks.items():
        yield f"Library, {n_rows:,} rows", measure_call(name, task)


def measure_files(n_rows: int, directory: Path) -> Iterator[tuple[str, Measurement]]:
    table = make_panel(FILE_ROW_FACTOR * n_rows)
    for suffix, write_table in WRITERS.items():
        write_table(table, path := directory / f"rows.{suffix}")
        measurement = measure_call(f"`.{suffix}`", partial(read_table, path))
        yield f"`read_table`, {len(table):,} rows", measurement


def measure_commands(n_rows: int, directory: Path) -> Iterator[tuple[str, Measurement]]:
    table = make_panel(n_rows)
    table.to_csv(directory / "rows.csv", index=False)
    table[: n_rows // 10].to_csv(directory / "head.csv", index=False)
    for name, command in COMMANDS.items():
        measurement = CURRENT_CHECKOUT.measure_module(directory, "hetreg", *command.split())
        yield f"Commands, {n_rows:,} rows", measurement._replace(method=f"`{name}`")


def measure_pipeline(n_rows: int, directory: Path) -> Iterator[tuple[str, Measurement]]:
    methods: dict[str, Any] = {
        "tuned": {"model": "CQR", "tune": {"penalty": [1e-4, 1e-2, 1.0]}},
        "spline": {"model": "AdditiveCQR", "grid": {"n_knots": [2, 8]}},
    }
    if shutil.which("Rscript"):
        methods["lm"] = {"model": "method.R"}
    else:
        print("Skipping the method in R: Rscript is not on PATH", file=sys.stderr)
    study = {
        "generator": "generator.draw_sample",
        "factors": {"n": [n_rows], "p": [N_FEATURES]},
        "metrics": {"max_error": "generator.get_error"},
        "test_points": n_rows,
        "replications": 3,
        "methods": list(methods),
    }
    config = {"seed": 0, "levels": [0.9], "run": ["growth"], "methods": methods}
    (directory / "config.yaml").write_text(yaml.safe_dump(config | {"studies": {"growth": study}}))
    (directory / "generator.py").write_text(GENERATOR + METRIC)
    (directory / "method.R").write_text(METHOD)
    measurement = CURRENT_CHECKOUT.measure_module(directory, "hetreg", "run", "--cores", "1")
    yield f"Pipeline, {n_rows:,} rows", measurement._replace(method="`hetreg run`", megabytes=None)
