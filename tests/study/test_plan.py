"""Each edit of the config or of hetreg, and exactly the jobs that it runs."""

import os
import shutil
from contextlib import chdir

import pytest

from hetreg.study.planning import hashing
from hetreg.study.steps.prune import prune_outputs

AFTER_FITS = ["intervals toy _pooled 0", "summarise"]


def list_fit_jobs(method, block=0):
    return [f"fit toy {method} pattern-{pattern} {block}" for pattern in ("constant", "linear")]


def append_text(path, text):
    path.write_text(path.read_text() + text)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A copy of the package, which plans then hash instead of the original."""
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(hashing.SOURCE_ROOT / "hetreg", tmp_path / "src/hetreg", ignore=ignore)
    monkeypatch.setattr(hashing, "SOURCE_ROOT", tmp_path / "src")
    return tmp_path / "src/hetreg"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        pytest.param(
            {"methods__wls": {"model": "WLS"}, "studies__toy__methods": ["wls", "ols", "net"]},
            list_fit_jobs("wls") + AFTER_FITS,
            id="a method added",
        ),
        pytest.param(
            {"methods__net__penalty": "1e-3"}, list_fit_jobs("net") + AFTER_FITS, id="a setting"
        ),
        pytest.param(
            {"methods__net__hidden": 3, "methods__net__n_starts": 2},
            list_fit_jobs("net") + AFTER_FITS,
            id="two settings swapped",
        ),
        pytest.param({"levels": [0.5, 0.8]}, ["intervals own _pooled 0", *AFTER_FITS], id="levels"),
        pytest.param(
            {"studies__toy__replications": 6},
            [
                *(list_fit_jobs("net", 3) + list_fit_jobs("ols", 3)),
                "generate toy pattern-constant 3",
                "generate toy pattern-linear 3",
                "intervals toy _pooled 3",
                "summarise",
            ],
            id="more replications",
        ),
        pytest.param(
            {"studies__toy__factors__pattern": ["sqrt", "constant", "linear"]},
            [
                "generate toy pattern-sqrt 0",
                "fit toy net pattern-sqrt 0",
                "fit toy ols pattern-sqrt 0",
                *AFTER_FITS,
            ],
            id="a level of a sharded factor",
        ),
        pytest.param(
            {"studies__own__public": ["mcycle"]},
            [
                "ingest mcycle",
                "fit own tree dataset-mcycle 0",
                "intervals own _pooled 0",
                "summarise",
            ],
            id="a data set added",
        ),
        pytest.param({"studies__toy__factors__pattern": ["linear"]}, AFTER_FITS, id="a level gone"),
        pytest.param({"run": ["toy"]}, ["summarise"], id="a study gone"),
    ],
)
def test_config_edit(study, changes, expected):
    study.edit_config(**changes)
    assert study.list_pending_jobs() == sorted(expected)


def test_table_replaced_by_older_file(study):
    study.write_table("my {table}.csv", seed=1)
    os.utime(study.path / "my {table}.csv", (1e9, 1e9))
    expected = [
        "fit own tree dataset-mine 0",
        "ingest mine",
        "intervals own _pooled 0",
        "summarise",
    ]
    assert study.list_pending_jobs() == expected


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("models/networks/cqrnn.py", list_fit_jobs("net") + AFTER_FITS),
        ("engine/network/losses.py", ["compile", *list_fit_jobs("net"), *AFTER_FITS]),
        ("study/steps/estimates.py", ["summarise"]),
        ("models/networks/mcqrnn.py", []),
    ],
)
def test_code_edit(study, checkout, module, expected):
    append_text(checkout / module, "EDITED = True\n")
    assert study.list_pending_jobs() == expected


def test_subset_reuses_fits(empty_runner, finished_runner):
    smaller = {"studies__toy__factors__n": [40], "studies__toy__replications": 3}
    empty_runner.write_config().edit_config(
        run=["toy"], studies__toy__methods=["ols"], studies__toy__block=5
    )
    empty_runner.edit_config(studies__toy__factors__n=[20, 40], studies__toy__replications=5)
    empty_runner.run_jobs()
    empty_runner.edit_config(**smaller)
    with chdir(empty_runner.path):
        prune_outputs(empty_runner.build_plan().list_required_files())
    assert empty_runner.run_jobs() == AFTER_FITS
    expected = [line for line in finished_runner.read_summary().splitlines() if b",ols," in line]
    assert empty_runner.read_summary().splitlines()[1:] == [
        line.replace(b",,40,", b",40,") for line in expected
    ]
    empty_runner.edit_config(seed=8)
    assert set(list_fit_jobs("ols")) < set(empty_runner.list_pending_jobs())


def test_summary_independent_of_sharding(study, empty_runner):
    changes = {"levels": [0.5, 0.9], "studies__toy__replications": 5}
    study.edit_config(**changes)
    study.run_jobs()
    empty_runner.write_config().edit_config(
        **changes, studies__toy__shard_by=[], studies__toy__block=100
    )
    empty_runner.run_workflow("--cores", 1)
    assert study.read_summary() == empty_runner.read_summary()
    assert set(study.read_table()["n_ok"]) == {5, 2}


def test_renamed_method(study, finished_runner):
    study.edit_config(methods__plain={"model": "OLS"}, studies__toy__methods=["plain", "net"])
    assert study.run_jobs() == AFTER_FITS
    assert study.read_summary() == finished_runner.read_summary().replace(b",ols,", b",plain,")


def test_new_level_of_unsharded_factor(study):
    study.edit_config(studies__toy__factors__n=[30, 40])
    plan = study.build_plan()
    pending = [job.settings for job in plan.pending.values() if job.rule in ("generate", "fit")]
    assert len(pending) == 6
    for settings in pending:
        (cell,) = settings.model_dump()["cells"]
        assert (cell if isinstance(cell, dict) else cell[0])["factors"]["n"] == 30


def test_changed_shard_by(study):
    study.edit_config(studies__toy__shard_by=[])
    assert study.list_pending_jobs() == ["summarise"]


def test_deleted_data_is_restored_on_demand(study):
    shutil.rmtree(study.path / "data")
    assert study.list_pending_jobs() == []
    study.edit_config(levels=[0.5])
    rules = {job.split()[0] for job in study.run_jobs()}
    assert rules == {"generate", "ingest", "intervals", "summarise"}
    assert study.list_pending_jobs() == []
