"""HetCQRNN: a stack of quantile networks, calibrated out of fold."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hetreg.calibration.backtest import check_period_count
from hetreg.features import Encoder
from hetreg.features.categorical import HIGH_CARDINALITY
from hetreg.metrics import coverage_score, mean_interval_score, mean_interval_width
from hetreg.models.base import get_central_taus
from hetreg.models.columns import ColumnKey, TimeIndex, find_group_column
from hetreg.models.distribution import DistributionRegressor, QuantileFunction
from hetreg.models.hetcqrnn.categories import GroupEffects, add_variance, estimate_typical_scale
from hetreg.models.hetcqrnn.conditional import ConditionalDistribution
from hetreg.models.hetcqrnn.config import TUNING, FitConfig
from hetreg.models.hetcqrnn.forecast import TIME, Forecaster, ForecastFeatures, get_series
from hetreg.models.hetcqrnn.forecast_distribution import build_envelope, integrate_quantiles
from hetreg.models.hetcqrnn.preprocessing import prepare_independent_rows, winsorize_isolated_values
from hetreg.models.hetcqrnn.quantile_stack import describe_model
from hetreg.models.hetcqrnn.residuals import Quadrature
from hetreg.models.hetcqrnn.stack_fit import fit_model
from hetreg.models.hetcqrnn.support import Support, infer_support
from hetreg.models.networks.architecture import ShapeConstraints
from hetreg.models.networks.base import ensure_list
from hetreg.models.networks.preprocessing import deduplicate_and_shuffle, fit_redundancy_basis
from hetreg.models.networks.quantile import check_bounds
from hetreg.models.summary import describe_held_out_interval
from hetreg.models.validation import TrainingData, check_sample_weight, take_rows
from hetreg.stats.basis import OrthonormalBasis
from hetreg.stats.scaler import Scaler
from hetreg.utils.evaluation_cache import cache_evaluation
from hetreg.utils.typing import Float64Array

MAX_ABS_TARGET = 1e6  # in robust scales; beyond it, one loss would swamp the others in a sum


class HetCQRNN(DistributionRegressor):
    """Heteroscedastic composite quantile regression neural network.

    A convex combination of a location-scale model of small composite quantile networks, of
    wide networks whose distribution may change its shape with x, and of nearest neighbors. It is
    calibrated on out-of-fold residuals. Point masses at the extremes of the target and integer
    targets are detected. The mean from `predict`, the quantiles, the CDF and the draws follow from
    one distribution.

    Parameters
    ----------
    n_quantiles : int, default=6
        Number of quantile levels in the loss of the scale model, half in each tail.
    hidden : int or list of int, default=12
        Units in the first layer of the location networks. Each size in a list adds networks.
    penalty : float or list of float, default=None
        Weight decay of the location networks. The fits for a list of values are stacked. None
        uses built-in regularization paths.
    n_folds : int, default=8
        Number of cross-validation folds of the location-scale model. Large data sets use fewer.
    random_state : int, default=None
        Seed for the fold assignment, the initial weights and bagging.
    n_jobs : int, default=None
        Number of threads over the folds. The result does not depend on it.
    lower : float, default=None
        Bound at which `y` is left-censored. If None, a point mass at the minimum of `y` is
        treated as the bound.
    monotonic_cst : list of int or dict of str to int, default=None
        Monotonicity constraint for each feature, by position or by column name: 1 for
        increasing, -1 for decreasing and 0 for none.
    additive : bool, default=False
        Whether to exclude interactions between the input columns.
    second_hidden : int, default=None
        Number of units in the second hidden layer. None means two thirds of `hidden`, or no
        second layer in an additive model.
    n_bags : int, default=None
        Number of Bayesian bootstrap replicates of each fold's networks. None disables bagging.
    upper : float, default=None
        Bound at which `y` is right-censored. If None, a point mass at the maximum of `y` is
        treated as the bound.

    Attributes
    ----------
    model_ : QuantileStack or LocationScaleModel
        The stack, or the location-scale model if no other member improved on it.
    lower_ : float
        The lower bound of the target: `lower`, a point mass, 0 if no target is negative, or -inf.
    upper_ : float
        The upper bound of the target: `upper`, a point mass, or inf.
    lattice_ : Lattice or None
        The evenly spaced values, such as the integers, to which quantiles and draws are rounded.
    n_residuals_ : float
        Number of out-of-fold residuals that calibrate the model.
    held_out_metrics_ : dict of str to float
        The out-of-fold coverage, mean width and interval score of the 90% interval.
    has_groups_ : bool
        Whether the fit held out `groups`.
    time_index_ : TimeIndex or None
        The column `time`, and the column that identifies the series.
    forecaster_ : Forecaster or None
        The model and the calibration for rows that are later than the training rows.
    redundant_columns_ : list of str
        Design columns that are constant or linear combinations of earlier ones.
    encoder_ : Encoder or None
        The feature encoder, if `X` was a data frame.
    n_features_in_ : int
        Number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names seen during `fit`. Defined only if `X` was a data frame.

    Examples
    --------
    >>> import numpy as np
    >>> from hetreg import HetCQRNN
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-1, 1, (300, 1))
    >>> y = 2 * X[:, 0] + np.exp(X[:, 0]) * rng.normal(size=300)
    >>> model = HetCQRNN(random_state=0).fit(X, y)
    >>> lower, upper = model.predict_interval([[-0.8], [0.8]], level=0.9).T
    >>> width = upper - lower
    >>> bool(width[1] > 2 * width[0])
    True
    """

    _encodes_levels = True

    def __init__(
        self,
        n_quantiles: int = 6,
        hidden: int | list[int] = 12,
        penalty: float | list[float] | None = None,
        n_folds: int = 8,
        random_state: int | None = None,
        n_jobs: int | None = None,
        lower: float | None = None,
        monotonic_cst: list[int] | dict[str, int] | None = None,
        additive: bool = False,
        second_hidden: int | None = None,
        n_bags: int | None = None,
        upper: float | None = None,
    ) -> None:
        self.n_quantiles = n_quantiles
        self.hidden = hidden
        self.penalty = penalty
        self.n_folds = n_folds
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.lower = lower
        self.monotonic_cst = monotonic_cst
        self.additive = additive
        self.second_hidden = second_hidden
        self.n_bags = n_bags
        self.upper = upper

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        time: str | int | None = None,
    ) -> Self:
        """Fit the model and calibrate it on out-of-fold residuals.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Training features.
        y : array-like of shape (n_samples,)
            Training target.
        sample_weight : array-like of shape (n_samples,), default=None
            Frequency weights: 0 drops a sample and 2 repeats it.
        groups : array-like of shape (n_samples,), default=None
            Group labels. All samples of a group are assigned to the same fold. With `time`, each
            group is a series, which new rows name in the column of X that has these labels.
        time : str or int, default=None
            The name or index of a column of X with dates or numbers. Rows later than the training
            rows are then calibrated on rolling origins, with a width that follows the horizon.

        Returns
        -------
        self : HetCQRNN
            The fitted estimator.
        """
        with self._reset_on_error():
            data = self._validate_training_data(X, y, sample_weight, groups=groups)
            if time is None:
                self._fit(data)
            else:
                features = self._validate_features(X)
                has_weight = check_sample_weight(sample_weight, len(features)) > 0
                self._fit_with_time(data, take_rows(features, has_weight), time)
        return self

    def _begin_fit(self, X: ArrayLike) -> Any:
        features = super()._begin_fit(X)
        self.time_index_: TimeIndex | None = None
        self.forecaster_: Forecaster | None = None
        return features

    def _transform_features(self, X: ArrayLike) -> Float64Array:
        """Return the design matrix and, after a fit with `time`, the times and series codes."""
        design = super()._transform_features(X)
        if self.time_index_ is None:
            return design
        features = self._validate_features(X)
        if self.encoder_ is not None and not isinstance(features, pd.DataFrame):
            features = pd.DataFrame(features, columns=self.feature_names_in_)
        return np.column_stack([design, *self.time_index_.transform(features)])

    def _fit_encoder(self, frame: pd.DataFrame, data: TrainingData) -> Encoder:
        # A periodic feature would break the monotonicity of its date column.
        directions = self._validate_parameter("monotonic_cst") or {}
        if not isinstance(directions, dict):
            directions = dict(zip(self.feature_names_in_, directions, strict=False))
        names = self.feature_names_in_
        group_index = None if data.groups is None else find_group_column(frame, data.groups)
        return Encoder.fit(
            frame,
            data.sample_weight,
            max_indicator_levels=HIGH_CARDINALITY,
            calendar_columns=[name for name in names if not directions.get(name)],
            group_column=None if group_index is None else names[group_index],
        )

    def _fit(self, data: TrainingData) -> None:
        self._fit_stack(data, self._validate_parameters())

    def _fit_with_time(self, data: TrainingData, features: Any, time: ColumnKey) -> None:
        """Fit the stack, and the forecaster. `features` are the unencoded rows of `data`."""
        if data.groups is not None and not np.ptp(data.groups):
            data = replace(data, groups=None)
        self.time_index_ = index = TimeIndex.fit(features, time, data.groups)
        X = np.column_stack([data.X, *index.transform(features)])
        check_period_count(len(np.unique(X[:, TIME])))
        params = self._validate_parameters()
        support, config = self._fit_stack(data, params)

        rng = np.random.default_rng(params.random_state)
        data = deduplicate_and_shuffle(replace(data, X=X), rng)
        y = support.dequantize_targets(winsorize_isolated_values(data.y), rng)
        data = replace(data, y=y, sample_weight=data.sample_weight / data.sample_weight.mean())
        # The forecaster encodes the time and the series itself.
        keys = {index.key, None if index.series_index is None else index.series_index.key}
        sources = range(self.n_features_in_) if self.encoder_ is None else self.encoder_.sources
        columns = [column for column, source in enumerate(sources) if source not in keys]
        self.forecaster_ = Forecaster.fit(
            data,
            ForecastFeatures.fit(data.X, columns, self._get_indicator_levels(), config),
            config,
            seed=int(rng.integers(2**31)),
            has_calendar=index.is_date,
            is_nonnegative=self.lower_ >= 0,
        )

    def _fit_stack(self, data: TrainingData, params: SimpleNamespace) -> tuple[Support, FitConfig]:
        rng = np.random.default_rng(params.random_state)
        self.has_groups_ = data.groups is not None
        declared_bounds = check_bounds(params.lower, params.upper, data.y)
        n_samples, data = data.total_weight, prepare_independent_rows(data, rng)
        self.n_merged_rows_ = int(n_samples - len(data)) if data.has_integer_weights else 0
        observed_y = winsorize_isolated_values(data.y)
        support = infer_support(observed_y, *declared_bounds)
        (self.lower_, self.upper_), self.lattice_ = support.bounds, support.lattice
        y = support.dequantize_targets(observed_y, rng)
        self.y_scaler_ = Scaler.fit_robust(y, data.sample_weight)
        data = replace(data, y=self.y_scaler_.transform(y).clip(-MAX_ABS_TARGET, MAX_ABS_TARGET))
        encoded = replace(data, X=self._fit_target_encoder(data, params.n_folds, rng))
        # With too few rows, any columns are linearly dependent, yet the networks use them all.
        self._record_redundant_columns(
            fit_redundancy_basis(encoded)
            if len(encoded) > encoded.X.shape[1]
            else OrthonormalBasis.fit_diagonal(encoded.X, encoded.sample_weight)
        )

        lower, upper = (self.y_scaler_.transform_bound(bound) for bound in support.thresholds)
        penalties = None
        if params.penalty is not None:
            penalties = sorted(ensure_list(params.penalty), reverse=True)
        config = FitConfig(
            constraints=ShapeConstraints.from_estimator(self, params),
            thresholds=(lower, upper),
            n_quantiles=params.n_quantiles,
            hidden=ensure_list(params.hidden),
            second_hidden=params.second_hidden,
            penalties=penalties,
            n_folds=params.n_folds,
            n_bags=params.n_bags,
            n_jobs=params.n_jobs,
        )
        self.model_, indices, out_of_fold = fit_model(encoded, config, rng)
        self.n_residuals_ = float(data.sample_weight[indices].sum())
        self.quadrature_ = Quadrature.from_distribution(self.model_.residual_distribution)
        intervals = self._convert_to_targets(out_of_fold.ppf(get_central_taus(0.9)[None]))
        self.held_out_metrics_ = {
            "coverage": coverage_score(observed_y[indices], intervals),
            "width": mean_interval_width(intervals),
            "interval_score": mean_interval_score(observed_y[indices], intervals, 0.9),
        }

        self.typical_scale_ = estimate_typical_scale(out_of_fold)
        self.group_effects_: GroupEffects | None = None
        if self.encoder_ is not None and (column := self.encoder_.group_column) is not None:
            distribution = self.model_.predict_distribution(encoded.X)
            self.group_effects_ = GroupEffects.fit(
                data, column, distribution, data.select_rows(indices), out_of_fold, self.quadrature_
            )
        return support, config

    @cache_evaluation
    def _predict_distribution(self, X: Float64Array) -> ConditionalDistribution:
        X = X if self.time_index_ is None else X[:, :TIME]
        if self.target_encoder_ is None:
            return self.model_.predict_distribution(X)
        distribution = self.model_.predict_distribution(self.target_encoder_.transform(X))
        variances = self.target_encoder_.predict_extra_variance(X)
        distribution = add_variance(distribution, variances, self.typical_scale_, self.quadrature_)
        if self.group_effects_ is None:
            return distribution
        return self.group_effects_.adjust_distribution(distribution, X)

    def _predict(self, X: Float64Array) -> Float64Array:
        if self.forecaster_ is None or not (is_later := self.forecaster_.is_later(X)).any():
            return self._predict_stack_mean(X)
        mean = np.zeros(len(X))
        if not is_later.all():
            mean[~is_later] = self._predict_stack_mean(X[~is_later])
        quantile_function = self._build_quantile_function(X[is_later])
        mean[is_later] = integrate_quantiles(
            lambda taus: self._project_to_support(quantile_function(taus))
        )
        return self._clip_to_bounds(mean)

    def _predict_stack_mean(self, X: Float64Array) -> Float64Array:
        mean, quadrature = np.zeros(len(X)), self.quadrature_
        for values, probabilities in self._predict_distribution(X).iterate_nodes(quadrature):
            mean += probabilities * self._convert_to_targets(values)
        return self._clip_to_bounds(
            quadrature.origin + quadrature.factor * (mean - quadrature.origin)
        )

    def _convert_to_targets(self, standardized: Float64Array) -> Float64Array:
        return self._project_to_support(self.y_scaler_.inverse_transform(standardized))

    def _project_to_support(self, values: Float64Array) -> Float64Array:
        rounded = values if self.lattice_ is None else self.lattice_.round_values(values)
        return self._clip_to_bounds(rounded)

    def _check_calibration(self, tail_probability: float) -> None:
        n_required = int(np.ceil(round(1 / (2 * tail_probability), 6))) - 1
        n_required = min(n_required, TUNING.min_samples)
        if round(self.n_residuals_) < n_required:
            raise ValueError(
                f"n_residuals_={self.n_residuals_:.0f} rows are too few to calibrate "
                f"level={1 - 2 * tail_probability:g}: {n_required} are needed"
            )

    def _build_quantile_function(self, X: Float64Array) -> QuantileFunction:
        if self.forecaster_ is None or self.time_index_ is None:
            return self._build_stack_quantile_function(X)
        is_later = self.forecaster_.is_later(X)
        # Only the stack, which holds out whole groups, measures the error on a new group.
        is_unidentified = (get_series(X) < 0) | (self.time_index_.series_index is None)
        uses_stack = ~is_later | (self.has_groups_ & is_unidentified)
        builders = self._build_stack_quantile_function, self.forecaster_.build_quantile_function
        return build_envelope(X, zip([uses_stack, is_later], builders, strict=True))

    def _build_stack_quantile_function(self, X: Float64Array) -> QuantileFunction:
        distribution = self._predict_distribution(X)
        return lambda taus: self.y_scaler_.inverse_transform(distribution.ppf(taus))

    def _describe_fit(self) -> dict[str, str]:
        lines = describe_model(self.model_)
        if self.forecaster_ is not None and self.time_index_ is not None:
            lines |= self.time_index_.describe_forecast(self.forecaster_.calibration)
            lines["Forecast model"] = self.forecaster_.describe_model()
        elif self.held_out_metrics_:
            lines |= describe_held_out_interval(self.held_out_metrics_)
        if self.lattice_ is not None:
            lines["Discrete target"] = f"steps of {self.lattice_.spacing:g}"
        if self.n_merged_rows_:
            lines["Duplicate rows"] = f"{self.n_merged_rows_:,} merged, to be held out together"
        if self.group_effects_ is not None:
            lines["Known groups"] = f"{len(self.group_effects_.factors) - 1:,}"
        return lines | super()._describe_fit()
