"""The zip archive of a model file: `contents.json`, and one `.npy` array pool per dtype."""

import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from hetreg.store import schema
from hetreg.store.codec import Deserializer, ModelFileError, NotStorableError, Serializer
from hetreg.store.migrations import MIGRATIONS
from hetreg.utils.io import write_atomically

FORMAT = "hetreg"
VERSION = 2
CONTENTS = "contents.json"
ZIP_HEADER_BYTES = 30  # the offset of the first member's name
# The members that are read may expand to the larger of these two limits.
MIN_SIZE_LIMIT = 128 * 2**20
MAX_COMPRESSION_RATIO = 50


def save(model: Any, path: str | os.PathLike[str], notes: dict[str, Any] | None = None) -> None:
    """Write a fitted estimator to a model file, atomically.

    Parameters
    ----------
    model : estimator
        A fitted hetreg estimator that contains no third-party estimator.
    path : str or path-like
        The destination. An existing file is replaced.
    notes : dict, default=None
        Metadata to store with the model, which `load_with_notes` returns.

    Raises
    ------
    NotStorableError
        If `model` is unfitted, or contains an object that would need a pickle.

    Examples
    --------
    >>> import hetreg
    >>> model = hetreg.OLS().fit([[0], [1], [2]], [1, 3, 5])
    >>> hetreg.save(model, "line.hetreg")
    """
    content = pack({"model": model, "notes": notes or {}})
    if not isinstance(model, BaseEstimator) or not hasattr(model, "n_features_in_"):
        raise NotStorableError(f"This {type(model).__name__} is not a fitted estimator: fit first")
    write_atomically(path, content)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the estimator in a model file, without running code from the file.

    Parameters
    ----------
    path : str or path-like
        A file written by `save` or `hetreg fit`, in this or an earlier release.

    Returns
    -------
    estimator
        The fitted estimator.

    Raises
    ------
    ModelFileError
        If the file is damaged, exceeds the size limit, or has a later format version.

    Examples
    --------
    >>> import hetreg
    >>> hetreg.save(hetreg.OLS().fit([[0], [1], [2]], [1, 3, 5]), "line.hetreg")
    >>> hetreg.load("line.hetreg").predict([[3]])
    array([7.])
    """
    return load_with_notes(path)[0]


def load_with_notes(path: str | os.PathLike[str]) -> tuple[Any, dict[str, Any]]:
    """Read the estimator in a model file, and the metadata saved with it.

    Parameters
    ----------
    path : str or path-like
        A file written by `save` or `hetreg fit`.

    Returns
    -------
    model : estimator
        The fitted estimator.
    notes : dict
        The `notes` that were passed to `save`.

    Examples
    --------
    >>> from hetreg import OLS, store
    >>> store.save(OLS().fit([[0], [1], [2]], [1, 3, 5]), "line.hetreg", {"unit": "kg"})
    >>> store.load_with_notes("line.hetreg")
    (OLS(), {'unit': 'kg'})
    """
    match unpack(Path(path).read_bytes(), os.fspath(path)):
        case {"model": BaseEstimator() as model, "notes": dict(notes)}:
            return model, notes
    raise ModelFileError(f"{path} is a hetreg file, but not that of a single model")


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Return whether the file has a model file's header, even if the rest is damaged."""
    with Path(path).open("rb") as file:
        header = file.read(ZIP_HEADER_BYTES + len(CONTENTS))
    return len(header) == ZIP_HEADER_BYTES + len(CONTENTS) and _matches_header(header)


def pack(value: Any) -> bytes:
    """Serialize estimators, arrays and built-in values to the bytes of an archive.

    Parameters
    ----------
    value : object
        Any nesting of lists, tuples and dicts with string keys around such values.

    Returns
    -------
    bytes
        The archive. Equal values give equal bytes.

    Examples
    --------
    >>> from hetreg.store import pack
    >>> pack({"level": 0.9}) == pack({"level": 0.9})
    True
    """
    serializer = Serializer()
    contents = {"format": FORMAT, "version": VERSION, "value": serializer.serialize_value(value)}
    text = json.dumps(contents, separators=(",", ":"), allow_nan=False)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:  # a default ZipInfo has a fixed timestamp
        archive.writestr(zipfile.ZipInfo(CONTENTS), text, zipfile.ZIP_DEFLATED)
        for name, pool in serializer.build_pools().items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, pool, allow_pickle=False)
    return buffer.getvalue()


def unpack(content: bytes, source: str = "The data") -> Any:
    """Deserialize the bytes of an archive.

    Parameters
    ----------
    content : bytes
        The result of `pack`, in this or an earlier release.
    source : str, default="The data"
        The name of `content` in an error message.

    Returns
    -------
    object
        The value that was passed to `pack`.

    Examples
    --------
    >>> from hetreg.store import pack, unpack
    >>> unpack(pack({"levels": (0.8, 0.9)}))
    {'levels': (0.8, 0.9)}
    """
    tree = None
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            reader = _MemberReader(archive, len(content), source)
            tree = _migrate_contents(json.loads(reader.read_member(CONTENTS)), source)
            return Deserializer(reader).deserialize_node(tree)
    except (ModelFileError, MemoryError):
        raise
    except Exception as error:  # corruption surfaces as an error of zipfile, zlib, json or numpy
        _import_classes(tree)  # a failed import is a fault of the installation: raise it as it is
        if not _matches_header(content):
            raise ModelFileError(f"{source} is not a hetreg model file") from error
        raise ModelFileError(
            f"{source} is damaged ({error}). Copy it again, or fit the model again"
        ) from error


class _MemberReader(dict[str, np.ndarray]):
    """The array pools of an archive, each read on first use, within a limit on the total size."""

    def __init__(self, archive: zipfile.ZipFile, file_size: int, source: str) -> None:
        self._archive, self._source = archive, source
        self._max_bytes = max(MIN_SIZE_LIMIT, MAX_COMPRESSION_RATIO * file_size)
        self._n_bytes = 0

    def __missing__(self, name: str) -> np.ndarray:
        self[name] = np.load(io.BytesIO(self.read_member(f"{name}.npy")))
        return self[name]

    def read_member(self, name: str) -> bytes:
        info = self._archive.getinfo(name)
        self._n_bytes += info.file_size
        if self._n_bytes > self._max_bytes:
            raise ModelFileError(
                f"{self._source} expands to at least {self._n_bytes:,} bytes, and the limit for a "
                f"file of its size is {self._max_bytes:,}. Use the file as hetreg saved it"
            )
        with self._archive.open(info) as member:
            return member.read(info.file_size)


def _matches_header(content: bytes) -> bool:
    """Return whether `content` begins like a model file, as far as it extends."""
    name = content[ZIP_HEADER_BYTES : ZIP_HEADER_BYTES + len(CONTENTS)]
    return b"PK".startswith(content[:2]) and CONTENTS.encode().startswith(name)


def _import_classes(tree: Any) -> None:
    """Import the class of every known type tag in the JSON tree."""
    nodes = [tree]
    while nodes:
        match nodes.pop():
            case dict(node):
                tag = node.get("estimator", node.get("record"))
                if isinstance(tag, str) and tag in schema.CLASS_PATHS:
                    schema.get_class(tag)
                nodes.extend(node.values())
            case list(items):
                nodes.extend(items)


def _migrate_contents(contents: dict[str, Any], source: str) -> Any:
    """Return the JSON tree in the current format version."""
    if contents["format"] != FORMAT:
        raise ValueError(f"its format is {contents['format']!r}")
    if contents["version"] > VERSION:
        raise ModelFileError(
            f"{source} has format version {contents['version']}, and this hetreg reads up to "
            f"version {VERSION}. Upgrade hetreg to open it"
        )
    tree = contents["value"]
    for version in range(contents["version"], VERSION):
        tree = MIGRATIONS[version](tree)
    return tree
