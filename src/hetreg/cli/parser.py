"""Argument parsing and dispatch. A subcommand's module is imported only when it runs."""

import math
import os
import sys
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from hetreg import __version__
from hetreg.cli.console import print_message
from hetreg.registry import MODEL_NAMES, WRAPPER_NAMES
from hetreg.study.locations import EXAMPLES
from hetreg.utils.garbage_collection import reduce_garbage_collection

DEFAULT_LEVEL = 0.9
MAX_NOTES = 20


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print_message(f"{self.prog}: {message}. See {self.prog} --help")
        sys.exit(2)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand. A user error prints one line and returns a non-zero exit status."""
    arguments = _parse_arguments(list(sys.argv[1:] if argv is None else argv))
    if argv is None:  # this is the command's own process
        reduce_garbage_collection()
    with warnings.catch_warnings():
        warnings.showwarning = _make_warning_printer()
        try:
            return import_module(f"hetreg.cli.{arguments.command}").main(arguments)
        except BrokenPipeError:  # as in `hetreg predict ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except KeyboardInterrupt:
            print_message(f"hetreg {arguments.command}: interrupted")
            return 130
        except (ValueError, OSError, MemoryError) as error:
            print_message(f"hetreg {arguments.command}: {_format_error(error)}")
            return 1


def _format_error(error: Exception) -> str:
    match error:
        case FileNotFoundError(filename=str(name)):
            return f"{name} does not exist. Check the path"
        case OSError(filename=str(name)):
            return f"{name}: {error.strerror}. Check the path, its permissions and the free space"
        case MemoryError():
            return "There is not enough memory. Use fewer rows or columns"
    return str(error)


def _make_warning_printer() -> Any:
    """Return a `showwarning` that prints each message once, although every fold may emit it."""
    shown: set[str] = set()

    def print_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown and len(shown) <= MAX_NOTES:
            shown.add(str(message))
            is_last = len(shown) > MAX_NOTES
            print_message("Note: further notes are omitted." if is_last else f"Note: {message}")

    return print_warning


def _parse_arguments(argv: list[str]) -> Namespace:
    if argv[:1] == ["run"]:  # argparse would take Snakemake's options for its own
        return Namespace(command="run", snakemake=argv[1:])
    parser = Parser(
        prog="hetreg",
        description="Regression with calibrated prediction intervals.",
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def add_command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"hetreg {name}: {summary}.")

    _add_compare_arguments(
        add_command("compare", "compare the methods on your table, and write a report")
    )
    _add_fit_arguments(add_command("fit", "fit a model to your table, and save it"))
    _add_predict_arguments(
        add_command("predict", "print new rows as CSV, with prediction, lower and upper added")
    )
    _add_evaluate_arguments(add_command("evaluate", "score a model on rows with known targets"))
    init = add_command("init", "start a study: write a commented config.yaml, overwriting nothing")
    init.add_argument("directory", metavar="DIR", type=Path)
    init.add_argument(
        "--example",
        choices=sorted(path.parent.name for path in EXAMPLES.glob("*/config.yaml")),
        help="write a small study with its own code to edit, instead of the papers' studies",
    )
    add_command("run", "run the study in this directory; all arguments go to Snakemake")

    arguments = parser.parse_args(argv)
    if arguments.version:
        print("hetreg", __version__)
        parser.exit()
    if arguments.command is None:
        parser.error(f"name a command: {', '.join(commands.choices)}")
    return arguments


def _add_compare_arguments(parser: ArgumentParser) -> None:
    _add_training_arguments(parser)
    add = parser.add_argument
    add("--out", metavar="DIR", type=Path, help="the output directory (compare-FILE-TARGET)")
    add(
        "--level",
        type=_parse_level,
        action="append",
        help="an interval's coverage (0.9); repeat for more",
    )
    add("--splits", metavar="N", type=_parse_positive_int, help="the number of train/test splits")
    _add_read_arguments(parser)


def _add_fit_arguments(parser: ArgumentParser) -> None:
    _add_training_arguments(parser)
    parser.add_argument("--out", metavar="MODEL", type=Path, required=True, help="the model file")
    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        metavar="NAME",
        default="HetCQRNN",
        help=f"one of {', '.join(MODEL_NAMES)} (%(default)s)",
    )
    add(
        "--set",
        **_make_repeatable("KEY=VALUE"),
        help="a model parameter, such as hidden=8 or lower=0",
    )
    add("--increasing", **_make_repeatable("COL"), help="every quantile increases with this column")
    add("--decreasing", **_make_repeatable("COL"), help="every quantile decreases with this column")
    add("--noise-scale", metavar="COL", help="WLS and NN: each row's known standard deviation")
    add(
        "--interval",
        type=str.lower,
        choices=["own", *WRAPPER_NAMES],
        default="own",
        help="the interval method (the model's own)",
    )
    add(
        "--calibration",
        **_make_repeatable("KEY=VALUE"),
        help="a wrapper parameter, such as method=split",
    )
    _add_read_arguments(parser)


def _add_predict_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a model file from hetreg fit or hetreg.save")
    add("file", metavar="FILE", type=Path, help="the new rows, or - for standard input")
    add("--out", metavar="PATH", type=Path, help="the CSV file to write (standard output)")
    add = parser.add_argument_group("the columns to add; repeat an option for more").add_argument
    add("--level", **_make_repeatable("L"), type=_parse_level, help="an interval's coverage (0.9)")
    add("--quantile", **_make_repeatable("TAU"), type=_parse_level, help="0.5 gives the median")
    add(
        "--threshold",
        **_make_repeatable("Y"),
        type=_parse_finite_number,
        help="the probability that the target exceeds Y",
    )
    add("--explain", action="store_true", help="each column's effect on prediction and width")
    _add_read_arguments(parser, with_text=False)


def _add_evaluate_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a model file from hetreg fit or hetreg.save")
    add("file", metavar="FILE", type=Path, help="rows with targets that the model has not seen")
    add("--target", metavar="COL", help="the column of observed values (as in hetreg fit)")
    add("--weight", metavar="COL", help="the column of row weights (as in hetreg fit)")
    add("--by", **_make_repeatable("COL"), help="also score each value of this column")
    add("--level", **_make_repeatable("L"), type=_parse_level, help="an interval's coverage (0.9)")
    add("--report", metavar="PATH", type=Path, help="write an HTML page with plots")
    _add_read_arguments(parser, with_text=False)


def _add_training_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        metavar="FILE",
        type=Path,
        help="text, Excel, Parquet, Stata, SPSS or SAS; - for standard input",
    )
    add("--target", metavar="COL", required=True, help="the column to predict")
    add("--drop", **_make_repeatable("COL"), help="a column to exclude; repeat for more")
    add("--group", metavar="COL", help="the unit of dependent rows; with --time, of each series")
    add("--time", metavar="COL", help="the time column; intervals are calibrated for later rows")
    add("--weight", metavar="COL", help="row weights: integer counts, or relative weights")
    add("--list-columns", action="store_true", help="show how every column was read")
    add(
        "--seed",
        metavar="N",
        type=_parse_seed,
        default=0,
        help="the seed of every random choice (0)",
    )
    add("--cores", metavar="N", type=_parse_positive_int, help="how many cores to use (all)")


def _add_read_arguments(parser: ArgumentParser, with_text: bool = True) -> None:
    add = parser.add_argument_group("reading the file, if a message asks for it").add_argument
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    add(
        "--header-row",
        metavar="N",
        type=_parse_positive_int,
        help="the row of column names, counted from 1",
    )
    add(
        "--separator",
        metavar="CHAR",
        type=_parse_separator,
        help="the field separator, tab or space",
    )
    add("--decimal", metavar="MARK", choices=[".", ","], help="the decimal mark: . or ,")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="how to read 01/02/24")
    add("--first-year", metavar="YEAR", type=_parse_year, help="the earliest two-digit year")
    add("--encoding", metavar="NAME", help="a text file's encoding, such as cp1252 (utf-8)")
    add("--missing", **_make_repeatable("TEXT"), help="another missing-value marker, such as -999")
    if with_text:
        add(
            "--text",
            **_make_repeatable("COL"),
            help="a column of categories, whatever they look like",
        )


def _make_repeatable(metavar: str) -> dict[str, Any]:
    """Return the `add_argument` keywords of an option that may be given several times."""
    return {"metavar": metavar, "action": "append", "default": []}


def _parse_level(text: str) -> float:
    if not (text.replace(".", "", 1).isdecimal() and 0 < float(text) < 1):
        raise ArgumentTypeError(f"give a number between 0 and 1, such as 0.9, not {text}")
    return float(text)


def _parse_finite_number(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise ArgumentTypeError(f"give a finite number, not {text}")


def _parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"give an integer of at least 1, not {text}")
    return int(text)


def _parse_seed(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"give an integer of at least 0, not {text}")
    return int(text)


def _parse_year(text: str) -> int:
    if not (text.isdecimal() and 1000 <= int(text) <= 2900):
        raise ArgumentTypeError(f"give a year with four digits, such as 1930, not {text}")
    return int(text)


def _parse_separator(text: str) -> str:
    character = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1:
        raise ArgumentTypeError(f"give one character, tab or space, not {text}")
    return character
