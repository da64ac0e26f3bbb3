import json
import os
import re
import subprocess
import sys
from html import unescape
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd
import pytest
import yaml

from hetreg.study.locations import SNAKEFILE

# The content security policy blocks and records every request, so no page accesses the network.
PROBE_SCRIPT = """<head>
<meta http-equiv="Content-Security-Policy" content="default-src data: 'unsafe-inline'">
<script>
const requests = [];
addEventListener("securitypolicyviolation", event => requests.push(event.blockedURI));
addEventListener("load", () => setTimeout(() => {
  const selectAll = selector => [...document.querySelectorAll(selector)];
  const snapshot = JSON.stringify({
    requests,
    links: selectAll("a").map(link => link.getAttribute("href")),
    figure_count: selectAll("img").length,
    blank_images: selectAll("img").filter(image => !image.naturalWidth).map(image => image.alt),
    has_overflow: document.documentElement.scrollWidth > innerWidth,
    text: document.body.innerText,
  });
  document.body.innerHTML = "<output></output>";
  document.querySelector("output").textContent = snapshot;
}, 100));
</script>"""
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--window-size=1280,900",
    "--virtual-time-budget=5000",
]
METHODS = {
    "ols": {"model": "OLS"},
    "wls": {"model": "WLS"},
    "broken": {
        "model": "OLS",
        "steps": [{"model": "sklearn.decomposition.PCA", "n_components": 99}],
    },
    "fragile": {"model": "mine.FragileOLS", "label": "Fragile <OLS>"},
    "cqr": {"model": "CQR", "grid": {"penalty": [0.001, 0.1, 10]}},
}
USER_STUDY = {
    "title": "Slopes <b>under</b> heavy tails",
    "aims": "To compare *slopes*.\n\nAnd intervals.",
    "notebook": "my notes.py",
    "generator": "mine.generate_frame",
    "factors": {"n": [40]},
    "scenarios": [{"df": 2, "slope": 1}, {"df": 3, "slope": 0}],
    "test_points": 100,
    "metrics": {"rows": "my_metrics.count_rows"},
    "methods": ["ols", "fragile", "cqr"],
}
METRIC_SOURCE = """
def count_rows(model, train, test):
    return {"train": len(train), "test": len(test)}
"""
NOTEBOOK_SOURCE = """
# %% [markdown]
# # My analysis

# %%
import matplotlib.pyplot as plt
import my_metrics

print("Fits:", len(study.fits), "<i>")
plt.plot(study.scores("rmse_true")["ols"].to_numpy());

# %%
study.estimates.head(2)
"""
GENERATOR_SOURCE = """
import pandas as pd
from scipy import stats
from sklearn.linear_model import LinearRegression

from hetreg.data.sample import Sample, add_noise

class FragileOLS(LinearRegression):
    def fit(self, X, y):
        if abs(y).max() > 6:
            raise ValueError("y has an outlier")
        return super().fit(X, y)

def generate_frame(rng, n, df, slope):
    X = pd.DataFrame({"site": rng.choice(["north", "south"], n), "dose": rng.normal(size=n)})
    signal = slope * X["dose"].to_numpy()
    return add_noise(rng, X, signal, errors=stats.t(df), parameters={"dose": slope})

def generate_sample(rng, n, slope):
    x = rng.normal(size=(n, 1))
    return Sample(x, slope * x[:, 0] + rng.normal(size=n))

def generate_with_truth(rng, n):
    x = rng.normal(size=(n, 1))
    return add_noise(rng, x, x[:, 0])
"""


@pytest.fixture(scope="session")
def inspect_page(tmp_path_factory, require_programs):
    """A function that loads a page in Chromium and returns its text, links and `defects`."""
    require_programs("chromium")
    directory = tmp_path_factory.mktemp("browser")
    command = ["chromium", *CHROMIUM_FLAGS, f"--user-data-dir={directory}/profile", "--dump-dom"]
    if os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium does not start as root otherwise

    def load_page(path):
        instrumented_path = directory / "page.html"
        instrumented_path.write_bytes(
            path.read_bytes().replace(b"<head>", PROBE_SCRIPT.encode(), 1)
        )
        process = subprocess.run(
            [*command, instrumented_path.as_uri()], capture_output=True, timeout=120
        )
        outputs = re.findall("<output>(.*?)</output>", process.stdout.decode())
        assert outputs, process.stderr.decode()
        snapshot = json.loads(unescape(outputs[-1]))
        snapshot["defects"] = [
            *(f"request: {url}" for url in snapshot["requests"]),
            *(f"blank figure: {name}" for name in snapshot["blank_images"]),
            *(f"broken link: {url}" for url in snapshot["links"] if not _is_valid_link(path, url)),
            *(["horizontal overflow"] if snapshot["has_overflow"] else []),
        ]
        return snapshot

    return load_page


def _is_valid_link(page_path, url):
    components = urlsplit(url)
    target = page_path.parent / unquote(components.path) if components.path else page_path
    if components.scheme or components.netloc or not target.is_file():
        return False
    return not components.fragment or f'id="{components.fragment}"'.encode() in target.read_bytes()


def _run_workflow(run_directory, studies, **extra_config):
    config = {
        "seed": 1,
        "levels": [0.9],
        "run": list(studies),
        "methods": METHODS,
        "studies": studies,
    }
    (run_directory / "config.yaml").write_text(yaml.safe_dump(config | extra_config))
    command = [sys.executable, "-m", "snakemake", "--snakefile", SNAKEFILE]
    process = subprocess.run(command, cwd=run_directory, capture_output=True, text=True)
    logs = [path.read_text() for path in run_directory.glob("logs/report.log")]
    assert process.returncode == 0, (process.stderr, logs)


@pytest.fixture(scope="session")
def edge_case_run(get_shared_directory):
    """A run with a single-method study, user generators, failed fits and a previous report."""

    def run_studies(run_directory):
        (run_directory / "mine.py").write_text(GENERATOR_SOURCE)
        (run_directory / "reports").mkdir()
        for name in ("notes.txt", "removed.html"):
            (run_directory / "reports" / name).write_text("created before the run")
        (run_directory / "reports/.files").write_text("removed.html\n")
        factors = {"pattern": ["constant", "linear"], "errors": ["normal", "t3"], "n": [60]}
        studies = {
            "heteroscedastic": {"generator": "linear", "factors": factors, "methods": ["ols"]},
            "index": {
                "generator": "mine.generate_sample",
                "factors": {"n": [40], "slope": [1, 2]},
                "methods": ["ols", "broken"],
            },
            "known": {
                "generator": "mine.generate_with_truth",
                "factors": {"n": [40]},
                "methods": ["ols", "wls"],
                "fewer": {"replications": 10, "methods": ["wls"]},
            },
            "real": {"public": ["mcycle"], "methods": ["broken"]},
            "composite": USER_STUDY,  # the name of a paper's study, but not its design
        }
        (run_directory / "my_metrics.py").write_text(METRIC_SOURCE)
        (run_directory / "my notes.py").write_text(NOTEBOOK_SOURCE)
        _run_workflow(
            run_directory, {name: study | {"replications": 30} for name, study in studies.items()}
        )

    return get_shared_directory("edge_cases", run_studies)


@pytest.fixture(scope="session")
def column_names():
    """Column names of `comparison_run`, with HTML, LaTeX, spreadsheet and shell metacharacters."""
    return {"dose": r"$\dose{$ <b>", "target": "=price & 5%", "target_copy": "-copy; rm x"}


@pytest.fixture(scope="session")
def comparison_run(get_shared_directory, column_names):
    """A `compare` study of one dataset whose noise scale increases with the dose."""

    def run_comparison(run_directory):
        rng = np.random.default_rng(0)
        dose, site = rng.uniform(0, 3, 600), rng.choice(["<i>north", "$south$"], 600)
        y = 5 * dose + rng.normal(size=600) * np.exp(dose)
        columns = {"id": range(600), "dose": dose, "site": site, "target_copy": y, "target": y}
        frame = pd.DataFrame(columns).rename(columns=column_names)
        frame.to_csv(run_directory / "my table.csv", index=False, sep=";")
        dataset = {
            "path": "my table.csv",
            "target": column_names["target"],
            "drop": [column_names["target_copy"]],
            "separator": ";",
        }
        study = {"replications": 8, "methods": ["ols", "wls"]}
        _run_workflow(run_directory, {"compare": study}, datasets={"mine": dataset})

    return get_shared_directory("comparison", run_comparison)
