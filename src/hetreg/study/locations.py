"""The paths of the workflow's files."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds a copy of these files inside the package. An editable install must use the originals
# at the top of the checkout, so that edits take effect, and no packaging setting maps one to both.
ROOT = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]

SNAKEFILE = ROOT / "Snakefile"
CONFIG = ROOT / "config.yaml"
ENVS = ROOT / "envs"
EXAMPLES = ROOT / "examples"
PROFILES = ROOT / "profiles"
PRESETS = ROOT / "workflow" / "presets"
R_WORKER = _PACKAGE / "study" / "r_method" / "worker.R"
