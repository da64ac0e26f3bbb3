"""The settings of each kind of job. These and the code determine a job's result."""

from typing import Any, Literal, Self, cast

from pydantic import BaseModel

from hetreg.registry import WRAPPER_NAMES

Level = bool | int | float | str | list[Any]
Target = Literal["mean"] | list[float]
Interval = Literal["own", "none", "conformal", "bootstrap"]


class MethodSpec(BaseModel):
    """A method with all settings resolved. `steps` are (name, arguments), the model last."""

    steps: list[tuple[str, dict[str, Any]]]
    interval: Interval
    calibration: dict[str, Any]
    known_noise: bool
    tune: dict[str, list[Any]] = {}

    @property
    def wrapper(self) -> str | None:
        return WRAPPER_NAMES.get(self.interval)

    @property
    def is_third_party(self) -> bool:
        return len(self.steps) > 1 or "." in self.steps[0][0]

    def with_arguments(self, arguments: dict[str, Any]) -> Self:
        """Return a copy whose model also has `arguments`, and that tunes nothing."""
        *transformers, (model, fixed) = self.steps
        steps = [*transformers, (model, fixed | arguments)]
        return self.model_copy(update={"steps": steps, "tune": {}})

    def without_tuning(self) -> Self:
        """Return a copy with the first candidate of each tuned argument."""
        return self.with_arguments({name: values[0] for name, values in self.tune.items()})

    @property
    def is_fitted_per_level(self) -> bool:
        """Whether the bounds come from a third-party model, which the fit job does not store."""
        uses_quantiles = self.calibration.get("conformity") == "quantile"
        return self.is_third_party and (self.interval == "own" or uses_quantiles)


class ScenarioBlock(BaseModel):
    """The replications in `range(start, stop)` of one scenario: one cell of a job."""

    factors: dict[str, Level]
    start: int
    stop: int

    @property
    def scenario(self) -> str:
        return format_scenario(self.factors)

    @property
    def n_train(self) -> int:
        """The number of training rows of a simulated scenario."""
        return cast(int, self.factors["n"])

    @property
    def replications(self) -> range:
        return range(self.start, self.stop)


class GenerateJob(BaseModel):
    """A job of `generate`. `keeps_test` stores the test rows, so no later job redraws them."""

    seed: int
    study: str
    generator: str
    test_points: int
    keeps_test: bool
    shuffle: bool = True
    cells: list[ScenarioBlock]


class IngestJob(BaseModel):
    """A job of `ingest`: a public data set, or the user's file at `path`."""

    name: str
    target: str
    max_rows: int | None = None
    path: str | None = None
    sha256: str | None = None
    options: dict[str, Any] = {}
    drop: list[str] = []
    group: str | None = None
    time: str | None = None
    weight: str | None = None


class SplitSpec(BaseModel):
    """How an ingested table is split. Public data sets use the splits of the benchmarks."""

    seed: int
    study: str
    test_share: float
    is_public: bool


class Evaluation(BaseModel):
    """A study's metrics, as import paths by name, and the confidence level of its estimates."""

    metrics: dict[str, str] = {}
    confidence_level: float = 0.95


class FitJob(BaseModel):
    """A job of `fit`: one method on each cell of the data file `data`.

    `target` affects only scoring. So does `evaluation`, unless the method is third-party.
    """

    method: str
    data: str
    source: GenerateJob | SplitSpec
    cells: list[tuple[ScenarioBlock, MethodSpec]]
    levels: list[float] = []
    target: Target | None = None
    evaluation: Evaluation = Evaluation()


class ScoreJob(BaseModel):
    """A job of `intervals`. `fits` pairs the path of each fit file with the cells to score."""

    fits: list[tuple[str, FitJob]]
    levels: list[float]


class SummaryJob(BaseModel):
    """The job of `summarise`, stored as results/plan.json. `scores` lists paths by study."""

    key: str
    config: dict[str, Any]
    versions: dict[str, str]
    scores: dict[str, list[str]]
    tables: dict[str, IngestJob]
    fits: list[FitJob]
    user_checksums: dict[str, str] = {}
    manifests: list[str] = []  # of the jobs that ran third-party code


def format_scenario(factors: dict[str, Level]) -> str:
    """Return the canonical name of a scenario, such as `errors=t3,n=200`."""
    return ",".join(f"{name}={level}" for name, level in sorted(factors.items()))
