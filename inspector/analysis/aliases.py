"""Alias analysis: what each value may share memory with, and which nodes may write to it.

The answers hold for every input. The inputs may alias one another, but are taken not to alias the module's state.
Calls are opaque, so `flatten` a program to see through them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from itertools import chain
from typing import Any

from inspector.analysis import effects
from inspector.analysis.alias_rules import AliasRules
from inspector.analysis.points_to import Cell, Location, Source
from inspector.ir import edits
from inspector.ir.graph import NOT_CONSTANT, Node, Value
from inspector.ir.journal import Step
from inspector.ir.program import Program
from inspector.ir.schema import Schema
from inspector.ir.types import ListType, TensorType
from inspector.ir.values import Missing, Object


class Aliases:
    def __init__(self, program: Program, schema_of: Callable[[Schema], Schema] = effects.true_schema) -> None:
        self.program = program
        self._rules = AliasRules(program, schema_of)
        for node in program.graph.walk(ends=True):
            self._rules.add(node)
        self._rules.solver.solve()

    def update(self, step: Step) -> None:
        """Take in a rewrite. What it made untrue may linger, which only errs on the side of caution."""
        touched, nodes = step.touched(), self.program.nodes
        for removed in touched.removed:
            for node in nodes[removed].walk():
                if not node.alive:
                    self._rules.forget_writes(node)
        whole = set()
        for edit in step.edits:
            if swap := edits.swapped_element(self.program, edit):
                self._rules.add_element(*swap)  # The list may be long.
            elif hasattr(edit, "node"):
                whole.add(edit.node)
        for id_ in sorted(whole & (touched.added | touched.changed)):
            if nodes[id_].alive:
                self._rules.add(nodes[id_])
        self._rules.solver.solve()

    # Where values point

    def locations(self, value: Value) -> Collection[Location]:
        cell = self._rules.cells.get(value)
        return cell.points_to.keys() if cell else ()

    def reachable(self, value: Value) -> Collection[Location]:
        """The value's locations and those of all that it holds."""
        direct = self.locations(value)
        pending = [location for location in direct if location.contents]
        found = dict.fromkeys(direct) if pending else None
        while found and pending:
            contents = pending.pop().contents
            for location in contents.points_to if contents else ():
                if location not in found:
                    found[location] = None
                    pending.append(location)
        return found or direct

    def containers(self, value: Value) -> list[Location]:
        """The containers among `reachable`. A list of tensors gives its own without a look at its elements."""
        is_flat = isinstance(value.type, ListType) and isinstance(value.type.element, TensorType)
        return [at for at in (self.locations(value) if is_flat else self.reachable(value)) if not at.is_tensor]

    def may_alias(self, a: Value, b: Value) -> bool:
        return not set(self.locations(a)).isdisjoint(self.locations(b))

    def must_alias(self, a: Value, b: Value) -> bool:
        """Whether both use one storage on every run, because each comes from it by views and in-place operators."""
        return storage_owner(a) is storage_owner(b)

    def escapes(self, value: Value) -> bool:
        """Whether the value, or something that shares its memory, may be returned or kept after the call."""
        return any(location in self._rules.escaped.points_to for location in self.locations(value))

    def is_visible_outside(self, location: Location) -> bool:
        return location.source is not Source.FRESH or location in self._rules.escaped.points_to

    def is_fresh(self, value: Value) -> bool:
        """Whether the value's node makes new memory for it."""
        cell = self._rules.cells.get(value)
        return cell is not None and bool(cell.points_to) and all(at.home is cell for at in cell.points_to)

    def stored_object(self, value: Value) -> Object | None:
        """The one object of the module tree that this value certainly is."""
        held = [location.stored for location in self.locations(value)]
        return held[0] if len(held) == 1 and isinstance(held[0], Object) else None

    def path(self, value: Value, location: Location) -> list[Value]:
        """The values through which this one came to point to a location, nearest first, itself included."""
        return _path(self._rules.cells.get(value), location)

    # Writes

    def written_by(self, node: Node) -> Collection[Location]:
        cell = self._rules.written.get(node)
        return cell.points_to.keys() if cell else ()

    def write_path(self, node: Node, location: Location) -> list[Value]:
        """The views through which a node's write reaches a location."""
        return _path(self._rules.written.get(node), location)

    def writers_of(self, location: Location) -> Collection[Node]:
        return self._rules.writers.get(location, ())

    def reshapers_of(self, location: Location) -> Collection[Node]:
        """The writers that may change a tensor's sizes or strides."""
        return self._rules.reshapers.get(location, ())

    def is_lost(self, location: Location) -> bool:
        """Whether code that we cannot read may write there. All such nodes are among the reshapers, which are few."""
        return any(map(effects.is_opaque, self.reshapers_of(location)))

    def writers(self, value: Value, deep: bool = True) -> Iterator[Node]:
        """The nodes that may write to the value or, if `deep`, to anything that it holds."""
        for location in self.reachable(value) if deep else self.locations(value):
            yield from self.writers_of(location)

    def writer(self, value: Value, deep: bool = True) -> Node | None:
        return next(self.writers(value, deep), None)

    def is_reshaped(self, value: Value) -> bool:
        """Whether a tensor's sizes may change after it is made."""
        return any(map(self.reshapers_of, self.locations(value)))

    def assigner(self, read: Node) -> Node | None:
        """A node that may assign the attribute which this `prim::GetAttr` reads."""
        name = read.attributes["name"]
        writers = self.writers(read.inputs[0], deep=False)
        return next((node for node in writers if node.kind != "prim::SetAttr" or node.attributes["name"] == name), None)

    def writer_between(self, value: Value, first: Node, last: Node) -> Node | None:
        """A node that may write to the value after `first` has run and before `last`, which `first` dominates."""
        block = first.block

        def beside_first(node: Node) -> Node | None:
            return next((outer for outer in node.ancestors() if outer.block is block), None)

        end = beside_first(last)
        assert end is not None
        written = [writers for location in self.reachable(value) if (writers := self.writers_of(location))]
        for writer in _fewer(_nodes_after(first, end), written):
            at = beside_first(writer)
            if at and writer is not last and block.is_before(first, at) and not block.is_before(end, at):
                return writer
        return None

    def constant(self, value: Value) -> Any:
        """The value if it is a constant to which nothing writes, else `NOT_CONSTANT`."""
        constant = value.constant
        if constant is NOT_CONSTANT or self.writer(value):
            return NOT_CONSTANT
        items = constant if isinstance(constant, list | tuple) else (constant,)
        return NOT_CONSTANT if any(isinstance(item, Missing) for item in items) else constant


def _nodes_after(first: Node, end: Node) -> Iterator[Node]:
    while first is not end:
        first = first.next
        yield from first.walk()


def _fewer(nodes: Iterator[Node], groups: list[Collection[Node]]) -> Iterator[Node]:
    """At least those nodes that are in a group, found by going through whichever side is the shorter."""
    most = sum(map(len, groups))
    for count, node in enumerate(nodes):
        if count == most:
            yield from chain.from_iterable(groups)
            return
        if any(node in group for group in groups):
            yield node


def storage_owner(value: Value) -> Value:
    """The earliest value whose storage this one certainly shares."""
    while base := effects.certain_base(value):
        value = base
    return value


def _path(cell: Cell | None, location: Location) -> list[Value]:
    values = []
    while cell is not None:
        if cell.value:
            values.append(cell.value)
        cell = cell.points_to.get(location)
    return values
