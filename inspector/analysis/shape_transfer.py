"""The facts for one node's results, from its operator's shape rule or, for plain values, from its kernel."""

from collections.abc import Sequence
from typing import Any

from inspector.analysis import effects
from inspector.analysis.dataflow import Facts
from inspector.analysis.shape_facts import describe, is_known, merge
from inspector.errors import RunError
from inspector.ir import types
from inspector.ir.graph import Node, Value
from inspector.ir.schema import Schema
from inspector.runtime.context import Context
from inspector.runtime.executor import NUMPY
from inspector.runtime.operators import operator_for
from inspector.runtime.unknown import UNKNOWN, Undecided

# These only rearrange what they are given, so their kernels work on facts as they do on values.
_REARRANGING = frozenset(
    {"prim::ListConstruct", "prim::TupleConstruct", "prim::ListUnpack", "prim::TupleUnpack", "prim::TupleIndex"}
    | {"prim::TupleSlice", "prim::unchecked_cast", "prim::unchecked_unwrap_optional"}
)
_REARRANGING_OVERLOADS = frozenset(
    {"aten::__getitem__.t", "aten::len.t", "aten::slice.t", "aten::add.t", "aten::list.t"}
)
_CONTEXT = Context()
# A node that is sure to raise has no result either, so nothing need be known of it.
_TOO_LITTLE_KNOWN = (Undecided, RunError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def transfer(node: Node, inputs: Facts) -> Facts:
    try:
        facts = _transfer(node, inputs)
    except _TOO_LITTLE_KNOWN:
        facts = None
    return [UNKNOWN] * len(node.outputs) if facts is None or len(facts) != len(node.outputs) else facts


def _transfer(node: Node, inputs: Facts) -> Facts | None:
    if node.kind == "prim::Constant":
        return [describe(node.output.constant)]
    overload = node.schema.full_name if node.schema else ""
    if overload == "aten::__getitem__.t" and inputs[1] is UNKNOWN:
        return [_any_element(inputs[0])]
    if node.kind in _REARRANGING or overload in _REARRANGING_OVERLOADS:
        return list(NUMPY.evaluate(node, inputs, _CONTEXT))
    if node.kind in ("aten::__is__", "aten::__isnot__"):
        return _compare_with_none(node, inputs)
    operator = node.schema and operator_for(node.schema)
    if not operator or not node.outputs:
        return None
    if operator.is_builtin:
        is_computable = effects.is_pure(node) and all(map(is_known, inputs))
        return list(map(describe, NUMPY.evaluate(node, inputs, _CONTEXT))) if is_computable else None
    targets = [effects.certain_base(value) for value in node.outputs] if operator.schema.is_mutable else []
    if targets and all(targets):
        # If the operator can change its target's sizes, they were never taken as known.
        return [inputs[node.inputs.index(target)] for target in targets]
    result = apply_rule(operator.schema, node.inputs, inputs)
    return [result] if len(node.outputs) == 1 else list(result)


def apply_rule(schema: Schema, values: Sequence[Value], facts: Facts) -> Any:
    """What an operator's shape rule says of its result, or of a tuple of them, given these facts for its inputs."""
    operator = operator_for(schema)
    rule = operator.shape if operator else None
    if rule is None:
        return UNKNOWN
    for position, (value, fact) in enumerate(zip(values, facts, strict=True)):
        if fact is UNKNOWN and types.NONE in types.members(value.type) and rule.takes(position):
            return UNKNOWN  # A rule's `is None` would take it for present.
    try:
        return rule(facts)
    except _TOO_LITTLE_KNOWN:
        return UNKNOWN


def _any_element(items: Any) -> Any:
    fact = items[0]
    for item in items[1:]:
        fact = merge(fact, item)
    return fact


def _compare_with_none(node: Node, inputs: Facts) -> Facts | None:
    def is_none(position: int) -> bool | None:
        fact, type_ = inputs[position], node.inputs[position].type
        if fact is UNKNOWN:
            return None if types.is_subtype(types.NONE, type_) else False
        return fact is None

    a, b = is_none(0), is_none(1)
    if a is None or b is None or not (a or b):
        return None
    return [(a and b) == (node.kind == "aten::__is__")]
