"""The Jinja2 environment. All HTML is defined in `templates/`, and all values are autoescaped."""

from typing import Any

import jinja2

from hetreg.utils.formatting import format_count

ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("hetreg.report"), autoescape=True, undefined=jinja2.StrictUndefined
)
ENVIRONMENT.filters["format_count"] = format_count

# A template's `module` exposes its macros as functions that return `Markup`.
BLOCK_MACROS: Any = ENVIRONMENT.get_template("blocks.html").module
SECTION_MACROS: Any = ENVIRONMENT.get_template("sections.html").module
