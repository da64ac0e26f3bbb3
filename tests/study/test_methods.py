"""The target, the estimates, the tuning and the timing of a method."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import QuantileRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from hetreg.data.sample import add_noise
from hetreg.study.jobs import Evaluation, MethodSpec
from hetreg.study.steps import metrics, plugins
from hetreg.study.steps.evaluation import Evaluator
from hetreg.study.steps.methods import fit_method
from hetreg.study.steps.targets import infer_target_taus
from hetreg.study.steps.timing import ChildClock

X = pd.DataFrame({"dose": np.linspace(-1, 1, 60)})
SAMPLE = add_noise(
    np.random.default_rng(0), X, 4 * X["dose"], errors="chi2", parameters={"dose": 4.0}
)


class Booster:
    def __init__(self, **parameters):
        self.parameters = parameters

    def get_params(self, deep=True):
        return self.parameters


class TabulatingRidge(Ridge):
    def coefficient_table(self, level):
        return pd.DataFrame({"estimate": [1.0], "std_error": [2.0]}, index=["x0"])


def fit_sample(model, arguments=None, interval="none", **fields):
    steps = [(model, arguments or {})]
    spec = MethodSpec(steps=steps, interval=interval, calibration={}, known_noise=False, **fields)
    return fit_method(spec, SAMPLE, seed=0)


def evaluate_sample(fitted, **functions):
    evaluator = Evaluator(Evaluation())
    evaluator.functions = functions
    return evaluator.evaluate_fit(fitted, SAMPLE, SAMPLE)


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (Ridge(alpha=0.5), None),
        (QuantileRegressor(quantile=0.2), [0.2]),
        (GradientBoostingRegressor(), None),
        (GradientBoostingRegressor(loss="quantile", alpha=0.7), [0.7]),
        (HistGradientBoostingRegressor(quantile=0.3), None),
        (HistGradientBoostingRegressor(loss="quantile", quantile=0.3), [0.3]),
        (DecisionTreeRegressor(criterion="absolute_error"), [0.5]),
        (DummyRegressor(strategy="median"), [0.5]),
        (GridSearchCV(make_pipeline(StandardScaler(), QuantileRegressor()), {}), [0.5]),
        (Booster(objective="quantile"), [0.9]),
        (Booster(objective="reg:quantileerror", quantile_alpha=0.1, alpha=2), [0.1]),
        (Booster(loss_function="Quantile:alpha=0.25"), [0.25]),
    ],
)
def test_infer_target(estimator, expected):
    taus = infer_target_taus(estimator)
    assert (taus if taus is None else taus.tolist()) == expected


@pytest.mark.parametrize("interval", ["none", "conformal"])
def test_quantile_regressor_scores_like_qr(interval):
    def compute_rmse_true(fitted):
        scores = metrics.compute_point_scores(
            SAMPLE, fitted.predict(SAMPLE), fitted.model.target_taus
        )
        return scores["rmse_true"]

    external = fit_sample("sklearn.linear_model.QuantileRegressor", {"alpha": 0}, interval)
    expected = compute_rmse_true(fit_sample("QR", interval=interval))
    assert compute_rmse_true(external) == pytest.approx(expected, rel=1e-4)


def test_third_party_table_gets_names_and_wald_interval(monkeypatch):
    monkeypatch.setattr(plugins, "import_object", lambda name: TabulatingRidge)
    row = evaluate_sample(fit_sample("mine.TabulatingRidge"))
    bounds = [row["estimand:lower:dose"], row["estimand:upper:dose"]]
    assert bounds == pytest.approx([1 - 2 * 1.959964, 1 + 2 * 1.959964])


def test_metric_reads_wrapped_model_and_overrides_estimate():
    fitted = fit_sample("sklearn.linear_model.Ridge", interval="conformal")
    slope = Ridge().fit(X, SAMPLE.y).coef_[0]
    assert evaluate_sample(fitted)["estimand:estimate:dose"] == pytest.approx(slope)
    row = evaluate_sample(fitted, dose=lambda model, train, test: 2 * model.coef_[0])
    assert row["dose"] == row["estimand:estimate:dose"] == pytest.approx(2 * slope)


def test_penalized_model_gives_estimate_without_interval():
    fitted = fit_sample("QR", {"penalty": 0.05})
    expected = {"estimand:estimate:dose": fitted.model.coef_[0], "metric_error": None}
    assert evaluate_sample(fitted) == expected


def test_metric_values():
    row = evaluate_sample(
        fit_sample("OLS"),
        skipped=lambda *_: None,
        pair=lambda *_: {"a": True, "b": np.array([2])},
        vector=lambda *_: [1, 2],
    )
    assert (row["pair.a"], row["pair.b"]) == (1, 2)
    assert not row.keys() & {"skipped", "vector"}
    assert row["metric_error"] == (
        "metric vector: ValueError: return a number or a dict of numbers; got [1, 2]"
    )


def test_tune_selects_on_training_rows():
    fitted = fit_sample("sklearn.linear_model.Ridge", tune={"alpha": [1e6, 0.1]})
    assert fitted.model.regressor.alpha == 0.1


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_child_clock_matches_the_childs_own_clock():
    source = "import time; sum(range(5_000_000)); print(time.process_time(), flush=True); input()"
    clock = ChildClock()
    start = clock.get_seconds()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-S", "-c", source], **pipes) as child:
        reported = float(child.stdout.readline())
        while_running = clock.get_seconds() - start
        child.communicate(b"\n")
    assert reported <= while_running <= clock.get_seconds() - start < 2 * reported
