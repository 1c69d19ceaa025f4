"""Graphs in SSA form: ordered nodes in nested blocks, and typed values with use lists.

Everything here is for reading. A graph changes only through `edits`, so that every change can be undone.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

from inspector.ir.schema import Schema
from inspector.ir.types import Type

NOT_CONSTANT: Final = object()

Site = tuple[int, ...]
"""A node or value as reached from the entry graph: the ids of the calls on the way, then its own id."""

CALLS = frozenset({"prim::CallMethod", "prim::CallFunction"})
DELEGATE = "prim::Delegate"
"""A back end has compiled the nodes in its block, which say what it ought to compute."""
REGIONS = frozenset({"prim::GradMode", "prim::Autocast", DELEGATE})
"""Nodes that run their one block once, in a mode that their attributes give, and pass on its results."""

STRUCTURAL = frozenset(
    {"prim::Param", "prim::Return", "prim::Constant", "prim::If", "prim::Loop", "prim::Uninitialized", *CALLS, *REGIONS}
    | {"prim::ListConstruct", "prim::TupleConstruct", "prim::DictConstruct", "prim::CreateObject"}
    | {"prim::ListUnpack", "prim::TupleUnpack", "prim::TupleIndex", "prim::TupleSlice"}
    | {"prim::GetAttr", "prim::SetAttr", "prim::isinstance", "prim::unchecked_cast"}
)
"""Kinds whose meaning is built in. Every other kind has a schema, or is unknown and may do anything."""


@dataclass(frozen=True, slots=True)
class SourceLocation:
    file: str
    line: int
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True, slots=True)
class Origin:
    scope: str = ""
    """The path of the module that the node came from, such as `features.0`, counted from its graph's own."""
    source: SourceLocation | None = None


class Use(NamedTuple):
    node: Node
    position: int


@dataclass(eq=False, repr=False, slots=True)
class Value:
    """An id always stands for the same value: a rewrite that changes what a node computes gives it a new one."""

    id: int
    name: str
    type: Type
    node: Node
    uses: dict[Use, None] = field(default_factory=dict)
    """An ordered set. Its order depends on the edits that were made, so sort it before showing it."""

    @property
    def position(self) -> int:
        return self.node.outputs.index(self)

    @property
    def users(self) -> list[Node]:
        return list(dict.fromkeys(use.node for use in self.uses))

    @property
    def base_name(self) -> str:
        """The name in the source: `x` for `%x.7`, and empty for `%7`."""
        stem, _, suffix = self.name.rpartition(".")
        return stem if suffix.isdigit() else self.name

    @property
    def constant(self) -> Any:
        """The value if it is a constant or a list or tuple built of constants, else `NOT_CONSTANT`.

        A list or tensor may still be written to later: ask the alias analysis before relying on its contents.
        """
        node = self.node
        if node.kind == "prim::Constant":
            return node.attributes.get("value", node.attributes.get("name"))
        container = {"prim::ListConstruct": list, "prim::TupleConstruct": tuple}.get(node.kind)
        if container and all(item.node.kind == "prim::Constant" for item in node.inputs):
            return container(item.constant for item in node.inputs)
        return NOT_CONSTANT

    def __repr__(self) -> str:
        return f"%{self.name}"


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """A node with a schema has all of its arguments as inputs, in order, defaults included."""

    id: int
    kind: str
    schema: Schema | None
    attributes: Mapping[str, Any]
    origin: Origin
    inputs: tuple[Value, ...] = ()
    outputs: tuple[Value, ...] = ()
    blocks: tuple[Block, ...] = ()
    alive: bool = False
    """False once removed. A removed node keeps its fields, so that it can be shown and put back."""
    block: Block = field(init=False)
    previous: Node = field(init=False)
    next: Node = field(init=False)
    order: int = 0

    @property
    def output(self) -> Value:
        (only,) = self.outputs
        return only

    @property
    def parent(self) -> Node | None:
        """The If, Loop or region whose block holds this node."""
        return self.block.owner

    def has_argument(self, name: str) -> bool:
        return self.schema is not None and name in self.schema.positions

    def position_of(self, name: str) -> int:
        assert self.schema is not None
        return self.schema.positions[name]

    def argument(self, name: str) -> Value:
        return self.inputs[self.position_of(name)]

    def constant(self, name: str) -> Any:
        return self.argument(name).constant

    def ancestors(self) -> Iterator[Node]:
        """This node, then each node around it."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.block.owner

    def walk(self) -> Iterator[Node]:
        """This node and all inside it, in program order, with the blocks' parameter and return nodes."""
        yield self
        for block in self.blocks:
            yield from block.walk(ends=True)

    def dominates(self, other: Node) -> bool:
        """Whether this node's outputs are visible at `other`."""
        beside = next((node for node in other.ancestors() if node.block is self.block), None)
        return beside is not None and self.block.is_before(self, beside)

    def __repr__(self) -> str:
        return f"<{self.kind} #{self.id}>"


@dataclass(eq=False, repr=False, slots=True)
class Block:
    """Nodes between a `prim::Param`, whose outputs are the parameters, and a `prim::Return` that takes the results."""

    head: Node
    tail: Node
    owner: Node | None
    is_ordered: bool = True

    @property
    def parameters(self) -> tuple[Value, ...]:
        return self.head.outputs

    @property
    def results(self) -> tuple[Value, ...]:
        return self.tail.inputs

    @property
    def nodes(self) -> list[Node]:
        """A snapshot, so the block may be edited while going through it."""
        nodes, node = [], self.head.next
        while node is not self.tail:
            nodes.append(node)
            node = node.next
        return nodes

    def walk(self, ends: bool = False) -> Iterator[Node]:
        """The nodes at every depth, in program order; with `ends`, the parameter and return nodes too."""
        if ends:
            yield self.head
        for node in self.nodes:
            yield node
            for block in node.blocks:
                yield from block.walk(ends)
        if ends:
            yield self.tail

    def is_before(self, a: Node, b: Node) -> bool:
        if a is b or a is self.tail or b is self.head:
            return False
        if a is self.head or b is self.tail:
            return True
        if not self.is_ordered:
            for index, node in enumerate(self.nodes):
                node.order = index * ORDER_GAP
            self.is_ordered = True
        return a.order < b.order


ORDER_GAP = 1 << 120
"""The room between neighbours' `order`, so that an insertion rarely makes a block renumber its nodes."""


@dataclass(eq=False, repr=False, slots=True)
class Graph:
    """A function or method. A method's first parameter is its object."""

    name: str
    block: Block
    defaults: Mapping[str, Any]
    """Default values, by the parameter's base name."""

    @property
    def parameters(self) -> tuple[Value, ...]:
        return self.block.parameters

    @property
    def results(self) -> tuple[Value, ...]:
        return self.block.results

    def walk(self, ends: bool = False) -> Iterator[Node]:
        return self.block.walk(ends)
