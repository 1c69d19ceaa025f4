"""Computing both sides of a region again: widened, and with their roundings falling otherwise."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from inspector.debug.local import grids as gridding
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.regions import (
    Change,
    Region,
    Side,
    Signs,
    call_of,
    compute,
    family,
    in_reference_order,
    unchanged,
)
from inspector.debug.local.terms import Term
from inspector.debug.numerics.measures import array_of, gaps, spacing
from inspector.debug.numerics.noise import UNIT
from inspector.ir.dtypes import DType
from inspector.ir.families import Family
from inspector.ir.tensor import Array, Tensor
from inspector.runtime.promotion import float_facts

_UNORDERED = frozenset({"aten::topk", "aten::sort", "aten::argsort", "aten::kthvalue", "aten::median", "aten::mode"})
"""These may choose any of several equal elements."""


GAIN = math.sqrt(12)
"""A whole step is this many times the root mean square of a rounding. Floats are moved as much more, to match."""

_TIE_RUNS = 6


def spacing_of(term: Term) -> float:
    """A number that was read from a tensor is as precise as that was."""
    while term.dtype is None and term.inputs:
        term = term.inputs[0]
    return spacing(term.dtype) if term.dtype else 0.0


class Reruns:
    """`expected` is the reference's result as it really runs. Each result comes in that one's shape."""

    def __init__(self, region: Region, evaluator: Evaluator, expected: Array) -> None:
        self.region, self.evaluator, self.expected = region, evaluator, expected
        self.theirs, self.ours = region.reference, region.candidate
        self.grids = gridding.grids_of(region, evaluator)
        self.spacing = max(spacing_of(self.theirs.result), spacing_of(self.ours.result))
        terms = [*self.ours.terms, *self.theirs.terms, *region.shared]
        takes_float32 = self.grids or any(term.dtype and term.dtype.is_quantized for term in terms)
        is_half = self.spacing > spacing(DType.FLOAT32)
        self.wide: DType | None = DType.FLOAT32 if takes_float32 or is_half else DType.FLOAT64
        self.operands: dict[Term, Any] = {}
        """What the reference is given in place of its own operands, to have the same as the candidate."""

    def reference(self, after: Change = unchanged) -> Array:
        return array_of(compute(self.theirs, self.evaluator, self.wide, self.operands, after))

    def candidate(self, after: Change = unchanged, before: Change = unchanged) -> Array:
        result = compute(self.ours, self.evaluator, self.wide, {}, after, before)
        return in_reference_order(result, self.region.axes, self.expected.shape)

    @property
    def is_widened(self) -> bool:
        return self.wide is not None and spacing(self.wide) < self.spacing and self.expected.dtype.kind == "f"

    def mover(self, steps: gridding.Steps, floats: bool = True) -> Change:
        """It moves what the candidate has rounded: its integers, and the constants that it made."""
        points, rounder = set(self.grids.points), self.rounder(self.ours, steps, GAIN, results=not self.is_widened)

        def move(term: Term, value: Any) -> Any:
            if term in points:
                return gridding.moved(term, value, steps, self.evaluator)
            return rounder(term, value) if floats else value

        return move

    def input_mover(self, steps: gridding.Steps) -> Change:
        hidden = set(self.grids.hidden) - set(self.grids.adapted.values())
        return lambda term, arguments: (
            gridding.with_moved_input(term, arguments, steps) if term in hidden else arguments
        )

    def rounder(
        self, side: Side, steps: gridding.Steps, gain: float, results: bool = True, ties: bool = False
    ) -> Change:
        """It moves floats by `gain` times a rounding in their own type."""
        moving = {term for term in side.own_leaves if side is self.ours or not term.is_fixed}
        if results:
            moving.update(term for term in side.terms if family(term) is not Family.SHAPE)
        is_unordered = ties and any(call_of(term).kind in _UNORDERED for term in side.terms)
        if is_unordered or not (self.is_widened or self.grids or ties):
            moving.update(self.region.shared)
        if not self.is_widened:
            gain *= 2 if self.spacing > spacing(DType.FLOAT32) else 8

        def rounded(term: Term, value: Any) -> Any:
            if term not in moving or not isinstance(value, Tensor) or not term.dtype or not spacing_of(term):
                return value
            if value.quantizer:
                return value
            array = value.array
            size = np.abs(array)
            if (tiny := float(float_facts(term.dtype).smallest_normal)) > 1e-9:
                size = np.maximum(size, tiny)
            if ties and term in side.terms:
                # What is exact, such as a whole number, was not rounded.
                size = size * (array != (array.astype(term.dtype.numpy) if self.is_widened else np.rint(array)))
            if not np.isfinite(size.max(initial=0)):
                size = np.where(np.isfinite(size), size, 0)
            return Tensor.of(
                (array + size * (steps(value.sizes) * np.float32(gain * UNIT * spacing_of(term)))).astype(array.dtype),
                value.device,
            )

        return rounded

    def jumps(self, expected: Array, actual: Array) -> Array:
        """How far each element jumps when a side is rounded otherwise. Opposite moves cancel what is smooth."""
        jumps = np.zeros(expected.shape)
        sides: tuple[tuple[Side, Callable[[Change], Array], Array], ...] = (
            (self.theirs, self.reference, expected),
            (self.ours, self.candidate, actual),
        )
        for run in range(_TIE_RUNS):
            for side, computed, plain in sides:
                up, down = (
                    computed(self.rounder(side, Signs(run, mirrored), 4.0 * (1 + run % 2), ties=True))
                    for mirrored in (False, True)
                )
                if up.shape != plain.shape or down.shape != plain.shape:
                    continue
                if plain.dtype.kind in "fc":
                    jumps = np.fmax(jumps, gaps(plain, up / 2 + down / 2) * 2)
                else:
                    jumps = jumps + (up != plain) + (down != plain)
        return jumps
