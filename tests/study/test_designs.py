"""How a generator is called, and how its rows are split and stored."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from hetreg.data.sample import Sample, add_noise
from hetreg.study.jobs import GenerateJob, ScenarioBlock
from hetreg.study.steps import generate, plugins

CELL = ScenarioBlock(factors={"n": 20}, start=0, stop=2)


@pytest.fixture
def draw_stored(monkeypatch, tmp_path, request):
    """draw_stored(generator) returns the training and the test samples, as a fit job reads them."""

    def draw_samples(generator, **settings):
        monkeypatch.setattr(plugins, "import_object", lambda name: generator)
        job = GenerateJob(
            seed=1,
            study="s",
            generator=request.node.name,
            test_points=10,
            keeps_test=True,
            cells=[CELL],
            **settings,
        )
        path = str(tmp_path / "data.npz")
        generate.generate(job, path)
        return [generate.read_side(path, CELL, side) for side in ("train", "test")]

    return draw_samples


def draw_sorted(rng, n):
    return np.arange(n), rng.normal(size=n)


def test_generator_receives_training_size(draw_stored):
    train, _ = draw_stored(lambda rng, n, n_train: (np.ones((n, n_train // 2)), np.ones(n)))
    assert train[0].X.shape == (20, 10)


def test_only_compressible_arrays_are_compressed(draw_stored, tmp_path):
    train, _ = draw_stored(lambda rng, n: (np.ones((n, 50)), rng.normal(size=n)))
    with zipfile.ZipFile(tmp_path / "data.npz") as archive:
        members = {Path(info.filename).stem: info.compress_type for info in archive.infolist()}
    assert members == {"X": zipfile.ZIP_DEFLATED, "y": zipfile.ZIP_STORED}
    assert (train[1].X == 1).all()


def test_fixed_design_keeps_rows_and_redraws_errors(draw_stored):
    sides = draw_stored(lambda rng, n, design_rng: (design_rng.random(n), rng.random(n)))
    for first, second in sides:
        assert_array_equal(first.X, second.X)
        assert (first.y != second.y).all()


@pytest.mark.parametrize("shuffle", [True, False])
def test_shuffle(draw_stored, shuffle):
    train, _ = draw_stored(draw_sorted, shuffle=shuffle)
    assert (train[0].X[:, 0].tolist() != list(range(20))) == shuffle


def test_time_series_trains_on_the_past(draw_stored):
    train, test = draw_stored(
        lambda rng, n: replace(Sample(*draw_sorted(rng, n)), periods=np.arange(n)[::-1])
    )
    assert [*train[0].periods, *test[0].periods] == list(range(30))


def test_frame_and_random_parameters_are_stored(draw_stored):
    frame = pd.DataFrame({"x": np.arange(30.0), "text": ["a", None, "c"] * 10})
    frame["kind"] = pd.Categorical(["low", "high"] * 15, ["low", "high"], ordered=True)
    errors = stats.Normal(mu=1)

    def draw_frame(rng, n):
        slope = rng.normal()
        return add_noise(rng, frame, slope * frame["x"], errors=errors, parameters={"x": slope})

    train, _ = draw_stored(draw_frame, shuffle=False)
    for sample in train:
        pd.testing.assert_frame_equal(sample.X, frame[:20])
        assert sample.parameters == {"x": sample.signal[1]}
        assert sample.get_true_target() == pytest.approx(sample.signal + 1)
    assert train[0].parameters != train[1].parameters


def test_vector_parameter_is_rejected(draw_stored):
    with pytest.raises(ValueError, match=r"one finite number; got beta=\[1, 2\]"):
        draw_stored(lambda rng, n: Sample(*draw_sorted(rng, n), parameters={"beta": [1, 2]}))
