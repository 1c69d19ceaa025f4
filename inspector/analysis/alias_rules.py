"""The points-to constraints of each kind of node.

This follows PyTorch's rules but for three things. A container's contents are tracked and are not lost among the
wildcards. A loop's values come from its back edge and from zero trips too. And hidden aliasing counts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from inspector.analysis import effects
from inspector.analysis.points_to import Cell, Location, Solver, Source
from inspector.ir import types
from inspector.ir.families import CONSTRUCTORS
from inspector.ir.graph import REGIONS, Node, Value
from inspector.ir.program import Program
from inspector.ir.schema import WILDCARD, Schema
from inspector.ir.tensor import Tensor
from inspector.ir.values import Missing, Object

_CONTAINERS = (types.ListType, types.TupleType, types.DictType)


def may_be(type_: types.Type) -> tuple[bool, bool]:
    """Whether a value of this type may be a tensor, and whether a container that can change or hold what can."""
    return (True, False) if isinstance(type_, types.TensorType) else _may_be(type_)


@cache
def _may_be(type_: types.Type) -> tuple[bool, bool]:
    inner = [may_be(part) for part in types.parts(type_)]
    if isinstance(type_, types.UnionType | types.FutureType):
        return any(tensor for tensor, _ in inner), any(container for _, container in inner)
    if isinstance(type_, types.TupleType):
        return False, any(map(any, inner))
    return type_ == types.ANY, type_ == types.ANY or isinstance(
        type_, types.ListType | types.DictType | types.ClassType
    )


class AliasRules:
    def __init__(self, program: Program, schema_of: Callable[[Schema], Schema]) -> None:
        self.program, self.schema_of = program, schema_of
        self.solver = Solver()
        self.cells: dict[Value, Cell] = {}
        self.written: dict[Node, Cell] = {}
        self.writers: dict[Location, dict[Node, None]] = {}
        self.reshapers: dict[Location, dict[Node, None]] = {}
        """The writers that may change a tensor's sizes."""
        self._held: dict[Value, Cell] = {}
        self._stored: dict[int, tuple[Any, Cell]] = {}

        self.escaped = Cell()
        """What the caller or a later call gets to see."""
        self.solver.load(self.escaped, None, self.escaped)
        self.inputs = self._anything(Source.INPUT)
        self._wildcards = self._anything(Source.WILDCARD)
        self._lost = Cell()
        self.solver.for_each(self._lost, self._lose)
        self.solver.flow(self._wildcards, self._lost)
        self.solver.flow(self._lost, self.escaped)

    def _anything(self, source: Source) -> Cell:
        """One tensor and one container that holds both."""
        cell = Cell()
        self.solver.new_tensor(source, cell)
        self.solver.flow(cell, self.solver.inside(self.solver.new_container(source, cell), None))
        return cell

    def _lose(self, location: Location) -> None:
        """Unknown code has seen this, so it may alias, hold or be held by anything else that such code has seen."""
        solver = self.solver
        if location.is_tensor:
            solver.add(location.home, next(iter(self._wildcards.points_to)))
        else:
            solver.flow(solver.inside(location, None), self._lost)
            solver.flow(self._lost, solver.inside(location, None, storing=True))

    def cell(self, value: Value) -> Cell:
        cell = self.cells.get(value)
        if cell is None:
            tensor, container = may_be(value.type)
            if not (tensor or container):
                return Cell(None, False, False)
            cell = self.cells[value] = Cell(value, tensor, container, is_bounded=True)
        return cell

    def _flow_all(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        for source, target in zip(sources, targets, strict=True):
            self.solver.flow(self.cell(source), self.cell(target))

    def add(self, node: Node) -> None:
        """Add a node's constraints, or add them again after it has changed."""
        self.forget_writes(node)
        if effects.is_opaque(node):
            self._opaque(node)
        elif node.schema:
            self._operator(node, self.schema_of(node.schema))
        elif node.kind in ("prim::Param", "prim::Return"):
            self._control(node.parent) if node.parent else self._boundary(node)
        elif node.blocks:
            self._control(node)
        else:
            self._structure(node)

    def add_element(self, construct: Node, element: Value) -> None:
        if container := self._fresh_container(construct.output):
            self.solver.flow(self.cell(element), self.solver.inside(container, None))

    def forget_writes(self, node: Node) -> None:
        if node in self.written:
            cell = self.written.pop(node)
            cell.watchers = ()
            for location in cell.points_to:
                self.writers.get(location, {}).pop(node, None)
                self.reshapers.get(location, {}).pop(node, None)

    def _writes(self, node: Node) -> Cell:
        def note(location: Location) -> None:
            for table in tables:
                table.setdefault(location, {})[node] = None

        if node not in self.written:
            tables = (self.writers, self.reshapers) if effects.may_reshape(node) else (self.writers,)
            self.written[node] = Cell()
            self.solver.for_each(self.written[node], note)
        return self.written[node]

    def _store(self, source: Cell, containers: Cell, name: str | None) -> None:
        self.solver.store(source, containers, name)
        self.solver.for_each(
            containers, lambda at: None if at.source is Source.FRESH else self.solver.flow(source, self.escaped)
        )

    def _boundary(self, node: Node) -> None:
        for value in node.inputs:
            self.solver.flow(self.cell(value), self.escaped)
        for value in node.outputs:
            if value.position > 0 or self.program.root is None:
                self.solver.flow(self.inputs, self.cell(value))
            elif value.uses:
                self.solver.flow(self._stored_cell(self.program.root), self.cell(value))

    def _control(self, node: Node) -> None:
        if node.kind == "prim::Loop":
            (body,) = node.blocks
            for source in (node.inputs[2:], body.results[1:]):
                self._flow_all(source, body.parameters[1:])
                self._flow_all(source, node.outputs)
        elif node.kind == "prim::If" or node.kind in REGIONS:
            for block in node.blocks:
                self._flow_all(block.results, node.outputs)
        else:
            self._opaque(node)

    def _opaque(self, node: Node) -> None:
        for value in (*node.inputs, *(value for block in node.blocks for value in block.results)):
            self.solver.flow(self.cell(value), self._lost)
        for value in (*node.outputs, *(value for block in node.blocks for value in block.parameters)):
            self.solver.flow(self._lost, self.cell(value))
        self.solver.flow(self._lost, self._writes(node))

    def _structure(self, node: Node) -> None:
        solver, kind, inputs = self.solver, node.kind, node.inputs
        if kind == "prim::Constant":
            if any(may_be(node.output.type)):
                solver.flow(self._stored_cell(node.output.constant), self.cell(node.output))
        elif kind in CONSTRUCTORS or kind == "prim::CreateObject":
            has_fields = kind in ("prim::TupleConstruct", "prim::CreateObject")
            if container := self._fresh_container(node.output, has_fields):
                for index, value in enumerate(inputs):
                    solver.flow(self.cell(value), solver.inside(container, str(index)))
        elif kind in ("prim::TupleUnpack", "prim::ListUnpack"):
            for index, value in enumerate(node.outputs):
                solver.load(self.cell(inputs[0]), str(index), self.cell(value))
        elif kind == "prim::TupleIndex":
            index = inputs[1].constant
            name = str(index) if isinstance(index, int) and index >= 0 else None
            solver.load(self.cell(inputs[0]), name, self.cell(node.output))
        elif kind == "prim::TupleSlice":
            if container := self._fresh_container(node.output):
                solver.load(self.cell(inputs[0]), None, solver.inside(container, None))
        elif kind == "prim::GetAttr":
            solver.load(self.cell(inputs[0]), node.attributes["name"], self.cell(node.output))
        elif kind == "prim::SetAttr":
            self._store(self.cell(inputs[1]), self.cell(inputs[0]), node.attributes["name"])
            solver.flow(self.cell(inputs[0]), self._writes(node))
        elif kind == "prim::unchecked_cast":
            self._flow_all(inputs, node.outputs)

    def _fresh_container(self, value: Value, has_fields: bool = False) -> Location | None:
        cell = self.cell(value)
        if not cell.takes_containers:
            return None
        made = next((at for at in cell.points_to if at.home is cell and not at.is_tensor), None)
        return made or self.solver.new_container(Source.FRESH, cell, has_fields)

    def _stored_cell(self, held: Any) -> Cell:
        """The cell of something that exists before the run. Tensors over one storage share a location."""
        key = held.storage if isinstance(held, Tensor) else held
        if id(key) in self._stored:
            return self._stored[id(key)][1]
        cell = Cell()
        if isinstance(held, Tensor | Missing):
            self.solver.new_tensor(Source.STORED, cell)
        if isinstance(held, Missing | Object | list | tuple | dict):
            container = self.solver.new_container(Source.STORED, cell, isinstance(held, Object | tuple))
            container.stored = held
            self._stored[id(key)] = key, cell
            if isinstance(held, Missing):
                self.solver.flow(cell, self.solver.inside(container, None))
            for name, item in _items(held):
                if isinstance(item, Tensor | Object | list | tuple | dict):
                    self.solver.flow(self._stored_cell(item), self.solver.inside(container, str(name)))
        self._stored[id(key)] = key, cell
        return cell

    def _operator(self, node: Node, schema: Schema) -> None:
        solver = self.solver
        named: dict[str, list[Cell]] = {}
        for argument, value in zip(schema.arguments, node.inputs, strict=False):
            if argument.alias:
                cell = self._elements(value) if argument.alias.on_elements else self.cell(value)
                for name in argument.alias.sets:
                    named.setdefault(name, []).append(cell)
                if argument.alias.writes:
                    solver.flow(cell, self._writes(node))
        for value in effects.hidden_writes(node):
            solver.flow(self.cell(value), self._writes(node))
        moved = self._moved_elements(node, schema) if effects.moves_elements(schema) else None

        for index, value in enumerate(node.outputs):
            if not any(may_be(value.type)):
                continue
            alias = schema.results[index].alias if index < len(schema.results) else None
            if moved and alias and WILDCARD in alias.sets and isinstance(schema.results[index].type, _CONTAINERS):
                alias = None  # `values` and its kin make a new list; it is the elements that are shared.
            target = self.cell(value)
            if alias is None or alias.on_elements:
                target = self._fresh(value, with_tensors=alias is None and moved is None)
            for name in alias.sets if alias else ():
                for cell in named.get(name, [self._lost] if name == WILDCARD and moved is None else []):
                    solver.flow(cell, target)
            if moved and (alias is None or WILDCARD in alias.sets):
                solver.flow(moved, target)
                if isinstance(schema.results[index].type, types.TypeVariable):
                    solver.flow(moved, self.cell(value))

    def _fresh(self, value: Value, with_tensors: bool) -> Cell:
        """Make a result new, and return the cell of what it is or, for a container, what it holds."""
        cell = self.cell(value)
        if cell.takes_tensors and with_tensors and not any(at.home is cell for at in cell.points_to):
            self.solver.new_tensor(Source.FRESH, cell)
        container = self._fresh_container(value)
        if container is None:
            return cell
        contents = self.solver.inside(container, None)
        inner = [may_be(part) for member in types.members(value.type) for part in types.parts(member)]
        if with_tensors and any(map(any, inner)) and not contents.points_to:
            self.solver.new_tensor(Source.FRESH, contents)
        if any(holds_containers for _, holds_containers in inner):
            self.solver.add(contents, container)  # The containers inside it are new too, and share its location.
        return contents

    def _elements(self, value: Value) -> Cell:
        if value not in self._held:
            self._held[value] = Cell(is_bounded=True)
            self.solver.load(self.cell(value), None, self._held[value])
        return self._held[value]

    def _moved_elements(self, node: Node, schema: Schema) -> Cell:
        """All that a list or dict operator may pass on. It may be put into any container that is written."""
        moved = Cell()
        gives_only_itself = all(result.alias and result.alias.writes for result in schema.results)
        for argument, value in zip(schema.arguments, node.inputs, strict=False):
            if gives_only_itself and argument is schema.arguments[0] and argument.is_written:
                continue  # As in `append`, what it already holds goes nowhere new.
            if isinstance(argument.type, types.ListType | types.DictType):
                elements = self._elements(value)
                self.solver.flow(elements, moved)
                if schema.name in ("aten::dict", "aten::update"):
                    self.solver.load(elements, None, moved)  # Out of a list of pairs.
            else:
                self.solver.flow(self.cell(value), moved)
        for argument, value in zip(schema.arguments, node.inputs, strict=False):
            if argument.is_written and len(node.inputs) > 1:
                self._store(moved, self.cell(value), None)
        return moved


def _items(held: Any) -> Sequence[tuple[Any, Any]]:
    if isinstance(held, Object):
        return list(held.slots.items())
    if isinstance(held, dict):
        return list(enumerate((*held, *held.values())))
    return list(enumerate(held)) if isinstance(held, list | tuple) else ()
