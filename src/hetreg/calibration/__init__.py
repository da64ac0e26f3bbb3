"""Conformal ranks, folds and residual quantiles: functions on arrays."""
