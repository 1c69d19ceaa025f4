"""Comparing the outputs of the reference run and the candidate run."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from inspector.debug.numerics.measures import (
    UNLIKE,
    describe,
    distance,
    few_ulps,
    identical,
    is_coarse,
    is_inexact,
    largest_finite,
    magnitudes,
    measure,
    numbers,
)
from inspector.debug.numerics.noise import scales_of
from inspector.debug.observing import Observation, Place
from inspector.debug.verdicts import Pair, Verdict
from inspector.errors import counted
from inspector.ir.tensor import Array, Tensor


class Limit(NamedTuple):
    """How far two values may differ."""

    name: str
    """What it is, as in "3 times the tolerance"."""
    excess: Callable[[Place, Any, Any, Array], float]
    """Given a place, both values and each element's error: that error as a multiple of what is allowed."""
    admits_narrowing: bool = False


def _beyond_ulps(place: Place, expected: Any, actual: Any, gap: Array) -> float:
    if not is_inexact(expected):
        return math.inf
    return float((gap / scales_of(magnitudes(expected), gap, is_coarse(expected))).max()) / few_ulps(expected)


def _newly_infinite(place: Place, expected: Any, actual: Any, gap: Array) -> float:
    is_number = isinstance(expected, Tensor | float | complex)
    return 0.0 if is_number and np.isfinite(numbers(actual)[np.isinf(gap)]).all() else math.inf


FEW_ULPS = Limit("a few units in the last place", _beyond_ulps)
ANY_FINITE = Limit("", _newly_infinite, admits_narrowing=True)
TYPES_ONLY = Limit("", lambda place, expected, actual, gap: 0.0)


def within_tolerance(tolerance: float) -> Limit:
    def excess(place: Place, expected: Any, actual: Any, gap: Array) -> float:
        allowed = tolerance * largest_finite(magnitudes(expected)) if is_inexact(expected) else 0
        return float(gap.max()) / allowed if allowed else math.inf

    return Limit("the tolerance", excess)


def weigh(reference: Observation, candidate: Observation, limit: Limit) -> list[Pair]:
    """A pair for everything that either run returned or wrote."""
    names = renamed_places(reference, candidate)
    values = {names.get(place, place): value for place, value in candidate.values.items()}
    sharing = _newly_shared(reference, candidate, names)
    pairs = []
    for place in reference.values | values:
        expected, actual = reference.values.get(place), values.get(place)
        if place.kind == "input" and place not in reference.changed and place not in candidate.changed:
            continue
        if place in reference.values and place in values:
            pair = _pair(place, expected, actual, limit)
            if place in sharing and not pair.verdict.is_bad:
                reason = f"{place} shares memory with {sharing[place]}, and did not before"
                pair = replace(pair, verdict=Verdict.DIFFERENT, reason=reason, excess=math.inf)
            pairs.append(pair)
        elif place.kind != "attribute":
            reason = f"{place} is {'missing' if place in reference.values else 'new'}"
            pairs.append(Pair(place, expected, actual, *UNLIKE, Verdict.DIFFERENT, reason, math.inf))
    return pairs


def not_compared(reference: Observation, candidate: Observation) -> list[str]:
    lost = sorted(reference.attributes - candidate.attributes)
    texts = [f"the attribute {path}, which the optimized program does not have" for path in lost]
    if reference.messages != candidate.messages:
        texts.append("what the programs print, which is not the same")
    return texts


def noted(reference: Observation, candidate: Observation) -> list[str]:
    """What changed that few callers can see: sharing that was lost, and strides."""
    names = renamed_places(reference, candidate)
    lost = _newly_shared(candidate, reference, {ours: theirs for theirs, ours in names.items()})
    notes = [f"{place} no longer shares memory with {other}" for place, other in lost.items()]
    for place, strides in candidate.strides.items():
        before = reference.strides.get(name := names.get(place, place), strides)
        if before != strides and describe(reference.values[name]) == describe(candidate.values[place]):
            notes.append(f"{name} has the strides {list(strides)}, not {list(before)}")
    return notes


def renamed_places(reference: Observation, candidate: Observation) -> dict[Place, Place]:
    """Where one side has flattened its results, as export does, they pair in order."""
    sides = [[place for place in seen.values if place.kind == "output"] for seen in (reference, candidate)]
    is_flat = [all(place.path.isdigit() for place in side) for side in sides]
    if len(sides[0]) != len(sides[1]) or is_flat[0] == is_flat[1]:
        return {}
    return dict(zip(sides[1], sides[0], strict=True))


def _newly_shared(before: Observation, after: Observation, names: dict[Place, Place]) -> dict[Place, str]:
    found: dict[Place, str] = {}
    for place, other in after.shared:
        place, other = names.get(place, place), names.get(other, other) if other else None
        if (place, other) not in before.shared and (other, place) not in before.shared:
            found.setdefault(place, str(other or "a weight"))
    return found


def _pair(place: Place, expected: Any, actual: Any, limit: Limit) -> Pair:
    pair = Pair(place, expected, actual, *measure(expected, actual))
    if identical(expected, actual):
        return pair
    with np.errstate(all="ignore"):
        problem, excess = _problem(pair, limit)
    verdict = Verdict.DIFFERENT if problem else Verdict.SAME
    return replace(pair, verdict=verdict, reason=problem and f"{place} {problem}", excess=excess)


def is_narrower(actual: Any, expected: Any) -> bool:
    """Whether two tensors are alike, but that the first has a narrower float type."""
    if not (isinstance(actual, Tensor) and isinstance(expected, Tensor) and actual.dtype.is_floating):
        return False
    is_alike = describe(replace(actual, dtype=expected.dtype)) == describe(expected)
    return is_alike and expected.dtype.is_floating and actual.dtype.itemsize < expected.dtype.itemsize


def _problem(pair: Pair, limit: Limit) -> tuple[str, float]:
    expected, actual = pair.eager, pair.optimized
    if describe(expected) != describe(actual) and not (limit.admits_narrowing and is_narrower(actual, expected)):
        return f"is {describe(actual)}, not {describe(expected)}", math.inf
    if not isinstance(expected, Tensor | int | float | complex):
        return f"is {actual!r}, not {expected!r}", math.inf
    gap = distance(expected, actual)
    excess = limit.excess(pair.place, expected, actual, gap) if gap.any() else 0.0
    if excess <= 1:
        return "", excess
    if not isinstance(expected, Tensor) and not is_inexact(expected):
        return f"is {actual!r}, not {expected!r}", math.inf
    if not is_inexact(expected):
        return f"differs in {np.count_nonzero(gap):,} of {counted(gap.size, 'element')}", math.inf
    if (unlike := np.isinf(gap)).any():
        want, got = (numbers(value)[unlike] for value in (expected, actual))
        return f"has {got[0]:.6g} in place of {want[0]:.6g} ({want.size:,} of {counted(gap.size, 'element')})", math.inf
    times = f", which is {excess:.3g} times {limit.name}" if limit is not FEW_ULPS and excess < math.inf else ""
    return f"is off by {pair.max_error:.3g}{times}", excess
