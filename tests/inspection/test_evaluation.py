import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from hetreg import WLS, Conformal, evaluate_model


class StandardNormalModel:
    def predict(self, X):
        return np.zeros(len(X))

    def predict_quantiles(self, X, taus):
        return np.tile(stats.norm.ppf(taus), (len(X), 1))

    def predict_interval(self, X, level):
        return self.predict_quantiles(X, [(1 - level) / 2, (1 + level) / 2])


MODEL = StandardNormalModel()


def test_scores_match_normal_expectations():
    y = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    table = evaluate_model(MODEL, np.zeros((2000, 1)), y, level=0.8)
    z, limits = stats.norm.ppf(0.9), stats.binomtest(1600, 2000).proportion_ci()
    expected = [2000, 0.8, *limits, 2 * z, 20 * stats.norm.pdf(z), np.pi**-0.5, 1, False]
    assert table.loc["all"].tolist() == pytest.approx(expected, rel=0.004)
    assert "It does not fall short of 80% beyond chance." in table.attrs["verdict"]


def test_subgroup_tests_match_holm():
    n_covered = np.array([90, 70, 81, 82, 100, 84])
    y = 9.0 * (np.arange(100) >= n_covered[:, None]).ravel()
    X = pl.DataFrame({"site": np.repeat(list("abcdef"), 100)})
    table = evaluate_model(MODEL, X, y, by="site")
    expected = multipletests(stats.binom.cdf(n_covered, 100, 0.9), 0.025, "holm")[0]
    assert table.index.tolist() == ["all", *"abcdef"]
    assert table["undercovers"].tolist() == [True, *expected]
    assert "in 2 of 6 subgroups: 'b' (70.0%), 'c' (81.0%)." in table.attrs["verdict"]


@pytest.mark.parametrize(
    ("by", "first_labels", "n_subgroups"),
    [
        (["all", None] * 50, ["'all'", "(missing)"], 2),
        (np.arange(100) % 25, [0, 1], 25),
        (np.arange(100) + 0.5, ["0.5 to 9.5", "10.5 to 19.5"], 10),
        (pd.date_range("2024-01-01", periods=100), ["2024-01-01 to 2024-01-10"], 10),
    ],
)
def test_subgroup_labels(by, first_labels, n_subgroups):
    table = evaluate_model(MODEL, np.zeros((100, 1)), np.zeros(100), by=by)
    assert table.index[1 : 1 + len(first_labels)].tolist() == first_labels
    assert table["n_samples"].tolist() == [100] + [100 // n_subgroups] * n_subgroups


def test_noise_scale_and_unavailable_crps():
    X, y = np.arange(1.0, 21)[:, None], np.cos(np.arange(20))
    model = WLS().fit(X, y, noise_scale=X[:, 0])
    expected = np.diff(model.predict_interval(X, noise_scale=X[:, 0])).mean()
    assert evaluate_model(model, X, y, noise_scale=X[:, 0]).width["all"] == pytest.approx(expected)
    assert np.isnan(evaluate_model(Conformal().fit(X, y), X, y).crps["all"])


def test_misaligned_input():
    X, y = pd.DataFrame({"x": [1, 2, 3]}), pd.Series([3.0, 2, 1])
    with pytest.raises(ValueError, match="index of y"):
        evaluate_model(MODEL, X, y.sort_values())
    with pytest.raises(ValueError, match=r"by must be a column of X or have shape \(3,\)"):
        evaluate_model(MODEL, X, y, by=["x"])


def test_integer_weights_equal_repeated_rows():
    rng = np.random.default_rng(0)
    y, weights = 1.3 * rng.normal(size=90), rng.integers(4, size=90)
    X = pd.DataFrame({"site": np.where(weights == 0, "unused", rng.choice(["a", "b"], 90))})
    rows = np.arange(90).repeat(weights)
    actual = evaluate_model(MODEL, X, y, by="site", sample_weight=weights)
    expected = evaluate_model(MODEL, X.iloc[rows], y[rows], by="site")
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("factor", [0.1, 1e-200, 1000.5])
def test_relative_weights_use_the_effective_sample_size(factor):
    # Σw = 150 and Σw² = 450, so the effective size is 50, of which 80% is covered.
    weights, y = np.repeat([1.0, 1, 4], [30, 20, 25]), np.repeat([9, 0, 0], [30, 20, 25])
    scores = evaluate_model(MODEL, np.zeros((75, 1)), y, sample_weight=factor * weights).loc["all"]
    expected = [75, 0.8, *stats.binomtest(40, 50).proportion_ci()]
    assert scores.iloc[:4].tolist() == pytest.approx(expected)
    assert scores["undercovers"] == (stats.binom.cdf(40, 50, 0.9) < 0.025)
