"""Tests of `read_training_table`."""

import numpy as np
import pandas as pd
import pytest

from hetreg.data.table.training import read_training_table


@pytest.fixture
def shops(tmp_path):
    frame = pd.DataFrame(
        {
            "week": np.arange(30)[::-1],
            "shop": [10**17 + number % 3 for number in range(30)],
            "notes": [*range(29), "unsure"],
            "sales": [None, None, *range(1, 29)],
        }
    )
    frame.to_csv(tmp_path / "shops.csv", index=False)
    return tmp_path / "shops.csv"


def test_missing_target_and_time_order(shops):
    training = read_training_table(shops, "SALES", drop=["notes", "shop"], time="week")
    assert training.n_dropped == 2
    assert training.X.to_dict("list") == {"week": list(range(28))}
    assert training.y.tolist() == list(range(28, 0, -1))


@pytest.mark.parametrize("time", [None, "week"])
def test_group_is_a_categorical_predictor_in_a_panel(shops, time):
    training = read_training_table(shops, "sales", drop=["notes"], group="shop", time=time)
    assert training.groups.nunique() == 3
    assert ("shop" in training.X.select_dtypes("category")) == (time is not None)


def test_total_row(shops):
    shops.write_text(shops.read_text() + f",,,{sum(range(29))}\n")
    with pytest.raises(ValueError, match="Row 32 looks like a total"):
        read_training_table(shops, "sales", drop=["notes"])
