"""A slice of an array of any rank, read as a matrix without copying it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inspector.ir.tensor import Array

Index = tuple[int, ...]

_TOO_FEW = 64
"""A plane of fewer elements, such as a 3x3 filter, says little alone."""


@dataclass(frozen=True)
class Slice:
    """The first free axis that is longer than 1 gives the rows, and the others, flattened, the columns."""

    sizes: tuple[int, ...]
    fixed: tuple[int | None, ...]
    """For each axis an index, or None for all of it."""

    @staticmethod
    def usual(sizes: Sequence[int]) -> "Slice":
        """The first plane of the last two long axes, or everything if that is tiny."""
        plane = [axis for axis, size in enumerate(sizes) if size != 1][-2:]
        whole = math.prod(sizes[axis] for axis in plane) < _TOO_FEW
        return Slice(tuple(sizes), tuple(None if whole or axis in plane else 0 for axis in range(len(sizes))))

    def _axes(self) -> tuple[list[int], list[int]]:
        free = [axis for axis, size in enumerate(self.sizes) if self.fixed[axis] is None and size != 1]
        return (free[:1], free[1:]) if len(free) > 1 else ([], free)

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = (math.prod(self.sizes[axis] for axis in axes) for axes in self._axes())
        return (0, 0) if 0 in self.sizes else (rows, columns)

    def _indices(self, rows: Array, columns: Array) -> tuple[Array, ...]:
        indices = [np.asarray(place or 0) for place in self.fixed]
        for axes, places in zip(self._axes(), (rows, columns), strict=True):
            for axis in reversed(axes):
                places, indices[axis] = np.divmod(places, self.sizes[axis])
        return tuple(indices)

    def take(self, values: Array, rows: Array, columns: Array) -> Array:
        return np.broadcast_to(values[self._indices(rows[:, None], columns[None, :])], (len(rows), len(columns)))

    def index_at(self, row: int, column: int) -> Index:
        return tuple(map(int, self._indices(np.asarray(row), np.asarray(column))))

    def cell_of(self, index: Index) -> tuple[int, int]:
        row, column = (
            sum(index[axis] * math.prod(self.sizes[later] for later in axes if later > axis) for axis in axes)
            for axes in self._axes()
        )
        return row, column

    def through(self, index: Index) -> "Slice":
        """The parallel slice that holds an element."""
        places = zip(self.fixed, index, strict=True)
        return Slice(self.sizes, tuple(None if old is None else new for old, new in places))


def pooled(grid: Array, rows: int, columns: int) -> Array:
    """At most so many cells, each the element of its patch that is furthest from zero, so that no outlier is lost."""
    low = high = grid
    for axis, most in enumerate((rows, columns)):
        if grid.shape[axis] > most:
            starts = np.arange(most) * grid.shape[axis] // most
            low, high = np.minimum.reduceat(low, starts, axis), np.maximum.reduceat(high, starts, axis)
    return np.where(np.abs(low) > np.abs(high), low, high)
