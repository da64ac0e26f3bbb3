"""Shapley values of the input columns, for the prediction and for the interval width."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import comb

from hetreg.models import validation
from hetreg.models.base import Regressor, check_level
from hetreg.models.profile import N_BASELINE_ROWS, TrainingProfile
from hetreg.registry import get_spec
from hetreg.utils.evaluation_cache import reuse_evaluations
from hetreg.utils.labels import find_columns
from hetreg.utils.progress import collect_with_progress
from hetreg.utils.typing import Float64Array

MAX_EXACT_FEATURES = 6
MIN_PERMUTATIONS = 32
MAX_BATCH_CELLS = 2_000_000
MAX_BATCH_ROWS = 50_000


def explain_predictions(
    model: Any, X: ArrayLike, baseline: ArrayLike | None = None, level: float | None = 0.9
) -> pd.DataFrame:
    """Compute each input column's contribution to each row's prediction and interval width.

    A row's contributions add up exactly to its output minus the mean output of the baseline rows.
    They are interventional Shapley values: exact for up to 6 columns, and otherwise estimated from
    fixed random column orders, each used forward and backward. They describe the model, not causes.

    A data frame column that is derived from another, as a year and a month are from a date, varies
    with that source. The source gets their joint contribution, and the derived column 0.

    Parameters
    ----------
    model : estimator
        A fitted regressor with `predict`, and optionally `predict_interval(X, level)`.
    X : array-like or data frame of shape (n_samples, n_features)
        The rows to explain. The time is proportional to n_samples · n_features.
    baseline : array-like or data frame of shape (n_baseline, n_features), default=None
        The rows to compare with. None uses the 32 rows that a hetreg model derives from the
        distribution of each training column. For a model without them, it samples 32 rows of X.
    level : float or None, default=0.9
        The nominal coverage of the interval. None omits the width, as does a model without one.

    Returns
    -------
    DataFrame
        One row per row of X, and two levels of columns: `result["prediction"]` and
        `result["width"]` each have one column per input column. `attrs["baseline"]` maps
        "prediction" and "width" to their means over the baseline rows. `attrs["derived_columns"]`
        maps each derived column to its source.

    Examples
    --------
    >>> import pandas as pd
    >>> from hetreg import OLS, explain_predictions
    >>> X = pd.DataFrame({"dose": [0, 1, 2, 3] * 5, "age": [20, 30, 40, 50, 60] * 4})
    >>> model = OLS().fit(X, 2 * X["dose"] + 0.1 * X["age"])
    >>> explain_predictions(model, X[:2], baseline=X)["prediction"].round(1)
    column  dose  age
    0       -3.0 -2.0
    1       -1.0 -1.0
    """
    names = getattr(model, "feature_names_in_", None)
    is_frame = isinstance(validation.convert_features(X), pd.DataFrame) or names is not None
    frame = _convert_to_frame(X, names, "X")
    if baseline is None:
        baseline = get_default_baseline(model, frame)
    reference = _convert_to_frame(baseline, frame.columns if is_frame else None, "baseline")
    if reference.shape[1] != frame.shape[1]:
        raise ValueError(f"baseline has {reference.shape[1]} columns; expected {frame.shape[1]}")
    pool = _concatenate_rows(frame, reference)
    outputs = _get_output_functions(model, level)

    @reuse_evaluations()
    def compute_outputs(indices: np.ndarray) -> Float64Array:
        """Evaluate the rows whose column j is that of `pool` at the row indices[:, j]."""
        rows = pd.DataFrame({j: values.take(indices[:, j]) for j, values in enumerate(pool)})
        features = rows.set_axis(frame.columns, axis=1) if is_frame else rows.to_numpy()
        return np.column_stack([function(features) for function in outputs.values()])

    n_samples, n_features = frame.shape
    profile = _get_profile(model) or TrainingProfile.fit(reference, np.ones(len(reference)))
    if len(profile.sources) != n_features:
        raise ValueError(f"X has {n_features} columns; expected {len(profile.sources)}")
    # A row that mixes one row's date with another's year is far outside the training data.
    players, player_indices = np.unique(profile.sources, return_inverse=True)
    masks, baseline_rows, weights = _build_coalitions(len(players), len(reference))
    masks = masks[:, player_indices]
    batch_size = max(min(MAX_BATCH_ROWS, MAX_BATCH_CELLS // n_features), 1)

    def explain_batch(start: int) -> Float64Array:
        rows = np.arange(start, min(start + rows_per_batch, n_samples))
        values = []
        for first in range(0, len(masks), batch_size):
            batch = slice(first, first + batch_size)
            indices = np.where(
                masks[batch], rows[:, None, None], n_samples + baseline_rows[batch, None]
            )
            flat_values = compute_outputs(indices.reshape(-1, n_features))
            values.append(flat_values.reshape(len(rows), -1, len(outputs)))
        by_coalition = np.concatenate(values, axis=1).transpose(0, 2, 1).reshape(-1, len(masks))
        shapley_values = np.zeros((len(by_coalition), n_features))
        shapley_values[:, players] = by_coalition @ weights
        return shapley_values.reshape(len(rows), -1)

    rows_per_batch = max(batch_size // len(masks), 1)
    starts = range(0, n_samples, rows_per_batch)
    contributions = np.vstack(collect_with_progress(map(explain_batch, starts), len(starts)))
    labels = frame.columns if is_frame else [f"x{index}" for index in range(n_features)]
    columns = pd.MultiIndex.from_product([list(outputs), labels], names=["output", "column"])
    result = pd.DataFrame(contributions, frame.index, columns)
    baseline_indices = np.tile(n_samples + np.arange(len(reference))[:, None], n_features)
    means = compute_outputs(baseline_indices).mean(axis=0)
    result.attrs["baseline"] = dict(zip(outputs, means.tolist(), strict=True))
    result.attrs["derived_columns"] = profile.get_derived_columns(labels)
    return result


def _convert_to_frame(X: Any, names: Any, parameter: str) -> pd.DataFrame:
    """Return X as a pandas frame, with the columns `names` if they are given."""
    features = validation.convert_features(X)
    if not isinstance(features, pd.DataFrame):
        matrix = features.toarray() if sparse.issparse(features) else features
        if np.ndim(matrix) != 2:
            raise ValueError(f"{parameter} must be two-dimensional; got shape {np.shape(matrix)}")
        features = pd.DataFrame(matrix, columns=names).infer_objects()
    elif names is not None:
        input_names = [str(label) for label in features.columns]
        features = features.iloc[:, find_columns([str(name) for name in names], input_names)]
    if features.empty:
        raise ValueError(f"{parameter} must have a row and a column; got shape {features.shape}")
    return features


def _get_profile(model: Any) -> TrainingProfile | None:
    return model._profile_ if isinstance(model, Regressor) else None


def get_default_baseline(model: Any, frame: pd.DataFrame) -> Any:
    if profile := _get_profile(model):
        return profile.build_baseline(getattr(model, "feature_names_in_", None))
    if len(frame) < 2:
        raise ValueError(
            f"baseline is required to explain 1 row, because this {type(model).__name__} stores no "
            "baseline rows. Pass a sample of the training rows"
        )
    return frame.sample(min(len(frame), N_BASELINE_ROWS), random_state=0)


def _concatenate_rows(frame: pd.DataFrame, reference: pd.DataFrame) -> list[Any]:
    """Return each column of `frame` followed by that of `reference`, as a pandas array."""
    return [
        pd.concat([frame.iloc[:, index], reference.iloc[:, index]]).array
        for index in range(frame.shape[1])
    ]


def _get_output_functions(model: Any, level: float | None) -> dict[str, Callable[[Any], Any]]:
    functions = {"prediction": model.predict}
    spec = get_spec(model)
    has_interval = hasattr(model, "predict_interval") if spec is None else spec.has_interval
    if level is not None and has_interval:
        check_level(level)
        functions["width"] = lambda X: np.diff(model.predict_interval(X, level))
    return functions


def _build_coalitions(n_features: int, n_baseline: int) -> tuple[np.ndarray, np.ndarray, Any]:
    """Return the hybrid rows to evaluate, and the linear map from their outputs to Shapley values.

    A hybrid row takes the columns in its mask from the explained row, and the others from its
    baseline row. The results have the shapes (n, n_features), (n,) and (n, n_features).
    """
    if n_features <= MAX_EXACT_FEATURES:
        masks = (np.arange(2**n_features)[:, None] >> np.arange(n_features) & 1).astype(bool)
        n_others = masks.sum(axis=1, keepdims=True) - masks
        weights = np.where(masks, 1, -1) / (n_features * comb(n_features - 1, n_others))
        baseline_rows = np.arange(n_baseline).repeat(len(masks))
        tiling = (n_baseline, 1)
        return np.tile(masks, tiling), baseline_rows, np.tile(weights / n_baseline, tiling)

    # Every baseline row gets the same number of orders, so that the contributions add up exactly.
    n_pairs = n_baseline * -(-MIN_PERMUTATIONS // n_baseline)
    positions = np.random.default_rng(0).random((n_pairs, n_features)).argsort(axis=1)
    positions = np.vstack([positions, n_features - 1 - positions])
    masks = (positions[:, None, :] < np.arange(n_features + 1)[:, None]).reshape(-1, n_features)
    baseline_rows = (np.arange(len(positions)) % n_baseline).repeat(n_features + 1)
    # A column's contribution is the change in the output at the step that adds it.
    before = (positions + (n_features + 1) * np.arange(len(positions))[:, None]).ravel()
    columns = np.tile(np.arange(n_features), 2 * len(positions))
    signs = np.repeat([-1, 1], len(before)) / len(positions)
    indices = (np.append(before, before + 1), columns)
    return masks, baseline_rows, sparse.csr_array((signs, indices), (len(masks), n_features))
