"""The values of defaults and of constants outside functions. The file is never run, so only simple ones are known."""

import ast
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from inspector import limits
from inspector.errors import InspectorError
from inspector.formats.torchscript import names, syntax
from inspector.formats.torchscript.definitions import Class, Code, File
from inspector.ir.device import Device
from inspector.ir.values import EnumMember

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda number, places: number << min(places, 65),
    ast.Pow: lambda base, exponent: base**exponent if abs(exponent) < 64 else float(base) ** exponent,
}
_MOST_PARTS = 100_000
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"math.{function.__name__}": function for function in (math.sqrt, math.exp, math.log, math.log2, math.log10)},
    **{f"math.{function.__name__}": function for function in (math.sin, math.cos, math.floor, math.ceil)},
    **{function.__name__: function for function in (float, int, len, abs, min, max)},
    "torch.device": Device.parse,
}


class Literals:
    def __init__(self, code: Code) -> None:
        self.code = code
        self._depth = self._parts = 0

    @contextmanager
    def _inside(self, node: ast.expr, file: File) -> Iterator[None]:
        """Definitions may name each other, in a circle or so as to double in size each time."""
        self._parts = self._parts + 1 if self._depth else 0
        if self._depth >= limits.NESTING or self._parts > _MOST_PARTS:
            raise file.error(syntax.TOO_DEEP, node)
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def members(self, enum: Class) -> dict[str, EnumMember]:
        values = {name: self.literal(node, enum.file) for name, node in enum.values.items()}
        return {name: EnumMember(enum.name, name, v) for name, v in values.items() if isinstance(v, int | float | str)}

    def literal(self, node: ast.expr, file: File) -> Any:
        """The value of a default or of a constant outside any function."""
        with self._inside(node, file):
            value = self._literal(node, file)
        if isinstance(value, int) and not -(1 << 63) <= value < 1 << 63:
            raise file.error("this integer does not fit in 64 bits", node)
        return value

    def _literal(self, node: ast.expr, file: File) -> Any:
        match node:
            case ast.Constant(value=None | int() | float() | complex() | str() as value):
                return value
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return (tuple if isinstance(node, ast.Tuple) else list)(self.literal(item, file) for item in items)
            case ast.Dict(keys=keys, values=values) if all(isinstance(key, ast.Constant) for key in keys):
                return {self.literal(k, file): self.literal(v, file) for k, v in zip(keys, values, strict=True) if k}
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
                return -number
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return self._arithmetic(operator.neg, node, file, operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                return self._arithmetic(_ARITHMETIC[type(op)], node, file, left, right)
            case ast.Name(id=name) if name in file.constants:
                return self.literal(file.constants[name], file)
            case ast.Call(func=function) if parts := syntax.dotted(function):
                return self._called(file.qualify(parts), node, file)
        return self._named_literal(file.qualify(syntax.dotted(node) or [""]), node, file)

    def _named_literal(self, name: str, node: ast.expr, file: File) -> Any:
        owner, _, member = name.rpartition(".")
        if name in names.CONSTANTS:
            return names.CONSTANTS[name]
        if owner == "CONSTANTS" and member[1:].isdecimal() and int(member[1:20]) < len(self.code.constants):
            return self.code.constants[int(member[1:20])]
        if isinstance(enum := self.code.find(owner), Class) and enum.kind == "enum" and member in self.members(enum):
            return self.members(enum)[member]
        raise file.error("this must be a constant: a number, string, None, or a tuple or list of them", node)

    def _arithmetic(self, function: Callable[..., Any], node: ast.expr, file: File, *operands: ast.expr) -> Any:
        numbers = [self.literal(operand, file) for operand in operands]
        if not all(isinstance(number, int | float | complex) for number in numbers):
            raise file.error("only numbers can be computed with here", node)
        return _computed(function, tuple(numbers), node, file)

    def _called(self, name: str, node: ast.Call, file: File) -> Any:
        if name in ("annotate", "torch.jit.annotate") and node.args:
            return self.literal(node.args[-1], file)
        is_tuple = isinstance(found := self.code.find(name), Class) and found.kind == "tuple"
        if node.keywords or not (is_tuple or name in _FUNCTIONS):
            raise file.error(f"{name} cannot be called outside a function, as the file is never run", node)
        arguments = tuple(self.literal(argument, file) for argument in node.args)
        return arguments if is_tuple else _computed(_FUNCTIONS[name], arguments, node, file)


def _computed(function: Callable[..., Any], arguments: tuple[Any, ...], node: ast.expr, file: File) -> Any:
    try:
        return function(*arguments)
    except (ArithmeticError, TypeError, ValueError, InspectorError) as error:
        raise file.error(f"this cannot be computed: {error}", node) from None
