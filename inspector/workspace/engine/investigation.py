"""The state of one investigation. The window holds one, and its worker another of the same file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from inspector.debug.hunting import awkward_inputs
from inspector.errors import InspectorError
from inspector.formats.archive import map_file
from inspector.formats.inputs import Inputs, argument_types, choose_inputs
from inspector.formats.loading import load, load_with_history, reading
from inspector.formats.logs import Log
from inspector.ir.graph import SourceLocation
from inspector.ir.journal import Journal, PassRun, Refusal, Step
from inspector.ir.program import Program
from inspector.ir.types import Type
from inspector.passes.driver import Event, Listener
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from inspector.workspace.engine.cache import Cache
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.navigation import is_notable
from inspector.workspace.engine.request import Request
from inspector.workspace.engine.resuming import passes_again, resumed
from inspector.workspace.engine.selection import Selection

if TYPE_CHECKING:
    from inspector.formats.recording.file import Recording

T = TypeVar("T")

_LARGEST_COPY = 256 << 20


class Investigation:
    def __init__(self, request: Request, copy: Path | None = None) -> None:
        """Read the request's first file, or a copy that stands for it."""
        self.request, self.copy = request, copy or request.files[0]
        try:
            found = load_with_history(self.copy, None if request.is_edited else request.entry, request.training)
        except InspectorError as error:
            raise InspectorError(str(error).replace(str(self.copy), str(self.path))) from error
        self.log: Log | None = None
        if isinstance(found, Log):
            self.log, self.request, found = found, replace(request, has_saved_steps=True), found.program
        self.program = found if isinstance(found, Program) else found.journal.program
        self.saved: Recording | None = None
        """The recording that was opened. Its journal keeps the saved steps whatever is run, and is never moved."""
        if len(request.files) == 1 and not isinstance(found, Program) and not request.is_edited:
            self.saved, self.request = found, resumed(request, found)
        if len(request.files) > 1:
            from inspector.debug.graph_diff.stages import without_calls

            self.program = without_calls(self.program)
        self.first_free_id = self.program.next_id
        self.journal = Journal(self.program)
        self.selection = Selection(self.journal)
        self.is_recorded = False
        """Whether the passes have run to their end."""
        self.rests_on_inputs = False
        """Whether one of them looked at the inputs, as calibration does."""
        self.refusal: Refusal | None = None
        """A declined candidate that is on show in place of a step."""
        self.anchor: int | None = None
        """The position that the one on show is diffed against, if the timeline has a second handle."""
        self.cache = Cache()
        """What jobs keep for later jobs. It is dropped when the steps start again."""

    @staticmethod
    def open(request: Request, folder: Path) -> Investigation:
        """Read from a copy in `folder`, unless the file is huge.

        Weights are mapped, so saving over the file would take them away, and a later worker would read another program.
        """
        path = request.files[0]
        with reading(path):
            data = map_file(path)
        if len(data) > _LARGEST_COPY:
            return Investigation(request)
        copy = folder / path.name
        try:
            copy.write_bytes(data)
        except OSError:
            return Investigation(request)
        return Investigation(request, copy)

    @staticmethod
    def of_edit(request: Request, program: Program, folder: Path) -> Investigation:
        """The program is saved in `folder`, so that any worker can read the same one."""
        from inspector.formats.recording.file import Recording, write_recording

        write_recording(Recording(Journal(program)), folder / "edited")
        return Investigation(request, folder / "edited")

    @property
    def path(self) -> Path:
        return self.request.files[0]

    @property
    def step(self) -> Step | None:
        """The step that led to the position."""
        return self.journal.step(self.journal.position) if self.journal.position else None

    @property
    def span(self) -> tuple[int, int]:
        """The two positions to diff, in order. With no anchor, those before and after the step on show."""
        position = self.journal.position
        other = max(position - 1, 0) if self.anchor is None else self.anchor
        return min(position, other), max(position, other)

    def is_notable(self, number: int) -> bool:
        return 1 <= number <= len(self.journal.steps) and is_notable(self.journal.step(number))

    def rule_text(self, source: SourceLocation) -> str:
        """The whole file that a step's rule is written in."""
        from inspector.formats.recording.file import rule_text

        return rule_text(source.file, self.saved.rules if self.saved else {})

    def inputs(self) -> Inputs:
        given, name = choose_inputs(self.program, self.path, self.request.inputs), self.request.inputs.awkward
        values = dict(awkward_inputs(self.program, given.values)).get(name) if name else None
        return given if values is None else Inputs(values, f"{name}, made from {given.description}")

    def argument_types(self) -> list[Type]:
        return argument_types(self.program, self.path, self.request.inputs)

    def known_types(self) -> list[Type]:
        """`argument_types`, or the declared ones if the inputs cannot be used."""
        try:
            return self.argument_types()
        except InspectorError:
            return [argument.type for argument in self.program.arguments]

    def add_stages(self, listen: Listener | None = None) -> None:
        """Add the steps that the files bring: a recording's, a log's, or one for each file after the first."""
        files = self.request.files
        if self.saved and self.request.shows_saved_steps:
            self._add_saved_steps(self.saved, listen)
        if self.log and self.request.shows_saved_steps and len(files) == 1:
            from inspector.workspace.engine.log_stages import add_dumps

            add_dumps(self.journal, self.log, listen)
        for index, path in enumerate(files if len(files) > 1 else ()):
            from inspector.debug.graph_diff.stages import add_stage

            stage = self.read_stage(path) if index and path != files[index - 1] else None
            add_stage(self.journal, path.name, stage, listen)

    def read_stage(self, path: Path) -> Program:
        return load(path, self.request.entry, self.request.training)

    def _add_saved_steps(self, saved: Recording, listen: Listener | None) -> None:
        if passes := passes_again(self.request, saved):
            self.run_passes(passes, listen)
            return
        self.take(_events(saved.journal))
        self.journal.seek(len(self.journal.steps))
        if listen:
            for event in _events(saved.journal):
                listen(event)

    def run_passes(self, passes: Sequence[str], listen: Listener | None = None, stop: int | None = None) -> None:
        """Add the steps of these passes, with the request's skips, faults and inputs."""

        def noting(ask: Callable[[], T]) -> T:
            self.rests_on_inputs = True
            return ask()

        request = self.request
        inputs, types = lambda: noting(self.inputs).values, lambda: noting(self.argument_types)
        options = Options(request.skip, stop, request.faults, request.settings, inputs, types)
        run_pipeline(self.journal, passes, options, listen, catalogue(request.plugins))

    def seek(self, position: int) -> None:
        start = self.journal.position
        self.journal.seek(position)
        self.selection.follow(start)
        self.refusal = None

    def take(self, events: Iterable[Event]) -> None:
        """Extend the journal with what another copy of the program recorded. The position stays."""
        for event in events:
            match event:
                case PassRun():
                    start = len(self.journal.steps)
                    self.journal.passes.append(replace(event, start=start, end=start, refusals=[]))
                case Step():
                    self.journal.append(event)
                case Refusal():
                    self.journal.passes[-1].refusals.append(event)
        self.selection.index_new_steps()

    def events(self) -> Iterator[Event]:
        """The whole journal, as `take` accepts it."""
        return _events(self.journal)

    def start_over(self) -> None:
        """Forget every step and all that it made, so that the same passes give the same ids again."""
        self.seek(0)
        self.journal.clear()
        program, site = self.program, self.selection.site
        program.next_id = self.first_free_id
        program.nodes = {id_: node for id_, node in program.nodes.items() if id_ < self.first_free_id}
        program.values = {id_: value for id_, value in program.values.items() if id_ < self.first_free_id}
        self.selection = Selection(self.journal)
        self.selection.choose(site if site and max(site) < self.first_free_id else None)
        self.is_recorded = self.rests_on_inputs = False
        self.anchor, self.cache = None, Cache()


def _events(journal: Journal) -> Iterator[Event]:
    for run in journal.passes:
        yield replace(run, refusals=[])
        yield from journal.steps[run.start : run.end]
        yield from run.refusals
