"""Model file round trips, and errors for unsupported or damaged content."""

import io
import json
import os
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.tree import DecisionTreeRegressor

import hetreg
from hetreg import OLS, Conformal, IntervalPipeline, store
from hetreg.store import schema

X = np.random.default_rng(0).normal(size=(30, 2))
Y = X.sum(axis=1) + np.cos(np.arange(30))

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | arrays.arrays(
        st.sampled_from([bool, np.int64, np.float32, np.float64]),
        arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
    ).map(np.transpose),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["array", "dict", "é"]), inner)
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(VALUES)
def test_value_round_trip(value):
    content = store.pack(value)
    with np.printoptions(floatmode="unique"):
        assert repr(store.unpack(content)) == repr(value)
    assert store.pack(store.unpack(content)) == content


def test_multiple_models_in_one_archive():
    models = [OLS().fit(X, Y + shift) for shift in range(3)]
    *loaded, failed = store.unpack(store.pack([*models, None]))
    assert failed is None
    for model, copy in zip(models, loaded, strict=True):
        assert_array_equal(copy.predict_interval(X), model.predict_interval(X))


def test_archive_has_no_timestamp_or_pickle(tmp_path):
    hetreg.save(OLS().fit(X, Y), tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}
        assert json.loads(archive.read("contents.json"))["version"] == 2
    with np.load(tmp_path / "model", allow_pickle=False) as pools:
        assert pools["float64"].dtype == np.float64


@pytest.mark.parametrize(
    ("model", "class_name"),
    [
        (DecisionTreeRegressor(), "DecisionTreeRegressor"),
        (Conformal(DecisionTreeRegressor()), "DecisionTreeRegressor"),
        (IntervalPipeline([("pca", PCA()), ("ols", OLS())]), "PCA"),
    ],
)
def test_save_third_party_estimator(tmp_path, model, class_name):
    assert not store.is_storable(model)
    with pytest.raises(store.NotStorableError, match=f"Cannot store .*{class_name}.*pickle"):
        hetreg.save(model.fit(X, Y), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_save_random_state_instance(tmp_path):
    model = Conformal(random_state=np.random.RandomState(0)).fit(X, Y)
    with pytest.raises(store.NotStorableError, match=r"random_state=RandomState.*set_params"):
        hetreg.save(model, tmp_path / "model")
    hetreg.save(model.set_params(random_state=None), tmp_path / "model")
    np.testing.assert_array_equal(hetreg.load(tmp_path / "model").predict(X), model.predict(X))


def test_save_unfitted_estimator(tmp_path):
    with pytest.raises(store.NotStorableError, match="fit first"):
        hetreg.save(OLS(), tmp_path / "model")


def test_corruption_is_detected_or_harmless():
    content = store.pack(OLS().fit(X, Y))
    n_errors = 0
    for offset in range(0, len(content), 3):
        with pytest.raises(store.ModelFileError, match="damaged"):
            store.unpack(content[:offset])
        try:
            loaded = store.unpack(
                content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]
            )
        except store.ModelFileError:
            n_errors += 1
        else:
            assert store.pack(loaded) == content
    assert n_errors > len(content) / 4


def build_archive(**contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("contents.json", json.dumps({"format": "hetreg", "version": 1} | contents))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (build_archive(version=3, value={"new": 1}), "version 3.*Upgrade hetreg"),
        (build_archive(value=[1]), "not that of a single model"),
        (build_archive(version=2, value={"record": "os.system", "fields": {}}), "unknown type tag"),
        (pickle.dumps(OLS()), "not a hetreg model file"),
        *(
            (build_archive(value={"record": name, "fields": {}}), "unknown class")
            for name in (
                "sklearn.tree.DecisionTreeRegressor",
                "hetreg.models.base.BaseEstimator",
                "hetreg.models.base.central_taus",
            )
        ),
    ],
    ids=range(7),
)
def test_load_unsupported_file(tmp_path, content, message):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(store.ModelFileError, match=message):
        hetreg.load(tmp_path / "model")


def test_full_disk_preserves_existing_file(tmp_path, monkeypatch):
    path = tmp_path / "model"
    hetreg.save(OLS().fit(X, Y), path)
    old = path.read_bytes()

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space left.*model"):
        hetreg.save(OLS().fit(X, -Y), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [old]


def test_import_error_is_not_reported_as_damage(monkeypatch):
    content = store.pack(OLS().fit(X, Y))

    def raise_import_failure(tag):
        raise RuntimeError("cannot cache function")

    monkeypatch.setattr(schema, "get_class", raise_import_failure)
    with pytest.raises(RuntimeError, match="cannot cache function"):
        store.unpack(content)


def test_other_file_type_is_not_reported_as_damage():
    with pytest.raises(store.ModelFileError, match=r"is not a hetreg model file$"):
        store.unpack(b"x,y\n1,2\n")


@pytest.mark.parametrize("name", ["unused.npy", "float64.npy", "contents.json"])
def test_oversized_member_is_not_decompressed(name):
    model, buffer = OLS().fit(X, Y), io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(store.pack(model))) as original,
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for other in set(original.namelist()) - {name}:
            archive.writestr(other, original.read(other))
        archive.writestr(name, bytes(130 * 2**20))
    tracemalloc.start()
    try:
        if name == "unused.npy":
            assert_array_equal(store.unpack(buffer.getvalue()).predict(X), model.predict(X))
        else:
            with pytest.raises(store.ModelFileError, match=r"expands to .* the limit"):
                store.unpack(buffer.getvalue())
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()
