"""Matplotlib helpers for subplot grids, labels, ticks and common artists."""

import textwrap
from collections.abc import Iterable, Sequence
from io import BytesIO
from math import ceil
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.formatting import format_level
from hetreg.report.rendering.style import MAX_FIGURE_WIDTH, MUTED_COLOR, TEXT_COLOR, SeriesStyle

MAX_SCATTER_POINTS = 400
MAX_LABEL_LENGTH = 40
# Maximum ratio of the axis limits → mantissas of the ticks in each decade.
LOG_TICK_MANTISSAS = {8: (1, 2, 3, 5), 40: (1, 2, 5), 300: (1, 3), np.inf: (1,)}


class DisplayableFigure(Figure):
    """A figure that a notebook displays even if pyplot's inline backend was never activated."""

    def _repr_png_(self) -> bytes:
        content = BytesIO()
        self.savefig(content, format="png", dpi=self.dpi)
        return content.getvalue()


def create_grid(
    row_count: int, column_count: int, row_height: float, **subplot_kwargs: Any
) -> tuple[Figure, np.ndarray]:
    """Create a figure and a 2D array of axes. `row_height` is in inches."""
    width = min(MAX_FIGURE_WIDTH, 4 + 3 * column_count)
    figure = DisplayableFigure(figsize=(width, row_count * row_height + 0.7), layout="constrained")
    axes = figure.subplots(row_count, column_count, squeeze=False, **subplot_kwargs)
    for ax in axes.flat:
        ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
        ax.set_title("", y=1)  # an explicit y disables the slow automatic title positioning
    return figure, axes


def create_panels(
    panel_count: int, max_columns: int, row_height: float, **subplot_kwargs: Any
) -> tuple[Figure, list[Axes]]:
    """Create a figure with `panel_count` axes, distributed evenly over the fewest rows."""
    row_count = ceil(panel_count / max_columns)
    column_count = ceil(panel_count / row_count)
    figure, axes = create_grid(row_count, column_count, row_height, **subplot_kwargs)
    for index in range(panel_count, row_count * column_count):
        axes.flat[index].remove()
        axes.flat[index - column_count].tick_params(labelbottom=True)
    return figure, list(axes.flat[:panel_count])


def set_title(ax: Axes, text: object, max_length: int = 34) -> None:
    ax.set_title(wrap_text(text, max_length), y=1, parse_math=False)


def wrap_text(text: object, max_length: int) -> str:
    """Break `text` into at most two lines of `max_length` characters, eliding the excess."""
    first, *others = textwrap.wrap(to_single_line(text), max_length) or [""]
    return f"{first}\n{to_single_line(' '.join(others), max_length)}".strip()


def set_figure_labels(figure: Figure, xlabel: str = "", ylabel: str = "") -> None:
    if xlabel:
        figure.supxlabel(to_single_line(xlabel, 110), size="medium", parse_math=False)
    if ylabel:
        figure.supylabel(to_single_line(ylabel, 60), size="medium", parse_math=False)


def set_row_labels(ax: Axes, labels: list[str]) -> None:
    """Make the y axis categorical, from top to bottom. Only the first column shows `labels`."""
    subplot_spec = ax.get_subplotspec()
    visible_labels = labels if subplot_spec is not None and subplot_spec.is_first_col() else []
    ax.set_yticks(
        range(len(visible_labels)),
        [to_single_line(label, MAX_LABEL_LENGTH) for label in visible_labels],
    )
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")


def add_legend(
    figure: Figure, styles: dict[str, SeriesStyle], extra_handles: Iterable[Artist] = ()
) -> None:
    """Add a legend above the panels, with as many columns as fit the figure's width."""
    handles: list[Artist] = [
        Line2D(
            [], [], **style.to_kwargs(label=to_single_line(style.label or name, MAX_LABEL_LENGTH))
        )
        for name, style in styles.items()
    ]
    handles += extra_handles
    labels = [str(handle.get_label()) for handle in handles]
    max_columns = int(figure.get_figwidth() / (0.6 + 0.075 * max(map(len, labels))))
    column_count = ceil(len(handles) / ceil(len(handles) / max_columns))
    figure.legend(
        handles, labels, loc="outside upper center", ncols=column_count, columnspacing=1.4
    )


class AdaptiveLogLocator(Locator):
    """Locate a few round-number ticks on a logarithmic axis of any range."""

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        lower, upper = sorted(self.axis.get_view_interval())
        if upper < 4 * lower:
            return list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(lower, upper))
        exponents = range(int(np.floor(np.log10(lower))), int(np.ceil(np.log10(upper))) + 1)
        mantissas = next(
            values for max_ratio, values in LOG_TICK_MANTISSAS.items() if upper <= max_ratio * lower
        )
        stride = 1 + len(exponents) // 8
        return [
            mantissa * 10.0**exponent for exponent in exponents[::stride] for mantissa in mantissas
        ]


def set_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with decimal numbers instead of powers of ten."""
    axis.set_major_locator(AdaptiveLogLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def set_percent_ticks(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda fraction, _: format_level(round(fraction, 9))))


def set_date_ticks(axis: Axis, max_ticks: int, show_offset: bool = False) -> None:
    locator = AutoDateLocator(minticks=2, maxticks=max_ticks)
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator, show_offset=show_offset))


def draw_scatter(ax: Axes, x: ArrayLike, y: ArrayLike) -> None:
    ax.plot(x, y, ".", color=TEXT_COLOR, alpha=0.45, markersize=4, markeredgewidth=0, zorder=1.5)


def draw_band(ax: Axes, x: Any, lower: Any, upper: Any, prediction: Any, color: str) -> None:
    ax.fill_between(x, lower, upper, color=color, alpha=0.3, linewidth=0)
    ax.plot(x, prediction, color=color)


def draw_placeholder(ax: Axes, message: str) -> None:
    """Display `message` in a panel that has no data."""
    ax.text(0.5, 0.5, message, transform=ax.transAxes, ha="center", color=MUTED_COLOR, size=8)
    ax.grid(False)


def compute_padded_limits(*values: float, padding: float = 0.15) -> tuple[float, float]:
    """Return the range of `values`, extended on each side by the fraction `padding`."""
    margin = padding * (max(values) - min(values)) or 1.0
    return min(values) - margin, max(values) + margin
