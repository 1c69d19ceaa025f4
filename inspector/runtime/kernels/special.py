"""Special functions on arrays, which numpy lacks. They keep float32 or float64 and are accurate to a few ulps."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from inspector.ir.tensor import Array, is_dense

_BLOCK = 1 << 15
"""Elements worked on at a time, so that the many passes of a polynomial stay in the processor's cache."""

_SHORT_ROW = 1024

_FLOAT32_ERF_LIMIT = 4.0
"""Past this, erf is 1 to the last bit of a float32."""


def blockwise(function: Callable[[Array], Array], x: Array, dtype: DTypeLike | None = None) -> Array:
    """Apply an elementwise function a cache-sized block at a time. The result has the layout of `x`."""
    x = x if is_dense(x.shape, [stride // x.itemsize for stride in x.strides]) else x.copy(order="K")
    result = np.empty_like(x, dtype)
    source, target = x.ravel(order="K"), result.ravel(order="K")
    for start in range(0, x.size, _BLOCK):
        target[start : start + _BLOCK] = function(source[start : start + _BLOCK])
    return result


def blockwise_in_place(function: Callable[[Array], Array], x: Array) -> None:
    """The same on a dense array, whose elements are replaced."""
    flat = x.ravel(order="K")
    for start in range(0, x.size, _BLOCK):
        flat[start : start + _BLOCK] = function(flat[start : start + _BLOCK])


def sums_along(x: Array, axis: int) -> Array:
    """The sums of floats, with the axis kept."""
    sums: Array = np.einsum("...i->...", x)[..., None] if _has_short_rows(x, axis) else x.sum(axis, keepdims=True)
    return sums


def peaks_along(x: Array, axis: int) -> Array:
    """The maxima of floats, with the axis kept."""
    if _has_short_rows(x, axis):
        return np.maximum.reduceat(x.ravel(), np.arange(0, x.size, x.shape[-1])).reshape(*x.shape[:-1], 1)
    return np.asarray(x.max(axis, keepdims=True, initial=-np.inf))


def _has_short_rows(x: Array, axis: int) -> bool:
    """On these, numpy's plain reductions spend most of their time in starting each row."""
    return axis in (-1, x.ndim - 1) and x.size > 0 and x.shape[-1] <= _SHORT_ROW and x.flags.c_contiguous


def polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """Horner's rule in place, highest power first."""
    total: Array = x * coefficients[0]
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= x
    total += coefficients[-1]
    return total


def erf(x: Array) -> Array:
    return blockwise(_erf_float32 if x.dtype == np.float32 else _erf_float64, x)


def erfc(x: Array) -> Array:
    return blockwise(lambda block: _erfc_float64(block.astype(np.float64)), x)


def erfcx(x: Array) -> Any:
    """exp(x²) erfc(x), on float64."""
    size = np.abs(x)
    tail = polynomial(1 - 6 / (size + 3), _tail_coefficients()) / (1 + 2 * size)
    return np.where(x < 0, 2 * np.exp(x * x) - tail, tail)


def _erf_float32(x: Array) -> Array:
    """erf(x) = tanh(x p(x²)) for a smooth p, and numpy's tanh is vectorised."""
    x = np.clip(x, -_FLOAT32_ERF_LIMIT, _FLOAT32_ERF_LIMIT)
    inner = polynomial(x * x, _tanh_coefficients())
    inner *= x
    np.tanh(inner, out=inner)
    return inner


def normal_cdf_times(x: Array) -> Array:
    """x Φ(x) on float32. With erf as a tanh, Φ is a sigmoid, which takes fewer passes."""
    inner = np.square(x)
    inner = polynomial(inner.clip(0, 2 * _FLOAT32_ERF_LIMIT**2, out=inner), _sigmoid_coefficients())
    inner *= x
    np.exp(inner, out=inner)
    inner += 1
    return np.divide(x, inner, out=inner)


@cache
def _sigmoid_coefficients() -> list[float]:
    """Of the q for which Φ(x) = 1 / (1 + exp(x q(x²)))."""
    return [-math.sqrt(2) * c / 2**power for power, c in enumerate(_tanh_coefficients()[::-1])][::-1]


@cache
def _tanh_coefficients() -> list[float]:
    """A least-squares fit of p, weighted by how much an error in it moves erf."""
    x = np.linspace(0.005, _FLOAT32_ERF_LIMIT, 400)
    exact = np.array([math.erf(point) for point in x])
    weights = np.maximum((1 - exact**2) * x / exact, 1e-6)
    return [float(c) for c in np.polyfit(x * x, np.arctanh(exact) / x, 6, w=weights)]


def _erf_float64(x: Array) -> Any:
    series = [(-1) ** n * 2 / (math.sqrt(math.pi) * math.factorial(n) * (2 * n + 1)) for n in range(13, -1, -1)]
    near = np.clip(x, -0.5, 0.5)
    return np.where(x == near, near * polynomial(near * near, series), np.copysign(1 - _erfc_float64(np.abs(x)), x))


def _erfc_float64(x: Array) -> Any:
    size = np.minimum(np.abs(x), 28.0)
    tail = polynomial((size - 3) / (size + 3), _tail_coefficients()) * np.exp(-size * size) / (1 + 2 * size)
    return np.where(x < 0, 2 - tail, tail)


@cache
def _tail_coefficients() -> list[float]:
    """(1 + 2x) exp(x²) erfc(x) is nearly flat in t = (x - 3) / (x + 3), so a Chebyshev interpolant fits it."""

    def flattened(t: float) -> float:
        x = 3 * (1 + t) / (1 - t)
        if x < 3:
            return (1 + 2 * x) * math.exp(x * x) * math.erfc(x)
        fraction = x  # Laplace's continued fraction, which does not overflow.
        for term in range(80, 0, -1):
            fraction = x + term / 2 / fraction
        return (1 + 2 * x) / (math.sqrt(math.pi) * fraction)

    chebyshev = np.polynomial.chebyshev
    return [float(c) for c in chebyshev.cheb2poly(chebyshev.chebinterpolate(np.vectorize(flattened), 24))[::-1]]


def sigmoid(x: Array) -> Array:
    result = np.negative(x, out=np.empty_like(x))
    np.exp(result, out=result)
    result += 1
    np.reciprocal(result, out=result)
    return result
