"""The reversible changes to a program. They are plain data over ids, so they can be replayed on another copy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from inspector.ir.graph import ORDER_GAP, Block, Graph, Node, Origin, Use, Value
from inspector.ir.program import ClassDefinition, Program
from inspector.ir.schema_table import schema_named
from inspector.ir.types import Type
from inspector.ir.values import Object, walk

_use = partial(tuple.__new__, Use)
"""Half the time of `Use(...)`. A jump on the timeline makes tens of thousands."""


class ValueSpec(NamedTuple):
    id: int
    name: str
    type: Type


class BlockSpec(NamedTuple):
    head: int
    tail: int


class Edit(ABC):
    __slots__ = ()

    @abstractmethod
    def apply(self, program: Program) -> None: ...

    @abstractmethod
    def revert(self, program: Program) -> None: ...


@dataclass(slots=True)
class CreateNode(Edit):
    """`before` is the node that it goes in front of."""

    node: int
    before: int
    kind: str
    schema: str | None
    attributes: Mapping[str, Any]
    origin: Origin
    inputs: tuple[int, ...]
    outputs: tuple[ValueSpec, ...]

    def apply(self, program: Program) -> None:
        schema = schema_named(self.schema) if self.schema else None
        node = program.nodes[self.node] = Node(self.node, self.kind, schema, self.attributes, self.origin)
        node.inputs = tuple([program.values[value] for value in self.inputs])
        node.outputs = tuple([_new_value(program, spec, node) for spec in self.outputs])
        _attach(node, program.nodes[self.before])

    def revert(self, program: Program) -> None:
        _detach(program.nodes[self.node])


@dataclass(slots=True)
class RemoveNode(Edit):
    node: int
    before: int

    def apply(self, program: Program) -> None:
        _detach(program.nodes[self.node])

    def revert(self, program: Program) -> None:
        _attach(program.nodes[self.node], program.nodes[self.before])


@dataclass(slots=True)
class AddBlock(Edit):
    node: int
    block: BlockSpec

    def apply(self, program: Program) -> None:
        node = program.nodes[self.node]
        node.blocks += (_new_block(program, self.block, node),)

    def revert(self, program: Program) -> None:
        node = program.nodes[self.node]
        node.blocks[-1].head.alive = node.blocks[-1].tail.alive = False
        node.blocks = node.blocks[:-1]


@dataclass(slots=True)
class InsertOutput(Edit):
    node: int
    position: int
    value: ValueSpec

    def apply(self, program: Program) -> None:
        node = program.nodes[self.node]
        _insert_output(node, self.position, _new_value(program, self.value, node))

    def revert(self, program: Program) -> None:
        _remove_output(program.nodes[self.node], self.position)


@dataclass(slots=True)
class RemoveOutput(Edit):
    node: int
    position: int
    value: int

    def apply(self, program: Program) -> None:
        _remove_output(program.nodes[self.node], self.position)

    def revert(self, program: Program) -> None:
        _insert_output(program.nodes[self.node], self.position, program.values[self.value])


@dataclass(slots=True)
class Change(Edit):
    """An edit that sets one thing, and is undone by setting it back."""

    old: Any
    new: Any

    @abstractmethod
    def set(self, program: Program, to: Any) -> None: ...

    def apply(self, program: Program) -> None:
        self.set(program, self.new)

    def revert(self, program: Program) -> None:
        self.set(program, self.old)


@dataclass(slots=True)
class MoveNode(Change):
    node: int

    def set(self, program: Program, to: int) -> None:
        node = program.nodes[self.node]
        _unlink(node)
        _link(node, program.nodes[to])


@dataclass(slots=True)
class SetInput(Change):
    node: int
    position: int

    def set(self, program: Program, to: int) -> None:
        node, value = program.nodes[self.node], program.values[to]
        use = _use((node, self.position))
        del node.inputs[self.position].uses[use]
        value.uses[use] = None
        node.inputs = (*node.inputs[: self.position], value, *node.inputs[self.position + 1 :])


@dataclass(slots=True)
class SetInputs(Change):
    node: int

    def set(self, program: Program, to: tuple[int, ...]) -> None:
        node = program.nodes[self.node]
        _drop_uses(node)
        node.inputs = tuple(program.values[value] for value in to)
        _add_uses(node)


@dataclass(slots=True)
class SetAttributes(Change):
    node: int

    def set(self, program: Program, to: Mapping[str, Any]) -> None:
        program.nodes[self.node].attributes = to


@dataclass(slots=True)
class SetType(Change):
    node: int
    value: int

    def set(self, program: Program, to: Type) -> None:
        program.values[self.value].type = to


@dataclass(slots=True)
class SetName(Change):
    value: int

    def set(self, program: Program, to: str) -> None:
        program.values[self.value].name = to


@dataclass(slots=True)
class SetSlots(Change):
    """`old` and `new` hold the slots that change; one that is absent from either does not exist there."""

    object: int

    def set(self, program: Program, to: Mapping[str, Any]) -> None:
        slots = program.objects[self.object].slots
        for name in (self.old.keys() | self.new.keys()) - to.keys():
            slots.pop(name, None)
        slots.update(to)


@dataclass(slots=True)
class SetRoot(Change):
    """Another module tree, whose objects already have their ids, takes the place of the program's."""

    def set(self, program: Program, to: Object | None) -> None:
        program.root = to
        program.objects.update(
            (held.id, held) for _, held in walk(to) if isinstance(held, Object) and held.id is not None
        )


@dataclass(slots=True)
class DefineClass(Change):
    name: str

    def set(self, program: Program, to: ClassDefinition | None) -> None:
        if to is None:
            del program.classes[self.name]
        else:
            program.classes[self.name] = to


@dataclass(slots=True)
class CreateFunction(Edit):
    name: str
    block: BlockSpec
    defaults: Mapping[str, Any]

    def apply(self, program: Program) -> None:
        program.functions[self.name] = Graph(self.name, _new_block(program, self.block, None), self.defaults)

    def revert(self, program: Program) -> None:
        del program.functions[self.name]


def swapped_element(program: Program, edit: Edit) -> tuple[Node, Value] | None:
    """If an edit only puts another value into a list that is being built, the list's node and that value."""
    if isinstance(edit, SetInput) and (node := program.nodes[edit.node]).kind == "prim::ListConstruct":
        return (node, program.values[edit.new]) if len(node.outputs) == 1 else None
    return None


def _new_value(program: Program, spec: ValueSpec, node: Node) -> Value:
    value = program.values[spec.id] = Value(spec.id, spec.name, spec.type, node)
    return value


def _new_block(program: Program, spec: BlockSpec, owner: Node | None) -> Block:
    origin = owner.origin if owner else Origin()
    head = program.nodes[spec.head] = Node(spec.head, "prim::Param", None, {}, origin, alive=True)
    tail = program.nodes[spec.tail] = Node(spec.tail, "prim::Return", None, {}, origin, alive=True)
    head.next = head.previous = tail
    tail.next = tail.previous = head
    head.block = tail.block = Block(head, tail, owner)
    return head.block


def _insert_output(node: Node, position: int, value: Value) -> None:
    node.outputs = (*node.outputs[:position], value, *node.outputs[position:])


def _remove_output(node: Node, position: int) -> None:
    node.outputs = node.outputs[:position] + node.outputs[position + 1 :]


def _attach(node: Node, before: Node) -> None:
    _link(node, before)
    for inner in node.walk() if node.blocks else (node,):
        inner.alive = True
        _add_uses(inner)


def _detach(node: Node) -> None:
    _unlink(node)
    for inner in node.walk() if node.blocks else (node,):
        inner.alive = False
        _drop_uses(inner)


def _add_uses(node: Node) -> None:
    for position, value in enumerate(node.inputs):
        value.uses[_use((node, position))] = None


def _drop_uses(node: Node) -> None:
    for position, value in enumerate(node.inputs):
        del value.uses[_use((node, position))]


def _link(node: Node, before: Node) -> None:
    block, after = before.block, before.previous
    node.block, node.previous, node.next = block, after, before
    after.next = before.previous = node
    if before is block.tail:
        node.order = after.order + ORDER_GAP
    elif after is block.head:
        node.order = before.order - ORDER_GAP
    else:
        # Nodes mostly arrive in program order, so most of the room is left for those to come.
        node.order = after.order + ((before.order - after.order) >> 6)
        block.is_ordered &= node.order > after.order


def _unlink(node: Node) -> None:
    node.previous.next, node.next.previous = node.next, node.previous
