"""The bytes of a recording's tensors, which are named by their digest."""

import hashlib

import numpy as np

from inspector.errors import CannotRunError
from inspector.ir.tensor import Array, Storage


def digest_of(data: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(data).data).hexdigest()[:32]


class DigestedStorage(Storage):
    """It is checked when its bytes are first read, so opening a recording does not read its weights."""

    __slots__ = ("_digest", "_unchecked")

    def __init__(self, data: Array, digest: str) -> None:
        self._unchecked, self._digest = data, digest

    @property
    def size(self) -> int:
        return self._unchecked.size

    def __getattr__(self, name: str) -> Array:
        """Python calls this only while the slot `data` is empty."""
        if name != "data":
            raise AttributeError(name)
        if digest_of(self._unchecked) != self._digest:
            raise CannotRunError("the recording is damaged: a tensor does not match its digest. Copy the file again")
        self.data = self._unchecked
        return self.data
