"""The `edit` that a plugin's rule is given: the one way in which it changes the program, and the analyses."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, ClassVar

import numpy as np

from inspector.ir import graph, types
from inspector.ir.types import TensorType, Type
from inspector.passes import patterns, rules
from inspector.passes.rules import Outcome, Rule
from inspector.workspace.plugins.facades import Block, Facade, Node, Value, behind, facade

_ENDS = ("prim::Param", "prim::Return")
_open: list[rules.Rewrite] = []


@contextmanager
def opened(edit: rules.Rewrite) -> Iterator[Rewrite]:
    """An `edit` works only while its rule runs, since no step would hold what it did later."""
    _open.append(edit)
    try:
        yield facade(edit)
    finally:
        _open.pop()


def is_rewriting(program: object) -> bool:
    return any(edit.program is program for edit in _open)


def pattern(text: str) -> Callable[[Callable[..., Outcome]], Rule]:
    """Declare a rule `(node, edit, **values)` for the nodes that match, such as `add(mul(x, c), x, alpha=1)`."""
    declare_on_graph = patterns.pattern(text)

    def declare(function: Callable[..., Outcome]) -> Rule:
        inner = declare_on_graph(lambda node, edit, /, **bound: function(facade(node), facade(edit), **facade(bound)))
        return Rule(wraps(function)(lambda node, edit: inner.function(behind(node), behind(edit))), inner.kinds)

    return declare


class Rewrite(Facade[rules.Rewrite], of=rules.Rewrite):
    """The editor for one rewrite. Its edits become one step if the rule returns `Applied`, and are undone if not."""

    __slots__ = ()
    _advice: ClassVar = "Add in front of another node with `with edit.before(node):`."

    @property
    def aliases(self) -> Aliases:
        return Aliases(self)

    @property
    def shapes(self) -> Shapes:
        return Shapes(self)

    def known(self, value: Value) -> Any:
        return facade(self._held.known(self._value(value)))

    def constant(self, value: Any) -> Value:
        return _value(self._adding.constant(_constant(value)))

    def call(self, kind: str, *arguments: Any) -> Node:
        return _node(self._adding.call(kind, *map(self._argument, arguments)))

    def insert(self, kind: str, inputs: Sequence[Value] = (), outputs: Sequence[Type] | None = None) -> Node:
        if kind in _ENDS:
            raise ValueError(f"a {kind} comes with its block: use edit.add_block(node)")
        if not all(isinstance(type_, Type) for type_ in outputs or ()):
            raise TypeError("an output's type is the `type` of a value, such as node.output.type")
        return _node(self._adding.insert(kind, self._values(inputs), outputs))

    @contextmanager
    def before(self, node: Node) -> Iterator[None]:
        with self._editor.before(self._place(node)):
            yield

    def replace(self, node: Node, *values: Value) -> None:
        if len(values) != len(node.outputs):
            raise ValueError(f"{node.kind} needs one value for each output, and it has {len(node.outputs)}")
        self._editor.replace(self._operator(node), *self._values(values))

    def replace_uses(self, old: Value, new: Value) -> None:
        self._editor.replace_uses(self._value(old), self._value(new))

    def set_input(self, node: Node, position: int, value: Value) -> None:
        self._editor.set_input(self._node(node), range(len(node.inputs))[position], self._value(value))

    def move(self, node: Node, before: Node) -> None:
        moved, place = self._operator(node), self._place(before)
        if moved is not place and moved in place.ancestors():
            raise ValueError(f"{node.kind} cannot be moved into its own block")
        self._editor.move(moved, place)

    def remove(self, node: Node) -> None:
        self._editor.remove(self._operator(node))

    def add_block(self, node: Node, parameter_types: Sequence[Type] = ()) -> Block:
        block = self._editor.add_block(self._operator(node))
        for type_ in parameter_types:
            self._editor.add_parameter(block, type_)
        made: Block = facade(block)
        return made

    def set_results(self, block: Block, values: Sequence[Value]) -> None:
        self._editor.set_inputs(self._node(block.end), self._values(values))

    # A node that is gone, or of another program, would leave an edit that cannot be undone.

    @property
    def _editor(self) -> rules.Rewrite:
        if self._held not in _open:
            raise RuntimeError("this `edit` belongs to a rewrite that has ended; use the one that the rule is given")
        return self._held

    @property
    def _adding(self) -> rules.Rewrite:
        """The editor, with its cursor moved past any node that has been removed."""
        editor = self._editor
        while not editor.cursor.alive:
            editor.cursor = editor.cursor.next if editor.cursor.block.tail.alive else _owner(editor.cursor)
        return editor

    def _own(self, node: Node) -> graph.Node:
        if not isinstance(node, Node):
            raise TypeError(f"{node!r:.60} is no node" + ": use its .node" * isinstance(node, Value))
        if self._held.program.nodes.get(node._held.id) is not node._held:
            raise ValueError(f"{node!r} belongs to another program")
        return node._held

    def _node(self, node: Node) -> graph.Node:
        if not self._own(node).alive:
            raise ValueError(f"{node!r} has been removed")
        return node._held

    def _operator(self, node: Node) -> graph.Node:
        if self._node(node).kind in _ENDS:
            raise ValueError(f"a {node.kind} is part of its block, and cannot be moved, removed or given blocks")
        return node._held

    def _place(self, node: Node) -> graph.Node:
        place = self._node(node)
        return place.next if place.kind == "prim::Param" else place

    def _value(self, value: Value) -> graph.Value:
        if not isinstance(value, Value):
            advice = "use its .output" if isinstance(value, Node) else "make one with edit.constant(...)"
            raise TypeError(f"{value!r:.60} is no value: {advice}")
        self._own(value.node)
        return value._held

    def _values(self, values: Sequence[Value]) -> list[graph.Value]:
        return list(map(self._value, values))

    def _argument(self, argument: Any) -> Any:
        if isinstance(argument, Value | Node):
            return self._value(argument)  # type: ignore[arg-type]
        if not isinstance(argument, list) or not any(isinstance(item, Value) for item in argument):
            return _constant(argument)
        items = [self._value(item if isinstance(item, Value) else self.constant(item)) for item in argument]
        element = types.union(types.unshaped(item.type) for item in items)
        return self._adding.insert("prim::ListConstruct", items, [types.ListType(element)]).output


class Aliases:
    """What may share memory with what, and what may write to it, for every input."""

    __slots__ = ("_edit",)

    def __init__(self, edit: Rewrite) -> None:
        self._edit = edit

    def writer(self, value: Value) -> Node | None:
        return self._ask("writer", value)  # type: ignore[no-any-return]

    def writer_between(self, value: Value, first: Node, last: Node) -> Node | None:
        if not first.dominates(last):
            raise ValueError(f"{first!r} does not come before {last!r}")
        return self._ask("writer_between", value, first, last)  # type: ignore[no-any-return]

    def may_alias(self, a: Value, b: Value) -> bool:
        return bool(self._ask("may_alias", a, b))

    def must_alias(self, a: Value, b: Value) -> bool:
        return bool(self._ask("must_alias", a, b))

    def escapes(self, value: Value) -> bool:
        return bool(self._ask("escapes", value))

    def is_fresh(self, value: Value) -> bool:
        return bool(self._ask("is_fresh", value))

    def _ask(self, question: str, value: Value, *rest: Value | Node) -> Any:
        return facade(getattr(self._edit._held.aliases, question)(self._edit._value(value), *behind(rest)))


class Shapes:
    """The dtypes and sizes that hold for every call of the program. What is not known is None."""

    __slots__ = ("_edit",)

    def __init__(self, edit: Rewrite) -> None:
        self._edit = edit

    def tensor_at(self, node: Node, position: int) -> TensorType:
        return self._edit._held.shapes.tensor_at(self._edit._own(node), position)

    def tensor_of(self, value: Value) -> TensorType:
        fact = self._edit._held.shapes.of(self._edit._value(value))
        return fact if isinstance(fact, TensorType) else types.TENSOR


def _node(node: graph.Node) -> Node:
    made: Node = facade(node)
    return made


def _value(value: graph.Value) -> Value:
    made: Value = facade(value)
    return made


def _owner(node: graph.Node) -> graph.Node:
    assert node.parent is not None
    return node.parent


def _constant(given: Any) -> Any:
    if isinstance(given, list | tuple):
        return (list if isinstance(given, list) else tuple)(map(_constant, given))
    held = given.item() if isinstance(given, np.generic) else behind(given)
    if types.type_of(held) == types.ANY:
        raise TypeError(f"{given!r:.60} cannot be a constant")
    return held
