"""Tensors boiled down to what fits in a panel."""

from typing import NamedTuple

import numpy as np

from inspector.ir.tensor import Array, Tensor


class Statistics(NamedTuple):
    """Of the finite elements; all 0 if there are none."""

    low: float
    high: float
    mean: float
    deviation: float
    not_finite: int

    @property
    def magnitude(self) -> float:
        return max(abs(self.low), abs(self.high))


def real_values(tensor: Tensor) -> Array:
    """The elements as floats; for complex ones, their magnitudes."""
    values = tensor.to_numpy()
    values = np.abs(values) if tensor.dtype.is_complex else values
    return values if values.dtype == np.float32 else values.astype(np.float64)


def statistics(values: Array) -> Statistics:
    is_finite = np.isfinite(values)
    finite = values if is_finite.all() else values[is_finite]
    if not finite.size:
        return Statistics(0, 0, 0, 0, values.size)
    with np.errstate(over="ignore", invalid="ignore"):
        spread = float(finite.mean(dtype=np.float64)), float(finite.std(dtype=np.float64))
    return Statistics(float(finite.min()), float(finite.max()), *spread, values.size - finite.size)


def as_grid(values: Array, rows: int, columns: int) -> Array:
    """A matrix with a row for each index of the first axis that is longer than 1, thinned evenly to fit."""
    values = np.squeeze(values)
    grid = values.reshape(len(values), -1) if values.ndim > 1 and values.size else values.reshape(1, -1)
    return grid[:: -(-grid.shape[0] // rows) or 1, :: -(-grid.shape[1] // columns) or 1]
