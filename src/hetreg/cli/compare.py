"""`hetreg compare`: write a study of one table, and run the pipeline on it."""

import hashlib
import os
import re
import shlex
from argparse import Namespace
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Any

import yaml

from hetreg.cli.console import print_message, show_progress
from hetreg.cli.outputs import write_output
from hetreg.cli.parser import DEFAULT_LEVEL
from hetreg.cli.run import build_launcher_command
from hetreg.cli.tables import get_read_options, load_training_table, print_table_description
from hetreg.data.splits import ORIGIN_STEP, get_time_window
from hetreg.data.table.formats import STANDARD_INPUT, read_content
from hetreg.data.table.training import TrainingTable, require_splittable

METHODS = {
    "ols": {"model": "OLS"},
    "wls": {"model": "WLS"},
    "cqr": {"model": "CQR"},
    "nn_conformal": {"model": "NN", "interval": "conformal"},
    "cqrnn": {"model": "CQRNN"},
    "hetcqrnn": {"model": "HetCQRNN"},
    # The baseline: small trees, early stopping, and CV+ intervals whose width follows the noise
    "boosting": {
        "model": "sklearn.ensemble.HistGradientBoostingRegressor",
        "max_iter": 400,
        "max_leaf_nodes": 12,
        "min_samples_leaf": 5,
        "max_features": 0.6,
        "l2_regularization": 1.0,
        "early_stopping": True,
        "validation_fraction": 0.15,
        "n_iter_no_change": 15,
        "interval": "conformal",
        "calibration": {"conformity": "scaled", "n_folds": 5},
    },
}
OUTPUT_DIRECTORIES = ("results", "reports", "logs")
# Existing configs are compared with this text, so a change makes them count as edited.
CONFIG_HEADER = """\
# Written by `hetreg compare` (checksum {checksum}).
# To change the study, edit this file and use `hetreg run` in this folder.
"""


def main(arguments: Namespace) -> int:
    output_directory = arguments.out or Path(
        _make_slug(f"compare {arguments.file.stem} {arguments.target}")
    )
    _check_output_directory(output_directory)
    if str(arguments.file) == STANDARD_INPUT:  # the pipeline reads the table again
        content = read_content(arguments.file)
        arguments.file = output_directory / f"input-{hashlib.sha256(content).hexdigest()[:8]}.csv"
        write_output(arguments.file, content)
    with show_progress() as progress:
        progress.start_stage("Reading", 1)
        training = load_training_table(arguments)
        require_splittable(training)
        print_table_description(training, arguments.list_columns)
        config = _build_config(arguments, training, output_directory)
        config_text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        write_output(output_directory / "config.yaml", _prepend_header(config_text).encode())
        print_message(f"Comparing {len(config['methods'])} methods in {output_directory}")
    _run_pipeline(output_directory, arguments.cores)
    summary_path = output_directory / "reports" / "tables" / "compare-in-short.txt"
    if summary_path.exists():
        for line in summary_path.read_text(encoding="utf-8").splitlines():
            print_message(line)
    print(output_directory / "reports" / "index.html")
    return 0


def _run_pipeline(output_directory: Path, cores: int | None) -> None:
    """Run the launcher, which shows the progress and any error on standard error."""
    command = build_launcher_command("--cores", str(cores or "all"))
    with Popen(command, cwd=output_directory, stdout=DEVNULL) as pipeline:
        try:
            pipeline.wait()
        except KeyboardInterrupt:
            pipeline.wait()  # Snakemake got the signal too, and must release its lock
            raise
    if pipeline.returncode:
        raise ValueError(f"The pipeline failed. See above, and {output_directory / 'logs'}")


def _build_config(
    arguments: Namespace, training: TrainingTable, output_directory: Path
) -> dict[str, Any]:
    roles = {role: vars(arguments)[role] for role in ("drop", "group", "time", "weight")}
    dataset = {
        "path": os.path.relpath(arguments.file.resolve(), output_directory.resolve()),
        "target": training.y.name,
        **{role: columns for role, columns in roles.items() if columns},
        **get_read_options(arguments).model_dump(exclude_defaults=True),
    }
    n_splits = arguments.splits or _get_default_split_count(len(training.y))
    study: dict[str, Any] = {"replications": n_splits, "methods": list(METHODS)}
    if training.times is not None:
        window_count = _count_time_windows(training.times.nunique(), n_splits)
        study |= {"replications": window_count, "test_share": ORIGIN_STEP}
    return {
        "seed": arguments.seed,
        "levels": sorted(set(arguments.level or [DEFAULT_LEVEL])),
        "run": ["compare"],
        "datasets": {_make_slug(arguments.file.stem, "[A-Za-z0-9]"): dataset},
        "methods": METHODS,
        "studies": {"compare": study},
    }


def _get_default_split_count(n_rows: int) -> int:
    """Return fewer splits for a larger table, which has more test rows in each."""
    return 10 if n_rows <= 5_000 else 5 if n_rows <= 50_000 else 3


def _count_time_windows(period_count: int, max_count: int) -> int:
    """Return how many disjoint test windows, up to `max_count`, leave half the periods to train."""
    return sum(
        2 * get_time_window(period_count, index, ORIGIN_STEP)[0] >= max(period_count, 5)
        for index in range(max_count)
    )


def _make_slug(text: str, allowed_characters: str = r"\w") -> str:
    """Return a file name of at most 60 `allowed_characters` and hyphens, made from `text`."""
    return "-".join(re.findall(f"{allowed_characters}+", text))[:60].strip("-").lower() or "table"


def _prepend_header(config_text: str) -> str:
    return (
        CONFIG_HEADER.format(checksum=hashlib.sha256(config_text.encode()).hexdigest()[:12])
        + config_text
    )


def _check_output_directory(output_directory: Path) -> None:
    """Raise unless the directory is unused, or has an unedited config written by `compare`."""
    config = output_directory / "config.yaml"
    if output_directory.exists() and not output_directory.is_dir():
        raise ValueError(f"{output_directory} is a file. Give --out a directory")
    if config.exists():
        text = config.read_text(encoding="utf-8", errors="replace")
        if text != _prepend_header(text.split("\n", CONFIG_HEADER.count("\n"))[-1]):
            raise ValueError(
                f"{config} holds your own edits, which compare would overwrite. Run it as it is "
                f"with `cd {shlex.quote(str(output_directory))} && hetreg run`, or give --out "
                "another directory"
            )
    elif non_empty := [
        name for name in OUTPUT_DIRECTORIES if any((output_directory / name).glob("*"))
    ]:
        raise ValueError(
            f"{output_directory / non_empty[0]} has files that compare might overwrite. "
            "Give --out a new directory"
        )
