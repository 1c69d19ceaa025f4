"""Element types, and PyTorch's rules for promoting them."""

from __future__ import annotations

from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np


class DType(Enum):
    """An element type: its code in TorchScript, its name in IR text, and how numpy stores it."""

    UINT8 = 0, "Byte", np.uint8
    INT8 = 1, "Char", np.int8
    INT16 = 2, "Short", np.int16
    INT32 = 3, "Int", np.int32
    INT64 = 4, "Long", np.int64
    FLOAT16 = 5, "Half", np.float16
    FLOAT32 = 6, "Float", np.float32
    FLOAT64 = 7, "Double", np.float64
    COMPLEX64 = 9, "ComplexFloat", np.complex64
    COMPLEX128 = 10, "ComplexDouble", np.complex128
    BOOL = 11, "Bool", np.bool_
    QINT8 = 12, "QInt8", np.int8
    QUINT8 = 13, "QUInt8", np.uint8
    QINT32 = 14, "QInt32", np.int32
    BFLOAT16 = 15, "BFloat16", None

    def __init__(self, code: int, ir_name: str, stored_as: type | None) -> None:
        self.code, self.ir_name, self._stored_as = code, ir_name, stored_as
        like = np.dtype(stored_as or np.float16)
        self.itemsize = like.itemsize
        self.is_quantized = ir_name.startswith("Q")
        self.is_complex = like.kind == "c"
        self.is_floating = like.kind == "f"
        # Bool, integer, floating, complex: promotion never moves down this ladder.
        self.category = 3 if self.is_complex else 2 if self.is_floating else int(ir_name != "Bool")

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self._stored_as:
            return np.dtype(self._stored_as)
        import ml_dtypes  # It takes longer to import than numpy does, and few models need it.

        bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return bfloat16

    def __str__(self) -> str:
        return self.name.lower()

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return getattr, (DType, self.name)

    @staticmethod
    def from_code(code: int) -> DType:
        if code not in _BY_CODE:
            raise ValueError(f"dtype code {code} is not supported")
        return _BY_CODE[code]

    @staticmethod
    def from_numpy(dtype: np.dtype[Any]) -> DType:
        if dtype in _BY_NUMPY:
            return _BY_NUMPY[dtype]
        if dtype.name != "bfloat16":
            raise ValueError(f"dtype {dtype} is not supported")
        return DType.BFLOAT16

    @staticmethod
    def of_number(number: complex) -> DType:
        """The dtype that a Python number gets when nothing else decides."""
        if isinstance(number, int):
            return DType.BOOL if isinstance(number, bool) else DType.INT64
        return DType.FLOAT32 if isinstance(number, float) else DType.COMPLEX64


_BY_CODE = {dtype.code: dtype for dtype in DType}
_BY_NUMPY = {dtype.numpy: dtype for dtype in DType if not dtype.is_quantized and dtype is not DType.BFLOAT16}


def promote(a: DType, b: DType) -> DType:
    """`torch.promote_types`."""
    if a is b:
        return a
    if a.is_quantized or b.is_quantized:
        raise ValueError(f"{a} and {b} have no common type")
    low, high = sorted((a, b), key=lambda dtype: (dtype.category, dtype.itemsize))
    if low is DType.FLOAT64 and high.is_complex:
        return DType.COMPLEX128
    if low.category == high.category and low.itemsize == high.itemsize:
        # Neither of int8 and uint8, or of half and bfloat16, holds the other.
        return DType.FLOAT32 if low.is_floating else DType.INT16
    return high


def can_cast(source: DType, target: DType) -> bool:
    """Whether an in-place or `out=` result may be stored in `target`."""
    return source.category <= target.category
