"""The long work. A job is a plain function of an investigation and a way to report; the worker can run any such."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from inspector.analysis.aliases import Aliases
from inspector.analysis.shapes import Shapes
from inspector.debug.check import Report as CheckReport
from inspector.debug.check import check
from inspector.debug.compare import compare
from inspector.debug.verdicts import Comparison
from inspector.errors import counted
from inspector.formats.loading import load
from inspector.ir.copying import flatten
from inspector.ir.graph import Site
from inspector.ir.journal import PassRun
from inspector.ir.tensor import format_sizes
from inspector.ir.types import TensorType
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from inspector.workspace.investigation import Event, Investigation
from inspector.workspace.messages import Progress, Recorded, Report
from inspector.workspace.overlay import EdgeLabel

T = TypeVar("T")

# A batch is small enough for the window to take in between two frames.
_BATCH_EVENTS, _BATCH_SECONDS = 200, 0.05


class Compared(NamedTuple):
    comparison: Comparison
    inputs: str


def record(work: Investigation, report: Report) -> bool:
    """Make every step from the start, reporting them on the way, and say whether they rest on the inputs."""
    work.start_over()
    request, journal = work.request, work.journal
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
        if isinstance(event, PassRun) or len(batch) >= _BATCH_EVENTS or time.monotonic() > due:
            flush()

    def noting(ask: Callable[[], T]) -> T:
        work.rests_on_inputs = True
        return ask()

    options = Options(
        skip=frozenset(request.skip),
        faults=frozenset(request.faults),
        settings=request.settings,
        inputs=lambda: noting(work.inputs).values,
        argument_types=lambda: noting(work.argument_types),
    )
    try:
        for path in request.files[1:]:
            _record_stage(work, path, listen)
        run_pipeline(journal, request.pipeline, options, listen)
    finally:
        flush()
    return work.rests_on_inputs


def _record_stage(work: Investigation, path: Path, listen: Callable[[Event], None]) -> None:
    """A later file is a pass of one step, which edits the program into that file's."""
    from inspector.debug.stages import adopt

    journal = work.journal
    journal.begin_pass(path.name)
    listen(replace(journal.passes[-1]))
    journal.record(adopt(work.program, load(path, work.request.entry, work.request.training), path.name))
    listen(journal.steps[-1])


def catch_up(work: Investigation, report: Report, events: list[Event]) -> None:
    """Give a new worker the steps that an earlier one made."""
    work.take(events)
    work.seek(len(work.journal.steps))
    work.program.next_id = max(work.first_free_id - 1, *work.program.nodes, *work.program.values) + 1


def describe_inputs(work: Investigation, report: Report) -> str:
    return work.inputs().description


def label_edges(work: Investigation, report: Report, position: int) -> dict[Site, EdgeLabel]:
    """The shapes that follow by rule from those of the inputs."""
    work.seek(position)
    flat = flatten(work.program)
    shapes = Shapes(Aliases(flat.program), work.known_types())
    return {
        site: EdgeLabel(format_sizes(fact.sizes), observed=False)
        for site, value in flat.values.items()
        if isinstance(fact := shapes.of(value), TensorType) and fact.sizes is not None
        if not fact.sizes or any(size is not None for size in fact.sizes)
    }


def compare_at(work: Investigation, report: Report, position: int | None = None) -> Compared:
    """The program as loaded beside the one at a position; by default, the last."""
    position, inputs = len(work.journal.steps) if position is None else position, work.inputs()
    found = compare(
        work.journal, position, inputs.values, work.request.settings, progress=lambda text, *_: report(Progress(text))
    )
    return Compared(found, inputs.description)


def find_bad_step(work: Investigation, report: Report) -> CheckReport:
    inputs = work.inputs()
    return check(
        work.journal,
        inputs.values,
        work.request.settings,
        None,
        lambda *now: report(Progress(*now)),
        inputs.description,
    )
