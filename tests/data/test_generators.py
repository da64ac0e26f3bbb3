"""Tests of the simulation designs."""

from typing import get_args

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import SplineTransformer, StandardScaler

from hetreg.data import generators
from hetreg.study.jobs import GenerateJob, ScenarioBlock
from hetreg.study.steps import generate as simulate


@pytest.mark.parametrize("pattern", get_args(generators.Pattern))
def test_linear_r2(pattern):
    sample = generators.linear(np.random.default_rng(0), 200_000, pattern, r2=0.3, p=4)
    assert sample.signal.var() / sample.y.var() == pytest.approx(0.3, abs=0.006)


@pytest.mark.parametrize("model", ["single_index", "additive", "varying_coefficient"])
@pytest.mark.parametrize("structure", ["single_index", "additive", "varying_coefficient"])
def test_signal_has_only_its_own_structure(structure, model):
    sample = generators.structures(np.random.default_rng(0), 2000, structure)
    X, expand = sample.X, SplineTransformer(n_knots=20).fit_transform
    design = {
        "single_index": expand(X @ [[4], [2], [-2], [1]]),
        "additive": expand(X),
        "varying_coefficient": np.hstack([expand(X[:, :1]) * x[:, None] for x in (X[:, 0], *X.T)]),
    }[model]
    design = np.column_stack([design, np.ones(len(X))])
    residuals = sample.signal - design @ np.linalg.lstsq(design, sample.signal)[0]
    unexplained_fraction = residuals.var() / sample.signal.var()
    assert unexplained_fraction < 1e-3 if model == structure else unexplained_fraction > 0.1


def test_pca_reduces_correlated_predictors():
    X = generators.structures(np.random.default_rng(0), 200, "correlated").X
    assert X.shape == (200, 24)
    assert PCA(0.95).fit(StandardScaler().fit_transform(X)).n_components_ == 3


def test_true_target_with_skewed_errors():
    sample = generators.examples(np.random.default_rng(0), 5, example=3, errors="chi2")
    offsets = [
        sample.get_true_target(taus) - sample.signal
        for taus in (None, [0.5], np.arange(1, 20) / 20)
    ]
    assert np.mean(offsets, axis=1) == pytest.approx([3, 2.366, 2.844], abs=5e-4)


def test_stored_samples_match_seed(tmp_path):
    block = ScenarioBlock(factors={"n": 30, "pattern": "bowtie"}, start=2, stop=4)
    generator = "hetreg.data.generators.linear"
    job = GenerateJob(
        seed=1, study="s", generator=generator, test_points=9, keeps_test=False, cells=[block]
    )
    simulate.generate(job, str(tmp_path / "data.npz"))
    first, second = simulate.read_side(str(tmp_path / "data.npz"), block, "train")
    train, test = simulate.draw(job, block, 3)
    for field in ("X", "y", "scale"):
        assert (getattr(second, field) == getattr(train, field)).all()
    assert not set(first.y) & set(second.y)
    assert not set(train.y) & set(test.y)
