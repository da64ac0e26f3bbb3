from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from hetreg import OLS, QR, Conformal, explain_predictions
from hetreg.inspection import explanation
from hetreg.utils.evaluation_cache import cache_evaluation

RANKING_HEADING = "Most important columns (mean change in the prediction when permuted)"
rng = np.random.default_rng(0)


class InteractionModel:
    def predict(self, X):
        return X[:, 0] * X[:, 1] * X[:, 2] + np.maximum(X[:, 0], X[:, 3])

    def predict_interval(self, X, level):
        return self.predict(X)[:, None] + np.exp(X[:, 1:2] * X[:, 3:4]) * [-level, level]


def compute_shapley_values(function, row, baseline):
    """Apply the definition: average each column's effect over all orders of the first 4."""
    values = np.zeros(len(row))
    for order in permutations(range(4)):
        hybrid = baseline.copy()
        for column in order:
            before = function(hybrid).mean()
            hybrid[:, column] = row[column]
            values[column] += (function(hybrid).mean() - before) / 24
    return values


@pytest.mark.parametrize(("n_features", "tolerance"), [(4, 1e-12), (9, 0.05)])
def test_contributions_match_shapley_definition(n_features, tolerance):
    model = InteractionModel()
    X, baseline = rng.uniform(-1, 1, (5, n_features)), rng.uniform(-1, 1, (7, n_features))
    result = explain_predictions(model, X, baseline, level=0.5)
    functions = {"prediction": model.predict, "width": lambda X: np.exp(X[:, 1] * X[:, 3])}
    for name, function in functions.items():
        expected = [compute_shapley_values(function, row, baseline) for row in X]
        assert_allclose(result[name], expected, atol=tolerance)
        assert result.attrs["baseline"][name] == pytest.approx(function(baseline).mean())
        assert_allclose(result[name].sum(axis=1), function(X) - function(baseline).mean())


def test_result_is_independent_of_batches_and_other_rows(monkeypatch):
    X = rng.uniform(-1, 1, (4, 8))
    expected = explain_predictions(InteractionModel(), X, X)
    monkeypatch.setattr(explanation, "MAX_BATCH_ROWS", 100)
    assert_allclose(explain_predictions(InteractionModel(), X[2:], X), expected[2:], atol=1e-12)


@pytest.mark.parametrize("model", [OLS(), Conformal(n_folds=2), QR()], ids=repr)
def test_single_row_with_stored_baseline(model):
    X = pd.DataFrame({"x": rng.uniform(0, 4, 400), "kind": ["a", "a", "a", "b"] * 100})
    X["date"] = pd.date_range("2020-01-01", periods=400, tz="Europe/Paris")
    X["wait"] = pd.to_timedelta(rng.integers(9, size=400), "h")
    X["flag"] = pd.array(rng.choice([True, False, None], 400), dtype="boolean")
    model.fit(X, 3 * X["x"] + 8 * (X["kind"] == "b") + 0.01 * rng.normal(size=400))
    row = X.iloc[[3], ::-1].assign(x=4, unused=1)
    result = explain_predictions(model, row)
    assert result["prediction"].loc[3].tolist() == pytest.approx([6, 6, 0, 0, 0], abs=0.4)
    total = result["prediction"].sum(axis=1) + result.attrs["baseline"]["prediction"]
    assert_allclose(total, model.predict(row))
    assert ("width" in result) == (not isinstance(model, QR))


def test_third_party_model_uses_rows_of_x_as_baseline():
    X = pd.DataFrame(rng.normal(size=(20, 2)), columns=["a", "b"])
    model = LinearRegression().fit(X, X @ [2, -1])
    assert_allclose(explain_predictions(model, X), (X - X.mean()) * [2, -1])
    with pytest.raises(ValueError, match="baseline is required"):
        explain_predictions(model, X[:1])


@pytest.mark.parametrize(("n_years", "missing_fraction"), [(2, 0), (15, 0.05)])
def test_date_gets_the_contribution_of_its_year_and_month(n_years, missing_fraction):
    rng = np.random.default_rng(0)
    days = rng.integers(365 * n_years, size=600)
    dates = pd.Series(pd.Timestamp("2001-01-01") + pd.to_timedelta(days, "D"))
    X = pd.DataFrame({"year": dates.dt.year, "month": dates.dt.month, "date": dates})
    X = X.mask(np.tile(rng.random((600, 1)) < missing_fraction, 3)).assign(x=rng.normal(size=600))
    model = OLS().fit(X, np.cos(2 * np.pi * days / 365) + days / days.max() + X["x"])
    result = explain_predictions(model, X[:50])
    assert result.attrs["derived_columns"] == {"year": "date", "month": "date"}
    # The model is additive, so the joint contribution is all that x does not contribute.
    expected = model.predict(X[:50].assign(x=0))
    assert_allclose(
        result["prediction", "date"] - expected, result["prediction", "date"][0] - expected[0]
    )
    assert not result["prediction"][["year", "month"]].any(axis=None)
    width = np.diff(model.predict_interval(X)).mean()
    assert result.attrs["baseline"]["width"] == pytest.approx(width, rel=0.02)
    assert set(model.summary().sections[RANKING_HEADING]) == {"x", "date"}


def test_derived_columns_of_a_third_party_model():
    X = pd.DataFrame(rng.uniform(1, 9, (30, 2)), columns=["area", "age"]).eval(
        "log_area = -log(area)"
    )
    model = LinearRegression().fit(X, X @ [3, 1, 5])
    terms = (X - X.mean()) * [3, 1, 5]
    expected = terms.assign(area=terms["area"] + terms["log_area"], log_area=0)
    assert_allclose(explain_predictions(model, X), expected, atol=1e-9)


def test_identifier_of_a_sorted_table_is_no_source():
    X = pd.DataFrame({"id": range(100), "x": np.sort(rng.integers(30, size=100))})
    model = OLS().fit(X, X["x"] + rng.normal(size=100))
    assert explain_predictions(model, X[:1]).attrs["derived_columns"] == {}


def test_prediction_and_width_share_one_evaluation():
    evaluated = []

    class CachedModel:
        @cache_evaluation
        def predict(self, X):
            evaluated.append(len(X))
            return X.sum(axis=1)

        def predict_interval(self, X, level):
            return self.predict(X)[:, None] + [-level, level]

    explain_predictions(CachedModel(), np.eye(2), baseline=np.zeros((3, 2)))
    assert evaluated == [2 * 4 * 3, 3]  # rows × coalitions × baseline rows, then the baseline
