"""Running with a memory plan: managed results really lie in one buffer, so a bad plan gives bad numbers.

The plan is in the program. A node's attributes `offsets` and `bytes` have one entry an output; 0 bytes is unmanaged.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from inspector import limits
from inspector.errors import CannotRunError, RunError
from inspector.ir.graph import DELEGATE, Node, Site, Value
from inspector.ir.program import Program
from inspector.ir.tensor import Storage, Tensor
from inspector.ir.values import tensors_in
from inspector.runtime.interpreter import Hook
from inspector.runtime.structure import Results

ALIGNMENT = 64
_OFFSETS, _BYTES = "offsets", "bytes"
_ALSO_PLANNED = ("prim::Param", "prim::ListUnpack", DELEGATE)
"""ExecuTorch places the inputs, the items of a list of results, and what a delegate returns."""


class Slot(NamedTuple):
    """A run of bytes in the buffer."""

    offset: int
    size: int

    @property
    def end(self) -> int:
        return self.offset + self.size

    def meets(self, other: Slot) -> bool:
        return max(self.offset, other.offset) < min(self.end, other.end)

    def __str__(self) -> str:
        return f"bytes {self.offset:,} to {self.end:,}"


class Violation(NamedTuple):
    """Two tensors at one node that should be apart and share bytes of the buffer. Node and values are ids."""

    node: int
    values: tuple[int, int]
    shared: Slot
    message: str


def slots_of(node: Node) -> dict[Value, Slot]:
    if _OFFSETS not in node.attributes or not (node.schema or node.kind in _ALSO_PLANNED):
        return {}
    offsets, sizes = columns = node.attributes[_OFFSETS], node.attributes.get(_BYTES, ())
    if not all(
        isinstance(column, list) and len(column) == len(node.outputs) and all(type(n) is int and n >= 0 for n in column)
        for column in columns
    ):
        raise CannotRunError(f"{node.kind} needs `offsets` and `bytes` with one whole number, 0 or more, an output")
    return {value: slot for value, slot in zip(node.outputs, map(Slot, offsets, sizes), strict=True) if slot.size}


def without_slots(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if name not in (_OFFSETS, _BYTES)}


def attributes_with(node: Node, slots: Mapping[Value, Slot]) -> dict[str, Any]:
    """The node's attributes once these, and no others, are its slots."""
    others = without_slots(node.attributes)
    row = [slots.get(value, Slot(0, 0)) for value in node.outputs]
    return others | {_OFFSETS: [slot.offset for slot in row], _BYTES: [slot.size for slot in row]} if slots else others


def plan_of(program: Program) -> dict[Value, Slot]:
    """The managed values, in program order."""
    nodes = (program.graph.block.head, *program.graph.walk())
    return {value: slot for node in nodes if node.attributes for value, slot in slots_of(node).items()}


class Arena:
    """A hook that moves managed results into the buffer and checks overlap. It goes before all other hooks.

    A violation raises, unless `strict` is off. A result that has outgrown its slot keeps its own memory.
    """

    def __init__(self, program: Program, strict: bool = True) -> None:
        self.plan, self.strict = plan_of(program), strict
        self.violations: dict[tuple[int, int], Violation] = {}
        self.outgrown: dict[Value, int] = {}
        """The most bytes that each such result needed."""
        size = max((slot.end for slot in self.plan.values()), default=0)
        if size > limits.ALLOCATION_BYTES:
            raise CannotRunError(f"the planned buffer is over the limit of {limits.ALLOCATION_BYTES >> 30} GiB")
        self._delegated: list[tuple[Value, Storage]] = []
        """What the delegate at hand has read. The real one may write a result before it has read them all."""
        self._buffer = np.zeros(size, np.uint8)
        # Each tensor has a storage of its own over its part of the buffer, so storage offsets stay what they were.
        self._held: WeakKeyDictionary[Storage, Slot] = WeakKeyDictionary()

    def __call__(self, site: Site, node: Node, arguments: Sequence[Any], results: Results) -> Results | None:
        if not self.plan:
            return None
        placed = [self._placed(value, result) for value, result in zip(node.outputs, results, strict=True)]
        if node.parent and node.parent.kind == DELEGATE:
            self._delegated += self._in_buffer(node.inputs, arguments, lists=True)
        if outputs := list(self._in_buffer(node.outputs, placed, lists=False)):
            inputs = list(self._in_buffer(node.inputs, arguments, lists=bool(node.attributes)))
            self._check_overlap(node, outputs, self._delegated if node.kind == DELEGATE else inputs)
        if node.kind == DELEGATE:
            self._delegated = []
        return placed

    def _placed(self, value: Value, result: Any) -> Any:
        if value not in self.plan or not isinstance(result, Tensor):
            return result
        slot, data = self.plan[value], result.storage.data
        if data.size > slot.size:
            self.outgrown[value] = max(data.size, self.outgrown.get(value, 0))
            return result
        storage = Storage(self._buffer[slot.offset : slot.offset + data.size])
        storage.data[...] = data
        self._held[storage] = Slot(slot.offset, data.size)
        return replace(result, storage=storage)

    def _in_buffer(self, values: Sequence[Value], held: Sequence[Any], lists: bool) -> Iterator[tuple[Value, Storage]]:
        seen: set[Storage] = set()
        for value, item in zip(values, held, strict=False):
            for tensor in tensors_in(item) if lists or isinstance(item, Tensor) else ():
                if tensor.storage in self._held and tensor.storage not in seen:
                    seen.add(tensor.storage)
                    yield value, tensor.storage

    def _check_overlap(
        self, node: Node, outputs: list[tuple[Value, Storage]], inputs: list[tuple[Value, Storage]]
    ) -> None:
        """Views of one storage are meant to overlap. Two storages never are."""
        for index, (value, storage) in enumerate(outputs):
            for other, other_storage in (*outputs[:index], *inputs):
                a, b = self._held[storage], self._held[other_storage]
                if storage is not other_storage and a.meets(b):
                    start = max(a.offset, b.offset)
                    shared = Slot(start, min(a.end, b.end) - start)
                    role = "output" if other.node is node else "input"
                    message = f"the memory plan makes the output {value!r} overlap the {role} {other!r}, in {shared}"
                    self.violations.setdefault(ids := (value.id, other.id), Violation(node.id, ids, shared, message))
                    if self.strict:
                        raise RunError(message)


def with_plan(program: Program, hooks: Sequence[Hook]) -> Sequence[Hook]:
    """The hooks for a run, led by an arena if the program has a plan and the caller brought none."""
    if any(isinstance(hook, Arena) for hook in hooks):
        return hooks
    arena = Arena(program)
    return [arena, *hooks] if arena.plan else hooks
