"""Values of an exported graph as values of ours: names, constants, lists and weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from inspector.formats.export.encoding import LITERALS, Json, elements, identifier, unwrapped
from inspector.formats.export.symbols import Symbols
from inspector.ir import types
from inspector.ir.editor import Editor
from inspector.ir.graph import Block, Origin, Value
from inspector.ir.types import Type

_NAMED_TYPES = {"as_sym_int": types.INT, "as_sym_float": types.FLOAT, "as_sym_bool": types.BOOL}


class Constants:
    """One node for each distinct constant, at the top of the graph."""

    def __init__(self, editor: Editor, block: Block) -> None:
        self._editor = editor
        self._last = block.head
        self._made: dict[tuple[str, Type], Value] = {}

    def __call__(self, value: Any, type_: Type | None = None) -> Value:
        if callable(value):
            raise ValueError("a subgraph is used as a value")
        key = repr(value), type_ or types.type_of(value)
        if key not in self._made:
            editor = self._editor
            origin, editor.origin = editor.origin, Origin()
            with editor.before(self._last.next):
                self._made[key] = editor.constant(value, key[1])
            editor.origin, self._last = origin, self._made[key].node
        return self._made[key]


class Frame:
    """The names of one graph. A subgraph has its own, and may use the outer ones for other things."""

    def __init__(self, graph: Json, editor: Editor, constant: Constants, symbols: Symbols) -> None:
        self.graph, self.editor, self.constant, self.symbols = graph, editor, constant, symbols
        self._values: dict[str, Value | Callable[[], Value]] = {}

    def bind(self, declaration: Json, value: Value | Callable[[], Value]) -> None:
        """A function is called where the value is first used."""
        tag, content = unwrapped(declaration)
        if tag not in LITERALS:
            self._values[content["name"]] = value

    def name_of(self, declaration: Json) -> str:
        tag, content = unwrapped(declaration)
        return "" if tag in LITERALS else identifier(content["name"])

    def type_of(self, declaration: Json) -> Type:
        tag, content = unwrapped(declaration)
        if tag in LITERALS:
            return types.type_of(LITERALS[tag](content))
        if tag != "as_tensor":
            return _NAMED_TYPES.get(tag, types.ANY)
        meta = self.graph["tensor_values"].get(content["name"])
        return self.symbols.tensor_type(meta) if meta else types.TENSOR

    def value(self, argument: Json, wanted: Type = types.ANY, length: int | None = None) -> Value:
        """An argument in the form that a schema's type and list length ask for."""
        wanted = types.members(wanted)[0]
        items = elements(argument)
        if items is not None:
            return self._list(items, wanted)
        tag, content = unwrapped(argument)
        if isinstance(wanted, types.ListType) and tag != "as_none":
            return self._list([argument] * (length or 1), wanted)
        if tag in LITERALS:
            return self.constant(_literal(tag, content, wanted))
        name = content["name"]
        if name not in self._values:
            raise ValueError(f"{name} is used where it is not defined")
        value = self._values[name]
        if not isinstance(value, Value):
            value = self._values[name] = value()
        return self.converted(value, wanted) if wanted == types.FLOAT else value

    def converted(self, value: Value, wanted: Type) -> Value:
        """A number or a one-element tensor as an int, a float or a bool."""
        if value.type == wanted:
            return value
        return self.editor.insert(f"aten::{str(wanted).capitalize()}", [value]).output

    def _list(self, items: Sequence[Json], wanted: Type) -> Value:
        element = wanted.element if isinstance(wanted, types.ListType) else types.ANY
        unwrapped_items = list(map(unwrapped, items))
        if all(tag in LITERALS for tag, _ in unwrapped_items):
            literals = [_literal(tag, content, element) for tag, content in unwrapped_items]
            fits = isinstance(wanted, types.ListType) and types.is_instance(literals, wanted)
            return self.constant(literals, wanted if fits else None)
        values = [self.value(item, element) for item in items]
        if element == types.ANY or not all(types.is_subtype(value.type, element) for value in values):
            element = common_type(values)
        return self.editor.insert("prim::ListConstruct", values, [types.ListType(element)]).output


def common_type(values: Sequence[Value]) -> Type:
    return types.union(types.unshaped(value.type) for value in values) if values else types.TENSOR


def _literal(tag: str, content: Json, wanted: Type) -> Any:
    value = LITERALS[tag](content)
    if isinstance(value, int) and wanted in (types.INT, types.FLOAT, types.BOOL):
        return {types.INT: int, types.FLOAT: float, types.BOOL: bool}[wanted](value)
    return value
