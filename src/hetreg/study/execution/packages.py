"""Find the installed distributions that third-party code depends on."""

import re
import sys
from importlib import metadata

# Their versions follow Python's, and no built-in method is refitted for them either.
BASE_PACKAGES = {"hetreg", "numpy", "scipy"}
# What these require is infrastructure, such as joblib and tzdata, that does not affect results.
LEAF_DISTRIBUTIONS = {"numba", "pandas", "scikit-learn"}


def find_distributions(packages: set[str]) -> list[str]:
    """Return the distributions of the top-level `packages`, and their loaded requirements."""
    loaded = {}
    pending = []
    for distribution in metadata.distributions():
        if provided := _list_packages(distribution) & sys.modules.keys():
            loaded[name := _normalize_name(distribution.name)] = distribution
            if provided & packages:
                pending.append(name)
    found = set()
    while pending:
        name = pending.pop()
        if name in found or name not in loaded:
            continue
        found.add(name)
        if name not in LEAF_DISTRIBUTIONS:
            required = [entry for entry in loaded[name].requires or [] if "extra ==" not in entry]
            pending += set(map(_normalize_name, required)) - BASE_PACKAGES
    return sorted(found)


def _list_packages(distribution: metadata.Distribution) -> set[str]:
    # metadata.packages_distributions builds a path per file, which takes longer than a small job.
    text = distribution.read_text("top_level.txt") or distribution.read_text("RECORD") or ""
    return set(re.findall(r"^\w+(?=/|\.py,|\.[\w.-]*so,|$)", text, re.MULTILINE))


def _normalize_name(requirement: str) -> str:
    """Return the distribution name that `requirement` starts with, in the form of PEP 503."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()
