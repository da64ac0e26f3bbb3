"""Tests of the `hetreg` command."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import yaml
from numpy.testing import assert_allclose, assert_array_equal

import hetreg
from hetreg.cli import predict
from hetreg.registry import ESTIMATOR_SPECS, MODEL_NAMES

FIT = ("fit", "houses.csv", "--target", "price", "--out", "model.hetreg")
COMPARE = ("compare", "houses.csv", "--target", "price")


def run_predict(run_command, file="houses.csv", *options):
    result = run_command("predict", "model.hetreg", file, *options)
    assert result.returncode == 0, result.stderr
    table = pd.read_csv(io.StringIO(result.stdout), float_precision="round_trip")
    return table[["prediction", "lower", "upper"]].to_numpy()


def run_python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_ols_matches_statsmodels(run_command, houses, monkeypatch):
    monkeypatch.setattr(predict, "CHUNK_SIZE", 7)
    run_command(*FIT, "--model", "ols")
    reference = smf.ols("price ~ area + town", houses).fit().get_prediction(houses)
    expected = reference.summary_frame(alpha=0.2)[["mean", "obs_ci_lower", "obs_ci_upper"]]
    assert_allclose(run_predict(run_command, "houses.csv", "--level", "0.8"), expected)


@pytest.mark.parametrize(
    "options",
    [
        *(("--model", name) for name in MODEL_NAMES),
        ("--model", "QR", "--interval", "conformal", "--calibration", "method=split"),
        ("--model", "NN", "--interval", "bootstrap", "--calibration", "n_members=4"),
    ],
    ids=" ".join,
)
def test_fit_is_deterministic_across_cores(run_command, houses, options):
    runs = []
    for cores in ("1", "2"):
        assert run_command(*FIT, *options, "--cores", cores).returncode == 0
        runs.append(run_predict(run_command))
    assert_array_equal(*runs)
    prediction, lower, upper = runs[0].T
    assert_array_equal(prediction, hetreg.load("model.hetreg").predict(houses))
    if len(options) == 2 and not ESTIMATOR_SPECS[options[1]].has_interval:
        assert np.isnan([lower, upper]).all()
    else:
        assert 0.8 <= ((lower <= houses.price) & (houses.price <= upper)).mean() < 1


def test_fit_model_parameters(run_command):
    run_command(
        *FIT, "--set", "lower=1", "--set", "penalty=1e-3", "--decreasing", "AREA", "--seed", "7"
    )
    model = hetreg.load("model.hetreg")
    assert isinstance(model, hetreg.HetCQRNN)
    assert (model.lower, model.penalty, model.random_state) == (1, 0.001, 7)
    assert model.monotonic_cst == {"area": -1}
    assert run_predict(run_command).min() >= 1


def test_fit_noise_scale(run_command, houses):
    houses.assign(h=houses.area).to_csv("houses.csv", index=False)
    run_command(*FIT, "--model", "WLS", "--noise-scale", "h")
    X = houses[["area", "town"]]
    model = hetreg.WLS().fit(X, houses.price, noise_scale=houses.area)
    assert_allclose(
        run_predict(run_command)[:, 1:], model.predict_interval(X, noise_scale=houses.area)
    )


@pytest.mark.parametrize("option", ["--group", "--time"])
def test_fit_group_and_time_folds(run_command, houses, option):
    houses.assign(week=np.arange(80) // 8).to_csv("houses.csv", index=False)
    run_command(*FIT, "--model", "OLS", "--interval", "conformal", option, "week")
    model = hetreg.load("model.hetreg")
    assert (np.ptp(model.scores_.folds.reshape(10, 8), axis=1) == 0).all()
    assert ("week" in model.feature_names_in_) == (option == "--time")
    assert (model.time_index_ is not None) == (option == "--time")
    assert "independent rows" in run_command(*FIT, "--model", "OLS", option, "week").stderr


@pytest.mark.parametrize("interval", ["own", "bootstrap"])
def test_predict_passthrough_and_out_of_domain_counts(run_command, interval):
    run_command(*FIT, "--model", "OLS", "--interval", interval, "--missing", "-999")
    rows = [
        ["id", "TOWN", "area", "lower"],
        ["007", "Basel", "2.50", 'a "b",\nc'],
        ["1e3", "NA", "99", "-1,5"],
        ["", "Zürich", "-999", "=1+1"],
        ["9", "Bern", "100", "@home"],
    ]
    with Path("new.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    result = run_command("predict", "model.hetreg", "new.csv")
    header, *body = csv.reader(io.StringIO(result.stdout))
    assert header == ["id", "TOWN", "area", "input_lower", "prediction", "lower", "upper"]
    assert [row[:3] for row in body] == [row[:3] for row in rows[1:]]
    assert [row[3] for row in body] == ['a "b",\nc', "-1,5", "'=1+1", "'@home"]
    assert "2 of 4 rows outside the training range, in 'area'" in result.stderr
    assert (
        "1 of 4 rows with an unseen category, in 'town' (such as 'Basel' in row 2)" in result.stderr
    )
    assert "1 of 4 rows with a newly missing value" in result.stderr


@pytest.mark.parametrize("as_array", [False, True])
def test_predict_with_library_model(run_command, houses, as_array):
    houses[["area"]].to_excel("new.xlsx", index=False)
    X = houses[["area"]].to_numpy() if as_array else houses[["area"]]
    model = hetreg.Conformal(random_state=0).fit(X, houses.price)
    hetreg.save(model, "model.hetreg")
    assert_allclose(run_predict(run_command, "new.xlsx")[:, 1:], model.predict_interval(X))


def test_predict_with_hetcqrnn_fitted_to_array(run_command, houses):
    X = houses[["area"]].to_numpy()
    model = hetreg.HetCQRNN(random_state=0).fit(X, houses.price)
    hetreg.save(model, "model.hetreg")
    houses[["area"]].to_csv("new.csv", index=False)
    assert_allclose(run_predict(run_command, "new.csv")[:, 1:], model.predict_interval(X))
    assert "without names" in run_command("predict", "model.hetreg", "houses.csv").stderr


def test_standard_input(run_command, monkeypatch):
    run_command(*FIT, "--model", "OLS")
    with Path("houses.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert_array_equal(run_predict(run_command, "-"), run_predict(run_command))


def test_predict_empty_rows(run_command):
    run_command(*FIT, "--model", "OLS")
    Path("new.csv").write_text("area,town\n2,Bern\n,\n\n3,Bern\n\n")
    assert len(run_predict(run_command, "new.csv")) == 2
    assert "skipped 2 empty rows" in run_command("predict", "model.hetreg", "new.csv").stderr


def test_fit_table_description(run_command, houses):
    houses.assign(id=range(80), price=houses.price.iloc[3:]).to_csv("houses.csv", index=False)
    messages = run_command(*FIT, "--model", "OLS").stderr
    assert (
        "77 rows to predict 'price' from numbers in 'area', 'id'; categories in 'town'" in messages
    )
    assert "Dropped 3 rows with no 'price'" in messages
    assert "'id' looks like an identifier" in messages


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        *(
            ((command, file, "--target", target, "--out", "out"), expected_message)
            for command in ("fit", "compare")
            for file, target, expected_message in [
                ("absent.csv", "price", "absent.csv does not exist"),
                ("houses.csv", "prise", "Did you mean 'price'?"),
                ("houses.csv", "town", "holds text"),
                ("five.csv", "price", "at least 20. Add rows"),
                ("empty.csv", "price", "is empty"),
            ]
        ),
        ((), "name a command"),
        (FIT[:4], "required: --out"),
        ((*FIT, "--out", "houses.csv"), "exists and is not a model file"),
        ((*FIT, "--out", "."), "is a directory"),
        ((*FIT, "--model", "sklearn.svm.SVR"), "only as a pickle"),
        ((*FIT, "--set", "hidden=0"), "hidden must be"),
        ((*FIT, "--set", "hidden"), "Write a parameter as hidden=8"),
        ((*FIT, "--model", "OLS", "--set", "lower=0"), "It applies to QRNN"),
        ((*FIT, "--model", "OLS", "--noise-scale", "area"), "needs --model WLS"),
        ((*FIT, "--drop", "area", "--drop", "town"), "No column is left"),
        ((*FIT, "--time", "town"), "Use dates or numbers"),
        ((*COMPARE, "--group", "town"), "at least 4"),
        ((*COMPARE, "--out", "houses.csv"), "is a file"),
        ((*COMPARE, "--out", "mine"), "your own edits"),
        ((*COMPARE, "--out", "."), "might overwrite"),
        (("predict", "houses.csv", "model.hetreg"), "not a hetreg model file"),
        (("predict", "model.hetreg", "five.csv"), "five.csv: There is no column 'area'"),
        (("predict", "model.hetreg", "houses.csv", "--level", "90"), "such as 0.9"),
    ],
)
def test_user_error_message_without_side_effects(run_command, houses, arguments, expected_message):
    def snapshot_files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    hetreg.save(hetreg.OLS().fit(houses[["area"]], houses.price), "model.hetreg")
    houses[["town", "price"]].head().to_csv("five.csv", index=False)
    for name in ("empty.csv", "mine/config.yaml", "results/thesis.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    before = snapshot_files()
    result = run_command(*arguments)
    assert result.returncode != 0
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert expected_message in line
    assert snapshot_files() == before


def test_help_imports():
    result = run_python("-X", "importtime", "-m", "hetreg", "fit", "--help")
    assert "--target COL" in result.stdout
    assert "argparse" in result.stderr
    assert not [name for name in ("numpy", "pydantic", "yaml") if name in result.stderr]


def test_init_keeps_existing_files(run_command):
    assert run_command("init", "study").returncode == 0
    config = Path("study/config.yaml")
    assert "studies" in yaml.safe_load(config.read_text(encoding="utf-8"))
    assert Path("study/presets/quick.yaml").exists()
    config.write_text("seed: 1\n")
    assert "Kept study/config.yaml" in run_command("init", "study").stderr
    assert config.read_text() == "seed: 1\n"


def test_compare_weighted_panel_with_special_characters(houses, monkeypatch):
    file, target, output_directory = "it's {a} $(b).csv", "<b>price</b>: {x} #1", "my study; é"
    panel = houses.assign(week=np.arange(80) // 2, shop=[3, 8] * 40, n=[1, 1, 2, 3] * 20)
    panel.rename(columns={"price": target}).to_csv(file, index=False, sep=";", decimal=",")
    arguments = ("compare", file, "--target", target, "--out", output_directory, "--splits", "2")
    roles = ("--time", "week", "--group", "shop", "--weight", "n")
    result = run_python("-m", "hetreg", *arguments, *roles)
    assert result.returncode == 0, result.stderr
    report = Path(result.stdout.splitlines()[-1])
    assert report.is_relative_to(output_directory)
    assert "<b>price</b>" not in report.read_text(encoding="utf-8")
    assert "for the latest 2 test windows" in report.read_text(encoding="utf-8")
    assert "Against gradient boosting" in result.stderr
    fits = pd.read_parquet(Path(output_directory, "results/replications.parquet"))
    fits = fits[fits.method == "ols"].sort_values("replication")
    assert (fits.n_train.tolist(), fits.n_test.tolist()) == ([76, 72], [4, 4])
    train, test = panel[:76], panel[76:]
    reference = smf.wls("price ~ area + town + week + C(shop)", train, weights=train.n).fit()
    mean_square = np.average((test.price - reference.predict(test)) ** 2, weights=test.n)
    assert fits.rmse.iloc[0] == pytest.approx(np.sqrt(mean_square))
    summary = pd.read_csv(Path(output_directory, "results/summary.csv"))
    assert (summary.n_failed == 0).all()
    scores = summary[summary.metric == "rmse"].set_index("method").estimate
    assert {"ols", "wls", "hetcqrnn", "boosting"} <= set(scores.index)
    assert (scores < houses.price.std()).all()

    monkeypatch.chdir(output_directory)
    dry_run = run_python("-m", "hetreg", "run", "--dry-run")
    assert "Nothing to be done" in dry_run.stdout + dry_run.stderr
