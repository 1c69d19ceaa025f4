"""A pipeline as the list of passes that the user edits, and the passes that would change something next."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import count, groupby
from typing import NamedTuple

from inspector.errors import InspectorError
from inspector.formats.recording.construction import duplicate
from inspector.ir.journal import Journal, Status
from inspector.passes.table import BUILT_IN, Catalogue, Repeat, Stage, read_stage
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import OFF
from inspector.workspace.jobs.messages import Progress, Report
from inspector.workspace.plugins.watching import earlier_deaths

MOST_COUNTED = 100


class Entry(NamedTuple):
    """Neighbours with the same `loop`, other than 0, repeat until nothing changes."""

    name: str
    is_on: bool = True
    loop: int = 0


def entries(passes: Sequence[str], known: Catalogue) -> list[Entry]:
    """Pipelines are opened into their passes."""
    loops = count(1)

    def opened(stages: Sequence[Stage], is_on: bool, loop: int) -> Iterator[Entry]:
        for given in stages:
            stage = read_stage(given) if isinstance(given, str) else given
            if isinstance(stage, Repeat):
                yield from opened(stage.stages, is_on, loop or next(loops))
                continue
            name, is_wanted = str(given).removeprefix(OFF), is_on and not str(given).startswith(OFF)
            if name in known.pipelines:
                yield from opened(known.pipelines[name].stages, is_wanted, loop)
            else:
                yield Entry(name, is_wanted, loop)

    return list(opened(passes, True, 0))


def spelled(lineup: Sequence[Entry]) -> tuple[str, ...]:
    """As a request's passes."""
    stages = []
    for loop, members in groupby(lineup, lambda entry: entry.loop):
        names = [OFF * (not entry.is_on) + entry.name for entry in members]
        stages += ["+".join(names) + "+" * (len(names) == 1)] if loop else names
    return tuple(stages)


def without(passes: Sequence[str], gone: Collection[str]) -> tuple[str, ...]:
    """The rest of a request's passes, spelled as they were."""
    kept = [
        "+".join(part for part in stage.split("+") if part.removeprefix(OFF).partition("@")[0] not in gone)
        for stage in passes
    ]
    return tuple(filter(None, kept))


def placed(lineup: Sequence[Entry], entry: Entry, index: int) -> list[Entry]:
    """An entry that lands inside a loop joins it, and one that lands away from its own loop leaves that."""
    before, after = (lineup[at].loop if 0 <= at < len(lineup) else 0 for at in (index - 1, index))
    is_alone = all(other.loop != entry.loop for other in lineup)
    loop = before if before and before == after else entry.loop if is_alone or entry.loop in (before, after) else 0
    return [*lineup[:index], entry._replace(loop=loop), *lineup[index:]]


def continued(work: Investigation, name: str) -> tuple[str, ...]:
    """The passes that lead to the step on show, and then this one. Those that came later stay, switched off."""
    journal, request = work.journal, work.request
    position = journal.position
    if work.is_recorded and position == len(journal.steps) and not request.shows_saved_steps:
        return (*(request.passes or request.pipeline), name)
    runs = [run for run in journal.passes[len(request.files) * (len(request.files) > 1) :] if run.end > run.start]
    if runs and position < runs[0].start:
        raise InspectorError("passes run after the last file; go to its step, or to a later one")
    done = [
        run.name if run.end <= position else f"{run.name}@{position - run.start}"
        for run in runs
        if run.start < position
    ]
    if request.shows_saved_steps and (others := [each for each in done if each not in BUILT_IN]):
        raise InspectorError(f"the saved steps up to here came from {others[0]}, which runs only if you name it")
    return (*done, name, *dict.fromkeys(OFF + run.name for run in runs if run.end > position))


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
                trial.run_passes([name], stop=MOST_COUNTED)
        except InspectorError:  # It lacks something, such as inputs to calibrate on.
            journal.clear()
        if name in deadly or any(step.status is Status.FAILED for step in journal.steps):
            found[name] = None
        elif journal.steps:
            found[name] = len(journal.steps)
        journal.clear()
    return found
