"""The benchmark runner, its reports and its stored results."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


def run_python(*arguments):
    """Run in a subprocess, because importing `benchmarks` changes the environment variables."""
    return subprocess.check_output([sys.executable, *arguments], cwd=ROOT, text=True)


def test_least_squares_errors_match_statsmodels():
    stdout = run_python("-m", "benchmarks", "least_squares", "--rows", "50", "--columns", "2")
    rows = [line.split(" | ") for line in stdout.splitlines() if line.startswith("|")][2:]
    errors = {row[1]: float(row[4]) for row in rows}
    assert errors["OLS"] == errors["statsmodels OLS"] > errors["WLS"] == errors["statsmodels WLS"]


def test_write_replaces_report_with_target_statuses(tmp_path):
    script = """
import sys
from pathlib import Path
from types import SimpleNamespace
from benchmarks import __main__ as runner
from benchmarks.tools.measure import Measurement
from benchmarks.tools.reporting import Comparison, ResultRow

notes = [Comparison(Measurement("peer", 10, error=1), target_speedup=5)]
rows = [
    ResultRow("", Measurement("model", seconds, error=error), notes)
    for seconds, error in [(1, 1), (3, 1), (1, 1.1)]
]
sys.modules["benchmarks.quantile"] = SimpleNamespace(__doc__="Title", run=lambda sizes: rows)
runner.RESULTS_DIRECTORY = Path(sys.argv.pop())
runner.main()
"""
    for name in ("quantile.md", "networks.md"):
        (tmp_path / name).write_text("stale")
    run_python("-c", script, "quantile", "--write", tmp_path)
    report = (tmp_path / "quantile.md").read_text("utf-8")
    for status in ("10× peer (5, met)", "3.3× peer (5, **missed**)", "**missed**: 10.0% more"):
        assert status in report
    assert "stale" not in report
    assert (tmp_path / "networks.md").read_text() == "stale"


def test_suites_have_linked_results():
    page = (ROOT / "docs" / "benchmarks.md").read_text("utf-8")
    suites = {path.stem for path in (ROOT / "benchmarks").glob("[!_]*.py")}
    assert suites == {path.stem for path in (ROOT / "benchmarks" / "results").glob("*.md")}
    assert [suite for suite in suites if f"(../benchmarks/results/{suite}.md)" not in page] == []
