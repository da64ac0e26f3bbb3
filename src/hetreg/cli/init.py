"""`hetreg init`: copy a study and the Slurm profile to a directory."""

import shlex
from argparse import Namespace
from pathlib import Path

from hetreg.cli.console import print_message
from hetreg.study.locations import CONFIG, EXAMPLES, PRESETS, PROFILES
from hetreg.utils.io import write_atomically


def main(arguments: Namespace) -> int:
    directory: Path = arguments.directory
    templates = {
        **_list_study_files(arguments.example),
        **{f"profiles/slurm/{path.name}": path for path in sorted(PROFILES.glob("slurm/*.yaml"))},
    }
    for name, template in templates.items():
        destination = directory / name
        if destination.exists() or destination.is_symlink():
            print_message(f"Kept {destination}, which already exists")
        else:
            destination.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(destination, template.read_bytes())
            print_message(f"Wrote {destination}")
    print_message(f"Edit config.yaml, then: cd {shlex.quote(str(directory))} && hetreg run")
    if arguments.example is None:
        print_message("For a reduced trial run: hetreg run --configfile presets/quick.yaml")
    elif "env.yaml" in templates:
        print_message("To have conda install what env.yaml lists: hetreg run --sdm conda")
    return 0


def _list_study_files(example: str | None) -> dict[str, Path]:
    """Return the files of `example`, or else of the papers' studies, by their destinations."""
    if example is not None:
        return {path.name: path for path in sorted((EXAMPLES / example).glob("[!.]*.*"))}
    presets = {f"presets/{path.name}": path for path in sorted(PRESETS.glob("*.yaml"))}
    return {"config.yaml": CONFIG, **presets}
