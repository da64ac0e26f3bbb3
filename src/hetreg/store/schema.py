"""The classes that a model file may contain, by their stable type tags.

A tag never changes, so a class can move or be renamed without a new format version. Classes are
listed by import path: loading a linear model must not import numba.
"""

from functools import cache
from pkgutil import resolve_name

CLASS_PATHS = {
    "absolute_score": "hetreg.wrappers.conformity_scores.AbsoluteScore",
    "additive_cqr": "hetreg.models.semiparametric.additive.AdditiveCQR",
    "additive_features": "hetreg.models.semiparametric.additive.AdditiveFeatures",
    "additive_qr": "hetreg.models.semiparametric.additive.AdditiveQR",
    "averaged_qr": "hetreg.models.linear.averaged.AveragedQR",
    "bootstrap": "hetreg.wrappers.bootstrap.Bootstrap",
    "cached_predictor": "hetreg.study.steps.cached_predictor.CachedPredictor",
    "categorical_encoder": "hetreg.features.categorical.CategoricalEncoder",
    "category_index": "hetreg.models.columns.CategoryIndex",
    "conformal": "hetreg.wrappers.conformal.Conformal",
    "conformity_scores": "hetreg.calibration.conformal.ConformityScores",
    "cqr": "hetreg.models.linear.quantile.CQR",
    "cqrnn": "hetreg.models.networks.cqrnn.CQRNN",
    "csvqr": "hetreg.models.kernel.svqr.CSVQR",
    "encoder": "hetreg.features.encoder.Encoder",
    "feature_transformer": "hetreg.models.hetcqrnn.transforms.FeatureTransformer",
    "forecast_calibration": "hetreg.calibration.forecast.ForecastCalibration",
    "forecast_features": "hetreg.models.hetcqrnn.forecast.ForecastFeatures",
    "forecaster": "hetreg.models.hetcqrnn.forecast.Forecaster",
    "group_effects": "hetreg.models.hetcqrnn.categories.GroupEffects",
    "hetcqrnn": "hetreg.models.hetcqrnn.estimator.HetCQRNN",
    "index_features": "hetreg.models.semiparametric.single_index.IndexFeatures",
    "interval_pipeline": "hetreg.wrappers.pipeline.IntervalPipeline",
    "kernel_features": "hetreg.models.kernel.svqr.KernelFeatures",
    "lattice": "hetreg.models.hetcqrnn.support.Lattice",
    "leverage": "hetreg.models.hetcqrnn.leverage.Leverage",
    "local_cqr": "hetreg.models.linear.local_cqr.LocalCQR",
    "local_qr": "hetreg.models.linear.local_cqr.LocalQR",
    "location_scale_model": "hetreg.models.hetcqrnn.location_scale.LocationScaleModel",
    "log_linear_scale_model": "hetreg.wrappers.scale_model.LogLinearScaleModel",
    "log_transform": "hetreg.models.hetcqrnn.transforms.ShiftedLogTransform",
    "mcqrnn": "hetreg.models.networks.mcqrnn.MCQRNN",
    "neighbor_model": "hetreg.models.hetcqrnn.neighbors.NeighborModel",
    "network_ensemble": "hetreg.models.hetcqrnn.ensemble.NetworkEnsemble",
    "nn": "hetreg.models.networks.nn.NN",
    "normalized_score": "hetreg.wrappers.conformity_scores.NormalizedScore",
    "numeric_imputer": "hetreg.features.numeric.NumericImputer",
    "ols": "hetreg.models.linear.least_squares.OLS",
    "orthonormal_basis": "hetreg.stats.basis.OrthonormalBasis",
    "parameter_layout": "hetreg.engine.network.layout.ParameterLayout",
    "pareto_tail": "hetreg.calibration.residuals.ParetoTail",
    "qr": "hetreg.models.linear.quantile.QR",
    "qrnn": "hetreg.models.networks.qrnn.QRNN",
    "quadrature": "hetreg.models.hetcqrnn.residuals.Quadrature",
    "quantile_score": "hetreg.wrappers.conformity_scores.QuantileScore",
    "quantile_stack": "hetreg.models.hetcqrnn.quantile_stack.QuantileStack",
    "ramp": "hetreg.models.hetcqrnn.transforms.Ramp",
    "regularized_hessian": "hetreg.models.networks.selection.RegularizedHessian",
    "residual_distribution": "hetreg.calibration.residuals.ResidualDistribution",
    "scale_model": "hetreg.models.hetcqrnn.scale.ScaleModel",
    "scaler": "hetreg.stats.scaler.Scaler",
    "single_index_cqr": "hetreg.models.semiparametric.single_index.SingleIndexCQR",
    "soft_bounds": "hetreg.models.hetcqrnn.bounds.SoftBounds",
    "spline_basis": "hetreg.models.semiparametric.splines.SplineBasis",
    "svqr": "hetreg.models.kernel.svqr.SVQR",
    "target_encoder": "hetreg.features.target_encoding.TargetEncoder",
    "target_transformer": "hetreg.models.hetcqrnn.base_learners.TargetTransformer",
    "time_index": "hetreg.models.columns.TimeIndex",
    "training_data": "hetreg.models.validation.TrainingData",
    "training_profile": "hetreg.models.profile.TrainingProfile",
    "trend_model": "hetreg.models.hetcqrnn.forecast.TrendModel",
    "variance_function": "hetreg.stats.variance_function.VarianceFunction",
    "varying_coefficient_cqr": (
        "hetreg.models.semiparametric.varying_coefficient.VaryingCoefficientCQR"
    ),
    "varying_features": "hetreg.models.semiparametric.varying_coefficient.VaryingFeatures",
    "weighted_base_learner": "hetreg.models.hetcqrnn.base_learners.WeightedBaseLearner",
    "wide_ensemble": "hetreg.models.hetcqrnn.wide.WideEnsemble",
    "wls": "hetreg.models.linear.least_squares.WLS",
}
_TAGS = {path: tag for tag, path in CLASS_PATHS.items()}


def get_class_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def get_tag(cls: type) -> str | None:
    """Return the type tag of `cls`, or None if it cannot be stored."""
    return _TAGS.get(get_class_path(cls))


@cache
def get_class(tag: str) -> type:
    """Return the class with this tag. A file can therefore import no other module."""
    if tag not in CLASS_PATHS:
        raise ValueError(f"unknown type tag {tag!r}")
    return resolve_name(CLASS_PATHS[tag])
