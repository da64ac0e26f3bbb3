"""Serialize fitted state as a JSON tree, with its arrays concatenated in one pool per dtype.

None, booleans, numbers, strings and lists map to JSON directly. Any other value is a JSON object
whose first key gives the node type; docs/model-file.md lists the types.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from hetreg.store import schema

NUMERIC_DTYPE_KINDS = "biuf"


class NotStorableError(ValueError):
    """The model contains an object that only a pickle could store."""


class ModelFileError(ValueError):
    """The file is not a model file that this release can read."""


class Serializer:
    """Converts values to JSON trees, and collects their arrays."""

    def __init__(self) -> None:
        self._arrays: dict[str, list[np.ndarray]] = defaultdict(list)
        self._pool_sizes: dict[str, int] = defaultdict(int)

    def build_pools(self) -> dict[str, np.ndarray]:
        return {name: np.concatenate(arrays) for name, arrays in sorted(self._arrays.items())}

    def serialize_value(self, value: Any) -> Any:
        match value:
            case None | int() | str():
                return value
            case float():
                return float(value) if math.isfinite(value) else {"float": str(value)}
            case np.ndarray():
                return self._serialize_array(value)
            case np.generic():
                return {"scalar": self._serialize_array(np.asarray(value))}
            case list() | range():
                return [self.serialize_value(item) for item in value]
            case tuple() if type(value) is tuple:
                return {"tuple": [self.serialize_value(item) for item in value]}
            case dict() if all(isinstance(key, str) for key in value):
                return {"dict": self._serialize_mapping(value)}
            case np.random.RandomState():
                raise NotStorableError(
                    "Cannot store random_state=RandomState(...) in a model file. Replace it with "
                    "an integer or None, using set_params: the fitted model does not change"
                )
        return self._serialize_instance(value)

    def _serialize_mapping(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.serialize_value(value) for name, value in values.items()}

    def _serialize_array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind not in NUMERIC_DTYPE_KINDS:
            return {"objects": self.serialize_value(array.ravel().tolist()), "shape": array.shape}
        pool = _get_pool_name(array.dtype)
        # Memory order is stored because it determines the summation order of a matrix product.
        order: Any = "F" if np.isfortran(array) else "C"
        start = self._pool_sizes[pool]
        self._arrays[pool].append(array.ravel(order))
        self._pool_sizes[pool] += array.size
        return {"array": pool, "start": start, "shape": array.shape, "order": order}

    def _serialize_instance(self, value: Any) -> dict[str, Any]:
        cls: type = type(value)
        tag = schema.get_tag(cls)
        if tag is None:
            raise NotStorableError(
                f"Cannot store {schema.get_class_path(cls)} in a model file, which supports only "
                "hetreg's estimators: any other would need a pickle, and loading one can run code"
            )
        if isinstance(value, BaseEstimator):
            state = value.__getstate__()
            attributes = {name: item for name, item in state.items() if name.endswith("_")}
            return {
                "estimator": tag,
                "parameters": self._serialize_mapping(value.get_params(deep=False)),
                "attributes": self._serialize_mapping(attributes),
            }
        values = {name: getattr(value, name) for name in get_field_names(cls)}
        return {"record": tag, "fields": self._serialize_mapping(values)}


class Deserializer:
    """Converts JSON trees back to values."""

    def __init__(self, pools: Mapping[str, np.ndarray]) -> None:
        self._pools = pools

    def deserialize_node(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.deserialize_node(item) for item in node]
        if not isinstance(node, dict):
            return node
        match node:
            case {"array": pool, "start": start, "shape": shape, "order": order}:
                flat = self._pools[pool][start : start + math.prod(shape)]
                return flat.copy().reshape(shape, order=order)
            case {"record": tag, "fields": values}:
                return schema.get_class(tag)(**self._deserialize_mapping(values))
            case {"estimator": tag, "parameters": parameters, "attributes": attributes}:
                estimator = schema.get_class(tag)(**self._deserialize_mapping(parameters))
                vars(estimator).update(self._deserialize_mapping(attributes))
                return estimator
            case {"tuple": items}:
                return tuple(self.deserialize_node(items))
            case {"dict": items}:
                return self._deserialize_mapping(items)
            case {"objects": items, "shape": shape}:
                return np.fromiter(self.deserialize_node(items), dtype=object).reshape(shape)
            case {"scalar": array}:
                return self.deserialize_node(array)[()]
            case {"float": text}:
                return float(text)
        raise ValueError(f"unknown node type with the keys {list(node)}")

    def _deserialize_mapping(self, nodes: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.deserialize_node(node) for name, node in nodes.items()}


def is_storable(model: Any) -> bool:
    """Return whether a model file can hold `model`, which may be unfitted."""
    try:
        Serializer().serialize_value(model)
    except NotStorableError:
        return False
    return True


@cache
def get_field_names(cls: Any) -> tuple[str, ...]:
    """Return the constructor fields of a dataclass or named tuple."""
    if is_dataclass(cls):
        return tuple(field.name for field in fields(cls) if field.init)
    return cls._fields


@cache  # numpy builds the name in Python, and a fit job stores many thousands of arrays
def _get_pool_name(dtype: np.dtype) -> str:
    return dtype.name
