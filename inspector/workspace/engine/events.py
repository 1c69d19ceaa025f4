"""A journal as a stream of events, which is how steps cross from one copy of a program to another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from inspector.ir.journal import Journal, PassRun, Refusal, Step

if TYPE_CHECKING:
    from inspector.passes.driver import Event


def events_of(journal: Journal) -> Iterator[Event]:
    for run in journal.passes:
        yield replace(run, refusals=[])
        yield from journal.steps[run.start : run.end]
        yield from run.refusals


def extend(journal: Journal, events: Iterable[Event]) -> None:
    """Add the steps without applying them."""
    for event in events:
        match event:
            case PassRun():
                start = len(journal.steps)
                journal.passes.append(replace(event, start=start, end=start, refusals=[]))
            case Step():
                journal.append(event)
            case Refusal():
                journal.passes[-1].refusals.append(event)
