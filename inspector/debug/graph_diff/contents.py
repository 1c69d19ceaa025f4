"""What the constants and attribute reads of a graph hold, as keys that can be compared across programs."""

import zlib
from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from inspector.ir.graph import NOT_CONSTANT, Node, Value
from inspector.ir.program import Program
from inspector.ir.tensor import PerChannel, Storage, Tensor
from inspector.ir.values import Object

OPERANDS = frozenset({"prim::Constant", "prim::GetAttr", "prim::ListConstruct"})

_CHECKSUMS: WeakKeyDictionary[Storage, dict[Hashable, tuple[int, int]]] = WeakKeyDictionary()


class Contents:
    """For an entry graph without calls. An attribute counts with the value that it has before the first call."""

    def __init__(self, program: Program) -> None:
        self._held: dict[Value, Any] = {}
        self._keys: dict[Value, Hashable] = {}
        if program.root is not None:
            self._held[program.graph.parameters[0]] = program.root
        for node in program.graph.walk():
            if node.kind in OPERANDS and (held := self._read(node)) is not NOT_CONSTANT:
                self._held[node.output] = held

    def _read(self, node: Node) -> Any:
        if node.kind == "prim::Constant":
            return node.output.constant
        if not all(value in self._held for value in node.inputs):
            return NOT_CONSTANT
        inputs = [self._held[value] for value in node.inputs]
        if node.kind == "prim::ListConstruct":
            return inputs
        return inputs[0].slots.get(node.attributes["name"]) if isinstance(inputs[0], Object) else NOT_CONSTANT

    def is_operand(self, node: Node) -> bool:
        return node.kind in OPERANDS and node.output in self._held

    def held(self, value: Value) -> Any:
        """What an operand holds."""
        return self._held[value]

    def is_weight(self, value: Value) -> bool:
        return isinstance(self._held.get(value), Tensor)

    def key(self, value: Value) -> Hashable:
        """None for a value that is computed."""
        if value in self._held and value not in self._keys:
            self._keys[value] = content_key(self._held[value])
        return self._keys.get(value)


def content_key(value: Any) -> Hashable:
    """Equal for equal values of one type, and almost surely for no others. Modules are all alike."""
    match value:
        case Tensor(quantizer=PerChannel(scales, zero_points, axis)):
            return _elements_key(value), scales.tobytes(), zero_points.tobytes(), axis
        case Tensor():
            return _elements_key(value), value.quantizer
        case Object():
            return ("object", content_key(value.slots) if value.is_native else None)
        case dict():
            return "dict", *map(content_key, value.items())
        case list() | tuple():
            return type(value).__name__, *map(content_key, value)
    return repr(value)


def _elements_key(tensor: Tensor) -> Hashable:
    # Read-only bytes never change, and every stage of a model asks for the same weights again.
    known = {} if tensor.storage.data.flags.writeable else _CHECKSUMS.setdefault(tensor.storage, {})
    view = tensor.offset, tensor.sizes, tensor.strides, tensor.dtype
    if view not in known:
        data = np.ascontiguousarray(tensor.array).reshape(-1).view(np.uint8).data
        known[view] = zlib.crc32(data), zlib.adler32(data)
    return tensor.dtype.name, tensor.sizes, str(tensor.device), *known[view]
