"""The tuned methods of config.yaml, with their tuning ranges widened.

Every numeric list under `tune` gains one candidate at each end where that is valid, at the ratio of
its last step and at least a factor of 2. The error is the RMSE with the widened grid divided by
that with the configured one: the geometric mean over paired replications, on a seed that the
studies do not use. It is measured against the truth in simulations, where the replications cycle
through the other factors, and on one split of the five smallest real tables. The time is that of a
fit with the configured grid. The target is that no method improves by more than 10%.
"""

import time
from collections.abc import Iterator
from itertools import cycle, islice
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import yaml
from scipy import stats

from benchmarks.tools.measure import Measurement
from benchmarks.tools.problems import ProblemSizes
from benchmarks.tools.reporting import ResultRow, format_status
from hetreg.data.datasets import PUBLIC_DATASETS
from hetreg.data.splits import Split
from hetreg.study import locations
from hetreg.study.config.schema import Config, StudyConfig
from hetreg.study.config.validation import load_config
from hetreg.study.jobs import GenerateJob, IngestJob, MethodSpec, ScenarioBlock, SplitSpec
from hetreg.study.planning.design import iter_shards, resolve_cells
from hetreg.study.steps import generate, ingest, metrics, sources
from hetreg.study.steps.methods import fit_method

SEED, MIN_RATIO = 1, 0.9
TABLES = ("mcycle", "gagurine", "cpus", "auto", "boston")
# Study → the factor whose levels are judged separately, and the replications of each level
CASE_FACTORS = {
    "composite": ("example", 8),
    "structured": ("structure", 4),
    "heteroscedastic": (None, 20),
}
VALID_RANGES = {"span": (0, 1), "degree": (1, 2), "max_leaf_nodes": (2, np.inf), "n_knots": (2, 99)}

Replications = list[tuple[ScenarioBlock, Split]]


def run(sizes: ProblemSizes) -> Iterator[ResultRow]:
    config = load_config(yaml.safe_load(locations.CONFIG.read_bytes()))
    for case, study, replications in iter_cases(config):
        for name in study.methods:
            if config.methods[name].tune:
                yield compare_grids(case, config, study, name, replications)


def iter_cases(config: Config) -> Iterator[tuple[str, StudyConfig, Replications]]:
    for name, (factor, replication_count) in CASE_FACTORS.items():
        study = config.studies[name]
        generator = f"hetreg.data.generators.{study.generator}"
        job = GenerateJob(
            seed=SEED, study=name, generator=generator, test_points=500, keeps_test=False, cells=[]
        )
        cells = list_cells(config, study)
        for level in study.factors[factor] if factor else [None]:
            selected = [cell for cell in cells if cell.factors.get(factor) == level]
            np.random.default_rng(SEED).shuffle(selected)
            replications = [
                (cell, generate.draw(job, cell, index))
                for index, cell in enumerate(islice(cycle(selected), replication_count))
            ]
            yield f"{factor} {level}" if factor else name, study, replications
    study = config.studies["real"]
    splits = [
        (cell, split_table(study, cell))
        for cell in list_cells(config, study)
        if cell.factors["dataset"] in TABLES
    ]
    yield "real tables", study, splits


def list_cells(config: Config, study: StudyConfig) -> list[ScenarioBlock]:
    return [cell for _, cells in iter_shards(config, study, 0) for cell in cells]


def split_table(study: StudyConfig, cell: ScenarioBlock) -> Split:
    name = str(cell.factors["dataset"])
    job = IngestJob(name=name, target=PUBLIC_DATASETS[name].target, max_rows=study.max_rows)
    with TemporaryDirectory() as directory:
        ingest.ingest_table(job, f"{directory}/table.parquet")
        table = sources.read_ingested(f"{directory}/table.parquet")
    source = SplitSpec(seed=SEED, study="real", test_share=study.test_share, is_public=False)
    return sources.split(source, table, cell, 0)


def compare_grids(
    case: str, config: Config, study: StudyConfig, name: str, replications: Replications
) -> ResultRow:
    log_ratios, seconds = [], []
    for seed, (cell, split) in enumerate(replications):
        ((_, spec),) = resolve_cells(study, name, config.methods[name], [cell])
        spec = spec.model_copy(update={"interval": "none"})
        widened_grid = {key: widen_range(key, values) for key, values in spec.tune.items()}
        start = time.process_time()
        error = compute_error(spec, split, seed)
        seconds.append(time.process_time() - start)
        widened_error = compute_error(spec.model_copy(update={"tune": widened_grid}), split, seed)
        log_ratios.append(np.log(widened_error / error))
    ratio = np.exp(np.mean(log_ratios))
    status = (
        f"± {ratio * stats.sem(log_ratios):.3f} ({MIN_RATIO}, {format_status(ratio >= MIN_RATIO)})"
    )
    measurement = Measurement(name, float(np.mean(seconds)), error=round(ratio, 3))
    return ResultRow(case, measurement, [status])


def widen_range(name: str, values: list[Any]) -> list[Any]:
    values = sorted(values)
    ends = [
        values[0] / max(2, values[1] / values[0]),
        values[-1] * max(2, values[-1] / values[-2]),
    ]
    if all(isinstance(value, int) for value in values):
        ends = [max(round(end), 1) for end in ends]
    lower, upper = VALID_RANGES.get(name, (0, np.inf))
    return sorted({*values, *(end for end in ends if lower <= end <= upper)})


def compute_error(spec: MethodSpec, split: Split, seed: int) -> float:
    train, test = split
    fitted = fit_method(spec, train, seed)
    target_taus = getattr(fitted.model, "target_taus", None)
    scores = metrics.compute_point_scores(test, fitted.predict(test), target_taus)
    return scores["rmse" if test.signal is None else "rmse_true"]
