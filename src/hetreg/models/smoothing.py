"""What the quantile estimators with cross-validated smoothing parameters share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.engine.quantile.preprocessing import merge_levels
from hetreg.models.base import Regressor
from hetreg.stats.quantiles import compute_check_loss, get_composite_taus
from hetreg.utils.typing import Float64Array, Int64Array

MAX_ABS_VALIDATION_ERROR = 1e6  # standardized; an outlier would otherwise absorb the differences
MIN_ELIMINATION_ROWS = 30
ELIMINATION_Z_SCORE = 2.5


class SmoothingRegressor(Regressor):
    """Base class of estimators that have either a `tau` or an `n_quantiles` parameter."""

    selection_: dict[str, np.ndarray]
    residual_distribution_: ResidualDistribution | None

    @property
    def target_taus(self) -> Float64Array:
        if self._is_composite:
            return get_composite_taus(int(vars(self)["n_quantiles"]))
        return np.array([vars(self)["tau"]], dtype=np.float64)

    @property
    def candidates_(self) -> pd.DataFrame:
        """One row per combination of smoothing parameters. Empty if there was only one."""
        self._check_is_fitted()
        return pd.DataFrame(self.selection_)

    @property
    def _is_composite(self) -> bool:
        return "n_quantiles" in vars(self)

    def _select_candidate(self, grid: dict[str, Sequence[Any]], losses: Float64Array) -> list[Any]:
        """Record `losses`, with one axis per key of `grid` and NaN to skip. Return the best."""
        # The first of tied candidates is the smoothest, whatever the rounding errors.
        best = int(np.argmax(losses.ravel() <= np.nanmin(losses) + 1e-9))
        columns = [values.ravel() for values in np.meshgrid(*grid.values(), indexing="ij")]
        self.selection_ = dict(zip(grid, columns, strict=True))
        self.selection_ |= {"cv": losses.ravel(), "selected": np.arange(losses.size) == best}
        return [values[best].item() for values in columns]

    def _compute_error_quantiles(self, taus: Float64Array) -> Float64Array:
        if not self._is_composite:
            raise ValueError(
                f"{type(self).__name__} fits a single quantile, so it has no interval and no other "
                "quantiles. Use its composite (CQR) form, or Conformal with conformity='quantile'"
            )
        if self.residual_distribution_ is None:
            raise ValueError("No interval exists with so few rows. Add rows or drop columns")
        return self.residual_distribution_.ppf(taus)


def list_candidates(value: Any, default: Sequence[Any]) -> list[Any]:
    """Return the candidates of a parameter that is None, one value or a list."""
    if value is None:
        return list(default)
    return value if isinstance(value, list) else [value]


def get_search_taus(taus: Float64Array) -> Float64Array:
    """Return the at most 3 levels that represent `taus` in a search."""
    return merge_levels(taus, np.ones(len(taus)))[0]


def compute_row_losses(
    y: Float64Array, quantiles: Float64Array, taus: Float64Array
) -> Float64Array:
    """Return each row's mean check loss, for `quantiles` of shape (..., n_samples, n_taus)."""
    errors = y.clip(-MAX_ABS_VALIDATION_ERROR, MAX_ABS_VALIDATION_ERROR)[:, None] - quantiles
    return compute_check_loss(errors, taus) @ np.full(len(taus), 1 / len(taus))


def cross_validate_grid(
    shape: tuple[int, int],
    fold_weights: Sequence[Float64Array],
    compute_losses: Callable[[int, Int64Array], Float64Array],
) -> Float64Array:
    """Return the mean validation losses of a grid, with NaN in the grid rows that were eliminated.

    `compute_losses(fold, active)` returns the losses of the grid rows `active`, with the shape
    (len(active), shape[1], n_fold_rows). A grid row that is clearly worse skips the later folds.
    """
    active, row_losses, weights = np.arange(shape[0]), np.empty((*shape, 0)), np.empty(0)
    for fold, new_weights in enumerate(fold_weights):
        if len(weights) >= MIN_ELIMINATION_ROWS:
            best = row_losses[np.arange(len(active)), (row_losses @ weights).argmin(axis=1)]
            is_competitive = _find_competitive_candidates(best, weights)
            active, row_losses = active[is_competitive], row_losses[is_competitive]
        row_losses = np.concatenate([row_losses, compute_losses(fold, active)], axis=2)
        weights = np.append(weights, new_weights)
    losses = np.full(shape, np.nan)
    losses[active] = row_losses @ weights / weights.sum()
    return losses


def _find_competitive_candidates(losses: Float64Array, sample_weight: Float64Array) -> np.ndarray:
    """Return a mask of the candidates that a paired test does not reject in favor of the best.

    `losses` has the shape (n_candidates, n_samples).
    """
    weights = sample_weight / sample_weight.sum()
    differences = losses - losses[(losses @ weights).argmin()]
    means = differences @ weights
    standard_errors = np.sqrt((differences - means[:, None]) ** 2 @ weights**2)
    return means <= ELIMINATION_Z_SCORE * standard_errors + 1e-9
