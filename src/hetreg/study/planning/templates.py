"""Build the part of a job that its cells do not affect: its code, environment and cache key."""

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import yaml

from hetreg import PUBLIC_MODULES
from hetreg.data.datasets import PUBLIC_DATASETS
from hetreg.data.generators import GENERATORS
from hetreg.data.read_options import ReadOptions
from hetreg.study.checksums import compute_checksum
from hetreg.study.config.schema import Config, StudyConfig
from hetreg.study.execution.dependencies import to_portable_path
from hetreg.study.execution.manifest import Job
from hetreg.study.jobs import GenerateJob, IngestJob, MethodSpec
from hetreg.study.locations import ENVS, R_WORKER
from hetreg.study.planning.design import R_METHOD
from hetreg.study.planning.hashing import ImportGraph, hash_modules, hash_values, list_files

STEP_MODULES = {"intervals": "score"}


class JobTemplates:
    """`user_checksums` collects the user's source files and declared inputs."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.user_checksums: dict[str, str] = {}
        self.import_graph = ImportGraph()
        self._compute_checksum = cache(compute_checksum)
        self._build_cached = cache(self._build_template)

    def get_template(
        self,
        rule: str,
        names: Sequence[str] = (),
        env: str | None = None,
        inputs: Sequence[str] = (),
    ) -> Job:
        """Return a job of `rule` that calls the import paths `names` and reads `inputs`."""
        return self._build_cached(rule, tuple(names), env, tuple(inputs))

    def get_generate_template(self, name: str, study: StudyConfig) -> Job:
        is_builtin = study.generator in GENERATORS
        generator = f"hetreg.data.generators.{study.generator}" if is_builtin else study.generator
        job = self.get_template("generate", [str(generator)], study.env, study.inputs)
        settings = GenerateJob(
            seed=self.config.seed,
            study=name,
            generator=str(generator),
            test_points=study.test_points,
            keeps_test=not is_builtin,
            shuffle=study.shuffle,
            cells=[],
        )
        return extend_cache_key(job, settings).model_copy(update={"settings": settings})

    def get_ingest_template(self, name: str, study: StudyConfig) -> Job:
        if name in study.public:
            target = PUBLIC_DATASETS[name].target
            settings = IngestJob(name=name, target=target, max_rows=study.max_rows)
        else:
            entry = self.config.datasets[name]
            settings = IngestJob(
                name=name,
                sha256=self._compute_checksum(Path(entry.path)),
                options=entry.model_dump(include=set(ReadOptions.model_fields)),
                **entry.model_dump(exclude=set(ReadOptions.model_fields)),
            )
        job = extend_cache_key(self.get_template("ingest"), settings.model_dump(exclude={"path"}))
        return job.model_copy(update={"settings": settings})

    def get_score_template(self, study: StudyConfig) -> Job:
        functions, inputs = _get_metric_dependencies(study)
        return self.get_template("intervals", functions, inputs=inputs)

    def get_fit_template(self, name: str, method_spec: MethodSpec, study: StudyConfig) -> Job:
        """A third-party model is not stored, so its fit job also evaluates the study's metrics."""
        method = self.config.methods[name]
        names = [step_name for step_name, _ in method_spec.steps]
        if len(names) > 1:
            names.append("IntervalPipeline")
        if method_spec.wrapper:
            names.append(method_spec.wrapper)
        import_paths = [name if "." in name else f"hetreg.{name}" for name in names]
        inputs = [*method.inputs, *filter(None, [method.r_file])]
        if method_spec.is_third_party:
            functions, metric_inputs = _get_metric_dependencies(study)
            import_paths, inputs = import_paths + functions, inputs + metric_inputs
        job = self.get_template("fit", import_paths, method.env, inputs)
        return extend_cache_key(job, self._compute_checksum(R_WORKER)) if method.r_file else job

    def _build_template(
        self, rule: str, names: tuple[str, ...], env: str | None, inputs: tuple[str, ...]
    ) -> Job:
        step = f"hetreg.study.steps.{STEP_MODULES.get(rule, rule)}"
        modules = self.import_graph.find_closure([step, *names])
        packages = {module.name.partition(".")[0] for module in modules} - {"hetreg"}
        directories = {str(self.import_graph.source_directories[name]) for name in packages}
        env_path = Path(env).resolve() if env else ENVS / f"{rule}.yaml"
        input_checksums = {
            str(path): self._compute_checksum(path)
            for declared in inputs
            for path in list_files(Path(declared))
        }
        user_paths = [path for name, path in modules if not name.startswith("hetreg.")]
        for path in [*user_paths, *map(Path, input_checksums)]:
            self.user_checksums[to_portable_path(path, Path.cwd())] = self._compute_checksum(path)
        module_checksums = {str(path): self._compute_checksum(path) for _, path in modules}
        return Job(
            rule=rule,
            env=str(env_path),
            cache_key=hash_values(
                hash_modules(modules), yaml.safe_load(env_path.read_bytes()), input_checksums
            ),
            source_checksums=module_checksums | input_checksums,
            source_directories=sorted(directories),
            import_paths=[
                name for name in names if name == R_METHOD or not name.startswith("hetreg.")
            ],
            modules=[step, *_list_builtin_modules(names)],
            launcher_prefix=sys.prefix,
        )


def _get_metric_dependencies(study: StudyConfig) -> tuple[list[str], list[str]]:
    """Return the import paths of the study's metrics, and the declared inputs they may read."""
    return list(study.metrics.values()), study.inputs if study.metrics else []


def _list_builtin_modules(names: Sequence[str]) -> list[str]:
    """Return the modules of the public names of hetreg among the import paths `names`."""
    return [module for name, module in PUBLIC_MODULES.items() if f"hetreg.{name}" in names]


def extend_cache_key(job: Job, *values: object) -> Job:
    """Return a copy of `job` whose cache key also covers `values`."""
    return job.model_copy(update={"cache_key": hash_values(job.cache_key, *values)})
