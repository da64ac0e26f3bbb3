"""The `hetreg` command: the argument parser, console output and one module per subcommand."""

from hetreg.cli.parser import main

__all__ = ["main"]
