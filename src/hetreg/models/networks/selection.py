"""Effective degrees of freedom, and the criteria that select `hidden` and `penalty`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, qr

from hetreg.engine.network.lbfgs import StoppingCriterion
from hetreg.engine.network.losses import Loss
from hetreg.engine.network.solver import minimize_from_starts
from hetreg.models.networks.architecture import NetworkSpec
from hetreg.models.networks.training import StandardizedData, TrainingResult, build_training_problem
from hetreg.utils.typing import Float64Array, Int64Array

EBIC_GAMMA = 0.5
HESSIAN_ROWS, HESSIAN_ROWS_PER_WEIGHT = 2000, 4
MIN_RELATIVE_RIDGE = 1e-9


class RegularizedHessian(NamedTuple):
    """The inverse of A + ridge·I, where A is the weighted mean of gg′ over the row gradients g.

    With fewer rows than weights, the matrices are expressed in `basis`, whose orthonormal columns
    span the row gradients. A and C are zero outside that span.
    """

    inverse: Float64Array
    ridge: float
    basis: Float64Array | None = None

    @property
    def df(self) -> float:
        """tr H, for H = A(A + ridge·I)⁻¹."""
        return float(len(self.inverse) - self.ridge * self.inverse.trace())

    @property
    def residual_df_reduction(self) -> float:
        """tr(2H − H²), the degrees of freedom that the residual sum of squares loses."""
        return float(len(self.inverse) - self.ridge**2 * np.vdot(self.inverse, self.inverse))

    def compute_variance(self, gradients: Float64Array) -> Float64Array:
        """Return g′Cg for each row g of `gradients`, with C = (A + ridge·I)⁻¹A(A + ridge·I)⁻¹."""
        return self._compute_quadratic_forms(gradients)[1].clip(min=0)

    def compute_loo_variance(self, gradients: Float64Array, weights: Float64Array) -> Float64Array:
        """Return `compute_variance` for training rows, as if each were removed from A.

        `weights` holds the weight of each row in A. The update is the Sherman–Morrison formula.
        """
        norms, variances = self._compute_quadratic_forms(gradients)
        remainders = np.maximum(1 - weights * norms, MIN_RELATIVE_RIDGE)
        return (variances - weights * norms**2).clip(min=0) / remainders**2

    def _compute_quadratic_forms(self, gradients: Float64Array) -> tuple[Float64Array, ...]:
        """Return g′(A + ridge·I)⁻¹g and g′Cg for each row g."""
        gradients = gradients if self.basis is None else gradients @ self.basis
        solved = gradients @ self.inverse
        norms = np.einsum("ij,ij->i", solved, gradients)
        return norms, norms - self.ridge * np.einsum("ij,ij->i", solved, solved)


def compute_hessian(
    spec: NetworkSpec, data: StandardizedData, result: TrainingResult
) -> RegularizedHessian:
    """Return the Gauss–Newton Hessian at the trained weights."""
    gradients, ridge = _compute_row_gradients(spec, data, result)
    basis = None
    if len(gradients) < gradients.shape[1]:
        basis, coordinates = qr(gradients.T, overwrite_a=True, mode="economic", check_finite=False)
        gradients = coordinates.T
    inverse_factor = _invert_cholesky_factor(gradients, ridge)
    triangle = lapack.dlauum(inverse_factor, overwrite_c=True)[0]
    inverse = triangle + triangle.T
    np.fill_diagonal(inverse, triangle.diagonal())
    return RegularizedHessian(inverse, ridge, basis)


def compute_df(spec: NetworkSpec, data: StandardizedData, result: TrainingResult) -> float:
    """Return the `df` of `compute_hessian`, from the smaller of the Gram matrices G′G and GG′."""
    gradients, ridge = _compute_row_gradients(spec, data, result)
    is_wide = len(gradients) < gradients.shape[1]
    inverse_factor = _invert_cholesky_factor(gradients.T if is_wide else gradients, ridge).T
    return float(len(inverse_factor) - ridge * np.vdot(inverse_factor, inverse_factor))


def _invert_cholesky_factor(columns: Float64Array, ridge: float) -> Float64Array:
    """Return R⁻¹ for the upper triangular R with R′R = columns′ · columns + ridge·I."""
    gram = columns.T @ columns
    gram.flat[:: len(gram) + 1] += ridge
    return lapack.dtrtri(lapack.dpotrf(gram.T, overwrite_a=True)[0], overwrite_c=True)[0]


def _compute_row_gradients(
    spec: NetworkSpec, data: StandardizedData, result: TrainingResult
) -> tuple[Float64Array, float]:
    """Return G with G′G = A, from a subsample of large data, and the ridge of the penalty."""
    layout, head = spec.layout, spec.head
    n_rows = max(HESSIAN_ROWS, HESSIAN_ROWS_PER_WEIGHT * layout.size)
    X, weights = data.X[:n_rows], data.loss_weights[:n_rows]
    deltas = head.compute_location_gradient(
        layout.predict_outputs(result.weights, X), layout.split_weights(result.weights)[1]
    )
    gradients = layout.compute_jacobian(
        result.weights, X, deltas * np.sqrt(weights / weights.sum())[:, None]
    )
    if not spec.active_mask.all():
        gradients = gradients[:, spec.active_mask]
    ridge = result.penalty / head.compute_curvature(result.residual_scale)
    max_diagonal = np.einsum("ij,ij->j", gradients, gradients).max()
    return gradients, max(ridge, MIN_RELATIVE_RIDGE * max_diagonal)


def compute_mean_loss(spec: NetworkSpec, data: StandardizedData, weights: Float64Array) -> float:
    """Return the mean loss of `weights` on `data`, without smoothing or penalty."""
    problem = build_training_problem(spec.remove_constraints(), data, 0.0, len(data.y))
    loss = Loss(spec.head.loss_type, spec.head.levels, 1e-6, data.is_censored)
    return minimize_from_starts(
        problem, loss, StoppingCriterion(0, 0.0), [weights.astype(np.float32)]
    )[0].value


def compute_extended_bic(
    spec: NetworkSpec, data: StandardizedData, loss: float, df: float
) -> float:
    """Return log(loss) + df·log(N)/(2N) + γ·df·log(p)/N, using the root of a squared loss."""
    n_rows = data.sample_weight.sum()
    log_loss = np.log(max(loss, 1e-30)) * (1 if spec.head.taus else 0.5)
    return float(
        log_loss + df * (np.log(n_rows) / 2 + EBIC_GAMMA * np.log(data.X.shape[1])) / n_rows
    )


def compute_cv_loss(
    spec: NetworkSpec,
    data: StandardizedData,
    folds: Int64Array,
    train_fold: Callable[[StandardizedData], TrainingResult],
) -> float:
    """Return the mean validation loss over `folds`."""
    losses, sizes = [], []
    for fold in np.unique(folds):
        held_out = data.resample_rows(data.sample_weight * (folds == fold))
        result = train_fold(data.resample_rows(data.sample_weight * (folds != fold)))
        losses.append(compute_mean_loss(spec, held_out, result.weights))
        sizes.append(held_out.loss_weights.sum())
    return float(np.average(losses, weights=sizes))
