"""All that the Tensor panel shows of one tensor. The counting is done here, in the worker."""

from typing import NamedTuple

import numpy as np

from inspector.ir.tensor import Array, Tensor, format_sizes
from inspector.workspace.tensors.grids import FLOAT16, Grid, grid_of
from inspector.workspace.tensors.slicing import Index
from inspector.workspace.tensors.statistics import Statistics, real_values, statistics

_BINS, _FEWEST_BINS, _MOST_BINS, _CHUNK = 96, 6, 256, 1 << 22
_LARGEST_IN_PIPE = 4 << 20
_FAR = 8
"""A limit that is this many times further out than the values is left off the histogram."""


class Histogram(NamedTuple):
    """Even bins from `low` to `high`. `clipped` is the part of each count that lies beyond `limits`, or on them."""

    counts: Array
    clipped: Array
    low: float
    high: float
    limits: tuple[float, float] | None
    of_integers: bool
    is_whole: bool
    """Whether each bin is one whole number."""


class Tally(NamedTuple):
    name: str
    number: int
    first: Index


class Portrait(NamedTuple):
    sizes: tuple[int, ...]
    layout: str
    statistics: Statistics
    magnitude: float
    """The greatest, now or before."""
    extremes: tuple[Index, Index] | None
    tallies: list[Tally]
    """The elements that deserve a look: NaN, infinite, clipped, changed."""
    histogram: Histogram | None
    grid: Grid | None
    arrays: dict[str, Array | Tensor]
    """A big array is a tensor, which reaches the window as a mapped file."""

    def array(self, name: str) -> Array | None:
        """`values`, and if they apply `integers`, `before` and `marked`."""
        held = self.arrays.get(name)
        return None if held is None else np.broadcast_to(held.array if isinstance(held, Tensor) else held, self.sizes)


def describe(tensor: Tensor) -> str:
    return f"{tensor.dtype} {format_sizes(tensor.sizes)}"


def portray(tensor: Tensor, grid: Grid | None = None, before: Tensor | None = None) -> Portrait:
    """`grid` is the one that it is about to be put in, and `before` is the tensor as it was before a change."""
    with np.errstate(all="ignore"):
        return _portray(tensor, grid, before if before and before.sizes == tensor.sizes else None)


def _portray(whole: Tensor, grid: Grid | None, before: Tensor | None) -> Portrait:
    tensor = whole if grid or before or whole.quantizer else _without_repeats(whole)
    repeats = whole.numel // max(tensor.numel, 1)
    elements = np.asarray(tensor.to_numpy())
    values = np.asarray(real_values(tensor))
    facts, finite = statistics(values), np.isfinite(values)
    # Saturated weights are float32 again, and only their extreme tells what they have been through.
    grid = (
        grid_of(tensor) or grid or (FLOAT16 if tensor.dtype.is_floating and facts.magnitude == FLOAT16.most else None)
    )
    arrays = {"values": elements}
    masks = {"NaN": np.isnan(values), "infinite": np.isinf(values)} if facts.not_finite else {}
    steps, clipped = values, np.zeros((), bool)
    if grid and tensor.quantizer:
        steps = arrays["integers"] = tensor.array
        # Under a zero point at the very end lie the zeros, as after a relu, and they have lost nothing.
        clipped = masks["saturated"] = ((steps == grid.least) | (steps == grid.most)) & (steps != grid.zero_point)
    elif grid:
        landed = grid.steps(values)
        beyond = ((landed < grid.least) | (landed > grid.most)) & finite
        if grid.is_integer or beyond.any():
            clipped = masks["clipped"] = beyond
        else:
            clipped = masks["saturated"] = np.abs(values) == grid.most
        steps = landed if grid.scale.size > 1 else values
    arrays["marked"] = clipped
    magnitude = facts.magnitude
    if before:
        magnitude = max(magnitude, statistics(real_values(before)).magnitude)
        old = arrays["before"] = before.to_numpy()
        masks["changed"] = (old != elements) & ((old == old) | (elements == elements))
    tallies = [
        Tally(name, count * repeats, _index(mask.argmax(), mask))
        for name, mask in masks.items()
        if (count := int(np.count_nonzero(mask)))
    ]
    extremes = histogram = None
    if finite.any():
        extremes = _index((values == facts.low).argmax(), values), _index((values == facts.high).argmax(), values)
        histogram = _histogram(steps, np.broadcast_to(clipped, steps.shape), grid, steps is not values, repeats)
    layout = f"{whole.device}, strides {list(whole.strides)}, offset {whole.offset:,}"
    sent = {name: _portable(array) for name, array in arrays.items()}
    return Portrait(whole.sizes, layout, facts, magnitude, extremes, tallies, histogram, grid, sent)


def _without_repeats(tensor: Tensor) -> Tensor:
    """An expanded tensor may have far more elements than memory could hold."""
    sizes = [size if stride else min(size, 1) for size, stride in zip(tensor.sizes, tensor.strides, strict=True)]
    return tensor.strided(sizes, tensor.strides)


def _index(flat: np.intp, array: Array) -> Index:
    return tuple(map(int, np.unravel_index(flat, array.shape)))


def _portable(array: Array) -> Array | Tensor:
    return Tensor.of(array) if array.nbytes > _LARGEST_IN_PIPE else np.array(array)


def _histogram(values: Array, clipped: Array, grid: Grid | None, of_integers: bool, repeats: int) -> Histogram | None:
    finite = np.isfinite(values)
    values, clipped = values[finite], clipped[finite]
    if not values.size:
        return None
    low, high = float(values.min()), float(values.max())
    limits = grid and ((grid.least, grid.most) if of_integers else grid.reach)
    if limits:
        farthest = max(abs(low), abs(high)) * _FAR
        ends = [end for end in limits if abs(end) <= max(farthest, _MOST_BINS * of_integers)]
        low, high = min([low, *ends]), max([high, *ends])
    bins = _BINS
    is_whole = bool(
        high - low < _MOST_BINS and abs(low) < 2**31 and low % 1 == high % 1 == 0 and not (values % 1).any()
    )
    if is_whole:
        margin = max(_FEWEST_BINS - (high - low), 0) // 2
        low, high = low - margin, high + margin
        low, high, bins = low - 0.5, high + 0.5, int(high - low) + 1
    counts, marked = np.zeros((2, bins), np.int64)
    # Halves, because the whole span may be beyond float64.
    span = (high / 2 - low / 2) or 1.0
    for start in range(0, values.size, _CHUNK):
        shares = (values[start : start + _CHUNK].astype(np.float64) / 2 - low / 2) / span
        places = (
            np.clip((shares * bins).astype(np.intp), 0, bins - 1) if high > low else np.full(len(shares), bins // 2)
        )
        counts += np.bincount(places, minlength=bins)
        marked += np.bincount(places[clipped[start : start + _CHUNK]], minlength=bins)
    return Histogram(counts * float(repeats), marked * float(repeats), low, high, limits, of_integers, is_whole)
