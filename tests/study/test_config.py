import subprocess
import sys

import pytest
import yaml
from snakemake.utils import update_config

from hetreg.study import locations
from hetreg.study.config import reference
from hetreg.study.config.validation import ConfigError, load_config
from hetreg.study.jobs import FitJob
from hetreg.study.planning import resources
from hetreg.study.planning.plan import Plan


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    """A plan reads the results in the working directory."""
    monkeypatch.chdir(tmp_path)


def build_plan(overlay="{}"):
    config = yaml.safe_load(locations.CONFIG.read_text())
    update_config(config, yaml.safe_load(overlay))
    return Plan(load_config(config))


def plan_fits(overlay="{}"):
    jobs = build_plan(overlay).jobs.values()
    return {job.output: job.settings for job in jobs if isinstance(job.settings, FitJob)}


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ("level: [0.9]", "level: unknown key 'level'; did you mean 'levels'?"),
        ("levels: [90]", "levels.0: Input should be less than 1; got 90"),
        ("levels: [0.9, 0.9]", "levels: 0.9 is listed twice"),
        ("run: [compsite]", "run: unknown study 'compsite'; did you mean 'composite'?"),
        ("methods: {a/b: {model: OLS}}", "methods.a/b: a name is up to 64 letters"),
        ("methods: {new: {hidden: 3}}", "methods.new.model: this key is required"),
        ("methods: {nn: {model: cqrnn}}", "did you mean 'CQRNN'?"),
        ("methods: {nn: {hidden: 0}}", "methods.nn.hidden: hidden must be an integer"),
        ("methods: {nn: {intervall: none}}", "did you mean 'interval'?"),
        ("methods: {tree: {model: gone.R}}", "methods.tree.model: there is no file gone.R"),
        ("methods: {new: {model: QR, grid: {tau: [0.5, 2]}}}", "methods.new.grid.tau: tau must"),
        ("methods: {new: {model: QR, tau: 0.1, grid: {tau: [0.5]}}}", "the method also sets tau"),
        ("methods: {new: {model: OLS, target: median}}", "write mean, a quantile level"),
        ("studies: {real: {metrics: {rmse: a.b}}}", "metrics.rmse: the result tables already"),
        ("studies: {composite: {scenarios: [{n: 9}]}}", "factors.n: scenarios also sets n"),
        ("studies: {composite: {scenarios: [{a: 1}, {b: 1}]}}", "must set the same factors"),
        ("methods: {qr: {interval: own}}", "QR predicts a single quantile"),
        ("methods: {ols: {known_noise: true}}", "applies only to WLS and NN"),
        ("methods: {tree: {calibration: {folds: 3}}}", "did you mean 'n_folds'?"),
        ("methods: {tree: {env: gone.yaml}}", "methods.tree.env: there is no file gone.yaml"),
        ("methods: {tree: {inputs: gone.R}}", "inputs: there is no file or directory gone.R"),
        ("studies: {real: {replicates: 3}}", "studies.real.replicates: unknown key"),
        ("studies: {real: {fewer: {method: [nn]}}}", "did you mean 'methods'?"),
        ("studies: {real: {public: [bostn]}}", "did you mean 'boston'?"),
        ("studies: {real: {methods: [wls_known]}}", "needs the true noise scale"),
        ("studies: {real: {factors: {n: [5]}}}", "applies only to a study with a generator"),
        ("studies: {composite: {factors: {errors: [t4]}}}", "'t3'"),
        ("studies: {composite: {factors: {eror: [t3]}}}", "did you mean 'errors'?"),
        ("studies: {composite: {factors: {n: [1.5]}}}", "studies.composite.factors.n: list the"),
        ("studies: {composite: {shard_by: [exampel]}}", "did you mean 'example'?"),
        ("studies: {intervals: {networks: {hidden: {n: {5: 3}}}}}", "no value for the level 300"),
        ("datasets: {mine: {path: gone.csv, target: y}}", "there is no file gone.csv"),
        ("datasets: {mine: {path: a.csv, target: y, seperator: x}}", "did you mean 'separator'?"),
        ("studies: {real: {replications: 1000000000}}", "the limit is 5,000,000"),
        ("studies: {composite: {block: 1}}", "fit jobs in a run, and the limit is 5,000"),
        ("studies: {efficiency: {factors: {n: [100000000]}}}", "the limit is 250,000,000"),
    ],
)
def test_error_message(overlay, message):
    with pytest.raises(ConfigError) as caught:
        build_plan(overlay)
    assert message in str(caught.value)


def test_numeric_strings():
    as_text = """
    methods: {nn: {penalty: 1e-3}, nn_bootstrap: {calibration: {n_members: '20'}}}
    studies: {efficiency: {replications: '400', factors: {n: ['1000', '100']}}}
    """
    assert plan_fits(as_text) == plan_fits("methods: {nn: {penalty: 0.001}}")


def test_method_overrides_study_networks():
    hidden = {
        (job.method, cell.factors["example"]): method_spec.steps[-1][1]["hidden"]
        for job in plan_fits("{run: [composite], methods: {nn: {hidden: 9}}}").values()
        for cell, method_spec in job.cells
        if job.method in ("nn", "cqrnn")
    }
    assert [hidden["nn", example] for example in (1, 2, 3)] == [9, 9, 9]
    assert [hidden["cqrnn", example] for example in (1, 2, 3)] == [4, 5, 5]


def test_default_config_sizes():
    def count_method_fits(study, method):
        jobs = [job for job in fit_jobs if (job.source.study, job.method) == (study, method)]
        return sum(map(resources.count_fits, jobs))

    fit_jobs = plan_fits().values()
    assert count_method_fits("heteroscedastic", "nn") == 6 * 3 * 3 * 3 * 20
    assert count_method_fits("composite", "cqrnn") == 12 * 100
    assert count_method_fits("composite", "tree") == 12 * 6
    assert count_method_fits("efficiency", "cqr") == 12 * 400
    assert count_method_fits("intervals", "hetcqrnn") == 12 * 10
    assert count_method_fits("real", "hetcqrnn") == 9 * 5
    assert len(build_plan().jobs) < 400


def test_levels_do_not_change_fit_jobs():
    assert plan_fits("levels: [0.5]").keys() == plan_fits().keys()


@pytest.mark.parametrize("preset", sorted(locations.PRESETS.iterdir()), ids=lambda path: path.name)
def test_preset_changes_fit_jobs(preset):
    assert plan_fits(preset.read_text()).keys() - plan_fits().keys()


def test_planning_imports():
    code = f"""
import sys, yaml
from hetreg.study.config.validation import load_config
from hetreg.study.planning.plan import Plan
Plan(load_config(yaml.safe_load(open({str(locations.CONFIG)!r}))))
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "hetreg.study.planning.plan" in modules
    assert not {"numba", "pandas", "sklearn", "scipy.special"} & set(modules)


def test_reference_is_current():
    page = (locations.ROOT / "docs" / "config.md").read_text(encoding="utf-8")
    assert page == reference.update_page(page), "run `make reference`"
