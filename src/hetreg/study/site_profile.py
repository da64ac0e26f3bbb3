"""Read the user's Snakemake profile, so that profiles/default does not override it."""

import os
from argparse import ArgumentParser

from snakemake.cli import get_profile_dir
from snakemake.profiles import ProfileConfigFileParser


def list_profile_options() -> set[str]:
    """Return the options that are set by the profiles in `--profile` or $SNAKEMAKE_PROFILE."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile", action="append")
    profiles = parser.parse_known_args()[0].profile or [os.environ.get("SNAKEMAKE_PROFILE")]
    options: set[str] = set()
    for profile in filter(None, profiles):
        if location := get_profile_dir(profile):
            with location[1].open() as file:
                options.update(ProfileConfigFileParser().parse(file))
    return options
