"""Spline estimators: additive, varying-coefficient and single-index quantile regression."""
