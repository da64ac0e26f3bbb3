"""The figure of example prediction intervals on the index page."""

from collections.abc import Iterator

from hetreg.report.designs import get_design
from hetreg.report.rendering.blocks import Block
from hetreg.report.results import Results, ScenarioFilter
from hetreg.report.sections import fit_plots, held_out

# The levels at which the methods' intervals differ most.
PREFERRED_LEVELS: ScenarioFilter = {
    "mean": ["nonlinear"],
    "spread": ["uneven"],
    "errors": ["chi2"],
    "pattern": ["linear"],
}
PREFERRED_MODELS = ("OLS", "NN", "CQRNN", "HetCQRNN")
MAX_METHODS = 4


def plot_example_intervals(results: Results) -> Iterator[Block]:
    """Yield a figure from the `intervals` design, else from real data, else from a simulation."""
    candidates = [
        study
        for study in results.studies.values()
        if study.get_methods_with_metric("coverage")
        and (study.has_ground_truth or not study.is_simulation)
    ]
    if not candidates:
        return
    study = min(
        candidates, key=lambda study: (get_design(study.config) != "intervals", study.is_simulation)
    )
    if not study.is_simulation:
        yield from held_out.plot_intervals(study, study.scenarios.index[0])
        return
    preferred_methods = [study.find_method(model) for model in PREFERRED_MODELS]
    methods = study.get_methods_with_metric("coverage")
    selected = sorted(methods, key=lambda method: method not in preferred_methods)[:MAX_METHODS]
    yield from fit_plots.plot_intervals(
        study, PREFERRED_LEVELS, sorted(selected, key=methods.index)
    )
