"""Rewrite the JSON tree of an earlier format version as one of the current version.

The tables describe released files, so they hold literals and never import a current constant.
"""

from collections.abc import Callable
from typing import Any

# Version 1 class path, without "hetreg." -> type tag
_V1_TAGS = {
    "calibration.conformal.Scores": "conformity_scores",
    "calibration.residuals.ResidualLaw": "residual_distribution",
    "calibration.residuals.Tail": "pareto_tail",
    "engine.layout.Layout": "parameter_layout",
    "features.categories.Categories": "categorical_encoder",
    "features.encoder.Encoder": "encoder",
    "features.quantities.Quantities": "numeric_imputer",
    "models.basis.Basis": "orthonormal_basis",
    "models.cqrnn.CQRNN": "cqrnn",
    "models.hetcqrnn.HetCQRNN": "hetcqrnn",
    "models.inputs.Rows": "training_data",
    "models.least_squares.OLS": "ols",
    "models.least_squares.WLS": "wls",
    "models.linear_quantile.CQR": "cqr",
    "models.linear_quantile.QR": "qr",
    "models.local_cqr.LocalCQR": "local_cqr",
    "models.mcqrnn.MCQRNN": "mcqrnn",
    "models.networks.scaling.Scale": "scaler",
    "models.networks.selection.Curvature": "regularized_hessian",
    "models.nn.NN": "nn",
    "models.qrnn.QRNN": "qrnn",
    "models.stacked.ensemble.Ensemble": "network_ensemble",
    "models.stacked.families.Member": "weighted_base_learner",
    "models.stacked.families.Target": "target_transformer",
    "models.stacked.leverage.Leverage": "leverage",
    "models.stacked.spread.Spread": "scale_model",
    "models.stacked.views.Ramp": "ramp",
    "models.stacked.views.View": "feature_transformer",
    "models.stacked.views.Warp": "log_transform",
    "models.stacked.walls.Walls": "soft_bounds",
    "models.variance.VarianceFunction": "variance_function",
    "study.recorded.Recorded": "cached_predictor",
    "wrappers.bands.AbsoluteBand": "absolute_score",
    "wrappers.bands.QuantileBand": "quantile_score",
    "wrappers.bands.ScaledBand": "normalized_score",
    "wrappers.bootstrap.Bootstrap": "bootstrap",
    "wrappers.conformal.Conformal": "conformal",
    "wrappers.pipeline.IntervalPipeline": "interval_pipeline",
    "wrappers.spread.Spread": "log_linear_scale_model",
}

# Type tag -> {version 1 field: version 2 field}
_V1_RENAMED_FIELDS: dict[str, dict[str, str]] = {
    "bootstrap": {
        "members_": "estimators_",
        "whole_counts_": "has_integer_weights_",
        "spread_": "scale_model_",
    },
    "cached_predictor": {"answers_": "cached_predictions_"},
    "categorical_encoder": {"shares": "frequencies"},
    "conformal": {"bands_": "fold_models_"},
    "conformity_scores": {"counts": "sample_weight"},
    "cqr": {"height_": "centered_intercept_", "residual_law_": "residual_distribution_"},
    "cqrnn": {
        "x_scale_": "x_scaler_",
        "y_scale_": "y_scaler_",
        "widening_": "inflation_factor_",
        "law_": "residual_distribution_",
    },
    "encoder": {
        "kinds": "column_types",
        "quantities": "imputer",
        "categories": "categorical_encoders",
    },
    "feature_transformer": {"warps": "transformers", "scale": "scaler"},
    "hetcqrnn": {"y_scale_": "y_scaler_"},
    "leverage": {"view": "feature_transformer"},
    "local_cqr": {
        "centre_": "location_",
        "rows_": "training_data_",
        "residual_law_": "residual_distribution_",
        "least_spread_": "min_scale_",
    },
    "log_transform": {"side": "skew_sign", "start": "data_min", "length": "data_range"},
    "mcqrnn": {
        "x_scale_": "x_scaler_",
        "y_scale_": "y_scaler_",
        "widening_": "inflation_factor_",
        "law_": "residual_distribution_",
    },
    "network_ensemble": {
        "view": "feature_transformer",
        "weights": "network_weights",
        "shares": "ensemble_weights",
    },
    "nn": {
        "x_scale_": "x_scaler_",
        "y_scale_": "y_scaler_",
        "curvature_": "hessian_",
        "whole_counts_": "has_integer_weights_",
    },
    "normalized_score": {"spread": "scale_model"},
    "numeric_imputer": {
        "lowest": "data_min",
        "highest": "data_max",
        "flagged": "indicator_features",
    },
    "ols": {"height_": "centered_intercept_", "whole_counts_": "has_integer_weights_"},
    "orthonormal_basis": {
        "centre": "center",
        "rotation": "whitening_matrix",
        "far_off": "requires_centering",
    },
    "parameter_layout": {"n_readout": "n_head_parameters"},
    "qr": {"height_": "centered_intercept_"},
    "qrnn": {"x_scale_": "x_scaler_", "y_scale_": "y_scaler_"},
    "quantile_score": {"floor": "min_scale"},
    "scale_model": {
        "warp": "transformer",
        "unit": "base_scale",
        "least": "min_log_scale",
        "most": "max_log_scale",
        "curves": "spline_ensemble",
        "walls": "soft_bounds",
    },
    "scaler": {"centre": "center", "unit": "scale"},
    "soft_bounds": {"ends": "bounds", "centres": "location_range", "give": "exterior_slopes"},
    "target_transformer": {"warp": "transformer", "unit": "scale"},
    "training_data": {"counts": "sample_weight"},
    "variance_function": {"floors": "feature_minimums", "uncertainty": "coefficient_variance"},
    "weighted_base_learner": {"target": "target_transformer", "share": "weight"},
    "wls": {"height_": "centered_intercept_", "whole_counts_": "has_integer_weights_"},
}

# Type tag -> serialized values of the fields that were module constants in version 1
_V1_ADDED_FIELDS: dict[str, dict[str, Any]] = {
    "conformal": {
        "forecast_": None,
        "forecast_model_": None,
        "has_groups_": False,
        "held_out_metrics_": {"dict": {}},
        "score_strata_": None,
        "strata_": None,
        "time_index_": None,
    },
    "cqr": {"covariance_": None, "df_residual_": None, "selection_": {"dict": {}}},
    "cqrnn": {"has_held_out_residuals_": False, "upper_": {"float": "inf"}},
    "encoder": {"calendar_cycles": [], "group_column": None, "level_columns": []},
    "feature_transformer": {"asinh_scale": 6.0, "max_abs_feature": 20.0},
    "hetcqrnn": {
        "forecaster_": None,
        "group_effects_": None,
        "has_groups_": False,
        "held_out_metrics_": {"dict": {}},
        "lattice_": None,
        "n_merged_rows_": 0,
        "target_encoder_": None,
        "time_index_": None,
        "typical_scale_": 0.0,
        "upper_": {"float": "inf"},
    },
    "leverage": {"ridge": 10.0, "variance_multiplier": 2.0, "max_leverage": 2.0},
    "local_cqr": {"tolerance_": 1e-6, "degree_": 1, "selection_": {"dict": {}}},
    "log_linear_scale_model": {"uses_features": True},
    "mcqrnn": {
        "min_width_": 1e-6,
        "level_scores_": None,
        "has_held_out_residuals_": False,
        "upper_": {"float": "inf"},
    },
    "nn": {"has_held_out_residuals_": False, "residual_distribution_": None},
    "qr": {"covariance_": None, "df_residual_": None, "selection_": {"dict": {}}},
    "qrnn": {"has_held_out_residuals_": False, "upper_": {"float": "inf"}},
    "quantile_score": {"taus": {"tuple": [0.05, 0.5, 0.95]}},
    "regularized_hessian": {"basis": None},
    "training_data": {"has_integer_weights": True},
}

# Type tag -> {version 2 field: (the tag of its record, {the record's field: version 1 field})}
_V1_NESTED_FIELDS: dict[str, dict[str, tuple[str, dict[str, str]]]] = {
    "hetcqrnn": {
        "model_": (
            "location_scale_model",
            {
                "base_learners": "members_",
                "scale_model": "spread_",
                "residual_distribution": "law_",
            },
        ),
        "quadrature_": (
            "quadrature",
            {
                "nodes": "slice_means_",
                "weights": "slice_shares_",
                "origin": "mean_origin_",
                "factor": "mean_factor_",
            },
        ),
    }
}


def _migrate_v1_node(node: Any) -> Any:
    match node:
        case list():
            return [_migrate_v1_node(item) for item in node]
        case {"dict": items}:  # its keys are user data, and are never renamed
            return {"dict": _migrate_v1_values(items)}
        case {"record": path, "fields": fields}:
            tag = _get_v1_tag(path)
            return {"record": tag, "fields": _migrate_v1_fields(tag, fields)}
        case {"estimator": path, "settings": parameters, "fitted": attributes}:
            tag = _get_v1_tag(path)
            return {
                "estimator": tag,
                "parameters": _migrate_v1_values(parameters),
                # An unfitted estimator, such as a wrapper's template, gains no attribute.
                "attributes": attributes
                and _migrate_v1_fields(tag, attributes) | {"_profile_": None},
            }
        case dict():
            return _migrate_v1_values(node)
    return node


def _migrate_v1_values(nodes: dict[str, Any]) -> dict[str, Any]:
    return {key: _migrate_v1_node(node) for key, node in nodes.items()}


def _migrate_v1_fields(tag: str, fields: dict[str, Any]) -> dict[str, Any]:
    new_names = _V1_RENAMED_FIELDS.get(tag, {})
    renamed = {new_names.get(name, name): node for name, node in fields.items()}
    migrated = _migrate_v1_values(renamed)
    for name, (record_tag, sources) in _V1_NESTED_FIELDS.get(tag, {}).items():
        record_fields = {field: migrated.pop(source) for field, source in sources.items()}
        migrated[name] = {"record": record_tag, "fields": record_fields}
    return _V1_ADDED_FIELDS.get(tag, {}) | migrated


def _get_v1_tag(class_path: str) -> str:
    name = class_path.removeprefix("hetreg.")
    if name not in _V1_TAGS:
        raise ValueError(f"unknown class {class_path!r}")
    return _V1_TAGS[name]


# Version -> the function that rewrites its tree as one of the next version
MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: _migrate_v1_node}
