"""Meta-estimators that add intervals to any regressor, and a pipeline that forwards them."""
