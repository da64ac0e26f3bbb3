"""Tables whose indicators would exceed the memory limit, which these tests lower."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hetreg
from hetreg import CQR, CQRNN, OLS, WLS
from hetreg.features import Encoder, encoder
from hetreg.models import base


def make_data(n_rows, seed):
    """Return X and y, with 200 categories and a noise variance of 1."""
    rng = np.random.default_rng(seed)
    codes, x = rng.integers(200, size=n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame({"x": x, "shop": pd.Categorical(codes)})
    return X, x + 3 * np.sin(codes) + rng.normal(size=n_rows)


def test_indicators_at_and_above_limit(monkeypatch):
    X, _ = make_data(6000, 0)
    monkeypatch.setattr(encoder, "MAX_HIGH_CARDINALITY_CELLS", 199 * 6000)
    assert len(Encoder.fit(X).names) == 200
    assert Encoder.fit(X).level_columns == []

    monkeypatch.setattr(encoder, "MAX_HIGH_CARDINALITY_CELLS", 30 * 6000)
    for max_indicator_levels in (np.inf, 20):
        fitted = Encoder.fit(X, max_indicator_levels=max_indicator_levels)
        assert fitted.level_columns == [1]
        counts = X.shop.value_counts()
        kept = fitted.categorical_encoders["shop"].indicator_levels
        assert fitted.names[3:] == ["shop=(rare)", *(f"shop={level}" for level in kept[1:])]
        assert sorted(counts.loc[kept]) == sorted(counts.nlargest(30))


@pytest.mark.parametrize("model", [OLS(), WLS(), CQR(), CQRNN(random_state=0)], ids=repr)
def test_effects_replace_indicators(model, monkeypatch, tmp_path):
    (X, y), (X_test, y_test) = make_data(8000, 0), make_data(5000, 1)
    monkeypatch.setattr(encoder, "MAX_HIGH_CARDINALITY_CELLS", 1)
    with pytest.warns(UserWarning, match="'shop' would need too much memory for 8,000 rows"):
        model.fit(X, y)
    # Exact fixed effects have 1 + 200 / 8000, and a model without the column has 5.5.
    assert np.mean((model.predict(X_test) - y_test) ** 2) < 1.1
    intervals = model.predict_interval(X_test)
    assert hetreg.metrics.coverage_score(y_test, intervals) == pytest.approx(0.9, abs=0.017)
    hetreg.save(model, tmp_path / "model")
    assert_array_equal(hetreg.load(tmp_path / "model").predict_interval(X_test), intervals)


def test_chunked_predictions(monkeypatch):
    X, y = make_data(2000, 0)
    model = WLS().fit(X, y)
    expected = model.predict(X), model.predict_interval(X)
    monkeypatch.setattr(base, "MAX_PREDICTION_CELLS", 300 * len(model.encoder_.names))
    assert_allclose(model.predict(X), expected[0])
    assert_allclose(model.predict_interval(X), expected[1])
    X.loc[705, "x"] = np.inf
    with pytest.raises(ValueError, match=r"X.iloc\[600:\]: column 'x' .* infinity at row 105"):
        model.predict(X)
