"""Linear estimators: least squares, quantile regression and their diagnostics."""
