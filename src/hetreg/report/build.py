"""Execute the notebooks, and write each as an HTML page without its code cells."""

import json
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

import jupytext
import mistune
import nbformat
from markupsafe import Markup
from mistune.toc import add_toc_hook
from nbformat import NotebookNode

import hetreg.report.notebook  # noqa: F401  imported once, before the workers are forked
from hetreg.report.designs import get_design
from hetreg.report.execution import execute_notebook
from hetreg.report.pages import INDEX_PAGE, PageSpec, plan_pages
from hetreg.report.rendering.templating import BLOCK_MACROS, ENVIRONMENT
from hetreg.study.locations import ROOT
from hetreg.utils.garbage_collection import reduce_garbage_collection

NOTEBOOK_DIRECTORY = ROOT / "workflow/notebooks"
USER_PREAMBLE = """import sys

from hetreg.report.notebook import ReportPage

run_directory, study_name = "..", {study_name!r}
page = ReportPage(run_directory, study_name, {page_name!r})
results, study = page.results, page.results.studies[study_name]
sys.path.append(str(results.run_directory))"""
EMPTY_HEADING_PATTERNS = (r"<h3[^>]*>[^<]*</h3>\s*(?=<h[23]|$)", r"<h2[^>]*>[^<]*</h2>\s*(?=<h2|$)")
MANIFEST_NAME = ".files"


def build_report(run_directory: Path, threads: int = 1) -> None:
    """Write `reports/` from `results/` in `run_directory`, building `threads` pages at a time.

    Files listed in the previous report's manifest are deleted first. Other files are preserved.
    """
    report_directory = run_directory / "reports"
    report_directory.mkdir(exist_ok=True)
    config = json.loads((run_directory / "results/provenance.json").read_bytes())["config"]
    pages = plan_pages(config)
    _remove_previous_report(report_directory)
    with (
        ProcessPoolExecutor(
            min(threads, len(pages)), initializer=reduce_garbage_collection
        ) as pool,
        (report_directory / MANIFEST_NAME).open("w") as manifest,
    ):
        for paths in pool.map(partial(_build_page, report_directory, config), pages):
            print(*paths, sep="\n", file=manifest, flush=True)


def _remove_previous_report(report_directory: Path) -> None:
    manifest_path = report_directory / MANIFEST_NAME
    if manifest_path.exists():
        listed_paths = set(manifest_path.read_text().splitlines())
        # Iterate over the directory, so that a manifest entry cannot delete a file outside it.
        for path in report_directory.rglob("*"):
            if path.relative_to(report_directory).as_posix() in listed_paths:
                path.unlink()


def _build_page(report_directory: Path, config: dict[str, Any], page_name: str) -> list[str]:
    """Write one page, and return the paths of all its files, relative to `report_directory`."""
    pages = plan_pages(config)
    spec = pages[page_name]
    notebook = _load_notebook(spec, page_name, report_directory.parent, config)
    execute_notebook(notebook, report_directory, spec.notebook_name)
    nbformat.write(notebook, report_directory / f"{page_name}.ipynb")

    body = _render_cells(notebook)
    outline = PageOutlineParser()
    outline.feed(body)
    html = ENVIRONMENT.get_template("page.html").render(
        title=outline.title or spec.menu_label,
        body=body,
        sections=outline.sections,
        page_name=page_name,
        menu={name: other.menu_label for name, other in pages.items()},
        index_page=INDEX_PAGE,
    )
    (report_directory / f"{page_name}.html").write_text(html, encoding="utf-8")
    return [f"{page_name}.html", *outline.exported_paths, f"{page_name}.ipynb"]


def _load_notebook(
    spec: PageSpec, page_name: str, run_directory: Path, config: dict[str, Any]
) -> NotebookNode:
    """Read a notebook, and set its parameters for execution in the report directory.

    A built-in cell that is tagged `paper_design` or `user_design` is kept only for such a study.
    """
    if spec.is_user_notebook:
        notebook = jupytext.read(run_directory / spec.notebook_name)
        source = USER_PREAMBLE.format(study_name=spec.study_name, page_name=page_name)
        notebook.cells.insert(0, nbformat.v4.new_code_cell(source))
        notebook.nbformat_minor = nbformat.v4.nbformat_minor  # that of the new cell
        _, notebook = nbformat.validator.normalize(notebook)
    else:
        notebook = jupytext.read(NOTEBOOK_DIRECTORY / f"{spec.notebook_name}.py")
        is_paper_design = spec.study_name and get_design(config["studies"][spec.study_name])
        excluded_tag = "user_design" if is_paper_design else "paper_design"
        notebook.cells = [
            cell for cell in notebook.cells if excluded_tag not in cell.metadata.get("tags", [])
        ]
        for cell in notebook.cells:
            if "parameters" in cell.metadata.get("tags", []):
                cell.source = f'run_directory, study_name = "..", {spec.study_name!r}'
    kernel_spec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata = NotebookNode(kernelspec=NotebookNode(kernel_spec))
    return notebook


def _render_cells(notebook: NotebookNode) -> Markup:
    """Concatenate the Markdown cells and the outputs, without the headings of empty sections."""
    markdown = mistune.create_markdown(plugins=["strikethrough", "footnotes", "table"])
    add_toc_hook(markdown, min_level=2, max_level=2, heading_id=_make_heading_id)
    fragments = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            fragments.append(str(markdown(cell.source)))
        fragments += [_render_output(output, markdown) for output in cell.get("outputs", [])]
    body = "\n".join(fragments)
    for pattern in EMPTY_HEADING_PATTERNS:
        body = re.sub(pattern, "", body)
    return Markup(body)


def _render_output(output: NotebookNode, markdown: mistune.Markdown) -> str:
    """Render the richest representation of a cell's output."""
    match output.get("data", {}):
        case {"text/html": html} | {"image/svg+xml": html}:
            return html
        case {"image/png": png_base64}:
            return BLOCK_MACROS.image(png_base64)
        case {"text/markdown": text}:
            return str(markdown(text))
        case data:
            return BLOCK_MACROS.preformatted(data.get("text/plain", output.get("text", "")))


def _make_heading_id(token: dict[str, Any], index: int) -> str:
    return re.sub(r"\W+", "-", token["text"].lower())


class PageOutlineParser(HTMLParser):
    """Collect a page's title, its section headings by id, and its links to exported files."""

    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self.sections: dict[str, str] = {}
        self.exported_paths: list[str] = []
        self._heading_id = ""
        self._heading_text = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        if tag in ("h1", "h2"):
            self._heading_id, self._heading_text = attributes.get("id", ""), ""
        elif tag == "a" and attributes.get("class") == "file":
            self.exported_paths.append(attributes["href"])

    def handle_data(self, data: str) -> None:
        self._heading_text += data

    def handle_endtag(self, tag: str) -> None:
        if tag == "h1":
            self.title = self._heading_text
        elif tag == "h2":
            self.sections[self._heading_id] = self._heading_text
