"""A program: functions, class types, the module tree and an entry point."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from inspector.ir.graph import Graph, Node, Value
from inspector.ir.sizes import Expression
from inspector.ir.types import ClassType, Type
from inspector.ir.values import Object, walk


@dataclass(frozen=True, slots=True)
class ClassDefinition:
    """Instances share it, so a change to a method or an attribute's type reaches them all."""

    name: str
    attributes: Mapping[str, Type] = field(default_factory=dict)
    methods: Mapping[str, str] = field(default_factory=dict)
    """From a method's name to its function's name in the program."""
    constants: Mapping[str, Any] = field(default_factory=dict)
    parameters: tuple[str, ...] = ()
    buffers: tuple[str, ...] = ()
    is_module: bool = True


@dataclass(eq=False, repr=False)
class Program:
    """Reading one file twice gives the same ids, so edits made to one copy apply to another."""

    functions: dict[str, Graph] = field(default_factory=dict)
    classes: dict[str, ClassDefinition] = field(default_factory=dict)
    entry: str = ""
    root: Object | None = None
    """The module whose method the entry is; None for a bare function."""
    samples: list[Any] | None = None
    """Arguments that were saved with the program."""
    guards: tuple[Expression, ...] = ()
    """Comparisons of the arguments' symbolic sizes that must hold, or the graph may not mean what its source did."""
    sources: dict[str, str] = field(default_factory=dict)
    """The text of the files that source locations name, where it is known."""
    notices: list[str] = field(default_factory=list)
    """What the reader has to tell the user."""

    nodes: dict[int, Node] = field(default_factory=dict)
    """Every node that was ever made, removed ones too; likewise `values`."""
    values: dict[int, Value] = field(default_factory=dict)
    objects: dict[int, Object] = field(default_factory=dict)
    next_id: int = 0

    @property
    def graph(self) -> Graph:
        return self.functions[self.entry]

    @property
    def arguments(self) -> tuple[Value, ...]:
        """The entry's parameters without `self`."""
        return self.graph.parameters[self.root is not None :]

    def new_id(self) -> int:
        """Nodes, values and objects share one series of ids, which are never reused."""
        self.next_id += 1
        return self.next_id - 1

    def set_root(self, root: Object) -> None:
        """Adopt a module tree, giving its objects their ids."""
        self.root = root
        for _, held in walk(root):
            if isinstance(held, Object) and not held.is_native and held.id is None:
                held.id = self.new_id()
                self.objects[held.id] = held

    def callee(self, call: Node) -> Graph | None:
        """The graph that a call runs. IR text does not have it."""
        if call.kind == "prim::CallFunction":
            return self.functions.get(call.inputs[0].node.attributes.get("name", ""))
        if call.kind != "prim::CallMethod":
            return None
        receiver = call.inputs[0].type
        definition = self.classes.get(receiver.name) if isinstance(receiver, ClassType) else None
        return self.functions.get(definition.methods.get(call.attributes["name"], "")) if definition else None


def call_arguments(call: Node) -> tuple[Value, ...]:
    """The inputs that become the callee's parameters."""
    return call.inputs[call.kind == "prim::CallFunction" :]


def attribute_path(value: Value) -> str | None:
    """`features.0.weight` for a chain of attribute reads from its graph's first parameter, which itself is ''."""
    names = []
    while value.node.kind == "prim::GetAttr":
        names.append(value.node.attributes["name"])
        value = value.node.inputs[0]
    is_self = value.node.kind == "prim::Param" and value.node.parent is None and value.position == 0
    return ".".join(reversed(names)) if is_self else None
