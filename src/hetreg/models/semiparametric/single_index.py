"""Single-index composite quantile regression."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple, Self

import numpy as np

from hetreg.models.expansion import MAX_SEARCH_ROWS, FeatureBuilder, solve_expansion
from hetreg.models.semiparametric.splines import LINEAR_SCALE, SplineBasis, SplineRegressor
from hetreg.models.smoothing import compute_row_losses, get_search_taus
from hetreg.models.validation import TrainingData
from hetreg.stats.basis import OrthonormalBasis
from hetreg.stats.quantiles import compute_weighted_quantiles
from hetreg.utils.typing import Float64Array

PILOT_KNOTS = 8
PILOT_PENALTY = 1e-3  # times 1 / n_rows
N_HESSIAN_STARTS = 2
MAX_STEPS = 20
MAX_HALVINGS = 2
MIN_IMPROVEMENT = 0.1  # the relative decrease of the loss, times n_rows, that justifies a step
STEP_TOLERANCE = 1e-3  # the relative duality gap of the fits between steps


@dataclass(frozen=True)
class IndexFeatures:
    """The index x′`direction`, which has variance 1, and its curvature terms."""

    direction: Float64Array
    spline: SplineBasis

    @classmethod
    def fit(cls, rows: TrainingData, direction: Float64Array, n_knots: int) -> Self:
        index = rows.X @ direction
        scale = np.sqrt(rows.sample_weight @ index**2 / rows.total_weight) or 1.0
        return cls(direction / scale, SplineBasis.fit(index / scale, rows.sample_weight, n_knots))

    def transform(self, X: Float64Array) -> Float64Array:
        index = X @ self.direction
        return np.column_stack([LINEAR_SCALE * index, self.spline.transform(index)])


class LinkFit(NamedTuple):
    loss: float
    features: IndexFeatures
    coefficients: Float64Array


class IndexProblem(NamedTuple):
    """Minimize the penalized check loss over the link g and the direction θ, alternately."""

    rows: TrainingData
    taus: Float64Array
    n_knots: int
    penalty: float

    def fit_link(self, direction: Float64Array) -> LinkFit:
        rows = self.rows
        features = IndexFeatures.fit(rows, direction, self.n_knots)
        Z = features.transform(rows.X)
        intercepts, slopes = self._fit_coefficients(Z)
        quantiles = (Z @ slopes)[:, None] + intercepts
        loss = compute_row_losses(rows.y, quantiles, self.taus) @ rows.sample_weight
        return LinkFit(float(loss + self.penalty * slopes @ slopes), features, slopes)

    def refine_direction(self, fit: LinkFit, max_steps: int) -> LinkFit:
        """Take Gauss–Newton steps: each is a linear CQR on g′(x′θ) x and the terms of g."""
        X, weights = self.rows.X, self.rows.sample_weight
        # An outlier adds a constant to the loss, which must not affect the stopping rule.
        outlier_loss = weights @ (np.abs(self.rows.y).clip(5, 1e6) - 5) / 2
        for _ in range(max_steps if X.shape[1] > 1 else 0):
            direction, spline = fit.features.direction, fit.features.spline
            derivative = LINEAR_SCALE * fit.coefficients[0]
            derivative = derivative + spline.transform(X @ direction, 1) @ fit.coefficients[1:]
            tangents = np.linalg.qr(direction[:, None], mode="complete")[0][:, 1:]
            Z = np.hstack([derivative[:, None] * (X @ tangents), fit.features.transform(X)])
            step = tangents @ self._fit_coefficients(Z)[1][: tangents.shape[1]]
            for halvings in range(MAX_HALVINGS + 1):
                candidate = self.fit_link(direction + step / 2**halvings)
                if candidate.loss < fit.loss:
                    break
            else:
                break
            improvement, fit = fit.loss - candidate.loss, candidate
            if improvement * len(X) < MIN_IMPROVEMENT * (fit.loss - outlier_loss):
                break
        return fit

    def _fit_coefficients(self, Z: Float64Array) -> tuple[Float64Array, Float64Array]:
        return solve_expansion(Z, self.rows, self.taus, self.penalty, tolerance=STEP_TOLERANCE)


def list_initial_directions(rows: TrainingData) -> Float64Array:
    """Return the least-squares direction, and the principal Hessian directions (Li 1992).

    The first finds a monotone link, and the others a symmetric one.
    """
    weights = rows.sample_weight / rows.total_weight
    basis = OrthonormalBasis.fit(rows.X, weights)
    Z = basis.transform(rows.X)
    y = rows.y.clip(*compute_weighted_quantiles(rows.y, weights, [0.05, 0.95]))
    slopes = weights * y @ Z
    residuals = y - weights @ y - Z @ slopes
    curvatures, directions = np.linalg.eigh((Z.T * (weights * residuals)) @ Z)
    directions = directions.T[np.argsort(-np.abs(curvatures))[:N_HESSIAN_STARTS]]
    return np.vstack([slopes, directions]) @ basis.whitening_matrix.T


class SingleIndexCQR(SplineRegressor):
    """Single-index composite quantile regression (Jiang et al. 2013).

    The model is y = g(x′θ) + ε with ‖θ‖ = 1, and a penalized cubic spline for g. Intervals follow
    the out-of-fold errors and have the same width at every x.

    Parameters
    ----------
    n_quantiles : int, default=19
        The number K of quantile levels τₖ = k / (K + 1).
    n_knots : int or list of int, default=None
        The number of knots of each spline, or candidates. None selects from 2, 4, 8, 16 and 32.
    penalty : float or list of float, default=None
        The roughness penalty in standardized units, or candidates. None selects from 16 values.
    residuals : {"auto", "training"}, default="auto"
        The source of the interval. "training" uses the training residuals, which is faster than
        cross-validation but gives too narrow an interval.

    Attributes
    ----------
    direction_ : ndarray of shape (n_columns,)
        θ, for the encoded columns in their own units. Its largest entry is positive.
    n_knots_ : int
        The number of knots that was used.
    penalty_ : float
        The penalty that was used.
    candidates_ : DataFrame
        The cross-validated loss of each candidate. Empty if there was only one.
    n_features_in_ : int
        The number of features seen during fit.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import SingleIndexCQR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (300, 2))
    >>> y = (0.6 * X[:, 0] + 0.8 * X[:, 1]) ** 2 + 0.12 * rng.normal(size=300)
    >>> SingleIndexCQR().fit(X, y).direction_.round(1)
    array([0.6, 0.8])
    """

    def __init__(
        self,
        n_quantiles: int = 19,
        n_knots: int | list[int] | None = None,
        penalty: float | list[float] | None = None,
        residuals: str = "auto",
    ) -> None:
        self.n_quantiles = n_quantiles
        self.n_knots = n_knots
        self.penalty = penalty
        self.residuals = residuals

    def _fit(self, rows: TrainingData) -> None:
        super()._fit(rows)
        if self.basis_.rank + 2 >= rows.total_weight:  # θ is not identified
            self.residual_distribution_ = None
        direction = self.basis_.whitening_matrix @ self.features_.direction
        direction /= direction[np.abs(direction).argmax()] or 1.0
        self.direction_ = direction / (np.linalg.norm(direction) or 1.0)

    def _count_curves(self, rows: TrainingData, params: SimpleNamespace) -> int:
        return 1

    def _prepare_features(self, rows: TrainingData, params: SimpleNamespace) -> FeatureBuilder:
        direction = self._estimate_direction(rows)
        return lambda n_knots: IndexFeatures.fit(rows, direction, n_knots)

    def _fit_final_features(
        self, rows: TrainingData, params: SimpleNamespace, setting: int
    ) -> IndexFeatures:
        direction = self._estimate_direction(
            rows.select_rows(np.arange(len(rows))[:MAX_SEARCH_ROWS])
        )
        problem = IndexProblem(rows, self.target_taus, setting, self.penalty_)
        return problem.refine_direction(problem.fit_link(direction), MAX_STEPS).features

    def _estimate_direction(self, rows: TrainingData) -> Float64Array:
        """Take one step from each start with a fixed smoother, and continue from the best."""
        if rows.X.shape[1] < 2:
            return np.ones(rows.X.shape[1])
        penalty = PILOT_PENALTY * rows.total_weight / len(rows)
        problem = IndexProblem(rows, get_search_taus(self.target_taus), PILOT_KNOTS, penalty)
        fits = [
            problem.refine_direction(problem.fit_link(direction), 1)
            for direction in list_initial_directions(rows)
        ]
        best = min(fits, key=lambda fit: fit.loss)
        return problem.refine_direction(best, MAX_STEPS).features.direction
