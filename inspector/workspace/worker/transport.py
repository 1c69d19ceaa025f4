"""How the window and its worker talk: framed pickles, over a pipe that only these two processes hold.

Both have read the same file, so what the file holds crosses as a number. A new tensor's bytes cross as a mapped file.
"""

from __future__ import annotations

import io
import os
import pickle
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from inspector.ir.program import Program
from inspector.ir.tensor import Array, Storage, Tensor
from inspector.ir.values import Object

HEADER = struct.Struct("<Q")
"""The length of the pickle that follows."""

# Each mapped file holds a descriptor open, so many tensors share one sparse file.
_FILE_BYTES = 256 << 20
_ALIGNMENT = 64
_HOLDERS = (Tensor, Object, list, tuple, dict)


class Extent(NamedTuple):
    """Where a storage lies in the shared files."""

    file: str
    offset: int
    size: int


class Shelf:
    """Storages in the files of a folder that both processes see. Each is written once and mapped once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._places: WeakKeyDictionary[Storage, Extent] = WeakKeyDictionary()
        self._storages: WeakValueDictionary[Extent, Storage] = WeakValueDictionary()
        self._maps: dict[str, Array] = {}
        self._free = Extent("", 0, -1)

    def put(self, storage: Storage) -> Extent:
        if storage not in self._places:
            place = self._reserve(storage.data.size)
            with (self._folder / place.file).open("r+b") as file:
                file.seek(place.offset)
                file.write(np.ascontiguousarray(storage.data).data)
            self._note(place, storage)
        return self._places[storage]

    def get(self, place: Extent) -> Storage:
        storage = self._storages.get(place)
        if storage is None:
            if place.file not in self._maps:
                self._maps[place.file] = np.asarray(np.memmap(self._folder / place.file, np.uint8, "r"))
            storage = Storage(self._maps[place.file][place.offset : place.offset + place.size])
            self._note(place, storage)
        return storage

    def _note(self, place: Extent, storage: Storage) -> None:
        self._places[storage], self._storages[place] = place, storage

    def _reserve(self, size: int) -> Extent:
        room = (size // _ALIGNMENT + 1) * _ALIGNMENT
        if room > self._free.size:
            self._free = Extent(f"tensors-{os.urandom(8).hex()}", 0, max(room, _FILE_BYTES))
            with (self._folder / self._free.file).open("xb") as file:
                file.truncate(self._free.size)
        name, offset, free = self._free
        self._free = Extent(name, offset + room, free - room)
        return Extent(name, offset, size)


class Wire:
    """One end of the pipe. Make it before any step is applied, so that both ends number the same things alike."""

    def __init__(self, program: Program, folder: Path) -> None:
        self._shelf = Shelf(folder)
        self._loaded = _held_by(program)
        self._numbers = {id(held): number for number, held in enumerate(self._loaded)}

    def pack(self, message: object) -> bytes:
        buffer = io.BytesIO()
        pickler = pickle.Pickler(buffer, pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = dict.fromkeys((Storage, Tensor, Object), self._reduce)
        pickler.dump(message)
        return framed(buffer.getvalue())

    def unpack(self, payload: bytes) -> Any:
        return Unpickler(payload, self._resolve).load()

    def _reduce(self, held: Storage | Tensor | Object) -> Any:
        if id(held) in self._numbers:
            return reference, (self._numbers[id(held)],)
        if isinstance(held, Storage):
            return reference, (self._shelf.put(held),)
        return held.__reduce_ex__(pickle.HIGHEST_PROTOCOL)

    def _resolve(self, key: int | Extent) -> object:
        return self._shelf.get(key) if isinstance(key, Extent) else self._loaded[key]


def framed(payload: bytes) -> bytes:
    return HEADER.pack(len(payload)) + payload


def take_frame(received: bytearray) -> bytes | None:
    """Remove and return the first payload, if all of it has arrived."""
    if len(received) < HEADER.size:
        return None
    end = HEADER.size + HEADER.unpack_from(received)[0]
    if len(received) < end:
        return None
    payload = bytes(received[HEADER.size : end])
    del received[:end]
    return payload


def reference(key: object) -> object:
    """A name in the pickle, for which the receiving end puts its own look-up."""
    raise pickle.UnpicklingError(f"only our Unpickler can resolve {key}")


class Unpickler(pickle.Unpickler):
    """Looks up each `reference` with `resolve`."""

    def __init__(self, payload: bytes, resolve: Callable[[Any], object]) -> None:
        super().__init__(io.BytesIO(payload))
        self._resolve = resolve

    def find_class(self, module: str, name: str) -> Any:
        return self._resolve if (module, name) == (__name__, reference.__name__) else super().find_class(module, name)


def _held_by(program: Program) -> list[Storage | Tensor | Object]:
    """The window waits for this before its first picture, so it makes no paths, as `walk` would."""
    pending: list[Any] = [program.root, program.samples]
    pending += [value for node in program.nodes.values() for value in node.attributes.values()]
    held: dict[int, Any] = {}
    for value in pending:
        if isinstance(value, _HOLDERS) and id(value) not in held:
            held[id(value)] = value
            inner = value.slots if isinstance(value, Object) else value
            pending += inner.values() if isinstance(inner, dict) else () if isinstance(inner, Tensor) else inner
    found = [value for value in held.values() if isinstance(value, (Tensor, Object))]
    return [*found, *dict.fromkeys(item.storage for item in found if isinstance(item, Tensor))]
