"""Tests of `read_table` on valid, ambiguous and invalid files."""

import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from hetreg.data.read_options import ReadOptions
from hetreg.data.table import limits, read_table

CLEAN = """\
area,town,garden,sold,price
1701.5,Zürich,True,2021-07-26,913382
,NA,False,2022-03-08,-5
390.25,None,True,2021-10-02,690025
"""
TABLE = pd.DataFrame(
    {
        "area": [1701.5, np.nan, 390.25],
        "town": pd.Categorical(["Zürich", "NA", "None"]),
        "garden": [1.0, 0.0, 1.0],
        "sold": pd.to_datetime(["2021-07-26", "2022-03-08", "2021-10-02"]).as_unit("us"),
        "price": [913382.0, -5.0, 690025.0],
    }
)
ROWS = [
    ["area", "town", "garden", "sold", "price"],
    [1701.5, "Zürich", True, datetime.date(2021, 7, 26), 913382],
    [None, "NA", False, datetime.date(2022, 3, 8), -5],
    [390.25, "None", True, datetime.date(2021, 10, 2), 690025],
]


@pytest.fixture
def read_workbook(tmp_path):
    def read_file(sheets, **options):
        workbook = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "table.xlsx")
        return read_table(tmp_path / "table.xlsx", ReadOptions(**options)).reset_index(drop=True)

    return read_file


def make_column_text(*cells, separator="\t"):
    return f"x{separator}k\n" + "".join(f"{cell}{separator}a\n" for cell in cells)


TEXT_VARIANTS = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("913", "913."),
    "thousands commas": CLEAN.replace("913382", '"913,382"'),
    "currency": CLEAN.replace("913382", '"$913,382"').replace("-5", "-$5"),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Houses, as sold\n\n" + CLEAN,
    "padded title": "Houses,,,,\nExported:,2024-01-31,,,\n" + CLEAN,
    "row labels": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "typographic minus": CLEAN.replace("-5", "−5"),
    "R's missing value": CLEAN.replace("\n,NA", "\nNA,NA"),
    "spreadsheet error": CLEAN.replace("\n,NA", "\n#DIV/0!,NA"),
    "spill error": CLEAN.replace("\n,NA", "\n#SPILL!,NA"),
    "translated error": CLEAN.replace("\n,NA", "\n#WERT!,NA"),
    "comments": '# a, b, c, d, e\n# 5" pipe, "open\n#\n' + CLEAN,
    "long comment block": "% licence; text\n" * 300 + CLEAN,
    "commented header": "# Houses\n# " + CLEAN,
    "comment between rows": CLEAN.replace("\n,NA", "\n# sold twice\n,NA"),
    "aligned columns": "  " + CLEAN.replace("\n,", "\nNA,").replace(",", " \t  "),
    "title above spaces": "Houses sold in the town of Bern\n"
    + CLEAN.replace("\n,", "\nNA,").replace(",", " "),
    "commented space-delimited header": "# " + CLEAN.replace("\n,", "\nNA,").replace(",", " "),
    "capital booleans": CLEAN.replace("True", "TRUE"),
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
@pytest.mark.filterwarnings("error")
def test_text_files(read_content, variant):
    assert_frame_equal(read_content(TEXT_VARIANTS[variant]), TABLE)


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": ROWS},
        {"notes": [["Read me"], ["Prices of 2021"]], "data": ROWS, "empty": []},
        {"data": [["Houses"], [], *([None, *row] for row in ROWS), [], [None, " "]]},
        {"data": [[cell if cell is None else str(cell) for cell in row] for row in ROWS]},
    ],
)
def test_workbooks(read_workbook, sheets):
    assert_frame_equal(read_workbook(sheets), TABLE)


def test_multiple_data_sheets(read_workbook):
    sheets = {"2021": ROWS[:3], "2022": ROWS}
    with pytest.raises(ValueError, match=r"'2021', '2022' all hold data.*--sheet"):
        read_workbook(sheets)
    assert_frame_equal(read_workbook(sheets, sheet=2022), TABLE)


def test_decimal_comma_with_stored_numbers(read_workbook):
    table = read_workbook({"data": [["x", "k"], [1.234, "a"], ["12,5", "a"], ["1.234", "a"]]})
    assert table.x.tolist() == [1.234, 12.5, 1234]


def test_parquet(read_content):
    stored = TABLE.astype({"town": "str", "garden": bool, "price": "Int64"})
    assert_frame_equal(read_content(stored.to_parquet(), "table.parquet"), TABLE)
    assert_frame_equal(read_content(stored.set_index("area").to_parquet(), "table.PARQUET"), TABLE)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (pd.to_timedelta([90, -30, None], unit="min"), [1.5, -0.5, np.nan]),
        ([datetime.time(12, 30), None], [12.5, np.nan]),
        ([Decimal("1.234"), None], [1.234, np.nan]),
        (pd.array([True, None], dtype="boolean"), [1, np.nan]),
        (pd.array([7, None], dtype="Int64"), [7, np.nan]),
        (pd.to_datetime(["2024-01-01 01:00+01:00"]), pd.to_datetime(["2024-01-01"])),
        ([datetime.date(2024, 1, 1), None], pd.to_datetime(["2024-01-01", None])),
    ],
)
def test_parquet_dtypes(read_content, stored, expected):
    assert_array_equal(
        read_content(pd.DataFrame({"x": stored}).to_parquet(), "t.parquet").x, expected
    )


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["12.5%", "100 %"], {}, [0.125, 1]),
        (["1 234,5", "7,25"], {}, [1234.5, 7.25]),
        (["1,234", "950"], {"decimal": "."}, [1234, 950]),
        (["1,234", "950"], {"decimal": ","}, [1.234, 950]),
        (["1,234", "1,234,567"], {}, [1234, 1234567]),
        (["+1.5E3", ".5", "2."], {}, [1500, 0.5, 2]),
        (["18.30.00", "09.00.36", "00.00.00"], {}, [18.5, 9.01, 0]),
        (["12:30 AM", "12:30 PM", "6:15pm"], {}, [0.5, 12.5, 18.25]),
        (["($1,250.50)", "7.5-", "(5%)", "$3"], {}, [-1250.5, -7.5, -0.05, 3]),
        (["12:30", "0:00:36"], {}, [12.5, 0.01]),
        (["-999.0", "dry", "3"], {"missing": [-999, "dry"]}, [np.nan, np.nan, 3]),
    ],
)
def test_numbers(read_content, cells, options, expected):
    assert_array_equal(read_content(make_column_text(*cells), **options).x, expected)


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["01/02/2024", "31/01/2024"], {}),
        (["2/1/2024", "1/31/2024"], {}),
        (["2/1/24 12:00 AM", "1/31/24 12:00 AM"], {}),
        (["01.02.2024", "31.01.2024"], {}),
        (["2024/02/01", "2024/1/31"], {}),
        (["1 Feb 2024", "January 31, 2024"], {}),
        (["01-Feb-24", "31JAN2024"], {}),
        (["2024-02-01T01:00:00+01:00", "2024-01-31T00:00:00Z"], {}),
        (["01/02/2024"], {"date_order": "dmy"}),
        (["02/01/2024"], {"date_order": "mdy"}),
    ],
)
def test_dates(read_content, cells, options):
    expected = [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-01-31")][: len(cells)]
    assert read_content(make_column_text(*cells), **options).x.tolist() == expected


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["1", "2", "3+"] * 5, {}),
        (["36 months", "60 months"], {}),
        (["placebo"] * 20 + ["0.5", "1.5"] * 5, {}),
        (["Market 2020", "Junction 2021"], {}),
        (["50-", "55-"], {}),
        (["May", "June", "None"], {}),
        (["00123", "123"], {"text": ["x"]}),
    ],
)
def test_categories(read_content, cells, options):
    assert read_content(make_column_text(*cells), **options).x.tolist() == cells


def test_case_variant_labels_warn(read_content):
    with pytest.warns(UserWarning, match="'Aa', 'aa', which count as different"):
        assert read_content(make_column_text("aa", "Aa")).x.tolist() == ["aa", "Aa"]


def test_multiline_column_name(read_content):
    assert read_content('"area\n(m²)",k\n1,2\n').to_dict("list") == {"area (m²)": [1], "k": [2]}


def test_years_as_column_names(read_content):
    assert list(read_content("country,1999,2000\nPeru,5,6\n")) == ["country", "1999", "2000"]


def test_empty_line_in_single_column(read_content):
    assert_array_equal(read_content("x\n1\n\n3\n\n").x, [1, np.nan, 3])


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=8), st.booleans())
def test_float_round_trip(tmp_path_factory, numbers, european):
    frame = pd.DataFrame({"x": [0.5, *numbers], "y": 1.0})
    path = tmp_path_factory.mktemp("numbers") / "table.csv"
    frame.to_csv(path, index=False, **({"sep": ";", "decimal": ","} if european else {}))
    assert_array_equal(read_table(path), frame)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n,,\n", "is empty"),
        ("a,b\n", "no rows of data"),
        ("1.5,2\n3,4\n", "Row 1 should hold a name for each column.*--header-row"),
        (
            "Title\n\n" + make_column_text(1, 2, "three", 4),
            "'x' should hold numbers, but row 6 has 'three'",
        ),
        (make_column_text(*[f"{number} kg" for number in range(20)]), "row 2 has '0 kg'"),
        (make_column_text("$5.5", "€6", "$7"), "row 3 has '€6'"),
        (make_column_text("1.5", "2.5", "3,5"), "row 4 has '3,5'"),
        (make_column_text("1.5", "inf"), "infinity in row 3"),
        (make_column_text("1,234", "950"), "'1,234' in row 2.*--decimal"),
        (make_column_text("1.200", "950", separator=";"), "'1.200' in row 2.*--decimal"),
        (make_column_text("01/02/2024", "03/02/2024"), "'01/02/2024' in row 2.*--date-order"),
        (
            make_column_text("13/02/2024", "14/02/2024", "02/15/2024"),
            "should hold dates, but row 4",
        ),
        (make_column_text("2024-02-28", "2024-02-30"), "should hold dates, but row 3"),
        (CLEAN + "1,Bern, BE,True,2021-01-01,5\n", "Row 5 has 6 fields"),
        (CLEAN + "1,Bern", "Row 5 has 2 fields"),
        ('x,k\n1,"a\n2,b\n', "Row 2 has a quotation mark"),
        ('x,k\n1,"\n2,b\n3,"\n4,b\n', "Row 2 has a quotation mark.*3 rows"),
        ('k\tx\n"ripe\t1\n6"\t2\n', "Row 2 has a quotation mark.*2 rows"),
        (make_column_text(*["-"] * 30, 1.5, 1.5), "row 2 has '-'.*--missing"),
        (make_column_text(*["n.d."] * 30, "1,5", "2,5", "7,25"), "row 2 has 'n.d.'"),
        (make_column_text(*["open"] * 30, *(f"2024-01-0{day}" for day in "123")), "hold dates"),
        (make_column_text("three", 1, 2, 4), "row 2 has 'three'"),
        ("x,x\n1,2\n", "2 columns are named 'x'"),
        (CLEAN.encode("cp1252"), "not utf-8 text.*--encoding"),
    ],
)
def test_invalid_file_errors(read_content, content, message):
    with pytest.raises(ValueError, match=message):
        read_content(content)


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet"])
def test_wrong_extension(read_content, name):
    with pytest.raises(ValueError, match="not a readable"):
        read_content(CLEAN, name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_explicit_encoding(read_content, encoding):
    assert_frame_equal(read_content(CLEAN.encode(encoding), encoding=encoding), TABLE)


@pytest.mark.parametrize("limit", ["rows", "columns", "bytes"])
def test_limits(read_content, monkeypatch, limit):
    monkeypatch.setitem(limits.LIMITS, limit, 2)
    with pytest.raises(ValueError, match=f"limit of 2 {limit}"):
        read_content(CLEAN)


@pytest.mark.parametrize("separator", ["\t", " ", ","])
@pytest.mark.parametrize("row_names", [['"1"', '"5"', '"3"'], ["Fiat", "Audi", "Saab"]])
def test_row_names_without_header_cell(read_content, separator, row_names):
    rows = [['"x"', '"city"'], *([name, "2.5", '"New York"'] for name in row_names)]
    with pytest.warns(UserWarning, match="read as a row name"):
        table = read_content("".join(separator.join(row) + "\n" for row in rows))
    assert table.to_dict("list") == {"x": [2.5] * 3, "city": ["New York"] * 3}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("floor area\n7,5\n12\nNA\n1.234,25\n", [7.5, 12, np.nan, 1234.25]),
        ("x\n1,234.5\n12\n", [1234.5, 12]),
        ("home town\nNew York\nLa Paz\n", ["New York", "La Paz"]),
        ("sale date\n1 Jan 2024\n2 Jan 2024\n", pd.date_range("2024-01-01", periods=2)),
    ],
)
def test_single_column(read_content, content, expected):
    assert_array_equal(read_content(content)[content.split("\n")[0]], expected)


@pytest.mark.parametrize("name", ["#", "# of rooms"])
def test_column_name_with_comment_prefix(read_content, name):
    assert read_content(f"{name},y\n1,2\n3,4\n").to_dict("list") == {name: [1, 3], "y": [2, 4]}


def test_multiline_cell(read_content):
    address = "12 Main St\nSpringfield, IL"
    table = read_content(f'x,address\n1,"{address}"\n2,b\n')
    assert table.address.tolist() == [" ".join(address.split()), "b"]


def test_message_length_with_many_columns(read_content):
    names = ",".join(f"column{index}" for index in range(3000))
    with pytest.raises(ValueError, match="2,992 more") as error:
        read_content(f"{names}\n{'1,' * 2999}1\n", text=["absent"])
    assert len(str(error.value)) < 400
