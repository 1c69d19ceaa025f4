"""A zip as PyTorch writes them, mapped read-only so that weights stay on disk until they are used."""

from __future__ import annotations

import io
import mmap
import os
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from inspector import limits
from inspector.errors import InspectorError
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Storage

ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED = 1


def map_file(path: Path) -> memoryview:
    """The bytes of a file, which are read only as they are touched."""
    try:
        if path.is_dir():
            raise InspectorError("this is a directory, not a file")
        with path.open("rb") as file:
            if os.name == "nt" and path.stat().st_size <= limits.TEXT_BYTES:  # There a mapped file cannot be replaced.
                return memoryview(file.read())
            try:
                return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            except (OSError, ValueError):  # An empty file or a pipe cannot be mapped.
                data = file.read(limits.TEXT_BYTES + 1)
    except FileNotFoundError:
        raise InspectorError("there is no such file") from None
    except OSError as error:
        raise InspectorError(f"the file cannot be read: {error.strerror}") from None
    if len(data) > limits.TEXT_BYTES:
        raise InspectorError(f"a stream is read only up to {limits.TEXT_BYTES >> 20} MiB; save it as a file")
    return memoryview(data)


class Archive:
    """Entries are named without the root folder: `data.pkl`, `code/__torch__.py`. `name in archive` tests for one."""

    def __init__(self, data: memoryview | bytes) -> None:
        self._data = memoryview(data)
        self._entries = _without_root(_directory(self._data))
        self._storages: dict[str, Storage] = {}
        self._unpacked = 0
        self._is_big_endian = "byteorder" in self and self.read("byteorder").strip() == b"big"

    @staticmethod
    def open(path: Path) -> Archive:
        return Archive(map_file(path))

    @property
    def names(self) -> list[str]:
        return list(self._entries)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def read(self, name: str) -> bytes:
        """An entry that holds code, a pickle or other description."""
        if self._entry(name).file_size > limits.TEXT_BYTES:
            raise InspectorError(f"the entry {name} is over the size limit of {limits.TEXT_BYTES >> 20} MiB")
        return bytes(self.view(name))

    def text(self, name: str) -> str:
        return self.read(name).decode(errors="replace")

    def storage(self, name: str, dtype: DType) -> Storage:
        """The raw elements in an entry, not yet read. Asking again gives the same storage, so views stay views."""
        if name not in self._storages:
            data = np.frombuffer(self.view(name), np.uint8)
            if self._is_big_endian:
                width = dtype.itemsize // (2 if dtype.is_complex else 1)
                data = data[: data.size - data.size % width].view(f"u{width}").byteswap().view(np.uint8)
                data.flags.writeable = False
            self._storages[name] = Storage(data)
        return self._storages[name]

    def nested(self, name: str) -> Archive:
        """The zip in an entry."""
        try:
            return Archive(self.view(name))
        except InspectorError as error:
            raise InspectorError(f"in the entry {name}, {error}") from None

    def view(self, name: str) -> memoryview:
        """The bytes of an entry; unless it is compressed, without a copy."""
        entry = self._entry(name)
        header = self._data[max(entry.header_offset, 0) :][: _LOCAL_HEADER.size]
        if len(header) < _LOCAL_HEADER.size or header[:4] != ZIP_SIGNATURES[0]:
            raise InspectorError(f"the zip is damaged: the entry {name} is not where its directory says")
        _, name_length, extra_length = _LOCAL_HEADER.unpack(header)
        start = entry.header_offset + _LOCAL_HEADER.size + name_length + extra_length
        packed = self._data[start : start + entry.compress_size]
        if len(packed) < entry.compress_size:
            raise InspectorError(f"the zip is truncated: the entry {name} reaches past its end")
        if entry.flag_bits & _ENCRYPTED:
            raise InspectorError(f"the entry {name} is encrypted")
        return packed if entry.compress_type == zipfile.ZIP_STORED else self._inflate(name, entry, packed)

    def _entry(self, name: str) -> zipfile.ZipInfo:
        if name not in self._entries:
            raise InspectorError(f"the archive is incomplete: its entry {name} is missing")
        return self._entries[name]

    def _inflate(self, name: str, entry: zipfile.ZipInfo, packed: memoryview) -> memoryview:
        if entry.compress_type != zipfile.ZIP_DEFLATED:
            raise InspectorError(f"the entry {name} is compressed by a method that PyTorch does not use")
        self._unpacked += entry.file_size
        if self._unpacked > limits.UNPACKED_BYTES:
            raise InspectorError(f"the zip unpacks to over {limits.UNPACKED_BYTES >> 30} GiB, which is the size limit")
        try:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, entry.file_size + 1)
        except zlib.error:
            data = None
        # PyTorch can be told to leave checksums at zero.
        if data is None or len(data) != entry.file_size or entry.CRC not in (0, zlib.crc32(data)):
            raise InspectorError(f"the zip is damaged: the entry {name} does not unpack")
        return memoryview(data)


def _directory(data: memoryview) -> list[zipfile.ZipInfo]:
    try:
        entries = zipfile.ZipFile(_Reader(data)).infolist()
    except (zipfile.BadZipFile, NotImplementedError, OSError, OverflowError, ValueError, struct.error):
        raise InspectorError(
            "the zip is truncated or damaged: its directory cannot be read. Copy or download the file again"
        ) from None
    # Zipping a model again on macOS adds a folder of its own.
    return [entry for entry in entries if not entry.filename.endswith("/") and "__MACOSX/" not in entry.filename]


def _without_root(entries: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    roots = {entry.filename[: entry.filename.find("/") + 1] for entry in entries}
    root = roots.pop() if len(roots) == 1 else ""
    return {entry.filename.removeprefix(root): entry for entry in entries}


class _Reader(io.RawIOBase):
    """A file over memory. `io.BytesIO` would copy it, and so read all of a mapped model."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._position = data, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, len(self._data))[whence]
        if position < 0:
            raise OSError("a seek before the start")
        self._position = position
        return position

    def read(self, size: Any = -1) -> bytes:
        chunk = self._data[self._position :][: size if size >= 0 else None]
        self._position += len(chunk)
        return bytes(chunk)
