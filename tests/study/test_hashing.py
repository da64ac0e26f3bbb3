"""Code hashes cover every module of a package, and reject unknown import paths."""

from contextlib import chdir

import pytest

from hetreg.study.planning.hashing import UnknownImportPathError, hash_code


def hash_package(directory):
    with chdir(directory):
        return hash_code("package")


@pytest.mark.parametrize("module", ["_private.py", "nested/__init__.py", "nested/deep/kernel.py"])
def test_package_hash_covers_module(tmp_path, module):
    path = tmp_path / "package" / module
    path.parent.mkdir(parents=True)
    (tmp_path / "package/__init__.py").touch()
    path.write_text("RATE = 1\n")
    original = hash_package(tmp_path)
    path.write_text("RATE = 1  # a comment\n")
    assert hash_package(tmp_path) == original
    path.write_text("RATE = 2\n")
    assert hash_package(tmp_path) != original


@pytest.mark.parametrize(
    "name", ["hetreg.missing", "hetreg.study.missing", "hetreg.data.generators.missing"]
)
def test_unknown_import_path(name):
    with pytest.raises(UnknownImportPathError, match=name):
        hash_code(name)
