"""Find what third-party code reads, imports and runs, with an audit hook (PEP 578).

The hook cannot observe native code or a child process. For those, any existing file that a command
line or a script names is inferred to be a dependency.
"""

import importlib
import os
import re
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

import hetreg
from hetreg.study.checksums import parse_module
from hetreg.study.execution.dependencies import (
    INSTALL_DIRECTORY_NAMES,
    Dependencies,
    Fingerprints,
    fingerprint_module,
    fingerprint_package,
    fingerprint_path,
    to_portable_path,
)
from hetreg.study.execution.packages import BASE_PACKAGES, find_distributions

SCRIPT_SUFFIXES = {".r", ".py", ".sh", ".jl", ".m", ".pl", ".do", ".stan"}
# Their usual readers open the file in native code.
NATIVE_SUFFIXES = {".parquet", ".feather", ".arrow", ".h5", ".hdf5", ".nc", ".onnx", ".rds", ".r"}
SYSTEM_DIRECTORIES = "/bin /dev /etc /lib /lib64 /proc /run /sbin /sys /usr /Library /System"
IGNORED_DIRECTORY_NAMES = {*INSTALL_DIRECTORY_NAMES, "__pycache__", ".snakemake", ".cache"}
NUMBA_CACHE_SUFFIXES = (".nbi", ".nbc")
# File timestamps come from a coarser clock than time.time().
TIMESTAMP_RESOLUTION_SECONDS = 0.01


class DependencyTracer:
    """Trace this process from construction until `stop_tracing`.

    `import_paths` are the third-party names in the config, `arguments` is the text of the values
    passed to them, and `ignored_paths` are files that the pipeline itself reads.
    """

    def __init__(
        self, import_paths: Iterable[str], arguments: str, ignored_paths: Iterable[str]
    ) -> None:
        self._files: Fingerprints = {}
        self._modules: Fingerprints = {}
        self._inferred_files: Fingerprints = {}
        self._outputs = set(ignored_paths)
        self._packages = {name.partition(".")[0] for name in import_paths} - {"hetreg"}
        self._first_spawn_time = float("inf")
        self._run_directory = Path.cwd()
        self._system_directories = {
            *map(Path, [*SYSTEM_DIRECTORIES.split(), sys.prefix, sys.base_prefix]),
            Path(hetreg.__file__).parent,
        }
        self._busy_threads: set[int] = set()
        self._is_active = True
        self._infer_native_files(arguments, self._run_directory)
        sys.addaudithook(self._handle_event)
        self._import_module = importlib.import_module
        importlib.import_module = self._trace_import_module

    def stop_tracing(self) -> Dependencies:
        """End the trace, and return the dependencies without the job's own scratch files."""
        self._is_active = False
        importlib.import_module = self._import_module
        os.chdir(self._run_directory)
        output_directories = {str(Path(name).parent) for name in self._outputs} - {"."}
        files = {
            name: checksum
            for name, checksum in self._files.items()
            if name not in self._outputs
            and name not in output_directories
            and name not in self._modules
            and (checksum is None or Path(name).exists())
        }
        inferred_files = {
            name: checksum
            for name, checksum in self._inferred_files.items()
            if name not in self._outputs
            and name not in self._files
            and name not in self._modules
            and fingerprint_path(name) == checksum
        }
        modules = {
            name: syntax_hash
            for name, syntax_hash in self._modules.items()
            if name not in self._outputs and Path(name).exists()
        }
        packages = find_distributions(self._packages)
        return Dependencies(
            files=files,
            modules=modules,
            inferred_files=inferred_files,
            packages={name: fingerprint_package(name) for name in packages},
        )

    def _trace_import_module(self, name: str, package: str | None = None) -> ModuleType:
        """Wrap `import_module`, which raises no event for a module that was imported before."""
        module = self._import_module(name, package)
        if self._normalize_path(sys._getframe(1).f_code.co_filename) in self._modules:
            installed = _get_installed_package(Path(getattr(module, "__file__", None) or ""))
            self._packages |= {installed} - BASE_PACKAGES if installed else set()
        return module

    def _handle_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _HANDLED_EVENTS or not self._is_active:
            return
        thread = threading.get_ident()
        if thread in self._busy_threads:  # computing a checksum raises events too
            return
        self._busy_threads.add(thread)
        try:
            self._record_event(event, arguments, sys._getframe(1))
        finally:
            self._busy_threads.remove(thread)

    def _record_event(self, event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
        match event, arguments:
            case "exec", (CodeType(co_name="<module>", co_filename=path),):
                self._record_module(path, caller)
            case "import", (_, str(path), *_):  # an extension module
                self._record_read(path)
            case _ if _is_import_machinery(caller):
                pass
            case "open", (path, _, flags) if flags & (os.O_CREAT | os.O_TRUNC):
                self._record_write(path)
            case "os.rename", (_, path, *_):
                self._record_write(path)
            case "open", (path, *_) if not os.path.isdir(path):  # noqa: PTH112 (may be an int)
                self._record_read(path)
            case (("os.listdir" | "os.scandir"), (path,)):
                self._record_read(path or ".")
            case (("ctypes.dlopen" | "sqlite3.connect"), (path,)):
                self._record_read(path)
            case "os.system", (command,):
                self._record_command([command], None)
            case "subprocess.Popen", (_, command, directory, _):
                self._record_command(command, directory)

    def _normalize_path(self, path: Any) -> str | None:
        """Return the portable form of a user's `path`, and None for anything else."""
        if not isinstance(path, str | bytes | os.PathLike):
            return None
        absolute = Path(os.path.normpath(Path(os.fsdecode(path)).absolute()))
        if absolute.suffix in NUMBA_CACHE_SUFFIXES:
            return None
        for directory in (absolute, *absolute.parents):
            if directory == self._run_directory:
                break
            if directory in self._system_directories or directory.name in IGNORED_DIRECTORY_NAMES:
                return None
        return to_portable_path(absolute, self._run_directory)

    def _record_write(self, path: Any) -> None:
        if name := self._normalize_path(path):
            self._outputs.add(name)

    def _record_read(self, path: Any) -> None:
        name = self._normalize_path(path)
        if name is None or name in self._files or name in self._outputs:
            return
        path = self._run_directory / name
        if path.is_file() and path.stat().st_mtime >= self._first_spawn_time:
            self._outputs.add(name)  # written by a child process
        else:
            self._files[name] = fingerprint_path(name, self._run_directory)

    def _record_module(self, filename: str, caller: FrameType | None) -> None:
        name, path = self._normalize_path(filename), Path(filename)
        if name and path.suffix == ".py" and path.is_file():
            self._modules.setdefault(name, fingerprint_module(filename))
            imported = {module.partition(".")[0] for module in parse_module(path).imports}
            self._packages |= imported - BASE_PACKAGES
            self._infer_native_files(path.read_text(errors="replace"), path.parent)
        elif package := _get_installed_package(path):  # perhaps through __import__
            while caller and _is_import_machinery(caller):
                caller = caller.f_back
            if caller and self._normalize_path(caller.f_code.co_filename) in self._modules:
                self._packages |= {package} - BASE_PACKAGES

    def _record_command(self, command: Any, directory: Any) -> None:
        now = time.time() - TIMESTAMP_RESOLUTION_SECONDS
        self._first_spawn_time = min(self._first_spawn_time, now)
        working_directory = Path(os.fsdecode(directory or ".")).absolute()
        for argument in map(os.fsdecode, command):
            for word in [argument, *_split_words(argument)]:
                self._infer_file(working_directory / word, working_directory)

    def _infer_native_files(self, text: str, directory: Path) -> None:
        for word in _split_words(text):
            if Path(word).suffix.lower() in NATIVE_SUFFIXES:
                for parent in (self._run_directory, directory):
                    self._infer_file(parent / word, self._run_directory)

    def _infer_file(self, path: Path, working_directory: Path) -> None:
        """Record `path` if it exists and, if it is a script, the files that it names."""
        # Unlike Path.is_file, this returns False for a word that is too long to be a file name.
        if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113
            return
        name = self._normalize_path(path)
        if name is None or name in self._inferred_files or name in self._outputs:
            return
        self._inferred_files[name] = fingerprint_path(name, self._run_directory)
        if _is_script(path):
            self._files.setdefault(name, self._inferred_files[name])
            suffixes = ("", ".py") if path.suffix == ".py" else ("",)
            for word in _split_words(path.read_text(errors="replace")):
                for parent in {working_directory, path.parent}:
                    for suffix in suffixes:
                        self._infer_file(parent / (word + suffix), working_directory)


_HANDLED_EVENTS = {
    *("exec", "import", "open", "os.rename", "os.listdir", "os.scandir"),
    *("ctypes.dlopen", "sqlite3.connect", "os.system", "subprocess.Popen"),
}


def _is_import_machinery(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "")
    return module.startswith(("importlib", "_frozen_importlib", "zipimport", "linecache"))


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() in SCRIPT_SUFFIXES or file.read(2) == b"#!"


def _split_words(text: str) -> set[str]:
    """Return the quoted strings and the unquoted words of `text`, as candidate paths."""
    patterns = (r'"([^"\n\0]+)"', r"'([^'\n\0]+)'", r"[\w./+-]+")
    return {word for pattern in patterns for word in re.findall(pattern, text)}


def _get_installed_package(path: Path) -> str | None:
    """Return the top-level package of the file at `path`, if it is installed."""
    for parent, child in zip(path.parts, path.parts[1:], strict=False):
        if parent in INSTALL_DIRECTORY_NAMES:
            return child.partition(".")[0]
    return None
