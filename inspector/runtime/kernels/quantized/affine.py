"""torchao's affine quantization, in which each block of a tensor has its own scale and zero point.

torchao writes these as sequences of ordinary operators, so each step here is rounded to the type that it has there.
"""

from collections.abc import Sequence

import numpy as np

from inspector.errors import CannotRunError
from inspector.ir.dtypes import DType, promote
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.promotion import cast
from inspector.runtime.shapes import asked_type

_REALS = (DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16)
_INTEGERS = (DType.UINT8, DType.INT8, DType.INT16, DType.INT32)
_SMALLEST = {DType.FLOAT16: 2.0**-14, DType.FLOAT64: 2.0**-1022}
"""The least normal number, where it is not float32's."""


def _in_blocks(x: Tensor, block: Sequence[int]) -> tuple[Array, list[int]]:
    """The elements with each axis split into the blocks and what is in one, and the sizes of a number a block."""
    if len(block) != x.rank or any(part < 1 or size % part for size, part in zip(x.sizes, block, strict=True)):
        raise ValueError(f"blocks of {list(block)} do not divide the sizes {list(x.sizes)}")
    split = [each for size, part in zip(x.sizes, block, strict=True) for each in (size // part, part)]
    return x.array.reshape(split), [1 if axis % 2 else size for axis, size in enumerate(split)]


def per_element(numbers: Array, block: Sequence[int], sizes: Sequence[int]) -> Array:
    """One number a block, repeated so that it broadcasts over the tensor."""
    numbers = numbers.reshape([size // part for size, part in zip(sizes, block, strict=True)])
    for axis, part in enumerate(block):
        numbers = numbers.repeat(part, axis) if numbers.shape[axis] > 1 else numbers
    return numbers


def _limits(code: int, low: float | None, high: float | None) -> tuple[float, float]:
    dtype = next((each for each in _INTEGERS if each.code == code), None)
    if dtype is None:
        raise CannotRunError("there is no kernel for affine quantization to this type")
    least, most = int(np.iinfo(dtype.numpy).min), int(np.iinfo(dtype.numpy).max)
    low, high = least if low is None else low, most if high is None else high
    if low < least or high > most:
        raise ValueError(f"{dtype} does not hold the integers from {low} to {high}")
    return low, high


def _real(dtype: DType) -> DType:
    if dtype not in _REALS:
        raise ValueError(f"float32, float16 or bfloat16 is needed, not {dtype}")
    return dtype


def _as(dtype: DType, array: Array) -> Array:
    """Rounded to a type, and wide enough to compute with."""
    return cast(cast(array, dtype), DType.FLOAT64 if dtype is DType.FLOAT64 else DType.FLOAT32)


def _integer_shape(x: TensorType, /, output_dtype: int | None = None) -> TensorType:
    return TensorType(asked_type(output_dtype, None), x.sizes)


@kernel("torchao::quantize_affine", shape=_integer_shape)
def quantize_affine(
    x: Tensor,
    block: Sequence[int],
    scale: Tensor,
    zero_point: Tensor | None,
    /,
    output_dtype: int,
    quant_min: float | None,
    quant_max: float | None,
) -> Array:
    values, each = _in_blocks(x, block)
    low, high = _limits(output_dtype, quant_min, quant_max)
    if zero_point is None or not zero_point.numel:
        raise ValueError("a zero point is needed")
    product = promote(_real(x.dtype), scale.dtype)
    inverse = _as(scale.dtype, 1 / _as(scale.dtype, scale.array).reshape(each))
    steps = np.rint(_as(product, _as(x.dtype, values) * inverse))
    total = promote(product, zero_point.dtype)
    steps = _as(total, steps + _as(total, zero_point.array).reshape(each))
    return cast(steps.clip(low, high), DType.from_code(output_dtype)).reshape(x.sizes)


@kernel("torchao::dequantize_affine", shape=_integer_shape)
def dequantize_affine(
    x: Tensor,
    block: Sequence[int],
    scale: Tensor,
    zero_point: Tensor | None,
    /,
    input_dtype: int,
    quant_min: float | None,
    quant_max: float | None,
    output_dtype: int,
) -> Array:
    integers, each = _in_blocks(x, block)
    _limits(input_dtype, quant_min, quant_max)
    if x.dtype.code != input_dtype:
        raise ValueError(f"{DType.from_code(input_dtype)} is expected, not {x.dtype}")
    real = _real(DType.from_code(output_dtype))
    steps = _as(real, integers)
    if zero_point is not None:
        steps = _as(real, steps - _as(real, zero_point.array).reshape(each))
    values = cast(steps * _as(scale.dtype, scale.array).reshape(each), promote(real, scale.dtype))
    return cast(values, real).reshape(x.sizes)


@kernel("torchao::choose_qparams_affine")
def choose_qparams_affine(
    x: Tensor,
    mapping: str,
    block: Sequence[int],
    target: int,
    /,
    quant_min: float | None,
    quant_max: float | None,
    eps: float | None,
    scale_dtype: int | None,
    zero_point_dtype: int | None,
    keepdim: bool,
) -> tuple[Array, Array]:
    values, each = _in_blocks(x, block)
    low, high = _limits(target, quant_min, quant_max)
    real, inside = x.dtype, tuple(range(1, 2 * x.rank, 2))
    sizes = each[::2]
    if all(part == 1 for part in block):  # With no axis to reduce, PyTorch reduces them all.
        inside, sizes = tuple(range(values.ndim)), []
    elif not keepdim:
        sizes = [count for count, part in zip(sizes, block, strict=True) if count > 1 or part == 1]
    values = _as(real, values)
    least, most = values.min(inside, initial=0), values.max(inside, initial=0)
    if mapping == "SYMMETRIC":
        scale = np.maximum(-least, most) / ((high - low) / 2)
    elif mapping == "SYMMETRIC_NO_CLIPPING_ERR":
        scale = np.maximum(least / low, most / high)
    elif mapping == "ASYMMETRIC":
        scale = _as(real, most - least) / (high - low)
    else:
        raise ValueError(f"{mapping} is no mapping type")
    scale = _as(real, np.maximum(_as(real, scale), _SMALLEST.get(real, 2.0**-126) if eps is None else eps))
    if mapping == "ASYMMETRIC":
        zero_point, usual = _as(real, low - np.rint(_as(real, least / scale))).clip(low, high), DType.INT32
    else:
        zero_point, usual = np.full_like(scale, int((high + low + 1) / 2)), real
    dtypes = asked_type(scale_dtype, real) or real, asked_type(zero_point_dtype, usual) or usual
    return cast(scale, dtypes[0]).reshape(sizes), cast(zero_point, dtypes[1]).reshape(sizes)
