import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.preprocessing import StandardScaler

from hetreg import OLS, Conformal, IntervalPipeline

rng = np.random.default_rng(0)


def test_column_descriptions_and_identifiers():
    X = pd.DataFrame({"PID": rng.permutation(10**4)[:60], "area": rng.permutation(10**4)[:60]})
    X["name"], X["kind"] = [f"name {row}" for row in range(60)], ["a", "b", "c"] * 20
    X["age"] = np.where(np.arange(60) % 7, rng.normal(size=60), np.nan)
    assert OLS().fit(X, rng.normal(size=60)).summary().sections["Columns"] == {
        "PID": "number, looks like an identifier",
        "area": "number",
        "name": "text, unused, looks like an identifier",
        "kind": "text, 3 categories",
        "age": "number, with the added features (missing)",
    }


def test_all_columns_are_available():
    X = pd.DataFrame(rng.normal(size=(100, 40))).add_prefix("column_")
    summary = OLS().fit(X, X["column_0"]).summary()
    assert "and 20 more" in str(summary)
    for text in (summary.to_text(max_columns=None), summary._repr_html_()):
        assert all(name in text for name in X)


def test_user_text_is_escaped():
    X = pd.DataFrame({"<b>x</b>\n\x1b[31m": rng.normal(size=30)})
    summary = OLS().fit(X, X.iloc[:, 0]).summary()
    assert "<b>" not in summary._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt;" in summary._repr_html_()
    assert r"<b>x</b>\n\x1b[31m" in str(summary)


def test_subclass_hook():
    class AnnotatedOLS(OLS):
        def _describe_fit(self):
            return super()._describe_fit() | {"Transform": "log"}

    steps = [("scaler", StandardScaler()), ("model", AnnotatedOLS())]
    summary = IntervalPipeline(steps).fit(rng.normal(size=(9, 1)), rng.normal(size=9)).summary()
    assert summary.sections["Fit"]["Transform"] == "log"
    assert summary.sections["Pipeline"]["scaler"] == "StandardScaler()"


def test_conformal_metrics_are_out_of_sample():
    """The trees fit the training rows exactly. The noise has standard deviation 1."""
    X, y = rng.normal(size=(1000, 2)), rng.normal(size=1000)
    model = Conformal(ExtraTreesRegressor(1), n_folds=4, random_state=0).fit(X, y)
    expected = {"rmse": 2**0.5, "coverage": 0.9, "width": 4.65, "interval_score": 5.83}
    assert model.held_out_metrics_ == pytest.approx(expected, rel=0.08)
    assert f"coverage {model.held_out_metrics_['coverage']:.1%}" in str(model.summary())
