"""The display names of methods."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from hetreg.registry import ESTIMATOR_SPECS
from hetreg.report.rendering.formatting import capitalize_first


def assign_labels(method_configs: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """Return a distinct display name for each method: its `label`, or one made from its key."""
    labels = {
        method: config.get("label") or _derive_label(method, config)
        for method, config in method_configs.items()
    }
    counts = Counter(labels.values())
    return {
        method: label if counts[label] == 1 else f"{label} ({method})"
        for method, label in labels.items()
    }


def _derive_label(method: str, config: Mapping[str, Any]) -> str:
    """Split `method` at underscores, and spell a word that names a class as that class does."""
    class_names = [entry["model"].rpartition(".")[2] for entry in [*config["steps"], config]]
    spellings = {name.lower(): name for name in class_names} | {
        name.lower(): name.lower() if spec.is_wrapper else name
        for name, spec in ESTIMATOR_SPECS.items()
    }
    words = [spellings.get(word, word) for word in re.split("_+", config.get("parent") or method)]
    label = capitalize_first(" ".join(words).strip())
    settings = ", ".join(f"{name}={value}" for name, value in config.get("grid_values", {}).items())
    return f"{label} ({settings})" if settings else label
