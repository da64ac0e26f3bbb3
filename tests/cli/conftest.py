import subprocess

import numpy as np
import pandas as pd
import pytest

from hetreg import cli


@pytest.fixture(autouse=True)
def houses(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"area": rng.uniform(1, 9, 80).round(2), "town": rng.choice(["Bern", "NA", "Zürich"], 80)}
    )
    frame["price"] = frame.area * (2 + rng.normal(0, 0.3, 80)) + (frame.town == "NA")
    monkeypatch.chdir(tmp_path)
    frame.to_csv("houses.csv", index=False)
    return frame


@pytest.fixture
def run_command(capsys):
    def run_main(*arguments):
        try:
            status = cli.main(arguments)
        except SystemExit as system_exit:
            status = system_exit.code
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return run_main
