"""The exact solver of linear quantile regression."""
