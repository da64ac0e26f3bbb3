"""Where a run's CPU time went: `python -m benchmarks.tools.run_profile make run`.

The command must start from a directory without results/ and logs/.
"""

import re
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.tools.measure import measure_process
from benchmarks.tools.reporting import format_status
from hetreg.study.columns import KEY_COLUMNS

MIN_FIT_FRACTION = 0.6


class RunProfile(NamedTuple):
    total_seconds: float
    fit_seconds: pd.Series
    """The time inside `fit` calls, by method."""
    rule_seconds: Counter[str]
    """The time of the jobs, by rule. Release 0.1.0 does not log it."""

    def list_notes(self, min_fit_fraction: float) -> list[str]:
        fraction = self.fit_seconds.sum() / self.total_seconds
        fits = f"fits {self.fit_seconds.sum():.0f} s, {fraction:.0%}"
        if min_fit_fraction:
            fits += f" ({min_fit_fraction:.0%}, {format_status(fraction >= min_fit_fraction)})"
        if not self.rule_seconds:
            return [fits]
        rules = [f"`{rule}` {seconds:.0f} s" for rule, seconds in self.rule_seconds.most_common(4)]
        overhead = self.total_seconds - self.rule_seconds.total()
        return [fits, f"jobs of {', '.join(rules)}", f"launcher and imports {overhead:.0f} s"]


def profile_run(directory: Path, total_seconds: float) -> RunProfile:
    fits = pd.read_parquet(directory / "results/replications.parquet")
    fits = fits.drop_duplicates([*KEY_COLUMNS, "replication"])
    rule_seconds: Counter[str] = Counter()
    for path in directory.glob("logs/**/*.log"):
        if match := re.search(r"^Finished in (\S+) CPU", path.read_text(), re.MULTILINE):
            rule = path.relative_to(directory).parts[1].removesuffix(".log")
            rule_seconds[rule] += float(match[1])
    return RunProfile(total_seconds, fits.groupby("method")["fit_seconds"].sum(), rule_seconds)


def main(command: list[str]) -> None:
    if Path("results/.manifests").exists():
        sys.exit("results/ holds an earlier run, whose fits would be counted: delete it and logs/")
    profile = profile_run(Path(), measure_process("run", command).seconds)
    print(
        f"{profile.total_seconds:.0f} CPU seconds", *profile.list_notes(MIN_FIT_FRACTION), sep="\n"
    )
    print(profile.fit_seconds.nlargest(10).round().to_string())


if __name__ == "__main__":
    main(sys.argv[1:])
