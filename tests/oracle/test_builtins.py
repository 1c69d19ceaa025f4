"""TorchScript's operators on numbers, strings and lists against PyTorch's, overload by overload."""

import cmath
import copy
import random

import pytest
import torch

from inspector.errors import RunError
from inspector.runtime.context import Context
from inspector.runtime.operators import operator_for, runnable_schemas

INTS = [0, 1, 2, 3, -1, -2, 7, -7]
FLOATS = [0.0, 0.1, 0.5, 1.0, 2.5, -0.5, -3.0, 1e-7, 1e12]
WORDS = ["", "a", "ab", " ", "a b  ab ", "Ab1", "12", "{} and {}", "é", "Straße ٣"]
VALUES = {
    "int": INTS,
    "int?": [*INTS, None],
    "float": FLOATS,
    "Scalar": INTS + FLOATS,
    "bool": [False, True],
    "str": WORDS,
    "str?": [*WORDS, None],
    "t": [1, 2],
    "int[]": [[], [1], [3, 1, 2, 1], [1, 1]],
    "t[]": [[1], [3, 1, 2, 1]],
    "float[]": [[], [1.0], [2.5, -1.0, 0.5]],
    "bool[]": [[], [True], [True, False]],
    "str[]": [[], ["a"], ["b", "", "ab"]],
}
# These act on the process that runs them, or their answer depends on it.
NOT_PURE = ("warn", "print", "_enabled", "seed", "Exception", "promote_types", "can_cast", "autocast", "is_scripting")
# PyTorch kills the process on an integer remainder by zero, and hangs or strays when it searches for an empty string.
NEEDS_A_SECOND_ARGUMENT = {
    *("remainder", "__round_to_zero_floordiv", "replace", "count", "split", "rsplit", "partition", "rpartition"),
    *("find", "rfind", "index", "rindex", "startswith", "endswith"),
}
# It reads a negative width as a huge one.
TAKES_A_WIDTH = {"center", "ljust", "rjust", "zfill", "expandtabs"}


def strays_from_python(schema):
    """Eager Python is the truth. PyTorch's interpreter computes these in 32 bits, or returns a float for an int."""
    is_unary_on_scalar = [str(argument.type) for argument in schema.arguments] == ["Scalar"]
    return (is_unary_on_scalar and str(schema.results[0].type) == "Scalar") or schema.full_name in (
        "aten::divmod.int_float",
        "aten::divmod.float_int",
        "aten::pow.int_to_int",
    )


SCHEMAS = [
    schema
    for schema in runnable_schemas()
    if operator_for(schema).is_builtin
    and schema.arguments
    and not any(word in schema.name for word in NOT_PURE)
    and all(str(argument.type) in VALUES for argument in schema.arguments)
    and not strays_from_python(schema)
]


def same(ours, theirs):
    if isinstance(theirs, list | tuple):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    if isinstance(theirs, float | complex) and type(ours) is type(theirs):
        return cmath.isclose(ours, theirs, rel_tol=1e-12) or (ours != ours and theirs != theirs)
    return repr(ours) == repr(theirs) or str(ours) == str(theirs) == "cpu"


@pytest.mark.parametrize("schema", SCHEMAS, ids=lambda schema: schema.full_name)
def test_builtin_agrees_with_pytorch(schema):
    space, name = schema.name.split("::")
    theirs = getattr(getattr(getattr(torch.ops, space), name), schema.overload or "default")
    chance, wrong = random.Random(0), []
    for _ in range(60):
        arguments = [chance.choice(VALUES[str(argument.type)]) for argument in schema.arguments]
        if name in NEEDS_A_SECOND_ARGUMENT and not arguments[1]:
            continue
        if name in TAKES_A_WIDTH:
            arguments[1] = abs(arguments[1]) + 1
        try:
            expected = theirs(**dict(zip(schema.positions, arguments, strict=True)))
        except (RuntimeError, IndexError, ValueError):  # Among them a result that is not UTF-8.
            continue
        try:
            result = operator_for(schema)(copy.deepcopy(arguments), Context())
        except (RunError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            result = error
        if isinstance(result, Exception) or (schema.results and not same(result, expected)):
            wrong.append(f"{arguments}: {result!r} for {expected!r}")
    assert not wrong, wrong[:4]
