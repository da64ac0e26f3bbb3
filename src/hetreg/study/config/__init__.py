"""The schema of the config, its validation and its generated reference."""
