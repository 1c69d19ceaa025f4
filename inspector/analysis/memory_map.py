"""A program's memory plan as plain data, to draw or to send to another process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from inspector.analysis.aliases import Aliases
from inspector.analysis.lifetimes import Lifetimes, most_live
from inspector.errors import RunError
from inspector.ir.program import Program
from inspector.runtime.planned import Arena, Slot, Violation
from inspector.runtime.running import RunSettings, run

_MOST_CLASHES = 1000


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


class Clash(NamedTuple):
    """Two tensors that are both needed from `first` to `last`, and that the plan gives the same bytes."""

    pair: tuple[Managed, Managed]
    first: int
    last: int
    shared: Slot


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
    clashes: tuple[Clash, ...] = ()
    """They follow from the plan alone. A run's violations are those between the operands of one node."""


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
    managed = tuple(
        Managed(value.id, value.node.id, repr(value), life.first, life.last, *slot, arena.outgrown.get(value))
        for value, life, slot in rows
    )
    return MemoryMap(
        managed=managed,
        timeline=tuple(node.id for node in lifetimes.nodes),
        peak=max((slot.end for *_, slot in rows), default=0),
        without_reuse=sum(slot.size for *_, slot in rows),
        lower_bound=most_live((life, slot.size) for _, life, slot in rows),
        violations=tuple(arena.violations.values()),
        stopped=stopped,
        clashes=tuple(islice(_clashes(managed), _MOST_CLASHES)),
    )


def _clashes(managed: Sequence[Managed]) -> Iterator[Clash]:
    live: list[Managed] = []
    for new in sorted(managed, key=lambda each: each.first):
        live = [old for old in live if old.last >= new.first]
        for old in live:
            start, end = max(old.offset, new.offset), min(old.offset + old.size, new.offset + new.size)
            if start < end:
                yield Clash((old, new), new.first, min(old.last, new.last), Slot(start, end - start))
        live.append(new)
