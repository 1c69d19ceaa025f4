"""Symbolic sizes: integer expressions over named symbols that have ranges.

Arithmetic keeps an expression in a normal form, a sum of products. Equal forms are equal sizes for every value of the
symbols; different forms may or may not be.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

Bounds = tuple[float, float]

COMPARISONS: dict[str, Callable[[int, int], int]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., int]] = {"//": operator.floordiv, "%": operator.mod, "max": max, "min": min}
_FUNCTIONS |= COMPARISONS


@dataclass(frozen=True, slots=True)
class Symbol:
    """A size that is not known until the program runs. Its range includes both ends, and None is no bound."""

    name: str
    low: int | None = 0
    high: int | None = None

    @property
    def bounds(self) -> Bounds:
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high

    @property
    def range_text(self) -> str:
        if self.low is None:
            return "any integer" if self.high is None else f"at most {self.high}"
        return f"at least {self.low}" if self.high is None else f"from {self.low} to {self.high}"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class _Call:
    """A division, remainder, extreme or comparison that does not simplify."""

    function: str
    arguments: tuple[Size, ...]

    @property
    def bounds(self) -> Bounds:
        lows, highs = zip(*map(bounds_of, self.arguments), strict=True)
        if self.function in ("max", "min"):
            return _FUNCTIONS[self.function](lows), _FUNCTIONS[self.function](highs)
        if self.function in COMPARISONS:
            return 0, 1
        if lows[1] < 1:
            return -math.inf, math.inf
        if self.function == "%":
            return 0, highs[1] - 1
        corners = [a if math.isinf(a) else a // b for a in (lows[0], highs[0]) for b in (lows[1], highs[1])]
        return min(corners), max(corners)

    def __str__(self) -> str:
        if self.function.isalpha():
            return f"{self.function}({', '.join(map(str, self.arguments))})"
        if self.function in COMPARISONS:
            return f"{self.arguments[0]} {self.function} {self.arguments[1]}"
        return self.function.join(map(bracketed, self.arguments))


@dataclass(frozen=True)
class Expression:
    """A sum of terms, each a coefficient and its factors. Build it with `symbol` and arithmetic.

    A sum inside a product stays one factor, so that the text stays short and a later division can cancel it.
    """

    terms: tuple[tuple[int, _Factors], ...]

    def __add__(self, other: Size) -> Size:
        return _summed([*self.terms, *_terms(other)])

    __radd__ = __add__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __mul__(self, other: Size) -> Size:
        (m, mine), (n, theirs) = _factored(self), _factored(other)
        return _product(m * n, mine + theirs)

    __rmul__ = __mul__

    def __floordiv__(self, other: Size) -> Size:
        return _quotient(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return _quotient(other, self)

    def __mod__(self, other: Size) -> Size:
        return _remainder(self, other)

    def __rmod__(self, other: Size) -> Size:
        return _remainder(other, self)

    @cached_property
    def bounds(self) -> Bounds:
        """No value lies outside them."""
        total: Bounds = 0, 0
        for coefficient, factors in self.terms:
            term: Bounds = coefficient, coefficient
            for factor in factors:
                corners = [a and b and a * b for a in term for b in factor.bounds]
                term = min(corners), max(corners)
            total = total[0] + term[0], total[1] + term[1]
        return total

    @cached_property
    def symbols(self) -> tuple[Symbol, ...]:
        found = (symbol for _, factors in self.terms for factor in factors for symbol in _symbols_in(factor))
        return tuple(dict.fromkeys(found))

    @cached_property
    def _text(self) -> str:
        text = ""
        for coefficient, factors in sorted(self.terms, key=lambda term: term[0] < 0):
            parts = [str(abs(coefficient))] if abs(coefficient) != 1 or not factors else []
            is_alone = len(factors) == 1 and coefficient == 1 and (len(self.terms) == 1 or not _compares(factors[0]))
            parts += [str(factor) if is_alone else bracketed(factor) for factor in factors]
            text += f" {'-' if coefficient < 0 else '+'} {'*'.join(parts)}"
        return text[3:] if text[1] == "+" else f"-{text[3:]}"

    def __str__(self) -> str:
        """As Python would spell it: `2*s77 + 1`."""
        return self._text

    __repr__ = __str__


Size = int | Expression
Shape = tuple[Size | None, ...]
"""Each size is a number, an expression, or unknown."""
_Factor = Symbol | _Call | Expression
_Factors = tuple[_Factor, ...]


def symbol(name: str, low: int | None = 0, high: int | None = None) -> Expression:
    return Expression(((1, (Symbol(name, low, high),)),))


def apply(function: str, *arguments: Size) -> Size:
    """`max`, `min` or a comparison such as `<=`, which gives 1 or 0. It is a number where the ranges decide it."""
    if all(isinstance(argument, int) for argument in arguments):
        return int(_FUNCTIONS[function](*arguments))
    if function in COMPARISONS:
        outcome = decide(function, *arguments)
        return _call(function, arguments) if outcome is None else int(outcome)
    beats = ">=" if function == "max" else "<="
    winner = next((a for a in arguments if all(decide(beats, a, b) for b in arguments)), None)
    return _call(function, sorted(arguments, key=str)) if winner is None else winner


def decide(comparison: str, a: Size, b: Size) -> bool | None:
    """The outcome for every value of the symbols, or None if the ranges do not settle it."""
    low, high = bounds_of(a - b)
    signs = [sign for sign, is_possible in ((-1, low < 0), (0, low <= 0 <= high), (1, high > 0)) if is_possible]
    outcomes = {bool(COMPARISONS[comparison](sign, 0)) for sign in signs}
    return outcomes.pop() if len(outcomes) == 1 else None


def bounds_of(size: Size) -> Bounds:
    return (size, size) if isinstance(size, int) else size.bounds


def symbols_of(sizes: Iterable[Size | None]) -> list[Symbol]:
    return list(dict.fromkeys(symbol for size in sizes if isinstance(size, Expression) for symbol in size.symbols))


def evaluate(size: Size | _Factor, values: Mapping[str, int]) -> int | None:
    """The number for these values of the symbols; None if one is missing, or a divisor is zero."""
    try:
        return _evaluate(size, values)
    except (KeyError, ZeroDivisionError):
        return None


def bracketed(size: Size | _Factor) -> str:
    """The text, in brackets unless it is one word or call."""
    if isinstance(size, Expression) and len(size.terms) == 1 and size.terms[0][0] == 1 and len(size.terms[0][1]) == 1:
        size = size.terms[0][1][0]
    is_word = isinstance(size, int | Symbol) or (isinstance(size, _Call) and size.function.isalpha())
    return str(size) if is_word else f"({size})"


def _evaluate(size: Size | _Factor, values: Mapping[str, int]) -> int:
    match size:
        case Symbol(name):
            return values[name]
        case _Call(function, arguments):
            return int(_FUNCTIONS[function](*(_evaluate(argument, values) for argument in arguments)))
        case Expression(terms):
            return sum(n * math.prod(_evaluate(factor, values) for factor in factors) for n, factors in terms)
    return size


def _symbols_in(factor: _Factor) -> Iterator[Symbol]:
    if isinstance(factor, Symbol):
        yield factor
    else:
        yield from symbols_of(factor.arguments if isinstance(factor, _Call) else [factor])


def _compares(factor: _Factor) -> bool:
    return isinstance(factor, _Call) and factor.function in COMPARISONS


def _terms(size: Size) -> tuple[tuple[int, _Factors], ...]:
    return ((size, ()),) if isinstance(size, int) else size.terms


def _summed(terms: Iterable[tuple[int, _Factors]]) -> Size:
    totals: Counter[_Factors] = Counter()
    for coefficient, factors in terms:
        totals[factors] += coefficient
    kept = sorted((factors for factors in totals if totals[factors]), key=lambda each: (not each, [*map(str, each)]))
    return Expression(tuple((totals[factors], factors) for factors in kept)) if any(kept) else totals[()]


def _factored(size: Size) -> tuple[int, _Factors]:
    terms = _terms(size)
    if len(terms) == 1:
        return terms[0]
    common = math.gcd(*(coefficient for coefficient, _ in terms)) * (1 if terms[0][0] > 0 else -1)
    return common, (Expression(tuple((coefficient // common, factors) for coefficient, factors in terms)),)


def _product(coefficient: int, factors: Iterable[_Factor]) -> Size:
    ordered = tuple(sorted(factors, key=str))
    if len(ordered) == 1 and isinstance(ordered[0], Expression):
        return _summed((coefficient * inner, rest) for inner, rest in ordered[0].terms)
    return _summed([(coefficient, ordered)])


def _call(function: str, arguments: Iterable[Size]) -> Expression:
    return Expression(((1, (_Call(function, tuple(arguments)),)),))


def _exact_quotient(a: Size, b: Size) -> Size | None:
    (m, above), (n, below) = _factored(a), _factored(b)
    if m % n or Counter(below) - Counter(above):
        return None
    return _product(m // n, (Counter(above) - Counter(below)).elements())


def _quotient(a: Size, b: Size) -> Size:
    if (exact := _exact_quotient(a, b)) is not None:
        return exact
    if isinstance(b, int) and b > 0 and isinstance(a, Expression):
        match a.terms:
            # Strided layers divide again and again: (x//m + c)//b is (x + c*m)//(m*b).
            case [(1, [_Call("//", (x, int(m)))]), *rest] if m > 0 and not any(factors for _, factors in rest):
                return (x + sum(c for c, _ in rest) * m) // (m * b)
        if all(coefficient % b == 0 for coefficient, factors in a.terms if factors):
            return _summed((coefficient // b, factors) for coefficient, factors in a.terms)
    return _call("//", (a, b))


def _remainder(a: Size, b: Size) -> Size:
    return 0 if _exact_quotient(a, b) is not None else _call("%", (a, b))
