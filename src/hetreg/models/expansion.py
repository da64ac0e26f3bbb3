"""Ridge-penalized quantile regression on a basis expansion, tuned by cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from hetreg.calibration.residuals import ResidualDistribution
from hetreg.engine.quantile.admm import minimize_ridge_path
from hetreg.engine.quantile.preprocessing import QuantileProblem
from hetreg.models.linear.quantile import N_SELECTION_FOLDS, solve_problem, standardize_target
from hetreg.models.networks.preprocessing import deduplicate_and_shuffle, fit_redundancy_basis
from hetreg.models.smoothing import (
    SmoothingRegressor,
    compute_row_losses,
    cross_validate_grid,
    get_search_taus,
    list_candidates,
)
from hetreg.models.validation import TrainingData
from hetreg.stats.basis import OrthonormalBasis
from hetreg.utils.typing import Float64Array, Int64Array

N_PENALTIES = 16
MAX_SEARCH_ROWS = 10_000
MAX_TERMS = 2000
MAX_DESIGN_CELLS = 100_000_000
PREDICTION_BLOCK_ROWS = 4096


class FeatureMap(Protocol):
    def transform(self, X: Float64Array) -> Float64Array: ...


FeatureBuilder = Callable[[Any], FeatureMap]


class Fold(NamedTuple):
    training: TrainingData
    validation: TrainingData
    build_features: FeatureBuilder

    def predict_path(
        self, setting: Any, taus: Float64Array, penalties: Sequence[float]
    ) -> Float64Array:
        """Return the validation quantiles, of shape (n_penalties, n_samples, n_taus)."""
        features, training = self.build_features(setting), self.training
        intercepts, slopes = minimize_ridge_path(
            features.transform(training.X),
            training.y,
            training.sample_weight,
            taus,
            2 * np.array(penalties),
        )
        return (slopes @ features.transform(self.validation.X).T)[:, :, None] + intercepts[:, None]


class ExpansionRegressor(SmoothingRegressor):
    """Base class that minimizes the mean check loss + penalty · |β|² on standardized features φ(x).

    A subclass names the parameter that controls φ, lists its candidates, and builds φ from rows.
    """

    _setting_name: ClassVar[str]
    _penalty_range: ClassVar[tuple[float, float]]
    """The largest and smallest default `penalty`, times the number of rows."""

    def _list_settings(self, rows: TrainingData, params: SimpleNamespace) -> list[Any]:
        raise NotImplementedError

    def _prepare_features(self, rows: TrainingData, params: SimpleNamespace) -> FeatureBuilder:
        """Return the function from a setting to φ. Each fold calls this with its training rows."""
        raise NotImplementedError

    def _fit(self, rows: TrainingData) -> None:
        params = self._validate_parameters()
        rows, n_rows = self._standardize_rows(rows), rows.total_weight
        settings = self._list_settings(rows, params)
        default_penalties = np.geomspace(*self._penalty_range, N_PENALTIES) / n_rows
        penalties = list_candidates(params.penalty, default_penalties.tolist())
        setting, self.penalty_ = settings[0], penalties[0]
        self.selection_, self.residual_distribution_ = {}, None

        needs_search = len(settings) * len(penalties) > 1
        needs_calibration = self._is_composite and params.residuals == "auto"
        if len(rows) > 1 and (needs_search or needs_calibration):
            folds = list(self._split_rows(rows, params))
            if needs_search:
                setting, self.penalty_ = self._search_grid(folds, settings, penalties)
            if needs_calibration:
                self._calibrate_interval(folds, setting, n_rows)
        setattr(self, f"{self._setting_name}_", setting)

        self.features_ = self._fit_final_features(rows, params, setting)
        Z = self.features_.transform(rows.X)
        intercepts, slopes = solve_expansion(Z, rows, self.target_taus, self.penalty_)
        self.intercepts_ = self.location_ + self.scale_ * intercepts
        self.basis_coef_ = self.scale_ * slopes
        if self._is_composite and params.residuals == "training":
            errors = rows.y - Z @ slopes - intercepts.mean()
            self._fit_residual_distribution(errors, n_rows * rows.sample_weight)

    def _fit_final_features(self, rows: TrainingData, params: SimpleNamespace, setting: Any) -> Any:
        return self._prepare_features(rows, params)(setting)

    def _standardize_rows(self, rows: TrainingData) -> TrainingData:
        """Return the distinct rows in random order and standard units. Their weights sum to 1."""
        rows = deduplicate_and_shuffle(rows, np.random.default_rng(0))
        weights = rows.sample_weight / rows.total_weight
        self._record_redundant_columns(fit_redundancy_basis(rows))
        self.basis_ = OrthonormalBasis.fit_diagonal(rows.X, weights)
        y, self.location_, self.scale_ = standardize_target(rows)
        return TrainingData(self.basis_.transform(rows.X), y, weights)

    def _split_rows(self, rows: TrainingData, params: SimpleNamespace) -> Iterator[Fold]:
        # Weights are not renormalized, so the penalty is the same prior in a fold as in the fit.
        indices = np.arange(min(len(rows), MAX_SEARCH_ROWS))
        for fold in range(min(N_SELECTION_FOLDS, len(rows))):
            is_validation = indices % N_SELECTION_FOLDS == fold
            training = rows.select_rows(indices[~is_validation])
            validation = rows.select_rows(indices[is_validation])
            yield Fold(training, validation, self._prepare_features(training, params))

    def _search_grid(
        self, folds: list[Fold], settings: list[Any], penalties: list[float]
    ) -> list[Any]:
        taus = get_search_taus(self.target_taus)

        def compute_losses(index: int, active: Int64Array) -> Float64Array:
            quantiles = [folds[index].predict_path(settings[i], taus, penalties) for i in active]
            return compute_row_losses(folds[index].validation.y, np.array(quantiles), taus)

        weights = [fold.validation.sample_weight for fold in folds]
        losses = cross_validate_grid((len(settings), len(penalties)), weights, compute_losses)
        return self._select_candidate({self._setting_name: settings, "penalty": penalties}, losses)

    def _calibrate_interval(self, folds: list[Fold], setting: Any, n_rows: float) -> None:
        """Estimate the error distribution from out-of-fold predictions with all levels."""
        errors = [
            fold.validation.y
            - fold.predict_path(setting, self.target_taus, [self.penalty_])[0].mean(axis=1)
            for fold in folds
        ]
        weights = np.concatenate([fold.validation.sample_weight for fold in folds])
        self._fit_residual_distribution(np.concatenate(errors), n_rows * weights)

    def _fit_residual_distribution(self, errors: Float64Array, weights: Float64Array) -> None:
        # Rounding restores the integer weights that count rows.
        weights = weights.round(9).clip(1e-9)
        self.residual_distribution_ = ResidualDistribution.fit(self.scale_ * errors, weights)

    def _predict(self, X: Float64Array) -> Float64Array:
        blocks = np.split(X, range(PREDICTION_BLOCK_ROWS, len(X), PREDICTION_BLOCK_ROWS))
        return self.intercepts_.mean() + np.concatenate(
            [self.features_.transform(self.basis_.transform(X)) @ self.basis_coef_ for X in blocks]
        )

    def _quantiles(self, X: Float64Array, taus: Float64Array) -> Float64Array:
        return self._compute_error_quantiles(taus) + self._predict(X)[:, None]


def solve_expansion(
    Z: Float64Array, rows: TrainingData, taus: Float64Array, penalty: float, **options: float
) -> tuple[Float64Array, Float64Array]:
    """Return the intercepts and slopes of the exact fit to the features Z."""
    center = rows.sample_weight @ Z / rows.total_weight
    Z = Z - center
    # The solver infers each row's leverage from its norm, so the mean column variance must be 1.
    scale = np.sqrt(np.einsum("ij,ij->", Z, Z) / max(Z.size, 1)) or 1.0
    Z /= scale
    level_weights = np.full(len(taus), 1 / len(taus))
    ridge = 2 * penalty / scale**2
    problem = QuantileProblem(Z, rows.y, rows.sample_weight, taus, level_weights, ridge)
    intercepts, slopes, _ = solve_problem(problem, **options)
    return intercepts - center @ slopes / scale, slopes / scale


def check_design_size(n_rows: int, n_terms: int, remedy: str) -> None:
    """Raise ValueError if the basis would be too large to solve or to hold in memory."""
    limit = min(MAX_TERMS, MAX_DESIGN_CELLS // n_rows)
    if n_terms > limit:
        raise ValueError(
            f"The model needs {n_terms:,} basis functions, and the limit for {n_rows:,} rows is "
            f"{limit:,}. {remedy}"
        )
