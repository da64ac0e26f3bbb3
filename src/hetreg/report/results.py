"""Read access to the result files of a finished run."""

import json
import math
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hetreg.data.sample import Sample
from hetreg.report.labels import assign_labels
from hetreg.report.pages import get_page_name
from hetreg.report.paired import Estimate, Overlap
from hetreg.report.ranking import rank_methods
from hetreg.report.rendering.blocks import TableCell
from hetreg.report.rendering.style import SeriesStyle, assign_styles
from hetreg.study.columns import METRICS, select_metric_columns
from hetreg.study.replay import Replay, load_dataset, replay

# Factor → the levels to select.
ScenarioFilter = dict[str, Collection[str]]

PREFERRED_LEVEL = 0.9
MIN_SCORE = 1e-100  # keeps the logarithm of a zero score finite
NUMERIC_COLUMNS = ("level", "estimate", "mcse", "n_ok", "n_failed", "bin", "coverage", "width")


class Results:
    """The results of a finished run.

    Parameters
    ----------
    folder : str or Path, default="."
        The run directory, which contains `results/`.

    Attributes
    ----------
    studies : dict of str to StudyResults
        The results of each study that was run, by name. Its `scores` method returns the
        per-replication values of a metric.
    run_directory : Path
        The absolute path of `folder`.
    config : dict
        The validated config of the run.
    provenance : dict
        The contents of `results/provenance.json`.
    level : float
        The configured interval level nearest to 0.9, at which interval metrics are reported.
    summary : DataFrame
        The contents of `results/summary.csv`.
    conditional_coverage : DataFrame
        The contents of `results/coverage_along.csv`.
    method_labels : dict of str to str
        The display name of each method.
    method_styles : dict of str to SeriesStyle
        The color and marker of each method in figures.

    Examples
    --------
    >>> from hetreg.report.results import Results
    >>> results = Results(".")  # doctest: +SKIP
    >>> list(results.studies)  # doctest: +SKIP
    ['heteroscedastic', 'composite', 'efficiency', 'intervals', 'real']
    """

    def __init__(self, folder: str | Path = ".") -> None:
        self.run_directory = Path(folder).resolve()
        results_directory = self.run_directory / "results"
        self.provenance = json.loads((results_directory / "provenance.json").read_bytes())
        self.config = self.provenance["config"]
        self.level = min(self.config["levels"], key=lambda level: abs(level - PREFERRED_LEVEL))
        self.summary = _read_result_csv(results_directory / "summary.csv")
        self.conditional_coverage = _read_result_csv(results_directory / "coverage_along.csv")
        self.studies = {name: StudyResults(self, name) for name in self.config["run"]}
        studies = self.studies.values()
        self.method_labels = assign_labels(
            {name: config for study in studies for name, config in study.method_configs.items()}
        )
        self.method_styles = assign_styles([study.methods for study in studies], self.method_labels)


@dataclass
class StudyResults:
    """The results of one study, as found in `Results.studies`.

    Parameters
    ----------
    results : Results
        The run that contains the study.
    name : str
        The study's name in the config.

    Attributes
    ----------
    methods : list of str
        The method names, in config order.
    method_configs : dict of str to dict
        The config entry of each method.
    config : dict
        The config entry of the study.
    level : float
        The interval level at which interval metrics are reported.
    summary, performance : DataFrame
        The study's rows of `results/summary.csv`: those of metrics, and those of estimands.
    is_simulation : bool
        Whether the data come from a generator rather than from datasets.

    Examples
    --------
    >>> from hetreg.report.results import Results
    >>> Results(".").studies["composite"].is_simulation  # doctest: +SKIP
    True
    """

    results: Results
    name: str
    _replay_cache: dict[tuple[str, str, int], Replay] = field(
        default_factory=dict, init=False, repr=False
    )
    _ranking_cache: dict[tuple, pd.DataFrame] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.config = self.results.config["studies"][self.name]
        self.level = self.results.level
        self.is_simulation = bool(self.config.get("generator"))
        self.title: str = self.config.get("title") or f"Study: {self.name}"
        self.page_url = f"{get_page_name(self.name)}.html"
        self.methods: list[str] = list(self.config["methods"])
        self.method_configs = {name: self.results.config["methods"][name] for name in self.methods}
        rows = self.results.summary[self.results.summary["study"] == self.name]
        estimands = rows.get("estimand", pd.Series("", rows.index))
        self.summary = rows[estimands == ""]
        self.performance = rows.assign(estimand=estimands)[estimands != ""]
        self.conditional_coverage = self.results.conditional_coverage.query(
            "study == @self.name and level == @self.level"
        )

    @cached_property
    def fits(self) -> pd.DataFrame:
        """One row per fit, scored at `level`."""
        filters = [("study", "==", self.name), ("level", "==", self.level)]
        path = self.results.run_directory / "results/replications.parquet"
        return pd.read_parquet(path, filters=filters)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """One row per estimate of a parameter that the generator states."""
        path = self.results.run_directory / "results/estimates.parquet"
        return pd.read_parquet(path, filters=[("study", "==", self.name)])

    @cached_property
    def estimands(self) -> list[str]:
        """The parameters that some method estimates."""
        return list(self.performance["estimand"].unique())

    @cached_property
    def user_metrics(self) -> list[str]:
        """The columns of `fits` that the study's `metrics` produced."""
        return select_metric_columns(self.fits.columns, self.config.get("metrics", {}))

    @property
    def is_fully_crossed(self) -> bool:
        """Whether every combination of the factors' levels was run."""
        return len(self.scenarios) == math.prod(map(len, self.factors.values()))

    @cached_property
    def factors(self) -> dict[str, list[str]]:
        """The levels of each factor as strings, in config order."""
        if not self.is_simulation:
            return {"dataset": list(self.fits["dataset"].unique())}
        return {name: list(map(str, levels)) for name, levels in self.config["factors"].items()}

    @cached_property
    def varying_factors(self) -> list[str]:
        """The factors that have more than one level."""
        return [name for name, levels in self.factors.items() if len(levels) > 1]

    @cached_property
    def scenarios(self) -> pd.DataFrame:
        """The factor levels of each scenario, sorted with the last factor varying fastest."""
        levels = self.fits.drop_duplicates("scenario").set_index("scenario")[list(self.factors)]
        return levels.sort_values(
            list(self.factors), key=lambda column: column.map(self.factors[column.name].index)
        )

    @cached_property
    def scenario_labels(self) -> dict[str, str]:
        """A short display label for each scenario."""
        factors = self.varying_factors or list(self.factors)
        return {
            scenario: ", ".join(format_factor_level(name, levels[name]) for name in factors)
            or self.name
            for scenario, levels in self.scenarios.iterrows()
        }

    @cached_property
    def overlap(self) -> Overlap:
        """The mean of n_test / n_train by scenario, or 0 for a simulation."""
        if self.is_simulation:
            return 0.0
        return (self.fits["n_test"] / self.fits["n_train"]).groupby(self.fits["scenario"]).mean()

    @property
    def has_ground_truth(self) -> bool:
        """Whether the generator provides the true regression function."""
        return bool(self.fits["rmse_true"].notna().any())

    @property
    def accuracy_metric(self) -> str:
        """The metric that ranks point predictions."""
        return "rmse_true" if self.has_ground_truth else "rmse"

    def select_scenarios(self, where: ScenarioFilter | None = None) -> pd.Index:
        """Return the scenarios that match `where`. An unknown factor matches no scenario."""
        mask = np.ones(len(self.scenarios), dtype=bool)
        for name, levels in (where or {}).items():
            mask &= self.scenarios[name].isin(levels).to_numpy() if name in self.factors else False
        return self.scenarios.index[mask]

    def scores(self, metric: str, where: ScenarioFilter | None = None) -> pd.DataFrame:
        """Return the value of a metric for every replication and method.

        Parameters
        ----------
        metric : str
            A metric column of `results/replications.parquet`, such as "rmse_true".
        where : dict of str to list of str, default=None
            The levels to select for each factor, as strings. None selects all scenarios.

        Returns
        -------
        DataFrame
            One column per method, indexed by `scenario` and `replication`. A failed fit is NaN.
            This is the input format of `hetreg.report.paired.paired_differences`, which then
            ignores failed fits. `compute_losses` gives log scores in which they count.

        Examples
        --------
        >>> from hetreg.report.results import Results
        >>> study = Results(".").studies["composite"]  # doctest: +SKIP
        >>> study.scores("rmse_true", {"errors": ["t3"]}).index.names  # doctest: +SKIP
        FrozenList(['scenario', 'replication'])
        """
        scores = self._scores_by_metric[metric].reindex(columns=self.methods)
        return scores[scores.index.isin(self.select_scenarios(where), level="scenario")]

    def compute_log_scores(self, metric: str, where: ScenarioFilter | None = None) -> pd.DataFrame:
        """Return log scores, which are comparable across scales and have a finite mean."""
        return np.log(self.scores(metric, where).clip(lower=MIN_SCORE))

    def compute_losses(self, metric: str, where: ScenarioFilter | None = None) -> pd.DataFrame:
        """Return the log scores, with infinity for a failed fit of a method that has `metric`."""
        log_scores = self.compute_log_scores(metric, where)
        has_error = self._has_error[self.get_methods_with_metric(metric)]
        has_error = has_error.reindex(log_scores.index, columns=self.methods, fill_value=False)
        return log_scores.mask(has_error & log_scores.isna(), np.inf)

    def rank_methods(
        self, metric: str, where: ScenarioFilter | None = None, methods: list[str] | None = None
    ) -> pd.DataFrame:
        """Apply `ranking.rank_methods` to the losses of `methods`, by default all methods."""
        methods = self.methods if methods is None else methods
        key = (metric, *self.select_scenarios(where), None, *methods)
        if key not in self._ranking_cache:
            losses = self.compute_losses(metric, where)[methods]
            self._ranking_cache[key] = rank_methods(losses, self.overlap)
        return self._ranking_cache[key].copy()

    def estimate_mean(
        self, metric: str, method: str, where: ScenarioFilter | None = None
    ) -> Estimate:
        """Estimate the mean of `metric`, weighting the selected scenarios equally."""
        return Estimate.from_replications(self.scores(metric, where)[method], self.overlap)

    def get_metric_summary(self, metric: str) -> pd.DataFrame:
        """Return the rows of `summary` for `metric` at `level`, indexed by scenario and method."""
        rows = self.summary[self.summary["metric"] == metric]
        rows = rows[rows["level"].isna() | (rows["level"] == self.level)]
        return rows.set_index(["scenario", "method"])

    def get_methods_with_metric(self, metric: str) -> list[str]:
        """Return the methods that have at least one value of `metric`."""
        counts = self._score_counts.get(metric, {})
        return [method for method in self.methods if counts.get(method)]

    def find_method(
        self, model: str, known_noise: bool = False, tuned: bool = False, **arguments: Any
    ) -> str | None:
        """Return the first method that uses `model` without steps or an interval wrapper.

        Its arguments must include `arguments`. `tau` and `weighted` must have their default
        values unless `arguments` specifies them.
        """
        defaults = {"tau": 0.5, "weighted": False}
        expected = defaults | arguments
        for name, config in self.method_configs.items():
            actual = defaults | config["arguments"]
            if (
                (config["model"], config["known_noise"]) == (model, known_noise)
                and config["interval"] in ("own", "none")
                and not config["steps"]
                and bool(config.get("tune")) == tuned
                and all(actual.get(key) == value for key, value in expected.items())
            ):
                return name
        return None

    def get_styles(self, methods: Collection[str]) -> dict[str, SeriesStyle]:
        """Return the plot style of each of `methods`."""
        return {method: self.results.method_styles[method] for method in methods}

    def get_label(self, method: str) -> str:
        """Return the display name of `method`."""
        return self.results.method_labels[method]

    def get_labels(self, methods: Iterable[str]) -> list[str]:
        """Return the display name of each of `methods`."""
        return list(map(self.get_label, methods))

    def get_parent_label(self, method: str) -> str:
        """Return the display name of a method on a grid, without its grid values."""
        first_argument = next(iter(self.method_configs[method]["grid_values"]))
        return self.get_label(method).partition(f" ({first_argument}=")[0]

    def get_color(self, method: str) -> str:
        """Return the color of `method` in figures and tables."""
        return self.results.method_styles[method].color

    def format_method_cell(self, method: str) -> TableCell:
        """Return a table cell with the name and the color swatch of `method`."""
        return TableCell(self.get_label(method), "method", self.get_color(method))

    def get_successful_replications(self, scenario: str, method: str) -> list[int]:
        """Return the sorted indices of the replications whose fit raised no error."""
        fits = self.fits[(self.fits["scenario"] == scenario) & (self.fits["method"] == method)]
        return sorted(fits.loc[fits["error"].isna(), "replication"])

    def replay_fit(self, scenario: str, method: str, replication: int | None = None) -> Replay:
        """Refit `replication`, by default the first successful one, and cache the result."""
        if replication is None:
            replication = self.get_successful_replications(scenario, method)[0]
        key = (scenario, method, replication)
        if key not in self._replay_cache:
            with warnings.catch_warnings(action="ignore"):  # already recorded in `fits`
                self._replay_cache[key] = replay(self.name, *key, folder=self.results.run_directory)
        return self._replay_cache[key]

    def load_dataset(self, name: str) -> Sample:
        """Load all rows of the ingested dataset `name`."""
        return load_dataset(name, self.results.run_directory)

    @cached_property
    def _score_counts(self) -> dict[str, dict[str, int]]:
        return self.fits.groupby("method").count().to_dict()

    @cached_property
    def _has_error(self) -> pd.DataFrame:
        errors = self.fits.set_index(["scenario", "replication", "method"])["error"]
        return errors.notna().unstack(fill_value=False)

    @cached_property
    def _scores_by_metric(self) -> pd.DataFrame:
        return self.fits.set_index(["scenario", "replication", "method"])[
            [*METRICS, *self.user_metrics]
        ].unstack()


def format_factor_level(factor: str, level: str) -> str:
    """Format a level for display, prefixing the factor name unless the level is descriptive."""
    is_descriptive = level[:1].isalpha() and level not in ("True", "False", "None")
    if factor == "dataset" or is_descriptive:
        return level
    return f"{factor} {level}" if factor == "example" else f"{factor} = {level}"


def _read_result_csv(path: Path) -> pd.DataFrame:
    """Parse only `NUMERIC_COLUMNS` as numbers, so that names such as "NA" or "2011" stay text."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    columns = [name for name in NUMERIC_COLUMNS if name in table]
    return table.assign(**{name: table[name].replace("", "nan").astype(float) for name in columns})
