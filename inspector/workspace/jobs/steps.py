"""The long work. A job is a plain function of an investigation and a way to report; the worker can run any such."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from inspector.debug.check import Coverage
from inspector.debug.compare import Judge
from inspector.debug.verdicts import Comparison, quietly
from inspector.errors import counted
from inspector.ir.journal import PassRun
from inspector.passes.driver import Event
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.checking import relaying
from inspector.workspace.jobs.messages import Progress, Recorded, Report
from inspector.workspace.plugins.watching import is_in_plugin

# A batch is small enough for the window to take in between two frames.
_BATCH_EVENTS, _BATCH_SECONDS = 200, 0.05


class InputsInUse(NamedTuple):
    description: str
    scalars: dict[int, float]
    """The arguments that are plain numbers, by position."""


class Compared(NamedTuple):
    comparison: Comparison
    coverage: Coverage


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
        work.progress = quietly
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


def compare_at(work: Investigation, report: Report, position: int | None = None) -> Compared:
    """The program as loaded beside the one at a position; by default, the last."""
    position, inputs = len(work.journal.steps) if position is None else position, work.inputs()
    request = work.request
    with Judge(
        work.journal, inputs.values, request.settings, request.tolerance, relaying(report), request.min_snr
    ) as judge:
        judge.expected_work = 0
        return Compared(judge.with_floor(judge.at(position)), Coverage.of(judge, inputs.description))
