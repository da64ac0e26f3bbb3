"""The on-disk cache of compiled functions."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hetreg.engine import jit


def test_cache_name_covers_subpackages(tmp_path):
    module = shutil.copy(jit.__file__, tmp_path)
    kernel = Path(tmp_path, "nested", "kernel.py")
    kernel.parent.mkdir()
    names = []
    for source in ("RATE = 1", "RATE = 1", "RATE = 2"):
        kernel.write_text(source)
        names.append(runpy.run_path(module)["_BUILD_HASH"])
    assert names[0] == names[1] != names[2]


@pytest.mark.parametrize("is_writable", [True, False])
def test_entry_point_with_cache_directory(tmp_path, is_writable):
    script, cache_directory = tmp_path / "script.py", tmp_path / "__pycache__"
    script.write_text(
        "from hetreg.engine.jit import jit_entry_point\n"
        "def add_one(x):\n"
        "    return x + 1\n"
        "print(jit_entry_point(add_one)(1))\n"
    )
    if not is_writable:
        cache_directory.touch()  # unlike permissions, a file blocks the superuser too
    directories = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(cache_directory))
    output = subprocess.check_output([sys.executable, script], env=os.environ | directories)
    assert output.strip() == b"2"
    assert any(tmp_path.rglob("*.nbi")) == is_writable
