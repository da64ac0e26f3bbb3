"""The notebooks' interface: load the results of a run, then display and export sections."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import matplotlib
from IPython.display import HTML, display
from markupsafe import Markup

from hetreg.report.pages import INDEX_PAGE, get_page_name
from hetreg.report.rendering.blocks import Block
from hetreg.report.rendering.fonts import register_font_subset
from hetreg.report.rendering.style import RC_PARAMS
from hetreg.report.results import Results


class ReportPage:
    """The page of `study_name`, or the index page if it is None.

    Figures and tables are exported under `run_directory/reports`, prefixed with `name`, which is
    by default that of the study's page.
    """

    def __init__(
        self, run_directory: str | Path, study_name: str | None = None, name: str | None = None
    ) -> None:
        matplotlib.rcParams.update(RC_PARAMS | {"font.family": register_font_subset()})
        self.results = Results(run_directory)
        self.name = name or (get_page_name(study_name) if study_name else INDEX_PAGE)
        self.report_directory = self.results.run_directory / "reports"

    def display_sections(self, *sections: Iterable[Block]) -> None:
        """Display each block as a cell output, and write its exported files."""
        for block in chain.from_iterable(sections):
            if not isinstance(block, Markup):
                block = block.export_and_render(self.report_directory, self.name)
            display(HTML(data=str(block)))
