"""Putting other numbers in the place of a program's inputs, constants and weights."""

from collections import Counter
from typing import Any

from inspector.formats.recording.construction import duplicate
from inspector.ir.editor import Editor
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import walk

_FEW = 4


def large_tensors(program: Program) -> list[Tensor]:
    """Those of a float type whose layout and memory are nothing special."""
    constants = [node.attributes.get("value") for node in program.graph.walk()]
    tensors = [held for _, held in walk([program.samples, constants, program.root]) if isinstance(held, Tensor)]
    holders = Counter(tensor.storage for tensor in tensors)
    return [
        tensor
        for tensor in tensors
        if tensor.numel > _FEW and tensor.dtype.is_floating
        if tensor.is_contiguous() and holders[tensor.storage] == 1
    ]


def with_tensor(program: Program, old: Tensor, new: Tensor) -> Program:
    """A copy that has `new` wherever the program has `old` itself."""

    def swapped(held: Any) -> Any:
        return new if held is old else held

    copy = duplicate(program)
    copy.samples, editor = [swapped(sample) for sample in program.samples or []], Editor(copy)
    for node in copy.graph.walk():
        if node.attributes.get("value") is old:
            editor.set_attributes(node, {"value": new})
    for module in copy.objects.values():
        module.slots = {name: swapped(held) for name, held in module.slots.items()}
    return copy
