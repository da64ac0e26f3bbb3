"""The sections of the `hetreg compare` page: a recommended method and diagnostics for a dataset."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePath

import numpy as np
import pandas as pd

from hetreg.data.table.description import describe_columns, find_point_masses
from hetreg.data.table.leakage import detect_leakage_columns
from hetreg.report.effects import draw_effects, partial_effects
from hetreg.report.predictions import HeldOutPredictions
from hetreg.report.rendering.blocks import (
    Block,
    CardsBlock,
    FigureBlock,
    SummaryCard,
    TableBlock,
    render_note,
    render_paragraph,
    render_title,
)
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.formatting import (
    format_estimate,
    format_level,
    format_number,
    format_percent,
    format_supported,
    join_with_conjunction,
    prevent_line_breaks,
)
from hetreg.report.rendering.templating import SECTION_MACROS
from hetreg.report.results import StudyResults
from hetreg.report.sections import dataset_coverage, design, held_out, heteroscedasticity, rankings
from hetreg.report.sections.methods import describe_method
from hetreg.report.sections.ranking_plot import plot_ranking
from hetreg.report.shell_commands import format_fit_command, format_option, format_predict_command
from hetreg.utils.formatting import format_count

MAX_PLOTTED_EFFECTS = 24
# A larger deficit excludes a method even if the dataset is too small to make it significant.
MAX_COVERAGE_DEFICIT = 0.05
LEAKAGE_CONSEQUENCES = {
    "identifier": "It is uninformative for new rows, and in a sorted file it can leak the target.",
    "target copy": "If it is unavailable at prediction time, every score here is optimistic.",
}


class DatasetReport:
    """The page sections for a study that has exactly one dataset."""

    def __init__(self, study: StudyResults) -> None:
        self.study = study
        self.scenario, self.dataset_name = next(study.scenarios["dataset"].items())
        self.metadata = study.results.provenance["datasets"][self.dataset_name]
        self.dataset = study.load_dataset(self.dataset_name)
        self.ranking = study.rank_methods("interval_score")
        self.coverages = {
            method: study.estimate_mean("coverage", method) for method in self.ranking.index
        }

    @cached_property
    def held_out_residuals(self) -> held_out.HeldOutResiduals | None:
        return held_out.compute_held_out_residuals(self.study, self.scenario)

    @cached_property
    def exclusion_reasons(self) -> dict[str, str]:
        """The reason not to recommend each method that has failed fits or undercoverage."""
        failure_counts = self.study.fits.groupby("method")["error"].count()
        level = self.study.level
        reasons = {}
        for method, coverage in self.coverages.items():
            has_large_deficit = coverage.value < level - MAX_COVERAGE_DEFICIT
            if failure_counts[method]:
                reasons[method] = f"it failed on {format_count(failure_counts[method], 'split')}"
            elif has_large_deficit or rankings.has_undercoverage(
                coverage, level, len(self.coverages)
            ):
                reasons[method] = f"it covered only {format_percent(coverage.value)}"
        return reasons

    @cached_property
    def recommended_method(self) -> str | None:
        """The best-ranked method that is not excluded, or the best-ranked one if all are."""
        return min(
            self.ranking.index, key=lambda method: method in self.exclusion_reasons, default=None
        )

    def describe_dataset(self) -> Iterator[Block]:
        """Yield the page title, the size of the dataset, and warnings about target leakage."""
        config = self.study.config
        yield render_title(config.get("title") or f"Predicting {self.metadata['target']}")
        yield from design.render_aims(self.study)
        yield SECTION_MACROS.dataset_summary(
            method_count=len(self.study.methods),
            row_count=len(self.dataset),
            predictor_count=self.dataset.X.shape[1],
            file_name=PurePath(self.metadata["source"]).name,
        )
        if point_masses := find_point_masses(self.dataset.y):
            values = join_with_conjunction(
                f"{value:.10g} in {format_percent(fraction)}"
                for value, fraction in point_masses.items()
            )
            yield render_note(
                f"The target has a point mass: it is exactly {values} of the rows. An interval "
                "that ends at such a value covers all those rows, so coverage above the nominal "
                "level need not mean that it is too wide."
            )
        for candidate in detect_leakage_columns(self.dataset.X, self.dataset.y):
            if candidate.column == self.dataset.time_column:
                continue
            yield SECTION_MACROS.leakage_warning(
                candidate.reason,
                LEAKAGE_CONSEQUENCES[candidate.kind],
                format_option("drop", candidate.column),
            )

    def recommend_method(self) -> Iterator[Block]:
        """Yield the summary cards, the key figure, the reason, and commands to apply the method."""
        study, method = self.study, self.recommended_method
        if method is None:
            yield render_note("No method gave intervals, so none can be recommended. See Details.")
            return
        coverage, width = self.coverages[method], study.estimate_mean("width", method)
        evidence = (
            f"Its {format_level(study.level)} intervals covered "
            f"{prevent_line_breaks(format_percent(coverage.value, coverage.se))} of held-out rows, "
            f"with a mean width of {format_supported(width.value, width.se)}."
        )
        if method in self.exclusion_reasons:
            evidence += " Caution: every method undercovered, or failed on some split."
        diagnostics = self.held_out_residuals.diagnostics if self.held_out_residuals else None
        noise_cards = held_out.summarize_diagnostics(diagnostics)
        cards = [
            SummaryCard("Recommended method", study.get_label(method), evidence),
            *self._compare_with_boosting(),
        ]
        yield CardsBlock("in-short", [*cards, *noise_cards])
        yield plot_ranking(study, "interval_score", self.ranking, "ranking")
        method_config = study.method_configs[method]
        yield SECTION_MACROS.labeled_paragraph(
            study.get_label(method),
            f"{describe_method(method_config)}. {self._explain_recommendation(method)}",
        )
        dataset_config = study.results.config["datasets"].get(self.dataset_name)
        if not dataset_config:
            return
        commands = {
            name: command
            for name in [method, *self._rank_builtin_methods()]
            if (command := format_fit_command(study.method_configs[name], dataset_config))
        }
        if commands:
            name, command = next(iter(commands.items()))
            subject = (
                "it"
                if name == method
                else f"{study.get_label(name)}, the best of hetreg's own methods,"
            )
            yield render_paragraph(
                f"To fit {subject} to all rows and predict new ones, run in the study's directory:"
            )
            yield SECTION_MACROS.shell_commands([command, format_predict_command(study.level)])

    def _rank_builtin_methods(self) -> list[str]:
        """Return the methods that use a hetreg model, in the order of recommendation."""
        configs = self.study.method_configs
        methods = [name for name in self.ranking.index if "." not in configs[name]["model"]]
        return sorted(methods, key=lambda name: name in self.exclusion_reasons)

    def _compare_with_boosting(self) -> Iterator[SummaryCard]:
        """Yield a card that compares the best built-in method with a gradient boosting baseline."""
        configs = self.study.method_configs
        baselines = [name for name in self.ranking.index if "Boosting" in configs[name]["model"]]
        methods = [*self._rank_builtin_methods()[:1], *baselines[:1]]
        if len(methods) < 2:
            return
        pair = self.study.rank_methods("interval_score", methods=methods)
        better, worse = pair.index
        better_label, worse_label = self.study.get_labels(pair.index)
        ratio, se = pair.at[worse, "log_ratio"].to_ratio()
        reduction = prevent_line_breaks(format_percent(1 - 1 / ratio, se / ratio**2))
        evidence = (
            f"The interval score of {better_label} is {reduction} below that of {worse_label}"
        )
        conclusion = {
            "equivalent": "About equal",
            "undecided": "Too few replications or rows to tell",
        }.get(pair.at[worse, "status"], f"{better_label} is better")
        if better in self.exclusion_reasons:
            conclusion = "Undecided"
            evidence += f", but {better_label} {self.exclusion_reasons[better].removeprefix('it ')}"
        sentences = [f"{evidence}.", *rankings.describe_failure_rates(self.study, pair.iloc[1:])]
        yield SummaryCard("Against gradient boosting", conclusion, " ".join(sentences))

    def _explain_recommendation(self, method: str) -> str:
        reasons = self.exclusion_reasons
        better_methods = self.ranking.index[: self.ranking.index.get_loc(method)]
        if method in reasons:
            sentences = [f"It ranks first, but {reasons[method]}."]
        elif len(better_methods):
            sentences = [
                f"{self.study.get_label(name)} scores better, but {reasons[name]}."
                for name in better_methods
            ]
        elif len(self.ranking) == 1:
            sentences = ["No other method gave intervals."]
        else:
            sentences = ["It ranks first by interval score, which penalises width and miscoverage."]
        eligible = [name for name in self.ranking.index if name == method or name not in reasons]
        ranking = self.study.rank_methods("interval_score", methods=eligible)
        if competitors := rankings.describe_competitors(self.study, ranking):
            sentences += competitors
        elif len(ranking) > 1 and not len(better_methods):
            sentences.append("Its advantage is statistically significant.")
        return " ".join(sentences)

    def compare_methods(self) -> Iterator[Block]:
        """Yield a table of the methods, ranked by interval score."""
        study, ranking = self.study, self.ranking
        if ranking.empty:
            return

        def format_means(metric: str) -> list[str]:
            estimates = (study.estimate_mean(metric, method) for method in ranking.index)
            return [format_estimate(estimate.value, estimate.se) for estimate in estimates]

        columns = {
            "Method": list(map(study.format_method_cell, ranking.index)),
            "Interval score": format_means("interval_score"),
            "Ratio to the best": rankings.format_ratio_cells(ranking),
            "Coverage": rankings.format_coverage_cells(list(self.coverages.values()), study.level),
            "Width": format_means("width"),
            "RMSE": format_means("rmse"),
            "MAE": format_means("mae"),
        }
        caption = (
            f"The methods by their {format_level(study.level)} interval score, best first, ± one "
            "standard error. Ratios are paired by split, so they are more precise than the scores. "
            f"{rankings.BOLD_EXPLANATION} A shaded coverage is significantly below the nominal "
            "level."
        )
        data = rankings.convert_to_ratios(ranking)
        for metric in ("interval_score", "coverage", "width", "rmse", "mae"):
            summary = study.get_metric_summary(metric).loc[self.scenario]
            data[[metric, f"{metric}_se"]] = summary[["estimate", "mcse"]]
        yield TableBlock("ranking", caption, pd.DataFrame(columns), data.reset_index())

    def plot_intervals(self) -> Iterator[Block]:
        yield from held_out.plot_intervals(self.study, self.scenario)

    def plot_forecasts(self) -> Iterator[Block]:
        """Yield the recommended method's forecasts, if the splits are chronological."""
        method, time_column = self._replayable_method, self.dataset.time_column
        if method is not None and time_column is not None:
            series_column = self.dataset.series_column
            windows, color = (
                list(self._iter_split_predictions(method)),
                self.study.get_color(method),
            )
            yield from dataset_coverage.describe_forecasts(
                windows, self.study.get_label(method), time_column, series_column, color
            )

    def describe_category_coverage(self) -> Iterator[Block]:
        method = self._replayable_method
        if method is not None and self.dataset.X.select_dtypes("category").shape[1]:
            splits = self._iter_split_predictions(method)
            yield from dataset_coverage.describe_category_coverage(
                splits, self.study.get_label(method)
            )

    def tabulate_columns(self) -> Iterator[Block]:
        data = describe_columns(self.dataset.X, self.dataset.y)
        formatted = data.map(to_single_line).rename(columns=str.capitalize)
        caption = "How each predictor was read."
        yield TableBlock("columns", caption, formatted, data, text_column_count=6, collapsed=True)

    @property
    def _replayable_method(self) -> str | None:
        """The recommended method, unless it needs an environment of its own."""
        method = self.recommended_method
        return None if method is None or self.study.method_configs[method]["env"] else method

    def _iter_split_predictions(self, method: str) -> Iterator[HeldOutPredictions]:
        target = self.metadata["target"]
        return dataset_coverage.iter_split_predictions(self.study, self.scenario, method, target)

    def diagnose_noise(self) -> Iterator[Block]:
        """Yield the residual plots and the classical tests of heteroscedasticity."""
        if self.held_out_residuals is not None:
            yield from held_out.plot_residuals(self.held_out_residuals)
        yield from heteroscedasticity.tabulate_classical_tests(self.study)

    def describe_effects(self) -> Iterator[Block]:
        """Yield a figure and a table of the recommended method's partial dependence."""
        study, method = self.study, self._replayable_method
        if method is None:
            yield render_note("There is no fitted model to show the effects of.")
            return
        replay = study.replay_fit(self.scenario, method)
        effects = partial_effects(replay.model, replay.train.X, level=study.level)
        ranges = {name: table[["centre", "width"]].agg(np.ptp) for name, table in effects.items()}
        predictors = sorted(effects, key=lambda name: -ranges[name].sum())
        plotted_effects = {name: effects[name] for name in predictors[:MAX_PLOTTED_EFFECTS]}
        caption = (
            f"Each predictor's effect under {study.get_label(method)}, strongest first: on the "
            "prediction (above) and on the width of its interval (below), averaged over the other "
            "predictors."
        )
        if len(effects) > MAX_PLOTTED_EFFECTS:
            caption += f" These are {MAX_PLOTTED_EFFECTS} of {len(effects)}."
        figure = draw_effects(plotted_effects, study.level, study.get_color(method))
        yield FigureBlock("effects", caption, figure)
        columns = {
            "Predictor": [to_single_line(name) for name in predictors],
            "Prediction range": [format_number(ranges[name]["centre"]) for name in predictors],
            "Width range": [format_number(ranges[name]["width"]) for name in predictors],
        }
        data = pd.concat(effects, names=["predictor"]).reset_index("predictor")
        caption = "The range of each effect, in the target's units. The CSV holds the curves."
        yield TableBlock("effects", caption, pd.DataFrame(columns), data, collapsed=True)
