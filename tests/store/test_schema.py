"""The stored fields of each type tag match a snapshot.

A failure means that the model file format changed. If the current format version is released, add
a version and a migration; otherwise extend the last migration. Then update schema_snapshot.json.
"""

import json
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

import hetreg
from hetreg.registry import ESTIMATOR_SPECS
from hetreg.store import load, pack, schema
from hetreg.store.codec import get_field_names

DIRECTORY = Path(__file__).parent
SNAPSHOT = json.loads((DIRECTORY / "schema_snapshot.json").read_bytes())
RECORD_TAGS = [
    tag for tag in schema.CLASS_PATHS if not issubclass(schema.get_class(tag), BaseEstimator)
]


def get_stored_attributes(model):
    """Return the attribute names of the outermost estimator, as they are written to a file."""
    with zipfile.ZipFile(BytesIO(pack(model))) as archive:
        node = json.loads(archive.read("contents.json"))["value"]
    return node["estimator"], set(node["attributes"])


def test_every_tag_resolves_to_its_class():
    tags = [schema.get_tag(schema.get_class(tag)) for tag in schema.CLASS_PATHS]
    assert tags == list(schema.CLASS_PATHS)


def test_record_fields_match_snapshot():
    actual = {tag: sorted(get_field_names(schema.get_class(tag))) for tag in RECORD_TAGS}
    assert actual == SNAPSHOT["records"]


@pytest.mark.parametrize("name", ESTIMATOR_SPECS)
def test_fitted_attributes_match_snapshot(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    tag, attributes = get_stored_attributes(getattr(hetreg, name)().fit(X, rng.normal(size=40)))
    assert sorted(attributes) == SNAPSHOT["estimators"][tag]


@pytest.mark.parametrize(
    "path", sorted(DIRECTORY.glob("version_*/*.hetreg")), ids=lambda path: path.stem
)
def test_migrated_attributes_match_snapshot(path):
    """A migrated estimator has every attribute that a newly fitted one has."""
    tag, attributes = get_stored_attributes(load(path))
    assert attributes >= set(SNAPSHOT["estimators"][tag])
