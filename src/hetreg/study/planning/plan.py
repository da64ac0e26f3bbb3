"""List the jobs of a config: the finished results that it can use, and the jobs that must run.

Results are looked up by cell, not by path, so renaming a method or adding a level refits nothing.
A pending job gets a path that no earlier result has, so Snakemake cannot mistake it for finished.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import hetreg
from hetreg.study.config.schema import Config, StudyConfig
from hetreg.study.execution import publication
from hetreg.study.execution.manifest import Cost, Job, Manifest
from hetreg.study.jobs import (
    Evaluation,
    FitJob,
    GenerateJob,
    IngestJob,
    MethodSpec,
    ScenarioBlock,
    ScoreJob,
    SplitSpec,
    SummaryJob,
)
from hetreg.study.locations import ENVS
from hetreg.study.planning import design, limits, resources
from hetreg.study.planning.cache import ResultCache
from hetreg.study.planning.hashing import hash_modules, hash_values
from hetreg.study.planning.templates import JobTemplates, extend_cache_key

# Methods with fewer fits than this in a block are scored together, in one job.
MIN_FITS_PER_SCORE_JOB = 2_000
MAX_SCORE_SECONDS = 120
# The cell ID of a result that is only usable as a whole.
WHOLE_RESULT = "all"

Cells = list[tuple[ScenarioBlock, MethodSpec]]
Fit = tuple[str, FitJob]
"""The path of a fit file, and the part of it that one method uses."""


class Plan:
    """The jobs of `config` in the current directory. `forced` has the rules and paths to rerun.

    `jobs` has every job by its output, and `pending` those that must run, in dependency order.
    `key` is the hash of everything that `summarise` writes.
    """

    def __init__(self, config: Config, forced: Collection[str] = ()) -> None:
        limits.check_limits(config)
        self.config = config
        self.jobs: dict[str, Job] = {}
        self.pending: dict[str, Job] = {}
        self.cache = ResultCache(forced)
        self._templates = JobTemplates(config)
        self._tables: dict[str, IngestJob] = {}
        self._fits: list[Fit] = []
        self._pending_by_key: dict[str, Job] = {}
        engine = self._templates.import_graph.find_closure(["hetreg.engine"])
        self._engine_paths = {
            str(path) for name, path in engine if name.startswith("hetreg.engine")
        }
        self.compile_job = Job(
            rule="compile",
            key="compile",
            output=f"results/.compiled/{hash_modules(engine)}",
            env=str(ENVS / "fit.yaml"),
            cost=resources.COMPILE_COST,
            modules=["hetreg.engine.jit"],
        )
        scores = {name: self._add_study(name, study) for name, study in config.studies.items()}
        template = self._templates.get_template("summarise")
        self.key = hash_values(config, scores, template.cache_key)
        self.summary = self._build_summary_job(template, scores)
        self.is_published = publication.is_current(
            publication.RESULT_DIRECTORY, self.key
        ) and not any(job.rule == "intervals" for job in self.pending.values())

    def list_required_files(self) -> list[str]:
        """Return every output that the result tables depend on, and its manifest."""
        return [path for job in self.jobs.values() for path in (job.output, str(job.manifest_path))]

    def start_run(self) -> None:
        """Invalidate all that this run replaces, so that an interruption cannot restore it."""
        if not self.is_published:
            publication.mark_outdated(publication.RESULT_DIRECTORY)
            publication.mark_outdated(publication.REPORT_DIRECTORY)
        for path in self.cache.superseded_paths:
            path.unlink(missing_ok=True)

    def build_report_job(self, code_hash: str, pages: Mapping[str, tuple]) -> Job:
        return Job(
            rule="report",
            key="report",
            env=str(ENVS / "report.yaml"),
            settings={"key": hash_values(self.key, code_hash), "pages": pages},
            prerequisites=[*publication.RESULT_PATHS.values(), *self.summary.prerequisites],
            cost=resources.estimate_report_cost(self.summary.settings),
        )

    def build_prune_job(self) -> Job:
        env = str(ENVS / "generate.yaml")
        return Job(rule="prune", key="prune", env=env, settings=self.list_required_files())

    def _build_summary_job(self, template: Job, scores: dict[str, list[str]]) -> Job:
        settings = SummaryJob(
            key=self.key,
            config=self.config.model_dump(mode="json"),
            versions={"hetreg": hetreg.__version__, "snakemake": version("snakemake")},
            scores=scores,
            tables=self._tables,
            fits=[fit for _, fit in self._fits],
            user_checksums=self._templates.user_checksums,
            manifests=[str(job.manifest_path) for job in self.jobs.values() if job.import_paths],
        )
        update = {
            "key": "summarise",
            "settings": settings,
            "cost": resources.estimate_summary_cost(settings),
            "prerequisites": [
                path for path, job in self.pending.items() if job.rule not in ("check", "fit")
            ],
        }
        return template.model_copy(update=update)

    def _add_study(self, name: str, study: StudyConfig) -> list[str]:
        """Add the jobs of one study, and return the paths of its score files."""
        scores: list[str] = []
        for start in range(0, study.replications, study.block):
            fits = [
                fit
                for shard, cells in design.iter_shards(self.config, study, start)
                for fit in self._add_shard(name, study, cells, f"{shard}/{start}-{{key}}")
            ]
            self._fits += fits
            scores += self._add_score_jobs(name, start, fits)
        return sorted(scores)

    def _add_shard(
        self, name: str, study: StudyConfig, cells: list[ScenarioBlock], path_template: str
    ) -> Iterator[Fit]:
        """Yield the fits of every method on `cells`, adding jobs for the cells that have none."""
        data_template, source = self._get_data_template(name, study, cells[0])
        self.cache.load_manifests(data_template)
        unfitted: list[tuple[Job, FitJob]] = []
        evaluation = Evaluation(metrics=study.metrics, confidence_level=study.confidence_level)
        for method in study.methods:
            method_config = self.config.methods[method]
            method_spec = design.build_method_spec(method_config, {})
            levels = self.config.levels if method_spec.is_fitted_per_level else []
            template = self._templates.get_fit_template(method, method_spec, study)
            template = extend_cache_key(template, data_template.cache_key, source, levels)
            if method_spec.is_third_party:
                template = extend_cache_key(template, evaluation)
            fit = FitJob(
                method=method,
                data="",
                source=source,
                cells=[],
                levels=levels,
                target=method_config.target,
                evaluation=evaluation,
            )
            cells_by_path: dict[str | None, Cells] = defaultdict(list)
            for cell, spec in design.resolve_cells(study, method, method_config, cells):
                result = self.cache.find_result(template, _get_cell_id(cell, spec), cell.stop)
                cells_by_path[result.output if result else None].append((cell, spec))
            for path, method_cells in cells_by_path.items():
                if path is None:
                    unfitted.append((template, fit.model_copy(update={"cells": method_cells})))
                    continue
                (data_path,) = self.cache.valid_manifests[path].input_checksums
                self._add_finished_data(data_template, self.cache.valid_manifests[data_path])
                self._add_finished(template, self.cache.valid_manifests[path])
                yield path, fit.model_copy(update={"data": data_path, "cells": method_cells})

        scenarios = {cell.scenario for _, fit in unfitted for cell, _ in fit.cells}
        required_cells = [cell for cell in cells if cell.scenario in scenarios]
        data_paths = self._add_data(data_template, required_cells, path_template)
        for template, fit in unfitted:
            cells_by_data: dict[str, Cells] = defaultdict(list)
            for cell, spec in fit.cells:
                cells_by_data[data_paths[cell.scenario]].append((cell, spec))
            for data_path, method_cells in cells_by_data.items():
                settings = fit.model_copy(update={"data": data_path, "cells": method_cells})
                yield self._add_fit_job(template, settings, path_template), settings

    def _get_data_template(
        self, name: str, study: StudyConfig, cell: ScenarioBlock
    ) -> tuple[Job, GenerateJob | SplitSpec]:
        if study.generator is not None:
            template = self._templates.get_generate_template(name, study)
            return template, template.settings
        dataset = str(cell.factors["dataset"])
        source = SplitSpec(
            seed=self.config.seed,
            study=name,
            test_share=study.test_share,
            is_public=dataset in study.public,
        )
        return self._templates.get_ingest_template(dataset, study), source

    def _add_data(
        self, template: Job, cells: list[ScenarioBlock], path_template: str
    ) -> dict[str, str]:
        """Return the data file of each cell by scenario, adding a job for those that have none."""
        is_table = template.rule == "ingest"
        paths, missing_cells, stops = {}, [], {}
        for cell in cells:
            cell_id, stop = (WHOLE_RESULT, 0) if is_table else (_get_cell_id(cell), cell.stop)
            if result := self.cache.find_result(template, cell_id, stop):
                paths[cell.scenario] = self._add_finished_data(template, result)
            else:
                missing_cells.append(cell)
                stops[cell_id] = stop
        if not missing_cells:
            return paths
        settings = template.settings
        if is_table:
            path_template = f"data/ingested/{settings.name}/{{key}}.parquet"
        else:
            settings = settings.model_copy(update={"cells": missing_cells})
            path_template = f"data/simulated/{settings.study}/{path_template}.npz"
        cost = resources.estimate_data_cost(settings)
        path = self._add_pending(template, path_template, settings=settings, cells=stops, cost=cost)
        if is_table:
            self._tables[path] = settings
        return paths | {cell.scenario: path for cell in missing_cells}

    def _add_finished_data(self, template: Job, manifest: Manifest) -> str:
        """Use a data file. If it was deleted, it is restored when another job needs it."""
        job = self._add_finished(template, manifest)
        if job.rule == "ingest":
            self._tables[job.output] = job.settings
        if job.output not in self.pending and not Path(job.output).exists():
            if job.rule == "generate":
                job.settings = GenerateJob.model_validate(manifest.settings)
            job.cost = resources.estimate_data_cost(job.settings)
            self.pending[job.output] = job
        return job.output

    def _add_fit_job(self, template: Job, settings: FitJob, path_template: str) -> str:
        method_spec = settings.cells[0][1]
        prerequisites = []
        if method_spec.is_third_party:
            prerequisites += self._add_check_job(settings)
        if uses_engine := bool(self._engine_paths & template.source_checksums.keys()):
            prerequisites.append(self.compile_job.output)
        method = design.to_path_component(settings.method)
        return self._add_pending(
            template,
            f"results/fits/{settings.source.study}/{method}/{path_template}.zst",
            [settings.data],
            prerequisites,
            settings=settings,
            cells={_get_cell_id(cell, spec): cell.stop for cell, spec in settings.cells},
            cost=resources.estimate_fit_cost(settings, self._tables),
            uses_engine=uses_engine,
        )

    def _add_check_job(self, fit: FitJob) -> list[str]:
        """Return the output of the method's `check` job, unless it has already passed."""
        method, method_spec = fit.method, fit.cells[0][1]
        study = self.config.studies[fit.source.study]
        template = self._templates.get_fit_template(method, method_spec, study)
        key = hash_values(method, method_spec, template.cache_key)
        output = f"results/checks/{design.to_path_component(method)}/{key}"
        if Path(output).exists():
            return []
        update = {"rule": "check", "key": key, "output": output, "settings": method_spec}
        update |= {"cost": resources.IMPORT_COST, "import_paths": []}
        self.jobs[output] = self.pending[output] = template.model_copy(update=update)
        return [output]

    def _add_score_jobs(self, study: str, start: int, fits: list[Fit]) -> Iterator[str]:
        fit_counts: dict[str, int] = defaultdict(int)
        for _, fit in fits:
            fit_counts[fit.method] += resources.count_fits(fit)
        batches: dict[str, list[Fit]] = defaultdict(list)
        for path, fit in sorted(fits, key=lambda item: (item[0], item[1].method)):
            is_large = fit_counts[fit.method] >= MIN_FITS_PER_SCORE_JOB
            batches[fit.method if is_large else "_pooled"].append((path, fit))
        for batch, batch_fits in self._split_batches(batches):
            settings = ScoreJob(fits=batch_fits, levels=self.config.levels)
            template = self._templates.get_score_template(self.config.studies[study])
            template = extend_cache_key(template, settings)
            if result := self.cache.find_result(template, WHOLE_RESULT, 0):
                yield self._add_finished(template, result).output
                continue
            yield self._add_pending(
                template,
                f"results/scores/{study}/{design.to_path_component(batch)}/{start}-{{key}}.parquet",
                sorted({path for fit_path, fit in batch_fits for path in (fit_path, fit.data)}),
                settings=settings,
                cells={WHOLE_RESULT: 0},
                cost=self._estimate_score_cost(batch_fits),
            )

    def _split_batches(self, batches: dict[str, list[Fit]]) -> Iterator[tuple[str, list[Fit]]]:
        """Split each batch between its fit files, into parts of at most MAX_SCORE_SECONDS."""
        for batch, fits in batches.items():
            start, total_seconds = 0, 0.0
            for index, fit in enumerate(fits):
                seconds = self._estimate_score_cost([fit]).seconds
                if index > start and total_seconds + seconds > MAX_SCORE_SECONDS:
                    yield batch, fits[start:index]
                    start, total_seconds = index, 0.0
                total_seconds += seconds
            yield batch, fits[start:]

    def _estimate_score_cost(self, fits: list[Fit]) -> Cost:
        jobs = [fit for _, fit in fits]
        return resources.estimate_score_cost(jobs, len(self.config.levels), self._tables)

    def _add_finished(self, template: Job, manifest: Manifest) -> Job:
        update = {"key": manifest.key, "output": manifest.output, "cells": manifest.cells}
        return self.jobs.setdefault(manifest.output, template.model_copy(update=update))

    def _add_pending(
        self,
        template: Job,
        path_template: str,
        inputs: Collection[str] = (),
        prerequisites: Iterable[str] = (),
        **fields: Any,
    ) -> str:
        """Add a job at the first path that is available, and return that path."""
        job = template.model_copy(update=fields)
        job.inputs = {path: str(self.jobs[path].manifest_path) for path in inputs}
        job.prerequisites = [*(path for path in inputs if path in self.pending), *prerequisites]
        for revision in count():
            job.key = hash_values(job.cache_key, job.cells, list(inputs), revision)
            job.output = path_template.format(key=job.key)
            if job.key in self._pending_by_key:  # another method or study has the same job
                return self._pending_by_key[job.key].output
            if self.cache.is_available(job):
                break
        self.jobs[job.output] = self.pending[job.output] = self._pending_by_key[job.key] = job
        return job.output


def _get_cell_id(cell: ScenarioBlock, method_spec: MethodSpec | None = None) -> str:
    return hash_values(cell.factors, cell.start, method_spec)
