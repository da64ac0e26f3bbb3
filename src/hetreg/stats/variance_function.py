"""Estimate the noise scale h(x) of weighted least squares from residuals."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from hetreg.stats.basis import OrthonormalBasis
from hetreg.utils.typing import Float64Array


@dataclass(frozen=True)
class VarianceFunction:
    """log h(x) = γ′x, with log xⱼ in place of xⱼ where `feature_minimums` is positive.

    `bounds` clips log h, so that h neither falls below its training minimum nor overflows.
    `coefficient_variance` times the leverage of a row is the variance of its estimated log h.
    """

    feature_minimums: Float64Array
    basis: OrthonormalBasis
    slopes: Float64Array
    bounds: tuple[float, float]
    coefficient_variance: float

    @classmethod
    def fit(
        cls,
        X: Float64Array,
        absolute_residuals: Float64Array,
        sample_weight: Float64Array,
        form: str,
    ) -> Self:
        """Fit a gamma regression of `absolute_residuals`, shrunk toward constant variance."""
        feature_minimums = X.min(axis=0) if form == "power" else np.zeros(X.shape[1])
        terms = _build_terms(X, feature_minimums)
        basis = OrthonormalBasis.fit(terms, sample_weight / sample_weight.sum())
        Z = basis.transform(terms)
        slopes = fit_gamma_regression(Z, sample_weight * absolute_residuals)

        # James–Stein: under homoscedasticity, the expected squared norm is rank · dispersion / n.
        ratios = absolute_residuals * np.exp(-Z @ slopes)
        ratios /= np.average(ratios, weights=sample_weight)
        total_weight = sample_weight.sum()
        dispersion = sample_weight @ (ratios - 1) ** 2 / total_weight
        slope_variance = dispersion / max(total_weight - basis.rank - 1, 1)
        squared_norm, null_norm = slopes @ slopes, basis.rank * slope_variance
        shrinkage = 1 - null_norm / squared_norm if squared_norm > null_norm else 0.0
        log_h = shrinkage * (Z @ slopes)
        bounds = float(log_h.min()), float(log_h.max() + np.ptp(log_h))
        return cls(
            feature_minimums, basis, shrinkage * slopes, bounds, float(shrinkage * slope_variance)
        )

    @property
    def coefficients(self) -> Float64Array:
        """γ, in the units of the columns."""
        return self.basis.whitening_matrix @ self.slopes

    def predict_noise_scale(self, X: Float64Array) -> Float64Array:
        log_h = self.basis.project_rows(_build_terms(X, self.feature_minimums), self.coefficients)
        return np.exp(log_h.clip(*self.bounds))

    def predict_log_variance(self, X: Float64Array) -> Float64Array:
        """Return the sampling variance of log h at each row."""
        Z = self.basis.transform(_build_terms(X, self.feature_minimums))
        return self.coefficient_variance * np.einsum("ij,ij->i", Z, Z)


def _build_terms(X: Float64Array, feature_minimums: Float64Array) -> Float64Array:
    is_log_term = feature_minimums > 0
    if not is_log_term.any():
        return X
    terms = X.copy()
    terms[:, is_log_term] = np.log(np.maximum(X[:, is_log_term], feature_minimums[is_log_term]))
    return terms


def fit_gamma_regression(Z: Float64Array, absolute_residuals: Float64Array) -> Float64Array:
    """Return γ minimizing log Σ |r| · exp(−z′γ), the profile deviance for centered Z."""
    log_residuals = np.log(absolute_residuals / absolute_residuals.sum())

    def compute_deviance(slopes: Float64Array) -> tuple[float, Float64Array]:
        exponents = log_residuals - Z @ slopes
        max_exponent = exponents.max()
        weights = np.exp(exponents - max_exponent)
        return max_exponent + np.log(weights.sum()), -(weights @ Z) / weights.sum()

    initial_slopes = np.zeros(Z.shape[1])
    if len(initial_slopes) == 0:
        return initial_slopes
    return minimize(compute_deviance, initial_slopes, jac=True, method="L-BFGS-B", tol=1e-12).x
