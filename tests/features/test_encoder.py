"""Tests of the data frame encoder."""

import datetime

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hetreg import OLS
from hetreg.features import Encoder
from hetreg.models.columns import CategoryIndex


def encode_columns(train, new=None):
    encoder = Encoder.fit(pd.DataFrame(train))
    design = encoder.transform(pd.DataFrame(train if new is None else new))
    return dict(zip(encoder.names, design.T.tolist(), strict=True))


def test_text_and_booleans_match_statsmodels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=60), "town": rng.choice(list("cab"), 60), "new": rng.random(60) < 0.5}
    )
    y = frame.x + (frame.town == "b") + rng.normal(size=60)
    reference = smf.ols("y ~ x + town + new", frame.assign(y=y)).fit()
    model = OLS().fit(frame, y)
    assert model.encoder_.names == ["x", "new", "town=b", "town=c"]
    assert model.encoder_.sources == ["x", "new", "town", "town"]
    assert_allclose(model.coef_, reference.params[["x", "new[T.True]", "town[T.b]", "town[T.c]"]])


def test_median_imputation_with_indicator():
    design = encode_columns({"x": [1, 2, None, 1e9]}, {"x": [None, 50, 60, 70]})
    assert design == {"x": [2, 50, 60, 70], "x=(missing)": [1, 0, 0, 0]}


@pytest.mark.parametrize(
    "column",
    [
        pd.array([1, 0, None, 1], dtype="Int64"),
        pd.array([True, False, None, True], dtype="boolean"),
        pd.array([1.0, 0.0, None, 1.0], dtype="float64[pyarrow]"),
        pd.Series([True, False, None, True], dtype=object),
        pd.Series([1, 0.0, pd.NA, 1], dtype=object),
        pd.to_timedelta([1, 0, None, 1], unit="h"),
    ],
)
def test_numeric_dtypes(column):
    assert encode_columns({"x": column}) == {"x": [1, 0, 1, 1], "x=(missing)": [0, 0, 1, 0]}


@pytest.mark.parametrize(
    "column",
    [
        pd.to_datetime(["1970-01-02", "1971-01-01"]).as_unit("s"),
        pd.to_datetime(["1970-01-02", "1971-01-01"]).as_unit("ns"),
        pd.to_datetime(["1970-01-02 09:00", "1971-01-01 09:00"]).tz_localize("Asia/Tokyo"),
        pd.PeriodIndex(["1970-01-02", "1971-01-01"], freq="D"),
        [datetime.date(1970, 1, 2), datetime.date(1971, 1, 1)],
    ],
)
def test_date_dtypes(column):
    assert encode_columns({"day": column}) == {"day": [1, 365]}


def test_unseen_category():
    design = encode_columns({"c": list("aaaaabbbcc")}, {"c": ["z", None, "b"]})
    assert design == {"c=b": [0.3, 0.3, 1], "c=c": [0.2, 0.2, 0]}


def test_missing_category():
    design = encode_columns({"c": ["NA", "None", None] * 3}, {"c": ["None", None, "NA"]})
    assert design == {"c=None": [1, 0, 0], "c=(missing)": [0, 1, 0]}


def test_rare_category_pooling():
    train = {"c": ["a"] * 20 + ["b"] * 20 + [f"name {number}" for number in range(30)]}
    design = encode_columns(train, {"c": ["a", "b", "name 3", "unseen"]})
    assert design == {"c=b": [0, 1, 0, 0], "c=(rare)": [0, 0, 1, 1]}


def test_identifier_column():
    assert list(encode_columns({"x": range(12), "id": [f"P{number}" for number in range(12)]})) == [
        "x"
    ]


def test_numeric_categories():
    train = {"cylinders": pd.Categorical([4, 6, 8] * 3, categories=[8, 12, 4, 6])}
    for new in ([4, 6], [4.0, 6.0], ["4.0", " 6"]):
        assert encode_columns(train, {"cylinders": new}) == {
            "cylinders=4": [1, 0],
            "cylinders=6": [0, 1],
        }


def test_column_matching_by_name():
    design = encode_columns({"a": [1, 2], "b": [3, 4]}, {"extra": ["?"], "B ": [7], "a": [5]})
    assert design == {"a": [5], "b": [7]}


def test_novelties_masks():
    train = pd.DataFrame({"x": [0, 1, 2, 3], "z": [1, None, 2, 3], "c": list("abab")})
    new = pd.DataFrame({"x": [3, 3.5, None], "z": [None, 1, 0], "c": ["q", "a", "b"]})
    novelties = Encoder.fit(train).novelties(new)
    rows = {
        kind: {name: np.flatnonzero(mask).tolist() for name, mask in masks.items()}
        for kind, masks in vars(novelties).items()
    }
    assert rows == {"outside": {"x": [1], "z": [2]}, "unseen": {"c": [0]}, "missing": {"x": [2]}}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.integers(-5, 5) | st.none(),
            st.sampled_from([*"abcdefg", None]),
            st.integers(0, 6),
        ),
        min_size=1,
        max_size=15,
    ).filter(lambda rows: any(row[2] for row in rows))
)
def test_sample_weight_equivalence(rows):
    frame = pd.DataFrame(rows, columns=["x", "c", "count"]).astype({"x": float, "c": "str"})
    sample_weight = frame.pop("count").to_numpy()
    weighted = Encoder.fit(frame, sample_weight.astype(float))
    repeated = Encoder.fit(frame.loc[frame.index.repeat(sample_weight)])
    assert weighted.names == repeated.names
    assert_allclose(weighted.transform(frame), repeated.transform(frame))
    assert_array_equal(weighted.imputer.data_max, repeated.imputer.data_max)


@pytest.mark.parametrize(
    ("train", "new", "message"),
    [
        ({"x": ["1.5", "2", "oops", "4"]}, None, "'x' holds numbers, but row 2 has 'oops'"),
        ({"x": [1.5, 2, "oops", 4]}, None, "'x' holds numbers, but row 2 has 'oops'"),
        ({"x": [f"{number}.5" for number in range(20)]}, None, "'x' holds numbers as text"),
        ({"x": [1, 2]}, {"x": [1, "two"]}, "'x' held numbers in training, but row 1 has 'two'"),
        ({"x": [1, 2]}, {"x": pd.to_datetime(["2020-01-01"])}, "'x' held numbers"),
        ({"d": pd.to_datetime(["2020-01-01"])}, {"d": ["01/02/2020"]}, "'d' held dates"),
        ({"d": pd.to_datetime(["2020-01-01"])}, {"d": [43831]}, "'d' held dates"),
        ({"area": [1, 2]}, {"aera": [1]}, "no column 'area'. Did you mean 'aera'"),
        ({"x": [1], "X": [2]}, {"x": [1]}, "no column 'X'"),
        ({1: [1], "1": [2]}, None, "2 columns are named '1'"),
        ({"c": ["same"] * 4}, None, "No predictor is left"),
        ({"c": [f"k{number}" for number in range(1001)] * 5}, None, "the limit is 1,000"),
    ],
)
def test_invalid_input_errors(train, new, message):
    with pytest.raises(ValueError, match=message):
        encode_columns(train, new)


def test_numbers_among_mostly_placeholders():
    cells = ["not measured"] * 80 + [f"{value / 7:.2f}" for value in range(20)]
    with pytest.raises(ValueError, match="'lead' holds numbers, but row 0 has 'not measured'"):
        Encoder.fit(pd.DataFrame({"lead": cells}))


def test_design_does_not_depend_on_block_size(monkeypatch):
    frame = pd.DataFrame({"x": [1, np.nan, 3] * 10, "town": list("abcab") * 6})
    encoder, new = Encoder.fit(frame), frame.replace({"town": {"c": "unseen"}})
    expected = encoder.transform(new)
    monkeypatch.setattr("hetreg.features.encoder.MAX_BLOCK_CELLS", 16)
    np.testing.assert_array_equal(encoder.transform(new), expected)


def test_strata_match_integral_floats_as_text():
    index = CategoryIndex.fit(pd.DataFrame({"site": ["3", "4"]}), "site", "stratify_by")
    assert index.transform(pd.DataFrame({"site": ["4.0", "3.0", "3.5"]})).tolist() == [1, 0, -1]


@pytest.mark.parametrize("dtype", [float, object])
def test_column_without_training_values_accepts_text(dtype):
    frame = pd.DataFrame({"fee": pd.Series([np.nan] * 3, dtype=dtype), "area": [1.0, 2.0, 3.0]})
    encoder = Encoder.fit(frame)
    design = encoder.transform(frame.assign(fee=["$70 a month", None, "none"]))
    assert design.tolist() == [[0, 1], [0, 2], [0, 3]]
