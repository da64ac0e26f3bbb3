"""The schema of the config. docs/config.md is generated from it."""

import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializeAsAny,
    model_validator,
)

from hetreg.data.read_options import ReadOptions
from hetreg.registry import ESTIMATOR_SPECS, EstimatorSpec
from hetreg.study.jobs import Interval, Level, Target
from hetreg.utils.param_validation import PositiveInt, Probability


def _parse_numbers(value: Any) -> Any:
    """Convert numeric strings: YAML parses 1e-3 as one, as does --config any nested value."""
    match value:
        case list():
            return [_parse_numbers(item) for item in value]
        case dict():
            return {str(key): _parse_numbers(item) for key, item in value.items()}
        case str() if re.fullmatch(r"-?(0|[1-9]\d*)", value):
            return int(value)
        case str() if re.fullmatch(r"-?((0|[1-9]\d*)\.?\d*[eE][-+]?|\d*\.)\d+", value):
            return float(value)
    return value


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError(
            "a name is up to 64 letters, digits, _ and -, and starts with a letter or digit"
        )
    return name


def _check_unique(values: list) -> list:
    repeated = [value for index, value in enumerate(values) if value in values[:index]]
    if repeated:
        raise ValueError(f"{repeated[0]!r} is listed twice")
    return values


def _parse_target(value: Any) -> Any:
    if value in (None, "mean"):
        return value
    taus = _parse_numbers(value if isinstance(value, list) else [value])
    if not taus or not all(isinstance(tau, float) and 0 < tau < 1 for tau in taus):
        raise ValueError("write mean, a quantile level in (0, 1), or a list of levels")
    return taus


AsList = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Unique = AfterValidator(_check_unique)
Name = Annotated[str, AfterValidator(_check_name)]
Names = Annotated[list[Name], AsList, Unique]
Paths = Annotated[list[str], AsList]
INPUTS_DESCRIPTION = (
    "Files or directories that the {} depends on and that "
    "[cannot be detected](extending.md#dependencies)."
)
Arguments = Annotated[dict[str, Any], BeforeValidator(_parse_numbers)]
Levels = Annotated[
    list[Level], Field(min_length=1), AsList, BeforeValidator(_parse_numbers), Unique
]
GridValues = Annotated[list[Any], Field(min_length=1), BeforeValidator(_parse_numbers), Unique]
Scenario = Annotated[dict[str, Level], Field(min_length=1), BeforeValidator(_parse_numbers)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Step(Section):
    """A transformer under `steps`. Its other keys are its constructor's arguments."""

    model: str = Field(description="An import path, such as `sklearn.decomposition.PCA`.")
    arguments: Arguments = Field(
        {}, description="Arguments that share their name with a key of this table."
    )

    @model_validator(mode="before")
    @classmethod
    def _gather_arguments(cls, entry: Any) -> Any:
        if not isinstance(entry, dict) or not isinstance(entry.get("arguments", {}), dict):
            return entry
        others = {key: value for key, value in entry.items() if key not in cls.model_fields}
        known = {key: value for key, value in entry.items() if key in cls.model_fields}
        return known | {"arguments": entry.get("arguments", {}) | others}


class Method(Step):
    """An entry of `methods`. Its other keys are the model's constructor arguments."""

    model: str = Field(
        description="A built-in estimator, any regressor's import path, or an `.R` file."
    )
    label: str | None = Field(None, description="The method's name in the report.")
    grid: dict[str, GridValues] = Field(
        {}, description="Lists of argument values. Each combination becomes a method."
    )
    tune: dict[str, GridValues] = Field(
        {},
        description="Candidate values of the model's arguments, "
        "[selected on the training rows](studies.md#tuning).",
    )
    target: Annotated[Target | None, BeforeValidator(_parse_target)] = Field(
        None,
        description="What `rmse_true` compares with: `mean`, a quantile level, or a list of levels "
        "to average. By default what the model states, or else the mean.",
    )
    interval: Interval | None = Field(
        None,
        description="`own`, `conformal`, `bootstrap` or `none`. By default the model's own, and "
        "none for QR, QRNN and third-party models.",
    )
    calibration: Arguments = Field({}, description="Arguments of `Conformal` or `Bootstrap`.")
    steps: list[Step] = Field([], description="Transformers to fit before the model, in order.")
    known_noise: bool = Field(False, description="Give WLS or NN the true noise scale h.")
    env: str | None = Field(None, description="A conda env file for this method's fits.")
    inputs: Paths = Field([], description=INPUTS_DESCRIPTION.format("method"))

    @property
    def spec(self) -> EstimatorSpec | None:
        """The registry entry of `model`, or None if it is an import path."""
        return ESTIMATOR_SPECS.get(self.model)

    @property
    def r_file(self) -> str | None:
        """`model`, if it is the path of an R file."""
        return self.model if self.model.endswith((".R", ".r")) else None

    @model_validator(mode="after")
    def _set_default_interval(self) -> "Method":
        if self.interval is None:
            self.interval = "own" if self.spec and self.spec.has_interval else "none"
        return self


class GridPoint(Method):
    """The method `parent` with one combination of its grid, `grid_values`, in `arguments`."""

    parent: str
    grid_values: dict[str, Any]


class ReplicationLimit(Section):
    """The `fewer` key of a study: a replication limit for some methods or scenarios."""

    replications: PositiveInt = Field(description="How many replications these parts get at most.")
    methods: Names = Field([], description="These methods, in every scenario.")
    factors: dict[str, Levels] = Field({}, description="The scenarios with any of these levels.")


class StudyConfig(Section):
    """An entry of `studies`: a simulation if it has a generator, else repeated splits of tables."""

    methods: Annotated[Names, Field(min_length=1)] = Field(description="Entries of `methods`.")
    replications: PositiveInt = Field(description="Samples per scenario, or splits per table.")
    title: str | None = Field(None, description="The heading of the study's page.")
    aims: str | None = Field(None, description="The first paragraph of the study's page.")
    notebook: str | None = Field(None, description="A notebook of the user's to add to the report.")
    metrics: dict[Name, str] = Field(
        {}, description="Import paths of functions of `(model, train, test)`, by metric name."
    )
    block: PositiveInt = Field(100, description="Replications per job. It changes no result.")
    fewer: ReplicationLimit | None = Field(None, description="Parts that get fewer replications.")
    networks: Arguments = Field(
        {},
        description="`hidden`, `penalty`, `n_starts`, `max_iter` and `residuals` for each NN, "
        "QRNN, CQRNN and MCQRNN that does not set them. `{FACTOR: {LEVEL: VALUE}}` sets one by a "
        "factor.",
    )
    generator: str | None = Field(
        None,
        description="`linear`, `examples`, `structures`, `slopes`, `bands`, or an import path.",
    )
    factors: dict[str, Levels] = Field(
        {}, description="The generator's arguments, fully crossed. `n` is the training rows."
    )
    scenarios: Annotated[list[Scenario], Unique] = Field(
        [], description="Combinations of levels of further factors. Each is crossed with `factors`."
    )
    shuffle: bool = Field(
        True, description="If false, the generator's first `n` rows are the training rows."
    )
    confidence_level: Probability = Field(
        0.95, description="The level of confidence intervals for the generator's parameters."
    )
    shard_by: Names = Field([], description="Factors whose levels get jobs of their own.")
    test_points: PositiveInt = Field(500, description="Rows at which a simulated fit is scored.")
    env: str | None = Field(None, description="A conda env file for the generator.")
    inputs: Paths = Field([], description=INPUTS_DESCRIPTION.format("generator or a metric"))
    public: Names = Field([], description="Public data sets, by name.")
    max_rows: PositiveInt | None = Field(
        None, description="A larger public set is sampled to this size."
    )
    datasets: Names | None = Field(None, description="Entries of `datasets`; by default all.")
    test_share: Probability = Field(0.25, description="The fraction of rows in a test set.")

    @property
    def all_factors(self) -> dict[str, list[Level]]:
        """The distinct levels of each factor in `factors` or `scenarios`."""
        levels: dict[str, dict[str, Level]] = {}
        for scenario in self.scenarios:
            for name, level in scenario.items():
                levels.setdefault(name, {})[str(level)] = level
        return self.factors | {name: list(by_text.values()) for name, by_text in levels.items()}


class Dataset(ReadOptions):
    """An entry of `datasets`: a user's table."""

    path: str = Field(description="A text, Excel, Parquet, Stata, SPSS or SAS file.")
    target: str = Field(description="The column to predict.")
    drop: Annotated[list[str], AsList] = Field([], description="Columns to leave out.")
    group: str | None = Field(None, description="Groups stay together; with `time`, series.")
    time: str | None = Field(None, description="Train on the past of this column, test after it.")
    weight: str | None = Field(None, description="The column that weights rows in fits and scores.")


class Config(Section):
    """The top-level keys of `config.yaml`."""

    seed: int = Field(description="The root seed, from which all others are derived.")
    levels: Annotated[
        list[Probability],
        Field(min_length=1, max_length=20),
        AsList,
        Unique,
        AfterValidator(sorted),
    ] = Field(description="The intervals' nominal coverages.")
    run: Annotated[Names, Field(min_length=1)] = Field(description="The studies to run.")
    methods: dict[Name, SerializeAsAny[Method]] = Field(
        description="The methods that studies can name."
    )
    studies: dict[Name, StudyConfig] = Field(description="The studies that `run` can name.")
    datasets: Annotated[dict[Name, Dataset], BeforeValidator(lambda value: value or {})] = Field(
        {}, description="The user's tables."
    )

    def get_factors(self, study: StudyConfig) -> dict[str, list[Level]]:
        """Return the levels of each factor. A study of tables has the one factor `dataset`."""
        if study.generator is not None:
            return study.all_factors
        user_datasets = sorted(self.datasets) if study.datasets is None else study.datasets
        return {"dataset": [*study.public, *user_datasets]}
