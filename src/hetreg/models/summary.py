"""The summary of a fitted estimator, as text and as notebook HTML."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from hetreg.features import Encoder
from hetreg.models.profile import TrainingProfile
from hetreg.utils.typing import Float64Array

MAX_PRINTED_COLUMNS = 20
MAX_IMPORTANT_COLUMNS = 8
MAX_RANKED_COLUMNS = 500  # the ranking predicts an array of N_BASELINE_ROWS · n_features² values
COLUMNS = "Columns"


@dataclass(frozen=True, repr=False)
class ModelSummary:
    """A description of a fitted estimator. Print it, or display it in a notebook.

    Attributes
    ----------
    title : str
        The estimator's class and what it fits.
    sections : dict of str to dict of str to str
        For each heading, the text of each label. "Columns" lists every input column.
    """

    title: str
    sections: dict[str, dict[str, str]]

    def to_text(self, max_columns: int | None = MAX_PRINTED_COLUMNS) -> str:
        """Return the summary as plain text, with at most `max_columns` columns; None lists all."""
        lines = [_escape_controls(self.title)]
        for heading, section in self.sections.items():
            items = list(section.items())[: max_columns if heading == COLUMNS else None]
            items = [(_escape_controls(label), _escape_controls(text)) for label, text in items]
            width = min(max((len(label) for label, _ in items), default=0), 44)
            lines += ["", heading, *(f"  {label:<{width}}  {text}" for label, text in items)]
            if n_omitted := len(section) - len(items):
                lines.append(f"  and {n_omitted:,} more: to_text(max_columns=None) lists them")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        parts = [f"<p><strong>{escape(self.title)}</strong></p>"]
        for heading, section in self.sections.items():
            rows = "".join(
                f'<tr><th style="text-align: left">{escape(label)}</th>'
                f'<td style="text-align: left">{escape(text)}</td></tr>'
                for label, text in section.items()
            )
            is_collapsed = heading == COLUMNS and len(section) > MAX_PRINTED_COLUMNS
            parts.append(
                f"<details{'' if is_collapsed else ' open'}><summary>{escape(heading)}</summary>"
                f"<table>{rows}</table></details>"
            )
        # These classes stop a notebook from typesetting the text between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _escape_controls(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def describe_held_out_interval(metrics: dict[str, float]) -> dict[str, str]:
    """Return the line about the cross-validated `coverage`, `width` and `interval_score`."""
    template = "coverage {coverage:.1%}, width {width:.4g}, interval score {interval_score:.4g}"
    return {"Cross-validated 90% interval": template.format_map(metrics)}


def describe_columns(encoder: Encoder | None, identifiers: list[str]) -> dict[str, str]:
    """Return how each input column was read. An array has no encoder, and no entry."""
    if encoder is None:
        return {}
    design_names: dict[str, list[str]] = {name: [] for name in encoder.column_types}
    for name, source in zip(encoder.names, encoder.sources, strict=True):
        design_names[source].append(name)
    descriptions = {}
    for name, column_type in encoder.column_types.items():
        parts: list[str] = [column_type]
        derived = [other.removeprefix(name).lstrip("=:") for other in design_names[name]]
        if not derived:
            parts.append("unused")
        elif categorical := encoder.categorical_encoders.get(name):
            parts.append(f"{len(categorical.labels) + len(categorical.rare):,} categories")
            if categorical.rare:
                parts.append(f"{len(categorical.rare):,} of them pooled as rare")
        elif any(derived):
            parts.append(f"with the added features {', '.join(filter(None, derived))}")
        if name in identifiers:
            parts.append("looks like an identifier")
        descriptions[name] = ", ".join(parts)
    return descriptions


def rank_columns(
    predict: Callable[[Any], Float64Array], profile: TrainingProfile, names: np.ndarray | None
) -> dict[str, str]:
    """Return the columns whose permutation in the baseline rows changes the prediction most.

    A derived column is permuted with its source.
    """
    baseline = pd.DataFrame(profile.build_baseline(names))
    n_rows, n_features = baseline.shape
    if n_features > MAX_RANKED_COLUMNS:
        return {}
    row_indices = []
    for index, (_, column) in enumerate(baseline.items()):
        # Block 0 is the baseline. In block index + 1, that column's ranks shift by n_rows / 2.
        order = pd.factorize(column, sort=True)[0].argsort(kind="stable")
        rows = np.tile(np.arange(n_rows), (n_features + 1, 1))
        rows[index + 1, order] = np.roll(order, n_rows // 2)
        row_indices.append(rows.ravel())
    frame = pd.DataFrame(
        {
            label: column.array.take(row_indices[source])
            for (label, column), source in zip(baseline.items(), profile.sources, strict=True)
        }
    )
    predictions = predict(frame.to_numpy() if names is None else frame).reshape(-1, n_rows)
    changes = np.abs(predictions[1:] - predictions[0]).mean(axis=1)
    ranking = np.argsort(-changes, kind="stable")[:MAX_IMPORTANT_COLUMNS]
    return {
        f"x{index}" if names is None else names[index]: f"{changes[index]:.3g}"
        for index in ranking
        if changes[index] > 0 and profile.sources[index] == index
    }
