"""Padding with a tensor's own elements: reflected, replicated or wrapped around."""

from collections.abc import Callable, Sequence

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import check_rank, rearranged
from inspector.runtime.kernels.nn.rules import respaced, size_at
from inspector.runtime.kernels.rearranging import constant_pad
from inspector.runtime.layouts import CONTIGUOUS, check_allocation, suggested_format
from inspector.runtime.shapes import replaced, same_rank
from inspector.runtime.unknown import UNKNOWN

Sources = Callable[[int, int, int], Array]
"""From an axis's length and its padding before and after, the index that each padded element comes from."""


def _reflected(length: int, before: int, after: int) -> Array:
    if max(before, after) >= length:
        raise ValueError(f"a padding of {before} and {after} is too much to reflect an axis of {length}")
    return np.asarray(length - 1 - np.abs(length - 1 - np.abs(np.arange(-before, length + after))))


def _replicated(length: int, before: int, after: int) -> Array:
    return np.arange(-before, length + after).clip(0, length - 1)


def _wrapped(length: int, before: int, after: int) -> Array:
    if max(before, after) > length:
        raise ValueError(f"a padding of {before} and {after} would wrap an axis of {length} more than once")
    kept = np.arange(max(-before, 0), length + min(after, 0))
    return kept.take(np.arange(-max(before, 0), len(kept) + max(after, 0)), mode="wrap")


_SOURCES: dict[str, Sources] = {"reflect": _reflected, "replicate": _replicated, "circular": _wrapped}


def _padded_shape(x: TensorType, pad: Sequence[int], /) -> TensorType:
    if pad is UNKNOWN:
        return same_rank(x)
    return respaced(x, len(pad) // 2, lambda axis: size_at(x, axis) + pad[-2 * axis - 2] + pad[-2 * axis - 1])


@kernel("aten::pad", shape=_padded_shape)
def pad(x: Tensor, amounts: Sequence[int], /, mode: str, value: float | None = None) -> Tensor:
    """The amounts come in pairs, the last axis first."""
    if mode == "constant":
        return constant_pad(x, amounts, value or 0)
    if mode not in _SOURCES or value:
        raise ValueError(f"the padding mode {mode!r} {'takes no value' if mode in _SOURCES else 'is not known'}")
    if len(amounts) not in (2, 4, 6):
        raise ValueError(f"the padding must be one, two or three pairs, but is {list(amounts)}")
    dims, values = len(amounts) // 2, x.array
    check_rank(x, dims + 1, dims + 2)
    for axis, before, after in zip(range(-1, -dims - 1, -1), amounts[::2], amounts[1::2], strict=True):
        length = x.sizes[axis] + before + after
        if length < (mode != "circular"):
            raise ValueError(f"the padding {list(amounts)} leaves nothing of sizes {list(x.sizes)}")
        check_allocation(replaced(values.shape, axis, length), x.dtype)
        values = values.take(_SOURCES[mode](x.sizes[axis], before, after), axis)
    return rearranged(values, x, CONTIGUOUS if mode == "circular" else suggested_format(x))


def _declare(mode: str, *names: str) -> None:
    kernel(*names, shape=_padded_shape)(lambda x, amounts, /: pad(x, amounts, mode))


_declare("reflect", *(f"aten::reflection_pad{dims}d" for dims in (1, 2, 3)))
_declare("replicate", *(f"aten::replication_pad{dims}d" for dims in (1, 2, 3)))
_declare("circular", "aten::_pad_circular")
