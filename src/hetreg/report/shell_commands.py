"""The `hetreg fit` and `hetreg predict` command lines that the report suggests."""

import shlex
from typing import Any

from hetreg.data.read_options import ReadOptions

MODEL_PATH = "model.hetreg"
DEFAULT_PREDICT_LEVEL = 0.9


def format_fit_command(method_config: dict[str, Any], dataset_config: dict[str, Any]) -> str | None:
    """Return the `hetreg fit` command, or None if the method has steps or an imported model."""
    if method_config["steps"] or "." in method_config["model"]:
        return None
    options = {
        key: dataset_config.get(key) for key in ("target", "drop", "group", "time", "weight")
    }
    read_options = ReadOptions(
        **{key: dataset_config[key] for key in ReadOptions.model_fields if key in dataset_config}
    )
    options |= read_options.model_dump(mode="json", exclude_defaults=True)
    options |= {
        "model": method_config["model"],
        "set": [f"{key}={value}" for key, value in method_config["arguments"].items()],
        "interval": None if method_config["interval"] == "own" else method_config["interval"],
        "calibration": [f"{key}={value}" for key, value in method_config["calibration"].items()],
        "out": MODEL_PATH,
    }
    formatted_options = [
        format_option(name, value)
        for name, values in options.items()
        for value in (values if isinstance(values, list) else [values])
        if value is not None
    ]
    path = dataset_config["path"]
    if path.startswith("-"):
        path = f"./{path}"  # otherwise parsed as an option
    return " ".join(["hetreg fit", shlex.quote(path), *formatted_options])


def format_predict_command(level: float) -> str:
    level_option = "" if level == DEFAULT_PREDICT_LEVEL else f" --level {level}"
    return f"hetreg predict {MODEL_PATH} new-rows.csv{level_option}"


def format_option(name: str, value: object) -> str:
    """Format a shell-quoted option, as `--name=value` if `value` starts with a dash."""
    separator = "=" if str(value).startswith("-") else " "
    return f"--{name.replace('_', '-')}{separator}{shlex.quote(str(value))}"
