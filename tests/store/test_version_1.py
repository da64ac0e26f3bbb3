"""Model files of format version 1 load, and predict what release 0.1.0 did.

The files in `version_1/` were written by that release. Never regenerate them: migrate instead.
"""

import io
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hetreg
from hetreg import cli
from hetreg.store import load_with_notes
from hetreg.store.migrations import MIGRATIONS

FIXTURE_DIRECTORY = Path(__file__).parent / "version_1"
MODEL_FILES = sorted(FIXTURE_DIRECTORY.glob("*.hetreg"))
OUTPUT_COLUMNS = ["prediction", "lower", "upper"]


@pytest.mark.parametrize("path", MODEL_FILES, ids=lambda path: path.stem)
@pytest.mark.parametrize("is_resaved", [False, True])
def test_predictions_unchanged(path, is_resaved, tmp_path, capsys):
    model_path = path
    if is_resaved:
        model_path = tmp_path / path.name
        model, notes = load_with_notes(path)
        hetreg.save(model, model_path, notes)
    assert cli.main(["predict", str(model_path), str(FIXTURE_DIRECTORY / "new.csv")]) == 0
    actual = pd.read_csv(io.StringIO(capsys.readouterr().out))
    expected = pd.read_csv(FIXTURE_DIRECTORY / "expected.csv", index_col="model").loc[path.stem]
    assert_allclose(actual[OUTPUT_COLUMNS], expected[OUTPUT_COLUMNS], rtol=1e-6)


def test_every_version_1_estimator_has_a_fixture():
    names = "OLS WLS QR CQR LocalCQR NN QRNN CQRNN MCQRNN HetCQRNN Conformal Bootstrap"
    assert {type(hetreg.load(path)).__name__ for path in MODEL_FILES} == set(names.split())


def test_user_keys_are_not_renamed():
    """Column names that equal a renamed field or a node type are user data."""
    user_data = {"dict": {"centre": 1, "record": "unit", "fields": {"dict": {"unit": 2}}}}
    node = {
        "record": "hetreg.models.networks.scaling.Scale",
        "fields": {"centre": user_data, "unit": 1.0},
    }
    assert MIGRATIONS[1](node) == {"record": "scaler", "fields": {"center": user_data, "scale": 1}}
