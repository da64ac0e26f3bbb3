"""Tests of leakage detection."""

import numpy as np
import pandas as pd

from hetreg.data.table.leakage import detect_leakage_columns


def test_identifiers_and_target_copies():
    rng = np.random.default_rng(0)
    y = rng.lognormal(size=200)
    X = pd.DataFrame(
        {
            "n": np.arange(1.0, 201),
            "customerID": rng.permutation(10**6)[:200],
            "name": [f"P{number}" for number in range(200)],
            "log_y": np.log(y).round(2),
            "good_predictor": y * rng.lognormal(0, 0.1, 200),
            "income": rng.permutation(10**6)[:200],
            "year": np.arange(1800, 2000),
            "day": pd.date_range("2020-01-01", periods=200),
            "town": rng.choice(list("abc"), 200),
        }
    )
    assert {candidate.column: candidate.kind for candidate in detect_leakage_columns(X, y)} == {
        "n": "identifier",
        "customerID": "identifier",
        "name": "identifier",
        "log_y": "target copy",
    }
