"""The example of docs/simulation.md, from its config to its tables, and what its edits rerun."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from hetreg.study import columns, locations
from hetreg.study.replay import replay

SCENARIO = "beta=[0.5, 1],df=5,n=80"
AFTER_FITS = ["intervals trial _pooled 0", "summarise"]


def write_example(runner):
    page = (locations.ROOT / "docs/simulation.md").read_text(encoding="utf-8")
    for text, name in re.findall(r"```\w+\n(# (\S+\.(?:py|yaml))\n.*?)```", page, re.S):
        runner.write_file(name, text)
    runner.edit_config(studies__trial__replications=4)


def test_documented_study(empty_runner):
    runner = empty_runner
    write_example(runner)
    runner.run_jobs()
    summary = runner.read_table().query("scenario == @SCENARIO")
    assert runner.read_table()["scenario"].nunique() == 2
    assert summary["n_failed"].sum() == 0
    measures = summary.query("estimand == 'dose'").groupby("method")["metric"].agg(list)
    assert measures.to_dict() == {
        "ols": columns.PERFORMANCE_MEASURES,
        "ridge[alpha=1]": ["bias", "empirical_se", "mse"],
        "ridge[alpha=30]": ["bias", "empirical_se", "mse"],
    }

    estimates = runner.read_table("estimates.parquet").query("scenario == @SCENARIO")
    estimates = estimates.set_index(["method", "estimand", "replication"]).sort_index()
    result = replay("trial", SCENARIO, "ols", 2, runner.path)
    X = pd.get_dummies(result.train.X, drop_first=True).astype(float)
    reference = sm.OLS(result.train.y, sm.add_constant(X)).fit(cov_type="HC3", use_t=True)
    row = estimates.loc["ols", "dose", 2]
    assert row.truth == 0.5
    assert_allclose(
        row[columns.COEFFICIENT_COLUMNS].astype(float),
        [
            *(reference.params["dose"], reference.bse["dose"]),
            *(*reference.conf_int().loc["dose"], reference.pvalues["dose"]),
        ],
    )
    ridge = replay("trial", SCENARIO, "ridge[alpha=30]", 2, runner.path).model
    design = ridge.encoder_.transform(result.train.X)
    expected = Ridge(alpha=30).fit(design, result.train.y).coef_[1]
    assert estimates.loc[("ridge[alpha=30]", "age", 2), "estimate"] == pytest.approx(expected)
    bias = summary.query("method == 'ols' and estimand == 'dose' and metric == 'bias'")
    assert bias["estimate"].item() == pytest.approx(
        estimates.loc["ols", "dose"]["estimate"].mean() - 0.5
    )

    def read_worst_errors():
        rows = runner.read_table("replications.parquet")
        rows = rows.query("scenario == @SCENARIO and replication == 2", local_dict=globals())
        return rows.set_index("method")["worst_error"]

    before = read_worst_errors()
    for method, model in {"ols": result.model, "ridge[alpha=30]": ridge}.items():
        errors = model.predict(result.test.X) - result.test.signal
        assert before[method] == pytest.approx(np.abs(errors).max())

    path = runner.path / "my_metrics.py"
    path.write_text(path.read_text().replace("return np.abs", "return 2 * np.abs"))
    fits = [job for job in runner.run_jobs() if job.startswith(("fit", "generate"))]
    assert fits == ["fit trial ridge_alpha_1_ all 0", "fit trial ridge_alpha_30_ all 0"]
    assert_allclose(read_worst_errors(), 2 * before)

    runner.edit_config(methods__ols__target=0.9, methods__ridge__target=0.9)
    assert runner.list_pending_jobs() == AFTER_FITS
    runner.edit_config(methods__ridge__grid={"alpha": [1, 5, 30]})
    expected_jobs = ["check ridge_alpha_5_", "fit trial ridge_alpha_5_ all 0", *AFTER_FITS]
    assert runner.list_pending_jobs() == expected_jobs

    runner.write_file("broken.py", "def get_value(model, train, test):\n    return model.absent\n")
    runner.edit_config(
        studies__trial__methods=["ols"],
        studies__trial__metrics={
            "broken": "broken.get_value",
            "train": "hetreg.study.training_metrics.compute_training_scores",
        },
    )
    assert runner.run_jobs() == AFTER_FITS
    rows = runner.read_table("replications.parquet").query("scenario == @SCENARIO")
    row = rows.set_index("replication").loc[2]
    assert row["train.r2"] == pytest.approx(reference.rsquared)
    assert rows["error"].isna().all()
    assert row.metric_error.startswith("metric broken: AttributeError")
    errors = result.model.predict(result.test.X) - result.test.quantiles([0.9])[:, 0]
    assert row.rmse_true == pytest.approx(np.sqrt(np.mean(errors**2)))
