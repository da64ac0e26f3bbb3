"""The blocks of a page: HTML fragments, and tables, figures and cards that also export files."""

from base64 import b64encode
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from hetreg.data.table.export import write_csv
from hetreg.report.rendering.escaping import escape_latex, sanitize_file_name, to_single_line
from hetreg.report.rendering.templating import BLOCK_MACROS

MAX_EXPANDED_ROWS = 30  # longer tables are collapsed
MAX_DISPLAYED_ROWS = 400  # further rows appear only in the exported files
MIN_DENSE_COLUMNS = 10
BOLD_CSS_CLASSES = ("winner", "emphasized")


@dataclass(frozen=True)
class TableCell:
    """Cell text with an optional CSS class, color swatch, link and second line (`subtext`)."""

    text: str
    css_class: str = ""
    color: str = ""
    link: str = ""
    subtext: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.subtext}".strip()

    def __html__(self) -> Markup:
        return BLOCK_MACROS.table_cell(self)


@dataclass(frozen=True)
class TableBlock:
    """A table that is rendered as HTML and exported as CSV and LaTeX.

    Attributes
    ----------
    name : str
        Suffix of the exported file names.
    caption : str
        Plain text displayed above the table.
    formatted : DataFrame
        Strings and `TableCell` objects for the HTML and LaTeX output.
    data : DataFrame or None
        Unrounded values for the CSV file. If None, `formatted` is exported.
    text_column_count : int
        Number of leading columns that are left-aligned.
    collapsed : bool
        Whether the table is initially hidden, regardless of its length.
    max_expanded_rows : int
        Number of rows above which the table is initially hidden.
    column_groups : list of (str, int)
        Label and column count of each cell in an additional header row.
    latex_widths : dict
        Width in em of each column that LaTeX should wrap.
    """

    name: str
    caption: str
    formatted: pd.DataFrame
    data: pd.DataFrame | None = None
    _: KW_ONLY
    text_column_count: int = 1
    collapsed: bool = False
    max_expanded_rows: int = MAX_EXPANDED_ROWS
    column_groups: list[tuple[str, int]] = field(default_factory=list)
    latex_widths: dict[str, int] = field(default_factory=dict)

    @property
    def is_dense(self) -> bool:
        return self.formatted.shape[1] >= MIN_DENSE_COLUMNS

    def export_and_render(self, report_directory: Path, page_name: str) -> Markup:
        """Write the CSV and LaTeX files, and return the HTML that links to them."""
        stem = _prepare_export_stem(report_directory, "tables", f"{page_name}-{self.name}")
        paths = {"CSV": stem.with_suffix(".csv"), "LaTeX": stem.with_suffix(".tex")}
        self._write_csv(report_directory / paths["CSV"])
        (report_directory / paths["LaTeX"]).write_text(self._format_latex(), encoding="utf-8")
        return self.render(paths)

    def render(self, paths: dict[str, Path] | None = None) -> Markup:
        """Return the HTML, with a link to each of the exported `paths`."""
        rows = self.formatted.head(MAX_DISPLAYED_ROWS).to_numpy(dtype=object)
        collapsed = self.collapsed or len(self.formatted) > self.max_expanded_rows
        return BLOCK_MACROS.table(self, rows, collapsed, paths or {})

    def _write_csv(self, path: Path) -> None:
        data = self.formatted.map(str) if self.data is None else self.data
        object_columns = data.select_dtypes(["object", "category"], exclude="str").columns
        data = data.astype(dict.fromkeys(object_columns, "str"))
        with path.open("wb") as file:
            write_csv(data.rename(columns=str).reset_index(drop=True), file)

    def _format_latex(self) -> str:
        column_specs = "".join(
            f"p{{{self.latex_widths[name]}em}}"
            if name in self.latex_widths
            else ("l" if index < self.text_column_count else "r")
            for index, name in enumerate(self.formatted.columns)
        )
        group_cells = [
            rf"\multicolumn{{{column_count}}}{{c}}{{{escape_latex(label)}}}"
            for label, column_count in self.column_groups
        ]
        lines = [
            f"% {to_single_line(self.caption)}",
            rf"\begin{{tabular}}{{{column_specs}}}",
            r"\toprule",
            *([" & ".join(group_cells) + r" \\"] if group_cells else []),
            _format_latex_row(self.formatted.columns),
            r"\midrule",
            *map(_format_latex_row, self.formatted.to_numpy(dtype=object)),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class FigureBlock:
    """A matplotlib figure that is exported as SVG and PDF."""

    name: str
    caption: str
    figure: Figure

    def export_and_render(self, report_directory: Path, page_name: str) -> Markup:
        """Write both files, and return HTML that embeds the SVG so the page is self-contained."""
        stem = _prepare_export_stem(report_directory, "figures", f"{page_name}-{self.name}")
        paths = {"PDF": stem.with_suffix(".pdf"), "SVG": stem.with_suffix(".svg")}
        svg = self._draw_svg()
        (report_directory / paths["SVG"]).write_bytes(svg)
        self.figure.savefig(report_directory / paths["PDF"], metadata={"CreationDate": None})
        return BLOCK_MACROS.figure(self.caption, b64encode(svg).decode(), paths)

    def render(self) -> Markup:
        """Return the HTML without exporting a file."""
        return BLOCK_MACROS.figure(self.caption, b64encode(self._draw_svg()).decode(), {})

    def _draw_svg(self) -> bytes:
        # With a layout engine, every savefig computes the layout and draws the figure twice.
        if engine := self.figure.get_layout_engine():
            engine.execute(self.figure)
            self.figure.set_layout_engine(None)
        content = BytesIO()
        self.figure.savefig(content, format="svg", metadata={"Date": None})
        return content.getvalue()


class SummaryCard(NamedTuple):
    topic: str
    conclusion: str
    evidence: str


@dataclass(frozen=True)
class CardsBlock:
    """A row of summary cards that is exported as a text file with one line per card."""

    name: str
    cards: list[SummaryCard]

    def export_and_render(self, report_directory: Path, page_name: str) -> Markup:
        """Write the text file, and return the HTML that links to it."""
        stem = _prepare_export_stem(report_directory, "tables", f"{page_name}-{self.name}")
        path = stem.with_suffix(".txt")
        lines = [
            to_single_line(f"{card.topic}: {card.conclusion}. {card.evidence}") + "\n"
            for card in self.cards
        ]
        (report_directory / path).write_text("".join(lines), encoding="utf-8")
        return BLOCK_MACROS.cards(self.cards, {"TXT": path})

    def render(self) -> Markup:
        """Return the HTML without exporting a file."""
        return BLOCK_MACROS.cards(self.cards, {})


Block = Markup | TableBlock | FigureBlock | CardsBlock


def render_title(text: str) -> Markup:
    return BLOCK_MACROS.title(text)


def render_heading(text: str) -> Markup:
    return BLOCK_MACROS.heading(text)


def render_paragraph(text: str) -> Markup:
    return BLOCK_MACROS.paragraph(text)


def render_note(text: str) -> Markup:
    """Render a highlighted paragraph, for a warning or a missing result."""
    return BLOCK_MACROS.note(text)


def _prepare_export_stem(report_directory: Path, subdirectory: str, name: str) -> Path:
    """Create `subdirectory`, and return a path without suffix, relative to `report_directory`."""
    (report_directory / subdirectory).mkdir(parents=True, exist_ok=True)
    return Path(subdirectory, sanitize_file_name(name))


def _format_latex_row(cells: Iterable[object]) -> str:
    return " & ".join(map(_format_latex_cell, cells)) + r" \\"


def _format_latex_cell(cell: object) -> str:
    is_bold = isinstance(cell, TableCell) and cell.css_class in BOLD_CSS_CLASSES
    return rf"\textbf{{{escape_latex(cell)}}}" if is_bold else escape_latex(cell)
