"""Values as JSON. What JSON lacks is an object with one key, which names the kind: `{"device": ["cuda", 1]}`.

Tensors, objects, lists and dicts can be shared and written to, so each stands once in a table and is named by its row.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.errors import InspectorError
from inspector.formats.recording.paths import ShortPaths
from inspector.formats.recording.storages import DigestedStorage, digest_of
from inspector.formats.recording.symbolic import decode_size, encode_size, with_expressions
from inspector.formats.recording.vocabulary import VOCABULARY, Record
from inspector.ir.dtypes import DType
from inspector.ir.graph import SourceLocation
from inspector.ir.scanner import Scanner
from inspector.ir.sizes import Expression
from inspector.ir.tensor import Array, PerChannel, Storage, Tensor
from inspector.ir.type_parser import TypeParser
from inspector.ir.types import Type, tensors_in
from inspector.ir.values import Object

_OBJECT = Record("object", Object, "class_name id")


class Encoder:
    def __init__(self) -> None:
        self.table: list[Any] = []
        self.blobs: dict[str, Array] = {}
        """The bytes of the storages, by their digest, so equal weights are saved once."""
        self.paths = ShortPaths()
        self._rows: dict[int, tuple[int, object]] = {}

    def __call__(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int) or isinstance(value, str):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": str(value)}
        if not isinstance(value, Tensor | Storage | Object | list | dict):
            return self._plain(value)
        if id(value) not in self._rows:
            row = len(self.table)
            # The value is kept so that its id() is not reused.
            self._rows[id(value)] = row, value
            self.table.append(None)
            self.table[row] = self._plain(value)
        return {"row": self._rows[id(value)][0]}

    def _plain(self, value: Any) -> Any:
        if isinstance(value, SourceLocation):
            value = replace(value, file=self.paths(value.file))
        if kind := VOCABULARY.by_class.get(type(value)):
            # A node's attributes never change, so they need no row.
            return {kind.name: [self._plain(v) if isinstance(v, dict) else self(v) for v in kind.values(value)]}
        match value:
            case tuple():
                return [self(item) for item in value]
            case list():
                return {"list": [self(item) for item in value]}
            case frozenset():
                return {"set": [self(item) for item in sorted(value)]}
            case Mapping():
                return {"dict": [[self(key), self(item)] for key, item in value.items()]}
            case Expression():
                return {"size": encode_size(value)}
            case Type() if any(tensor.expressions for tensor in tensors_in(value)):
                return {"symbolic-type": [str(value), *(self(tensor.expressions) for tensor in tensors_in(value))]}
            case Type():
                return {"type": str(value)}
            case np.generic():
                return self(value.item())
            case complex():
                return {"complex": [self(value.real), self(value.imag)]}
            case np.ndarray():
                return {"array": [self(DType.from_numpy(value.dtype)), *map(self, value.tolist())]}
            case Object():
                return {"object": [*_OBJECT.values(value), self._plain(value.slots)]}
            case Storage():
                digest = digest_of(value.data)
                self.blobs.setdefault(digest, value.data)
                return {"storage": digest}
        raise InspectorError(f"a {type(value).__name__} cannot be saved in a recording")


class Decoder:
    """Damaged data raises one of Python's own errors, which the reader turns into a message."""

    def __init__(self, table: list[Any], blob: Callable[[str], Array]) -> None:
        self._table, self._blob = table, blob
        self._rows: dict[int, Any] = {}
        self._types: dict[str, Type] = {}

    def __call__(self, data: Any, row: int | None = None) -> Any:
        if isinstance(data, list):
            return tuple([self(item) for item in data])
        if not isinstance(data, dict):
            return data
        ((kind, body),) = data.items()
        if kind == "row":
            if body not in self._rows:
                self._rows[body] = self(self._table[body], body)
            return self._rows[body]
        if kind in VOCABULARY.by_name:
            return _checked(VOCABULARY.by_name[kind].build([self(item) for item in body]))
        return self._container(kind, body, row) if kind in ("list", "dict", "object") else self._leaf(kind, body)

    def _container(self, kind: str, body: Any, row: int | None) -> Any:
        """It is in its row before it is filled, as it may hold itself."""
        made: Any = [] if kind == "list" else {} if kind == "dict" else _OBJECT.build(body)
        if row is not None:
            self._rows[row] = made
        if kind == "list":
            made.extend(map(self, body))
        elif kind == "dict":
            made.update((self(key), self(item)) for key, item in body)
        else:
            made.slots.update(self(body[2]))
        return made

    def _leaf(self, kind: str, body: Any) -> Any:
        match kind:
            case "type":
                if body not in self._types:
                    self._types[body] = TypeParser(Scanner(body)).parse()
                return self._types[body]
            case "symbolic-type":
                return with_expressions(self._leaf("type", body[0]), map(self, body[1:]))
            case "size":
                return decode_size(*body)
            case "float":
                return float(body)
            case "complex":
                return complex(*self(body))
            case "set":
                return frozenset(self(body))
            case "array":
                return np.array(self(body[1:]), self(body[0]).numpy)
            case "storage":
                return DigestedStorage(self._blob(body), body)
        raise ValueError(f"{kind!r} is no kind of value")


def _checked(record: Any) -> Any:
    if isinstance(record, Tensor):
        if not record.fits_storage():
            raise ValueError("a tensor reaches past the end of its storage")
        if record.dtype.is_quantized != (record.quantizer is not None):
            raise ValueError("a tensor's dtype and its quantizer disagree")
        quantizer = record.quantizer
        if isinstance(quantizer, PerChannel) and not (
            quantizer.scales.shape == quantizer.zero_points.shape == (record.sizes[quantizer.axis],)
        ):
            raise ValueError("a tensor does not have one scale for each channel")
    return record
