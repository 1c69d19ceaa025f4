"""Reading symbolic sizes as sympy and Python spell them. The text is parsed, and never evaluated."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

from inspector.ir.sizes import Size, apply, symbol

Ranges = Mapping[str, tuple[int | None, int | None]]
"""The lowest and the highest value of each symbol, by its name."""

_LONGEST, _HIGHEST_POWER = 4000, 8
_RELATIONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}


def parse_size(text: str, ranges: Ranges, lookup: Callable[[ast.expr], Size | None] | None = None) -> Size | None:
    """`2*s77 + 1`, or its constructor tree `Add(Mul(Integer(2), Symbol('s77')), Integer(1))`.

    None for what is no integer arithmetic, such as a size that is rounded from a float. `lookup` gives the size that
    any other part stands for.
    """

    def read(part: ast.expr) -> Size:
        match part:
            case ast.Constant(int(number)):
                return int(number)
            case ast.Name(name) | ast.Call(ast.Name("Symbol"), [ast.Constant(str(name))]) if name.isidentifier():
                return symbol(name, *ranges.get(name, (None, None)))
            case ast.UnaryOp(ast.USub(), operand):
                return -read(operand)
            case ast.BinOp(left, sign, right):
                return _OPERATORS[type(sign)](read(left), read(right))
            case ast.Compare(left, [relation], [right]):
                return apply(_RELATIONS[type(relation)], read(left), read(right))
            case ast.BoolOp(connective, operands):
                return apply("min" if isinstance(connective, ast.And) else "max", *map(read, operands))
            case ast.Call(ast.Name(name), arguments) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(read, arguments))
        if lookup is None or (found := lookup(part)) is None:
            raise ValueError
        return found

    try:
        return read(ast.parse(text.strip(), mode="eval").body) if len(text) <= _LONGEST else None
    except (SyntaxError, ValueError, TypeError, LookupError, ArithmeticError, RecursionError, MemoryError):
        return None


def _power(base: Any, exponent: Size) -> Size:
    if not isinstance(exponent, int) or not 0 <= exponent <= _HIGHEST_POWER or len(str(base)) > 100:
        raise ValueError
    power: Size = math.prod([base] * exponent)
    return power


_OPERATORS: dict[type, Callable[[Size, Size], Size]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
_SPELLINGS: dict[str, Callable[..., Size]] = {
    "Integer Identity": lambda size: size,
    "Add": lambda *terms: reduce(operator.add, terms),
    "Mul": lambda *factors: reduce(operator.mul, factors),
    "Pow PowByNatural": _power,
    "FloorDiv CleanDiv": operator.floordiv,
    "CeilDiv": lambda a, b: -(-a // b),
    "Mod PythonMod": operator.mod,
    "Max max": partial(apply, "max"),
    "Min min": partial(apply, "min"),
    "Abs abs": lambda size: apply("max", size, -size),
}
_FUNCTIONS = {name: function for names, function in _SPELLINGS.items() for name in names.split()}
