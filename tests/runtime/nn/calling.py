"""Calling an operator as a program would, with arrays for tensors and the schema's defaults filled in."""

import random
from dataclasses import replace

import numpy as np

from inspector.ir import types
from inspector.ir.schema_table import schema_named
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.context import Context
from inspector.runtime.operators import operator_for
from inspector.runtime.unknown import UNKNOWN, Undecided


def full_name(name):
    name = name if "::" in name else f"aten::{name}"
    return name if "." in name else f"{name}.default"


def operator_named(name):
    operator = operator_for(schema_named(full_name(name)))
    assert operator, f"{name} has no kernel"
    return operator


def _as_value(value):
    if isinstance(value, list):
        return [_as_value(item) for item in value]
    return Tensor.of(value.copy(order="K")) if isinstance(value, np.ndarray) else value


def call(name, *given, context=None, **named):
    """Each call also checks the operator's shape rule against the result."""
    operator = operator_named(name)
    rest = operator.schema.arguments[len(given) :]
    assert set(named) <= {argument.name for argument in rest}
    arguments = [_as_value(value) for value in (*given, *(named.get(a.name, a.default) for a in rest))]
    with np.errstate(all="ignore"):
        result = operator(arguments, context or Context())
    if operator.shape and not operator.targets:
        check_rule(operator, arguments, result, random.Random(0), doubts=(0, *[0.15] * 4, *[0.5] * 4, 1))
    return result


def predict(name, *given, **named):
    """The shape rule's answer for arguments that are types, values or `UNKNOWN`."""
    operator = operator_named(name)
    rest = operator.schema.arguments[len(given) :]
    return operator.shape([*given, *(named.get(argument.name, argument.default) for argument in rest)])


def check_rule(operator, arguments, results, chance, doubts):
    """The rule must hold however much is hidden from it, and give an answer when nothing is."""
    results = results if isinstance(results, tuple) else (results,)
    for doubt in doubts:
        seen = blurred(operator, arguments, chance, doubt)
        try:
            claims = operator.shape(seen)
        except (Undecided, ValueError):
            assert doubt
            continue
        for claim, result in zip(claims if isinstance(claims, tuple) else (claims,), results, strict=True):
            if isinstance(result, Tensor):
                assert claim.dtype in (None, result.dtype), (operator.schema.full_name, seen, claim, result)
                if claim.sizes is not None:
                    assert len(claim.sizes) == result.rank, (operator.schema.full_name, seen, claim, result)
                    pairs = zip(claim.sizes, result.sizes, strict=True)
                    assert all(said in (None, size) for said, size in pairs), (
                        operator.schema.full_name,
                        seen,
                        claim,
                        result,
                    )


def blurred(operator, arguments, chance, doubt):
    """The arguments as a rule sees them, with each fact about them hidden with the probability `doubt`."""
    optional = [types.NONE in types.members(argument.type) for argument in operator.schema.arguments]
    return [_blurred(value, chance, doubt, may_lack) for value, may_lack in zip(arguments, optional, strict=True)]


def _blurred(value, chance, doubt, optional=False):
    if isinstance(value, Tensor):
        sizes = tuple(None if chance.random() < doubt else size for size in value.sizes)
        known = TensorType(value.dtype, None if chance.random() < doubt else sizes)
        return replace(known, dtype=None) if chance.random() < doubt else known
    if not optional and chance.random() < doubt:
        return UNKNOWN
    if isinstance(value, list):
        return [_blurred(item, chance, doubt) for item in value]
    return value


def normal(*sizes):
    return np.random.default_rng(sizes).standard_normal(sizes, np.float32)


def channels_last(x):
    return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)
