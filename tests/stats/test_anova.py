from itertools import product

import numpy as np
import pandas as pd
import pingouin
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from hetreg.stats.anova import NotEstimableError, compute_repeated_measures_anova


def make_factorial_scores(level_counts, n_replications, n_methods=3, seed=0):
    rng = np.random.default_rng(seed)
    rows = list(product(*map(range, level_counts.values()), range(n_replications)))
    index = pd.MultiIndex.from_tuples(rows, names=[*level_counts, "replication"])
    trend = 0.3 * np.outer(index.get_level_values(0), range(n_methods))
    values = rng.normal(size=(len(rows), n_methods)) * np.arange(1, n_methods + 1) ** 2 + trend
    return pd.DataFrame(values, index=index, columns=list("abcdef"[:n_methods]))


def to_long_format(scores):
    return scores.reset_index().reset_index().melt(["index", *scores.index.names], var_name="m")


def test_sphericity_correction_matches_pingouin():
    scores = make_factorial_scores({"g": 1}, 15, n_methods=4)
    (actual,) = compute_repeated_measures_anova(scores, ["g"]).itertuples()
    reference = pingouin.rm_anova(scores.reset_index(drop=True), correction=True).iloc[0]
    assert [actual.F, actual.epsilon, actual.p, actual.generalised_eta2] == pytest.approx(
        reference[["F", "eps", "p_GG_corr", "ng2"]].tolist()
    )


def test_mixed_design_matches_pingouin():
    scores = make_factorial_scores({"g": 3}, 10)
    actual = compute_repeated_measures_anova(scores, ["g"])
    assert actual["effect"].tolist() == ["g", "method", "method × g"]
    for effect_size, column in {"np2": "partial_eta2", "ng2": "generalised_eta2"}.items():
        reference = pingouin.mixed_anova(
            to_long_format(scores), "value", "m", "index", "g", effsize=effect_size
        )
        expected = reference[["DF1", "DF2", "F", effect_size]].to_numpy(float)
        assert actual[["df1", "df2", "F", column]].to_numpy(float) == pytest.approx(expected)
    cell_residuals = scores - scores.groupby("g").transform("mean")
    assert actual["epsilon"][1] == pytest.approx(
        pingouin.epsilon(cell_residuals.reset_index(drop=True))
    )


def test_unbalanced_design_matches_statsmodels():
    scores = make_factorial_scores({"g": 3, "h": 2, "k": 2}, 5, n_methods=2)
    scores.iloc[[0, 1, 17, 33], 0] = np.nan
    actual = compute_repeated_measures_anova(scores, ["g", "h", "k"]).set_index("effect")["F"]
    for sign, prefix in {"+": [], "-": ["method"]}.items():
        fit = ols(f"I(a {sign} b) ~ C(g, Sum) * C(h, Sum) * C(k, Sum)", scores.reset_index()).fit()
        for term, f_statistic in anova_lm(fit, typ=3)["F"].dropna().items():
            names = prefix + [name for name in "ghk" if f"C({name}," in term]
            if names:
                assert actual[" × ".join(names)] == pytest.approx(f_statistic)


def test_empty_cell_error():
    with pytest.raises(NotEstimableError, match="every cell"):
        compute_repeated_measures_anova(
            make_factorial_scores({"g": 2, "h": 2}, 4).iloc[4:], ["g", "h"]
        )
