"""The state of one investigation. The window holds one, and its worker another of the same file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from inspector.bridge.fallback import INSTALLED_TORCH
from inspector.errors import InspectorError
from inspector.formats.archive import map_file
from inspector.formats.inputs import Inputs, InputSpec, argument_types, choose_inputs
from inspector.formats.loading import reading
from inspector.ir.graph import SourceLocation
from inspector.ir.journal import Journal, Refusal, Step
from inspector.ir.program import Program
from inspector.ir.types import Type
from inspector.passes.notation import Stages
from inspector.workspace.engine.cache import Cache
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.copies import private_copy
from inspector.workspace.engine.events import events_of, extend
from inspector.workspace.engine.navigation import is_notable
from inspector.workspace.engine.request import Request
from inspector.workspace.engine.selection import Selection
from inspector.workspace.engine.sources import StepSource, open_source

if TYPE_CHECKING:
    from inspector.debug.verdicts import Progress
    from inspector.passes.catalogue import Catalogue
    from inspector.passes.driver import Event, Listener
    from inspector.passes.options import Options

T = TypeVar("T")

_UNUSED = "The calibration batches were not used, as no pass here calibrates on them."


class Investigation:
    """A program, its steps, and the settings under which they are made and judged.

    The command line, the Python API and the window all work through one, so they cannot disagree.
    """

    def __init__(self, request: Request, copy: Path | None = None, source: StepSource | None = None) -> None:
        """Read the request's first file, or a `copy` that stands for it, unless the `source` is at hand."""
        self._copy = copy
        self.source = source or open_source(request, copy or request.files[0])
        self.request, self.program = self.source.complete(request), self.source.program
        if (settings := self.request.settings).executor.fallback is None:
            executor = settings.executor.with_fallback(INSTALLED_TORCH)
            self.request = replace(self.request, settings=replace(settings, executor=executor))
        self._made_by: Stages | None = None
        self.first_free_id = self.program.next_id
        self.journal = self.source.new_journal()
        self.selection = Selection(self.journal)
        self.is_recorded = False
        """Whether the passes have run to their end."""
        self.rests_on_inputs = False
        """Whether one of them looked at the inputs, as calibration does."""
        self.refusal: Refusal | None = None
        """A declined candidate that is on show in place of a step."""
        self.anchor: int | None = None
        """The position that the one on show is diffed against, if the timeline has a second handle."""
        self.progress: Progress | None = None
        """Hears of a pass's long work, such as calibration."""
        self.cache = Cache()
        """What jobs keep for later jobs. It is dropped when the steps start again."""

    @staticmethod
    def open(request: Request, folder: Path) -> Investigation:
        """Read from a copy in `folder`, unless the file is huge."""
        path = request.files[0]
        with reading(path):
            data = map_file(path)
        return Investigation(request, private_copy(data, folder / path.name))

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
    def copy(self) -> Path:
        """The file that was really read."""
        return self._copy or self.path

    @property
    def pipeline(self) -> Stages:
        """The passes that run after the source's own steps."""
        return self.source.pipeline(self.request)

    @property
    def made_by(self) -> Stages:
        """The pipeline that makes all the steps again, if there is one. It would not without its calibration."""
        return self.passes_run if self.request.calibration is None else ()

    @property
    def passes_run(self) -> Stages:
        return self.source.made_by(self.request) if self._made_by is None else self._made_by

    @property
    def shows_own_steps(self) -> bool:
        return self.source.shows_own_steps(self.request)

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

        return rule_text(source.file, self.source.rules)

    def inputs(self) -> Inputs:
        from inspector.debug.hunting import edge_case_inputs

        given, name = choose_inputs(self.program, self.source.path, self.request.inputs), self.request.inputs.edge_case
        values = dict(edge_case_inputs(self.program, given.values)).get(name) if name else None
        return given if values is None else Inputs(values, f"{name}, made from {given.description}")

    def argument_types(self) -> list[Type]:
        return argument_types(self.program, self.source.path, self.request.inputs)

    def known_types(self) -> list[Type]:
        """`argument_types`, or the declared ones if the inputs cannot be used."""
        try:
            return self.argument_types()
        except InspectorError:
            return [argument.type for argument in self.program.arguments]

    def make_steps(self, listen: Listener | None = None, stop: int | None = None, by_default: bool = True) -> None:
        """Add the source's own steps, and then the pipeline's. Without `by_default`, only passes that are named run."""
        self.source.add_steps(self.journal, self.request, listen, lambda stages: self.run_passes(stages, listen))
        self.run_passes(self.pipeline if by_default or self.request.passes else (), listen, stop)

    def append(self, stages: Stages, own: Catalogue | None = None) -> None:
        """Run more passes after the steps that are there, as a script does."""
        earlier = self.passes_run if self.journal.steps else ()
        is_repeatable = own is None and bool(earlier or not self.journal.steps)
        self.run_passes(stages, own=own)
        self._made_by = (*earlier, *stages) if is_repeatable else ()

    def from_runnable_entry(self) -> Self | None:
        """The investigation to check in place of this one, if the program as loaded cannot be the reference."""
        if (entry := self.source.runnable_entry()) is None:
            return None
        later = type(self)(replace(self.request, entry=entry), self.copy)
        later.program.samples = self.program.samples
        later.program.notices.append(
            f"Checked from dump {entry} on, as the earlier ones call code that is not in the log."
        )
        return later

    def other_graphs(self) -> list[str]:
        """The graphs that belong to the same program and that the request leaves open, by name."""
        request = self.request
        is_about_one = request.entry is not None or request.step is not None or request.inputs != InputSpec()
        is_as_it_came = self.shows_own_steps and request == self.source.back_to_own_steps(request)
        return [] if is_about_one or not is_as_it_came else [*filter(self.source.graph.__ne__, self.source.summaries)]

    def of_graph(self, name: str) -> Self:
        """Another graph of the same source, with its own steps and inputs."""
        source = self.source.other(name)
        request = replace(source.back_to_own_steps(self.request), entry=name, step=None, inputs=InputSpec())
        work = type(self)(request, self._copy, source)
        work.make_steps(by_default=False)
        return work

    def run_passes(
        self, stages: Stages, listen: Listener | None = None, stop: int | None = None, own: Catalogue | None = None
    ) -> None:
        """Add the steps of these passes, with the request's skips, faults and inputs. `own` has a script's passes."""
        from inspector.passes.pipeline import run_pipeline

        options = replace(self.pass_options(), stop=stop)
        run_pipeline(self.journal, stages, options, listen, own or catalogue(self.request.plugins))
        is_calibrated = any(step.rule == "record_range" for step in self.journal.steps)
        if (
            stages
            and self.request.calibration is not None
            and not is_calibrated
            and _UNUSED not in self.program.notices
        ):
            self.program.notices.append(_UNUSED)
        elif is_calibrated and _UNUSED in self.program.notices:
            self.program.notices.remove(_UNUSED)

    def pass_options(self) -> Options:
        from inspector.passes.options import Options

        def noting(ask: Callable[[], T]) -> T:
            self.rests_on_inputs = True
            return ask()

        request = self.request
        inputs, types = lambda: noting(self.inputs).values, lambda: noting(self.argument_types)
        return Options(
            request.skip, None, request.faults, request.settings, inputs, types, request.calibration, self.progress
        )

    def seek(self, position: int) -> None:
        start = self.journal.position
        self.journal.seek(position)
        self.selection.follow(start)
        self.refusal = None

    def take(self, events: Iterable[Event]) -> None:
        """Extend the journal with what another copy of the program recorded. The position stays."""
        extend(self.journal, events)
        self.selection.index_new_steps()

    def events(self) -> Iterator[Event]:
        """The whole journal, as `take` accepts it."""
        return events_of(self.journal)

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
