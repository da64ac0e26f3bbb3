"""Run one job, and record what its output depends on."""
