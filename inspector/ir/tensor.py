"""Strided tensors over shared storage. Views really share memory, as aliasing and overlap depend on it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector import limits
from inspector.errors import CannotRunError
from inspector.ir.device import CPU, Device
from inspector.ir.dtypes import DType
from inspector.ir.sizes import Size, bracketed, symbols_of

Array = NDArray[Any]


class Storage:
    """A flat run of bytes. Read-only bytes, such as weights mapped from a file, are copied on the first write."""

    __slots__ = ("__weakref__", "data")

    def __init__(self, data: NDArray[np.uint8]) -> None:
        self.data = data

    @property
    def size(self) -> int:
        return self.data.size

    def fork(self) -> Storage:
        """A storage with the same bytes whose writes never reach this one."""
        borrowed = self.data.view()
        borrowed.flags.writeable = False
        return Storage(borrowed)

    def writable(self) -> NDArray[np.uint8]:
        if not self.data.flags.writeable:
            self.data = np.array(self.data)
        return self.data


@dataclass(frozen=True, slots=True)
class PerTensor:
    """A quantized element `q` stands for `(q - zero_point) * scale`."""

    scale: float
    zero_point: int


@dataclass(frozen=True, slots=True, eq=False)
class PerChannel:
    """One float64 scale and one int64 zero point for each index along `axis`."""

    scales: Array
    zero_points: Array
    axis: int


Quantizer = PerTensor | PerChannel


@dataclass(slots=True, eq=False, repr=False, weakref_slot=True)
class Tensor:
    """Offset and strides count elements. Operators such as `unsqueeze_` change the fields in place."""

    storage: Storage
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: DType
    device: Device = CPU
    quantizer: Quantizer | None = None

    @staticmethod
    def of(array: Array | np.generic, device: Device = CPU) -> Tensor:
        """Take over a fresh array, keeping its layout. A read-only or gapped array is someone's view, and is copied."""
        array = np.asarray(array)
        dtype = DType.from_numpy(array.dtype)
        if not array.flags.writeable:
            array = array.copy(order="K")
        if array.flags.c_contiguous and 1 not in array.shape and array.size:
            strides = contiguous_strides(array.shape)
        else:
            if not is_dense(array.shape, _element_strides(array)):
                array = array.copy(order="K")
            strides = _element_strides(array)
            if not array.size or min(strides) <= 0:
                strides = _with_positive_strides(array.shape, strides)
        return Tensor(Storage(array.ravel(order="K").view(np.uint8)), 0, array.shape, strides, dtype, device)

    @staticmethod
    def empty(sizes: Sequence[int], dtype: DType, strides: Sequence[int] | None = None, device: Device = CPU) -> Tensor:
        """A new tensor, contiguous by default. It holds zeros, so that runs can be compared."""
        if any(size < 0 for size in sizes):
            raise ValueError(f"a tensor cannot have the negative sizes {list(sizes)}")
        strides = contiguous_strides(sizes) if strides is None else tuple(strides)
        size = extent(sizes, strides) * dtype.itemsize
        if size > limits.ALLOCATION_BYTES:
            raise CannotRunError(
                f"a tensor of sizes {list(sizes)} is over the limit of {limits.ALLOCATION_BYTES >> 30} GiB"
            )
        return Tensor(Storage(np.zeros(size, np.uint8)), 0, tuple(sizes), strides, dtype, device)

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def numel(self) -> int:
        return math.prod(self.sizes)

    @property
    def array(self) -> Array:
        """The elements, without a copy and read-only. For a quantized tensor, the raw integers."""
        array = self._over(self.storage.data)
        array.setflags(write=False)
        return array

    def writable(self) -> Array:
        """The elements, to write to. Every view of the storage sees the write."""
        return self._over(self.storage.writable())

    def _over(self, data: Array) -> Array:
        sizes, dtype = self.sizes, self.dtype
        strides = _byte_strides(self.strides, dtype.itemsize)
        if 0 in sizes:
            return np.empty(sizes, dtype.numpy)
        return np.ndarray(sizes, dtype.numpy, data, self.offset * dtype.itemsize, strides)

    def strided(self, sizes: Sequence[int], strides: Sequence[int], offset: int | None = None) -> Tensor:
        """Another view of the same storage."""
        offset = self.offset if offset is None else offset
        return Tensor(self.storage, offset, tuple(sizes), tuple(strides), self.dtype, self.device, self.quantizer)

    def fits_storage(self) -> bool:
        if len(self.sizes) != len(self.strides) or min((self.offset, *self.sizes, *self.strides)) < 0:
            return False
        end = (self.offset + extent(self.sizes, self.strides)) * self.dtype.itemsize
        return 0 in self.sizes or end <= self.storage.size

    def is_contiguous(self) -> bool:
        return _is_contiguous(self.sizes, self.strides)

    def is_dense(self) -> bool:
        return self.is_contiguous() or is_dense(self.sizes, self.strides)

    def to_numpy(self) -> Array:
        """The values in a dtype that plain numpy has: dequantized, and with bfloat16 and float8 widened."""
        if self.quantizer is None:
            return self.array.astype(np.float32) if self.dtype.is_extension else self.array
        # A weight may be large, so there is no array but the result.
        array = self.array
        result = np.empty_like(array, np.float32)
        if isinstance(self.quantizer, PerTensor):
            np.subtract(array, self.quantizer.zero_point, out=result, dtype=f"f{4 if array.itemsize == 1 else 8}")
            return np.multiply(result, np.float32(self.quantizer.scale), out=result)
        along = [-1 if dim == self.quantizer.axis else 1 for dim in range(self.rank)]
        steps = np.subtract(
            array, self.quantizer.zero_points.reshape(along), out=result if array.itemsize == 1 else None
        )
        return np.multiply(steps, self.quantizer.scales.reshape(along), out=result)

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}, {format_sizes(self.sizes)}, {self.device})"


def unpacked(storage: Storage, dtype: DType) -> Storage:
    """PyTorch's storage of elements that are narrower than a byte, with a byte for each. The lowest bits come first."""
    if dtype.bits >= 8:
        return storage
    shifts = np.arange(0, 8, dtype.bits, dtype=np.uint8)
    return Storage(((storage.data[:, None] >> shifts) & (2**dtype.bits - 1)).astype(np.uint8).ravel())


def format_sizes(sizes: Sequence[Size | None]) -> str:
    """`1x3x8x8`, as `--shapes` takes it. A name would run into an `x`, so with symbols it is `s77×(s0 + 1)×24`."""
    sign = "×" if symbols_of(sizes) else "x"
    return sign.join("?" if size is None else bracketed(size) for size in sizes) or "scalar"


def contiguous_strides(sizes: Sequence[int]) -> tuple[int, ...]:
    strides, step = [], 1
    for size in reversed(sizes):
        strides.append(step)
        step *= size or 1
    return tuple(reversed(strides))


def extent(sizes: Sequence[int], strides: Sequence[int]) -> int:
    """The number of storage elements from a view's first element to its last."""
    return 0 if 0 in sizes else 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))


def is_dense(sizes: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether the elements fill one run of storage, in any order, with no gap and no repeat."""
    if 0 in sizes:
        return True
    step = 1
    for stride, size in sorted(zip(strides, sizes, strict=True)):
        if size != 1:
            if stride != step:
                return False
            step *= size
    return True


@lru_cache(maxsize=4096)
def _is_contiguous(sizes: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    return 0 in sizes or all(
        n == 1 or s == w for n, s, w in zip(sizes, strides, contiguous_strides(sizes), strict=True)
    )


@lru_cache(maxsize=4096)
def _byte_strides(strides: tuple[int, ...], width: int) -> tuple[int, ...]:
    if len(strides) > limits.RANK:
        raise CannotRunError(f"a tensor of rank {len(strides)} is over the limit of {limits.RANK} dimensions")
    return tuple([stride * width for stride in strides])


def _element_strides(array: Array) -> tuple[int, ...]:
    return tuple(stride // array.itemsize for stride in array.strides)


def _with_positive_strides(sizes: Sequence[int], strides: Sequence[int]) -> tuple[int, ...]:
    """Numpy leaves any stride on an axis that is never stepped along; PyTorch gives it the contiguous one."""
    usual = contiguous_strides(sizes)
    return usual if 0 in sizes else tuple(s if s > 0 else u for s, u in zip(strides, usual, strict=True))
