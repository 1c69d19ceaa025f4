"""Whether real tensors overlap in memory: PyTorch's quick answers, and the exact ones."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.lib.stride_tricks import as_strided

from inspector.ir.tensor import Array, Storage, Tensor, extent, is_dense

_EXACT_WORK: Any = 10_000_000
"""The exact question is NP-hard. Past this many tries, far more than real views need, it has no answer."""


class Overlap(Enum):
    NO = "no"
    PARTIAL = "partial"
    FULL = "full"
    TOO_HARD = "too_hard"

    def __str__(self) -> str:
        return self.value.replace("_", " ")


@dataclass(frozen=True, slots=True)
class Footprint:
    """Where a tensor lay at one moment of a run. `tensor` and `storage` are serial numbers of the objects."""

    tensor: int
    storage: int
    storage_bytes: int
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int

    @property
    def byte_range(self) -> range:
        return range(self.offset * self.itemsize, (self.offset + extent(self.sizes, self.strides)) * self.itemsize)

    @property
    def is_empty(self) -> bool:
        return 0 in self.sizes

    def byte_offsets(self) -> Array:
        """The first byte of each element."""
        offsets: Array = np.array(self.offset)
        for size, stride in zip(self.sizes, self.strides, strict=True):
            offsets = np.add.outer(offsets, np.arange(size) * stride)
        return offsets.reshape(-1) * self.itemsize


class Surveyor:
    """Takes footprints without keeping the tensors alive."""

    def __init__(self) -> None:
        self._serials: WeakKeyDictionary[Tensor | Storage, int] = WeakKeyDictionary()
        self._next = count()

    def __call__(self, tensor: Tensor) -> Footprint:
        serial, storage = (self._serials.setdefault(held, next(self._next)) for held in (tensor, tensor.storage))
        size, itemsize = tensor.storage.data.size, tensor.dtype.itemsize
        return Footprint(serial, storage, size, tensor.offset, tensor.sizes, tensor.strides, itemsize)


def overlap_status(a: Footprint, b: Footprint) -> tuple[Overlap, str]:
    """PyTorch's `get_overlap_status`, with the test that decided it."""
    if a.tensor == b.tensor:
        return Overlap.FULL, "they are the same tensor"
    if a.is_empty or b.is_empty:
        return Overlap.NO, "one has no elements"
    if not (is_dense(a.sizes, a.strides) and is_dense(b.sizes, b.strides)):
        return Overlap.TOO_HARD, "one has gaps or repeats, and PyTorch gives up before it looks at the storages"
    if a.storage != b.storage:
        return Overlap.NO, "their storages differ"
    first, second = a.byte_range, b.byte_range
    if first == second:
        if a.strides == b.strides:
            return Overlap.FULL, "they cover the same bytes with the same strides"
        return Overlap.PARTIAL, "they cover the same bytes, but with other strides"
    if first.start < second.stop and second.start < first.stop:
        return Overlap.PARTIAL, "their byte ranges meet"
    return Overlap.NO, "they lie apart in one storage"


def shares_memory(a: Footprint, b: Footprint) -> bool | None:
    """Whether any byte belongs to both; None if even that is too hard."""
    if a.storage != b.storage or a.is_empty or b.is_empty:
        return False
    origin = np.zeros(1, np.uint8)

    def phantom(view: Footprint) -> Array:
        """An array with the view's geometry. It is only measured, never read."""
        start = as_strided(origin, (view.byte_range.start + 1,), (1,))[view.byte_range.start :]
        return as_strided(start, (*view.sizes, view.itemsize), (*(s * view.itemsize for s in view.strides), 1))

    try:
        return bool(np.shares_memory(phantom(a), phantom(b), max_work=_EXACT_WORK))
    except np.exceptions.TooHardError:
        return None


def exact_overlap(a: Footprint, b: Footprint) -> Overlap:
    """FULL if both cover the very same bytes, in whatever order, and PARTIAL if they share only some."""
    shared = shares_memory(a, b)
    if not shared:
        return Overlap.TOO_HARD if shared is None else Overlap.NO
    if a.byte_range != b.byte_range:
        return Overlap.PARTIAL
    return Overlap.FULL if _runs(a) == _runs(b) else Overlap.PARTIAL


def _runs(view: Footprint) -> list[tuple[int, int]]:
    """A view's axes as strides and counts in bytes, merged where one goes on from another, so that order is lost."""
    axes = [(stride * view.itemsize, size) for size, stride in zip(view.sizes, view.strides, strict=True) if size > 1]
    runs = [(1, view.itemsize)]
    for stride, size in sorted(axes):
        step, count = runs[-1]
        if stride % step == 0 and stride <= step * count:
            runs[-1] = step, count + (size - 1) * stride // step
        else:
            runs.append((stride, size))
    return runs


def internal_overlap(view: Footprint) -> Overlap:
    """PyTorch's `has_internal_overlap`, with FULL for its yes."""
    if is_dense(view.sizes, view.strides):
        return Overlap.NO
    repeats = any(size > 1 and stride == 0 for size, stride in zip(view.sizes, view.strides, strict=True))
    return Overlap.FULL if repeats else Overlap.TOO_HARD


def repeats_elements(view: Footprint) -> bool | None:
    """Whether two of a view's elements are one in memory; None if that is too hard."""
    axes = sorted((stride, size) for size, stride in zip(view.sizes, view.strides, strict=True) if size > 1)
    strides, sizes = zip(*axes, strict=True) if axes else ((), ())
    if view.is_empty or all(stride >= extent(sizes[:axis], strides[:axis]) for axis, stride in enumerate(strides)):
        return False  # Each axis steps over all that the smaller ones cover.
    elements = math.prod(sizes)
    if elements > extent(sizes, strides):
        return True
    return len(np.unique(view.byte_offsets())) < elements if elements <= _EXACT_WORK else None
