"""Score a fitted model on rows with known targets, overall and by subgroup."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from hetreg import metrics
from hetreg.models import validation
from hetreg.models.base import check_level
from hetreg.models.columns import get_column
from hetreg.stats.quantiles import CRPS_TAUS
from hetreg.utils.formatting import format_count, quote_label
from hetreg.utils.typing import Float64Array

SIGNIFICANCE_LEVEL = 0.025  # one-sided, so that a test agrees with the 95% confidence limits
MAX_DISTINCT_VALUES = 20
N_BINS = 10
MAX_LISTED_SUBGROUPS = 5


def evaluate_model(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    level: float = 0.9,
    by: str | int | ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    **predict_params: Any,
) -> pd.DataFrame:
    """Measure the coverage and accuracy of a fitted model on rows that it was not fitted to.

    The confidence limits and tests assume independent rows.

    Parameters
    ----------
    model : estimator
        A fitted regressor with `predict` and `predict_interval(X, level)`.
    X : array-like or data frame of shape (n_samples, n_features)
        The test features.
    y : array-like of shape (n_samples,)
        The observed targets.
    level : float, default=0.9
        The nominal coverage, in (0, 1).
    by : str, int or array-like of shape (n_samples,), default=None
        The subgroups: a column of X, or one label per row. More than 20 distinct dates or
        non-integer numbers are divided into 10 ranges of equal size.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights of all scores. Integer weights count rows: 0 removes a row and 2 repeats it.
        Other weights are relative, and the limits and tests then use the effective sample size.
    **predict_params : dict
        Further arguments of `predict_interval`, such as `noise_scale`.

    Returns
    -------
    DataFrame
        The row "all", then one row per subgroup. The columns are `n_samples`, `coverage`, its
        exact 95% limits `coverage_lower` and `coverage_upper`, `width`, `interval_score`, `crps`,
        `rmse` and `undercovers`. `undercovers` is true if coverage is below `level` by more than
        chance, with a 2.5% risk for "all" and 2.5% for all subgroups together. `crps` is NaN if
        the model cannot predict quantiles. `attrs["verdict"]` states the result in words.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from hetreg import OLS, evaluate_model
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"site": ["north", "south"] * 1000})
    >>> y = np.tile([1, 4], 1000) * rng.normal(size=2000)
    >>> model = OLS().fit(X[:1000], y[:1000])
    >>> evaluate_model(model, X[1000:], y[1000:], by="site").coverage.round(1).to_dict()
    {'all': 0.9, 'north': 1.0, 'south': 0.7}
    """
    level = check_level(level)
    validation.check_index_order(X, y=y, by=by, sample_weight=sample_weight)
    intervals = np.asarray(model.predict_interval(X, level, **predict_params), dtype=np.float64)
    target = validation.check_vector(y, "y", len(intervals))
    weights = validation.check_sample_weight(sample_weight, len(target))
    has_integer_weights = not (weights % 1).any()
    errors = target - np.asarray(model.predict(X), dtype=np.float64).reshape(len(target))
    quantiles = _predict_crps_quantiles(model, X, predict_params)

    def score_rows(rows: np.ndarray) -> dict[str, float]:
        y_true, bounds, w = target[rows], intervals[rows], weights[rows]
        return {
            "n_samples": int(w.sum()) if has_integer_weights else len(rows),
            "effective_size": w.sum() if has_integer_weights else compute_effective_size(w),
            "coverage": metrics.coverage_score(y_true, bounds, sample_weight=w),
            "width": metrics.mean_interval_width(bounds, sample_weight=w),
            "interval_score": metrics.mean_interval_score(y_true, bounds, level, sample_weight=w),
            "crps": np.nan
            if quantiles is None
            else metrics.mean_crps(y_true, quantiles[rows], CRPS_TAUS, sample_weight=w),
            "rmse": float(np.sqrt(np.average(errors[rows] ** 2, weights=w))),
        }

    subgroups, name = [("all", np.arange(len(target)))], None
    if by is not None:
        labels = _get_labels(X, by, len(target))
        subgroups, name = subgroups + _split_rows(labels), labels.name
    subgroups = [
        (label, rows[weights[rows] > 0]) for label, rows in subgroups if weights[rows].any()
    ]
    index = pd.Index(
        [label for label, _ in subgroups], dtype=object, name=name, tupleize_cols=False
    )
    table = pd.DataFrame([score_rows(rows) for _, rows in subgroups], index)
    _add_coverage_tests(table, table.pop("effective_size").to_numpy(), level)
    table.attrs["verdict"] = _describe_coverage(table, level)
    return table


def compute_effective_size(weights: Float64Array) -> float:
    """Return the effective sample size (Σw)² / Σw² of relative weights."""
    return float(1 / np.square(weights / weights.sum()).sum())


def _predict_crps_quantiles(model: Any, X: Any, params: dict[str, Any]) -> Float64Array | None:
    if not hasattr(model, "predict_quantiles"):  # a third-party model may have only intervals
        return None
    try:
        return np.asarray(model.predict_quantiles(X, CRPS_TAUS, **params))
    except ValueError:  # too few calibration rows for the outermost quantiles
        return None


def _get_labels(X: Any, by: Any, n_samples: int) -> pd.Series:
    if isinstance(by, str | int):
        features = validation.convert_features(X)
        matrix = features if hasattr(features, "ndim") else np.asarray(features)
        return get_column(matrix, by, "by").reset_index(drop=True)
    if np.shape(by) != (n_samples,):
        raise ValueError(
            f"by must be a column of X or have shape ({n_samples},); got {np.shape(by)}"
        )
    is_pandas = isinstance(by, pd.Series | pd.Index | pd.Categorical)
    return pd.Series(by if is_pandas else np.asarray(by)).reset_index(drop=True)


def _split_rows(labels: pd.Series) -> list[tuple[Any, np.ndarray]]:
    """Return the label and the row indices of each subgroup, with missing labels last."""
    is_continuous = labels.dtype.kind in "mM" or (labels.dtype.kind == "f" and (labels % 1).any())
    is_binned = is_continuous and labels.nunique() > MAX_DISTINCT_VALUES
    keys = (labels.rank(method="min") - 1) * N_BINS // labels.count() if is_binned else labels
    subgroups = []
    for key, values in labels.groupby(keys, sort=True, observed=True):
        label = _format_range(values) if is_binned else "'all'" if key == "all" else key
        subgroups.append((label, values.index.to_numpy()))
    if labels.hasnans:
        subgroups.append(("(missing)", np.flatnonzero(labels.isna())))
    return subgroups


def _format_range(values: pd.Series) -> str:
    ends = pd.Series([values.min(), values.max()])
    return " to ".join(ends.map("{:.6g}".format) if ends.dtype.kind == "f" else ends.astype(str))


def _add_coverage_tests(table: pd.DataFrame, sample_sizes: Float64Array, level: float) -> None:
    """Add Clopper–Pearson limits, and one-sided binomial tests with Holm's correction.

    Both use the beta distribution, which also accepts the non-integer effective `sample_sizes`.
    """
    n_covered = table["coverage"].to_numpy() * sample_sizes
    n_missed = sample_sizes - n_covered
    lower = np.where(
        n_covered > 0, stats.beta.ppf(SIGNIFICANCE_LEVEL, n_covered, n_missed + 1), 0.0
    )
    upper = np.where(n_missed > 0, stats.beta.isf(SIGNIFICANCE_LEVEL, n_covered + 1, n_missed), 1.0)
    table.insert(2, "coverage_lower", lower)
    table.insert(3, "coverage_upper", upper)
    p_values = np.where(n_missed > 0, stats.beta.sf(level, n_covered + 1, n_missed), 1.0)
    order = 1 + p_values[1:].argsort()
    p_values[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    table["undercovers"] = p_values < SIGNIFICANCE_LEVEL


def _describe_coverage(table: pd.DataFrame, level: float) -> str:
    overall, subgroups = table.iloc[0], table.iloc[1:]
    conclusion = "falls short of" if overall["undercovers"] else "does not fall short of"
    text = (
        f"Coverage is {overall['coverage']:.1%} on {format_count(overall['n_samples'], 'row')} "
        f"(95% limits: {overall['coverage_lower']:.1%} to {overall['coverage_upper']:.1%}). "
        f"It {conclusion} {100 * level:g}% beyond chance."
    )
    if subgroups.empty:
        return text
    failing = subgroups.loc[subgroups["undercovers"], "coverage"].sort_values()
    if failing.empty:
        return f"{text} No subgroup falls short beyond chance."
    listed = [f"{quote_label(label)} ({coverage:.1%})" for label, coverage in failing.items()]
    if len(listed) > MAX_LISTED_SUBGROUPS:
        listed[MAX_LISTED_SUBGROUPS:] = [f"and {len(listed) - MAX_LISTED_SUBGROUPS:,} more"]
    return (
        f"{text} Coverage falls short beyond chance in {len(failing):,} of "
        f"{format_count(len(subgroups), 'subgroup')}: {', '.join(listed)}."
    )
