"""The results of two whole runs, held to what rounding can do to them. It finds what no single region shows."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from inspector.debug import compare_outputs as outputs
from inspector.debug.error_bounds import Allowance
from inspector.debug.numerics.decisions import may_jump
from inspector.debug.numerics.measures import epsilon, few_ulps, largest_finite, magnitudes
from inspector.debug.numerics.noise import is_plainly_rounding
from inspector.debug.observing import Observation, Place
from inspector.debug.runs import Ran, Runs
from inspector.debug.verdicts import Comparison, Pair, Verdict
from inspector.ir.families import Family, family_of
from inspector.ir.tensor import Array

_MARGIN, _VOUCHED_MARGIN = 4.0, 8.0
"""Multiples of the measured noise. The wider one is for a program whose every rewrite is right where it is made."""

_MOST_TIE_RUNS = 32
_FURTHER_LOSS = 4.0
"""In decibels: how much more than ours another implementation of a quantized program may lose."""


def _as_deep_networks_round(depth: int) -> outputs.Limit:
    """Where every rewrite is right, this little needs no measuring. `depth` widens it in float32."""

    def excess(place: Place, expected: Any, actual: Any, gap: Array) -> float:
        typical = depth * few_ulps(expected) if epsilon(expected) < 1e-6 else few_ulps(expected)
        return 0.0 if is_plainly_rounding(gap, magnitudes(expected), typical, 12 * typical) else math.inf

    return outputs.Limit("", excess)


class EndToEnd:
    """It keeps the bounds that it has measured, for each position that others are compared with."""

    def __init__(self, runs: Runs, report: Callable[[str], None]) -> None:
        self._runs, self._report = runs, report
        self._allowances: dict[int, Allowance] = {}

    @cached_property
    def narrowing_decides(self) -> bool:
        """Whether the reference gets half precision from nothing but casts, which are then part of what it computes."""
        halves = (term for term in self._runs.reference.tape.moments if term.dtype and term.dtype.is_floating)
        return all(family_of(term.kind) is Family.CAST for term in halves if term.dtype and term.dtype.itemsize == 2)

    @cached_property
    def _plain_rounding(self) -> outputs.Limit:
        """A jump, as of a floor, must be shown to be a tie, and may not pass for the rounding of many layers."""
        jumping = (term for term in self._runs.reference.tape.moments if may_jump(term.kind))
        jumps = any(each.dtype and each.dtype.is_floating for term in jumping for each in term.inputs)
        return _as_deep_networks_round(8 if jumps else 32)

    def weigh(
        self, position: int, expected: Ran, seen: Observation, is_vouched_for: bool, looks_for_ties: bool = False
    ) -> list[Pair]:
        """Against the run of `position`. The bounds are measured one run at a time, until they cover the error."""
        pairs = outputs.weigh(expected.seen, seen, outputs.FEW_ULPS)
        if not _count_bad(pairs) or _count_bad(outputs.weigh(expected.seen, seen, outputs.TYPES_ONLY)) == _count_bad(
            pairs
        ):
            return pairs
        if is_vouched_for and not _count_bad(close := outputs.weigh(expected.seen, seen, self._plain_rounding)):
            return close
        runs = self._runs
        if position not in self._allowances:
            given = runs.arguments_at(position)
            self._allowances[position] = Allowance(
                runs.program(position), given, runs.settings, expected.seen, self.narrowing_decides
            )
        allowance, margin = self._allowances[position], _VOUCHED_MARGIN if is_vouched_for else _MARGIN

        def excess(place: Place, wanted: Any, actual: Any, gap: Array) -> float:
            return allowance.bounds[place].excess(wanted, gap, margin)

        limit = outputs.Limit("what rounding accounts for", excess)
        while _count_bad(pairs := outputs.weigh(expected.seen, seen, limit)):
            self._report("Measuring what rounding accounts for")
            runs.program(position)
            if not allowance.is_complete:
                allowance.refine()
            elif (
                looks_for_ties
                and allowance.decisions
                and allowance.free_runs < _MOST_TIE_RUNS
                and _has_ties(allowance, pairs)
            ):
                allowance.look_for_ties()
            else:
                break
        errors = {place: bound.own_error for place, bound in allowance.bounds.items()}
        return [
            pair if (own := errors.get(pair.place)) is None else replace(pair, float64_error=largest_finite(own))
            for pair in pairs
        ]

    def weigh_quantized(self, ours: list[Pair], reference: Observation, seen: Observation) -> list[Pair]:
        """A back end's run of a quantized program rounds otherwise than ours, and must lose about as little."""
        floors = {pair.place: min(pair.snr, 100.0) - _FURTHER_LOSS for pair in ours}
        pairs = outputs.weigh(reference, seen, outputs.ANY_FINITE)
        for index, pair in enumerate(pairs):
            if not pair.verdict.is_bad and pair.snr < (floor := floors.get(pair.place, math.inf)):
                reason = (
                    f"{pair.place} is at {pair.snr:.1f} dB, and the quantized graph at {floor + _FURTHER_LOSS:.1f} dB"
                )
                pairs[index] = replace(pair, verdict=Verdict.DIFFERENT, reason=reason)
        return pairs


def _count_bad(pairs: list[Pair]) -> int:
    return sum(pair.verdict.is_bad for pair in pairs)


def _has_ties(allowance: Allowance, pairs: list[Pair]) -> bool:
    """After a few runs in which no element of a bad result jumped, more will not help."""
    bounds = [allowance.bounds[pair.place] for pair in pairs if pair.verdict.is_bad and pair.place in allowance.bounds]
    return allowance.free_runs < 4 or any((bound.jumps**2 > 24**2 * bound.variance).any() for bound in bounds)


def summary(position: int, pairs: list[Pair], cause: str = "rounding", after_ties: bool = False) -> Comparison:
    """The verdict is the worst of the pairs', and the error in its reason the largest."""
    worst = max(pairs, key=lambda pair: (pair.verdict, pair.max_error), default=None)
    if worst is None or not (worst.max_error or worst.verdict):
        return Comparison(position, Verdict.SAME, "every value is identical", pairs)
    reason = worst.reason or f"the largest error is {worst.max_error:.3g}, which {cause} accounts for"
    if after_ties and not worst.verdict:
        reason = f"{worst.place} differs only because a near tie, as in a floor or an argmax, fell the other way"
    return Comparison(position, worst.verdict, reason, pairs)
