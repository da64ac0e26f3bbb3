"""The pipeline: a typed config, the plan of jobs derived from it, and each job's step."""
