"""A case: one small program with its inputs, in a form that is easy to vary.

Every tensor that the program starts from is an argument here, and no type says more than `Tensor`. `program_of` makes
the program that a pass is given, with its constants, weights and declared types.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

import numpy as np

from inspector.analysis import effects
from inspector.analysis.explanation import label
from inspector.formats.recording.construction import duplicate
from inspector.ir import edits, types
from inspector.ir.editor import Editor
from inspector.ir.graph import Node, Value
from inspector.ir.program import ClassDefinition, Program
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.ir.values import Object

_MODULE = "__torch__.Variant"
_DRAWS = 150


class Role(Enum):
    INPUT = "an input"
    CONSTANT = "a constant"
    WEIGHT = "a weight of the module"


class Typing(Enum):
    """How much the program's types say of its tensors."""

    NOTHING = "the types say nothing of the tensors"
    RANKS = "the types give dtypes and ranks"
    SIZES = "the types give dtypes and sizes"
    LAYOUTS = "the types give sizes and strides, as after tracing"

    def of(self, tensor: Tensor) -> TensorType:
        match self:
            case Typing.NOTHING:
                return types.TENSOR
            case Typing.RANKS:
                return TensorType(tensor.dtype, (None,) * tensor.rank)
            case Typing.SIZES:
                return TensorType(tensor.dtype, tensor.sizes)
        return TensorType(tensor.dtype, tensor.sizes, tensor.device, tensor.strides, False)


class Change(NamedTuple):
    """One variation. It names nodes and values by id, so it can be made again without the changes before it."""

    cause: str
    """What is varied. Failures of one rule with one cause are one finding."""
    words: str
    """What it makes true, to follow "wrong when"."""
    make: Callable[[Any], object]
    """Edits a `Draft`."""
    general: str = ""
    """The words for when every such change goes wrong."""
    variety: str = ""
    """Which of the cause's ways this is. The search tries each in turn."""
    plainer: Change | None = None
    """The same with less to it, which is reported if it fails too."""
    mutation: Callable[[Case, Random], Change | None] | None = None
    """What drew it, which the search notes."""

    def others_for(self, case: Case) -> list[Change]:
        """The changes with this cause that its mutation draws for a case, the most plainly worded first."""
        chance = Random(0)
        drawn = (self.mutation(case, chance) for _ in range(_DRAWS)) if self.mutation else ()
        alike = {
            each.words: each._replace(mutation=self.mutation) for each in drawn if each and each.cause == self.cause
        }
        return sorted(alike.values(), key=lambda each: len(each.words))


@dataclass(eq=False)
class Case:
    program: Program
    """Its samples are the values of its arguments."""
    roles: dict[int, Role]
    """By the id of each argument that is no input."""
    typing: Typing
    held: dict[int, Any] = field(default_factory=dict)
    """What each value that the run reached held when it was first made, by id."""
    written: frozenset[int] = frozenset()
    """The arguments that the run wrote to."""
    seed: Case | None = None
    changes: tuple[Change, ...] = ()
    """What made it from its seed."""

    @cached_property
    def nodes(self) -> list[Node]:
        """The operators that ran, in every function."""
        nodes = (node for graph in self.program.functions.values() for node in graph.walk())
        return [node for node in nodes if node.schema and node.outputs and node.outputs[0].id in self.held]

    @cached_property
    def operators(self) -> list[Node]:
        """Those of them that take or give a tensor."""
        return [node for node in self.nodes if any(map(self.tensor, (*node.inputs, *node.outputs)))]

    @cached_property
    def leaves(self) -> list[Value]:
        """The arguments that are plain tensors."""
        return [value for value in self.program.arguments if self.tensor(value)]

    @cached_property
    def tensors(self) -> list[Value]:
        """The plain tensors of the entry graph."""
        return [value for node in self.program.graph.walk(ends=True) for value in node.outputs if self.tensor(value)]

    @cached_property
    def is_finite(self) -> bool:
        return all(np.isfinite(self.held[value.id].to_numpy()).all() for value in self.tensors)

    def tensor(self, value: Value) -> Tensor | None:
        held = self.held.get(value.id)
        return held if isinstance(held, Tensor) and not held.quantizer and value.type == types.TENSOR else None

    def uses(self) -> Iterator[tuple[Node, int, Tensor]]:
        """Each place at which an operator or a list takes a plain tensor."""
        lists = [node for node in self.program.graph.walk() if node.kind == "prim::ListConstruct"]
        for node in (*self.operators, *lists):
            for position, value in enumerate(node.inputs):
                if tensor := self.tensor(value):
                    yield node, position, tensor


def value_words(value: Value) -> str:
    if value.node.kind == "prim::Param":
        return value.base_name or "an argument"
    which = f"result {value.node.outputs.index(value)}" if len(value.node.outputs) > 1 else "the result"
    return f"{which} of {node_words(value.node)}"


def node_words(node: Node) -> str:
    """`add`, or `the second add` if its block has several."""
    alike = [each for each in node.block.nodes if each.kind == node.kind]
    name, place = "the list" if node.kind == "prim::ListConstruct" else label(node), alike.index(node)
    if len(alike) == 1 or place > 3 or node.kind == "prim::ListConstruct":
        return name
    return f"the {('first', 'second', 'third', 'fourth')[place]} {name}"


def operand_words(node: Node, position: int) -> str:
    has_name = node.schema and position < len(node.schema.arguments)
    name = f"`{node.schema.arguments[position].name}`" if node.schema and has_name else f"item {position}"
    return f"{name} of {node_words(node)}"


def program_of(case: Case) -> Program:
    program = duplicate(case.program)
    editor, graph = Editor(program), program.graph
    # A tensor's sizes may change from trip to trip of a loop, or in place.
    is_steady = not any(map(effects.may_reshape, graph.walk())) and case.typing is not Typing.NOTHING
    for node in (graph.block.head, *(graph.block.nodes if is_steady else ())):
        for value in node.outputs:
            if value.type == types.TENSOR and isinstance(held := case.held.get(value.id), Tensor):
                editor.set_type(value, case.typing.of(held))
    given = dict(zip(program.arguments, program.samples or (), strict=True))
    fixed = {value: case.roles[value.id] for value in given if value.id in case.roles}
    weights = {value: f"{value.base_name or 'w'}_{value.id}" for value, role in fixed.items() if role is Role.WEIGHT}
    slots = {name: given[value] for value, name in weights.items()}
    buffers = [name for value, name in weights.items() if value.id in case.written or _is_buffer(name, given[value])]
    receiver = _add_module(program, slots, buffers) if weights else None
    editor.cursor = graph.block.head.next
    for value in fixed:
        if receiver and value in weights:
            attributes = {"name": weights[value]}
            new = editor.insert(
                "prim::GetAttr", [receiver], [value.type], names=[value.base_name], attributes=attributes
            )
            editor.replace_uses(value, new.output)
        else:
            editor.replace_uses(value, editor.constant(given[value], None, value.base_name))
        editor.remove_output(value)
    program.samples = [sample for value, sample in given.items() if value not in fixed]
    return program


def _add_module(program: Program, weights: dict[str, Any], buffers: Sequence[str]) -> Value:
    program.classes[_MODULE] = ClassDefinition(
        _MODULE,
        dict.fromkeys(weights, types.TENSOR) | {"training": types.BOOL},
        {"forward": program.entry},
        parameters=tuple(name for name in weights if name not in buffers),
        buffers=tuple(buffers),
    )
    program.set_root(Object(_MODULE, weights | {"training": False}))
    receiver = program.new_id()
    spec = edits.ValueSpec(receiver, f"self.{receiver}", types.ClassType(_MODULE))
    edits.InsertOutput(program.graph.block.head.id, 0, spec).apply(program)
    return program.values[receiver]


def _is_buffer(name: str, held: Tensor) -> bool:
    return not held.dtype.is_floating or "running_" in name
