"""Tests of the detection of unit rows and total rows."""

import numpy as np
import pandas as pd
import pytest

from hetreg.data.table.rows import find_unlabeled_totals

BODY = "".join(f"S{row},2024-01-{row:02},{row}.5,{3 * row}\n" for row in range(1, 9))
HEADER = "station,day,depth,flow\n"


@pytest.mark.parametrize(
    "units",
    [",UTC,m,m3/s\n", "-,,[m],[m]\n", ",,m,\n", ",UTC,m,1\n", "name,date,m,1/s\n,,Avg,Max\n"],
)
def test_unit_rows(read_content, units):
    with pytest.warns(UserWarning, match="of units, such as row 2"):
        table = read_content(HEADER + units + BODY)
    assert table.equals(read_content(HEADER + BODY))


@pytest.mark.parametrize("row", ["S0,,no data,no data\n", ",,<0.5,2 l\n", "S1,,m,l\n", ",,m,1\n"])
def test_invalid_first_row_is_not_units(read_content, row):
    with pytest.raises(ValueError, match="'depth' should hold numbers, but row 2"):
        read_content(HEADER + row + BODY)


def make_sales():
    rng = np.random.default_rng(0)
    regions = np.repeat(["East", "North", "South", "West"], [5, 1, 7, 4])
    return pd.DataFrame({"region": regions, "sales": rng.uniform(1, 90, 17).round(2)})


@pytest.mark.parametrize("label", ["Subtotal", "{} Total", "Zwischensumme"])
@pytest.mark.parametrize("is_above", [False, True])
def test_labeled_totals(read_content, label, is_above):
    sales, rows = make_sales(), []
    for region, block in sales.groupby("region"):
        lines = block.to_csv(index=False, header=False)
        total = f"{label.format(region)},{block.sales.sum():.2f}\n"
        rows.append(total + lines if is_above else lines + total)
    with pytest.warns(UserWarning, match="5 rows of totals"):
        table = read_content(f"region,sales\n{''.join(rows)}Grand total,{sales.sales.sum()}\n")
    assert table.to_dict("list") == sales.to_dict("list")


def test_category_named_total(read_content):
    sales = make_sales().replace({"North": "Total", "West": "Total loss"})
    assert read_content(sales.to_csv(index=False)).to_dict("list") == sales.to_dict("list")


@pytest.mark.parametrize("grand_total", [[], [63]])
def test_unlabeled_totals(grand_total):
    values = pd.Series([4, 7, 9, 20, 5, 8, 13, 9, 6, 8, 7, 30, *grand_total], dtype=float)
    assert values[find_unlabeled_totals(values)].tolist() == [20, 13, 30, *grand_total]


def test_unlabeled_totals_in_random_counts():
    rng = np.random.default_rng(0)
    samples = [*rng.poisson(0.7, (300, 20)), *rng.integers(-2, 3, (300, 20))]
    assert not any(len(find_unlabeled_totals(pd.Series(row, dtype=float))) for row in samples)


def test_unit_row_with_a_description_of_a_category(read_content):
    with pytest.warns(UserWarning, match="of units"):
        table = read_content("site,depth\nname,m\n" + "Lyon,1.5\nNice,2\n" * 5)
    assert table.depth.tolist() == [1.5, 2] * 5
