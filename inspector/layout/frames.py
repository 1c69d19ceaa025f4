"""What a value is to the drawing: a wire from another node, or a literal that is written inside its user."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Final

from inspector.ir.graph import Node, Site, Value
from inspector.ir.program import Program
from inspector.ir.types import Type
from inspector.ir.values import Missing, Object
from inspector.layout.no_ops import CAST, MAY_BE_NO_OP, is_no_op

Scope = tuple[str, ...]
"""A module path, split at its dots."""

BACK = -1
"""Ends the site of a wire that shows a loop handing a value to its next trip. Lower numbers are a block's results."""

UNKNOWN: Final = Missing("?")
MAY_BE_LITERAL = frozenset(
    {"prim::Constant", "prim::GetAttr", "prim::ListConstruct", "prim::TupleConstruct", "prim::Uninitialized"}
)


@dataclass(slots=True, eq=False)
class Literal:
    value: Any
    type: Type
    path: Scope | None = None
    """For an attribute, where it is in the module tree."""


@dataclass(eq=False, slots=True)
class Frame:
    """A graph as one call sees it: the calls that lead there, its module, and what its parameters stand for."""

    calls: Site = ()
    scope: Scope = ()
    arguments: dict[int, Site | Literal] = field(default_factory=dict)
    is_tidy: bool = False
    """No-ops are not drawn, and their users are wired to their inputs."""

    def resolve(self, value: Value) -> Site | Literal:
        node = value.node
        if node.kind == "prim::Constant":
            return Literal(value.constant, value.type)
        while node.kind == CAST and self.hides(node):
            value = node.inputs[0]
            node = value.node
        if node.kind in MAY_BE_LITERAL:
            return self.literal(node) or (*self.calls, value.id)
        return self.arguments.get(value.id) or (*self.calls, value.id)

    def hides(self, node: Node) -> bool:
        return self.is_tidy and node.kind in MAY_BE_NO_OP and is_no_op(node)

    def wires(self, values: Iterable[Value]) -> tuple[Site, ...]:
        """The distinct wires among some values."""
        found: dict[Site, None] = {}
        for value in values:
            if value.node.kind != "prim::Constant" and isinstance(wire := self.resolve(value), tuple):
                found[wire] = None
        return tuple(found)

    def sites(self, values: tuple[Value, ...]) -> tuple[Site, ...]:
        return tuple([(*self.calls, value.id) for value in values])

    def scope_of(self, node: Node) -> Scope:
        return self.scope + _split(node.origin.scope) if node.origin.scope else self.scope

    def literal(self, node: Node) -> Literal | None:
        """What a node stands for, if it is not drawn by itself."""
        if node.kind not in MAY_BE_LITERAL:
            return None
        output = node.outputs[0]
        if node.kind == "prim::Constant":
            return Literal(output.constant, output.type)
        if node.kind == "prim::Uninitialized":
            return Literal(Missing("unset"), output.type)
        if node.kind == "prim::GetAttr":
            return self._attribute(node)
        if any(value.node.kind in ("prim::ListConstruct", "prim::TupleConstruct") for value in node.inputs):
            return None
        items = [item for item in map(self.resolve, node.inputs) if isinstance(item, Literal)]
        if len(items) < len(node.inputs) or _is_written(output):
            return None
        return Literal(items if node.kind == "prim::ListConstruct" else tuple(items), output.type)

    def _attribute(self, node: Node) -> Literal | None:
        names, value = [], node.outputs[0]
        while value.node.kind == "prim::GetAttr":
            names.append(value.node.attributes["name"])
            value = value.node.inputs[0]
        owner = self.resolve(value)
        if not isinstance(owner, Literal):
            return None
        names.reverse()
        return Literal(slot_at(owner.value, tuple(names)), node.outputs[0].type, (*(owner.path or ()), *names))


@lru_cache(maxsize=4096)
def _split(path: str) -> Scope:
    """Nodes of one module then share their names, which makes comparing their scopes quick."""
    return tuple(map(sys.intern, path.split(".")))


def carried_by(program: Program, wire: Site) -> Site:
    """The site of the value on a wire. The wires out of a block, and those back to a loop's head, have no value's."""
    if wire[-1] == BACK:
        parameter = program.values[wire[-2]]
        return (*wire[:-2], parameter.node.block.results[parameter.position].id)
    tail = program.nodes.get(wire[-2]) if len(wire) > 1 else None
    if tail is None or tail.kind != "prim::Return":
        return wire
    position = BACK - 1 - wire[-1] if wire[-1] < BACK else program.values[wire[-1]].position
    return (*wire[:-2], tail.inputs[position].id)


def slot_at(owner: Any, path: Scope) -> Any:
    for name in path:
        owner = owner.slots.get(name, UNKNOWN) if isinstance(owner, Object) else UNKNOWN
    return owner


def _is_written(value: Value) -> bool:
    return any(
        node.schema and position < len(node.schema.arguments) and node.schema.arguments[position].is_written
        for node, position in value.uses
    )
