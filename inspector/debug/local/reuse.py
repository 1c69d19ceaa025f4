"""Not computing again what an earlier run computed. The runs of a journal's positions mostly do the same."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.operations import View
from inspector.debug.local.terms import Term
from inspector.ir.tensor import Storage, Tensor
from inspector.ir.values import tensors_in

LARGE = 1024
"""In elements. An operator on fewer is quicker to run than to look up."""


class Deferred(Storage):
    """Bytes that are only computed if something reads them."""

    __slots__ = ("_bytes", "_make", "_size")

    def __init__(self, size: int, make: Callable[[], NDArray[np.uint8]]) -> None:
        self._size = size
        self.defer(make)

    def defer(self, make: Callable[[], NDArray[np.uint8]]) -> None:
        self._make, self._bytes = make, np.empty(0, np.uint8)

    @property
    def size(self) -> int:
        return self._bytes.size or self._size

    @property
    def data(self) -> NDArray[np.uint8]:
        if not self._bytes.size:
            self._bytes = self._make()
        return self._bytes

    @data.setter
    def data(self, data: NDArray[np.uint8]) -> None:
        self._bytes = data


class Reuse:
    """For one run. It notes which terms fill a storage of their own, and later stands in for their operators."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._owners: WeakKeyDictionary[Storage, Term] = WeakKeyDictionary()

    def note(self, term: Term, result: Tensor, arguments: Sequence[Any], is_written: bool) -> None:
        is_fresh = all(result.storage is not given.storage for given in tensors_in(list(arguments)))
        if is_written:
            self._owners.pop(result.storage, None)
        if (is_written or is_fresh) and term.layout and View.of(term.layout) == View.of(result) and _fills(result):
            term.fills_storage, self._owners[result.storage] = True, term
            if is_fresh and not isinstance(result.storage, Deferred):
                self._evaluator.keep(term, result, always=result.numel < LARGE)

    def keep_result(self, result: Tensor) -> None:
        """Every run reads its results, so they are always worth their room."""
        if (term := self._owners.get(result.storage)) and term.layout:
            self._evaluator.keep(term, replace(term.layout, storage=result.storage), always=True)

    def result(self, term: Term | None, arguments: Sequence[Any], written: tuple[int, ...]) -> Tensor | None:
        """What the operator would give, if that is known without running it."""
        if not (term and term.fills_storage and term.layout):
            return None
        layout, make = term.layout, partial(self._bytes_of, term)
        if not written:
            return replace(layout, storage=Deferred(layout.numel * layout.dtype.itemsize, make))
        target, others = arguments[0], tensors_in(list(arguments[1:]))
        if written != (0,) or not isinstance(target, Tensor) or not isinstance(target.storage, Deferred):
            return None
        is_alike = View.of(target) == View.of(layout) and target.dtype is layout.dtype and not target.quantizer
        if not is_alike or not _fills(target) or any(other.storage is target.storage for other in others):
            return None
        target.storage.defer(make)
        return target

    def _bytes_of(self, term: Term) -> NDArray[np.uint8]:
        value, layout = self._evaluator.value(term), term.layout
        assert layout is not None
        if View.of(value) != View.of(layout) or not _fills(value):
            laid_out = Tensor.empty(layout.sizes, layout.dtype, layout.strides)
            laid_out.writable()[...] = value.array
            value = laid_out
        return value.storage.fork().data  # type: ignore[no-any-return]


def _fills(tensor: Tensor) -> bool:
    return 0 < tensor.storage.size == tensor.numel * tensor.dtype.itemsize and not tensor.offset and tensor.is_dense()
