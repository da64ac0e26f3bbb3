"""A scikit-learn Pipeline that forwards the intervals of its final step."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from hetreg.models import validation
from hetreg.models.summary import ModelSummary
from hetreg.utils.typing import Float64Array
from hetreg.wrappers.routing import find_fit_keyword, is_routing_enabled


class IntervalPipeline(Pipeline):
    """A Pipeline that forwards `predict_interval` and `predict_quantiles` to its final step.

    To calibrate a pipeline, wrap it in `Conformal` rather than making `Conformal` its final step,
    so that the transformers are not fitted to the calibration rows.

    Parameters
    ----------
    steps : list of (str, estimator)
        The named transformers, followed by the final regressor.
    transform_input : list of str, default=None
        The metadata to transform before it reaches a step, as in `sklearn.pipeline.Pipeline`.
    memory : str or joblib.Memory, default=None
        The cache for fitted transformers.
    verbose : bool, default=False
        Whether to print the fit time of each step.

    Attributes
    ----------
    named_steps : Bunch
        The steps by name.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if X is a data frame.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.preprocessing import PolynomialFeatures
    >>> from hetreg import OLS, IntervalPipeline
    >>> X = np.linspace(0, 4, 200)[:, None]
    >>> y = X[:, 0] ** 2 + np.random.default_rng(0).normal(size=200)
    >>> steps = [("square", PolynomialFeatures(include_bias=False)), ("ols", OLS())]
    >>> IntervalPipeline(steps).fit(X, y).predict_interval([[3]], level=0.95).round()
    array([[ 7., 11.]])
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit the transformers and the final step.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input of the first step.
        y : array-like of shape (n_samples,), default=None
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            Passed to every step that accepts it. Rows of weight 0 are removed before the first.
        **params : dict
            `noise_scale` and `groups` for the final step, and `step__parameter` arguments. With
            metadata routing enabled, each step receives the arguments that it requests.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        row_params: dict[str, Any] = {
            name: params.pop(name) for name in ("noise_scale", "groups") if name in params
        }
        validation.check_index_order(X, y=y, sample_weight=sample_weight, **row_params)
        if sample_weight is not None:
            weights = validation.check_sample_weight(sample_weight, len(np.asarray(y)))
            row_params["sample_weight"] = weights
            if not weights.all():
                X, y = _safe_indexing(X, weights > 0), _safe_indexing(y, weights > 0)
                row_params = {
                    name: np.asarray(values)[weights > 0] for name, values in row_params.items()
                }
        if not is_routing_enabled():
            row_params = self._prefix_step_names(row_params)
        return super().fit(X, y, **row_params, **params)

    def _prefix_step_names(self, row_params: dict[str, Any]) -> dict[str, Any]:
        """Address `row_params` to the final step, and `sample_weight` to transformers too."""
        *transformers, (final_name, final_step) = self.steps
        prefixed = {
            f"{final_name}__{find_fit_keyword(final_step, name) or name}": values
            for name, values in row_params.items()
        }
        if "sample_weight" in row_params:
            for name, step in transformers:
                if has_fit_parameter(step, "sample_weight"):
                    prefixed[f"{name}__sample_weight"] = row_params["sample_weight"]
        return prefixed

    def predict_interval(self, X: ArrayLike, level: float = 0.9, **params: Any) -> Float64Array:
        """Transform X and return the prediction intervals of the final step.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input of the first step.
        level : float, default=0.9
            The nominal coverage, in (0, 1).
        **params : dict
            Further arguments for the final step, such as `noise_scale`.

        Returns
        -------
        intervals : ndarray of shape (n_samples, 2)
            The lower and upper bounds.
        """
        return self[-1].predict_interval(self._transform_features(X), level, **params)

    def predict_quantiles(self, X: ArrayLike, taus: ArrayLike, **params: Any) -> Float64Array:
        """Transform X and return the quantiles of the final step.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input of the first step.
        taus : array-like of shape (n_taus,)
            The quantile levels, in (0, 1).
        **params : dict
            Further arguments for the final step, such as `noise_scale`.

        Returns
        -------
        quantiles : ndarray of shape (n_samples, n_taus)
            The quantiles, non-decreasing in tau.
        """
        return self[-1].predict_quantiles(self._transform_features(X), taus, **params)

    def summary(self) -> ModelSummary:
        """Describe the final step, whose columns are the output of the transformers.

        Returns
        -------
        summary : ModelSummary
            The result of the final step's `summary`, with the steps listed first.
        """
        summary = self[-1].summary()
        steps = {name: " ".join(repr(step).split()) for name, step in self.steps}
        return ModelSummary(summary.title, {"Pipeline": steps} | summary.sections)

    @property
    def target_taus(self) -> Float64Array:
        """The `target_taus` of the final step. Undefined if it estimates the mean."""
        return self[-1].target_taus

    def _transform_features(self, X: ArrayLike) -> ArrayLike:
        return self[:-1].transform(X) if len(self) > 1 else X
