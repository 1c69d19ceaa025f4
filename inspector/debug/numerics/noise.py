"""Whether an error is more than noise, given an estimate of the noise at each element.

Every element counts on its own scale, so large ones hide nothing. The estimate comes from a few runs and is rough, so
the fewer elements a test rests on, the wider its margin is.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inspector.ir.tensor import Array

UNIT = 0.21
"""The root mean square of a rounding's relative error, as a share of the type's epsilon."""

_GROUP_MARGIN, _ELEMENT_MARGIN = 3.0, 6.0
"""On top of the margin for the whole tensor: for a row, a channel or a band of magnitudes, and for one element."""

_SAMPLE = 2048
FEWEST = 4
"""So many elements give a row or a channel a scale of its own. With fewer, its noise is known only roughly."""
_LEAST_MASK = 64.0
"""Attention masks add -100 or less to scores of about 1."""


class Excess(NamedTuple):
    ratio: float
    """The error as a multiple of what is allowed."""
    noise: float
    """The noise's root mean square, as a share of each element's scale."""
    part: str = ""
    """Where the error is, unless it is spread over the tensor."""


def scales_of(size: Array, gap: Array, is_coarse: bool = False) -> Array:
    """Each element's magnitude, or that of a typical element that differs, if that is more."""
    return np.asarray(np.maximum(size, least_scales(size, gap, is_coarse)))


def least_scales(size: Array, gap: Array, is_coarse: bool) -> Array | float:
    """In a type that `is_coarse`, a faint row or channel is smaller than the others' rounding, so it has its own."""
    typical = _typical(size, gap)
    floor: Array | float = typical
    for _, peaks in _peaks_of_slices(size) if is_coarse else ():
        if size.size >= FEWEST * peaks.size:
            floor = np.minimum(floor, np.where(peaks > 0, peaks, typical))
    return floor


def _peaks_of_slices(size: Array) -> Iterator[tuple[int, Array]]:
    """For each axis, the largest magnitude at each index along it."""
    for axis, length in enumerate(size.shape):
        if length > 1:
            yield axis, size.max(_other_axes(size, axis), keepdims=True)


def _other_axes(array: Array, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(array.ndim) if other != axis)


def _typical(size: Array, gap: Array) -> float:
    """The median magnitude of the elements that differ, leaving out those under an added mask."""
    stride = max(1, size.size // _SAMPLE) | 1
    for step in (stride, 1):
        sizes, gaps = size.flat[::step], gap.flat[::step]
        if (differing := np.sort(sizes[(gaps > 0) & (sizes > 0)])).size:
            median = float(differing[differing.size // 2])
            is_mask = median > max(_LEAST_MASK, 0.75 * float(differing[-1]))
            beside = int(np.searchsorted(differing, median / 8)) if is_mask else 0
            return max(float(differing[beside // 2]), 1.0) if beside else median
    nonzero = size[size > 0]
    return float(np.median(nonzero)) if nonzero.size else 1.0


def is_plainly_rounding(gap: Array, size: Array, typical: float, largest: float, is_coarse: bool = False) -> bool:
    """Whether the errors, each on its element's scale, have this root mean square and this maximum at most."""
    with np.errstate(all="ignore"):
        scale = scales_of(size, gap, is_coarse)
        relative = np.divide(gap, scale, out=scale if scale.dtype == gap.dtype else None).ravel("K")
        return bool(relative.max(initial=0) <= largest and relative @ relative <= typical**2 * relative.size)


def excess(
    gap: Array, size: Array, variance: Array, margin: float, is_even: bool = False, is_coarse: bool = False
) -> Excess:
    """`gap` is each element's error and `size` its magnitude. An infinite `variance` allows anything.

    Noise that `is_even`, as a grid's and a layer's are, does not grow with the elements, so their plain energy is
    tested too. Where it `is_coarse`, each faint row and channel is also held to its own noise.
    """
    gap, size, variance = np.atleast_1d(gap, size, variance)
    if (free := ~np.isfinite(variance)).any():
        gap, variance = np.where(free, 0.0, gap), np.where(free, 0.0, variance)
    if not gap.any():
        return Excess(0.0, 0.0)
    with np.errstate(all="ignore"):
        scale = scales_of(size, gap).astype(np.float64)
        errors, noises = np.square(gap / scale), variance / scale / scale
        whole = _ratio_of_whole(errors, noises, float(np.square(size / scale).sum()), margin)
        if is_even:
            # An element that is exact, such as a zero after a relu, has not been rounded.
            plain = np.square(gap, dtype=np.float64), np.where(gap > 0, variance, 0.0)
            whole = max(
                whole, _ratio_of_whole(*plain, math.inf, margin) if np.count_nonzero(gap) >= _SAMPLE // 8 else 0.0
            )
        groups = [
            *_ratios_of_groups(errors, noises, scale),
            *(_ratios_of_faint(gap, size, variance) if is_coarse else ()),
        ]
        tests = [
            ("", whole),
            *((part, ratio / (margin * _GROUP_MARGIN)) for part, ratio in groups),
            ("single elements", _ratio_of_elements(gap, variance, noises, scale) / (margin * _ELEMENT_MARGIN)),
        ]
    part, ratio = max(tests, key=lambda test: test[1])
    return Excess(ratio, math.sqrt(noises.mean()), part if tests[0][1] <= 1 else "")


def _ratio_of_whole(errors: Array, noises: Array, signal: float, margin: float) -> float:
    noise = float(noises.sum())
    if not noise:
        return math.inf
    # Where a few elements have most of the noise, only they count as evidence.
    widening = 1 + 2 * math.sqrt(float(np.square(noises / noise).sum()))
    allowed = (margin * widening) ** 2 * noise
    if noise < signal / 4:
        allowed = min(allowed, max(signal / 2, (1.5 * widening) ** 2 * noise))
    return math.sqrt(float(errors.sum()) / allowed)


def _ratios_of_groups(errors: Array, noises: Array, scale: Array) -> Iterator[tuple[str, float]]:
    for axis, length in enumerate(errors.shape):
        if 1 < length < errors.size:
            others = _other_axes(errors, axis)
            noise = noises.sum(others)
            ratios = _ratios(errors.sum(others), np.maximum(noise, noise.mean()), errors.size // length)
            yield f"index {ratios.argmax()} of axis {axis}", float(ratios.max())
    bands = np.frexp(scale)[1].ravel() // 4
    bands -= bands.min()
    counts, error, noise = (np.bincount(bands, weights) for weights in (None, errors.ravel(), noises.ravel()))
    yield "elements of one magnitude", float(_ratios(error, np.maximum(noise, counts * noises.mean()), counts).max())


def _ratios_of_faint(gap: Array, size: Array, variance: Array) -> Iterator[tuple[str, float]]:
    typical = _typical(size, gap)
    for axis, peaks in _peaks_of_slices(size):
        if (faint := np.flatnonzero(peaks < typical)).size:
            gaps, sizes, noises = (each.take(faint, axis) for each in (gap, size, variance))
            # A zero, as after a relu, may show no noise in a few runs.
            counted, others = (gaps > 0) & (sizes > 0), _other_axes(gap, axis)
            errors, counts = np.square(gaps, dtype=np.float64).sum(others, where=counted), counted.sum(others)
            ratios = _ratios(np.where(counts < FEWEST, errors / 16, errors), noises.sum(others), counts)
            yield f"index {faint[ratios.argmax()]} of axis {axis}", float(ratios.max())


def _ratios(errors: Array, noises: Array, counts: Array | int) -> Array:
    return np.asarray(np.where(errors > 0, np.sqrt(errors / noises) / (1 + 1 / np.sqrt(counts)), 0.0))


def _ratio_of_elements(gap: Array, variance: Array, noises: Array, scale: Array) -> float:
    """A zero, as after a relu, may show no noise in a few runs. Its rows and columns say how much it can have."""
    differs = gap > 0
    seen, around = np.where(differs, variance, 0.0), np.full(gap.shape, np.inf)
    for axis, length in enumerate(gap.shape):
        if length > 1 or gap.size == 1:
            others = _other_axes(gap, axis)
            mean = seen.sum(others, keepdims=True) / np.maximum(differs.sum(others, keepdims=True), 1)
            np.minimum(around, mean, out=around)
    limit = np.maximum(np.maximum(variance, around), noises.mean() * scale * scale)
    return float(np.sqrt(np.where(differs, np.square(gap, dtype=np.float64) / limit, 0.0).max()))
