"""Reproduce the data and the fitted model of one replication of a finished run."""

import os
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from numpy.typing import ArrayLike

from hetreg.data.sample import Sample
from hetreg.study.jobs import (
    FitJob,
    GenerateJob,
    Level,
    MethodSpec,
    ScenarioBlock,
    SummaryJob,
    format_scenario,
)
from hetreg.study.steps import fit, generate, sources
from hetreg.study.steps.methods import FittedMethod
from hetreg.study.steps.seeds import derive_rng
from hetreg.study.steps.targets import resolve_target

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Replay(FittedMethod):
    """One replication of one method, fitted again by `replay`.

    Attributes
    ----------
    model : estimator
        The fitted model. A third-party model is the `regressor` attribute of a `CachedPredictor`.
    method_spec : MethodSpec
        The method's resolved settings.
    train, test : Sample
        The rows on which `model` was fitted and scored.
    job : FitJob
        The job that contained the replication.
    block : ScenarioBlock
        The scenario, and the replications of it in `job`.
    run_directory : Path
        The directory of the run.
    target_taus : array-like or None
        The quantile levels that `rmse_true` compares with, or None for the mean.
    """

    train: Sample
    test: Sample
    job: FitJob
    block: ScenarioBlock
    run_directory: Path

    @property
    def target_taus(self) -> ArrayLike | None:
        return resolve_target(self.job.target, getattr(self.model, "target_taus", None))

    def draw_sample(self, n: int) -> Sample:
        """Draw new rows from the same simulated scenario.

        Parameters
        ----------
        n : int
            The number of rows.

        Returns
        -------
        Sample
            Rows that are independent of `train` and `test`.
        """
        source = self.job.source
        if not isinstance(source, GenerateJob):
            raise ValueError("draw_sample requires a study with a generator")
        rng = derive_rng(source.seed, source.study, self.block.scenario, 0, "fresh rows")
        with chdir(self.run_directory):  # a user's generator is imported from there
            return generate.call_generator(source, self.block, rng, n)


def replay(
    study: str,
    scenario: str | Mapping[str, Level],
    method: str,
    replication: int = 0,
    folder: PathLike = ".",
) -> Replay:
    """Fit one replication again from the same seeds. A failed fit raises its exception.

    Parameters
    ----------
    study : str
        The name of the study.
    scenario : str or mapping
        The level of each factor, or the `scenario` value of a result table.
    method : str
        The name of the method.
    replication : int, default=0
        The index of the replication.
    folder : str or path-like, default="."
        The run directory, which contains `results/`.

    Returns
    -------
    Replay
        The fitted model, with its training and test rows.

    Examples
    --------
    In the directory of a finished run:

    >>> from hetreg.study.replay import replay
    >>> result = replay("real", {"dataset": "mcycle"}, "ols")  # doctest: +SKIP
    >>> result.interval(result.test, 0.9).shape  # doctest: +SKIP
    (34, 2)
    """
    name = scenario if isinstance(scenario, str) else format_scenario(dict(scenario))
    job, cell, method_spec = _find_fit(_read_plan(folder), study, name, method, replication)
    with chdir(folder):
        if isinstance(job.source, GenerateJob) and job.source.keeps_test:
            stored = sources.iter_splits(job.source, job.data, cell)
            train, test = next(islice(stored, replication - cell.start, None))
        else:
            single = ScenarioBlock(factors=cell.factors, start=replication, stop=replication + 1)
            train, test = next(sources.iter_splits(job.source, job.data, single))
        fitted = fit.fit_replication(job, cell, method_spec, replication, train)
    return Replay(fitted.model, fitted.method_spec, train, test, job, cell, Path(folder).resolve())


def load_dataset(name: str, folder: PathLike = ".") -> Sample:
    """Return all rows of the table `name`, as the run in `folder` ingested them."""
    paths = {table.name: path for path, table in _read_plan(folder).tables.items()}
    if name not in paths:
        raise LookupError(f"The run has no data set {name!r}; it has {', '.join(paths) or 'none'}")
    return sources.read_ingested(str(Path(folder, paths[name])))


def _read_plan(run_directory: PathLike) -> SummaryJob:
    return SummaryJob.model_validate_json(Path(run_directory, "results/plan.json").read_bytes())


def _find_fit(
    plan: SummaryJob, study: str, scenario: str, method: str, replication: int
) -> tuple[FitJob, ScenarioBlock, MethodSpec]:
    for job in plan.fits:
        if (job.source.study, job.method) == (study, method):
            for cell, method_spec in job.cells:
                if cell.scenario == scenario and replication in cell.replications:
                    return job, cell, method_spec
    raise LookupError(
        f"The run has no replication {replication} of {method} in {study} at {scenario}; "
        "results/replications.parquet lists those that it has"
    )
