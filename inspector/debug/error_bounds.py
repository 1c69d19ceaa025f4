"""How far rounding may move each result of a whole program. It is measured on the reference, never guessed.

The reference runs again in float64, which shows the error that it has itself, and a few times with its last bits
disturbed, which shows how much its results depend on rounding.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inspector.debug.numerics.decisions import Decisions, may_decide
from inspector.debug.numerics.measures import (
    distance,
    epsilon,
    few_ulps,
    is_coarse,
    is_inexact,
    is_numeric,
    largest_finite,
    magnitudes,
    shape,
)
from inspector.debug.numerics.noise import excess, scales_of
from inspector.debug.numerics.perturbation import Disturbance, Jitter, ResultJitter, Widening
from inspector.debug.observing import Observation, Place, observe
from inspector.errors import RunError
from inspector.ir.program import Program
from inspector.ir.tensor import Array
from inspector.runtime.running import RunSettings

_MOST_UNSTABLE = 0.01
"""A share of a result's elements."""

_FLOAT64_REACH = 64.0
"""A float64 run that is this many times further off than the disturbed ones took another path, say by its dtypes."""


@dataclass
class Bound:
    """For one result."""

    squares: Array
    """For each element, the sum over the disturbed runs of the square of how far it moved."""
    jumps: Array
    """The most that each element moved in the runs whose ties were free to fall either way."""
    runs: int = 0
    unstable: Array | bool = False
    """The elements that have no reliable digit, as near a pole or an overflow."""
    own_error: Array | None = None
    """Against the float64 run."""

    @property
    def variance(self) -> Array:
        variance = self.squares / max(self.runs, 1)
        return variance if self.own_error is None else np.maximum(variance, np.square(self.own_error))

    def excess(self, expected: Any, gap: Array, margin: float) -> float:
        if not is_inexact(expected):
            return np.inf if gap[self.jumps == 0].any() else 0.0
        size, coarse = magnitudes(expected), is_coarse(expected)
        variance = np.maximum(self.variance, np.square(few_ulps(expected) / margin * scales_of(size, gap, coarse)))
        far = gap > margin * np.sqrt(variance)
        excused = far & (self.jumps > 24 * np.sqrt(variance)) & (2 * self.jumps >= gap)
        if np.mean(far & self.unstable) <= _MOST_UNSTABLE:
            excused |= far & self.unstable
        return excess(np.where(excused, 0.0, gap), size, variance, margin, is_coarse=coarse).ratio


class Allowance:
    """The bounds of a program's results. The program must be as it was whenever this runs it."""

    def __init__(
        self,
        program: Program,
        arguments: Sequence[Any],
        settings: RunSettings,
        plain: Observation,
        narrowing_decides: bool,
    ) -> None:
        self._program, self._arguments, self._settings, self._plain = program, arguments, settings, plain
        self.decisions = Decisions(narrowing_decides)
        if may_decide(program):
            observe(program, arguments, settings, [self.decisions.record])
        sizes = {place: shape(value) for place, value in plain.values.items() if is_numeric(value)}
        self.bounds = {place: Bound(np.zeros(size), np.zeros(size)) for place, size in sizes.items()}
        has_few = any(0 < bound.squares.size < 256 for place, bound in self.bounds.items() if place.kind == "output")
        self._pending: list[Disturbance] = [*map(Jitter, range(6 if has_few else 2)), Widening()]
        self.free_runs = 0

    @property
    def is_complete(self) -> bool:
        return not self._pending

    def refine(self) -> None:
        """Make one more run, with each tie falling as it did in the reference."""
        disturbance = self._pending.pop(0)
        for place, gap in self._gaps(disturbance, follows=True):
            bound, expected = self.bounds[place], self._plain.values[place]
            finite = np.nan_to_num(gap, posinf=0.0)
            if isinstance(disturbance, Jitter):
                bound.squares, bound.runs = bound.squares + np.square(finite / disturbance.gain), bound.runs + 1
                bound.unstable |= gap > magnitudes(expected) / 8
                continue
            plausible = max(
                largest_finite(bound.variance) ** 0.5, epsilon(expected) * largest_finite(magnitudes(expected))
            )
            if largest_finite(gap) <= _FLOAT64_REACH * plausible:
                bound.own_error = finite

    def look_for_ties(self) -> None:
        """Make one more run, with the ties free. The elements that jump are those that a near tie decides."""
        for place, gap in self._gaps(
            ResultJitter(100 + self.free_runs) if self.free_runs else Widening(), follows=False
        ):
            self.bounds[place].jumps = np.maximum(self.bounds[place].jumps, gap)
        self.free_runs += 1

    def _gaps(self, disturbance: Disturbance, follows: bool) -> Iterator[tuple[Place, Array]]:
        hooks = [disturbance.hook, self.decisions.follower()] if follows else [disturbance.hook]
        # A decision is imposed as the reference made it: it is widened afterwards, but never shaken.
        if isinstance(disturbance, Widening):
            hooks.reverse()
        program = self._program
        if self._plain.is_stateful:
            program = replace(program, root=disturbance(program.root))
        else:
            hooks.append(disturbance.on_reading)
        try:
            with np.errstate(all="ignore"):
                seen = observe(
                    program, disturbance(list(self._arguments)), self._settings, hooks, self._plain.attributes
                )
        except RunError:
            return  # Quantized kernels, for one, take no float64. The other runs still give a bound.
        for place in self.bounds:
            expected, value = self._plain.values[place], seen.values.get(place)
            if is_numeric(value) and shape(value) == shape(expected):
                yield place, distance(expected, value)
