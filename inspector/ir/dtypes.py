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
    # These two are unpacked on reading, so that each element has a byte of its own.
    QUINT4X2 = 16, "QUInt4x2", np.uint8
    QUINT2X4 = 17, "QUInt2x4", np.uint8
    FLOAT8_E5M2 = 23, "Float8_e5m2", None
    FLOAT8_E4M3FN = 24, "Float8_e4m3fn", None
    FLOAT8_E5M2FNUZ = 25, "Float8_e5m2fnuz", None
    FLOAT8_E4M3FNUZ = 26, "Float8_e4m3fnuz", None
    UINT16 = 27, "UInt16", np.uint16
    UINT32 = 28, "UInt32", np.uint32
    UINT64 = 29, "UInt64", np.uint64
    FLOAT8_E8M0FNU = 44, "Float8_e8m0fnu", None
    # As in PyTorch, an element is a byte that holds two numbers, and can only be moved or viewed.
    FLOAT4_E2M1FN_X2 = 45, "Float4_e2m1fn_x2", np.uint8

    def __init__(self, code: int, ir_name: str, stored_as: type | None) -> None:
        self.code, self.ir_name, self._stored_as = code, ir_name, stored_as
        like = np.dtype(stored_as or np.float16)
        self.itemsize = 1 if ir_name.startswith("Float8") else like.itemsize
        self.is_quantized = ir_name.startswith("Q")
        self.is_complex = like.kind == "c"
        self.is_floating = like.kind == "f"
        self.is_extension = stored_as is None
        """Whether plain numpy lacks it, as it lacks bfloat16 and the 8-bit floats."""
        self.promotes = code <= 15 and not self.is_quantized
        """Whether it has a common type with each other one that does."""
        # Bool, integer, floating, complex: promotion never moves down this ladder.
        self.category = 3 if self.is_complex else 2 if self.is_floating else int(ir_name != "Bool")

    __hash__ = object.__hash__  # An enum's own is written in Python, and kernels look dtypes up all the time.

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self._stored_as:
            return np.dtype(self._stored_as)
        import ml_dtypes  # It takes longer to import than numpy does, and few models need it.

        extension: np.dtype[Any] = np.dtype(getattr(ml_dtypes, str(self)))
        return extension

    @property
    def bits(self) -> int:
        """The width of an element in PyTorch's storage."""
        return {DType.QUINT4X2: 4, DType.QUINT2X4: 2}.get(self, 8 * self.itemsize)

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
        if plain := _BY_NUMPY.get(dtype):
            return plain
        if dtype.name not in _EXTENSIONS:
            raise ValueError(f"dtype {dtype} is not supported")
        return _EXTENSIONS[dtype.name]

    @staticmethod
    def of_number(number: complex) -> DType:
        """The dtype that a Python number gets when nothing else decides."""
        if isinstance(number, int):
            return DType.BOOL if isinstance(number, bool) else DType.INT64
        return DType.FLOAT32 if isinstance(number, float) else DType.COMPLEX64


_BY_CODE = {dtype.code: dtype for dtype in DType}
# Of those that are stored alike, the first in the table is the plain one.
_BY_NUMPY = {dtype.numpy: dtype for dtype in reversed(DType) if not dtype.is_extension}
_EXTENSIONS = {str(dtype): dtype for dtype in DType if dtype.is_extension}


def promote(a: DType, b: DType) -> DType:
    """`torch.promote_types`."""
    if a is b:
        return a
    low, high = sorted((a, b), key=lambda dtype: (dtype.category, dtype.itemsize))
    is_unsigned_with_float = low in (DType.UINT16, DType.UINT32, DType.UINT64) and high.is_floating
    if not (high.promotes and (low.promotes or is_unsigned_with_float)):
        raise ValueError(f"{a} and {b} have no common type")
    if low is DType.FLOAT64 and high.is_complex:
        return DType.COMPLEX128
    if low.category == high.category and low.itemsize == high.itemsize:
        # Neither of int8 and uint8, or of half and bfloat16, holds the other.
        return DType.FLOAT32 if low.is_floating else DType.INT16
    return high


def can_cast(source: DType, target: DType) -> bool:
    """Whether an in-place or `out=` result may be stored in `target`."""
    return source.category <= target.category
