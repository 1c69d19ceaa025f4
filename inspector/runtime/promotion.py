"""The dtype that an operator computes in and returns, by PyTorch's rules."""

import math
from itertools import product
from typing import Any

import numpy as np

from inspector.errors import CannotRunError
from inspector.ir.dtypes import DType, promote
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.unknown import UNKNOWN

Operand = Tensor | complex
"""A tensor or a Python number; exported graphs pass numbers even where the schema asks for a tensor."""

COMPUTED_AS_STORED = DType.FLOAT32, DType.FLOAT64
"""The floats that need no widening."""

# An operand of a lower standing only has a say if it is of a higher category.
_TENSOR, _RANK_0, _NUMBER = range(3)
_Vote = tuple[int, DType]
_NUMBER_VOTES = [(_NUMBER, DType.of_number(number)) for number in (False, 0, 0.0, 0j)]


def result_type(*operands: Operand) -> DType:
    """`torch.result_type`, for any number of operands."""
    first = operands[0]
    if isinstance(first, Tensor) and all(isinstance(x, Tensor) and x.dtype is first.dtype for x in operands):
        return first.dtype
    return _elect(tuple(map(_vote, operands)))


def inferred_type(*operands: Any) -> DType | None:
    """`result_type` for a shape rule: the answer if it is the same whatever the unknown ranks and numbers are."""
    choices: list[list[_Vote]] = []
    for x in operands:
        if not isinstance(x, TensorType):
            choices.append(_NUMBER_VOTES if x is UNKNOWN else [_vote(x)])
        elif x.dtype is None:
            return None
        else:
            standings = (_TENSOR, _RANK_0) if x.sizes is None else (_TENSOR if x.sizes else _RANK_0,)
            choices.append([(standing, x.dtype) for standing in standings])
    answers = {_elect(votes) for votes in product(*choices)}
    return answers.pop() if len(answers) == 1 else None


def _vote(x: Operand) -> _Vote:
    if isinstance(x, Tensor):
        return (_TENSOR if x.sizes else _RANK_0), x.dtype
    return _NUMBER, DType.of_number(x)


def _elect(votes: tuple[_Vote, ...]) -> DType:
    by_standing: dict[int, DType] = {}
    for standing, dtype in votes:
        by_standing[standing] = promote(by_standing.get(standing, dtype), dtype)
    winner, *stronger = (by_standing[standing] for standing in sorted(by_standing, reverse=True))
    for dtype in stronger:
        if winner.category <= dtype.category or dtype.is_quantized:
            winner = dtype
        elif dtype.is_floating:
            winner = promote(dtype, DType.COMPLEX64)
    return winner


def floating(dtype: DType) -> DType:
    """The result of a function such as `sin`, which turns integers into the default float."""
    return dtype if dtype.category >= 2 or dtype.is_quantized else DType.FLOAT32


def real_type(dtype: DType) -> DType:
    """The dtype of a magnitude or a real part."""
    return {DType.COMPLEX64: DType.FLOAT32, DType.COMPLEX128: DType.FLOAT64}[dtype] if dtype.is_complex else dtype


def float_facts(dtype: DType) -> Any:
    """`numpy.finfo`, for bfloat16 and float8 too."""
    if not dtype.is_extension:
        return np.finfo(dtype.numpy)
    import ml_dtypes

    return ml_dtypes.finfo(dtype.numpy)  # type: ignore[no-untyped-call]


def compute_type(dtype: DType) -> DType:
    """Half, bfloat16 and float8 are computed in float32 and rounded once, at the end."""
    return DType.FLOAT32 if dtype.is_floating and dtype.itemsize <= 2 else dtype


def cast(array: Array | np.generic, dtype: DType) -> Array:
    """The values in another dtype, with no copy if they already have it."""
    array = np.asarray(array)
    if array.dtype == dtype.numpy:
        return array
    if array.dtype.kind == "c" and dtype.category in (1, 2):
        array = array.real
    if dtype.category == 1 and (dtype.itemsize < 4 or dtype is DType.UINT32) and array.dtype.kind in "fV":
        array = array.astype(np.int64)  # So that a negative float wraps around, on any processor.
    if dtype.is_floating and dtype.itemsize == 1:
        return _as_float8(array.astype(np.float32), dtype)
    return array.astype(dtype.numpy)


def _as_float8(array: Array, dtype: DType) -> Array:
    """PyTorch's conversions differ from those of `ml_dtypes` at the edges."""
    if dtype is DType.FLOAT8_E4M3FN:
        array = np.asarray(array.clip(-448, 448))
    elif dtype is DType.FLOAT8_E8M0FNU:
        # The exponent alone is kept, rounded to the nearest. There is no sign and no zero.
        bits = np.asarray(np.abs(array)).view(np.uint32)
        return np.asarray(np.minimum((bits + 0x3FFFFF + (bits >= 0x800000)) >> 23, 255), np.uint8).view(dtype.numpy)
    return array.astype(dtype.numpy)


def array_of(x: Operand, dtype: DType) -> Array:
    """An operand's elements in `dtype`. Integers that do not fit wrap around."""
    if dtype.is_quantized or (isinstance(x, Tensor) and x.quantizer):
        raise CannotRunError("this operator has no kernel for quantized tensors")
    return cast(x.array if isinstance(x, Tensor) else np.asarray(x), dtype)


def widened(x: Tensor, dtype: DType | None = None) -> Array:
    """The elements to compute with, for a result of `dtype` or of the tensor's own. `cast` narrows the result."""
    dtype = dtype or x.dtype
    return cast(array_of(x, dtype), compute_type(dtype))


def element(number: Operand, dtype: DType) -> Array:
    """A number to fill a tensor with. Unlike an operand of arithmetic, it must fit."""
    if not isinstance(number, Tensor) and dtype.category in (1, 2) and not _fits(number, dtype):
        raise ValueError(f"{number} cannot be converted to {dtype} without overflow")
    return array_of(number, dtype)


def rounded_element(number: Operand, dtype: DType) -> Array:
    """Like `element`, for the operators that let a float round to infinity."""
    return array_of(number, dtype) if dtype.is_floating else element(number, dtype)


def _fits(number: complex, dtype: DType) -> bool:
    if number.imag:
        return False
    if dtype.is_floating:
        return not math.isfinite(number.real) or abs(number.real) <= float(float_facts(dtype).max)
    bounds = np.iinfo(dtype.numpy)
    return bool((bounds.min or -bounds.max) <= number.real <= bounds.max)


def chosen_type(code: int | None, default: DType) -> DType:
    """The dtype that an optional `dtype` argument asks for."""
    return default if code is None else DType.from_code(code)
