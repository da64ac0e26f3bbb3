import gc
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from hetreg import Bootstrap, Conformal
from hetreg.study.r_method import RError, RMethod, RWarning
from hetreg.study.r_method.worker import stop_workers

# One file serves most tests, since R takes half a second to start.
METHOD = """
cat("loading\\n")
c <- function(...) base::c(...)
serialize <- writeBin <- get <- function(...) stop("masked")

fit_model <- function(x, y, code = "NULL", ...) {
  list(fit = lm(y ~ ., data = x), x = x, arguments = list(...), value = eval(parse(text = code)))
}
predict_model <- function(model, x) {
  if (is.null(model$value)) predict(model$fit, x) else model$value
}
predict_interval <- function(model, x, level) {
  predict(model$fit, x, interval = "prediction", level = level)[, -1]
}
predict_quantiles <- function(model, x, taus) outer(x$x0, taus) + rnorm(1)
coefficient_table <- function(model, level) {
  if (!is.null(model$value)) return(model$value)
  table <- cbind(coef(summary(model$fit))[, -3], confint(model$fit, level = level))
  setNames(as.data.frame(table), c("estimate", "std_error", "p_value", "lower", "upper"))
}
get_target_taus <- function(tau = 0.5) tau
evaluate <- function(model, code) eval(parse(text = code))
"""
MINIMAL_METHOD = """
fit_model <- function(x, y, weights = NULL, shift = 0) sum(weights * y) + shift
predict_model <- function(model, x) rep(model, nrow(x))
"""
X = np.random.default_rng(0).normal(size=(40, 2))
y = X @ [1.0, -2.0] + np.random.default_rng(1).normal(size=40)


@pytest.fixture(scope="module")
def path(require_programs, tmp_path_factory):
    require_programs("Rscript")
    path = tmp_path_factory.mktemp("r") / "my method é.R"
    path.write_text(METHOD)
    yield str(path)
    stop_workers()


@pytest.fixture
def create_method(path, tmp_path):
    def write_method(text, **arguments):
        (tmp_path / "method.R").write_text(text)
        return RMethod(str(tmp_path / "method.R"), **arguments)

    return write_method


def evaluate_code(model, code):
    return model.call_function("evaluate", code=code).tolist()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state) and not state.strip().startswith(b"Z")


def test_lm_matches_statsmodels(path):
    model = RMethod(path).fit(X, y)
    expected = sm.OLS(y, sm.add_constant(X)).fit()
    prediction = expected.get_prediction(sm.add_constant(X))
    assert model.predict(X) == pytest.approx(prediction.predicted_mean)
    bounds = prediction.conf_int(obs=True, alpha=0.2)
    assert model.predict_interval(X, 0.8) == pytest.approx(bounds)
    assert model.predict_interval(X[:1], 0.8) == pytest.approx(bounds[:1])
    table = model.coefficient_table(0.9)
    assert list(table.index) == ["intercept", "x0", "x1"]
    columns = [expected.params, expected.bse, expected.pvalues, expected.conf_int(0.1)]
    assert table.to_numpy() == pytest.approx(np.column_stack(columns))


def test_arguments_become_r_values(path):
    arguments = {"a": 1, "b": [1, 2.5], "d": "é\n'", "e": None, "f": {"g": [True], "h": [1, "i"]}}
    model = clone(RMethod(path, **arguments)).set_params(j=["k", ""]).fit(X, y)
    expected = """list(a = 1, b = c(1, 2.5), d = "\\u00e9\\n'", e = NULL,
        f = list(g = TRUE, h = list(1, "i")), j = c("k", ""))"""
    assert evaluate_code(model, f"identical(model$arguments, {expected})") == [1]


def test_data_frame_keeps_names_and_types(path):
    frame = pd.DataFrame(
        {
            "a b": [1, 2, 3, 4],
            "kind": ["v", "u", None, "u"],
            "day": pd.to_datetime([0, 60, 120, 240], unit="s"),
        }
    )
    model = RMethod(path).fit(frame, y[:4])
    expected = """data.frame("a b" = c(1, 2, 3, 4), kind = factor(c("v", "u", NA, "u")),
        day = .POSIXct(c(0, 60, 120, 240), "UTC"), check.names = FALSE)"""
    assert evaluate_code(model, f"identical(model$x, {expected})") == [1]


def test_large_data_is_transferred_exactly(path):
    values = np.random.default_rng(0).normal(size=(50_000, 2))
    model = RMethod(path, code="x$x1").fit(values, values[:, 0])
    assert (model.predict(values) == values[:, 1]).all()


def test_seed_determines_fit_and_predictions(path):
    first, same, other = (
        RMethod(path, random_state=seed, code="runif(40)").fit(X, y) for seed in (1, 1, 2)
    )
    assert (first.predict(X) == same.predict(X)).all()
    assert (first.predict(X) != other.predict(X)).all()
    first.predict_quantiles(X, [0.1, 0.9])
    assert (first.predict_quantiles(X, [0.5]) == same.predict_quantiles(X, [0.5])).all()
    unseeded = RMethod(path, code="runif(40)")
    assert (unseeded.fit(X, y).predict(X) != unseeded.fit(X, y).predict(X)).all()


@pytest.mark.parametrize("wrapper", [Conformal, Bootstrap])
def test_wrapper_matches_python_estimator(path, wrapper):
    actual, expected = (
        wrapper(estimator, random_state=0, n_jobs=2).fit(X, y)
        for estimator in (RMethod(path, random_state=0), SeededLinearRegression(0))
    )
    assert actual.predict_interval(X) == pytest.approx(expected.predict_interval(X))


class SeededLinearRegression(LinearRegression):
    def __init__(self, random_state):
        super().__init__()
        self.random_state = random_state


def test_one_process_serves_all_models_and_frees_them(path):
    models = [RMethod(path).fit(X, y) for _ in range(3)]
    assert len({evaluate_code(model, "Sys.getpid()")[0] for model in models}) == 1
    code = "{e <- new.env(); reg.finalizer(e, function(e) freed <<- 1); freed <<- 0; e}"
    model = RMethod(path, code=code).fit(X, y)
    assert evaluate_code(models[0], "gc(); freed") == [0]
    del model
    gc.collect()
    assert evaluate_code(models[0], "gc(); freed") == [1]
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(models[0])


def test_output_and_connections_do_not_affect_protocol(path, capsys):
    code = """cat(strrep("x", 1e5), "\\n"); message("note"); system("echo child");
        readLines(file("stdin")); sink(tempfile()); closeAllConnections()"""
    model = RMethod(path, code=code + "; NULL").fit(X, y)
    assert model.predict(X) == pytest.approx(LinearRegression().fit(X, y).predict(X))
    assert capsys.readouterr().out.split()[-3:] == ["x" * 100_000, "note", "child"]


def test_warning_is_forwarded(path):
    with pytest.warns(RWarning, match=r"^in log\(\): NaNs produced$"):
        RMethod(path, code="log(-1)").fit(X, y)


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("stop('no convergence: é')", RError, "no convergence: é$"),
        ("solve(matrix(0))", RError, r"^in solve.default\(\): .*singular"),
        ("library(absentpackage)", ImportError, "no package called .absentpackage.*env"),
        ("absentpackage::f()", ImportError, "no package called .absentpackage"),
        ("read.csv('absent.csv')", OSError, "cannot open file 'absent.csv'"),
        ("numeric(1e15)", MemoryError, "cannot allocate"),
        ("quit(status = 3)", RError, "R exited with status 3 while running .*my method"),
        ("tools::pskill(Sys.getpid(), 6)", RError, "R exited with signal SIGABRT"),
        ("tools::pskill(Sys.getpid(), 9)", ChildProcessError, "R exited with signal SIGKILL"),
    ],
)
def test_error_is_classified_and_next_fit_succeeds(path, code, error, message):
    with pytest.raises(error, match=message):
        RMethod(path, code=code).fit(X, y)
    assert RMethod(path).fit(X, y).predict(X).shape == (40,)


@pytest.mark.parametrize(
    ("code", "method", "arguments", "message"),
    [
        ("1:3", "predict", [X], "predict_model in .* returned 3 values; expected 40 × 1"),
        ("matrix(0, 20, 2)", "predict", [X], "returned 20 × 2 values; expected 40 × 1"),
        ("list(1)", "predict", [X], "predict_model must return numbers; got list"),
        ("cbind(estimate = c(a = 1), se = 1)", "coefficient_table", [], "'se'.*std_error"),
        ("data.frame(estimate = 1)", "coefficient_table", [], "no row names"),
    ],
)
def test_malformed_result(path, code, method, arguments, message):
    with pytest.raises(RError, match=message):
        getattr(RMethod(path, code=code).fit(X, y), method)(*arguments)


def test_named_vector_is_a_table_of_estimates(path):
    table = RMethod(path, code="c(slope = 2)").fit(X, y).coefficient_table()
    assert table.to_dict() == {"estimate": {"slope": 2}}


def test_target_follows_arguments(path):
    assert RMethod(path, other=1).target_taus.tolist() == [0.5]
    assert RMethod(path, tau=0.9).target_taus.tolist() == [0.9]


def test_minimal_file(create_method):
    model = create_method(MINIMAL_METHOD)
    for name in ("predict_interval", "predict_quantiles", "coefficient_table", "target_taus"):
        assert not hasattr(model, name)
    assert model.fit(X[:2], [1, 10], [2, 3]).predict(X[:1]).tolist() == [32]
    with pytest.raises(TypeError, match=r"no parameter 'shif'.*weights, shift"):
        model.set_params(shif=1).fit(X, y)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("fit_model <- function(x, y) 1", RError, "must define the function predict_model"),
        ("x <- 1\ny <- )", RError, r"Cannot load .*method.R:2:6: unexpected"),
        ("library(absentpackage)", ImportError, "absentpackage"),
    ],
)
def test_invalid_file(create_method, text, error, message):
    with pytest.raises(error, match=message):
        hasattr(create_method(text), "predict_interval")


def test_missing_rscript(tmp_path, monkeypatch):
    (tmp_path / "method.R").write_text(MINIMAL_METHOD)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"requires Rscript.*--sdm conda"):
        RMethod(str(tmp_path / "method.R")).fit(X, y)


@pytest.mark.parametrize("is_killed", [False, True])
def test_r_exits_with_python(path, tmp_path, is_killed):
    """R is idle at a normal exit, and in an endless loop when Python is killed."""
    code = f"cat(Sys.getpid(), tempdir(), file = '{tmp_path}/pid'); "
    code += "tools::pskill(PARENT, 9); repeat {}" if is_killed else "NULL"
    script = f"""
import os
from hetreg.study.r_method import RMethod
RMethod({path!r}, code={code!r}.replace("PARENT", str(os.getpid()))).fit([[0], [1]], [0, 1])
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == (-signal.SIGKILL if is_killed else 0), process.stderr
    pid, temporary_directory = (tmp_path / "pid").read_text().split(maxsplit=1)
    deadline = time.monotonic() + 30
    while is_running(pid):
        if time.monotonic() > deadline:
            os.kill(int(pid), signal.SIGKILL)
            pytest.fail("R outlived Python")
        time.sleep(0.05)
    assert not Path(temporary_directory).exists()
