"""A whole program as a pickle, for another process of ours that has mapped the same file."""

import io
import pickle
from collections import deque
from collections.abc import Callable
from itertools import repeat
from operator import attrgetter
from typing import Any

import numpy as np

from inspector.ir.graph import Block, Node, Origin, SourceLocation, Value
from inspector.ir.program import Program
from inspector.ir.schema import Schema
from inspector.ir.schema_table import schema_key, schema_named
from inspector.ir.tensor import Array, Storage
from inspector.workspace.worker.transport import Unpickler, reference

_LINKED: tuple[Any, ...] = (Node, Value, Block)
"""These lead to each other without end, so they cross empty, and their fields follow a column at a time."""


def pack_program(program: Program, file: memoryview) -> bytes:
    """Weights that lie in `file` cross as their places in it."""
    start, buffer = _address(np.frombuffer(file, np.uint8)), io.BytesIO()
    empty: dict[Any, list[object]] = {kind: [] for kind in _LINKED}

    def without_fields(held: object) -> Any:
        empty[type(held)].append(held)
        return object.__new__, (type(held),)

    def by_place(storage: Storage) -> Any:
        offset = _address(storage.data) - start
        return (
            (reference, (slice(offset, offset + storage.size),))
            if 0 <= offset < len(file)
            else (Storage, (storage.data,))
        )

    reducers: dict[type, Callable[[Any], Any]] = {
        **dict.fromkeys(_LINKED, without_fields),
        Storage: by_place,
        Schema: lambda schema: (schema_named, (schema_key(schema),)),
        Origin: lambda origin: (Origin, (origin.scope, origin.source)),
        SourceLocation: lambda place: (SourceLocation, (place.file, place.line, place.column)),
    }
    pickler = pickle.Pickler(buffer, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = reducers
    pickler.dump(program)
    while kind := next(filter(empty.get, _LINKED), None):
        batch, empty[kind] = empty[kind], []
        pickler.dump((batch, {name: list(map(attrgetter(name), batch)) for name in kind.__slots__}))
    pickler.dump(None)
    return buffer.getvalue()


def unpack_program(payload: bytes, file: memoryview) -> Program:
    data = np.frombuffer(file, np.uint8)
    unpickler = Unpickler(payload, lambda place: Storage(data[place]))
    program: Program = unpickler.load()
    for batch, columns in iter(unpickler.load, None):
        for name, column in columns.items():
            deque(map(setattr, batch, repeat(name), column), maxlen=0)
    return program


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])
