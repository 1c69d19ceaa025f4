"""Adding the calls of an FX graph to a graph of ours, with their arguments as Python has them.

A *symbol* is a value of the graph, a constant, or a list, tuple or dict of symbols.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from inspector.errors import InspectorError
from inspector.formats.export.frames import common_type
from inspector.formats.export.operators import ARITHMETIC, arithmetic_schema, as_printed
from inspector.ir import types
from inspector.ir.editor import Editor
from inspector.ir.graph import Value
from inspector.ir.schema import Argument, Schema
from inspector.ir.schema_table import result_types
from inspector.ir.types import Type

NUMBERS: dict[Type, type] = {types.INT: int, types.FLOAT: float, types.BOOL: bool}
_CONVERSIONS = {"int": types.INT, "trunc": types.INT, "float": types.FLOAT, "bool": types.BOOL}


class Unexpandable(InspectorError):
    """A higher-order operator cannot be expanded, and has left no node. A live graph then leaves it to PyTorch."""


class Builder:
    """Adds nodes at the editor's cursor. `constant(value, type=None)` gives the node of a constant."""

    def __init__(self, editor: Editor, constant: Callable[..., Value]) -> None:
        self.editor, self.constant = editor, constant

    def call(self, schema: Schema, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """The symbol for an operator's result: a value, a tuple of several, or None.

        Arguments that do not fit the schema still make a node, in which the verifier then finds the flaw.
        """
        given = bound(schema, arguments, keywords)
        if given is None or len(given) > len(schema.arguments):
            inputs = list(map(self.value, [*arguments, *keywords.values()]))
        else:
            inputs = [
                self.value(s, formal.type, formal.length) for s, formal in zip(given, schema.arguments, strict=True)
            ]
            self._keep_a_tensor(schema, inputs)
        kinds = tuple([types.unshaped(value.type) for value in inputs])
        results = result_types(schema, kinds, True)
        if results is None:
            made = self.editor.insert(schema.name, inputs, [result.type for result in schema.results], schema=schema)
        else:
            made = self.editor.insert(schema.name, inputs, results, schema=as_printed(schema, kinds, results))
        return made.outputs[0] if len(made.outputs) == 1 else made.outputs or None

    def _keep_a_tensor(self, schema: Schema, inputs: list[Value]) -> None:
        """`mul.Tensor(2, 3)` returns a tensor, but would be printed like the product of two ints."""
        wanted = [index for index, formal in enumerate(schema.arguments) if formal.type == types.TENSOR]
        if wanted and all(inputs[index].type in NUMBERS for index in wanted):
            inputs[wanted[0]] = self.editor.call("aten::tensor", inputs[wanted[0]]).output

    def arithmetic(self, name: str, arguments: Sequence[Any]) -> Value | None:
        """One of Python's functions on numbers, such as `floordiv` or `sym_max`; None if it is no such call."""
        name = name.strip("_").removeprefix("sym_")
        kinds = tuple(each.type if isinstance(each, Value) else types.type_of(each) for each in arguments)
        if not kinds or not all(types.is_subtype(kind, types.SCALAR) for kind in kinds):
            return None
        if name == "pos":
            return self.value(arguments[0])
        if name in _CONVERSIONS and len(kinds) == 1:
            return self.converted(self.value(arguments[0]), _CONVERSIONS[name])
        if name == "ite":
            test, *choices = map(self.value, arguments)
            node = self.editor.insert("prim::If", [test], [common_type(choices)])
            for choice in choices:
                self.editor.set_results(self.editor.add_block(node), [choice])
            return node.output
        if name not in ARITHMETIC or not (schema := arithmetic_schema(name, kinds)):
            return None
        result = self.editor.insert(schema.name, list(map(self.value, arguments)), schema=schema).output
        is_whole = name == "round" and len(kinds) == 1  # TorchScript gives a float for it, and Python an int.
        return self.converted(result, types.INT) if is_whole else result

    def converted(self, value: Value, wanted: Type) -> Value:
        """A number or a one-element tensor as an int, a float or a bool."""
        if value.type == wanted:
            return value
        return self.editor.insert(f"aten::{str(wanted).capitalize()}", [value]).output

    def value(self, symbol: Any, wanted: Type = types.ANY, length: int | None = None) -> Value:
        """A symbol in the form that a schema's type and list length ask for."""
        wanted = types.members(wanted)[0]
        if isinstance(symbol, Value):
            if symbol.type == types.INT and wanted == types.FLOAT:
                return self.converted(symbol, wanted)
            if symbol.type not in NUMBERS or not isinstance(wanted, types.ListType):
                return symbol
        if isinstance(wanted, types.ListType) and symbol is not None:
            return self._list(symbol if isinstance(symbol, list | tuple) else [symbol] * (length or 1), wanted.element)
        if isinstance(symbol, list):
            return self._list(symbol, types.ANY)
        if isinstance(symbol, tuple):
            items = list(map(self.value, symbol))
            type_ = types.TupleType(
                tuple(types.unshaped(item.type) for item in items), getattr(symbol, "_fields", None)
            )
            return self.editor.insert("prim::TupleConstruct", items, [type_]).output
        if isinstance(symbol, dict):
            keys, items = list(map(self.value, symbol)), list(map(self.value, symbol.values()))
            pairs = [part for pair in zip(keys, items, strict=True) for part in pair]
            table = types.DictType(common_type(keys) if keys else types.STR, common_type(items))
            return self.editor.insert("prim::DictConstruct", pairs, [table]).output
        return self.constant(_as_number(symbol, wanted))

    def values(self, *symbols: Any) -> list[Value]:
        """Symbols with their containers flattened."""
        return [self.value(leaf) for leaf in leaves(symbols)]

    def _list(self, symbols: Sequence[Any], element: Type) -> Value:
        if element in NUMBERS and all(isinstance(symbol, int | float) for symbol in symbols):
            numbers = [_as_number(symbol, element) for symbol in symbols]
            return self.constant(numbers, types.ListType(element) if not numbers else None)
        items = [self.value(symbol, element) for symbol in symbols]
        if element == types.ANY or not all(types.is_subtype(item.type, element) for item in items):
            element = common_type(items)
        return self.editor.insert("prim::ListConstruct", items, [types.ListType(element)]).output

    def unpacked(self, whole: Value, count: int) -> list[Value]:
        """The items of a list or a tuple."""
        parts = types.parts(whole.type)
        kind, parts = ("Tuple", parts) if isinstance(whole.type, types.TupleType) else ("List", parts * count)
        return list(self.editor.insert(f"prim::{kind}Unpack", [whole], parts).outputs)


def bound(schema: Schema, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> list[Any] | None:
    """All of a schema's arguments in order, with their defaults; None if these are too few, too many or misnamed."""
    rest = schema.arguments[len(arguments) :]
    if keywords and "input" in keywords and "input" not in schema.positions:  # Python's name for `self`.
        keywords = {"self" if name == "input" else name: symbol for name, symbol in keywords.items()}
    if len(arguments) > len(schema.arguments) and not schema.variadic:
        return None
    if keywords.keys() - {formal.name for formal in rest} or not all(_is_given(formal, keywords) for formal in rest):
        return None
    return [*arguments, *(keywords.get(formal.name, formal.default) for formal in rest)]


def _is_given(formal: Argument, keywords: Mapping[str, Any]) -> bool:
    return formal.has_default or formal.name in keywords


def _as_number(constant: Any, wanted: Type) -> Any:
    return NUMBERS[wanted](constant) if isinstance(constant, int) and wanted in NUMBERS else constant


def leaves(symbol: Any) -> Iterator[Any]:
    if isinstance(symbol, list | tuple | dict):
        for item in symbol.values() if isinstance(symbol, dict) else symbol:
            yield from leaves(item)
    else:
        yield symbol
