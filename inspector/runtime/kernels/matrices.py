"""The linear algebra that geometric models use: inverses, solutions, determinants, cross products and traces."""

from collections.abc import Callable

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.elementwise import aten, inexact
from inspector.runtime.layouts import laid_out
from inspector.runtime.promotion import cast, widened
from inspector.runtime.shapes import axis, broadcast, same_dtype, same_shape, sized, sizes_of


def _square(x: Tensor) -> Array:
    if x.rank < 2 or x.sizes[-1] != x.sizes[-2]:
        raise ValueError(f"square matrices are needed, not the sizes {list(x.sizes)}")
    if inexact(x.dtype).itemsize == 2:
        raise ValueError(f"{x.dtype} is too coarse for this")
    return x.array


def _by_columns(matrices: Array) -> Array:
    """The layout in which LAPACK, and so PyTorch, leaves its results."""
    return np.ascontiguousarray(matrices.mT).mT


@kernel(*aten("linalg_inv inverse"), shape=same_shape)
def inverse(x: Tensor, /) -> Array:
    return _by_columns(np.linalg.inv(_square(x)))


@kernel("aten::linalg_inv_ex", shape=lambda x, /: (same_shape(x), TensorType(DType.INT32, x.sizes and x.sizes[:-2])))
def inverse_with_status(x: Tensor, /, check_errors: bool) -> tuple[Array, Array]:
    """A singular matrix always raises here, so the status is always 0."""
    return inverse(x), np.zeros(x.sizes[:-2], np.int32)


@kernel("aten::linalg_solve", shape=same_dtype)
def solve(a: Tensor, b: Tensor, /, left: bool) -> Array:
    if a.dtype is not b.dtype:
        raise ValueError(f"the tensors must have one dtype, but are {a.dtype} and {b.dtype}")
    if left and (b.rank == 1 or b.sizes == a.sizes[:-1]):
        return np.linalg.solve(_square(a), b.array[..., None])[..., 0]
    return _by_columns(np.linalg.solve(_square(a), b.array)) if left else np.linalg.solve(_square(a).mT, b.array.mT).mT


def _declare_per_matrix(names: str, formula: Callable[[Array], Array]) -> None:
    @kernel(*aten(names), shape=sized(lambda x, /: sizes_of(x)[:-2]))
    def per_matrix(x: Tensor, /) -> Tensor:
        return laid_out(formula(_square(x)))


def _log_determinant(matrices: Array) -> Array:
    sign, size = np.linalg.slogdet(matrices)
    return np.asarray(np.log(sign) + size)


_declare_per_matrix("linalg_det det", np.linalg.det)
_declare_per_matrix("logdet", _log_determinant)


@kernel(*aten("linalg_cross cross"), shape=broadcast)
def cross(a: Tensor, b: Tensor, /, dim: int | None) -> Tensor:
    """Without a `dim`, it is the first of size 3."""
    at = axis(next((at for at, size in enumerate(a.sizes) if size == 3), 0) if dim is None else dim, a.rank)
    if a.dtype is not b.dtype or a.rank != b.rank or not a.sizes[at] == b.sizes[at] == 3:
        raise ValueError(f"tensors of one dtype and rank are needed, with size 3 in dimension {at}")
    return laid_out(cast(np.cross(widened(a), widened(b), axis=at), a.dtype))


@kernel("aten::trace", shape=lambda: TensorType(None, ()))
def trace(x: Tensor, /) -> Array:
    if x.rank != 2:
        raise ValueError(f"a matrix is needed, not the sizes {list(x.sizes)}")
    return cast(np.asarray(np.trace(widened(x))), DType.INT64 if x.dtype.category < 2 else x.dtype)
