"""Distribution-free prediction intervals for any scikit-learn regressor."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from math import ceil
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator

from hetreg.calibration.backtest import check_period_count
from hetreg.calibration.conformal import (
    ConformityScores,
    compute_conformal_quantiles,
    compute_conformal_rank,
    compute_held_out_metrics,
    compute_signed_scores,
    conformal_interval,
)
from hetreg.calibration.folds import assign_folds, assign_time_blocks, get_group_indices
from hetreg.calibration.forecast import ForecastCalibration, select_outer_quantiles
from hetreg.calibration.stratified import StratifiedScores
from hetreg.models.base import check_level, get_central_taus
from hetreg.models.columns import CategoryIndex, ColumnKey, TimeIndex
from hetreg.models.linear.least_squares import OLS
from hetreg.models.summary import describe_held_out_interval
from hetreg.models.validation import take_rows
from hetreg.utils.evaluation_cache import cache_evaluation
from hetreg.utils.formatting import format_list
from hetreg.utils.parallel import map_in_threads
from hetreg.utils.typing import Float64Array, Int64Array
from hetreg.wrappers.base import (
    FeatureMatrix,
    RawTrainingData,
    Wrapper,
    clone_with_seeds,
    predict_finite,
)
from hetreg.wrappers.conformity_scores import CONFORMITY_SCORES

TRAINING_ONLY = -1


class Conformal(Wrapper):
    """Conformal prediction: intervals calibrated on held-out rows, at any level after one fit.

    Parameters
    ----------
    estimator : regressor, default=None
        Any scikit-learn regressor. None means `OLS()`. A `FrozenEstimator` is not refitted, and
        is calibrated on all rows.
    method : {"cv+", "split"}, default="cv+"
        "split" holds out `calibration_size` rows, and covers at least `level` of exchangeable new
        rows. "cv+" holds out every row once. Its guarantee is about 2·level − 1, but in practice
        it covers `level`, with narrower and less variable intervals.
    conformity : {"absolute", "scaled", "quantile"}, default="absolute"
        The conformity score. "absolute" gives a constant width. "scaled" divides the residuals by
        a fitted scale. "quantile" rescales the estimator's 5% and 95% quantiles about its median.
    n_folds : int, default=10
        The number of folds for "cv+", and of rolling-origin refits with `time`.
    calibration_size : float or int, default=0.25
        The fraction or number of rows that "split" holds out.
    random_state : int or RandomState, default=None
        The seed of the folds, and of every unset `random_state` of `estimator`.
    n_jobs : int, default=None
        The number of threads. -1 uses all cores. Results do not depend on it.
    stratify_by : str or int, default=None
        The name or index of a categorical column of X. Each category is calibrated on its own rows,
        so the guarantee holds within it. An unseen category, or one with too few calibration rows
        for the level, gets the widest interval of all categories.

    Attributes
    ----------
    estimator_ : regressor
        The model for `predict`, fitted to all rows ("cv+") or to the rows not held out ("split").
    fold_models_ : list
        For each fold, the model of the location and scales that was fitted without it.
    scores_ : ConformityScores
        The calibration scores, for `hetreg.calibration.conformal.conformal_interval`.
    held_out_metrics_ : dict of str to float
        The `rmse` of the held-out rows. With several folds and enough rows, also the `coverage`,
        `width` and `interval_score` of 90% intervals that were calibrated on the other folds.
    strata_ : CategoryIndex or None
        The column and the `labels` of `stratify_by`.
    score_strata_ : ndarray of shape (n_scores,) or None
        The index into `strata_.labels` of each calibration score.
    has_groups_ : bool
        Whether `groups` had more than one group.
    time_index_ : TimeIndex or None
        The column `time`, and the column that identifies the series.
    forecast_model_ : object or None
        The model of the location and scales for later rows, fitted to all rows.
    forecast_ : ForecastCalibration or None
        The calibration for later rows.
    encoder_ : None
        Always None: the wrapped estimator encodes the features.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if X is a data frame.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import Ridge
    >>> from hetreg import Conformal
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 10, (500, 1))
    >>> y = X[:, 0] + rng.normal(size=500)
    >>> Conformal(Ridge(), random_state=0).fit(X, y).predict_interval([[5]], 0.95).round()
    array([[3., 7.]])
    """

    def __init__(
        self,
        estimator: Any = None,
        method: str = "cv+",
        conformity: str = "absolute",
        n_folds: int = 10,
        calibration_size: float = 0.25,
        random_state: int | None = None,
        n_jobs: int | None = None,
        stratify_by: str | int | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.conformity = conformity
        self.n_folds = n_folds
        self.calibration_size = calibration_size
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.stratify_by = stratify_by

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        time: str | int | None = None,
    ) -> Self:
        """Fit the estimator and calibrate its intervals.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. A data frame is passed to the estimator unencoded.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            Integer weights count rows: 0 removes a row and 2 repeats it. Other weights are
            relative, so a common factor has no effect.
        groups : array-like of shape (n_samples,), default=None
            Group labels. The rows of a group are held out together. With `time`, each group is a
            series, which new rows name in the column of X that has these labels.
        time : str or int, default=None
            The name or index of a column of X with dates or numbers. Rows later than the training
            rows are then calibrated on rolling origins, with a width that follows the horizon.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        with self._reset_on_error():
            self._fit_and_calibrate(self._validate_raw_data(X, y, sample_weight, groups), time)
        return self

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Float64Array:
        """Return intervals whose two tails have a total probability of at most 1 − level.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. Data frame columns are matched by name.
        level : float, default=0.9
            The nominal coverage, in (0, 1).

        Returns
        -------
        intervals : ndarray of shape (n_samples, 2)
            The lower and upper bounds.
        """
        level = check_level(level)
        return self._predict_bounds(self._transform_features(X), get_central_taus(level), level)

    def predict_bands(self, X: ArrayLike) -> Float64Array:
        """Return the predictions of the fold models, for `conformal_interval`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The features. Data frame columns are matched by name.

        Returns
        -------
        bands : ndarray of shape (n_folds, 3, n_samples)
            The location, lower scale and upper scale from each fold model.
        """
        return self._predict_bands(self._transform_features(X))

    def _fit_and_calibrate(self, data: RawTrainingData, time: ColumnKey | None) -> None:
        params = self._validate_parameters()
        if time is not None and params.stratify_by is not None:
            raise ValueError(
                f"stratify_by={params.stratify_by!r} cannot be combined with time={time!r}: "
                "later rows are not exchangeable. Pass that column as groups, which gives each "
                "series its own level and scale"
            )
        self.time_index_ = None if time is None else TimeIndex.fit(data.X, time, data.groups)
        self.has_groups_ = data.groups is not None and bool(np.ptp(data.groups))
        fold_data = data
        if self.time_index_ is not None:
            times, series = self.time_index_.transform(data.X)
            check_period_count(len(np.unique(times)))
            if not self.has_groups_:
                fold_data = replace(data, groups=assign_time_blocks(times, params.n_folds))

        rng = np.random.default_rng(params.random_state)
        folds = self._assign_folds(fold_data, params, rng)
        estimator = clone_with_seeds(OLS() if self.estimator is None else self.estimator, rng)
        seed = int(rng.integers(2**31))

        def fit_score_model(training_data: RawTrainingData) -> Any:
            return CONFORMITY_SCORES[params.conformity].fit(estimator, training_data, seed)

        self._fit_folds(fold_data, folds, estimator, fit_score_model, params)
        self.strata_: CategoryIndex | None = None
        self.score_strata_: Int64Array | None = None
        if params.stratify_by is not None:
            self.strata_ = _fit_strata(data, params.stratify_by)
            self.score_strata_ = self.strata_.transform(data.X)[folds != TRAINING_ONLY]

        def fit_predict(training_rows: Int64Array, rows: Int64Array) -> Float64Array:
            model = fit_score_model(data.select_rows(training_rows))
            return model.predict(take_rows(data.X, rows))

        self.forecast_model_: Any = None
        self.forecast_: ForecastCalibration | None = None
        if time is not None:
            self.forecast_model_ = fit_score_model(data)
            self.forecast_ = ForecastCalibration.fit(
                fit_predict,
                self.forecast_model_.predict(data.X),
                data.y,
                times,
                series,
                data.sample_weight,
                params.n_folds,
                params.n_jobs,
            )

    def _assign_folds(
        self, data: RawTrainingData, params: SimpleNamespace, rng: np.random.Generator
    ) -> Int64Array:
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        if is_frozen and params.conformity != "scaled":  # a scale model must still be cross-fitted
            return np.zeros(len(data), dtype=np.int64)
        if params.method == "split" and not is_frozen:
            return _assign_calibration_rows(data, params.calibration_size, rng)
        return assign_folds(len(data), params.n_folds, rng, data.groups)

    def _fit_folds(
        self,
        data: RawTrainingData,
        folds: Int64Array,
        estimator: Any,
        fit_score_model: Callable[[RawTrainingData], Any],
        params: SimpleNamespace,
    ) -> None:
        """Fit `estimator_` and the fold models, and score each row that a fold holds out."""
        is_calibration = folds != TRAINING_ONLY
        is_split = not is_calibration.all()
        band = np.ones((3, len(data)))

        def fit_fold(fold: int | None) -> Any:
            """Fit the fold model without `fold` or, for None, the model for `predict`."""
            if fold is None:
                return (data.select_rows(folds != 0) if is_split else data).fit_clone(estimator)
            is_held_out = folds == fold
            # Only a frozen estimator, which ignores its training rows, has every row in one fold.
            model = fit_score_model(data if is_held_out.all() else data.select_rows(~is_held_out))
            band[:, is_held_out] = model.predict(take_rows(data.X, is_held_out))
            return model

        if is_split and params.conformity != "quantile":
            self.fold_models_ = [fit_fold(0)]
            self.estimator_ = self.fold_models_[0].model
        else:
            tasks = [None, *range(folds.max() + 1)]
            self.estimator_, *self.fold_models_ = map_in_threads(fit_fold, tasks, params.n_jobs)
        scores = ConformityScores(compute_signed_scores(band, data.y), data.sample_weight, folds)
        self.scores_ = scores.select_rows(is_calibration)
        self.held_out_metrics_ = compute_held_out_metrics(
            band[:, is_calibration], data.y[is_calibration], self.scores_
        )

    def _predict(self, X: FeatureMatrix) -> Float64Array:
        if self.forecast_ is None or self.time_index_ is None:
            return predict_finite(self.estimator_, X)
        predictions = predict_finite(self.estimator_, X).copy()
        times, series = self.time_index_.transform(X)
        if (is_later := times > self.forecast_.last_time).any():
            location = self.forecast_model_.predict(take_rows(X, is_later))[0]
            level = self.forecast_.predict_level(times[is_later], series[is_later])
            predictions[is_later] = location + level
        return predictions

    def _quantiles(self, X: FeatureMatrix, taus: Float64Array) -> Float64Array:
        return self._predict_bounds(X, taus, level=None)

    def _predict_bounds(
        self, X: FeatureMatrix, taus: Float64Array, level: float | None
    ) -> Float64Array:
        """Return the interval at `level`, whose bounds are at `taus`, or for None the quantiles."""
        if self.forecast_ is None or self.time_index_ is None:
            return self._clip_to_bounds(self._predict_fold_bounds(X, taus, level))
        times, series = self.time_index_.transform(X)
        is_later = times > self.forecast_.last_time
        # Only the folds, which hold out whole groups, measure the error on a new group.
        may_be_new_group = self.has_groups_ & (
            (series < 0) | (self.time_index_.series_index is None)
        )
        bounds = np.full((len(times), len(taus)), np.nan)
        if (rows := ~is_later | may_be_new_group).any():
            bounds[rows] = self._predict_fold_bounds(take_rows(X, rows), taus, level)
        if is_later.any():
            highest_level = level or float(np.maximum(taus, 1 - taus).max(initial=0.5))
            compute_conformal_rank(self.forecast_.n_calibration_rows, highest_level)
            band = self.forecast_model_.predict(take_rows(X, is_later))
            compute_quantiles = self.forecast_.build_quantile_function(
                band, times[is_later], series[is_later]
            )
            forecast = compute_quantiles(taus[None])
            bounds[is_later] = select_outer_quantiles(bounds[is_later], forecast, taus)
        return self._clip_to_bounds(bounds)

    def _predict_fold_bounds(
        self, X: FeatureMatrix, taus: Float64Array, level: float | None
    ) -> Float64Array:
        bands = self._predict_bands(X)
        if self.strata_ is None or self.score_strata_ is None:
            if level is None:
                return compute_conformal_quantiles(bands, self.scores_, taus)
            return conformal_interval(bands, self.scores_, level)
        scores, strata = (
            StratifiedScores(self.scores_, self.score_strata_),
            self.strata_.transform(X),
        )
        if level is None:
            return scores.predict_quantiles(bands, strata, taus)
        return scores.predict_interval(bands, strata, level)

    @cache_evaluation
    def _predict_bands(self, X: FeatureMatrix) -> Float64Array:
        return np.stack(
            map_in_threads(lambda fold_model: fold_model.predict(X), self.fold_models_, self.n_jobs)
        )

    def _get_fitted_estimator(self) -> Any:
        return self.estimator_

    def _describe_fit(self) -> dict[str, str]:
        lines = {"Calibration": f"{len(self.scores_.values):,} rows, {self.conformity} score"}
        is_pooled = self.strata_ is None and self.forecast_ is None
        if "rmse" in self.held_out_metrics_ and self.forecast_ is None:
            lines["Held-out RMSE"] = f"{self.held_out_metrics_['rmse']:.4g}"
        if "coverage" in self.held_out_metrics_ and is_pooled:
            lines |= describe_held_out_interval(self.held_out_metrics_)
        if self.strata_ is not None and self.score_strata_ is not None:
            labels = self.strata_.labels
            lines["Strata"] = f"{len(labels):,}, by column {self.strata_.key!r}"
            subsets = (self.score_strata_ == code for code in range(len(labels)))
            is_small = [not self.scores_.select_rows(rows).supports_level(0.9) for rows in subsets]
            if any(is_small):
                lines["Strata too small for 90%"] = format_list(list(compress(labels, is_small)))
        if self.forecast_ is not None and self.time_index_ is not None:
            lines |= self.time_index_.describe_forecast(self.forecast_)
        return lines | super()._describe_fit()


def _fit_strata(data: RawTrainingData, key: ColumnKey) -> CategoryIndex:
    strata = CategoryIndex.fit(data.X, key, "stratify_by")
    if len(strata.labels) > data.total_weight / 2:
        raise ValueError(
            f"stratify_by={key!r} has {len(strata.labels):,} values in {len(data):,} rows. "
            "Use a categorical column, or divide this one into ranges with pd.qcut"
        )
    return strata


def _assign_calibration_rows(
    data: RawTrainingData, size: float, rng: np.random.Generator
) -> Int64Array:
    """Assign random groups to fold 0 until it has `size` rows, or that fraction of the rows."""
    group_indices = get_group_indices(len(data), data.groups)
    order = rng.permutation(group_indices.max() + 1)
    # A row count includes repetitions; a fraction refers to distinct rows.
    weights = data.sample_weight if size >= 1 and data.has_integer_weights else None
    cumulative_size = np.cumsum(np.bincount(group_indices, weights)[order])
    requested_size = size if size >= 1 else ceil(round(size * len(data), 9))
    n_held_out = int(np.searchsorted(cumulative_size, requested_size)) + 1
    if size < 1:
        n_held_out = min(n_held_out, len(order) - 1)
    if not 0 < n_held_out < len(order):
        unit = "sample" if data.groups is None else "group"
        raise ValueError(
            f"calibration_size={size} leaves no training rows, with {len(order)} {unit}(s)"
        )
    return np.where(np.isin(group_indices, order[:n_held_out]), 0, TRAINING_ONLY)
