"""Adding ATen calls to a graph of ours. A *symbol* is one of its values, a Python constant, or a container of these."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from inspector.bridge.fx.exporter import CONSTANT
from inspector.bridge.values import Exchange
from inspector.formats.export.encoding import identifier
from inspector.formats.export.frames import Constants, common_type
from inspector.formats.export.modules import module_tree
from inspector.formats.export.operators import as_printed, kind_of
from inspector.ir import types
from inspector.ir.editor import Editor
from inspector.ir.graph import Origin, Value
from inspector.ir.program import Program
from inspector.ir.schema_table import result_types, schema_named
from inspector.ir.types import Type


class Builder:
    """Makes a module with one method, whose attributes are the tensors of a live module."""

    def __init__(self, module: Any, exchange: Exchange, class_names: Mapping[str, str]) -> None:
        self.exchange = exchange
        self._paths, weights, roles = dict[int, str](), {}, {}
        for path, tensor, role in _tensors_of(module):
            self._paths.setdefault(id(tensor), path)
            weights[path], roles[path] = exchange.ours(tensor), role
        named = {path: f"{type(inner).__module__}.{type(inner).__name__}" for path, inner in module.named_modules()}
        root, classes = module_tree(weights, roles, {**named, "": type(module).__name__, **class_names})
        self.program = Program(classes=classes, entry=classes[root.class_name].methods["forward"])
        self.program.set_root(root)
        self.editor = Editor(self.program)
        self.graph = self.editor.new_function(self.program.entry)
        self._constant = Constants(self.editor, self.graph.block)
        self._attributes = {"": (root, self.editor.add_parameter(self.graph.block, types.type_of(root), "self"))}
        self._items: dict[Value, list[Value]] = {}

    def held(self, held: Any) -> Any:
        """The symbol for something that the graph did not compute."""
        if isinstance(held, torch.Tensor) and id(held) in self._paths:
            return self._attribute(self._paths[id(held)])[1]
        if isinstance(held, torch.Tensor | torch.ScriptObject):
            return self.editor.constant(self.exchange.ours(held))
        return held

    def _attribute(self, path: str) -> tuple[Any, Value]:
        if path not in self._attributes:
            owner, _, name = path.rpartition(".")
            module, receiver = self._attribute(owner)
            held, editor = module.slots[name], self.editor
            origin, editor.origin = editor.origin, Origin(owner)
            type_, names = types.unshaped(types.type_of(held)), [f"_{name}" if name.isdigit() else identifier(name)]
            read = editor.insert("prim::GetAttr", [receiver], [type_], names=names, attributes={"name": name})
            self._attributes[path], editor.origin = (held, read.output), origin
        return self._attributes[path]

    def call(self, operator: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """The symbol for the results of a `torch.ops` overload."""
        theirs = operator._schema
        kind = kind_of(theirs.name)
        schema = schema_named(f"{kind}.{theirs.overload_name or 'default'}")
        rest = theirs.arguments[len(arguments) :]
        given = [*arguments, *(keywords.get(formal.name, formal.default_value) for formal in rest)]
        if schema is None or len(schema.arguments) != len(given):
            outputs = [types.TENSOR] * len(theirs.returns)
            made = self.editor.insert(kind, list(map(self.value, given)), outputs)
        else:
            inputs = [self.value(s, a.type, a.length) for s, a in zip(given, schema.arguments, strict=True)]
            kinds = tuple(types.unshaped(value.type) for value in inputs)
            results = result_types(schema, kinds, True)
            if results is None:  # The verifier will say what does not fit.
                made = self.editor.insert(kind, inputs, [result.type for result in schema.results], schema=schema)
            else:
                made = self.editor.insert(kind, inputs, results, schema=as_printed(schema, kinds, results))
        return made.outputs[0] if len(made.outputs) == 1 else made.outputs or None

    def value(self, symbol: Any, wanted: Type = types.ANY, length: int | None = None) -> Value:
        """A symbol in the form that a schema's type and list length ask for."""
        wanted = types.members(wanted)[0]
        if isinstance(symbol, Value):
            return symbol
        if isinstance(wanted, types.ListType) and symbol is not None:
            return self._list(symbol if isinstance(symbol, list | tuple) else [symbol] * (length or 1), wanted.element)
        if isinstance(symbol, list):
            return self._list(symbol, types.ANY)
        if isinstance(symbol, tuple):
            items = list(map(self.value, symbol))
            type_ = types.TupleType(tuple(types.unshaped(item.type) for item in items))
            return self.editor.insert("prim::TupleConstruct", items, [type_]).output
        if isinstance(symbol, dict):
            keys, items = list(map(self.value, symbol)), list(map(self.value, symbol.values()))
            pairs = [part for pair in zip(keys, items, strict=True) for part in pair]
            table = types.DictType(common_type(keys) if keys else types.STR, common_type(items))
            return self.editor.insert("prim::DictConstruct", pairs, [table]).output
        if isinstance(symbol, torch.Tensor | torch.ScriptObject):
            return self.value(self.held(symbol))
        constant = self.exchange.ours(symbol)
        if isinstance(constant, int) and wanted in _NUMBERS:
            constant = _NUMBERS[wanted](constant)
        return self._constant(constant)

    def _list(self, symbols: Sequence[Any], element: Type) -> Value:
        if element in _NUMBERS and not any(isinstance(symbol, Value) for symbol in symbols):
            return self._constant(list(map(_NUMBERS[element], symbols)), types.ListType(element))
        items = [self.value(symbol, element) for symbol in symbols]
        if element == types.ANY or not all(types.is_subtype(item.type, element) for item in items):
            element = common_type(items)
        return self.editor.insert("prim::ListConstruct", items, [types.ListType(element)]).output

    def items(self, whole: Value, count: int) -> list[Value]:
        if whole not in self._items:
            parts = types.parts(whole.type)
            kind, parts = ("Tuple", parts) if isinstance(whole.type, types.TupleType) else ("List", parts * count)
            self._items[whole] = list(self.editor.insert(f"prim::{kind}Unpack", [whole], parts).outputs)
        return self._items[whole]


_NUMBERS: dict[Type, type] = {types.INT: int, types.FLOAT: float, types.BOOL: bool}


def _tensors_of(module: Any) -> list[tuple[str, Any, str]]:
    """Each with its path and its role."""
    found = []
    for prefix, inner in module.named_modules(remove_duplicate=False):
        for role, slots in (("parameter", inner._parameters), ("buffer", inner._buffers), ("", vars(inner))):
            for name, held in slots.items():
                if isinstance(held, torch.Tensor) and not name.startswith(CONSTANT):
                    found.append((f"{prefix}.{name}" if prefix else name, held, role))
    return found
