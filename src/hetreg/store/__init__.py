"""The model file: arrays and JSON in a zip archive, with a format version and never a pickle."""

from hetreg.store.archive import is_model_file, load, load_with_notes, pack, save, unpack
from hetreg.store.codec import ModelFileError, NotStorableError, is_storable

__all__ = [
    "ModelFileError",
    "NotStorableError",
    "is_model_file",
    "is_storable",
    "load",
    "load_with_notes",
    "pack",
    "save",
    "unpack",
]
