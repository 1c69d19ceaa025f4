"""Making one case from another: editing a copy, and running it to see that it is still a valid program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from keyword import iskeyword
from typing import Any

import numpy as np

from inspector.debug.fuzzing.cases import Case, Change, Role
from inspector.debug.hunting import why_left_out
from inspector.debug.numerics.measures import snapshot
from inspector.errors import InspectorError
from inspector.formats.recording.construction import duplicate
from inspector.ir import types
from inspector.ir.editor import Editor
from inspector.ir.graph import Node, Site, Value
from inspector.ir.schema import Schema
from inspector.ir.schema_table import resolve, result_types
from inspector.ir.tensor import Tensor
from inspector.ir.verifier import verify
from inspector.runtime.running import RunSettings, run
from inspector.runtime.structure import Results

_MOST_ELEMENTS, _MOST_NODES_RUN = 1 << 25, 20_000
_GROWTH, _ALWAYS_SMALL = 4, 1 << 13
_OPERANDS = ("prim::Constant", "prim::ListConstruct")


class Invalid(Exception):
    """The variant is no program that a pass must be right on."""


class Draft(Editor):
    """A copy of a case that is being changed."""

    def __init__(self, case: Case) -> None:
        super().__init__(duplicate(case.program))
        self.roles, self.typing = dict(case.roles), case.typing
        pairs = zip(case.program.arguments, case.program.samples or (), strict=True)
        self.samples: dict[int, Any] = {value.id: sample for value, sample in pairs}

    def node(self, original: Node) -> Node:
        """This draft's copy of a node of the case. New nodes go in front of it from now on."""
        node = self.program.nodes.get(original.id)
        if node is None or not node.alive or node.kind != original.kind:
            raise Invalid
        self.cursor, self.origin = node.next if node.kind == "prim::Param" else node, node.origin
        return node

    def value(self, original: Value) -> Value:
        value = self.program.values.get(original.id)
        if value is None or not value.node.alive or value not in value.node.outputs:
            raise Invalid
        return value

    def add_argument(self, sample: Any, name: str, role: Role = Role.INPUT) -> Value:
        if [*self.cursor.ancestors()][-1].block is not self.program.graph.block:
            return self.constant(sample)  # A callee cannot see the entry's arguments.
        name = "other" if name == "self" or iskeyword(name) else name
        taken = {argument.base_name for argument in self.program.arguments}
        name = next(each for n in range(len(taken) + 1) if (each := f"{name}{n + 1 if n else ''}") not in taken)
        value = self.add_parameter(self.program.graph.block, types.unshaped(types.type_of(sample)), name)
        self.samples[value.id] = sample
        if role is not Role.INPUT:
            self.roles[value.id] = role
        return value

    def operand(self, given: Any, formal: types.Type = types.ANY, name: str = "other") -> Value:
        """A value for a literal. A tensor becomes an argument."""
        if isinstance(given, Value):
            return given
        if isinstance(given, Tensor):
            return self.add_argument(given, name)
        return self.constant(given, types.members(formal)[0] if given == [] else None)

    def set_operand(self, original: Node, position: int, given: Any) -> None:
        """Change one input, and with it the overload if its type changes."""
        node = self.node(original)
        formal = node.schema.arguments[position] if node.schema else None
        value = self.operand(given, *((formal.type, formal.name) if formal else ()))
        old = node.inputs[position]
        self.set_input(node, position, value)
        if node.schema and types.unshaped(value.type) != old.type:
            found = resolve(node.kind, tuple(types.unshaped(each.type) for each in node.inputs))
            # A number fits `add.Tensor` too, but `add.Scalar` is how the readers spell that.
            swaps_number = types.TENSOR in (old.type, value.type) and types.NONE not in (old.type, value.type)
            if found and (swaps_number or not _fits(node.schema, node.inputs)):
                self.rebuild(node, found[0], node.inputs)

    def rebuild(self, node: Node, schema: Schema, inputs: Sequence[Value]) -> Node:
        """Put a call of this overload in a node's place."""
        if schema is node.schema and tuple(inputs) == node.inputs:
            return node
        if not _fits(schema, inputs):
            raise Invalid
        new = self.insert(schema.name, inputs, schema=schema)
        for position, old in enumerate(node.outputs):
            if old.uses:
                if position >= len(new.outputs) or new.outputs[position].type != old.type:
                    raise Invalid
                self.replace_uses(old, new.outputs[position])
        self.remove(node)
        return new


def _fits(schema: Schema, inputs: Sequence[Value]) -> bool:
    return result_types(schema, tuple(types.unshaped(value.type) for value in inputs), True) is not None


def varied(case: Case, changes: Sequence[Change], settings: RunSettings) -> Case:
    """The case with these changes made, once it is seen to run. Else it raises `Invalid`."""
    draft = Draft(case)
    try:
        for change in changes:
            change.make(draft)
    except (TypeError, ValueError, LookupError) as error:  # No overload fits, or an earlier change is missing.
        raise Invalid from error
    program = draft.program
    _drop_unused(draft)
    program.samples = [draft.samples[argument.id] for argument in program.arguments]
    roles = {value.id: draft.roles[value.id] for value in program.arguments if value.id in draft.roles}
    seed = case.seed or case
    new = traced(Case(program, roles, draft.typing, seed=seed, changes=(*case.changes, *changes)), settings)
    # With no infinity in the run, a NaN comes of leaving a function's domain, and is as good as one that is put in.
    has_infinity = any(tensor.dtype.is_floating and np.isinf(tensor.to_numpy()).any() for tensor in _computed(new))
    if has_infinity and why_left_out(program.samples, _computed(new), _computed(seed)):
        raise Invalid
    return new


def most_elements(before: int) -> int:
    """How large a variant's tensor may be, if that of its seed has so many elements."""
    return max(_GROWTH * before, _ALWAYS_SMALL)


def traced(case: Case, settings: RunSettings) -> Case:
    """The case with what its run shows. It raises `Invalid` if there is no such run."""
    program, held = case.program, dict[int, Any]()
    nodes_run, most = 0, _MOST_ELEMENTS
    if case.seed:  # Broadcasting can make a huge tensor of two small ones.
        sizes = (each.numel for each in case.seed.held.values() if isinstance(each, Tensor))
        most = most_elements(max(sizes, default=0))

    def keep(site: Site, node: Node, arguments: Sequence[Any], results: Results) -> None:
        nonlocal nodes_run
        nodes_run += 1
        if nodes_run > _MOST_NODES_RUN:
            raise Invalid
        for value, result in zip(node.outputs, results, strict=True):
            if isinstance(result, Tensor) and result.numel > most:
                raise Invalid
            if value.id not in held:
                held[value.id] = _as_it_is(result)

    if verify(program):
        raise Invalid
    try:
        left = run(program, program.samples or [], replace(settings, calls=1), [keep]).last.arguments
    except (InspectorError, MemoryError) as error:
        raise Invalid from error
    pairs = zip(program.arguments, left, strict=True)
    written = {value.id for value, each in pairs if isinstance(each, Tensor) and each.storage.data.flags.writeable}
    if any(case.roles.get(id_) is Role.CONSTANT for id_ in written):
        raise Invalid  # Compilers may take it that nothing writes to a constant.
    return replace(case, held=held, written=frozenset(written))


def _as_it_is(result: Any) -> Any:
    """A copy that later writes do not reach, with the strides that it has now."""
    if not isinstance(result, Tensor):
        return snapshot(result)
    storage = result.storage.fork()
    if result.storage.data.flags.writeable:
        storage.data = storage.data.copy()
    return replace(result, storage=storage)


def _computed(case: Case) -> list[Any]:
    return [case.held[value.id] for value in case.tensors]


def _drop_unused(editor: Editor) -> None:
    program = editor.program
    for node in reversed([node for graph in program.functions.values() for node in graph.walk()]):
        if node.kind in _OPERANDS and not node.output.uses:
            editor.remove(node)
    for argument in program.arguments:
        if not argument.uses:
            editor.remove_output(argument)
