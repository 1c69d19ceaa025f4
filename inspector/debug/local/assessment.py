"""Whether the two sides of a region differ by more than its own rounding, or its grids, allow."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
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
    is_layer,
    unchanged,
)
from inspector.debug.local.terms import Term
from inspector.debug.numerics.measures import EXACT, UNLIKE, Error, array_of, error_of, gaps, sizes_of, spacing
from inspector.debug.numerics.noise import UNIT, Excess, excess, is_plainly_rounding, scales_of
from inspector.errors import RunError
from inspector.ir.dtypes import DType
from inspector.ir.families import Family
from inspector.ir.tensor import Array, Tensor
from inspector.runtime.promotion import float_facts

MARGIN = 2.6
"""An error may be this many times the region's own noise, which is 8 dB."""

_GAIN = math.sqrt(12)
"""A whole step is this many times the root mean square of a rounding. Floats are moved as much more, to match."""

_RUNS, _TIE_RUNS = 8, 6
_GROSS = 6.0
"""An excess that further runs will not explain away."""

_UNORDERED = frozenset({"aten::topk", "aten::sort", "aten::argsort", "aten::kthvalue", "aten::median", "aten::mode"})
"""These may choose any of several equal elements."""


class Outcome(Enum):
    ROUNDED = auto()
    QUANTIZED = auto()
    NARROWED = auto()
    """It is right but for the rounding of a float type that is narrower than any in the reference."""
    WRONG = auto()


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    error: Error
    """Between the two sides as they run, on the reference's operands."""
    snr: float = math.inf
    """What is left of that when both are widened, with each element on its own scale."""
    noise: float = 0.0
    """What the region's rounding or grids cause, as a share of each element's scale."""
    has_grid: bool = False
    clipped: float = 0.0
    """The share of elements that a range cut off, where that makes most of the error."""
    has_ties: bool = False
    part: str = ""
    """Where in the tensor the fault is, if not all over."""
    is_near_grid: bool = False
    """It is wrong only in being more than half a step from its original."""
    difference: Array | None = None
    """Of a wrong one: the candidate less the reference, both widened."""

    @property
    def is_exact(self) -> bool:
        return not self.error.max_error


def assess(region: Region, evaluator: Evaluator, narrowest: float) -> Finding:
    """`narrowest` is the spacing of the coarsest float type in the whole reference."""
    expected = array_of(evaluator.value(region.reference.result))
    actual = array_of(evaluator.value(region.candidate.result))
    if actual.size != expected.size:
        return Finding(Outcome.WRONG, UNLIKE, -math.inf)
    actual = in_reference_order(actual, region.axes, expected.shape)
    gap = gaps(expected, actual)
    if not gap.any():
        return Finding(Outcome.ROUNDED, EXACT)
    with np.errstate(all="ignore"):
        return _Assessment(region, evaluator, narrowest, expected, actual, gap).finding()


class _Assessment:
    def __init__(
        self, region: Region, evaluator: Evaluator, narrowest: float, expected: Array, actual: Array, gap: Array
    ) -> None:
        self.region, self.evaluator = region, evaluator
        self.theirs, self.ours = region.reference, region.candidate
        self.expected, self.actual, self.gap, self.size = expected, actual, gap, sizes_of(expected)
        self.error = error_of(gap, self.size)
        self.grids = gridding.grids_of(region, evaluator)
        self.coarsest = max(map(_spacing, (*self.ours.terms, *self.ours.own_leaves, self.ours.result)))
        self.is_narrowed = self.coarsest > max(narrowest, spacing(DType.FLOAT32))
        self.spacing = max(_spacing(self.theirs.result), _spacing(self.ours.result))
        terms = [*self.ours.terms, *self.theirs.terms, *region.shared]
        takes_float32 = self.grids or any(term.dtype and term.dtype.is_quantized for term in terms)
        is_half = self.spacing > spacing(DType.FLOAT32)
        self.wide: DType | None = DType.FLOAT32 if takes_float32 or is_half else DType.FLOAT64
        self.operands: dict[Term, Any] = {}
        """What the reference is given in place of its own operands, to have the same as the candidate."""

    def finding(self) -> Finding:
        if self._is_plainly_rounding():
            return Finding(Outcome.ROUNDED, self.error, self.error.snr)
        for source, adapted in self.grids.adapted.items():
            assert source.layout is not None and adapted.operation is not None
            numbers = self.evaluator.value(adapted).to_numpy()
            numbers = (
                numbers.transpose(getattr(adapted.operation, "axes", None))
                if getattr(adapted.operation, "axes", None)
                else numbers
            )
            self.operands[source] = Tensor.of(numbers.reshape(source.layout.sizes), source.layout.device)
        try:
            return self._measured()
        except RunError:
            self.wide = None  # Some operator takes no wider type.
            return self._measured()

    def _is_plainly_rounding(self) -> bool:
        is_quantized = self.theirs.result.dtype and self.theirs.result.dtype.is_quantized
        if self.expected.dtype.kind not in "fc" or (self.grids and not is_quantized):
            return False
        unit = _spacing(self.theirs.result) if self.is_narrowed else self.spacing
        if unit > spacing(DType.FLOAT32):
            return is_plainly_rounding(self.gap, self.size, unit / 2, 4 * unit)
        # A long sum in single precision has more error than its last rounding.
        typical = 4 * unit if any(map(is_layer, self.theirs.terms)) else unit
        return is_plainly_rounding(self.gap, self.size, typical, 12 * typical)

    def _reference(self, after: Change = unchanged) -> Array:
        return array_of(compute(self.theirs, self.evaluator, self.wide, self.operands, after))

    def _candidate(self, after: Change = unchanged, before: Change = unchanged) -> Array:
        result = compute(self.ours, self.evaluator, self.wide, {}, after, before)
        return in_reference_order(result, self.region.axes, self.expected.shape)

    def _measured(self) -> Finding:
        expected, actual = self._reference(), self._candidate()
        if expected.shape != self.expected.shape:
            raise RunError("the result has another size")
        if expected.dtype.kind not in "fc":
            wrong = gaps(expected, actual) > 0
            is_tied = not wrong.any() or bool(self._jumps(expected, actual)[wrong].all())
            difference = None if is_tied else actual.astype(np.float64) - expected
            outcome = Outcome.ROUNDED if is_tied else Outcome.WRONG
            return Finding(outcome, self.error, self.error.snr, has_ties=is_tied, difference=difference)
        finding = self._weighed(expected, actual)
        if finding.outcome is Outcome.WRONG and self.grids and self._clip_operands():
            again = self._weighed(self._reference(), actual)
            if again.outcome is not Outcome.WRONG:
                return replace(again, clipped=self._clipped_operands)
        return finding

    def _weighed(self, expected: Array, actual: Array) -> Finding:
        gap = gaps(expected, actual)
        if np.isinf(gap).any():
            gap = np.where(np.isinf(gap), self.gap, gap)  # Widening moves the point of overflow.
        snr, clipped = _snr(gap, self.size), 0.0
        if self.grids and (cut := self._cut_off(expected, actual)).any():
            lost = np.square(np.nan_to_num(gap / gap[np.isfinite(gap)].max(initial=1e-300), posinf=0))
            clipped = float(cut.mean()) if lost[cut].sum() > lost.sum() / 2 else 0.0
            gap = np.where(cut, 0, gap)
        is_copy = len(self.grids.points) == 1 and not any(
            family(term) is not Family.SHAPE for term in self.theirs.terms
        )
        if is_copy and not self.grids.hidden and not any(map(is_layer, self.ours.terms)):
            found, is_near_grid = self._off_grid(gap, actual)
            has_ties = False
        else:
            (found, has_ties), is_near_grid = self._excess(gap, expected, actual), False
        if found.ratio > 1 and self.wide and self.error.snr > error_of(gap, self.size).snr + 12:
            # As they really run the sides are far closer, so a type decides what one of them does.
            raise RunError("widening changed what the region computes")
        passed = Outcome.QUANTIZED if self.grids else Outcome.NARROWED if self.is_narrowed else Outcome.ROUNDED
        finding = Finding(passed, self.error, snr, found.noise, bool(self.grids), clipped, has_ties)
        if found.ratio <= 1:
            return finding
        difference = np.where(gap > 0, actual - expected, 0)
        return replace(
            finding, outcome=Outcome.WRONG, part=found.part, is_near_grid=is_near_grid, difference=difference
        )

    def _off_grid(self, gap: Array, actual: Array) -> tuple[Excess, bool]:
        """For a value that is only put on a grid: each element is within half a step of its original."""
        step = np.zeros_like(actual)
        for way in (1, -1):
            ones = np.int8(way)
            moved = self._candidate(self._mover(lambda shape, ones=ones: np.broadcast_to(ones, shape), floats=False))  # type: ignore[misc]
            step = np.fmax(step, np.abs(moved - actual))
            # Scales and offsets are rounded too, and so was the division by them.
            slack = max(self.coarsest, self.spacing, spacing(DType.FLOAT32))
            ratio = float(
                np.nan_to_num(gap / (step * (0.52 + 32 * slack) + 2 * slack * self.size), posinf=np.inf).max()
            )
            if ratio <= 1:
                break
        noise = 10 ** (-_snr(step, self.size) / 20) / _GAIN
        return Excess(ratio, noise), 10 ** (-_snr(gap, self.size) / 20) <= MARGIN * noise and ratio < 8

    def _excess(self, gap: Array, expected: Array, actual: Array) -> tuple[Excess, bool]:
        """The noise is measured with more and more runs, for as long as that may explain the error."""
        unit = UNIT * self.spacing * (1 if self.spacing > spacing(DType.FLOAT32) else 3)
        known = np.square(unit * self.size, dtype=np.float64)
        if self._is_widened and not self.operands:
            known = np.maximum(known, np.square(gaps(expected, self.expected), dtype=np.float64))
        if not self.grids and (found := excess(gap, self.size, known, MARGIN)).ratio <= 1:
            return found, False
        totals = np.zeros((2, *gap.shape))
        for run in range(1, _RUNS + 1):
            signs = Signs(run)
            moved = self._candidate(self._mover(signs), self._input_mover(signs))
            totals[0] += np.square(gaps(actual, moved) / _GAIN, dtype=np.float64)
            if run > 1 or not (self._is_widened or self.grids):
                moved = self._reference(self._rounder(self.theirs, signs, _GAIN))
                totals[1] += (
                    np.square(gaps(expected, moved) / _GAIN, dtype=np.float64) if moved.shape == gap.shape else 0
                )
            if run in (1, 3, _RUNS):
                variance = np.maximum(known, totals.max(0) / run)
                found = excess(gap, self.size, variance, MARGIN)
                if found.ratio <= 1:
                    return found, False
                if found.ratio > _GROSS and not found.part and gap.size >= 64:
                    break
        # A tie moves few elements, or else it would show in the noise.
        if not self.grids and (gap.size < 64 or np.mean(gap * gap > 16 * variance) < 0.5):
            rest = np.where(self._jumps(expected, actual) >= gap / 2, 0, gap)
            if (without := excess(rest, self.size, variance, MARGIN)).ratio <= 1:
                return without, True
        return found, False

    @property
    def _is_widened(self) -> bool:
        return self.wide is not None and spacing(self.wide) < self.spacing and self.expected.dtype.kind == "f"

    def _mover(self, steps: gridding.Steps, floats: bool = True) -> Change:
        """It moves what the candidate has rounded: its integers, and the constants that it made."""
        points, rounder = set(self.grids.points), self._rounder(self.ours, steps, _GAIN, results=not self._is_widened)

        def move(term: Term, value: Any) -> Any:
            if term in points:
                return gridding.moved(term, value, steps, self.evaluator)
            return rounder(term, value) if floats else value

        return move

    def _input_mover(self, steps: gridding.Steps) -> Change:
        hidden = set(self.grids.hidden)
        return lambda term, arguments: (
            gridding.with_moved_input(term, arguments, steps) if term in hidden else arguments
        )

    def _rounder(
        self, side: Side, steps: gridding.Steps, gain: float, results: bool = True, ties: bool = False
    ) -> Change:
        """It moves floats by `gain` times a rounding in their own type."""
        moving = {term for term in side.own_leaves if side is self.ours or not term.is_fixed}
        if results:
            moving.update(term for term in side.terms if family(term) is not Family.SHAPE)
        is_unordered = ties and any(call_of(term).kind in _UNORDERED for term in side.terms)
        if is_unordered or not (self._is_widened or self.grids or ties):
            moving.update(self.region.shared)
        if not self._is_widened:
            gain *= 2 if self.spacing > spacing(DType.FLOAT32) else 8

        def rounded(term: Term, value: Any) -> Any:
            if term not in moving or not isinstance(value, Tensor) or not term.dtype or not _spacing(term):
                return value
            if value.quantizer:
                return value
            array = value.array
            size = np.abs(array)
            if (tiny := float(float_facts(term.dtype).smallest_normal)) > 1e-9:
                size = np.maximum(size, tiny)
            if ties and term in side.terms:
                # What is exact, such as a whole number, was not rounded.
                size = size * (array != (array.astype(term.dtype.numpy) if self._is_widened else np.rint(array)))
            if not np.isfinite(size.max(initial=0)):
                size = np.where(np.isfinite(size), size, 0)
            return Tensor.of(
                (array + size * (steps(value.sizes) * np.float32(gain * UNIT * _spacing(term)))).astype(array.dtype),
                value.device,
            )

        return rounded

    def _jumps(self, expected: Array, actual: Array) -> Array:
        """How far each element jumps when a side is rounded otherwise. Opposite moves cancel what is smooth."""
        jumps = np.zeros(expected.shape)
        sides: tuple[tuple[Side, Callable[[Change], Array], Array], ...] = (
            (self.theirs, self._reference, expected),
            (self.ours, self._candidate, actual),
        )
        for run in range(_TIE_RUNS):
            for side, computed, plain in sides:
                up, down = (
                    computed(self._rounder(side, Signs(run, mirrored), 4.0 * (1 + run % 2), ties=True))
                    for mirrored in (False, True)
                )
                if up.shape != plain.shape or down.shape != plain.shape:
                    continue
                if plain.dtype.kind in "fc":
                    jumps = np.fmax(jumps, gaps(plain, up / 2 + down / 2) * 2)
                else:
                    jumps = jumps + (up != plain) + (down != plain)
        return jumps

    def _cut_off(self, expected: Array, actual: Array) -> Array:
        """The elements that are at an end of their range while the reference's lie beyond it."""
        cut, layout = np.zeros(expected.shape, bool), self.ours.result.layout
        for each in gridding.saturations(self.grids, self.ours, self.evaluator):
            if layout and each.codes.size == expected.size:
                low, high = (
                    in_reference_order(mask.reshape(layout.sizes), self.region.axes, cut.shape)
                    for mask in (each.low, each.high)
                )
                cut |= (low & (expected < actual)) | (high & (expected > actual))
        return cut

    def _clip_operands(self) -> bool:
        """Clip the reference's weights and operands as the candidate's integers did, where those are not paired."""
        self._clipped_operands = 0.0
        for each in gridding.saturations(self.grids, self.ours, self.evaluator):
            for leaf in (*self.theirs.constants, *self.region.shared):
                if leaf.layout and leaf.layout.dtype.is_floating and leaf.layout.numel == each.codes.size:
                    original = self.evaluator.value(leaf).to_numpy()
                    if (clipped := gridding.clipped_like(original, each)) is not None:
                        kind = np.float32 if self.wide else leaf.layout.dtype.numpy
                        self.operands[leaf] = Tensor.of(clipped.astype(kind), leaf.layout.device)
                        self._clipped_operands = max(self._clipped_operands, float(np.mean(clipped != original)))
        return self._clipped_operands > 0


def _spacing(term: Term) -> float:
    """A number that was read from a tensor is as precise as that was."""
    if term.dtype is None and term.operation and not isinstance(term.held, Tensor):
        return max(map(_spacing, term.inputs), default=0.0) if len(term.inputs) < 3 and term.kind != "pick" else 0.0
    return spacing(term.dtype) if term.dtype else 0.0


def _snr(gap: Array, size: Array) -> float:
    scale = scales_of(size, gap)
    return error_of(gap / scale, size / scale).snr
