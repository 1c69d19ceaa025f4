"""Holding what one run showed against what another did."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.debug.numerics.error_bounds import Bound, ulp_floor
from inspector.debug.numerics.measures import (
    UNLIKE,
    describe,
    distance,
    identical,
    is_inexact,
    largest_finite,
    magnitudes,
    measure,
    numbers,
)
from inspector.debug.observing import Observation, Place
from inspector.debug.verdicts import Pair, Verdict
from inspector.errors import counted
from inspector.ir.tensor import Array, Tensor

Allowed = Callable[[Place, Any, Array], Array]
"""Given a place, the expected value and each element's error, the error that each element may have."""


def within_ulps(place: Place, expected: Any, gap: Array) -> Array:
    return ulp_floor(expected, gap)


def within_tolerance(tolerance: float) -> Allowed:
    return lambda place, expected, gap: np.full(gap.shape, tolerance * largest_finite(magnitudes(expected)))


def within_bounds(bounds: dict[Place, Bound]) -> Allowed:
    return lambda place, expected, gap: bounds[place].allowed(expected, gap)


def weigh(reference: Observation, candidate: Observation, allowed: Allowed) -> tuple[list[Pair], list[str]]:
    """A pair for everything that either run returned or wrote, and what could not be paired."""
    pairs, unpaired = [], []
    values = _aligned(reference, candidate)
    for place in reference.values | values:
        expected, actual = reference.values.get(place), values.get(place)
        if place.kind == "input" and place not in reference.changed and place not in candidate.changed:
            continue
        if place in reference.values and place in values:
            pairs.append(_pair(place, expected, actual, allowed))
        elif place.kind != "attribute":
            reason = f"{place} is {'missing' if place in reference.values else 'new'}"
            pairs.append(Pair(place, expected, actual, *UNLIKE, Verdict.DIFFERENT, reason, math.inf))
        elif place in reference.values:
            unpaired.append(f"the attribute {place.path}, which the optimized program does not have")
    if reference.messages != candidate.messages:
        unpaired.append("what the programs print, which is not the same")
    return pairs, list(dict.fromkeys(unpaired))


def _aligned(reference: Observation, candidate: Observation) -> dict[Place, Any]:
    """The candidate's values. Where one side has flattened its results, as export does, they pair in order."""
    sides = [[place for place in seen.values if place.kind == "output"] for seen in (reference, candidate)]
    is_flat = [all(place.path.isdigit() for place in side) for side in sides]
    if len(sides[0]) != len(sides[1]) or is_flat[0] == is_flat[1]:
        return candidate.values
    renamed = dict(zip(sides[1], sides[0], strict=True))
    return {renamed.get(place, place): value for place, value in candidate.values.items()}


def _pair(place: Place, expected: Any, actual: Any, allowed: Allowed) -> Pair:
    pair = Pair(place, expected, actual, *measure(expected, actual))
    if identical(expected, actual):
        return pair
    problem, excess = _problem(pair, allowed)
    verdict = Verdict.DIFFERENT if problem else Verdict.SAME
    return replace(pair, verdict=verdict, reason=problem and f"{place} {problem}", excess=excess)


def _problem(pair: Pair, allowed: Allowed) -> tuple[str, float]:
    expected, actual = pair.eager, pair.optimized
    if describe(expected) != describe(actual):
        return f"is {describe(actual)}, not {describe(expected)}", math.inf
    if not isinstance(expected, Tensor) and not is_inexact(expected):
        return f"is {actual!r}, not {expected!r}", math.inf
    gap = distance(expected, actual)
    if not is_inexact(expected):
        return f"differs in {np.count_nonzero(gap):,} of {counted(gap.size, 'element')}", math.inf
    limits = allowed(pair.place, expected, gap)
    with np.errstate(all="ignore"):
        ratios = np.where((gap > 0) & np.isfinite(limits), gap / limits, 0.0)
    if (unlike := np.isinf(gap) & np.isfinite(limits)).any():
        want, got = (numbers(value)[unlike] for value in (expected, actual))
        return f"has {got[0]:.6g} in place of {want[0]:.6g} ({want.size:,} of {counted(gap.size, 'element')})", math.inf
    worst = np.unravel_index(ratios.argmax(), ratios.shape)
    if ratios[worst] <= 1:
        return "", float(ratios[worst])
    return f"is off by {gap[worst]:.3g} where {limits[worst]:.3g} is allowed", float(ratios[worst])
