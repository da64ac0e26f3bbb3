"""A run directory written by release 0.1.0 stays readable. Never regenerate `version_1/`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose

from hetreg.report.results import Results
from hetreg.study.config.schema import Config
from hetreg.study.config.validation import load_config
from hetreg.study.replay import replay
from hetreg.study.steps.fit import read_fit_records

RUN_DIRECTORY = Path(__file__).parent / "version_1"
REPLICATIONS = pd.read_parquet(RUN_DIRECTORY / "results/replications.parquet")


def test_config_validates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("houses.csv").touch()
    config = load_config(yaml.safe_load((RUN_DIRECTORY / "config.yaml").read_bytes()))
    assert isinstance(config, Config)
    assert config.studies["simulated"].fewer.replications == 2
    assert config.studies["table"].test_share == 0.3


@pytest.mark.parametrize("study", ["simulated", "table"])
def test_results_return_stored_scores(study):
    scores = Results(RUN_DIRECTORY).studies[study].scores("rmse")
    expected = REPLICATIONS.query("study == @study and method == 'ols'")["rmse"]
    assert_allclose(scores["ols"], expected)


@pytest.mark.parametrize("row", list(REPLICATIONS.itertuples()), ids=lambda row: row.method)
def test_replay_reproduces_scores(row):
    result = replay(row.study, row.scenario, row.method, row.replication, folder=RUN_DIRECTORY)
    errors = result.test.y - result.model.predict(result.test.X)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(row.rmse)
    assert np.diff(result.interval(result.test, 0.9)).mean() == pytest.approx(row.width)


def test_third_party_fit_keeps_cached_predictions():
    """Cache keys are hashes of the exact test rows, so the stored values are compared."""
    model = read_fit_records(str(RUN_DIRECTORY / "fits/ridge.zst"))["cells"]["n=30"][0]["model"]
    result = replay("simulated", "n=30", "ridge", folder=RUN_DIRECTORY)
    (cached,) = model.estimator_.cached_predictions_.values()
    assert_allclose(cached, result.model.predict(result.test.X))
