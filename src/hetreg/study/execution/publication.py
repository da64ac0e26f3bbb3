"""Track whether the outputs with fixed names, in results/ and reports/, are current.

Each directory has a stamp with the hash of the plan that it shows. A run that will replace its
contents first marks them, so that they cannot pass for current if the run is interrupted.
"""

import re
from pathlib import Path

from hetreg.utils.io import write_atomically

RESULT_DIRECTORY, REPORT_DIRECTORY = Path("results"), Path("reports")
RESULT_PATHS = {
    "summary": "results/summary.csv",
    "replications": "results/replications.parquet",
    "estimates": "results/estimates.parquet",
    "coverage_along": "results/coverage_along.csv",
    "timings": "results/timings.csv",
    "provenance": "results/provenance.json",
    "plan": "results/plan.json",
}
STAMP_NAME, MARKER_NAME = ".key", "OUT_OF_DATE.txt"
NOTICE = (
    "Out of date: the config, the code or the data changed after this was written. "
    "Run the pipeline to its end to update it."
)
BANNER = (
    '<p role="alert" style="position:sticky;top:0;z-index:9;grid-column:1/-1;margin:0;padding:1em;'
    f'max-width:none;background:#a40e26;color:#fff;font-weight:bold">{NOTICE}</p>'
).encode()


def is_current(directory: Path, key: str) -> bool:
    """Return whether `directory` shows the results with the hash `key`."""
    stamp = directory / STAMP_NAME
    return stamp.exists() and stamp.read_text() == key and not (directory / MARKER_NAME).exists()


def mark_current(directory: Path, key: str) -> None:
    write_atomically(directory / STAMP_NAME, key.encode())
    (directory / MARKER_NAME).unlink(missing_ok=True)


def mark_outdated(directory: Path) -> None:
    """Add a marker file to a published `directory`, and a banner to each page that it lists."""
    if (directory / STAMP_NAME).exists():
        write_atomically(directory / MARKER_NAME, f"{NOTICE}\n".encode())
    file_list = directory / ".files"
    generated_names = file_list.read_text().splitlines() if file_list.exists() else []
    for page in directory.glob("*.html"):
        if page.name in generated_names and BANNER not in (html := page.read_bytes()):
            write_atomically(page, re.sub(b"<body[^>]*>", rb"\g<0>" + BANNER, html, count=1))
