"""Sketches: a few elements of a tensor, by which its counterpart in another run is found."""

from functools import lru_cache

import numpy as np

from inspector.ir.tensor import Array, PerChannel, PerTensor, Tensor

_SIZE = 128
_HUGE = 1e38
"""Stands for an infinity, and half of it for a NaN."""

_MASKED = 6e4
"""That two values hold the same number this large says only that they have one mask."""


@lru_cache(maxsize=512)
def _positions(numel: int) -> Array:
    return np.arange(numel) if numel <= _SIZE else np.sort(np.random.default_rng(0).integers(numel, size=_SIZE))


def sketch_of(tensor: Tensor) -> Array:
    """The real numbers at places that depend only on how many elements there are, so a reshape keeps them."""
    positions = _positions(tensor.numel)
    numbers = tensor.array.flat[positions]
    match tensor.quantizer:
        case PerTensor(scale, zero_point):
            numbers = (numbers.astype(np.float64) - zero_point) * scale
        case PerChannel(scales, zero_points, axis):
            channels = np.unravel_index(positions, tensor.sizes)[axis]
            numbers = (numbers - zero_points[channels]) * scales[channels]
    numbers = (numbers.real + numbers.imag if tensor.dtype.is_complex else numbers).astype(np.float64)
    if not np.abs(numbers).max(initial=0) < _HUGE:
        numbers = np.nan_to_num(numbers, nan=_HUGE / 2).clip(-_HUGE, _HUGE)
    return numbers


def distances(sketch: Array, others: Array) -> Array:
    """From 0 for equal sketches to about 1 for unrelated ones. Each element counts on its own scale."""
    sizes = np.maximum(np.abs(sketch), np.abs(others))
    nonzero = np.sort(np.abs(sketch[(sketch != 0) & (np.abs(sketch) <= _MASKED)]))
    scales = np.maximum(sizes, nonzero[nonzero.size // 2] if nonzero.size else 1e-300)
    sizes = np.where((sizes > _MASKED) & (others == sketch), 0, sizes)
    apart, total = (np.square(part / scales).sum(-1) for part in (others - sketch, sizes))
    return np.asarray(np.sqrt(apart / np.maximum(total, 1e-300)))
