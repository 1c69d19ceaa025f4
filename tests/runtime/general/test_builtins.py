import math

import numpy as np
import pytest

from inspector.errors import CannotRunError, RunError
from inspector.ir.device import Device
from inspector.ir.tensor import Tensor
from inspector.ir.values import EnumMember
from inspector.runtime.context import Context
from tests.runtime.nn.calling import operator_named

BIGGEST = 2**63 - 1


def call(name, *arguments, context=None):
    return operator_named(name)(list(arguments), context or Context())


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("add.int", (BIGGEST, 1), -BIGGEST - 1),
        ("mul.int", (2**62, 4), 0),
        ("pow.int_to_int", (3, 10**18), pow(3, 10**18, 2**64)),
        ("factorial.int", (10**9,), 0),
        ("floordiv.int", (-7, 2), -4),
        ("__round_to_zero_floordiv.int", (-7, 2), -3),
        ("remainder.int", (-7, 2), 1),
        ("div.int", (1, 0), math.inf),
        ("pow.int", (2, 3), 8.0),
        ("sqrt.int", (-1,), math.nan),
        ("round.float", (2.5,), 2.0),
        ("floor.float", (-2.5,), -3),
        ("prim::max.int_float", (3, 2.5), 3.0),
        ("prim::min.self_int", ([4, 2, 9],), 2),
        ("__range_length", (10, 0, -3), 4),
        ("__derive_index", (2, 10, -3), 4),
        ("__is__", (None, None), True),
        ("__is__", (1, 1), False),
        ("format", ("{} {} {} {x}", 1.0, [1, 2], None), "1. [1, 2] None {x}"),
        ("percentFormat", ("%d%% of %s", 5, "it"), "5% of it"),
        ("find", ("abc", "c", 0, -1), 2),
        ("slice.t", ([1, 2, 3], None, None, -1), [3, 2, 1]),
        ("get.default_str", ({"a": 1}, "b", 7), 7),
        ("popitem.str", ({"a": 1, "b": 2},), ("a", 1)),
        ("dict", (), {}),
        ("device.with_index", ("cuda", 1), Device("cuda", 1)),
        ("prim::EnumValue.int", (EnumMember("Colour", "RED", 4),), 4),
        ("prim::tolist", (Tensor.of(np.array([[1, 2]])), 2, 0), ([[1, 2]],)),
    ],
)
def test_results_have_torchscripts_value_and_type(name, arguments, expected):
    assert repr(call(name, *arguments)) == repr(expected)


def test_lists_change_in_place():
    items = [3, 1]
    assert call("append.t", items, 2) is call("add_.t", items, [0]) is items
    call("sort.int", items, True)
    call("Delete.t", items, 0)
    assert items == [2, 1, 0]


def test_tensors_are_keys_by_identity_and_list_elements_by_value():
    a, b = Tensor.of(np.array(1)), Tensor.of(np.array(1))
    assert not call("__contains__.Tensor", {a: 0}, b)
    assert call("index.list_Tensor", [a], b) == 0


def test_printing_and_warnings_go_to_the_context():
    context = Context()
    call("prim::Print", "x is", 2, context=context)
    for _ in range(2):
        call("warn", "careful", 2, context=context)
    assert context.messages == ["x is 2", "warning: careful"]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("prim::RaiseException", ("bad rank", "builtins.ValueError"), "ValueError: bad rank"),
        ("_assert_scalar", (False, "u0 >= 0"), "u0 >= 0"),
        ("_assert_async.msg", (Tensor.of(np.array(False)), "no"), "no"),
        ("_assert_tensor_metadata", (Tensor.of(np.zeros(2)), None, None, 6, None, None), "expected float32"),
        ("sym_constrain_range_for_size", (-1, None, None), "outside"),
    ],
)
def test_failed_checks_raise(name, arguments, message):
    with pytest.raises(RunError, match=message):
        call(name, *arguments)


@pytest.mark.parametrize(
    ("name", "arguments"), [("mul.left_t", ([1], 2**40)), ("ljust", ("a", 2**40, " ")), ("prim::rangelist", (2**40,))]
)
def test_huge_lists_and_strings_are_refused(name, arguments):
    with pytest.raises(CannotRunError, match="limit"):
        call(name, *arguments)
