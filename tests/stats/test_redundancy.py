import numpy as np
import pytest

from hetreg.stats.redundancy import find_derived_columns


def test_monotone_and_nested_functions():
    rng = np.random.default_rng(0)
    x = rng.integers(3000, size=256).astype(float)
    columns = [x, x // 1000, x // 100 % 10, -np.sqrt(x), x % 7, x + rng.normal(0, 30, 256)]
    X = np.column_stack(columns)
    X[rng.random(X.shape) < 0.02] = np.nan
    assert find_derived_columns(X, range(6)) == {1: 0, 2: 0, 3: 0}


@pytest.mark.parametrize("n_rows", [1, 5, 20, 256])
def test_independent_columns_have_no_source(n_rows):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, 40))
    rare_indicators = rng.random(values.shape) < 0.01
    mostly_missing = np.where(rng.random(values.shape) < 0.9, np.nan, rng.normal(size=values.shape))
    X = np.hstack([values, rare_indicators, mostly_missing, np.ones((n_rows, 2))])
    assert find_derived_columns(X, range(X.shape[1])) == {}
