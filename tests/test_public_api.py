"""The public API is typed and documented, and its docstring examples run."""

import ast
import doctest
import inspect
import runpy
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from numpydoc.docscrape import NumpyDocString

import hetreg
from hetreg.registry import ESTIMATOR_SPECS

GENERATOR = runpy.run_path(str(Path(__file__).parents[1] / "docs/generate_api.py"))
parametrize_public_paths = pytest.mark.parametrize("path", GENERATOR["PUBLIC_PATHS"])


def parse_docstring(entry):
    return NumpyDocString(inspect.getdoc(entry) or "")


def get_documented_names(entry, section):
    return [
        name.strip().lstrip("*")
        for item in parse_docstring(entry)[section]
        for name in item.name.split(",")
    ]


def get_parameter_names(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]


@parametrize_public_paths
def test_docstring_parameters_match_signature(path):
    entry = resolve_name(path)
    assert get_documented_names(entry, "Parameters") == get_parameter_names(entry)
    assert all(item.type and item.desc for item in parse_docstring(entry)["Parameters"])
    if inspect.isclass(entry):
        assert parse_docstring(entry)["Attributes"]
        for name, method in GENERATOR["get_public_methods"](entry).items():
            assert get_documented_names(method, "Parameters") == get_parameter_names(method), name
    elif inspect.signature(entry).return_annotation is not None:
        assert parse_docstring(entry)["Returns"]


@pytest.mark.parametrize("name", ESTIMATOR_SPECS)
def test_documented_attributes_exist_after_fit(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    model = getattr(hetreg, name)().fit(X, X["a"] + rng.normal(size=40))
    documented = get_documented_names(type(model), "Attributes")
    assert "n_features_in_" in documented
    assert [attribute for attribute in documented if not hasattr(model, attribute)] == []


@parametrize_public_paths
def test_docstring_examples(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "\n".join(parse_docstring(resolve_name(path))["Examples"])
    test = doctest.DocTestParser().get_doctest(source, {}, path, None, None)
    assert test.examples
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test).failed == 0


def test_api_page_is_current():
    """Run `make reference` after editing a public docstring."""
    assert GENERATOR["API_PAGE"].read_text(encoding="utf-8") == GENERATOR["build_page"]()


def test_stub_matches_lazy_imports():
    stub = ast.parse(Path(hetreg.__file__).with_suffix(".pyi").read_bytes())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    modules = {alias.asname: node.module for node in imports for alias in node.names}
    assert modules == hetreg.PUBLIC_MODULES | {"metrics": "hetreg"}


def test_mypy_rejects_misspelled_parameter(tmp_path):
    program = "from hetreg import HetCQRNN\nHetCQRNN(hidden=3)\nHetCQRNN(hiden=3)\n"
    (tmp_path / "program.py").write_text(program)
    command = [sys.executable, "-m", "mypy", "program.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    errors = [line for line in output.splitlines() if line.startswith("program.py:")]
    assert errors[0].startswith('program.py:3: error: Unexpected keyword argument "hiden"')


def test_version_matches_metadata():
    assert hetreg.__version__ == version("hetreg")
