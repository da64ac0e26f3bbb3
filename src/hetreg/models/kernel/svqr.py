"""Support vector quantile regression, at one level or at several."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack

from hetreg.models.expansion import ExpansionRegressor, FeatureBuilder, check_design_size
from hetreg.models.smoothing import list_candidates
from hetreg.models.validation import TrainingData
from hetreg.utils.typing import Float64Array

BANDWIDTHS = (16.0, 4.0, 2.0, 1.0, 0.5, 0.25, 0.125, 0.0625)
RANK_TOLERANCE = 1e-10  # the largest error in an entry of the factorized kernel matrix
MAX_EXPONENT = 50.0  # smaller kernel values would be subnormal in products, which is slow


def evaluate_kernel(X: Float64Array, centers: Float64Array, bandwidth: float) -> Float64Array:
    """Return exp(−|x − center|² / (2 p bandwidth²)), of shape (n_samples, n_centers)."""
    exponents = X @ centers.T
    exponents -= np.einsum("ij,ij->i", X, X)[:, None] / 2
    exponents -= np.einsum("ij,ij->i", centers, centers) / 2
    exponents /= max(X.shape[1], 1) * bandwidth**2
    return np.exp(exponents.clip(-MAX_EXPONENT, 0, out=exponents), out=exponents)


@dataclass(frozen=True)
class KernelFeatures:
    """An orthonormal basis of the kernels at `centers`, so that ‖f‖ is the norm of the slopes."""

    centers: Float64Array
    bandwidth: float
    whitening_matrix: Float64Array

    @classmethod
    def fit(cls, X: Float64Array, bandwidth: float) -> Self:
        """Select the centers among the rows of X by a pivoted Cholesky factorization."""
        factor, pivots, rank, _ = lapack.dpstrf(evaluate_kernel(X, X, bandwidth), RANK_TOLERANCE)
        whitening_matrix = lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]
        return cls(X[pivots[:rank] - 1], bandwidth, whitening_matrix)

    def transform(self, X: Float64Array) -> Float64Array:
        return evaluate_kernel(X, self.centers, self.bandwidth) @ self.whitening_matrix


class KernelRegressor(ExpansionRegressor):
    """Base class that minimizes the mean check loss + penalty · ‖f‖², in standardized units."""

    _setting_name = "bandwidth"
    _penalty_range = (10**1.5, 1e-6)

    def _list_settings(self, rows: TrainingData, params: SimpleNamespace) -> list[Any]:
        remedy = f"Lower max_rank={params.max_rank}"
        check_design_size(len(rows), min(params.max_rank, len(rows)), remedy)
        return list_candidates(params.bandwidth, BANDWIDTHS)

    def _prepare_features(self, rows: TrainingData, params: SimpleNamespace) -> FeatureBuilder:
        # The rows are in random order, so the first are a uniform sample.
        return lambda bandwidth: KernelFeatures.fit(rows.X[: params.max_rank], bandwidth)


class SVQR(KernelRegressor):
    """Support vector quantile regression (Takeuchi et al. 2006).

    The conditional quantile at `tau` is b + f(x), with f in the space of a Gaussian kernel. There
    is no prediction interval.

    Parameters
    ----------
    tau : float, default=0.5
        The quantile level, in (0, 1).
    bandwidth : float or list of float, default=None
        The h of the kernel exp(−|x − x′|² / (2 p h²)) on p standardized columns, or candidates.
        None selects from 16, 4, 2, 1, …, 1/16.
    penalty : float or list of float, default=None
        The weight of ‖f‖² in standardized units, or candidates. None selects from 16 values.
    max_rank : int, default=300
        The fit is exact for up to this many distinct rows. With more, f is a combination of the
        kernels at `max_rank` of them.

    Attributes
    ----------
    bandwidth_ : float
        The bandwidth that was used.
    penalty_ : float
        The penalty that was used.
    candidates_ : DataFrame
        The cross-validated loss of each candidate. Empty if there was only one.
    n_features_in_ : int
        The number of features seen during fit.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import SVQR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (300, 2))
    >>> y = X[:, 0] * X[:, 1] + 0.12 * rng.normal(size=300)
    >>> SVQR(tau=0.95).fit(X, y).predict([[1.0, 1.0]]).round(1)
    array([1.2])
    """

    def __init__(
        self,
        tau: float = 0.5,
        bandwidth: float | list[float] | None = None,
        penalty: float | list[float] | None = None,
        max_rank: int = 300,
    ) -> None:
        self.tau = tau
        self.bandwidth = bandwidth
        self.penalty = penalty
        self.max_rank = max_rank


class CSVQR(KernelRegressor):
    """Composite support vector quantile regression (Shim et al. 2014).

    All K quantiles share f, in the space of a Gaussian kernel, and each has its own intercept.
    Intervals follow the out-of-fold errors and have the same width at every x.

    Parameters
    ----------
    n_quantiles : int, default=19
        The number K of quantile levels τₖ = k / (K + 1).
    bandwidth : float or list of float, default=None
        The h of the kernel exp(−|x − x′|² / (2 p h²)) on p standardized columns, or candidates.
        None selects from 16, 4, 2, 1, …, 1/16.
    penalty : float or list of float, default=None
        The weight of ‖f‖² in standardized units, or candidates. None selects from 16 values.
    max_rank : int, default=300
        The fit is exact for up to this many distinct rows. With more, f is a combination of the
        kernels at `max_rank` of them.
    residuals : {"auto", "training"}, default="auto"
        The source of the interval. "training" uses the training residuals, which is faster than
        cross-validation but gives too narrow an interval.

    Attributes
    ----------
    bandwidth_ : float
        The bandwidth that was used.
    penalty_ : float
        The penalty that was used.
    candidates_ : DataFrame
        The cross-validated loss of each candidate. Empty if there was only one.
    n_features_in_ : int
        The number of features seen during fit.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import CSVQR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (300, 2))
    >>> y = X[:, 0] * X[:, 1] + 0.12 * rng.normal(size=300)
    >>> CSVQR().fit(X, y).predict_interval([[1.0, 1.0]]).round(1)
    array([[0.8, 1.2]])
    """

    def __init__(
        self,
        n_quantiles: int = 19,
        bandwidth: float | list[float] | None = None,
        penalty: float | list[float] | None = None,
        max_rank: int = 300,
        residuals: str = "auto",
    ) -> None:
        self.n_quantiles = n_quantiles
        self.bandwidth = bandwidth
        self.penalty = penalty
        self.max_rank = max_rank
        self.residuals = residuals
