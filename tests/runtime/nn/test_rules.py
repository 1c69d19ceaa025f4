"""Random calls, most of them wrong: a kernel refuses cleanly, and a shape rule holds for all that it accepts."""

import random
from contextlib import suppress

import numpy as np

from inspector.errors import RunError
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.runtime.context import Context
from inspector.runtime.operators import operator_for, runnable_schemas
from inspector.runtime.unknown import Undecided
from tests.runtime.nn.calling import blurred, check_rule

CALLS = 25
WORDS = {
    "mode": ["nearest", "bilinear", "linear", "area", "constant", "reflect", "circular"],
    "padding": ["same", "valid"],
    "equation": ["ij,jk", "...i,...i->...", "i...,i...", "ii->i"],
    "approximate": ["none"],
}


def layer_operators():
    operators = map(operator_for, runnable_schemas())
    layers = [each for each in operators if ".kernels.nn." in each.kernel.function.__module__ and not each.targets]
    return [each for each in layers if [result.type for result in each.schema.results] != [types.BOOL]]


def draw(argument, type_, chance, usual):
    """Tensors mostly have the `usual` sizes, so that some calls make sense."""
    type_ = chance.choice(types.members(type_))
    if isinstance(type_, types.ListType):
        length = argument.length if argument.length and chance.random() < 0.8 else chance.choice([0, 1, 2, 2])
        return [draw(argument, type_.element, chance, usual) for _ in range(length)]
    if type_ == types.TENSOR:
        sizes = (
            usual if chance.random() < 0.6 else [chance.choice([1, 2, 2, 2, 0, 3]) for _ in range(chance.randrange(5))]
        )
        dtype = chance.choice([DType.FLOAT32] * 12 + [DType.INT64, DType.FLOAT16, DType.FLOAT64])
        return Tensor.of(np.ones(sizes, dtype.numpy))
    choices = {
        types.INT: [1, 1, 1, 0, 0, 2, 2, -1, 3],
        types.BOOL: [False, True],
        types.FLOAT: [0.0, 0.5, 2.0],
        types.SCALAR: [1, 0.5],
        types.STR: WORDS.get(argument.name),
    }
    return chance.choice(choices.get(type_) or [None])


def test_rules_hold_and_kernels_refuse_cleanly():
    chance, accepted = random.Random(0), 0
    for operator in layer_operators():
        assert operator.shape, operator.schema
        for _ in range(CALLS):
            usual = [chance.choice([2, 2, 2, 1, 4]) for _ in range(chance.randrange(6))]
            arguments = [
                each.default if each.has_default and chance.random() < 0.5 else draw(each, each.type, chance, usual)
                for each in operator.schema.arguments
            ]
            try:
                with np.errstate(all="ignore"):
                    results = operator(arguments, Context())
            except (ValueError, IndexError, RunError):
                with suppress(Undecided, ValueError):
                    operator.shape(blurred(operator, arguments, chance, doubt=0.1))
            else:
                accepted += 1
                check_rule(operator, arguments, results, chance, doubts=(0.05, 0.3))
    assert accepted > 700
