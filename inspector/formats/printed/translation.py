"""One printed graph as a program. Its statements are read from their syntax tree, and none is evaluated by Python."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from inspector.errors import InspectorError, TextError
from inspector.formats.export.building import Builder, leaves
from inspector.formats.export.encoding import identifier
from inspector.formats.export.frames import Constants
from inspector.formats.export.higher_order import HIGHER_ORDER, Call
from inspector.formats.export.operators import schema_of
from inspector.formats.export.origins import Origins
from inspector.formats.printed.annotations import Annotation, annotation_of, of_runnable
from inspector.formats.printed.listings import Listing, Module
from inspector.formats.printed.torch_calls import call_as_source
from inspector.formats.torchscript.names import CONSTANTS
from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.editor import Editor
from inspector.ir.graph import Origin, Value
from inspector.ir.program import Program
from inspector.ir.schema import Schema
from inspector.ir.types import TensorType

_ARITHMETIC: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_IN_PLACE = {ast.Add: "add_", ast.Sub: "sub_", ast.Mult: "mul_", ast.Div: "div_", ast.Pow: "pow_"}
_WITHOUT_EFFECT = ("torch._C._set_grad_enabled", "torch._C._log_api_usage_once", "torch._check")
_MALFORMED = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)


@dataclass
class Translation:
    program: Program
    inputs: dict[str, Annotation] = field(default_factory=dict)
    """The graph's inputs by name. After its own come the tensors that it holds, whose values are not printed."""
    held: list[str] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)


def translate(listing: Listing, kept: slice = slice(None)) -> Translation:
    """The program returns only the `kept` results."""
    module, made = listing.module(), Translation(Program(entry="forward"))
    editor = Editor(made.program)
    block = editor.new_function("forward").block
    builder, origins = Builder(editor, Constants(editor, block)), Origins()
    frame = _Frame(module, builder, origins, made)
    declared, runnable = frame.parameters(), of_runnable(listing.inputs)
    for index, (name, annotation) in enumerate(declared.items()):
        frame.add_input(name, annotation or (runnable[index] if len(runnable) == len(declared) else None))
    made.results = frame.run(block.parameters)
    editor.origin = Origin()
    editor.set_results(block, [builder.value(tuple(made.results[kept]))])
    made.program.sources = origins.sources()
    return made


class _NotAnOperator(Exception):
    pass


class _Frame:
    def __init__(self, module: Module, builder: Builder, origins: Origins, made: Translation) -> None:
        self._module, self._builder, self._editor, self._origins, self._made = (
            module,
            builder,
            builder.editor,
            origins,
            made,
        )
        self._names: dict[str, Any] = {}
        self._items: dict[Value, list[Value]] = {}
        self._declared: Annotation | None = None

    def parameters(self) -> dict[str, Annotation | None]:
        """A joint graph, or an exported module, takes containers and unpacks them in its first statements."""
        forward = self._module.forward
        noted = {ast.unparse(each.target): each.annotation for each in forward.body if isinstance(each, ast.AnnAssign)}
        for statement in forward.body:
            if _unpacks_inputs(statement):
                names = [node.id for node in ast.walk(statement.targets[0]) if isinstance(node, ast.Name)]  # type: ignore[attr-defined]
                return {name: annotation_of(noted.get(name)) for name in names}
        return {each.arg: annotation_of(each.annotation) for each in forward.args.args[1:]}

    def add_input(self, name: str, annotation: Annotation | None) -> Value:
        annotation = self._made.inputs[name] = annotation or Annotation(types.TENSOR)
        return self._editor.add_parameter(self._made.program.graph.block, annotation.type, identifier(name))

    def run(self, arguments: Sequence[Value]) -> list[Any]:
        self._names = dict(zip(self.parameters(), arguments, strict=True))
        *body, last = self._module.forward.body
        line, places = self._module.forward.lineno, self._module.places
        for statement in (*body, last):
            for number in range(line, statement.lineno):
                if number in places:
                    self._editor.origin = self._origin(places[number])
            line = statement.lineno
            try:
                if statement is last:
                    return list(leaves(self._symbol(_returned(last))))
                self._statement(statement)
            except TextError:
                raise
            except (InspectorError, _NotAnOperator, *_MALFORMED) as error:
                place = self._module.first_line + line - 1, statement.col_offset + 1
                raise TextError(f"this statement cannot be read: {error}", *place) from None
        return []

    def _origin(self, place: tuple[str, int, str] | None) -> Origin:
        trace = 'File "{}", line {}, in forward\n{}'.format(*place) if place else ""
        return self._origins.of({"stack_trace": trace}, Origin())

    def _statement(self, statement: ast.stmt) -> None:
        self._declared = annotation_of(getattr(statement, "annotation", None))
        match statement:
            case ast.Assign(value=ast.Constant(None)) | ast.AnnAssign(value=None):
                return
            case _ if _unpacks_inputs(statement):
                return
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                first_new = self._made.program.next_id
                self._names[name] = symbol = self._call(value)
                if isinstance(symbol, Value) and symbol.node.kind not in ("prim::Constant", "prim::Param"):
                    self._describe(symbol, name, symbol.id >= first_new)
            case ast.Assign([ast.Subscript()]):
                if call_as_source(self._builder, statement, self._names.get) is None:
                    self._unknown("setitem", statement)
            case ast.AugAssign(ast.Name(name), sign, value) if type(sign) in _IN_PLACE:
                self._call(ast.Call(ast.Attribute(ast.Name(name), _IN_PLACE[type(sign)]), [value], []))
            case _:
                raise ValueError("FX prints no such thing")

    def _describe(self, value: Value, name: str, is_new: bool) -> None:
        if is_new or not value.base_name:
            self._editor.rename(value, identifier(name))
            if self._declared and isinstance(self._declared.type, TensorType) and value.type == types.TENSOR:
                self._editor.set_type(value, self._declared.type)

    def _call(self, expression: ast.expr) -> Any:
        try:
            return self._operator(expression)
        except _NotAnOperator:
            result = call_as_source(self._builder, expression, self._names.get)
        function = expression.func if isinstance(expression, ast.Call) else expression
        name = function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "expression")
        return self._unknown(name, expression) if result is None else result

    def _operator(self, expression: ast.expr) -> Any:
        match expression:
            case ast.Attribute() if _is_held(expression):
                return self._held(ast.unparse(expression).removeprefix("self."))
            case ast.Subscript(ast.Name(name), ast.Constant(int(index))) if name in self._names:
                return self._item(self._names[name], index)
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _ARITHMETIC:
                return self._arithmetic(_ARITHMETIC[type(sign)], [left, right])
            case ast.Call(function, arguments, keywords):
                return self._function(ast.unparse(function), arguments, keywords)
        return self._symbol(expression)

    def _function(self, name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> Any:
        if name in _WITHOUT_EFFECT:
            return None
        if name.startswith(("torch.sym_", "math_", "math.")):
            return self._arithmetic(name.replace("math_", "math.").rpartition(".")[2], arguments)
        row, schema = HIGHER_ORDER.get(name.removeprefix("torch.ops.higher_order.")), None
        if not name.startswith("torch.ops.") or not (row or (name.count(".") == 4 and (schema := schema_of(name)))):
            raise _NotAnOperator
        given, named = (
            list(map(self._symbol, arguments)),
            {each.arg or "": self._symbol(each.value) for each in keywords},
        )
        if schema:
            return self._builder.call(schema, given, named)
        assert row
        results = tuple(row(Call(self._builder), *given, **named))
        return results[0] if self._declared and len(results) == 1 else results

    def _arithmetic(self, name: str, arguments: Sequence[ast.expr]) -> Value:
        if (result := self._builder.arithmetic(name, list(map(self._symbol, arguments)))) is None:
            raise _NotAnOperator
        return result

    def _held(self, path: str) -> Any:
        if child := self._module.children.get(path):
            return lambda values: self._builder.values(
                _Frame(child, self._builder, self._origins, self._made).run(values)
            )
        if path not in self._made.held:
            self._made.held.append(path)
            self.add_input(path, self._declared)
        return self._made.program.graph.parameters[list(self._made.inputs).index(path)]

    def _item(self, whole: Any, index: int) -> Any:
        if not isinstance(whole, Value):
            return whole[index]
        if isinstance(whole.type, types.TupleType):
            self._items[whole] = self._items.get(whole) or self._builder.unpacked(whole, len(whole.type.elements))
            return self._items[whole][index]
        if whole.node.kind.startswith("python::"):
            return self._editor.insert("python::getitem", [whole, self._builder.value(index)], [types.TENSOR]).output
        if isinstance(whole.type, TensorType):
            raise _NotAnOperator
        return self._editor.call("aten::__getitem__", whole, self._builder.value(index)).output

    def _symbol(self, node: ast.expr | None) -> Any:
        match node:
            case None:
                return ()
            case ast.Name(name) if name in self._names:
                return self._names[name]
            case ast.Constant(value) if isinstance(value, bool | int | float | complex | str | None):
                return value
            case ast.UnaryOp(ast.USub(), operand) if isinstance(number := self._symbol(operand), int | float | complex):
                return -number
            case ast.List(items):
                return list(map(self._symbol, items))
            case ast.Tuple(items):
                return tuple(map(self._symbol, items))
            case ast.Dict(keys, values):
                return dict(zip(map(self._symbol, keys), map(self._symbol, values), strict=True))
            case ast.Call(ast.Name("device"), [], [ast.keyword("type", ast.Constant(str(kind))), *index]):
                return Device.parse(kind + "".join(f":{self._symbol(each.value)}" for each in index))
            case ast.Name() | ast.Attribute() if (name := ast.unparse(node)) in CONSTANTS:
                return CONSTANTS[name]
            case ast.Attribute() if isinstance(schema := schema_of(ast.unparse(node)), Schema):
                return schema
            case ast.Name(name) if name != "Ellipsis":
                raise ValueError(f"{name} is not defined")
        raise _NotAnOperator("it is neither a value nor a constant")

    def _unknown(self, name: str, expression: ast.AST) -> Value:
        """The graph still opens, and a run names the node that it lacks."""
        names = dict.fromkeys(node.id for node in ast.walk(expression) if isinstance(node, ast.Name))
        operands = [leaf for each in names for leaf in leaves(self._names.get(each)) if isinstance(leaf, Value)]
        type_ = self._declared.type if self._declared else types.TENSOR
        attributes = {"code": ast.unparse(expression)[:300]}
        return self._editor.insert(f"python::{identifier(name)}", operands, [type_], attributes=attributes).output


def _is_held(expression: ast.expr) -> bool:
    return ast.unparse(expression).startswith("self.")


def _unpacks_inputs(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign) and ast.unparse(statement.value).startswith("fx_pytree.tree_flatten_spec(")


def _returned(statement: ast.stmt) -> ast.expr | None:
    value = getattr(statement, "value", None)
    is_packed = isinstance(value, ast.Call) and ast.unparse(value.func) == "pytree.tree_unflatten"
    return value.args[0] if is_packed and isinstance(value, ast.Call) else value
