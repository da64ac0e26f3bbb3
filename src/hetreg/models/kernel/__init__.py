"""Quantile regression in the space of a Gaussian kernel."""
