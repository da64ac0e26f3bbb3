import numpy as np
import pandas as pd
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.diagnostic import het_breuschpagan, het_white

from hetreg import heteroscedasticity_tests


def make_data(n_features):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 10, (80, n_features))
    return X, 1 + X.sum(axis=1) + X[:, 0] * rng.normal(size=80)


def test_statistics_match_statsmodels():
    X, y = make_data(3)
    design = sm.add_constant(X)
    residuals = sm.OLS(y, design).fit().resid
    expected = [
        het_breuschpagan(residuals, design)[:2],
        het_white(residuals, design)[:2],
        het_breuschpagan(np.abs(residuals) ** 0.5, design)[:2],
    ]
    table = heteroscedasticity_tests(pd.DataFrame(1e6 + X), y)
    assert_allclose(table[["statistic", "p_value"]], expected, rtol=1e-6)
    assert table.df.tolist() == [3, 9, 3]


def test_white_df_with_indicator():
    X, y = make_data(2)
    assert heteroscedasticity_tests(np.column_stack([X[:, 0], X[:, 1] > 5]), y).df["White"] == 4
