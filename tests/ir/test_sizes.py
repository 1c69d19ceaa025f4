import operator
import random

import pytest

from inspector.ir.size_parser import parse_size
from inspector.ir.sizes import apply, bounds_of, decide, evaluate, symbol

RANGES = {"a": (0, 9), "b": (2, None), "c": (-3, 4)}
A, B, C = (symbol(name, *limits) for name, limits in RANGES.items())


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("Add(Mul(Integer(2), Symbol('a', positive=True, integer=True)), Integer(1))", "2*a + 1"),
        ("(((b - 3)//2)) + 1", "(b - 3)//2 + 1"),
        ("((b - 1)//2 + 1 - 1)//2", "(b - 1)//4"),
        ("4*(a + 1)*(b + 1)//(2*b + 2)", "2*a + 2"),
        ("b*a - a*b + 3", "3"),
        ("Max(1, b)", "b"),
        ("Min(a, b)", "min(a, b)"),
        ("Mod(6*b, 3)", "0"),
        ("a**2", "a*a"),
        ("5 - a", "5 - a"),
        ("a % 4 == 0", "a%4 == 0"),
        ("b > 1 and a != 3", "a != 3"),
    ],
)
def test_normal_form(text, normal):
    assert str(parse_size(text, RANGES)) == normal


@pytest.mark.parametrize(
    "text",
    ["__import__('os')", "a / 2", "1.5*a", "a**99", "a**b", "FloorDiv(a)", "a//0", "a +", "(" * 900, "'a'", "\0"],
)
def test_what_is_no_integer_arithmetic_is_unknown(text):
    assert parse_size(text, RANGES) is None


def test_only_the_ranges_decide_a_comparison():
    assert [decide("<", A, 10), decide("<", A, 9), decide(">=", B * 2, B + 2), decide("==", B, 1)] == [
        True,
        None,
        True,
        False,
    ]


def test_random_expressions_keep_their_values_bounds_and_text():
    chance = random.Random(0)
    arithmetic = operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod

    def grow(depth, values):
        if not depth or chance.random() < 0.2:
            leaf = chance.choice([A, B, C, chance.randint(-2, 6)])
            return leaf, evaluate(leaf, values)
        (x, m), (y, n) = grow(depth - 1, values), grow(depth - 1, values)
        function = chance.choice([*arithmetic, max, min])
        if function in (max, min):
            return apply(function.__name__, x, y), function(m, n)
        function = operator.add if n == 0 else function
        return function(x, y), function(m, n)

    for _ in range(1500):
        values = {"a": chance.randint(0, 9), "b": chance.randint(2, 30), "c": chance.randint(-3, 4)}
        size, number = grow(3, values)
        assert evaluate(size, values) == number == eval(str(size), dict(values))
        assert bounds_of(size)[0] <= number <= bounds_of(size)[1]
        assert parse_size(str(size), RANGES) == size
