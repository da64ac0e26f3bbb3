"""The pages of a config's report, and the notebook that generates each.

The Snakefile imports this module, so it must not import pandas, scikit-learn or numba.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hetreg.report.designs import get_design

INDEX_PAGE = "index"


class PageSpec(NamedTuple):
    """A page's notebook, and its study, which is None for the overview page.

    `notebook_name` is the stem of a built-in notebook, or the path of a user's, with its suffix.
    """

    notebook_name: str
    study_name: str | None

    @property
    def is_user_notebook(self) -> bool:
        return "." in self.notebook_name

    @property
    def menu_label(self) -> str:
        if self.is_user_notebook:
            return f"{self.study_name}: notebook"
        return self.study_name or "Overview"


def get_page_name(study_name: str) -> str:
    """Return the stem of a study's page, avoiding a collision with the index page."""
    return f"{study_name}.study" if study_name.lower() == INDEX_PAGE else study_name


def plan_pages(config: Mapping[str, Any]) -> dict[str, PageSpec]:
    """Map each page name to its notebook and study.

    If the only study is `compare` and it has one dataset, its report is the index page.
    """
    studies = {name: config["studies"][name] for name in config["run"]}
    if list(studies) == ["compare"] and _is_single_dataset(config, studies["compare"]):
        pages = {INDEX_PAGE: PageSpec("compare", "compare")}
    else:
        pages = {INDEX_PAGE: PageSpec("index", None)}
        for name, study in studies.items():
            pages[get_page_name(name)] = PageSpec(_select_notebook(study), name)
    # Last, so that no built-in page runs in a process whose state a user's code has changed.
    for name, study in studies.items():
        if study.get("notebook"):
            pages[f"{name}.notebook"] = PageSpec(study["notebook"], name)
    return pages


def list_user_notebooks(pages: Mapping[str, PageSpec]) -> list[Path]:
    """Return the paths of the users' notebooks, whose contents belong in the report's hash."""
    return [Path(spec.notebook_name) for spec in pages.values() if spec.is_user_notebook]


def _select_notebook(study: Mapping[str, Any]) -> str:
    return (get_design(study) or "simulation") if study["generator"] else "tables"


def _is_single_dataset(config: Mapping[str, Any], study: Mapping[str, Any]) -> bool:
    user_datasets = config["datasets"] if study["datasets"] is None else study["datasets"]
    return study["generator"] is None and len(user_datasets) + len(study["public"]) == 1
