"""The statistics, figures, tables and pages of the report."""
