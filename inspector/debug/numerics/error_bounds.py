"""How far a sound rewrite may move each result. It is measured on the reference, never guessed.

The reference runs again in float64, which shows the error that it has itself, and a few times with its last bits
disturbed, which shows how much its results depend on rounding. For quantizing passes it runs with quantized operands.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inspector.debug.numerics.decisions import Decisions, may_decide
from inspector.debug.numerics.measures import (
    distance,
    epsilon,
    few_ulps,
    is_inexact,
    is_numeric,
    largest_finite,
    magnitudes,
    shape,
)
from inspector.debug.numerics.perturbation import Disturbance, Jitter, Quantizing, Scheme, Widening
from inspector.debug.observing import Observation, Place, observe
from inspector.errors import RunError
from inspector.ir.program import Program
from inspector.ir.tensor import Array
from inspector.runtime.running import RunSettings

MARGIN = 4.0
"""An error may be this many times the largest in the disturbed runs; more where there are few elements to go by."""

_LOCAL_MARGIN = 256.0
"""Likewise for a single element, so that large elements do not hide a bug in small ones."""

_STRAYS, _MOST_UNSTABLE = 0.001, 0.01
"""Shares of a result's elements."""

_FLOAT64_REACH = 64.0
"""A float64 run that is this many times further off than the disturbed ones took another path, say by its dtypes."""


def ulp_floor(expected: Any, gap: Array) -> Array:
    """A few units in the last place of each element, or of a typical one among those that differ."""
    size = magnitudes(expected)
    typical = float(np.median(size[gap > 0])) if gap.any() else 0.0
    return np.asarray(few_ulps(expected) * np.maximum(size, typical))


@dataclass
class Bound:
    """For one result. `noise` is the most that each element moved in the disturbed runs."""

    noise: Array
    is_fine: bool
    """Whether the runs were precise enough for `noise` to mean something element by element."""
    unstable: Array | bool = False
    """The elements that have no reliable digit, as near a pole or an overflow."""
    float64_error: float | None = None

    def allowed(self, expected: Any, gap: Array) -> Array:
        floor, margin = ulp_floor(expected, gap), MARGIN * (1 + 2 / math.sqrt(max(gap.size, 1)))
        allowed = np.maximum(floor, margin * self.noise.max(initial=0))
        if self.is_fine and self.noise.any():
            local = _LOCAL_MARGIN * np.maximum(self.noise, np.quantile(self.noise[self.noise > 0], 0.1))
            # A zero, as after a relu, says nothing of the size of what was cut off.
            local = np.where(magnitudes(expected) > 0, np.clip(local, floor, allowed), allowed)
            # So few runs underrate an element now and then, so it takes more than a stray one.
            allowed = local if np.mean(gap > local) > _STRAYS else allowed
        return np.where(self.unstable & (np.mean(gap > allowed) <= _MOST_UNSTABLE), np.inf, allowed)


class Allowance:
    """For rounding, or with a `scheme` for quantization too. The program must be as it was whenever this runs it."""

    def __init__(
        self,
        program: Program,
        arguments: Sequence[Any],
        settings: RunSettings,
        plain: Observation,
        scheme: Scheme | None,
    ) -> None:
        self._program, self._arguments, self._settings, self._plain = program, arguments, settings, plain
        self.decisions = Decisions()
        if may_decide(program):
            observe(program, arguments, settings, [self.decisions.record])
        places = [place for place, value in plain.values.items() if is_inexact(value)]
        self.bounds = {place: Bound(np.zeros(shape(plain.values[place])), scheme is None) for place in places}
        has_few = any(0 < self.bounds[place].noise.size < 256 for place in places if place.kind == "output")
        seeds = range(6 if has_few else 2)
        self._pending: list[Disturbance] = [*map(Jitter, seeds), Widening()]
        if scheme:
            self._pending = [*(Quantizing(scheme, seed) for seed in range(len(seeds) + 1)), Jitter(0)]

    @property
    def is_complete(self) -> bool:
        return not self._pending

    def refine(self) -> None:
        """Make one more run. Bounds only grow, so what is within them already needs no more."""
        disturbance = self._pending.pop(0)
        if isinstance(disturbance, Widening):
            self._add_float64_errors(disturbance)
        else:
            self._widen_bounds(disturbance)

    def _widen_bounds(self, disturbance: Disturbance) -> None:
        for place, gap in self._gaps(disturbance):
            bound = self.bounds[place]
            bound.noise = np.maximum(bound.noise, np.nan_to_num(gap, posinf=0.0) / disturbance.gain)
            if isinstance(disturbance, Jitter):
                bound.unstable |= gap > magnitudes(self._plain.values[place]) / 8
            bound.is_fine &= disturbance.gain > 1

    def _add_float64_errors(self, widening: Widening) -> None:
        for place, gap in self._gaps(widening):
            bound, expected = self.bounds[place], self._plain.values[place]
            plausible = max(largest_finite(bound.noise), epsilon(expected) * largest_finite(magnitudes(expected)))
            if largest_finite(gap) <= _FLOAT64_REACH * plausible:
                bound.noise, bound.float64_error = (
                    np.maximum(bound.noise, np.nan_to_num(gap, posinf=0.0)),
                    largest_finite(gap),
                )

    def _gaps(self, disturbance: Disturbance) -> Iterator[tuple[Place, Array]]:
        hooks = [disturbance.hook, self.decisions.follower(disturbance)]
        # A decision is imposed as the reference made it: it is widened afterwards, but never shaken.
        if isinstance(disturbance, Widening):
            hooks.reverse()
        program = self._program
        if self._plain.is_stateful:
            program = replace(program, root=disturbance(program.root))
        else:
            hooks.append(disturbance.on_reading)
        try:
            seen = observe(program, disturbance(list(self._arguments)), self._settings, hooks, self._plain.attributes)
        except RunError:
            return  # Quantized kernels, for one, take no float64. The other runs still give a bound.
        for place in self.bounds:
            expected, value = self._plain.values[place], seen.values.get(place)
            if is_numeric(value) and shape(value) == shape(expected):
                yield place, distance(expected, value)
