"""A program's memory plan as plain data, to draw or to send to another process."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inspector.analysis.aliases import Aliases
from inspector.analysis.lifetimes import Lifetimes, most_live
from inspector.errors import RunError
from inspector.ir.program import Program
from inspector.runtime.planned import Arena, Violation
from inspector.runtime.running import RunSettings, run


@dataclass(frozen=True, slots=True)
class Managed:
    """`value` and `node` are ids. The lifetime counts both ends, and `size` is the slot's, in bytes."""

    value: int
    node: int
    name: str
    first: int
    last: int
    offset: int
    size: int
    outgrown_to: int | None = None
    """The bytes that the run needed, if they did not fit and the result kept memory of its own."""


@dataclass(frozen=True, slots=True)
class MemoryMap:
    managed: tuple[Managed, ...]
    timeline: tuple[int, ...]
    """The id of the node at each time."""
    peak: int
    without_reuse: int
    lower_bound: int
    violations: tuple[Violation, ...]
    stopped: str = ""
    """Why the run ended early, if it did."""


def memory_map(
    program: Program, arguments: Sequence[Any] | None = None, settings: RunSettings | None = None
) -> MemoryMap:
    """With arguments the program is run, past any violation, to collect them all."""
    arena, lifetimes, stopped = Arena(program, strict=False), Lifetimes(Aliases(program)), ""
    if arguments is not None and arena.plan:
        try:
            run(program, arguments, settings, [arena])
        except RunError as error:
            stopped = str(error)
    rows = [(value, lifetimes.of(value), slot) for value, slot in arena.plan.items()]
    return MemoryMap(
        managed=tuple(
            Managed(value.id, value.node.id, repr(value), life.first, life.last, *slot, arena.outgrown.get(value))
            for value, life, slot in rows
        ),
        timeline=tuple(node.id for node in lifetimes.nodes),
        peak=max((slot.end for *_, slot in rows), default=0),
        without_reuse=sum(slot.size for *_, slot in rows),
        lower_bound=most_live((life, slot.size) for _, life, slot in rows),
        violations=tuple(arena.violations.values()),
        stopped=stopped,
    )
