"""Matrix products on int8 and float8 operands."""

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import check_rank, finished, floats
from inspector.runtime.kernels.nn.products import multiply, project
from inspector.runtime.layouts import laid_out
from inspector.runtime.promotion import array_of, cast, chosen_type
from inspector.runtime.shapes import asked_type

_MATRIX = (None, None)


def _check_matrices(a: Tensor, b: Tensor) -> None:
    check_rank(a, 2, name="the first factor")
    check_rank(b, 2, name="the second factor")


@kernel("aten::_int_mm", shape=lambda: TensorType(DType.INT32, _MATRIX))
def integer_product(a: Tensor, b: Tensor, /) -> Tensor:
    _check_matrices(a, b)
    if a.dtype not in (DType.INT8, DType.UINT8) or b.dtype is not DType.INT8:
        raise ValueError(f"the factors must be 8-bit integers, not {a.dtype} and {b.dtype}")
    return laid_out(multiply(array_of(a, DType.INT32), array_of(b, DType.INT32)))


@kernel("aten::_weight_int8pack_mm", shape=lambda x, /: TensorType(x.dtype, _MATRIX))
def int8_weight_product(x: Tensor, weight: Tensor, scales: Tensor, /) -> Tensor:
    _check_matrices(x, weight)
    values = floats(x)
    return finished(project(values, weight.array.astype(values.dtype), None) * floats(scales), x)


@kernel("aten::_scaled_mm", shape=lambda a, /, out_dtype: TensorType(asked_type(out_dtype, a.dtype), _MATRIX))
def scaled_product(
    a: Tensor,
    b: Tensor,
    /,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None,
    scale_result: Tensor | None,
    out_dtype: int | None,
    use_fast_accum: bool,
) -> Tensor:
    """There is one scale for each factor, or one for each row of the first and each column of the second."""
    _check_matrices(a, b)
    dtype, result = chosen_type(out_dtype, a.dtype), multiply(floats(a) * floats(scale_a), floats(b) * floats(scale_b))
    if bias is not None:
        result += floats(bias)
    if scale_result is not None and dtype.itemsize == 1:
        result = np.asarray(result / floats(scale_result))
    return laid_out(cast(result, dtype))
