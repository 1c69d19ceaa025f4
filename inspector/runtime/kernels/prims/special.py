"""The rarer special functions that the primitives name, with their ATen spellings. All compute in float64."""

import math
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels import special
from inspector.runtime.kernels.elementwise import aten, declare_binary, each, inexact, pointwise, promoted_floating
from inspector.runtime.kernels.nn.operands import operand
from inspector.runtime.layouts import laid_out
from inspector.runtime.placement import Shared
from inspector.runtime.promotion import floating, real_type
from inspector.runtime.shapes import broadcast, same_shape_floating

_FAR = 25.0
"""From here on, 20 terms of the Bessel functions' asymptotic series are exact to float64."""


def _asymptotic_series(order: int, z: Array) -> Any:
    """Hankel's series in 1/z."""
    term = total = np.ones_like(z)
    for k in range(1, 20):
        term = term * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k * z)
        total = total + term
    return total


def _scaled_bessel_i(order: int, x: Array) -> Any:
    """exp(−|x|) I(x). Near 0 it is the power series, whose terms all have one sign."""
    size = np.abs(x)
    near, far = np.minimum(size, _FAR), np.maximum(size, _FAR)
    term = total = (near / 2) ** order
    for k in range(1, 50):
        term = term * near * near / (4 * k * (k + order))
        total = total + term
    result = np.where(size < _FAR, total * np.exp(-near), _asymptotic_series(order, -far) / np.sqrt(2 * np.pi * far))
    return result * np.sign(x) if order else result


def _bessel_j(order: int, x: Array) -> Any:
    """Near 0 it is Bessel's integral, on which the midpoint rule converges geometrically."""
    angles, far = (np.arange(40) + 0.5) * np.pi / 40, np.maximum(np.abs(x), _FAR)
    if order:
        near = sum(np.sin(x * math.sin(angle)) * math.sin(angle) for angle in angles) / len(angles)
    else:
        near = sum(np.cos(x * math.sin(angle)) for angle in angles) / len(angles)
    wave = np.exp(1j * (far - (2 * order + 1) * np.pi / 4)) * _asymptotic_series(order, -1j * far)
    return np.where(np.abs(x) < _FAR, near, np.sqrt(2 / (np.pi * far)) * wave.real * np.sign(x) ** order)


def _regularized_gammas(a: float, x: float) -> tuple[float, float]:
    """The lower and the upper one. The smaller is computed: by its series, or by Legendre's continued fraction."""
    if not (a >= 0 and x >= 0) or a == x == 0 or a == x == math.inf:
        return math.nan, math.nan
    if a == 0 or x == math.inf or x == 0 or a == math.inf:
        return (1.0, 0.0) if a == 0 or x == math.inf else (0.0, 1.0)
    scale = math.exp(a * math.log(x) - x - math.lgamma(a))
    if x < a + 1:
        term = total = 1 / a
        for n in count(1):
            term *= x / (a + n)
            total += term
            if term <= 1e-17 * total or not scale:
                return total * scale, 1 - total * scale
    fraction = math.inf
    for n in range(100 + int(10 * math.sqrt(min(a, 1e8))), -1, -1):
        fraction = x + 2 * n + 1 - a - (n + 1) * (n + 1 - a) / fraction
    return 1 - scale / fraction, scale / fraction


_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)


def _hurwitz_zeta(s: float, q: float) -> float:
    """Euler and Maclaurin's summation, after enough terms that the rest is smooth."""
    if s == 1 or (s > 1 and q <= 0 and q % 1 == 0):
        return math.inf
    if not s > 1 or (q <= 0 and s % 1) or not -1e6 < q < math.inf:
        return math.nan
    terms = max(math.ceil(20 - q), 1)
    far = np.float64(q + terms)
    total, rising = np.sum((q + np.arange(terms)) ** -s) + far ** (1 - s) / (s - 1) + far**-s / 2, s
    for k, number in enumerate(_BERNOULLI, 1):
        total += number / math.factorial(2 * k) * rising * far ** (1 - s - 2 * k)
        rising *= (s + 2 * k - 1) * (s + 2 * k)
    return float(total)


def _declare(names: str, formula: Callable[[Array], Any]) -> None:
    @kernel(*aten(names), shape=same_shape_floating)
    def unary(x: Tensor, /) -> Tensor:
        return pointwise(lambda x: formula(x.astype(np.float64)), x, dtype=floating(x.dtype))


_declare("special_i0e", lambda x: _scaled_bessel_i(0, x))
_declare("special_i1e", lambda x: _scaled_bessel_i(1, x))
_declare("special_i1", lambda x: _scaled_bessel_i(1, x) * np.exp(np.abs(x)))
_declare("special_bessel_j0", lambda x: _bessel_j(0, x))
_declare("special_bessel_j1", lambda x: _bessel_j(1, x))
_declare("special_spherical_bessel_j0", lambda x: np.where(np.isinf(x), 0, np.sinc(x / np.pi)))
_declare("special_erfcx", special.erfcx)
declare_binary("igamma special_gammainc", each(lambda a, x: _regularized_gammas(a, x)[0]), broadcast, inexact, Shared())
declare_binary(
    "igammac special_gammaincc", each(lambda a, x: _regularized_gammas(a, x)[1]), broadcast, inexact, Shared()
)
declare_binary("special_zeta", each(_hurwitz_zeta), promoted_floating, floating)


@kernel("aten::frexp", shape=lambda x, /: (TensorType(x.dtype, x.sizes), TensorType(DType.INT32, x.sizes)))
def mantissa_and_exponent(x: Tensor, /) -> tuple[Tensor, Tensor]:
    mantissa = pointwise(lambda x: np.frexp(x)[0], x, dtype=inexact(x.dtype))
    return mantissa, pointwise(lambda x: np.frexp(x)[1], x, result=DType.INT32)


def _decomposed(x: TensorType, /) -> tuple[TensorType, ...]:
    return TensorType(x.dtype), TensorType(x.dtype and real_type(x.dtype)), TensorType(x.dtype)


@kernel("prims::svd", shape=_decomposed)
def singular_value_decomposition(x: Tensor, /, full_matrices: bool) -> tuple[Array | Tensor, ...]:
    """The signs of the singular vectors are LAPACK's choice. Like LAPACK's, the matrices lie column by column."""
    inexact(x.dtype)
    left, values, right = np.linalg.svd(operand(x), full_matrices)
    return np.ascontiguousarray(left.mT).mT, laid_out(values), np.ascontiguousarray(right.mT).mT
