"""Emitting the nodes of one function: constants, containers, conversions and operators."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any, NoReturn

from inspector import limits
from inspector.errors import InspectorError
from inspector.formats.torchscript import matching
from inspector.formats.torchscript.definitions import Function, Syntax
from inspector.formats.torchscript.matching import Match, Round
from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.editor import Editor
from inspector.ir.graph import Block, Node, Origin, Value
from inspector.ir.program import Program
from inspector.ir.schema import Argument, Schema
from inspector.ir.schema_table import accepts
from inspector.ir.types import Type

Keywords = Mapping[str, Value]

_NOTHING: Mapping[str, Any] = {}
_TEMPORARY = re.compile(r"_\d*|\$.*")
_MOST_TYPE_PARTS = 10_000


class Builder:
    def __init__(self, program: Program, function: Function, defaults: Mapping[str, Any]) -> None:
        self.editor = Editor(program)
        self.graph = self.editor.new_function(function.name, defaults)
        self.file = function.file
        self.at: Syntax = function.syntax
        """The syntax being compiled: where errors point, and where new nodes come from."""
        self._located: Syntax | None = None
        self._depth = 0
        self._pool: dict[tuple[Type, object], Value] = {}
        self._last_pooled = self.graph.block.head
        self._scaffolding: dict[Value, None] = {}

    def fail(self, problem: str) -> NoReturn:
        raise self.file.error(problem, self.at)

    def insert(
        self,
        kind: str,
        inputs: Sequence[Value] = (),
        outputs: Sequence[Type] = (),
        schema: Schema | None = None,
        **attributes: Any,
    ) -> Node:
        if self.at is not self._located:
            self._located, self.editor.origin = self.at, Origin(source=self.file.locate(self.at))
            if self.editor.program.next_id > 2 * limits.NODES:
                self.fail(f"the program has over {limits.NODES:,} nodes")
        return self.editor.insert(kind, inputs, outputs, attributes=attributes or _NOTHING, schema=schema)

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        self._depth += 1
        if self._depth >= limits.BLOCK_NESTING:
            self.fail(f"blocks are nested more than {limits.BLOCK_NESTING} levels deep, counting each elif as one")
        with self.editor.before(block.tail):
            yield
        self._depth -= 1

    def name(self, value: Value, name: str) -> Value:
        """Call a value after the first variable that holds it."""
        if value.name.isdigit() and not _TEMPORARY.fullmatch(name):
            self.editor.rename(value, name)
            if value.node.kind == "prim::TupleConstruct":
                self._scaffolding.pop(value, None)
        return value

    # Scaffolding is what the compiler adds in case it is needed, as opposed to what the code asks for.

    def scaffold(self, value: Value) -> Value:
        self._scaffolding[value] = None
        return value

    def remove_scaffolding(self) -> None:
        for value in reversed(self._scaffolding):
            if value.uses:
                continue
            if value.node.kind == "prim::Loop":
                self._remove_carried(value)
            elif value.node.blocks:
                for block in value.node.blocks:
                    self.editor.remove_input(block.tail, value.position)
                self.editor.remove_output(value)
            else:
                self.editor.remove(value.node)

    def _remove_carried(self, output: Value) -> None:
        (body,), position = output.node.blocks, output.position
        if not body.parameters[position + 1].uses:
            self.editor.remove_input(output.node, position + 2)
            self.editor.remove_input(body.tail, position + 1)
            self.editor.remove_output(body.parameters[position + 1])
            self.editor.remove_output(output)

    def cast(self, value: Value, type_: Type) -> Value:
        """The same value under a narrower or wider type."""
        if value.type == type_:
            return value
        if value.type == types.NONE and types.is_subtype(types.NONE, type_):
            return self.constant(None, type_)
        return self.scaffold(self.insert("prim::unchecked_cast", [self.uncast(value)], [type_]).output)

    def uncast(self, value: Value) -> Value:
        """The value from before `cast`."""
        is_cast = value.node.kind == "prim::unchecked_cast" and value in self._scaffolding
        return value.node.inputs[0] if is_cast else value

    def uninitialized(self, type_: Type) -> Value:
        return self.scaffold(self.insert("prim::Uninitialized", (), [type_]).output)

    # Values

    def constant(self, value: Any, type_: Type | None = None) -> Value:
        """Equal constants share one node at the top of the graph. A list is new each time, as it may be written."""
        if isinstance(value, list | tuple | dict):
            return self._container(value, type_ or types.unshaped(types.type_of(value)))
        if type_ is None or value is not None:
            type_ = types.unshaped(types.type_of(value))
        key = type_, repr(value) if isinstance(value, float | complex) else value
        if key not in self._pool:
            cursor, self.editor.cursor = self.editor.cursor, self._last_pooled.next
            self._pool[key] = self.scaffold(self.own_constant(value, type_))
            self._last_pooled, self.editor.cursor = self._pool[key].node, cursor
        return self._pool[key]

    def own_constant(self, value: Any, type_: Type) -> Value:
        return self.insert("prim::Constant", (), [type_], **({} if value is None else {"value": value})).output

    def device(self, name: str) -> Value:
        try:
            return self.constant(Device.parse(name))
        except InspectorError as error:
            self.fail(str(error))

    def _container(self, value: list[Any] | tuple[Any, ...] | dict[Any, Any], wanted: Type) -> Value:
        type_ = next((option for option in types.members(wanted) if types.is_instance(value, option)), None)
        if isinstance(value, tuple):
            return self.make_tuple([self.constant(item) for item in value], getattr(type_, "fields", None))
        if isinstance(value, list):
            return self.make_list([self.constant(item) for item in value], getattr(type_, "element", None))
        items = [self.constant(part) for pair in value.items() for part in pair]
        return self.make_dict(items, type_ if isinstance(type_, types.DictType) else None)

    def make_list(self, items: Sequence[Value], element: Type | None = None) -> Value:
        element = element or _common_type(items, types.TENSOR)
        items = [self.convert(item, element) for item in items]
        return self._construct("prim::ListConstruct", items, types.ListType(element))

    def make_tuple(self, items: Sequence[Value], fields: tuple[str, ...] | None = None) -> Value:
        type_ = types.TupleType(tuple(item.type for item in items), fields)
        return self.scaffold(self._construct("prim::TupleConstruct", items, type_))

    def make_dict(self, items: Sequence[Value], type_: types.DictType | None = None) -> Value:
        """From keys and values in turn."""
        type_ = type_ or types.DictType(_common_type(items[::2], types.STR), _common_type(items[1::2], types.TENSOR))
        items = [self.convert(item, type_.value if index % 2 else type_.key) for index, item in enumerate(items)]
        return self._construct("prim::DictConstruct", items, type_)

    def _construct(self, kind: str, items: Sequence[Value], type_: Type) -> Value:
        return self.insert(kind, items, [self.checked(type_)]).output

    def checked(self, type_: Type) -> Type:
        """Refuse a type that has grown out of bounds, as `x = (x, x)` makes it do."""
        level, size = [type_], 0
        for _ in range(limits.NESTING // 4):
            level = [part for outer in level for part in types.parts(outer)]
            size += len(level)
            if not level:
                return type_
            if size > _MOST_TYPE_PARTS:
                break
        return self.fail("the type of this value is too large or nested too deep")

    def tuple_items(self, value: Value) -> Sequence[Value]:
        assert isinstance(value.type, types.TupleType)
        if value.node.kind == "prim::TupleConstruct" and value in self._scaffolding:
            return value.node.inputs
        return self.insert("prim::TupleUnpack", [value], value.type.elements).outputs

    def tuple_item(self, value: Value, index: int) -> Value:
        elements = types.parts(value.type)
        if not -len(elements) <= index < len(elements):
            self.fail(f"a {value.type} has no item {index}")
        return self.insert("prim::TupleIndex", [value, self.constant(index % len(elements))], [elements[index]]).output

    # Conversions and calls

    def convert(self, value: Value, wanted: Type, length: int | None = None) -> Value:
        """The value as a `wanted`. With `length`, a single number is repeated to make a list."""
        actual = value.type
        if actual is wanted or accepts(wanted, actual, {}):
            return value
        for round_ in Round:
            for option in types.members(wanted):
                if matching.fits(argument_type(value), option, round_, {}, length):
                    return self._converted(value, option, length)
        return self.fail(f"this is a {actual}, but a {wanted} is needed")

    def _converted(self, value: Value, wanted: Type, length: int | None) -> Value:
        match wanted, value.type:
            case types.ListType(element), types.TupleType():
                return self.make_list(self.tuple_items(value), element)
            case types.ListType(), types.ListType():
                self.editor.set_type(value, wanted)
                return value
            case types.ListType(element), _:
                return self.make_list([value] * (length or 1), element)
            case types.TupleType(elements, fields), _:
                return self.make_tuple(list(map(self.convert, self.tuple_items(value), elements)), fields)
        if wanted == types.FLOAT and type(value.constant) is int:
            return self.constant(float(value.constant))
        if wanted == types.DEVICE and isinstance(value.constant, str):
            return self.device(value.constant)
        return self.operator(matching.CONVERSIONS[value.type, wanted][1], value)

    def arranged(self, found: Match, parameters: Sequence[Argument], given: Sequence[Value]) -> list[Value]:
        """One input for each parameter, with defaults filled in."""
        inputs = []
        for parameter, source, wanted in zip(parameters, found.sources, found.wanted, strict=True):
            if isinstance(source, range):
                inputs.append(self.make_list([given[position] for position in source], types.parts(wanted)[0]))
            elif source is None:
                default = parameter.default
                inputs.append(self.convert(self.constant(default, None if default is None else wanted), wanted))
            else:
                inputs.append(self.convert(given[source], wanted, parameter.length))
        return inputs

    def try_operator(self, kind: str, arguments: Sequence[Value], keywords: Keywords = _NOTHING) -> Value | None:
        """Call an operator if an overload fits. Several results come as a tuple, and none as None."""
        chosen = matching.choose(kind, *argument_types(arguments, keywords))
        if chosen is None:
            return None
        schema, found, results = chosen
        inputs = self.arranged(found, schema.arguments, [*arguments, *keywords.values()])
        if schema.variadic:
            inputs += arguments[len(schema.arguments) :]
        fields = tuple(result.name for result in schema.results)
        return self.packed(self.insert(kind, inputs, results, schema).outputs, fields if all(fields) else None)

    def operator(self, kind: str, *arguments: Any, **keywords: Any) -> Value:
        """Call an operator that must fit. Arguments that are not values become constants."""
        given = [item if isinstance(item, Value) else self.constant(item) for item in arguments]
        named = {name: item if isinstance(item, Value) else self.constant(item) for name, item in keywords.items()}
        return self.try_operator(kind, given, named) or self.fail(matching.explain(kind, *argument_types(given, named)))

    def packed(self, outputs: Sequence[Value], fields: tuple[str, ...] | None = None) -> Value:
        if len(outputs) == 1:
            return outputs[0]
        return self.make_tuple(outputs, fields) if outputs else self.constant(None)


def is_blank_list(value: Value) -> bool:
    """Whether this is a `[]` that nothing has used yet, so that its first use may say what it holds."""
    node = value.node
    is_empty = node.kind == "prim::ListConstruct" and not node.inputs
    return is_empty and not value.uses and value.type == types.ListType(types.TENSOR)


def argument_type(value: Value) -> Type:
    return matching.EMPTY_LIST if value.name.isdigit() and is_blank_list(value) else value.type


def argument_types(arguments: Sequence[Value], keywords: Keywords) -> tuple[tuple[Type, ...], matching.Keywords]:
    return tuple(map(argument_type, arguments)), tuple((name, argument_type(item)) for name, item in keywords.items())


def _common_type(items: Sequence[Value], default: Type) -> Type:
    found = reduce(matching.unify, (item.type for item in items)) if items else default
    return types.FLOAT if set(types.members(found)) == {types.INT, types.FLOAT} else found
