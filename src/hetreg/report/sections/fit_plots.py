"""Figures of the first replication of a simulation: interval bands, curves and surfaces."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation
from numpy.polynomial import Polynomial

from hetreg.data.sample import Sample
from hetreg.models.base import get_central_taus
from hetreg.report.designs import get_design
from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import Block, FigureBlock
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.formatting import format_level
from hetreg.report.rendering.plots import MAX_SCATTER_POINTS
from hetreg.report.rendering.style import TEXT_COLOR
from hetreg.report.results import ScenarioFilter, StudyResults, format_factor_level
from hetreg.study.replay import Replay
from hetreg.utils.typing import Float64Array

CURVE_SAMPLE_SIZE = 3000
BAND_SAMPLE_SIZE = 9000
TREND_DEGREE = 7
MAX_BAND_COLUMNS = 6
MAX_CURVE_METHODS = 4
MIN_DISTINCT_VALUES = 10  # per predictor, to draw a curve or a surface
CAPTION_SUFFIX = "This is the first replication."


def plot_intervals(
    study: StudyResults, preferred_levels: ScenarioFilter, methods: list[str] | None = None
) -> Iterator[Block]:
    """Yield a figure of the interval bands in one scenario, with one panel per method."""
    methods = methods or study.get_methods_with_metric("coverage")
    if not methods or not study.has_ground_truth:
        return
    scenario = _choose_scenario(study, preferred_levels)
    reference = _find_available_replay(study, scenario, methods)
    if reference is None or not _get_numeric_columns(reference.train).size:
        return
    figure, axes = plots.create_panels(
        len(methods),
        max_columns=5 if len(methods) > 12 else 4,
        row_height=1.75 if len(methods) > 4 else 2.3,
        sharex=True,
        sharey=True,
    )
    is_multivariate = _draw_bands(axes, study, scenario, methods)
    for ax, method in zip(axes, methods, strict=True):
        plots.set_title(ax, study.get_label(method), 20)
    levels = study.scenarios.loc[scenario]
    description = ", ".join(f"{name} = {level}" for name, level in levels.items())
    yield _build_bands_block(figure, study, description, is_multivariate)


def plot_intervals_by_factor(
    study: StudyResults, factor: str, preferred_levels: ScenarioFilter
) -> Iterator[Block]:
    """Yield a figure of interval bands, with a row per level of `factor` and a column per method.

    If the study has no such factor, this is equivalent to `plot_intervals`.
    """
    methods = study.get_methods_with_metric("coverage")[:MAX_BAND_COLUMNS]
    if not methods or factor not in study.factors or not study.has_ground_truth:
        yield from plot_intervals(study, preferred_levels)
        return
    levels = study.factors[factor]
    scenarios = [_choose_scenario(study, {factor: [level], **preferred_levels}) for level in levels]
    figure, axes = plots.create_grid(len(levels), len(methods), 1.25, sharex=True, sharey="row")
    for row_axes, level, scenario in zip(axes, levels, scenarios, strict=True):
        is_multivariate = _draw_bands(list(row_axes), study, scenario, methods)
        label = to_single_line(format_factor_level(factor, level), 16)
        row_axes[0].set_ylabel(label, weight="bold")
    for ax, method in zip(axes[0], methods, strict=True):
        plots.set_title(ax, study.get_label(method), 17)
    fixed_levels = study.scenarios.loc[scenarios[0]].drop(factor)
    description = "".join(f", {name} = {level}" for name, level in fixed_levels.items())
    yield _build_bands_block(figure, study, f"each {factor}{description}", is_multivariate)


def plot_fitted_functions(
    study: StudyResults, factor: str | None, preferred_levels: ScenarioFilter
) -> Iterator[Block]:
    """Yield a figure per level of `factor`: curves for one predictor, or surfaces for two."""
    methods = study.get_methods_with_metric("rmse_true")
    methods = sorted(methods, key=lambda name: bool(study.method_configs[name]["env"]))[
        :MAX_CURVE_METHODS
    ]
    filters: list[ScenarioFilter] = [{}]
    if factor in study.factors:
        filters = [{factor: [level]} for level in study.factors[factor]]
    for figure_number, where in enumerate(filters, start=1):
        scenario = _choose_scenario(study, where | preferred_levels)
        reference = _find_available_replay(study, scenario, methods)
        if reference is None or reference.train.X.shape[1] > 2:
            continue
        if _get_numeric_columns(reference.train).shape != reference.train.X.shape:
            continue
        if pd.DataFrame(reference.train.X).nunique().min() < MIN_DISTINCT_VALUES:
            continue
        plot_function = _plot_curves if reference.train.X.shape[1] == 1 else _plot_surfaces
        figure, description = plot_function(study, scenario, methods, reference)
        caption = f"{description}: {study.scenario_labels[scenario]}. {CAPTION_SUFFIX}"
        yield FigureBlock(f"fits-{figure_number}", caption, figure)


def _choose_scenario(study: StudyResults, preferred_levels: ScenarioFilter) -> str:
    """Apply each entry of `preferred_levels` that leaves a scenario, and return the first match."""
    where: ScenarioFilter = {}
    for factor, levels in preferred_levels.items():
        if len(study.select_scenarios(where | {factor: levels})):
            where[factor] = levels
    return study.select_scenarios(where)[0]


def _get_plot_sample(study: StudyResults, replay: Replay, row_count: int) -> Sample:
    """Return the rows to draw curves on. A user's generator may support no size but its own."""
    return replay.draw_sample(row_count) if get_design(study.config) else replay.test


def _get_numeric_columns(sample: Sample) -> Float64Array:
    return pd.DataFrame(sample.X).select_dtypes("number").to_numpy(float)


def _get_skip_reason(study: StudyResults, scenario: str, method: str) -> str | None:
    """Return why replication 0 cannot be refitted in this process, or None if it can."""
    if 0 not in study.get_successful_replications(scenario, method):
        return "the fit failed"
    if study.method_configs[method]["env"] or study.config["env"]:
        return "needs its own environment"
    return None


def _find_available_replay(study: StudyResults, scenario: str, methods: list[str]) -> Replay | None:
    """Return replication 0 of the first method that can be refitted, for access to its data."""
    for method in methods:
        if not _get_skip_reason(study, scenario, method):
            return study.replay_fit(scenario, method, 0)
    return None


def _replay_or_draw_placeholder(
    ax: Axes, study: StudyResults, scenario: str, method: str
) -> Replay | None:
    if reason := _get_skip_reason(study, scenario, method):
        plots.draw_placeholder(ax, reason)
        return None
    return study.replay_fit(scenario, method, 0)


def _build_bands_block(
    figure: Figure, study: StudyResults, description: str, is_multivariate: bool
) -> FigureBlock:
    plots.set_figure_labels(figure, "first predictor" if is_multivariate else "x", "y")
    caption = f"{format_level(study.level)} intervals over the training data: {description}. "
    caption += "The dashed lines are the true interval. "
    if is_multivariate:
        caption += "The true effect of the other predictors is subtracted, to show the first. "
    return FigureBlock("bands", caption + CAPTION_SUFFIX, figure)


def _draw_bands(axes: list[Axes], study: StudyResults, scenario: str, methods: list[str]) -> bool:
    """Draw each method's band along the first predictor. Return whether there are others."""
    replays = [
        _replay_or_draw_placeholder(ax, study, scenario, method)
        for ax, method in zip(axes, methods, strict=True)
    ]
    reference = next((replay for replay in replays if replay is not None), None)
    if reference is None:
        return False
    train, test = reference.train, _get_plot_sample(study, reference, BAND_SAMPLE_SIZE)
    x_test, x_train = (
        _get_numeric_columns(test)[:, 0],
        _get_numeric_columns(train)[:MAX_SCATTER_POINTS, 0],
    )
    is_multivariate = test.X.shape[1] > 1
    # The offsets are the part of the true signal that the first predictor does not explain.
    test_offset, train_offset = 0.0, 0.0
    if is_multivariate:
        trend = Polynomial.fit(x_test, test.signal, min(TREND_DEGREE, len(np.unique(x_test)) - 1))
        test_offset = test.signal - trend(x_test)
        train_offset = train.signal[:MAX_SCATTER_POINTS] - trend(x_train)
    y_train = train.y[:MAX_SCATTER_POINTS] - train_offset
    true_band = _average_in_bins(x_test, test.quantiles(get_central_taus(study.level)), test_offset)
    y_extremes = [*np.quantile(y_train, [0.01, 0.99]), true_band[0].min(), true_band[1].max()]
    # Limit the shared y axis, so that one very wide band does not compress the others.
    max_limits = plots.compute_padded_limits(*y_extremes, padding=0.4)
    for ax, method, replay in zip(axes, methods, replays, strict=True):
        if replay is None:
            continue
        outputs = np.column_stack([replay.interval(test, study.level), replay.predict(test)])
        band = _average_in_bins(x_test, outputs, test_offset)
        plots.draw_band(ax, band.index, band[0], band[1], band[2], study.get_color(method))
        plots.draw_scatter(ax, x_train, y_train)
        ax.plot(true_band, color=TEXT_COLOR, linestyle="--", linewidth=0.9)
        y_extremes += list(np.clip([band[0].min(), band[1].max()], *max_limits))
    axes[0].set_ylim(plots.compute_padded_limits(*y_extremes, padding=0.04))
    return is_multivariate


def _average_in_bins(
    x: Float64Array, values: Float64Array, offset: Float64Array | float = 0.0
) -> pd.DataFrame:
    """Average each column of `values` − `offset` within quantile bins of `x`.

    An array `offset` implies variation from other predictors, which wider bins average out.
    """
    table = pd.DataFrame(values).sub(offset, axis=0).assign(x=x)
    bin_indices = pd.qcut(x, 30 if np.ndim(offset) else 150, labels=False, duplicates="drop")
    return table.groupby(bin_indices).mean().set_index("x")


def _plot_curves(
    study: StudyResults, scenario: str, methods: list[str], reference: Replay
) -> tuple[Figure, str]:
    figure, axes = plots.create_panels(len(methods), 4, 1.9, sharex=True, sharey=True)
    train, test = reference.train, _get_plot_sample(study, reference, CURVE_SAMPLE_SIZE)
    x_train, x_test = (_get_numeric_columns(sample)[:, 0] for sample in (train, test))
    for ax, method in zip(axes, methods, strict=True):
        plots.set_title(ax, study.get_label(method), 26)
        replay = _replay_or_draw_placeholder(ax, study, scenario, method)
        if replay is None:
            continue
        target = test.get_true_target(replay.target_taus)
        curves = _average_in_bins(x_test, np.column_stack([replay.predict(test), target]))
        plots.draw_scatter(ax, x_train[:MAX_SCATTER_POINTS], train.y[:MAX_SCATTER_POINTS])
        ax.plot(curves[0], color=study.get_color(method), linewidth=2)
        ax.plot(curves[1], color=TEXT_COLOR, linestyle="--", linewidth=0.9)
        ax.set_ylim(plots.compute_padded_limits(*np.quantile(train.y, [0.01, 0.99]), *curves[1]))
    plots.set_figure_labels(figure, "x", "y")
    return figure, "Fitted curves over the training data, with each method's true target dashed"


def _plot_surfaces(
    study: StudyResults, scenario: str, methods: list[str], reference: Replay
) -> tuple[Figure, str]:
    figure, axes = plots.create_panels(len(methods) + 1, 5, 1.55, sharex=True, sharey=True)
    test = _get_plot_sample(study, reference, CURVE_SAMPLE_SIZE)
    mesh, true_surface = Triangulation(*_get_numeric_columns(test).T), test.get_true_target(None)
    contour_kwargs: dict[str, Any] = {
        "levels": MaxNLocator(12).tick_values(true_surface.min(), true_surface.max()),
        "cmap": "viridis",
        "extend": "both",
        "zorder": -1,
    }
    contours = axes[0].tricontourf(mesh, true_surface, **contour_kwargs)
    plots.set_title(axes[0], "truth")
    for ax, method in zip(axes[1:], methods, strict=True):
        plots.set_title(ax, study.get_label(method), 18)
        replay = _replay_or_draw_placeholder(ax, study, scenario, method)
        if replay is not None:
            ax.tricontourf(mesh, replay.predict(test), **contour_kwargs)
    for ax in axes:
        ax.set(xlabel="predictor 1", rasterization_zorder=0)
        ax.grid(False)
    lower, upper = np.quantile(test.X, [0.02, 0.98], axis=0)
    axes[0].set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]), ylabel="predictor 2")
    figure.colorbar(contours, ax=axes, pad=0.015, aspect=14)
    return figure, "The true surface and the fitted ones"
