"""The scikit-learn interface to an R file."""

import secrets
import weakref
from collections.abc import Callable
from functools import lru_cache
from types import MethodType
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from hetreg.models.validation import TrainingData
from hetreg.study.columns import COEFFICIENT_COLUMNS
from hetreg.study.r_method.serialization import encode_data_frame
from hetreg.study.r_method.worker import RError, RWorker, get_worker
from hetreg.utils.typing import Float64Array

SEED_COUNT = 2**31 - 1  # set.seed takes a signed 32-bit integer


class ModelHandle:
    """A reference to a fitted model in an R process, which frees it with this object."""

    def __init__(self, worker: RWorker) -> None:
        self.worker = worker
        self.model_id = worker.create_model_id()

    def release_on_delete(self) -> None:
        weakref.finalize(self, self.worker.released_ids.append, self.model_id)

    def __reduce__(self) -> Any:
        raise TypeError(
            "A fitted RMethod cannot be pickled or copied: its model is in an R process"
        )


def _expose_if_defined(function: Callable) -> Any:
    """Hide a method unless the R file defines a function of its name.

    scikit-learn's `available_if` would report a missing R or package as a missing method.
    """

    def bind_method(estimator: "RMethod") -> Callable:
        if function.__name__ not in get_worker(estimator.path).function_parameters:
            raise AttributeError(f"{estimator.path} does not define {function.__name__}")
        return MethodType(function, estimator)

    return property(bind_method, doc=function.__doc__)


class RMethod(RegressorMixin, BaseEstimator):
    """A regressor that is defined by the functions of an R file.

    The file defines `fit_model(x, y, ...)` and `predict_model(model, x)`, where `x` is a data
    frame. The other methods exist only if it defines a function of their name. All estimators of
    one file share one R process, which is started with the `Rscript` on PATH.

    Parameters
    ----------
    path : str
        The R file.
    random_state : int, default=None
        The seed of R's random number generator.
    **arguments : dict
        Passed by name to `fit_model`.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if X is a data frame.
    """

    def __init__(self, path: str, random_state: int | None = None, **arguments: Any) -> None:
        self.path = path
        self.random_state = random_state
        self.arguments = arguments

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"path": self.path, "random_state": self.random_state, **self.arguments}

    def set_params(self, **params: Any) -> Self:
        RMethod.__init__(self, **self.get_params() | params)
        return self

    def check_arguments(self) -> None:
        """Load the R file, and raise if `fit_model` lacks a parameter for one of `arguments`."""
        parameters = get_worker(self.path).function_parameters["fit_model"][2:]
        unknown = [name for name in self.arguments if name not in parameters]
        if unknown and "..." not in parameters:
            raise TypeError(
                f"fit_model in {self.path} has no parameter {unknown[0]!r}. "
                f"After x and y, it has: {', '.join(parameters) or 'none'}"
            )

    @property
    def target_taus(self) -> Float64Array:
        """The result of `get_target_taus`, which receives the `arguments` that it declares."""
        worker = get_worker(self.path)
        if (parameters := worker.function_parameters.get("get_target_taus")) is None:
            raise AttributeError(f"{self.path} does not define get_target_taus")
        arguments = {name: value for name, value in self.arguments.items() if name in parameters}
        return worker.send_request("call", name="get_target_taus", arguments=arguments, seed=0)[0]

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Call `fit_model`. It receives `weights` if it declares them, or else repeated rows."""
        for name in ("_model", "feature_names_in_"):
            self.__dict__.pop(name, None)
        self.check_arguments()
        worker = get_worker(self.path)
        features = _convert_features(X)
        self.n_features_in_ = features.shape[1]
        if isinstance(features, pd.DataFrame):
            self.feature_names_in_ = features.columns.to_numpy(dtype=object)
        data, weights = TrainingData.from_inputs(features, y, sample_weight), None
        if sample_weight is not None:
            if "weights" in worker.function_parameters["fit_model"]:
                weights = data.sample_weight
            else:
                data = data.repeat_rows()
        seed = secrets.randbits(31) if self.random_state is None else self.random_state
        self._seed, model = seed % SEED_COUNT, ModelHandle(worker)
        worker.send_request(
            "fit",
            model_id=model.model_id,
            x=encode_data_frame(data.X),
            y=data.y,
            weights=weights,
            arguments=self.arguments,
            seed=self._seed,
        )
        model.release_on_delete()
        self._model = model
        return self

    def predict(self, X: ArrayLike) -> Float64Array:
        """Return the result of `predict_model(model, x)`, of shape (n_samples,)."""
        return self._predict_columns("predict_model", X, 1)[:, 0]

    @_expose_if_defined
    def predict_quantiles(self, X: ArrayLike, taus: ArrayLike) -> Float64Array:
        """Return the result of `predict_quantiles(model, x, taus)`: a column for each tau."""
        taus = np.asarray(taus, dtype=float).ravel()
        return self._predict_columns("predict_quantiles", X, len(taus), taus=taus)

    @_expose_if_defined
    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Float64Array:
        """Return the result of `predict_interval(model, x, level)`: lower and upper bounds."""
        return self._predict_columns("predict_interval", X, 2, level=level)

    @_expose_if_defined
    def coefficient_table(self, level: float = 0.95) -> pd.DataFrame:
        """Return the result of `coefficient_table(model, level)`, with a row for each estimand."""
        values, shape, terms, columns = self._send_call(
            "coefficient_table", variables={"level": level}, keeps_names=True
        )
        columns = ["estimate"] if len(shape) == 1 else columns
        function = f"coefficient_table in {self.path}"
        if "estimate" not in columns or not set(columns) <= set(COEFFICIENT_COLUMNS):
            raise RError(
                f"{function} returned the columns {columns}; expected estimate, "
                f"and any of {', '.join(COEFFICIENT_COLUMNS[1:])}"
            )
        if len(terms) != shape[0]:
            raise RError(f"{function} returned no row names; expected the estimands' names")
        terms = ["intercept" if term == "(Intercept)" else term for term in terms]
        return _build_table(values, (len(terms), len(columns)), terms, columns)

    def call_function(self, name: str, /, **arguments: Any) -> pd.Series | pd.DataFrame:
        """Return the numbers from the R function `name(model, **arguments)`, with their names."""
        values, shape, rows, columns = self._send_call(name, arguments=arguments, keeps_names=True)
        if len(shape) == 1:
            return pd.Series(values, rows or None)
        return _build_table(values, shape.astype(int), rows, columns)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _check_is_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"The RMethod of {self.path} is not fitted: call fit first")

    def _get_matching_features(self, X: ArrayLike) -> Any:
        """Return X in the format of the training rows."""
        self._check_is_fitted()
        features = _convert_features(X)
        if features.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {features.shape[1]} features, but RMethod is expecting "
                f"{self.n_features_in_} features as input"
            )
        if not hasattr(self, "feature_names_in_"):
            return np.asarray(features, dtype=float)
        if isinstance(features, pd.DataFrame):
            return features  # R selects columns by name
        return pd.DataFrame(features, columns=self.feature_names_in_)

    def _send_call(self, name: str, **fields: Any) -> Any:
        self._check_is_fitted()
        # A seed for each call makes its result independent of the calls before it.
        return self._model.worker.send_request(
            "call", name=name, model_id=self._model.model_id, seed=self._seed + 1, **fields
        )

    def _predict_columns(
        self, name: str, X: ArrayLike, column_count: int, **variables: Any
    ) -> Float64Array:
        features = self._get_matching_features(X)
        variables = {"x": encode_data_frame(features), **variables}
        values, dimensions, *_ = self._send_call(name, variables=variables)
        shape, expected = tuple(map(int, dimensions)), (len(features), column_count)
        is_vector = len(shape) == 1 and 1 in expected  # R drops a dimension of length 1
        if shape != expected and not (is_vector and len(values) == np.prod(expected)):
            raise RError(
                f"{name} in {self.path} returned {' × '.join(map(str, shape))} values; "
                f"expected {' × '.join(map(str, expected))}"
            )
        return values.reshape(expected, order="F")


def _convert_features(X: ArrayLike) -> Any:
    """scikit-learn's `check_array` would cost more than a request to R."""
    features = X if isinstance(X, pd.DataFrame) else np.asarray(X, dtype=float)
    if features.ndim != 2:
        raise ValueError(f"X must have 2 dimensions; got the shape {features.shape}")
    return features


def _build_table(
    values: Float64Array, shape: Any, row_names: list[str], column_names: list[str]
) -> pd.DataFrame:
    index, columns = (  # a view, since the caller may set its name
        _build_index(tuple(names)).view() if names else None for names in (row_names, column_names)
    )
    return pd.DataFrame(values.reshape(shape, order="F"), index, columns, copy=False)


@lru_cache
def _build_index(names: tuple[str, ...]) -> pd.Index:
    # pandas takes several times as long to build and search an index of its str dtype.
    return pd.Index(names, dtype=object)
