"""Linear layers and matrix products, through BLAS."""

import math

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime import layouts
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import check_rank, check_size, finished, operand
from inspector.runtime.kernels.nn.rules import decided, size_at
from inspector.runtime.placement import LAYER
from inspector.runtime.shapes import broadcast_sizes

_FEW_ROWS, _LARGE_WEIGHT = 64, 1 << 18


def multiply(a: Array, b: Array) -> Array:
    """`matmul` on arrays. A stack of matrices times one matrix becomes a single BLAS call."""
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"sizes {list(a.shape)} and {list(b.shape)} cannot be multiplied")
    batch = a.shape[:-2] if b.shape[:-2] in ((), a.shape[:-2]) else np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    check_size((*batch, *a.shape[-2:-1], *b.shape[1:][-1:]), a)
    if a.dtype.kind in "iu" and _fits_float64(a, b):
        return multiply(a.astype(np.float64), b.astype(np.float64)).astype(np.int64).astype(a.dtype)
    if a.ndim < 2 or b.ndim > 2:
        return np.asarray(a @ b)
    rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
    # BLAS repacks a linear layer's weight sooner as the left factor. With few rows, that is much of the work.
    swaps = 1 < len(rows) <= _FEW_ROWS and b.size >= _LARGE_WEIGHT and b.flags.f_contiguous
    return np.ascontiguousarray((b.T @ rows.T).T if swaps else rows @ b).reshape(a.shape[:-1] + b.shape[1:])


def _fits_float64(a: Array, b: Array) -> bool:
    """Whether every sum of products of these integers is exact in float64, for which there is BLAS."""
    largest = (max(int(x.max(initial=0)), -int(x.min(initial=0))) for x in (a, b))
    return bool(math.prod(largest) * a.shape[-1] < 2**53)


def project(x: Array, weight: Array, bias: Array | None) -> Array:
    """x · weightᵀ + bias."""
    result = multiply(x, weight.T)
    if bias is not None:
        result += bias
    return result


def linear_shape(x: TensorType, weight: TensorType, /) -> TensorType:
    sizes = None if x.sizes is None or weight.sizes is None else (*x.sizes[:-1], *weight.sizes[:-1])
    return TensorType(weight.dtype or x.dtype, sizes)


@kernel("aten::linear", shape=linear_shape, device=LAYER)
def linear(x: Tensor, weight: Tensor, bias: Tensor | None, /) -> Tensor:
    check_rank(weight, 1, 2, name="the weight")
    return finished(project(operand(x), operand(weight, x), operand(bias, x)), x)


def _matmul_shape(a: TensorType, b: TensorType, /) -> TensorType:
    if a.sizes is None or b.sizes is None:
        return TensorType(a.dtype or b.dtype)
    batch = broadcast_sizes(a.sizes[:-2], b.sizes[:-2])
    return TensorType(a.dtype or b.dtype, (*batch, *a.sizes[-2:-1], *b.sizes[1:][-1:]))


@kernel("aten::matmul", "aten::linalg_matmul", shape=_matmul_shape)
def matmul(a: Tensor, b: Tensor, /) -> Tensor:
    return finished(multiply(operand(a), operand(b, a)), a)


def _declare(name: str, adding: str | None, left: int, right: int) -> None:
    """A product of fixed ranks, and its form `beta · addend + alpha · product`."""

    def shape(a: TensorType, b: TensorType, /) -> TensorType:
        return _matmul_shape(_of_rank(a, left), _of_rank(b, right))

    def product(a: Tensor, b: Tensor) -> Array:
        _check_factors(a, b, left, right)
        return multiply(operand(a), operand(b, a))

    @kernel(name, shape=shape)
    def plain(a: Tensor, b: Tensor, /) -> Tensor:
        return finished(product(a, b), a)

    def added(addend: Tensor, a: Tensor, b: Tensor, /, beta: complex, alpha: complex) -> Tensor:
        return _add_scaled(addend, product(a, b), a, beta, alpha)

    if adding:
        kernel(adding, shape=lambda addend, a, b, /: shape(a, b))(added)


_declare("aten::dot", None, 1, 1)
_declare("aten::mv", "aten::addmv", 2, 1)
_declare("aten::mm", "aten::addmm", 2, 2)
_declare("aten::bmm", "aten::baddbmm", 3, 3)


def _of_rank(x: TensorType, rank: int) -> TensorType:
    return TensorType(x.dtype, x.sizes or (None,) * rank)


def _check_factors(a: Tensor, b: Tensor, left: int, right: int) -> None:
    check_rank(a, left, name="the first factor")
    check_rank(b, right, name="the second factor")
    if a.sizes[:-2] != b.sizes[:-2]:
        raise ValueError(f"the batch sizes {a.sizes[0]} and {b.sizes[0]} differ")


def _add_scaled(addend: Tensor, product: Array, like: Tensor, beta: complex, alpha: complex) -> Tensor:
    """With `beta` 0 the addend is ignored, even if it holds NaN."""
    values = np.broadcast_to(operand(addend, like), product.shape)
    if alpha != 1:
        product *= product.dtype.type(alpha)
    if beta:
        product += values if beta == 1 else values * product.dtype.type(beta)
    return finished(product, like)


@kernel("aten::addr", shape=lambda addend, /: TensorType(None, (None, None)))
def addr(addend: Tensor, a: Tensor, b: Tensor, /, beta: complex, alpha: complex) -> Tensor:
    _check_factors(a, b, 1, 1)
    result = _add_scaled(addend, multiply(operand(a)[:, None], operand(b, a)[None]), a, beta, alpha)
    return layouts.like(result.array, addend)


def _addbmm_shape(addend: TensorType, a: TensorType, b: TensorType, /) -> TensorType:
    return TensorType(a.dtype or b.dtype, (decided(lambda: size_at(a, 1)), decided(lambda: size_at(b, 2))))


@kernel("aten::addbmm", shape=_addbmm_shape)
def addbmm(addend: Tensor, a: Tensor, b: Tensor, /, beta: complex, alpha: complex) -> Tensor:
    _check_factors(a, b, 3, 3)
    products = multiply(operand(a), operand(b, a))
    return _add_scaled(addend, products.sum(0, products.dtype), a, beta, alpha)


@kernel("aten::vdot", shape=lambda a, b, /: TensorType(a.dtype or b.dtype, ()))
def vdot(a: Tensor, b: Tensor, /) -> Tensor:
    _check_factors(a, b, 1, 1)
    return finished(multiply(operand(a).conj(), operand(b, a)), a)
