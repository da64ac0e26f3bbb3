"""Check the README's findings against a finished run, or rewrite them from it."""

import argparse
import difflib
import sys
import textwrap
from collections import Counter
from pathlib import Path

from hetreg.report import conclusions
from hetreg.report.rendering.formatting import join_with_conjunction
from hetreg.report.results import Results

README = Path(__file__).parents[1] / "README.md"
START, END = "<!-- Written by `make findings ARGS=--write` -->\n", "<!-- End of the findings -->\n"
SUMMARY_FUNCTIONS = (
    conclusions.summarize_network_comparison,
    conclusions.summarize_cqrnn_comparison,
    conclusions.summarize_hetcqrnn_comparison,
)


def format_findings(results: Results) -> str:
    """Return the report's answers and its verdict counts as a Markdown list."""
    evaluations = conclusions.evaluate_all_claims(results)
    items = [
        " ".join([f"**{summary.heading}** {summary.conclusion}", *summary.sentences])
        for summarize_comparison in SUMMARY_FUNCTIONS
        if (summary := summarize_comparison(evaluations))
    ]
    counts = Counter(evaluation.verdict for evaluation in evaluations.values())
    verdicts = join_with_conjunction(f"{count} {name}" for name, count in counts.most_common())
    items.append(f"Of the report's {len(evaluations)} claims, the run leaves {verdicts}.")
    return "".join(
        textwrap.fill(f"- {item}", 110, subsequent_indent="  ", break_on_hyphens=False) + "\n"
        for item in items
    )


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run-directory", default=".", help="the directory that holds results/")
    parser.add_argument("--readme", type=Path, default=README, help="the file to check")
    parser.add_argument("--write", action="store_true", help="replace the findings in the README")
    options = parser.parse_args(arguments)
    if not Path(options.run_directory, "results/provenance.json").exists():
        parser.error(f"{options.run_directory} has no finished run: run `make run` first")
    before, _, remainder = options.readme.read_text("utf-8").partition(START)
    actual, end_marker, after = remainder.partition(END)
    if not end_marker:
        parser.error(f"{options.readme} lacks the lines {START!r} and {END!r}")
    expected = format_findings(Results(options.run_directory))
    if options.write:
        options.readme.write_text(before + START + expected + END + after, "utf-8")
    elif actual != expected:
        lines = (text.splitlines(keepends=True) for text in (actual, expected))
        sys.stdout.writelines(difflib.unified_diff(*lines, "README", "run"))
        return 1
    print("The README's findings match the run.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
