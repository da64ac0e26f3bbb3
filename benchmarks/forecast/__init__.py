"""Forecast intervals on simulated and real series. Run `python -m benchmarks.forecast`."""
