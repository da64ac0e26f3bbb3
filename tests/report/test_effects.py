from io import StringIO

import numpy as np
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from sklearn.inspection import partial_dependence
from sklearn.tree import DecisionTreeRegressor

from hetreg import OLS, plot_effects
from hetreg.report.effects import partial_effects

SPECIAL_TEXT = r"$\nope{$ <b>"


class AnalyticModel:
    """The prediction depends only on `x`, and the interval width only on the text column."""

    def predict(self, X):
        return 2 * X["x"].to_numpy()

    def predict_interval(self, X, level):
        half_width = np.where(X[SPECIAL_TEXT] == SPECIAL_TEXT, 3, 1) * level
        return self.predict(X)[:, None] + np.outer(half_width, [-1, 1])


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "x": np.linspace(0, 1, 60),
            SPECIAL_TEXT: [SPECIAL_TEXT, "plain", "plain"] * 20,
            "day": pd.date_range("2020-01-01", periods=60),
            "empty": np.nan,
        }
    )


def test_separate_location_and_scale_effects(frame):
    effects = partial_effects(AnalyticModel(), frame, level=0.5)
    assert list(effects) == ["x", SPECIAL_TEXT, "day"]
    assert effects["x"]["centre"].tolist() == pytest.approx(2 * effects["x"]["value"])
    assert effects["x"]["width"].tolist() == pytest.approx([5 / 3] * 25)
    assert effects[SPECIAL_TEXT].to_numpy().tolist() == [
        ["plain", pytest.approx(1), pytest.approx(1)],
        [SPECIAL_TEXT, pytest.approx(1), pytest.approx(3)],
    ]


def test_array_input_matches_sklearn():
    X = np.random.default_rng(0).normal(size=(80, 2))
    tree = DecisionTreeRegressor(max_depth=4).fit(X, X[:, 0] * X[:, 1])
    actual = partial_effects(tree, X)[1]
    grid = {1: actual["value"].to_numpy()}
    reference = partial_dependence(tree, X, [1], custom_values=grid, method="brute")
    assert list(actual) == ["value", "centre"]
    assert actual["centre"].to_numpy() == pytest.approx(reference["average"][0])


def test_special_characters_in_labels(frame):
    svg = StringIO()
    plot_effects(AnalyticModel(), frame).savefig(svg, format="svg")
    assert svg.getvalue().count(r"$\nope{$ &lt;b&gt;") == 2


def test_unknown_column_error(frame):
    with pytest.raises(ValueError, match="no column 'z'"):
        plot_effects(AnalyticModel(), frame, columns=["z"])


def test_figure_displays_without_inline_backend():
    X = pd.DataFrame({"dose": [0.0, 1.0, 2.0] * 10})
    figure = plot_effects(OLS().fit(X, X["dose"] + [0.5, -0.5] * 15), X)
    outputs, _ = DisplayFormatter().format(figure)
    assert outputs["image/png"].startswith(b"\x89PNG")
