"""Derive the jobs from a config. No module here imports pandas, scikit-learn or numba."""
