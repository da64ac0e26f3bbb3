"""Run Snakemake in this process, with a progress bar instead of its output."""

import sys

from hetreg.cli.run_display import RUN_DISPLAY, RunDisplay
from hetreg.study.locations import SNAKEFILE
from hetreg.utils.garbage_collection import reduce_garbage_collection

FULL_OUTPUT_OPTION = "--full-output"


def run_snakemake(arguments: list[str]) -> int:
    reduce_garbage_collection()
    import snakemake.cli

    sys.argv = ["hetreg run", "--snakefile", str(SNAKEFILE), *arguments]
    try:
        snakemake.cli.main()
    except SystemExit as error:
        if isinstance(error.code, str):
            print(error.code, file=sys.stderr)
            return 1
        return error.code or 0
    return 0


def main(arguments: list[str]) -> int:
    if FULL_OUTPUT_OPTION in arguments:
        return run_snakemake([argument for argument in arguments if argument != FULL_OUTPUT_OPTION])
    display = RunDisplay()
    RUN_DISPLAY.set(display)
    with display.capture_output():
        status = run_snakemake(arguments)
    display.print_outcome(status)
    return status


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("hetreg: interrupted")
