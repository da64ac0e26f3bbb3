"""Shared benchmark code: measurement, synthetic problems, R peers and reporting."""
