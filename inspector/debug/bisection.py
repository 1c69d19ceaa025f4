"""Finding the step between a good position and a bad one that is to blame."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from inspector.debug.compare import Judge
from inspector.ir.journal import Step


def first_bad_step(judge: Judge, good: int, bad: int) -> int:
    """The steps that touched a fault's nodes are tried first, which usually leaves nothing to bisect."""

    def is_bad(position: int) -> bool:
        return judge.at(position).verdict.is_bad

    fault, steps = judge.at(bad).fault, judge.journal.steps
    nodes = set(fault.nodes if fault else ())
    touching = [number for number in range(good + 1, bad + 1) if nodes & _nodes_of(steps[number - 1], rewired=True)]
    suspects = [number for number in touching if nodes & _nodes_of(steps[number - 1], rewired=False)] or touching
    judge.expected_work += (len(suspects) or bad - good).bit_length() + 1
    if suspects and is_bad(suspects[-1]):
        bad = first_where(suspects, is_bad)
        # The cut between inferred steps is a guess, so the program need not be right just before one.
        if steps[bad - 1].inferred or bad - 1 == good or not is_bad(bad - 1):
            return bad
        bad -= 1
    return first_where(range(good + 1, bad + 1), is_bad)


def first_where(positions: Sequence[int], holds: Callable[[int], bool]) -> int:
    """It must hold for the last. The search ends on two neighbours that were both tried."""
    before, at = -1, len(positions) - 1
    while at - before > 1:
        middle = (before + at) // 2
        before, at = (before, middle) if holds(positions[middle]) else (middle, at)
    return positions[at]


def _nodes_of(step: Step, rewired: bool) -> set[int | None]:
    added, changed, removed = step.touched()
    return {step.subject, *added, *removed, *(changed if rewired else ())}
