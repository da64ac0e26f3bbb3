"""`hetreg run`: run the packaged workflow in the current directory."""

import os
import sys
from argparse import Namespace
from typing import NoReturn


def build_launcher_command(*arguments: str) -> list[str]:
    """Return the command that runs the workflow. -P stops a local yaml.py shadowing a module."""
    return [sys.executable, "-P", "-m", "hetreg.cli.launcher", *arguments]


def main(arguments: Namespace) -> NoReturn:
    """Replace this process with the launcher, which then owns the signals and the exit status."""
    os.execv(sys.executable, build_launcher_command(*arguments.snakemake))
