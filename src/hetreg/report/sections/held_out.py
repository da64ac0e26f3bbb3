"""Prediction intervals and residual diagnostics on the held-out rows of a dataset."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from hetreg.report.paired import ALPHA
from hetreg.report.rendering import plots
from hetreg.report.rendering.blocks import (
    Block,
    CardsBlock,
    FigureBlock,
    SummaryCard,
    render_heading,
    render_note,
)
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.formatting import (
    capitalize_first,
    format_fixed,
    format_inline_p_value,
    format_level,
    format_number,
    format_percent,
)
from hetreg.report.rendering.plots import MAX_SCATTER_POINTS
from hetreg.report.rendering.style import TEXT_COLOR
from hetreg.report.residuals import MAX_TEST_SAMPLES, ResidualDiagnostics, diagnose_residuals
from hetreg.report.results import ScenarioFilter, StudyResults
from hetreg.utils.typing import Float64Array

TARGET_ROW_COUNT = 250
MAX_SPLITS = 5
MAX_INTERVAL_PANELS = 3


@dataclass(frozen=True)
class HeldOutResiduals:
    """Predictions and residuals of distinct rows, each from a fit that excluded that row."""

    method: str
    label: str
    predictions: Float64Array
    residuals: Float64Array
    diagnostics: ResidualDiagnostics | None


def compute_held_out_residuals(study: StudyResults, scenario: str) -> HeldOutResiduals | None:
    """Refit the best method on up to `MAX_SPLITS` splits, until `TARGET_ROW_COUNT` rows are tested.

    Return None if no method can be refitted.
    """
    method = next(iter(_rank_replayable_methods(study, scenario)), None)
    if method is None:
        return None
    feature_frames, output_frames = [], []
    for replication in study.get_successful_replications(scenario, method)[:MAX_SPLITS]:
        replay = study.replay_fit(scenario, method, replication)
        test = replay.test
        # The column names appear in the report, as the covariate that explains the noise scale.
        outputs = pd.DataFrame({"y": test.y, "the prediction": replay.predict(test)}, test.X.index)
        if study.method_configs[method]["interval"] != "none":
            lower, upper = replay.interval(test, study.level).T
            outputs["the interval width"] = upper - lower
        feature_frames.append(test.X)
        output_frames.append(outputs)
        if pd.concat(output_frames).index.nunique() >= TARGET_ROW_COUNT:
            break
    X, outputs = pd.concat(feature_frames), pd.concat(output_frames)
    unique_indices = np.flatnonzero(~outputs.index.duplicated())[:MAX_TEST_SAMPLES]
    X, outputs = X.iloc[unique_indices].rename(columns="“{}”".format), outputs.iloc[unique_indices]
    predictions = outputs["the prediction"].to_numpy()
    residuals = outputs.pop("y").to_numpy() - predictions
    diagnostics = diagnose_residuals(residuals, pd.concat([X, outputs], axis=1))
    return HeldOutResiduals(method, study.get_label(method), predictions, residuals, diagnostics)


def summarize_diagnostics(diagnostics: ResidualDiagnostics | None) -> list[SummaryCard]:
    """Return one card each for heteroscedasticity, tails and symmetry."""
    if diagnostics is None:
        evidence = "There are too few held-out rows, or their residuals are constant."
        return [SummaryCard("Noise", "Cannot be assessed", evidence)]

    scale_evidence = "No predictor has a significant effect on the absolute residuals"
    if diagnostics.heteroscedasticity_p_value < ALPHA:
        scale_evidence = (
            f"Grouped by {to_single_line(diagnostics.scale_covariate, 60)}, the largest mean "
            f"absolute residual is {format_number(diagnostics.scale_ratio, 2)} times the smallest"
        )
    outlier_fraction = float(np.mean(np.abs(diagnostics.standardized_residuals) > 3))
    tail_evidence = (
        f"{format_percent(outlier_fraction)} of standardised residuals exceed 3 in absolute value, "
        "against 0.3% for normal noise; excess kurtosis "
        f"{format_fixed(diagnostics.excess_kurtosis, 1)}"
    )
    symmetry_evidence = "The two tails are about equally long"
    if diagnostics.skewness_p_value < ALPHA:
        symmetry_evidence = f"The {'upper' if diagnostics.skewness > 0 else 'lower'} tail is longer"
    symmetry_evidence += f"; skewness {format_fixed(diagnostics.skewness, 2)}"
    return [
        _build_test_card(
            "Noise scale",
            "heteroscedastic",
            "No evidence of heteroscedasticity",
            scale_evidence,
            diagnostics.heteroscedasticity_p_value,
            diagnostics.is_heteroscedastic,
        ),
        _build_test_card(
            "Tails",
            "heavy-tailed",
            "No evidence of heavy tails",
            tail_evidence,
            diagnostics.kurtosis_p_value,
            diagnostics.is_heavy_tailed,
        ),
        _build_test_card(
            "Symmetry",
            "skewed",
            "No evidence of skewness",
            symmetry_evidence,
            diagnostics.skewness_p_value,
            diagnostics.is_skewed,
        ),
    ]


def _build_test_card(
    topic: str,
    adjective: str,
    null_conclusion: str,
    evidence: str,
    p_value: float,
    is_substantial: bool,
) -> SummaryCard:
    if is_substantial:
        conclusion = adjective.capitalize()
    else:
        conclusion = f"Slightly {adjective}" if p_value < ALPHA else null_conclusion
    return SummaryCard(topic, conclusion, f"{evidence} ({format_inline_p_value(p_value)}).")


def plot_intervals(study: StudyResults, scenario: str) -> Iterator[Block]:
    """Yield a figure of the intervals of the best methods, and of OLS, on their first split."""
    interval_methods = study.get_methods_with_metric("coverage")
    ranked_methods = _rank_replayable_methods(study, scenario)
    candidates = [method for method in ranked_methods if method in interval_methods]
    if not candidates:
        return
    methods = candidates[:MAX_INTERVAL_PANELS]
    if (ols := study.find_method("OLS")) in candidates[MAX_INTERVAL_PANELS:]:
        methods[-1] = ols
    figure, axes = plots.create_panels(len(methods), MAX_INTERVAL_PANELS, 2.5, sharey=True)
    descriptions = [
        _draw_interval(ax, study, scenario, method)
        for ax, method in zip(axes, methods, strict=True)
    ]
    axes[0].set_ylabel(to_single_line(_get_target_name(study, scenario), 36))
    caption = capitalize_first(descriptions[0])
    if study.varying_factors:
        caption += f" The dataset is {study.scenario_labels[scenario]}."
    yield FigureBlock("bands", caption, figure)


def plot_residuals(held_out: HeldOutResiduals) -> Iterator[Block]:
    """Yield a figure of the residuals against the predictions, and their normal Q-Q plot."""
    figure, axes = plots.create_panels(2, 2, 2.5)
    _draw_residuals(axes, held_out)
    yield FigureBlock("residuals", _describe_residuals(held_out), figure)


def diagnose_datasets(study: StudyResults) -> Iterator[Block]:
    """Yield a heading, summary cards and a diagnostic figure for each dataset."""
    for scenario, name in study.scenarios["dataset"].items():
        yield render_heading(name)
        held_out = compute_held_out_residuals(study, scenario)
        if held_out is None:
            yield render_note("No fit to this dataset can be shown.")
            continue
        yield CardsBlock(f"noise-{name}", summarize_diagnostics(held_out.diagnostics))
        has_interval = study.method_configs[held_out.method]["interval"] != "none"
        figure, axes = plots.create_panels(3 if has_interval else 2, 3, 1.9)
        _draw_residuals(axes[-2:], held_out)
        caption = _describe_residuals(held_out)
        if has_interval:
            description = _draw_interval(axes[0], study, scenario, held_out.method)
            axes[0].set_ylabel(to_single_line(_get_target_name(study, scenario), 28))
            caption = f"Left: {description} {caption}"
        yield FigureBlock(f"table-{name}", caption, figure)


def _rank_replayable_methods(study: StudyResults, scenario: str) -> list[str]:
    """Return the methods without a separate environment, by interval score and then by RMSE."""
    where: ScenarioFilter = {"dataset": [study.scenarios.at[scenario, "dataset"]]}
    ranked = [
        *study.rank_methods("interval_score", where).index,
        *study.rank_methods("rmse", where).index,
    ]
    return [
        method
        for method in dict.fromkeys(ranked)
        if not study.method_configs[method]["env"]
        and study.get_successful_replications(scenario, method)
    ]


def _draw_interval(ax: Axes, study: StudyResults, scenario: str, method: str) -> str:
    """Draw the interval of the first successful fit of `method`, and return its description."""
    replay = study.replay_fit(scenario, method)
    sample = replay.test
    plots.set_title(ax, study.get_label(method))
    is_univariate = sample.X.shape[1] == 1 and sample.X.dtypes.iloc[0].kind in "iuf"
    if is_univariate:
        sample = study.load_dataset(study.scenarios.at[scenario, "dataset"])
    sample = sample.select_rows(
        np.random.default_rng(0).permutation(len(sample))[:MAX_SCATTER_POINTS]
    )
    predictions, bounds = replay.predict(sample), replay.interval(sample, study.level)
    level = format_level(study.level)
    if is_univariate:
        x, xlabel = sample.X.iloc[:, 0].to_numpy(float), to_single_line(sample.X.columns[0], 36)
        description = f"the prediction and its {level} interval from one split, over all the data."
    else:
        x, xlabel = predictions.argsort().argsort() + 1, "Rank of the prediction"
        description = f"held-out rows of one split, sorted by prediction, with {level} intervals."
    order = np.argsort(x)
    lower, upper = bounds[order].T
    plots.draw_band(ax, x[order], lower, upper, predictions[order], study.get_color(method))
    plots.draw_scatter(ax, x, sample.y)
    ax.set_xlabel(xlabel)
    return description


def _draw_residuals(axes: list[Axes], held_out: HeldOutResiduals) -> None:
    residual_ax, qq_ax = axes
    rng = np.random.default_rng(0)
    indices = rng.permutation(len(held_out.residuals))[: 2 * MAX_SCATTER_POINTS]
    plots.set_title(residual_ax, "Residuals")
    plots.draw_scatter(residual_ax, held_out.predictions[indices], held_out.residuals[indices])
    residual_ax.axhline(0, color=TEXT_COLOR, linestyle="--", linewidth=0.9)
    residual_ax.set(xlabel="Prediction", ylabel="Observed − predicted")

    plots.set_title(qq_ax, "Normal Q-Q plot")
    if held_out.diagnostics is None:
        plots.draw_placeholder(qq_ax, "too few residuals")
        return
    sample_quantiles = np.sort(held_out.diagnostics.standardized_residuals)
    normal_quantiles = ndtri((np.arange(len(sample_quantiles)) + 0.5) / len(sample_quantiles))
    # Thin the dense center of the plot and keep the tails.
    indices = np.unique(np.round(normal_quantiles, 2), return_index=True)[1]
    plots.draw_scatter(qq_ax, normal_quantiles[indices], sample_quantiles[indices])
    qq_ax.axline((0, 0), slope=1, color=TEXT_COLOR, linestyle="--", linewidth=0.9)
    qq_ax.set(xlabel="Normal quantile", ylabel="Standardised residual")


def _describe_residuals(held_out: HeldOutResiduals) -> str:
    return (
        f"The residuals are those of {held_out.label} on {len(held_out.residuals):,} held-out "
        "rows. A funnel shape indicates heteroscedasticity; ends that bend away from the dashed "
        "line in the Q-Q plot indicate non-normal tails."
    )


def _get_target_name(study: StudyResults, scenario: str) -> str:
    return study.results.provenance["datasets"][study.scenarios.at[scenario, "dataset"]]["target"]
