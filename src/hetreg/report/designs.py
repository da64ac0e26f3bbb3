"""Recognize the built-in study designs by their data, whatever a study is named.

The Snakefile imports this module, so it must not import pandas, scikit-learn or numba.
"""

from collections.abc import Mapping
from typing import Any

DESIGNS_BY_GENERATOR = {
    "linear": "heteroscedastic",
    "examples": "composite",
    "structures": "structured",
    "slopes": "efficiency",
    "bands": "intervals",
}


def get_design(study_config: Mapping[str, Any]) -> str | None:
    """Return the design of a study, or None if its generator or all its tables are a user's."""
    if study_config["generator"] is None:
        return "real" if study_config["public"] else None
    return DESIGNS_BY_GENERATOR.get(study_config["generator"])


def has_paper_design(config: Mapping[str, Any]) -> bool:
    """Return whether any study in `config["run"]` has a built-in design."""
    return any(get_design(config["studies"][name]) for name in config["run"])
