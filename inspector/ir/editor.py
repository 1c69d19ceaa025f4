"""The one way to build or change a program. Readers and passes both use it, and it keeps what it did."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from inspector.ir import edits, types
from inspector.ir.edits import BlockSpec, Edit, ValueSpec
from inspector.ir.graph import STRUCTURAL, Block, Graph, Node, Origin, Value
from inspector.ir.program import ClassDefinition, Program
from inspector.ir.schema import Schema
from inspector.ir.schema_table import overloads, resolve, result_types, schema_key
from inspector.ir.types import Type
from inspector.ir.values import Object

_NO_ATTRIBUTES: Mapping[str, Any] = {}


class Editor:
    """New nodes go in front of `cursor` and get `origin`.

    A value named `x` becomes `%x.7`, after its id. With `verbatim_names` it is `%x`, and the caller keeps names apart.
    """

    cursor: Node

    def __init__(self, program: Program, verbatim_names: bool = False) -> None:
        self.program = program
        self.origin = Origin()
        self.edits: list[Edit] = []
        self.replaced: dict[int, int] = {}
        """Provenance: from the id of a value that is gone to that of the equal value that took its place."""
        self.copied: list[tuple[int, int]] = []
        """Provenance: the id of a node or value, and that of a copy of it."""
        self._verbatim_names = verbatim_names

    def _do(self, edit: Edit) -> None:
        edit.apply(self.program)
        self.edits.append(edit)

    def roll_back(self) -> None:
        while self.edits:
            self.edits.pop().revert(self.program)
        self.replaced.clear()
        self.copied.clear()

    @contextmanager
    def before(self, node: Node) -> Iterator[None]:
        """Insert in front of `node` for a while; `block.tail` appends to a block."""
        saved = getattr(self, "cursor", node)
        self.cursor = node
        try:
            yield
        finally:
            self.cursor = saved

    # Making things

    def new_function(self, name: str, defaults: Mapping[str, Any] = _NO_ATTRIBUTES) -> Graph:
        """An empty graph, with the cursor at its end."""
        self._do(edits.CreateFunction(name, self._block_spec(), defaults))
        graph = self.program.functions[name]
        self.cursor = graph.block.tail
        return graph

    def insert(
        self,
        kind: str,
        inputs: Sequence[Value] = (),
        outputs: Sequence[Type] | None = None,
        *,
        names: Sequence[str] = (),
        attributes: Mapping[str, Any] = _NO_ATTRIBUTES,
        schema: Schema | None = None,
    ) -> Node:
        """Add a node. Unless they are given, its overload and output types follow from its inputs' types."""
        if kind not in STRUCTURAL and (schema is None or outputs is None):
            given = tuple([types.unshaped(value.type) for value in inputs])
            schema, results = (
                (schema, result_types(schema, given, True)) if schema else resolve(kind, given) or (None, None)
            )
            outputs = results if outputs is None else outputs
        if outputs is None:
            raise TypeError(f"no overload of {kind} takes ({', '.join(str(value.type) for value in inputs)})")
        node = self.program.new_id()
        specs = tuple([self._value_spec(type_, names[i] if names else "") for i, type_ in enumerate(outputs)])
        ids = tuple([value.id for value in inputs])
        overload = schema_key(schema) if schema else None
        self._do(edits.CreateNode(node, self.cursor.id, kind, overload, attributes, self.origin, ids, specs))
        return self.program.nodes[node]

    def constant(self, value: Any, type_: Type | None = None, name: str = "") -> Value:
        attributes = _NO_ATTRIBUTES if value is None else {"value": value}
        type_ = type_ or types.type_of(value)
        return self.insert("prim::Constant", (), (type_,), names=(name,), attributes=attributes).output

    def call(self, kind: str, *arguments: Any) -> Node:
        """Add an operator. Arguments that are not values become constants, and trailing defaults are filled in."""
        given = tuple(types.unshaped(a.type if isinstance(a, Value) else types.type_of(a)) for a in arguments)
        for schema in overloads(kind):
            rest = schema.arguments[len(given) :]
            defaults = [_default_type(argument.default, argument.type) for argument in rest]
            if all(argument.has_default for argument in rest) and result_types(schema, (*given, *defaults)) is not None:
                inputs = [a if isinstance(a, Value) else self.constant(a) for a in arguments]
                inputs += [self.constant(a.default, type_) for a, type_ in zip(rest, defaults, strict=True)]
                return self.insert(kind, inputs, schema=schema)
        raise TypeError(f"no overload of {kind} takes ({', '.join(map(str, given))})")

    def add_block(self, node: Node) -> Block:
        self._do(edits.AddBlock(node.id, self._block_spec()))
        return node.blocks[-1]

    def add_output(self, node: Node, type_: Type, name: str = "") -> Value:
        self._do(edits.InsertOutput(node.id, len(node.outputs), self._value_spec(type_, name)))
        return node.outputs[-1]

    def add_parameter(self, block: Block, type_: Type, name: str = "") -> Value:
        return self.add_output(block.head, type_, name)

    def _value_spec(self, type_: Type, name: str) -> ValueSpec:
        value = self.program.new_id()
        return ValueSpec(value, self._full_name(name, value), type_)

    def _full_name(self, name: str, value: int) -> str:
        return str(value) if not name else name if self._verbatim_names else f"{name}.{value}"

    def _block_spec(self) -> BlockSpec:
        return BlockSpec(self.program.new_id(), self.program.new_id())

    # Changing them

    def set_input(self, node: Node, position: int, value: Value) -> None:
        self._do(edits.SetInput(node.inputs[position].id, value.id, node.id, position))

    def set_inputs(self, node: Node, values: Sequence[Value]) -> None:
        self._do(edits.SetInputs(tuple(v.id for v in node.inputs), tuple(v.id for v in values), node.id))

    def set_results(self, block: Block, values: Sequence[Value]) -> None:
        self.set_inputs(block.tail, values)

    def set_attributes(self, node: Node, attributes: Mapping[str, Any]) -> None:
        self._do(edits.SetAttributes(node.attributes, attributes, node.id))

    def set_type(self, value: Value, type_: Type) -> None:
        if type_ != value.type:
            self._do(edits.SetType(value.type, type_, value.node.id, value.id))

    def rename(self, value: Value, name: str) -> None:
        self._do(edits.SetName(value.name, self._full_name(name, value.id), value.id))

    def move(self, node: Node, before: Node) -> None:
        if before is not node and before is not node.next:
            self._do(edits.MoveNode(node.next.id, before.id, node.id))

    def set_slots(self, target: Object, slots: Mapping[str, Any], drop: Sequence[str] = ()) -> None:
        assert target.id is not None
        old = {name: target.slots[name] for name in (*slots, *drop) if name in target.slots}
        self._do(edits.SetSlots(old, dict(slots), target.id))

    def define_class(self, definition: ClassDefinition) -> None:
        self._do(edits.DefineClass(self.program.classes.get(definition.name), definition, definition.name))

    # Replacing and removing them

    def replace_uses(self, old: Value, new: Value) -> None:
        """Let `new`, which must be equal to `old`, take its place everywhere."""
        for node, position in list(old.uses):
            self.set_input(node, position, new)
        self.replaced[old.id] = new.id

    def replace(self, node: Node, *values: Value) -> None:
        """Remove a node; these equal values take the place of its outputs."""
        for old, new in zip(node.outputs, values, strict=True):
            self.replace_uses(old, new)
        self.remove(node)

    def renew(self, old: Value, type_: Type | None = None) -> Value:
        """Swap an output for a new value with the same uses, because its node now computes something else."""
        node, position = old.node, old.position
        self._do(edits.InsertOutput(node.id, position, self._value_spec(type_ or old.type, old.base_name)))
        for user, at in list(old.uses):
            self.set_input(user, at, node.outputs[position])
        self.remove_output(old)
        return node.outputs[position]

    def remove(self, node: Node) -> None:
        for value in node.outputs:
            _require_unused(value)
        self._do(edits.RemoveNode(node.id, node.next.id))

    def remove_output(self, value: Value) -> None:
        _require_unused(value)
        self._do(edits.RemoveOutput(value.node.id, value.position, value.id))

    def remove_input(self, node: Node, position: int) -> None:
        self.set_inputs(node, node.inputs[:position] + node.inputs[position + 1 :])


def _require_unused(value: Value) -> None:
    if value.uses:
        raise ValueError(f"{value!r} cannot be removed, as {value.users[0].kind} still uses it")


def _default_type(default: Any, declared: Type) -> Type:
    """A default list may be empty, and then only the schema knows what it holds."""
    return types.members(declared)[0] if isinstance(default, list) else types.type_of(default)
