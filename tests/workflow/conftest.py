import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hetreg.study.locations import ROOT


@pytest.fixture
def run_uv(require_programs, tmp_path):
    """run_uv(*arguments) returns the output of the uv that `make setup` installs."""
    path = os.pathsep.join([str(ROOT / ".tools/bin"), os.environ["PATH"]])
    uv = shutil.which("uv", path=path) or "uv"
    require_programs(uv)

    def run_command(*arguments, check=True):
        process = subprocess.run([uv, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert not (check and process.returncode), process.stderr
        return process.stdout

    return run_command


@pytest.fixture
def python_with_space(tmp_path):
    """This environment's interpreter, at a path that contains a space."""
    (tmp_path / "my env").symlink_to(sys.prefix)
    return tmp_path / "my env" / Path(sys.executable).relative_to(sys.prefix)
