"""Helpers with no statistical content: types, files, threads, formatting and parameter checks."""
