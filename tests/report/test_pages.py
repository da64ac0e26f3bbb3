import subprocess
import sys


def test_import_without_heavy_dependencies():
    code = "import sys, hetreg.report.pages; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "pandas", "sklearn"} & set(modules)
