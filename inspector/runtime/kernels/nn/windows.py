"""Sliding windows, which convolution, pooling and im2col share. They run over the last axes of an array."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product, starmap
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from inspector.ir.tensor import Array
from inspector.runtime.kernels.nn.operands import check_size, zeros

Ints = int | Sequence[int]
"""One number for each spatial axis, or a single one for them all."""


@dataclass(frozen=True, slots=True)
class Window:
    """How a window moves along one axis, which is padded `before` and `after`."""

    size: int
    stride: int = 1
    before: int = 0
    after: int = 0
    dilation: int = 1

    @property
    def span(self) -> int:
        return self.dilation * (self.size - 1) + 1

    def count(self, length: int) -> int:
        """How many places the window takes along an axis of this length."""
        return (length + self.before + self.after - self.span) // self.stride + 1

    def reach(self, count: int) -> int:
        """The padded length that `count` places cover."""
        return (count - 1) * self.stride + self.span

    def taps(self, count: int) -> list[slice]:
        """For each element of the window, where it falls in the padded axis at each of `count` places."""
        return [slice(tap, tap + count * self.stride, self.stride) for tap in range(0, self.span, self.dilation)]


def last_axes(*parts: slice) -> tuple[Any, ...]:
    """An index that slices the last axes."""
    return ..., *parts


def per_axis(name: str, numbers: Ints, dims: int) -> Sequence[int]:
    if isinstance(numbers, int):
        return [numbers] * dims
    if len(numbers) not in (1, dims):
        raise ValueError(f"{name} must be one number or {dims}, but is {list(numbers)}")
    return list(numbers) * (dims // len(numbers))


def frozen(numbers: Ints) -> Ints:
    """As the key of a cache."""
    return numbers if isinstance(numbers, int) else tuple(numbers)


def make_windows(dims: int, kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints) -> list[Window]:
    return list(_checked_windows(dims, *map(frozen, (kernel_size, stride, padding, dilation))))


@lru_cache(maxsize=1024)
def _checked_windows(dims: int, kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints) -> list[Window]:
    settings = {"kernel size": kernel_size, "stride": stride, "padding": padding, "dilation": dilation}
    columns = [per_axis(name, numbers, dims) for name, numbers in settings.items()]
    for name, column in zip(settings, columns, strict=True):
        least = int(name != "padding")
        if min(column) < least:
            raise ValueError(f"{name} must be at least {least}, but is {list(column)}")
    return [Window(size, step, pad, pad, gap) for size, step, pad, gap in zip(*columns, strict=True)]


def output_sizes(shape: Sequence[int], windows: Sequence[Window]) -> tuple[int, ...]:
    lengths = shape[-len(windows) :]
    counts = tuple(window.count(length) for window, length in zip(windows, lengths, strict=True))
    if min(counts) < 1:
        spans = [window.span for window in windows]
        raise ValueError(f"a window that spans {spans} does not fit an input of {list(lengths)} with its padding")
    return counts


def padded(x: Array, windows: Sequence[Window], fill: float = 0) -> Array:
    """`x` with the windows' padding, in the same layout."""
    shape, inside = _padding(x.shape, tuple(windows))
    if shape == x.shape:
        return x
    check_size(shape, x)
    result = np.empty_like(x, shape=shape)
    result.fill(fill)
    result[inside] = x
    return result


@lru_cache(maxsize=1024)
def _padding(shape: tuple[int, ...], windows: tuple[Window, ...]) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    lengths = shape[-len(windows) :]
    longer = (w.before + n + w.after for w, n in zip(windows, lengths, strict=True))
    return (*shape[: -len(windows)], *longer), _inside(windows, lengths)


def _inside(windows: Sequence[Window], lengths: Sequence[int]) -> tuple[Any, ...]:
    """The index of what is not padding."""
    return last_axes(*(slice(w.before, w.before + n) for w, n in zip(windows, lengths, strict=True)))


def patches(x: Array, windows: Sequence[Window]) -> Array:
    """What the windows see of `x`, as a view with the axes (..., *window, *place)."""
    whole = padded(x, windows)
    shape, strides = _patch_layout(x.shape, whole.strides, tuple(windows))
    if whole.flags.c_contiguous and whole.size:
        return np.ndarray(shape, x.dtype, whole, 0, strides)  # It is ten times as quick.
    return as_strided(whole, shape, strides, writeable=False)


@lru_cache(maxsize=1024)
def _patch_layout(
    shape: tuple[int, ...], strides: tuple[int, ...], windows: tuple[Window, ...]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    dims = len(windows)
    axes = list(zip(windows, strides[-dims:], strict=True))
    return (
        (*shape[:-dims], *(window.size for window in windows), *output_sizes(shape, windows)),
        (*strides[:-dims], *(w.dilation * step for w, step in axes), *(w.stride * step for w, step in axes)),
    )


def taps(windows: Sequence[Window], counts: Sequence[int]) -> Iterator[tuple[Any, ...]]:
    """For each element of the window in row-major order, the index of what it reads in the padded input."""
    return starmap(last_axes, product(*map(Window.taps, windows, counts)))


def overlap_add(columns: Array, windows: Sequence[Window], sizes: Sequence[int]) -> Array:
    """The reverse of `patches`: sum `columns` of (N, C, window element, *place) into (N, C, *sizes)."""
    counts = columns.shape[3:]
    room = [max(w.reach(count), w.before + n) for w, count, n in zip(windows, counts, sizes, strict=True)]
    total = zeros((*columns.shape[:2], *room), columns)
    for index, tap in enumerate(taps(windows, counts)):
        total[tap] += columns[:, :, index]
    return np.asarray(total[_inside(windows, sizes)])
