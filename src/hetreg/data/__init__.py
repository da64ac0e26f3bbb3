"""Data sources: generators, error distributions, public data sets and table files."""
