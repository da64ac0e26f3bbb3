"""Cluster requests follow each job's real size."""

from inspect import signature

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.dummy import DummyRegressor
from snakemake.utils import update_config

from hetreg import Bootstrap, Conformal
from hetreg.data.datasets import PUBLIC_DATASETS, load_public_dataset
from hetreg.models.tuning import select_parameters
from hetreg.study import locations
from hetreg.study.jobs import IngestJob, MethodSpec
from hetreg.study.planning import plan as planning
from hetreg.study.planning import resources
from hetreg.study.planning.table_sizes import estimate_table_shape


@pytest.mark.parametrize("name", PUBLIC_DATASETS)
def test_public_table_shape(name):
    target = PUBLIC_DATASETS[name].target
    features = pd.get_dummies(load_public_dataset(name).drop(columns=target), drop_first=True)
    assert estimate_table_shape(IngestJob(name=name, target=target)) == features.shape
    assert estimate_table_shape(IngestJob(name=name, target=target, max_rows=100))[0] == 100


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_user_table_shape(tmp_path, suffix):
    path = tmp_path / f"table.{suffix}"
    table = pd.DataFrame({"text": "a" * 200, "x": range(1234), "y": 0.5})
    getattr(table, f"to_{suffix}")(path, index=False)
    assert estimate_table_shape(IngestJob(name="t", target="y", path=str(path))) == (1234, 2)


def test_wrapper_defaults():
    assert signature(Conformal).parameters["n_folds"].default == resources.CONFORMAL_FOLD_COUNT
    assert signature(Bootstrap).parameters["n_members"].default == resources.BOOTSTRAP_MEMBER_COUNT


def test_tuning_fit_count():
    X = np.random.default_rng(0).normal(size=(50, 1))
    row_counts = []

    class CountingModel(DummyRegressor):
        def fit(self, X, y):
            row_counts.append(len(y))
            return super().fit(X, y)

    for candidate_count in (1, 2, 12, 50):
        row_counts.clear()
        tune = {"constant": list(range(candidate_count))}
        select_parameters(lambda arguments: CountingModel(), tune, X, X[:, 0], seed=0)
        spec = MethodSpec(steps=[], interval="none", calibration={}, known_noise=False, tune=tune)
        assert resources.count_tuning_fits(spec) == pytest.approx(sum(row_counts) / len(X))


def test_costs_of_grid_tuned_and_r_methods(empty_runner):
    empty_runner.write_file("mine.R", "")
    empty_runner.write_config("""
    seed: 1
    levels: [0.9]
    run: [toy]
    methods:
      plain: {model: NN}
      grid: {model: NN, grid: {hidden: [2, 3]}}
      tuned: {model: NN, tune: {hidden: [2, 3]}}
      python: {model: sklearn.ensemble.RandomForestRegressor}
      r: {model: mine.R}
      fixed: {model: CSVQR, bandwidth: 1, penalty: 0.01}
      searched: {model: CSVQR}
    studies:
      toy:
        generator: linear
        factors: {n: 50}
        replications: 9
        methods: [plain, grid, tuned, python, r, fixed, searched]
    """)
    jobs = empty_runner.build_plan().jobs.values()
    costs = {job.settings.method: job.cost for job in jobs if job.rule == "fit"}
    seconds = {name: cost.seconds - resources.IMPORT_COST.seconds for name, cost in costs.items()}
    assert costs["grid[hidden=2]"] == costs["grid[hidden=3]"] == costs["plain"]
    assert seconds["tuned"] == pytest.approx((1 + 2 * 5 * 0.8) * seconds["plain"])
    assert seconds["searched"] > 4 * seconds["fixed"]
    assert costs["r"].megabytes > costs["python"].megabytes + 100


def test_cluster_preset_requests(empty_runner):
    config = yaml.safe_load(locations.CONFIG.read_bytes())
    update_config(config, yaml.safe_load((locations.PRESETS / "cluster.yaml").read_bytes()))
    empty_runner.write_file("config.yaml", yaml.safe_dump(config))
    plan = empty_runner.build_plan()
    profile = yaml.safe_load((locations.PROFILES / "slurm/profile.yaml").read_bytes())
    jobs = [*plan.jobs.values(), plan.compile_job, plan.summary, plan.build_report_job("", {})]
    last_attempt = 1 + profile["retries"]
    assert [job.output for job in jobs if resources.get_minutes(job.cost, last_attempt) > 120] == []

    def get_cost(dataset):
        return next(job.cost for job in jobs if f"/tree/dataset-{dataset}/" in job.output)

    assert resources.get_minutes(get_cost("mcycle"), 1) == 10
    assert all(map(float.__lt__, get_cost("mcycle"), get_cost("diamonds")))


def test_long_score_batch_is_split(study, finished_runner, monkeypatch):
    monkeypatch.setattr(planning, "MAX_SCORE_SECONDS", 0)
    assert study.run_jobs() == [*["intervals toy _pooled 0"] * 4, "summarise"]
    assert study.read_summary() == finished_runner.read_summary()
