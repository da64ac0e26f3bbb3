"""Atomic file writes."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes | Iterable[bytes]) -> None:
    """Write a temporary file and rename it to `path`. A failure leaves `path` unchanged."""
    blocks = [content] if isinstance(content, bytes) else content
    destination = Path(path).resolve()  # follow symbolic links
    if destination.exists() and not destination.is_file():
        with destination.open("wb") as file:  # a device such as /dev/null must not be replaced
            file.writelines(blocks)
        return
    temporary_path = destination.with_name(f".hetreg-{secrets.token_hex(8)}.part")
    try:
        with temporary_path.open("xb") as file:
            file.writelines(blocks)
            file.flush()
            os.fsync(file.fileno())
        if destination.exists():
            shutil.copymode(destination, temporary_path)
        temporary_path.replace(destination)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)
