"""Symbolic sizes, propagated by the same shape rules as fixed ones.

A rule is run on stand-ins for the expressions. They do arithmetic, and answer a comparison only where the ranges settle
it, so the rule takes the one path that it would take for any numbers, or gives up. As in PyTorch's tracing, a symbolic
size is taken not to be 0 or 1, so these facts annotate and no pass rests on them. In them, and nowhere else, a type's
`sizes` hold expressions.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from inspector.analysis.dataflow import Facts
from inspector.analysis.shape_facts import meet
from inspector.analysis.shape_transfer import transfer
from inspector.analysis.shapes import Shapes
from inspector.ir import sizes
from inspector.ir.graph import Node, Value
from inspector.ir.program import Program
from inspector.ir.sizes import Expression, Shape
from inspector.ir.tensor import format_sizes
from inspector.ir.types import TensorType, Type
from inspector.runtime.unknown import UNKNOWN, Undecided

_LONGEST = 200
"""An expression that grows past this many characters tells a reader nothing, and counts as unknown."""
_OPEN_END = 1 << 62
"""A slice with no end has one that is past every size."""

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "aten::add.int": operator.add,
    "aten::sub.int": operator.sub,
    "aten::mul.int": operator.mul,
    "aten::neg.int": operator.neg,
    "aten::floordiv.int": operator.floordiv,
    "aten::remainder.int": operator.mod,
    "prim::max.int": partial(sizes.apply, "max"),
    "prim::min.int": partial(sizes.apply, "min"),
}


def has_symbols(program: Program) -> bool:
    values = (value for node in program.graph.walk(ends=True) for value in node.outputs)
    return any(isinstance(value.type, TensorType) and value.type.expressions for value in values)


class SymbolicShapes(Shapes):
    """An argument keeps its symbols, whatever sizes `argument_types` gives the sample."""

    def __init__(self, plain: Shapes, argument_types: Sequence[Type] | None = None) -> None:
        self._is_symbolic = has_symbols(plain.program)
        self._plain = plain
        if self._is_symbolic:
            super().__init__(plain.aliases, argument_types)

    def shape(self, value: Value) -> Shape | None:
        """None if the value is no tensor, or its rank is unknown."""
        fact = self.of(value) if self._is_symbolic else self._plain.of(value)
        return fact.sizes if isinstance(fact, TensorType) else None

    def over(self, sample: TensorType, value: Value) -> TensorType:
        """What is known of the value on the sample, with an expression in place of each size that has one."""
        shape = self.shape(value) if self._is_symbolic else None
        if shape is None or sample.sizes is None or len(shape) != len(sample.sizes):
            return sample
        pairs = zip(shape, sample.sizes, strict=True)
        return TensorType.of(sample.dtype, tuple(size if isinstance(size, Expression) else n for size, n in pairs))

    def why(self, value: Value) -> list[str]:
        """The value's symbolic shape, and the range of each symbol in it."""
        shape = self.shape(value) or ()
        ranges = [f"{symbol} is {symbol.range_text}." for symbol in sizes.symbols_of(shape)]
        return [f"For any input it is {format_sizes(shape)}.", *ranges] if ranges else []

    def define(self, node: Node, facts: Facts) -> None:
        super().define(node, [_as_declared(fact, value.type) for value, fact in zip(node.outputs, facts, strict=True)])

    def apply_rule(self, node: Node, inputs: Facts) -> Facts:
        arithmetic = _ARITHMETIC.get(node.schema.full_name) if node.schema else None
        if arithmetic and all(isinstance(fact, int | Expression) for fact in inputs):
            is_division_by_zero = arithmetic in (operator.floordiv, operator.mod) and inputs[1] == 0
            return [UNKNOWN if is_division_by_zero else _mapped(arithmetic(*inputs), _short)]
        without = transfer(node, _mapped(inputs, lambda size: None))
        found = _mapped(transfer(node, _mapped(inputs, _StandIn)), _short)
        return [_filled(fact, plain) for fact, plain in zip(found, without, strict=True)]


def _as_declared(fact: Any, declared: Type) -> Any:
    """The program's own spelling of a size comes before ours."""
    if not isinstance(declared, TensorType) or not declared.expressions:
        return fact
    shape: Any = declared.shape
    return _filled(TensorType(declared.dtype, shape), fact)


def _filled(fact: Any, other: Any) -> Any:
    return other if fact is UNKNOWN else meet(fact, other) if isinstance(other, TensorType) else fact


def _short(size: Expression) -> Expression | None:
    return size if len(str(size)) <= _LONGEST else None


def _mapped(fact: Any, change: Callable[[Expression], Any], unknown: Any = UNKNOWN) -> Any:
    """The fact with each expression changed. Where `change` gives None, it becomes unknown."""
    if isinstance(fact, Expression | _StandIn):
        changed = change(_unwrapped(fact))
        return unknown if changed is None else changed
    if isinstance(fact, TensorType):
        return TensorType(fact.dtype, _mapped(fact.sizes, change, None))
    if isinstance(fact, list | tuple):
        return type(fact)(_mapped(item, change, unknown) for item in fact)
    return fact


def _unwrapped(size: Any) -> Any:
    return size.expression if isinstance(size, _StandIn) else size


def _arithmetic(function: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: _StandIn, other: Any) -> Any:
        if not isinstance(other, int | _StandIn):
            raise Undecided
        operands = self.expression, _unwrapped(other)
        result = function(*(operands[::-1] if reflected else operands))
        return _StandIn(result) if isinstance(result, Expression) else result

    return method


def _comparison(sign: str) -> Callable[[Any, Any], bool]:
    def method(self: _StandIn, other: Any) -> bool:
        if other is None and sign in ("==", "!="):
            return sign == "!="
        if not isinstance(other, int | _StandIn):
            raise Undecided
        if (outcome := sizes.decide(sign, self.expression, _unwrapped(other))) is not None:
            return outcome
        if isinstance(other, int) and (other >= _OPEN_END or (other in (0, 1) and sign in ("==", "!="))):
            return bool(sizes.COMPARISONS[sign](2, other))
        raise Undecided

    return method


class _StandIn:
    """An expression that a shape rule can use as it would an `int`."""

    def __init__(self, expression: Expression) -> None:
        self.expression = expression

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, reflected=True)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv), _arithmetic(operator.floordiv, reflected=True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, reflected=True)
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_comparison, ("==", "!=", "<", "<=", ">", ">="))

    def __neg__(self) -> Any:
        return self * -1

    def __bool__(self) -> bool:
        return self != 0
