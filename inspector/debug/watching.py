"""Hooks that look at a run without changing it: which blocks ran, and whether the recorded types hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple

from inspector.debug.numerics.measures import describe
from inspector.ir import types
from inspector.ir.graph import Block, Node, Site
from inspector.ir.tensor import Tensor
from inspector.runtime.structure import Results


@dataclass(frozen=True)
class UnrunBlock:
    """A branch or a loop's body that a run reached and never entered. `site` is that of the If or the Loop."""

    site: Site
    block: int
    description: str
    only_raises: bool


class BlockWatcher:
    def __init__(self) -> None:
        self._entered: set[Site] = set()
        self._reached: dict[tuple[Site, int], tuple[Site, UnrunBlock]] = {}

    def __call__(self, site: Site, node: Node, arguments: Sequence[Any], results: Results) -> None:
        if node.kind == "prim::Param":
            self._entered.add(site)
        for index, block in enumerate(node.blocks):
            head = (*site[:-1], block.head.id)
            if head not in self._entered and (site, index) not in self._reached:
                self._reached[site, index] = head, UnrunBlock(site, index, _name(node, index), _raises(block))

    def unrun(self) -> list[UnrunBlock]:
        return [block for head, block in self._reached.values() if head not in self._entered]


def _name(node: Node, index: int) -> str:
    part = "the body" if node.kind == "prim::Loop" else ("the then branch", "the else branch")[index]
    source = node.origin.source
    where = f"at {PurePath(source.file).name}:{source.line}" if source else f"on {node.inputs[0]!r}"
    return f"{part} of the {node.kind.removeprefix('prim::')} {where}"


def _raises(block: Block) -> bool:
    return any(node.kind == "prim::RaiseException" for node in block.nodes)


class Contradiction(NamedTuple):
    site: Site
    message: str


class TypeWatcher:
    """Keeps the first contradiction of each aspect: `dtype`, `sizes` or `device`."""

    def __init__(self) -> None:
        self.found: dict[str, Contradiction] = {}

    def __call__(self, site: Site, node: Node, arguments: Sequence[Any], results: Results) -> None:
        for value, result in zip(node.outputs, results, strict=True):
            if value.type is not types.TENSOR and not isinstance(value.type, types.Primitive):
                for aspect, tensor in contradictions(value.type, result):
                    message = f"{value!r} has the type {value.type}, but the run gives {describe(tensor)}"
                    self.found.setdefault(aspect, Contradiction(site, message))


def contradictions(type_: types.Type, value: Any) -> Iterator[tuple[str, Tensor]]:
    """Strides are left out: a kernel may choose its result's layout."""
    match type_, value:
        case types.TensorType(dtype, sizes, device), Tensor():
            if dtype and dtype is not value.dtype:
                yield "dtype", value
            if sizes is not None and (
                len(sizes) != value.rank or any(a not in (None, b) for a, b in zip(sizes, value.sizes, strict=True))
            ):
                yield "sizes", value
            if device and device.resolved() != value.device.resolved():
                yield "device", value
        case types.TupleType(elements), tuple():
            for element, item in zip(elements, value, strict=False):
                yield from contradictions(element, item)
        case types.ListType(element), list() if not isinstance(element, types.Primitive):
            for item in value:
                yield from contradictions(element, item)
        case types.UnionType((member, types.NONE)), _:
            yield from contradictions(member, value)
