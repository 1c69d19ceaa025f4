"""Arithmetic on TorchScript's numbers. They are C's: ints wrap at 64 bits, and floats give inf or nan, not errors."""

import cmath
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from inspector.runtime.declare import builtin

_INT_RANGE = 1 << 64


def wrapped(value: Any) -> Any:
    return (value + _INT_RANGE // 2) % _INT_RANGE - _INT_RANGE // 2 if type(value) is int else value


def _both_ints(a: float, b: float) -> bool:
    return isinstance(a, int) and isinstance(b, int)


def _declare_operator(name: str, function: Callable[..., Any]) -> None:
    builtin(name)(lambda *operands: wrapped(function(*operands)))


def _declare_math(name: str, function: Callable[..., Any]) -> None:
    @builtin(f"aten::{name}")
    def on_floats(*operands: complex) -> Any:
        with np.errstate(all="ignore"):
            return np.asarray(function(*(x if isinstance(x, complex) else np.float64(x) for x in operands))).item()


def _gamma(x: float) -> float:
    try:
        return math.gamma(x)
    except OverflowError:
        return math.inf
    except ValueError:
        return math.nan if x else math.copysign(math.inf, x)


def log_gamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):
        return math.inf


for _name in ("sub", "neg", "lt", "le", "gt", "ge", "__and__", "__or__", "__xor__", "__not__"):
    _declare_operator(f"aten::{_name}", getattr(operator, _name))
_declare_operator("prim::abs", abs)
_declare_operator("aten::gcd", math.gcd)

for _name in (
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh", "atan2"),
    *("exp", "expm1", "log10", "log1p", "sqrt", "fabs", "fmod", "copysign", "degrees", "radians", "angle", "pow"),
    *("isnan", "isinf", "isfinite"),
):
    _declare_math(_name, getattr(np, _name))
_declare_math("div", np.divide)
_declare_math("round", np.rint)
_declare_math("log", lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base))
_declare_math("erf", math.erf)
_declare_math("erfc", math.erfc)
_declare_math("gamma", _gamma)
_declare_math("lgamma", log_gamma)
_declare_math("mathremainder", lambda a, b: math.remainder(a, b) if b and math.isfinite(a) else math.nan)
_declare_math("polar", cmath.rect)


@builtin("aten::floordiv")
def floor_divide(a: float, b: float, /) -> Any:
    if _both_ints(a, b):
        return wrapped(a // b)
    with np.errstate(all="ignore"):
        return float(np.floor(np.float64(a) / b))


@builtin("aten::__round_to_zero_floordiv")
def truncating_divide(a: int, b: int, /) -> Any:
    return wrapped(abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1))


@builtin("aten::remainder")
def remainder(a: float, b: float, /) -> float:
    if _both_ints(a, b):
        return a % b
    with np.errstate(all="ignore"):
        return float(np.fmod(b + np.fmod(a, b), b))


@builtin("aten::divmod")
def quotient_and_remainder(a: float, b: float, /) -> tuple[float, float]:
    quotient, rest = divmod(a, b)
    return wrapped(quotient), rest


@builtin("aten::pow.int_to_int")
def int_power(base: int, exponent: int, /) -> Any:
    if exponent < 0:
        return int(base**exponent)
    return wrapped(pow(base, exponent, _INT_RANGE))


@builtin("aten::__lshift__")
def shift_left(a: int, count: int, /) -> Any:
    return wrapped(a << count % 64)


@builtin("aten::__rshift__")
def shift_right(a: int, count: int, /) -> int:
    return a >> count % 64


@builtin("aten::factorial")
def factorial(n: int, /) -> Any:
    return wrapped(math.factorial(min(n, 66)))  # From 66 on, 2**64 divides it.


@builtin("aten::floor")
def floor(x: float, /) -> Any:
    return wrapped(math.floor(x))


@builtin("aten::ceil")
def ceil(x: float, /) -> Any:
    return wrapped(math.ceil(x))


@builtin("aten::modf")
def modf(x: float, /) -> tuple[float, float]:
    return math.modf(x)


@builtin("aten::frexp")
def frexp(x: float, /) -> tuple[float, int]:
    return math.frexp(x)


@builtin("aten::ldexp")
def ldexp(x: float, exponent: int, /) -> float:
    with np.errstate(all="ignore"):
        return float(np.ldexp(x, max(-5000, min(exponent, 5000))))


def _declare_extreme(name: str, choose: Callable[..., Any]) -> None:
    @builtin(name)
    def extreme(*operands: Any) -> Any:
        chosen = choose(*operands)
        if isinstance(chosen, list):
            return list(chosen)
        return float(chosen) if any(isinstance(x, float) for x in operands) else chosen


_declare_extreme("prim::min", min)
_declare_extreme("prim::max", max)


@builtin("aten::Int")
def to_int(x: float | str, /) -> Any:
    return wrapped(int(x))


@builtin("aten::Float")
def to_float(x: float | str, /) -> float:
    return float(x)


@builtin("aten::Bool")
def to_bool(x: float, /) -> bool:
    return bool(x)


@builtin("aten::Complex")
def to_complex(real: complex, imaginary: float = 0.0, /) -> complex:
    return complex(real, imaginary)


@builtin("aten::__range_length")
def range_length(start: int, stop: int, step: int, /) -> Any:
    if not step:
        raise ValueError("the step of a range must not be zero")
    return wrapped(max(0, -((start - stop) // step)))


@builtin("aten::__derive_index")
def derive_index(index: int, start: int, step: int, /) -> Any:
    return wrapped(start + index * step)
