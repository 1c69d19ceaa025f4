"""Questions about a tensor. Where the answer follows from its type, the shape rule gives it."""

from collections.abc import Callable
from typing import Any

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import Function, builtin, kernel
from inspector.runtime.layouts import CONTIGUOUS, has_format
from inspector.runtime.placement import Placement
from inspector.runtime.promotion import Operand, result_type
from inspector.runtime.shapes import Shaped, axis, product, sizes_of
from inspector.runtime.unknown import UNKNOWN


def _query(*names: str, shape: Function | None = None) -> Callable[[Function], Function]:
    return kernel(*names, shape=shape, device=Placement.ANYWHERE)


def _from_type(*names: str) -> Callable[[Function], Function]:
    """A question that reads only the sizes or the dtype is its own rule."""
    return lambda function: _query(*names, shape=function)(function)


def _or_unknown(size: int | None) -> Any:
    return UNKNOWN if size is None else size


@_from_type("aten::size", "aten::sym_size")
def size(x: Shaped, /, dim: int | None = None) -> Any:
    sizes = [_or_unknown(size) for size in sizes_of(x)]
    if dim is not None and not sizes:
        raise ValueError("a tensor of rank 0 has no dimensions")
    return sizes if dim is None else sizes[axis(dim, len(sizes))]


@_from_type("aten::len")
def length(x: Shaped, /) -> Any:
    return size(x, 0)


@_from_type("aten::dim")
def rank(x: Shaped, /) -> Any:
    return _or_unknown(x.rank)


@_from_type("aten::numel", "aten::sym_numel")
def numel(x: Shaped, /) -> Any:
    return _or_unknown(product(sizes_of(x)))


def _declare_dtype_question(name: str, answer: Callable[[DType], int]) -> None:
    _from_type(name)(lambda x, /: answer(x.dtype) if x.dtype else UNKNOWN)


_declare_dtype_question("prim::dtype", lambda dtype: dtype.code)
_declare_dtype_question("prim::itemsize", lambda dtype: dtype.itemsize)
_declare_dtype_question("aten::element_size", lambda dtype: dtype.itemsize)
_declare_dtype_question("prim::is_quantized", lambda dtype: dtype.is_quantized)
_declare_dtype_question("aten::is_floating_point", lambda dtype: dtype.is_floating)
_declare_dtype_question("aten::is_complex", lambda dtype: dtype.is_complex)
_declare_dtype_question("aten::is_signed", lambda dtype: dtype.numpy.kind not in "ub")


def _declare_device_question(kind: str) -> None:
    _query(f"prim::is_{kind}")(lambda x, /: x.device.kind == kind or (kind, x.device.kind) == ("cpu", "mkldnn"))


for _kind in ("cpu", "cuda", "meta", "mkldnn", "mps", "mtia", "vulkan", "xla", "xpu", "ipu", "maia"):
    _declare_device_question(_kind)

_query("prim::device")(lambda x, /: x.device.reported())
_query("aten::get_device")(lambda x, /: -1 if x.device.kind in ("cpu", "mkldnn", "meta") else x.device.index or 0)
_query("prim::layout")(lambda x, /: 3 if x.device.kind == "mkldnn" else 0)
_query("prim::nbytes")(lambda x, /: x.numel * x.dtype.itemsize)
_query("aten::storage_offset", "aten::sym_storage_offset")(lambda x, /: x.offset)
_query("aten::is_same_size")(lambda a, b, /: a.sizes == b.sizes)


def _never(x: Tensor | TensorType, /) -> bool:
    return False


# Every tensor here is a plain strided one. Whether it needs a gradient is no fact of the program, so has no rule.
_from_type("prim::is_nested", "prim::is_sparse", "prim::is_sparse_csr")(_never)
_query("prim::requires_grad", "aten::is_conj", "aten::is_neg", "aten::is_pinned", "aten::is_inference")(_never)


@_query("aten::stride", "aten::sym_stride")
def stride(x: Tensor, /, dim: int | None = None) -> int | list[int]:
    return list(x.strides) if dim is None else x.strides[axis(dim, x.rank)]


@_query("aten::is_contiguous", "aten::sym_is_contiguous")
def is_contiguous(x: Tensor, /, memory_format: int = CONTIGUOUS) -> bool:
    return has_format(x, memory_format)


@_query("aten::is_set_to")
def is_set_to(a: Tensor, b: Tensor, /) -> bool:
    return a.storage is b.storage and (a.offset, a.sizes, a.strides) == (b.offset, b.sizes, b.strides)


@builtin("aten::result_type")
@_query("aten::result_type")
def result_code(a: Operand, b: Operand, /) -> int:
    return result_type(a, b).code


def item(x: Operand, /) -> Any:
    """The one element of a tensor as a Python number."""
    if not isinstance(x, Tensor):
        return x
    if x.numel != 1:
        raise ValueError(f"a tensor of {x.numel} elements cannot be read as one number")
    return x.to_numpy().item()


def truth(x: Tensor, /) -> bool:
    return bool(item(x))


_query("aten::item", "aten::_local_scalar_dense", "aten::ScalarImplicit")(item)
_query("aten::Bool", "aten::is_nonzero")(truth)
_query("aten::Float", "aten::FloatImplicit")(lambda x, /: float(item(x)))


@_query("aten::Int", "aten::IntImplicit")
def to_int(x: Tensor, /) -> int:
    number = int(item(x))
    if not -(1 << 63) <= number < 1 << 63:
        raise ValueError(f"{item(x)} does not fit an int")
    return number


@builtin("prim::tolist")
def to_list(*arguments: Any) -> tuple[Any]:
    """The node also passes the rank and the element type that the source declared."""
    x, rank, *_ = arguments
    if rank != x.rank:
        raise ValueError(f"a tensor of rank {x.rank} cannot be read as a list nested {rank} deep")
    return (x.to_numpy().tolist(),)
