import csv

import pandas as pd
import pytest

from hetreg.report.rendering.blocks import (
    CardsBlock,
    SummaryCard,
    TableBlock,
    TableCell,
    render_heading,
    render_note,
    render_paragraph,
    render_title,
)

SPECIAL_TEXT = r"=SUM(A1) <b>&{0} 5% $x_1$ \end"
ESCAPED_PREFIX = "=SUM(A1) &lt;b&gt;&amp;{0}"


def test_table_escaping(tmp_path):
    cells = [SPECIAL_TEXT, TableCell(SPECIAL_TEXT, subtext=SPECIAL_TEXT)]
    formatted = pd.DataFrame({SPECIAL_TEXT: cells}, index=[0, 0])
    table = TableBlock(f"../{SPECIAL_TEXT}", SPECIAL_TEXT, formatted)
    html = table.export_and_render(tmp_path, "page")
    assert "<b>" not in html
    assert html.count(ESCAPED_PREFIX) == 5

    (csv_path,) = (tmp_path / "tables").glob("*.csv")
    csv_cells = [cell for (cell,) in csv.reader(csv_path.read_text().splitlines())]
    assert csv_cells == [f"'{SPECIAL_TEXT}", f"'{SPECIAL_TEXT}", f"'{SPECIAL_TEXT} {SPECIAL_TEXT}"]
    latex_row = r"=SUM(A1) \textless{}b\textgreater{}\&\{0\} 5\% \$x\_1\$ \textbackslash{}end \\"
    assert csv_path.with_suffix(".tex").read_text().splitlines().count(latex_row) == 2


@pytest.mark.parametrize("render", [render_title, render_heading, render_paragraph, render_note])
def test_text_escaping(render):
    html = render(SPECIAL_TEXT)
    assert "<b>" not in html
    assert ESCAPED_PREFIX in html


def test_card_escaping(tmp_path):
    cards = CardsBlock("cards", [SummaryCard(SPECIAL_TEXT, SPECIAL_TEXT, SPECIAL_TEXT)])
    assert cards.export_and_render(tmp_path, "page").count(ESCAPED_PREFIX) == 3
    assert (tmp_path / "tables/page-cards.txt").read_text().count(SPECIAL_TEXT) == 3


def test_long_table_truncation(tmp_path):
    table = TableBlock("long", "A caption.", pd.DataFrame({"value": range(1000)}))
    html = table.export_and_render(tmp_path, "page")
    assert "<summary>Show the first 400 of 1,000 rows</summary>" in html
    assert html.count("<td>") == 400
    assert len(pd.read_csv(tmp_path / "tables/page-long.csv")) == 1000
