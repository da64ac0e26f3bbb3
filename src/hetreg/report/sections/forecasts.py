"""Predictions and their intervals, plotted over time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hetreg.report.predictions import HeldOutPredictions
from hetreg.report.rendering import plots
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.style import MUTED_COLOR, TEXT_COLOR, WARNING_COLOR

MAX_SERIES = 4
MAX_PLOTTED_TIMES = 1_000


def plot_forecasts(
    windows: list[HeldOutPredictions], time_column: str, series_column: str | None, color: str
) -> tuple[Figure, str]:
    """Return a figure of each of `windows` over time, and the sentences that explain it."""
    frames = [_tabulate_window(window, time_column, series_column) for window in windows]
    rows = pd.concat(frames, keys=range(len(frames)), names=["window"]).reset_index("window")
    names = rows["series"].value_counts().index
    figure, axes = plots.create_panels(
        len(names[:MAX_SERIES]), 2, 2.6 if len(names) == 1 else 1.9, sharex=True
    )
    figure.set_figwidth(plots.MAX_FIGURE_WIDTH)
    for ax, name in zip(axes, names, strict=False):
        plots.set_title(ax, name)
        _draw_series(ax, rows[rows["series"] == name], color)
    plots.set_figure_labels(figure, time_column, to_single_line(windows[0].y.name, 36))
    explanation = "Points are observed values, red if outside their interval."
    if rows.duplicated(["window", "series", "time"]).any():
        explanation += " The line and the band are means over the rows of each time."
    if len(names) > MAX_SERIES:
        explanation += f" These are {MAX_SERIES} of the {len(names):,} series."
    return figure, explanation


def _tabulate_window(
    window: HeldOutPredictions, time_column: str, series_column: str | None
) -> pd.DataFrame:
    lower, upper = window.intervals.T
    series = "" if series_column is None else window.X[series_column].astype(object)
    columns = {"time": window.X[time_column], "series": series, "y": window.y}
    return pd.DataFrame(columns).assign(prediction=window.predictions, lower=lower, upper=upper)


def _draw_series(ax: Axes, rows: pd.DataFrame, color: str) -> None:
    stride = -(-rows["time"].nunique() // MAX_PLOTTED_TIMES)
    for _, window in rows.groupby("window"):
        band = window.groupby("time")[["lower", "upper", "prediction"]].mean().iloc[::stride]
        plots.draw_band(ax, band.index, band["lower"], band["upper"], band["prediction"], color)
        if len(band) == 1:  # a band of one time has no area
            ax.vlines(band.index, band["lower"], band["upper"], color, alpha=0.3, linewidth=8)
        if rows["window"].nunique() > 1:
            ax.axvline(band.index[0], color=MUTED_COLOR, linestyle=":", linewidth=0.9)
    points = rows.iloc[np.random.default_rng(0).permutation(len(rows))[:MAX_PLOTTED_TIMES]]
    is_covered = points["y"].between(points["lower"], points["upper"])
    size = 5 if len(points) < 200 else 2.5
    for subset, point_color in [(is_covered, TEXT_COLOR), (~is_covered, WARNING_COLOR)]:
        ax.plot(
            points["time"][subset], points["y"][subset], ".", color=point_color, markersize=size
        )
    if rows["time"].dtype.kind == "M":
        plots.set_date_ticks(ax.xaxis, max_ticks=8, show_offset=True)
