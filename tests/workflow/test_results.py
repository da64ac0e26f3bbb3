import numpy as np
import pytest

from hetreg.study import columns
from hetreg.study.replay import load_dataset, replay


@pytest.mark.parametrize(
    ("name", "scenario", "method"),
    [("toy", "n=40,pattern=linear", "net"), ("own", "dataset=mine", "tree")],
)
def test_replay_matches_stored_scores(finished_runner, name, scenario, method):
    result = replay(name, scenario, method, replication=1, folder=finished_runner.path)
    rows = finished_runner.read_table("replications.parquet").set_index(
        [*columns.KEY_COLUMNS, "replication"]
    )
    row = rows.loc[(name, scenario, method, 1)]
    assert np.abs(result.test.y - result.model.predict(result.test.X)).mean() == row["mae"]
    assert np.diff(result.interval(result.test, 0.8)).mean() == row["width"]


def test_load_dataset_and_unknown_replication(finished_runner):
    assert list(load_dataset("mine", finished_runner.path).X) == ["x", "kind"]
    with pytest.raises(LookupError, match="no replication 3 of ols"):
        replay("toy", {"pattern": "linear", "n": 40}, "ols", 3, finished_runner.path)


def test_failed_fits_are_recorded(empty_runner):
    """Twelve rows cannot calibrate 95%, nor fill the 40 folds of a third-party model."""
    output = (
        empty_runner.write_config("""
    seed: 1
    levels: [0.5, 0.95]
    run: [small]
    methods:
      conformal: {model: OLS, interval: conformal}
      broken: {model: sklearn.linear_model.LassoCV, cv: 40}
    studies:
      small: {generator: linear, factors: {n: 12}, replications: 3, methods: [conformal, broken]}
    """)
        .use_launcher()
        .run_workflow()
    )
    assert "hetreg: broken failed in 3 of its small replications: ValueError" in output
    assert "wildcards:" not in output
    assert "wildcards:" in (empty_runner.path / "logs/snakemake.log").read_text()
    summary = empty_runner.read_table().set_index(["method", "metric"])
    assert summary.loc["broken", ["n_ok", "n_failed"]].to_numpy().tolist() == [[0, 3], [0, 3]]
    coverage = summary.query("method == 'conformal' and metric == 'coverage'")
    assert coverage[["level", "n_ok", "n_failed"]].to_numpy().tolist() == [
        [0.5, 3, 0],
        [0.95, 0, 3],
    ]
    errors = (
        empty_runner.read_table("replications.parquet")
        .query("level == 0.95")
        .groupby("method")["error"]
    )
    assert "n_splits=40" in errors.first()["broken"]
    assert "19" in errors.first()["conformal"]
