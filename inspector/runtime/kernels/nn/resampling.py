"""Which input elements make each output element when one axis is resized, and with what weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from inspector.ir.tensor import Array

Taps = list[tuple[Array, Array]]
"""Pairs of indices and weights, with one of each for every output element."""


@dataclass(frozen=True, slots=True)
class Resize:
    """Positions are worked out in `real`, the input's precision, since rounding decides which element is nearest."""

    length: int
    target: int
    factor: float | None
    align_corners: bool
    real: type[np.floating]

    @property
    def step(self) -> np.floating:
        """The distance in the input between neighbours of the output."""
        if self.align_corners:
            return self.real(self.length - 1) / self.real(self.target - 1) if self.target > 1 else self.real(0)
        if self.factor and self.factor > 0:  # TorchScript's `interpolate` passes -1 for none.
            return self.real(1 / self.factor)
        return self.real(self.length) / self.real(self.target)

    def positions(self, offset: float) -> Array:
        return np.asarray((np.arange(self.target, dtype=self.real) + offset) * self.step)

    def sources(self) -> Array:
        return self.positions(0) if self.align_corners else self.positions(0.5) - 0.5

    def inside(self, indices: Array) -> Array:
        return indices.astype(np.intp).clip(0, self.length - 1)


def linear_taps(position: Array) -> Taps:
    below = np.floor(position)
    return [(below, 1 - (position - below)), (below + 1, position - below)]


def cubic_taps(position: Array) -> Taps:
    below = np.floor(position)
    return [(below + tap, _cubic(position - below - tap, -0.75)) for tap in range(-1, 3)]


def _cubic(distance: Array, a: float) -> Array:
    """Keys' cubic convolution kernel."""
    d = np.abs(distance)
    return np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, np.where(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0))


def linear(resize: Resize) -> Taps | None:
    if resize.target == resize.length:
        return None
    return linear_taps(resize.sources().clip(0, resize.length - 1))


def cubic(resize: Resize) -> Taps:
    return cubic_taps(resize.sources())


def _antialiased(radius: int, weigh: Callable[[Array], Array]) -> Callable[[Resize], Taps | None]:
    """When shrinking, the filter widens to cover all the elements that an output element replaces."""

    def taps(resize: Resize) -> Taps | None:
        if resize.target == resize.length:
            return None
        width, centres = max(resize.step, resize.real(1)), resize.positions(0.5)
        reach = radius * width
        start = np.maximum(np.trunc(centres - reach + 0.5), 0)
        stop = np.minimum(np.trunc(centres + reach + 0.5), resize.length)
        indices = start + np.arange(min(2 * math.ceil(reach) + 1, resize.length), dtype=resize.real)[:, None]
        weights = np.where(indices < stop, weigh((indices - centres + 0.5) / width), 0)
        total = weights.sum(0)
        return list(zip(indices, weights / np.where(total, total, 1), strict=True))

    return taps


smooth_linear = _antialiased(1, lambda distance: np.maximum(1 - np.abs(distance), 0))
smooth_cubic = _antialiased(2, lambda distance: _cubic(distance, -0.5))
smooth_lanczos = _antialiased(3, lambda d: np.where(np.abs(d) < 3, np.sinc(d) * np.sinc(d / 3), 0))
