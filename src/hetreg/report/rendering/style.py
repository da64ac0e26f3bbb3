"""Matplotlib settings for all figures, and the color and marker of each method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

TEXT_COLOR, MUTED_COLOR, GRID_COLOR = "#1f2933", "#8a949e", "#e6e9ec"
WARNING_COLOR = "#c8321e"
MAX_FIGURE_WIDTH = 10.0  # inches, displayed at about 96 pixels per inch

# Okabe and Ito's palette without yellow and black, then Paul Tol's muted palette. Some colors are
# similar, so each is always accompanied by a marker or a label.
COLORS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#44aa99", "#aa4499", "#117733", "#cc6677", "#666666"),
)
MARKERS = "osD^vPX<>ph*dH"
MARKER_CYCLE_COUNT = 4  # each cycle through COLORS pairs them with other markers
# Preferred index into COLORS and MARKERS, so that the default methods match across runs.
DEFAULT_STYLE_INDICES = {
    "ols": 0,
    "wls_known": 1,
    "wls": 2,
    "nn": 3,
    "nn_weighted": 4,
    "cqrnn": 5,
    "hetcqrnn": 6,
    "cqr": 1,
    "nn_conformal": 4,
    "qrnn": 0,
    "mcqrnn": 7,
    "tree": 13,
    "boosting": 13,
}

RC_PARAMS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED_COLOR,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": TEXT_COLOR,
    "axes.linewidth": 0.7,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "figure.constrained_layout.hspace": 0.05,
    "figure.constrained_layout.wspace": 0.04,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "grid.color": GRID_COLOR,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "hetreg",
    "text.color": TEXT_COLOR,
    "text.parse_math": False,
    "xtick.color": MUTED_COLOR,
    "xtick.labelcolor": TEXT_COLOR,
    "xtick.labelsize": 8,
    "ytick.color": MUTED_COLOR,
    "ytick.labelcolor": TEXT_COLOR,
    "ytick.labelsize": 8,
}


@dataclass(frozen=True)
class SeriesStyle:
    color: str
    marker: str
    label: str = ""

    def to_kwargs(self, **overrides: Any) -> dict[str, Any]:
        """Return keyword arguments for `Axes.plot` and `Axes.errorbar`."""
        return {"color": self.color, "marker": self.marker, **overrides}


def assign_styles(
    methods_by_study: Sequence[Sequence[str]], labels: Mapping[str, str]
) -> dict[str, SeriesStyle]:
    """Assign styles greedily, so that methods of the same study differ where possible.

    Ties are broken by `DEFAULT_STYLE_INDICES`, then in favor of the least used style.
    """
    style_indices: dict[str, int] = {}
    all_methods = dict.fromkeys(method for methods in methods_by_study for method in methods)
    for method in sorted(all_methods, key=lambda method: method not in DEFAULT_STYLE_INDICES):
        conflicting_indices = [
            style_indices.get(other)
            for methods in methods_by_study
            if method in methods
            for other in methods
        ]
        used_indices = list(style_indices.values())
        style_indices[method] = min(
            range(len(COLORS) * MARKER_CYCLE_COUNT),
            key=lambda index: (
                conflicting_indices.count(index),
                index != DEFAULT_STYLE_INDICES.get(method),
                index // len(COLORS),
                used_indices.count(index),
            ),
        )
    return {
        method: SeriesStyle(
            COLORS[index % len(COLORS)],
            MARKERS[(index + index // len(COLORS)) % len(MARKERS)],
            labels[method],
        )
        for method, index in style_indices.items()
    }
