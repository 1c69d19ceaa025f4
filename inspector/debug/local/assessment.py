"""Whether the two sides of a region differ by more than its own rounding, or its grids, allow."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from inspector.debug.local.clipping import clipped_operands, cut_off
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.grids import on_grid
from inspector.debug.local.regions import (
    Region,
    Signs,
    compute,
    family,
    in_reference_order,
    is_layer,
)
from inspector.debug.local.reruns import GAIN, Reruns, spacing_of
from inspector.debug.numerics.measures import EXACT, UNLIKE, Error, array_of, error_of, gaps, sizes_of, spacing
from inspector.debug.numerics.noise import FEWEST, UNIT, Excess, excess, is_plainly_rounding, scales_of
from inspector.errors import RunError
from inspector.ir.dtypes import DType
from inspector.ir.families import Family
from inspector.ir.tensor import Array, Tensor

MARGIN = 2.6
"""An error may be this many times the region's own noise, which is 8 dB."""

_LARGE_BATCH = 1 << 18
"""In elements."""

_RUNS = 8
_GROSS = 6.0
"""An excess that further runs will not explain away."""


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


class Standard(NamedTuple):
    """What all the regions of one comparison are held to."""

    narrowest: float
    """The spacing of the coarsest float type in the whole reference."""
    is_hasty: bool = False
    """Whether to take a layer's error of 16 units in the last place of float32 for rounding, without measuring it."""


def assess(region: Region, evaluator: Evaluator, standard: Standard) -> Finding:
    sides = region.reference, region.candidate
    key = standard, region.axes, *((side.result, *side.terms) for side in sides)
    finding: Finding = evaluator.measured.get(key) or _assessed(region, evaluator, standard)
    if finding.outcome is not Outcome.WRONG:
        evaluator.measured[key] = finding
    return finding


def _assessed(region: Region, evaluator: Evaluator, standard: Standard) -> Finding:
    expected = array_of(evaluator.value(region.reference.result))
    actual = array_of(evaluator.value(region.candidate.result))
    if actual.size != expected.size:
        return Finding(Outcome.WRONG, UNLIKE, -math.inf)
    actual = in_reference_order(actual, region.axes, expected.shape)
    gap = gaps(expected, actual)
    if not gap.any():
        return Finding(Outcome.ROUNDED, EXACT)
    with np.errstate(all="ignore"):
        return _Assessment(region, evaluator, standard, expected, gap).finding()


class _Assessment(Reruns):
    """`gap` is between the two results as they really run."""

    def __init__(self, region: Region, evaluator: Evaluator, standard: Standard, expected: Array, gap: Array) -> None:
        super().__init__(region, evaluator, expected)
        self.standard, self.gap, self.size = standard, gap, sizes_of(expected)
        self.error = error_of(gap, self.size)
        self.coarsest = max(map(spacing_of, (*self.ours.terms, *self.ours.own_leaves, self.ours.result)))
        self.is_narrowed = self.coarsest > max(standard.narrowest, spacing(DType.FLOAT32))

    def finding(self) -> Finding:
        if self._is_plainly_rounding(self.standard.is_hasty) or self._is_rounding_on_one_sample():
            return Finding(Outcome.ROUNDED, self.error, self.error.snr)
        for source, reader in self.grids.adapted.items():
            self.operands[source] = on_grid(source, reader, self.evaluator)
        try:
            return self._measured()
        except RunError:
            self.wide = None  # Some operator takes no wider type.
            return self._measured()

    def _is_plainly_rounding(self, is_hasty: bool) -> bool:
        is_quantized = self.theirs.result.dtype and self.theirs.result.dtype.is_quantized
        if self.expected.dtype.kind not in "fc" or (self.grids and not is_quantized):
            return False
        unit = spacing_of(self.theirs.result) if self.is_narrowed else self.spacing
        if unit > spacing(DType.FLOAT32):
            # In a batch of one, only measuring tells a faint channel from an element that is small by chance.
            has_channels = self.size.size >= FEWEST * max(self.size.shape, default=1)
            return has_channels and is_plainly_rounding(self.gap, self.size, unit / 2, 4 * unit, is_coarse=True)
        # A long sum in single precision has more error than its last rounding.
        typical = unit * ((16 if is_hasty else 3) if any(map(is_layer, self.theirs.terms)) else 1)
        return is_plainly_rounding(self.gap, self.size, typical, 12 * typical)

    def _is_rounding_on_one_sample(self) -> bool:
        """In float32, a large batch is held to 16 units in the last place, and only its first sample is measured."""
        batch = self.expected.shape[0]
        if self.wide is not DType.FLOAT64 or self.region.axes or batch < 2 or self.expected.size < _LARGE_BATCH:
            return False
        if not self._is_plainly_rounding(is_hasty=True):
            return False
        operands = {term: self.evaluator.value(term) for term in self.region.shared if not term.is_fixed}
        first = {
            term: value.strided((1, *value.sizes[1:]), value.strides)
            for term, value in operands.items()
            if isinstance(value, Tensor) and value.sizes[:1] == (batch,)
        }
        try:
            expected, actual = (
                array_of(compute(side, self.evaluator, self.wide, first)) for side in (self.theirs, self.ours)
            )
        except RunError:
            return False
        if not expected.shape == actual.shape == self.expected[:1].shape:
            return False
        size, own = self.size[:1], gaps(expected, self.expected[:1])
        # Where the samples are not independent, the first alone gives other numbers.
        if not is_plainly_rounding(own, size, 16 * self.spacing, 192 * self.spacing):
            return False
        known = np.square(np.maximum(self._least_noise * size, own))
        return excess(gaps(expected, actual), size, known, MARGIN).ratio <= 1

    @property
    def _least_noise(self) -> float:
        return UNIT * self.spacing * (1 if self.spacing > spacing(DType.FLOAT32) else 3)

    def _measured(self) -> Finding:
        expected, actual = self.reference(), self.candidate()
        if expected.shape != self.expected.shape:
            raise RunError("the result has another size")
        if expected.dtype.kind not in "fc":
            wrong = gaps(expected, actual) > 0
            is_tied = not wrong.any() or bool(self.jumps(expected, actual)[wrong].all())
            difference = None if is_tied else actual.astype(np.float64) - expected
            outcome = Outcome.ROUNDED if is_tied else Outcome.WRONG
            return Finding(outcome, self.error, self.error.snr, has_ties=is_tied, difference=difference)
        finding = self._weighed(expected, actual)
        if finding.outcome is not Outcome.WRONG or not self.grids:
            return finding
        shares = []
        for leaf, clipped, share in clipped_operands(self.region, self.grids, self.evaluator):
            assert leaf.layout is not None
            numbers = clipped.astype(np.float32 if self.wide else leaf.layout.dtype.numpy)
            self.operands[leaf] = Tensor.of(numbers, leaf.layout.device)
            shares.append(share)
        if shares and (again := self._weighed(self.reference(), actual)).outcome is not Outcome.WRONG:
            return replace(again, clipped=max(shares))
        return finding

    def _weighed(self, expected: Array, actual: Array) -> Finding:
        gap = gaps(expected, actual)
        if np.isinf(gap).any():
            gap = np.where(np.isinf(gap), self.gap, gap)  # Widening moves the point of overflow.
        clipped = 0.0
        if self.grids and (cut := cut_off(self.region, self.grids, self.evaluator, expected, actual)).any():
            lost = np.square(np.nan_to_num(gap / gap[np.isfinite(gap)].max(initial=1e-300), posinf=0))
            clipped = float(cut.mean()) if lost[cut].sum() > lost.sum() / 2 else 0.0
            gap = np.where(cut, 0, gap)
            del lost  # It may be as large as a weight.
        snr = _snr(gap, self.size)
        is_copy = len(self.grids.points) == 1 and not any(
            family(term) is not Family.SHAPE for term in self.theirs.terms
        )
        if is_copy and not self.grids.hidden and not any(map(is_layer, self.ours.terms)):
            found, is_near_grid = self._off_grid(gap, expected, actual)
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

    def _off_grid(self, gap: Array, expected: Array, actual: Array) -> tuple[Excess, bool]:
        """For a value that is only put on a grid: each element is within half a step of its original."""
        step = np.zeros_like(actual)
        for way in (1, -1):
            mover = self.mover(partial(np.full, fill_value=way, dtype=np.int8), floats=False)
            step = np.fmax(step, np.abs(self.candidate(mover) - actual))
            # Scales and offsets are rounded too, and so was the division by them.
            slack = max(self.coarsest, self.spacing, spacing(DType.FLOAT32))
            ratio = float(
                np.nan_to_num(gap / (step * (0.52 + 32 * slack) + 2 * slack * self.size), posinf=np.inf).max()
            )
            if ratio <= 1:
                break
        noise = 10 ** (-_snr(step, self.size) / 20) / GAIN
        if (
            ratio <= 1
            or ratio > 8
            or not self.ours.result.is_fixed
            or 10 ** (-_snr(gap, self.size) / 20) > MARGIN * noise
        ):
            return Excess(ratio, noise), False
        # Rounding that makes up for its own errors, as GPTQ's does, leans to no side. Truncation and a wrong scale do.
        leaning = np.nan_to_num(np.where(gap > 0, actual - expected, 0) / step, posinf=0, neginf=0)
        return Excess(ratio, noise), max(abs(leaning.mean()), abs((leaning * np.sign(expected)).mean())) < 0.15

    def _excess(self, gap: Array, expected: Array, actual: Array) -> tuple[Excess, bool]:
        """The noise is measured with more and more runs, for as long as that may explain the error."""
        is_coarse = bool(self.grids) or self.spacing > spacing(DType.FLOAT32)
        is_even = bool(self.grids) or (is_coarse and any(map(is_layer, self.ours.terms)))
        known = np.square(self._least_noise * self.size, dtype=np.float64)
        if self.is_widened and not self.operands:
            known = np.maximum(known, np.square(gaps(expected, self.expected), dtype=np.float64))
        if not self.grids and (found := excess(gap, self.size, known, MARGIN, is_even, is_coarse)).ratio <= 1:
            return found, False
        totals = np.zeros((2, *gap.shape))
        for run in range(1, _RUNS + 1):
            signs = Signs(run)
            moved = self.candidate(self.mover(signs), self.input_mover(signs))
            totals[0] += np.square(gaps(actual, moved) / GAIN, dtype=np.float64)
            if run > 1 or not (self.is_widened or self.grids):
                moved = self.reference(self.rounder(self.theirs, signs, GAIN))
                totals[1] += (
                    np.square(gaps(expected, moved) / GAIN, dtype=np.float64) if moved.shape == gap.shape else 0
                )
            if run in (1, 3, _RUNS):
                variance = np.maximum(known, totals.max(0) / run)
                found = excess(gap, self.size, variance, MARGIN, is_even, is_coarse)
                if found.ratio <= 1:
                    return found, False
                if found.ratio > _GROSS and not found.part and gap.size >= 64:
                    break
        # A tie moves few elements, or else it would show in the noise.
        if not self.grids and (gap.size < 64 or np.mean(gap * gap > 16 * variance) < 0.5):
            rest = np.where(self.jumps(expected, actual) >= gap / 2, 0, gap)
            if (without := excess(rest, self.size, variance, MARGIN, is_even, is_coarse)).ratio <= 1:
                return without, True
        return found, False


def _snr(gap: Array, size: Array) -> float:
    if not gap.any():
        return math.inf
    scale = scales_of(size, gap)
    return error_of(gap / scale, np.divide(size, scale, out=scale)).snr
