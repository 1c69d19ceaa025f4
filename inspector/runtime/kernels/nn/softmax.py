"""Softmax and its kin."""

from collections.abc import Callable

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import finished, floats
from inspector.runtime.kernels.special import peaks_along, sums_along
from inspector.runtime.promotion import array_of, chosen_type
from inspector.runtime.shapes import axis, converted


def softmax(x: Array, dim: int = -1) -> Array:
    result = _below_peak(x, dim)
    np.exp(result, out=result)
    result /= sums_along(result, dim)
    return result


def log_softmax(x: Array, dim: int = -1) -> Array:
    result = _below_peak(x, dim)
    result -= np.log(sums_along(np.exp(result), dim))
    return result


def safe_softmax(x: Array, dim: int = -1) -> Array:
    """A row that is masked out entirely gives zeros, not NaN."""
    result = softmax(x, dim)
    if np.isnan(result.sum()):
        np.copyto(result, 0, where=np.isneginf(x).all(dim, keepdims=True))
    return result


def _below_peak(x: Array, dim: int) -> Array:
    return np.asarray(x - peaks_along(x, dim))


def _core_shape(x: TensorType, /, half_to_float: bool) -> TensorType:
    return TensorType(DType.FLOAT32 if half_to_float else x.dtype, x.sizes)


def _declare(function: Callable[[Array, int], Array], *names: str, core_name: str | None = None) -> None:
    @kernel(*names, shape=converted)
    def along(x: Tensor, /, dim: int, dtype: int | None) -> Tensor:
        if (wanted := chosen_type(dtype, x.dtype)) is not x.dtype:
            x = Tensor.of(array_of(x, wanted))
        return finished(function(np.atleast_1d(floats(x)), axis(dim, x.rank)).reshape(x.sizes), x)

    def core(x: Tensor, /, dim: int, half_to_float: bool) -> Tensor:
        return along(x, dim, DType.FLOAT32.code if half_to_float else None)

    if core_name:
        kernel(core_name, shape=_core_shape)(core)


_declare(softmax, "aten::softmax", "aten::special_softmax", core_name="aten::_softmax")
_declare(log_softmax, "aten::log_softmax", "aten::special_log_softmax", core_name="aten::_log_softmax")
_declare(safe_softmax, "aten::_safe_softmax")
