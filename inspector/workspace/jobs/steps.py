"""The jobs that make the steps. A job is a plain function of an investigation and a way to report."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from inspector.errors import counted
from inspector.ir.journal import PassRun
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Progress, Recorded, Report, relaying
from inspector.workspace.plugins.watching import is_in_plugin

if TYPE_CHECKING:
    from inspector.passes.driver import Event

# A batch is small enough for the window to take in between two frames.
_BATCH_EVENTS, _BATCH_SECONDS = 200, 0.05


class InputsInUse(NamedTuple):
    description: str
    scalars: dict[int, float]
    """The arguments that are plain numbers, by position."""


def record(work: Investigation, report: Report) -> bool:
    """Make every step from the start, reporting them on the way, and say whether they rest on the inputs."""
    work.start_over()
    journal = work.journal
    batch: list[Event] = []
    due = 0.0

    def flush() -> None:
        nonlocal due
        if batch:
            report(Recorded(batch.copy()))
            report(Progress(f"{journal.passes[-1].name}, {counted(len(journal.steps), 'step')}"))
        batch.clear()
        due = time.monotonic() + _BATCH_SECONDS

    def listen(event: Event) -> None:
        batch.append(event)
        # A plugin may crash at any moment, and the steps before that must not be lost.
        if isinstance(event, PassRun) or is_in_plugin() or len(batch) >= _BATCH_EVENTS or time.monotonic() > due:
            flush()

    try:
        work.progress = relaying(report)
        work.make_steps(listen)
    finally:
        work.progress = None
        flush()
    return work.rests_on_inputs


def catch_up(work: Investigation, report: Report, events: Sequence[Event]) -> None:
    """Add the steps that another worker process made."""
    work.take(events)
    work.seek(len(work.journal.steps))
    work.program.next_id = max(work.first_free_id - 1, *work.program.nodes, *work.program.values) + 1


def describe_inputs(work: Investigation, report: Report) -> InputsInUse:
    inputs = work.inputs()
    scalars = {index: value for index, value in enumerate(inputs.values) if isinstance(value, int | float)}
    return InputsInUse(inputs.description, scalars)
