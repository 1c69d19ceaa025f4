"""A pipeline as the list of passes that the user edits, and the passes that would change something next."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import count, groupby
from typing import NamedTuple

from inspector.errors import InspectorError
from inspector.formats.recording.construction import duplicate
from inspector.ir.journal import Journal, Status
from inspector.passes.catalogue import Catalogue
from inspector.passes.notation import FixedPoint, PassCall, Stage, Stages, parse_pipeline, spell
from inspector.passes.table import BUILT_IN
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Progress, Report
from inspector.workspace.plugins.watching import earlier_deaths

MOST_COUNTED = 100


class Entry(NamedTuple):
    """Neighbours with the same `loop`, other than 0, repeat until nothing changes."""

    call: PassCall
    loop: int = 0

    def switched(self, is_on: bool) -> "Entry":
        return self._replace(call=replace(self.call, is_on=is_on))


def entries(stages: Stages, known: Catalogue) -> list[Entry]:
    """Pipelines are opened into their passes."""
    loops = count(1)

    def opened(stages: Stages, loop: int) -> Iterator[Entry]:
        for stage in stages:
            if isinstance(stage, FixedPoint):
                yield from opened(stage.calls, loop or next(loops))
            elif stage.name in known.pipelines and not stage.steps:
                yield from opened(known.stages_of(stage), loop)
            else:
                yield Entry(stage, loop)

    return list(opened(stages, 0))


def editable(work: Investigation) -> Stages:
    """The pipeline behind the steps on show, with the passes that are switched off."""
    return parse_pipeline(work.request.passes) or work.made_by


def spelled(lineup: Sequence[Entry]) -> tuple[str, ...]:
    """As a request's passes."""
    stages: list[Stage] = []
    for loop, members in groupby(lineup, lambda entry: entry.loop):
        calls = tuple(entry.call for entry in members)
        stages += [FixedPoint(calls)] if loop else calls
    return spell(stages)


def placed(lineup: Sequence[Entry], entry: Entry, index: int) -> list[Entry]:
    """An entry that lands inside a loop joins it, and one that lands away from its own loop leaves that."""
    before, after = (lineup[at].loop if 0 <= at < len(lineup) else 0 for at in (index - 1, index))
    is_alone = all(other.loop != entry.loop for other in lineup)
    loop = before if before and before == after else entry.loop if is_alone or entry.loop in (before, after) else 0
    return [*lineup[:index], entry._replace(loop=loop), *lineup[index:]]


def continued(work: Investigation, name: str) -> tuple[str, ...]:
    """The passes that lead to the step on show, and then this one. Those that came later stay, switched off."""
    journal, position = work.journal, work.journal.position
    if work.is_recorded and position == len(journal.steps) and not work.shows_own_steps:
        return (*spell(editable(work)), name)
    runs = [run for run in journal.passes[work.source.first_pass :] if run.end > run.start]
    if runs and position < runs[0].start:
        raise InspectorError("passes run after the last file; go to its step, or to a later one")
    options = {call.name: call.options for call in catalogue().passes_in(editable(work))}
    calls = [(run, PassCall(run.name, options.get(run.name, {}))) for run in runs]
    done = [
        call if run.end <= position else replace(call, steps=position - run.start)
        for run, call in calls
        if run.start < position
    ]
    if work.shows_own_steps and (others := [call.name for call in done if call.name not in BUILT_IN]):
        raise InspectorError(f"the saved steps up to here came from {others[0]}, which runs only if you name it")
    later = spell(replace(call, is_on=False) for run, call in calls if run.end > position)
    return (*spell(done), name, *dict.fromkeys(later))


def try_passes(work: Investigation, report: Report, position: int, names: Collection[str]) -> dict[str, int | None]:
    """The job that tries each pass on a copy. It counts their rewrites up to `MOST_COUNTED`; None is a failure."""
    work.seek(position)
    trial, known = copy(work), catalogue(work.request.plugins)
    trial.program, trial.request = duplicate(work.program), replace(work.request, skip=frozenset())
    deadly = {death.place.pass_name for death in earlier_deaths()}
    found: dict[str, int | None] = {}
    for index, name in enumerate(name for name in names if name in known):
        report(Progress(name, index, len(names)))
        trial.journal = journal = Journal(trial.program)
        try:
            if name not in deadly:
                trial.run_passes((PassCall(name),), stop=MOST_COUNTED)
        except InspectorError:  # It lacks something, such as inputs to calibrate on.
            journal.clear()
        if name in deadly or any(step.status is Status.FAILED for step in journal.steps):
            found[name] = None
        elif journal.steps:
            found[name] = len(journal.steps)
        journal.clear()
    return found
