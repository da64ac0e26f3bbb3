"""Partial dependence of the prediction and of the interval width on each predictor."""

from collections.abc import Hashable, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from hetreg.report.rendering import plots
from hetreg.report.rendering.escaping import to_single_line
from hetreg.report.rendering.formatting import format_level
from hetreg.report.rendering.style import COLORS, RC_PARAMS

MAX_BACKGROUND_ROWS = 100
GRID_RESOLUTION = 25
MAX_CATEGORIES = 8
MAX_PREDICTORS_PER_ROW = 4
PANEL_HEIGHTS = {"centre": 1.7, "width": 1.3}  # inches


def partial_effects(
    model: Any,
    X: ArrayLike,
    columns: Sequence[Hashable] | None = None,
    level: float | None = 0.9,
) -> dict[Hashable, pd.DataFrame]:
    """Compute the partial dependence of the prediction and of the interval width.

    Each column in turn is set to every value of a grid, and the model's outputs are averaged over
    a fixed random sample of at most 100 rows of `X`. A numeric or datetime column uses its
    distinct values if it has at most 25, and otherwise 25 equally spaced values between its 2nd
    and 98th percentiles. Any other column uses its 8 most frequent values.

    Parameters
    ----------
    model : estimator
        A fitted regressor with `predict`, and optionally `predict_interval(X, level)`.
    X : array-like or DataFrame of shape (n_samples, n_features)
        The data that define the grids and the rows to average over.
    columns : sequence of str or int, default=None
        The column labels, or the column indices of an array. None selects all columns.
    level : float or None, default=0.9
        The nominal coverage of the interval. None omits the interval width.

    Returns
    -------
    dict of column to DataFrame
        One table per column that has a non-missing value, with these columns:

        - `value`: the grid value.
        - `centre`: the mean prediction.
        - `width`: the mean interval width. It is omitted if `level` is None or if `model` has no
          `predict_interval`.

    Raises
    ------
    ValueError
        If an entry of `columns` is not a column of `X`.

    Examples
    --------
    >>> import pandas as pd
    >>> from hetreg import OLS
    >>> from hetreg.report.effects import partial_effects
    >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0] * 10})
    >>> y = 1 + 2 * X["dose"] + [0.5, -0.5] * 15
    >>> partial_effects(OLS().fit(X, y), X)["dose"].round(1)
       value  centre  width
    0    0.0     1.0    1.8
    1    1.0     3.0    1.8
    2    2.0     5.0    1.8
    """
    frame = pd.DataFrame(X)
    background = frame.sample(min(len(frame), MAX_BACKGROUND_ROWS), random_state=0)
    effects = {}
    for column in frame.columns if columns is None else columns:
        if column not in frame:
            raise ValueError(
                f"X has no column {column!r}; columns must be a subset of {list(frame.columns)}"
            )
        grid = _build_grid(frame[column].dropna())
        if grid.empty:
            continue
        rows = pd.concat([background] * len(grid), ignore_index=True)
        rows[column] = grid.repeat(len(background)).reset_index(drop=True)
        X_grid = rows if isinstance(X, pd.DataFrame) else rows.to_numpy()
        outputs = {"centre": model.predict(X_grid)}
        # `model` may be a third-party regressor, which the registry does not describe.
        if level is not None and hasattr(model, "predict_interval"):
            outputs["width"] = np.diff(model.predict_interval(X_grid, level))
        means = {name: np.reshape(y, (len(grid), -1)).mean(axis=1) for name, y in outputs.items()}
        effects[column] = pd.DataFrame({"value": grid, **means})
    return effects


def plot_effects(
    model: Any,
    X: ArrayLike,
    columns: Sequence[Hashable] | None = None,
    level: float | None = 0.9,
) -> Figure:
    """Plot the partial dependence of the prediction and of the interval width.

    The values are those of `hetreg.report.effects.partial_effects`.

    Parameters
    ----------
    model : estimator
        A fitted regressor with `predict`, and optionally `predict_interval(X, level)`.
    X : array-like or DataFrame of shape (n_samples, n_features)
        The data that define the grids and the rows to average over.
    columns : sequence of str or int, default=None
        The column labels, or the column indices of an array. None selects all columns.
    level : float or None, default=0.9
        The nominal coverage of the interval. None plots only the prediction, which a
        single-quantile model requires.

    Returns
    -------
    matplotlib.figure.Figure
        For each predictor, a panel of the prediction above a panel of the interval width.

    Raises
    ------
    ValueError
        If an entry of `columns` is not a column of `X`, or if all selected values are missing.

    Examples
    --------
    >>> import pandas as pd
    >>> from hetreg import OLS, plot_effects
    >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0] * 10})
    >>> y = 1 + 2 * X["dose"] + [0.5, -0.5] * 15
    >>> figure = plot_effects(OLS().fit(X, y), X)
    >>> [ax.get_ylabel() for ax in figure.axes]
    ['Prediction', '90% width']
    """
    return draw_effects(partial_effects(model, X, columns, level), level)


@rc_context(RC_PARAMS)
def draw_effects(
    effects: dict[Hashable, pd.DataFrame], level: float | None, color: str = COLORS[0]
) -> Figure:
    """Draw the tables that `partial_effects` returned for `level`."""
    if not effects:
        raise ValueError("Cannot plot effects: no selected column of X has a non-missing value")
    outputs = [name for name in next(iter(effects.values())) if name != "value"]
    ylabels = {"centre": "Prediction", "width": f"{format_level(level or 0)} width"}
    # Each predictor occupies one grid cell, which has one stacked panel per output.
    row_count = ceil(len(effects) / MAX_PREDICTORS_PER_ROW)
    column_count = ceil(len(effects) / row_count)
    heights = [PANEL_HEIGHTS[name] for name in outputs] * row_count
    figure, axes = plots.create_grid(
        len(heights), column_count, sum(heights) / len(heights), height_ratios=heights
    )
    for index in range(row_count * column_count):
        row_index, column_index = divmod(index, column_count)
        stacked_axes = axes[row_index * len(outputs) :, column_index][: len(outputs)]
        if index >= len(effects):
            for ax in stacked_axes:
                ax.remove()
            continue
        column, table = list(effects.items())[index]
        plots.set_title(stacked_axes[0], f"x{column}" if isinstance(column, int) else column, 22)
        for ax, reference_ax, output in zip(stacked_axes, axes[:, 0], outputs, strict=False):
            draw_effect = _draw_ordered if _is_ordered(table["value"]) else _draw_categorical
            draw_effect(ax, table["value"], table[output], color, filled=output == "width")
            ax.tick_params(labelbottom=ax is stacked_axes[-1], labelleft=column_index == 0)
            if ax is not reference_ax:
                ax.sharey(reference_ax)
            if column_index == 0:
                ax.set_ylabel(ylabels[output])
    figure.set_layout_engine("constrained", hspace=0.01)
    return figure


def _build_grid(column: pd.Series) -> pd.Series:
    if not _is_ordered(column):
        return pd.Series(column.value_counts().index[:MAX_CATEGORIES], dtype=column.dtype)
    if column.nunique() <= GRID_RESOLUTION:
        return column.drop_duplicates().sort_values(ignore_index=True)
    lower, upper = column.quantile([0.02, 0.98])
    fractions = np.linspace(0, 1, GRID_RESOLUTION)
    return pd.Series([lower + (upper - lower) * fraction for fraction in fractions])


def _is_ordered(column: pd.Series) -> bool:
    """Return whether `column` has a numeric or datetime dtype."""
    return column.dtype.kind in "iufM"


def _draw_ordered(ax: Axes, grid: pd.Series, effect: pd.Series, color: str, filled: bool) -> None:
    ax.plot(grid, effect, color=color, marker="o" if len(grid) < 8 else "")
    if filled:
        ax.fill_between(grid, 0, effect, color=color, alpha=0.15, linewidth=0)
    if grid.dtype.kind == "M":
        plots.set_date_ticks(ax.xaxis, max_ticks=5)
    elif len(grid) == 2:
        ax.set_xticks(grid)


def _draw_categorical(
    ax: Axes, grid: pd.Series, effect: pd.Series, color: str, filled: bool
) -> None:
    positions = np.arange(len(grid))
    ax.plot(positions, effect, "o", color=color)
    if filled:
        ax.bar(positions, effect, 0.6, color=color, alpha=0.15)
    labels = [to_single_line(value, 14) for value in grid]
    rotation_kwargs: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    labels_overlap = len(labels) * max(map(len, labels)) > 26
    ax.set_xticks(positions, labels, parse_math=False, **rotation_kwargs if labels_overlap else {})
    ax.set_xlim(-0.6, len(grid) - 0.4)
