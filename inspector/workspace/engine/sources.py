"""Where the steps come from: a pipeline, a recording, a log, several files, or a live compiler.

`open_source` decides that once. Everything else asks the source, and never which kind it is.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from inspector.errors import CannotRunError, InspectorError
from inspector.formats.inputs import InputSpec
from inspector.formats.loading import load, load_with_history, program_of, reading
from inspector.ir.journal import Journal, Refusal
from inspector.ir.program import Program
from inspector.ir.types import ClassType
from inspector.passes.faults import FAULTS
from inspector.passes.notation import Stages, calls_in, parse_pipeline, switched_on
from inspector.passes.table import BUILT_IN
from inspector.runtime.runnable import require_runnable
from inspector.runtime.running import RunSettings
from inspector.workspace.engine.events import events_of, extend
from inspector.workspace.engine.request import DEFAULT_PIPELINE, Request

if TYPE_CHECKING:
    from inspector.formats.logs import Log
    from inspector.formats.printed.graphs import PrintedLog
    from inspector.formats.recording.file import Recording
    from inspector.passes.driver import Event, Listener

RunPasses = Callable[[Stages], None]


class StepSource:
    """A program alone, whose steps a pipeline makes. The subclasses bring steps of their own."""

    default_passes: Sequence[str] = DEFAULT_PIPELINE
    own_steps: str | None = None
    """What the steps that it brings are called in a list of pipelines."""
    first_pass = 0
    """How many passes of its own come before those that are named."""
    is_recording = False
    """Whether Save may write over its file."""
    graph = ""
    """Which of `summaries` it is."""
    summaries: Mapping[str, str] = MappingProxyType({})
    """If it is one of several graphs, as a graph break makes: a line about each, by name."""
    frozen: frozenset[str] = frozenset()
    """The paths of the parameters that are known to need no gradient."""

    def __init__(self, program: Program, path: Path | None = None) -> None:
        self.program, self.path = program, path

    @property
    def name(self) -> str:
        root = self.program.root
        name = self.path.stem if self.path else root.class_name if root else self.program.entry
        return name.rpartition(".")[2] or "model"

    @property
    def rules(self) -> Mapping[str, str]:
        """The text of the files that its steps' rules are written in."""
        return {}

    def new_journal(self) -> Journal:
        return Journal(self.program)

    def other(self, name: str) -> StepSource:
        """A new source for one of `summaries`."""
        raise KeyError(name)

    def complete(self, request: Request) -> Request:
        """The request with the source's own settings wherever it names none."""
        return request

    def pipeline(self, request: Request) -> Stages:
        """The passes to run after `add_steps`."""
        return switched_on(parse_pipeline(request.passes or self.default_passes))

    def shows_own_steps(self, request: Request) -> bool:
        """Whether its steps stand in the place of a pipeline's. Naming passes replaces them."""
        return False

    def made_by(self, request: Request) -> Stages:
        """The pipeline that makes all the steps again, if there is one."""
        return self.pipeline(request)

    def add_steps(self, journal: Journal, request: Request, listen: Listener | None, run: RunPasses) -> None:
        """Add the steps that it brings."""

    def back_to_own_steps(self, request: Request) -> Request:
        return replace(request, passes=(), skip=frozenset())

    def saved_state(self, request: Request) -> tuple[Any, Mapping[str, Any]]:
        """The view and the results that were saved with it, as far as they hold under this request."""
        return None, {}

    def runnable_entry(self) -> str | None:
        """The entry to check from, if the program as loaded cannot serve as the reference."""
        return None

    def require_runnable(self, journal: Journal, settings: RunSettings) -> None:
        """Refuse, by the name of its file, a program that lacks a kernel."""
        with journal.visiting(0):
            require_runnable(self.program, settings.executor)


class LiveSource(StepSource):
    """A model of this process, with the steps that capturing or compiling it made."""

    def __init__(self, journal: Journal, default_passes: Sequence[str] = DEFAULT_PIPELINE) -> None:
        super().__init__(journal.program)
        self._journal, self.default_passes = journal, default_passes

    def new_journal(self) -> Journal:
        return self._journal

    def made_by(self, request: Request) -> Stages:
        return ()


class FilesSource(StepSource):
    """Several files as the successive stages of one program."""

    default_passes, own_steps = (), "the files alone"

    def __init__(self, program: Program, files: Sequence[Path]) -> None:
        from inspector.debug.graph_diff.stages import without_calls

        super().__init__(without_calls(program), files[0])
        self._files, self.first_pass = files, len(files)

    def made_by(self, request: Request) -> Stages:
        return ()

    def add_steps(self, journal: Journal, request: Request, listen: Listener | None, run: RunPasses) -> None:
        _add_without(request.skip, journal, listen, partial(self._add_files, journal, request))

    def _add_files(self, journal: Journal, request: Request, listen: Listener | None) -> None:
        from inspector.debug.graph_diff.stages import add_stage

        notices = self.program.notices
        for index, path in enumerate(self._files):
            stage = load(path, request.entry, request.training) if index and path != self._files[index - 1] else None
            notices += [notice for notice in stage.notices if notice not in notices] if stage else []
            add_stage(journal, path.name, stage, listen)

    def require_runnable(self, journal: Journal, settings: RunSettings) -> None:
        super().require_runnable(journal, settings)
        for path, run in zip(self._files[1:], journal.passes[1:], strict=False):
            with journal.visiting(run.end), reading(path):
                require_runnable(self.program, settings.executor)


class LogSource(StepSource):
    """A compiler's log. Each dump of the graph is a pass."""

    default_passes, own_steps = (), "the saved steps"

    def __init__(self, log: Log, path: Path) -> None:
        super().__init__(log.program, path)
        self._log = log

    def shows_own_steps(self, request: Request) -> bool:
        return not request.passes

    def add_steps(self, journal: Journal, request: Request, listen: Listener | None, run: RunPasses) -> None:
        if self.shows_own_steps(request):
            _add_without(request.skip, journal, listen, partial(self._add_dumps, journal))

    def _add_dumps(self, journal: Journal, listen: Listener | None) -> None:
        """A dump has no step if the graph is as it was, or if it cannot be read, which its pass then says."""
        from inspector.debug.graph_diff.lineage import STAGE_RULE
        from inspector.debug.graph_diff.stages import add_stage

        shown = self._log.dumps[0].text
        for dump in self._log.dumps:
            stage, refusal = None, None
            try:
                if dump.text != shown:
                    stage, shown = dump.program(), dump.text
            except InspectorError as error:
                reason = f"It cannot be read: {error}."
                refusal = Refusal(STAGE_RULE, f"dump {dump.number}", reason, None, journal.position)
            # The executor writes down the shapes that it met, behind guards, so they are not held against other inputs.
            add_stage(journal, dump.title, stage, listen, provisional=True)
            if refusal:
                journal.passes[-1].refusals.append(refusal)
                if listen:
                    listen(refusal)

    def runnable_entry(self) -> str | None:
        """A log lacks the code that its early dumps call."""
        dumps = self._log.dumps
        dump = next((dump for dump in dumps if "prim::Call" not in dump.text), dumps[0])
        return None if dump is dumps[0] else str(dump.number)

    def require_runnable(self, journal: Journal, settings: RunSettings) -> None:
        if any(isinstance(argument.type, ClassType) for argument in self.program.arguments):
            raise CannotRunError(
                "a log has no weights, so a module's cannot be run; check the model with the pipeline torch:freeze"
            )
        super().require_runnable(journal, settings)


class PrintedSource(StepSource):
    """What `torch.compile` printed. Each listing of the graph is a pass."""

    default_passes, own_steps = (), "the saved steps"

    def __init__(self, log: PrintedLog, path: Path | None) -> None:
        super().__init__(log.program, path)
        self._log, self.graph, self.summaries = log, log.graph, log.summaries

    def other(self, name: str) -> StepSource:
        return PrintedSource(self._log.other(name), self.path)

    def shows_own_steps(self, request: Request) -> bool:
        return not request.passes

    def add_steps(self, journal: Journal, request: Request, listen: Listener | None, run: RunPasses) -> None:
        from inspector.debug.graph_diff.stages import add_stage

        for title, phase, stage in self._log.stages() if self.shows_own_steps(request) else ():
            # Inductor does not keep what it knows of its nodes up to date.
            add_stage(journal, title, stage, listen, provisional=True, phase=phase)


class RecordingSource(StepSource):
    """A recording. Of the passes that it names, only our own are ever run."""

    is_recording = True

    def __init__(self, saved: Recording, path: Path | None) -> None:
        super().__init__(saved.journal.program, path)
        self.graph, self.summaries = saved.graph, saved.summaries
        self._saved, self._recipe = saved, saved.recipe
        self._stages = parse_pipeline(saved.recipe.pipeline)
        self._foreign = [call.name for call in calls_in(self._stages) if call.name not in BUILT_IN]
        self._can_run = bool(self._stages) and not self._foreign
        self._has_steps = bool(saved.journal.passes)
        if self._has_steps or self._foreign:
            self.default_passes, self.own_steps = (), "the saved steps"

    @property
    def rules(self) -> Mapping[str, str]:
        return self._saved.rules

    def other(self, name: str) -> StepSource:
        assert self._saved.other
        return type(self)(self._saved.other(name), self.path)

    def complete(self, request: Request) -> Request:
        recipe, usual = self._recipe, RunSettings()
        given = {name: value for name, value in vars(request.settings).items() if value != getattr(usual, name)}
        request = replace(request, settings=replace(recipe.settings, **given))
        if request.tolerance is None:
            request = replace(request, tolerance=recipe.tolerance)
        if request.min_snr is None:
            request = replace(request, min_snr=recipe.min_snr)
        request = replace(request, backward=request.backward or recipe.backward)
        if request.passes or not (self._has_steps or self._stages):
            return request
        saved = self.back_to_own_steps(request)
        request = replace(request, faults=request.faults | saved.faults, skip=request.skip | saved.skip)
        if self._has_steps and not self._saved.is_reproducer:
            return request
        if self._can_run:
            return replace(request, passes=recipe.pipeline)
        notice = f"{self._why_not}, so {'its saved steps stand in' if self._has_steps else 'no pass has run'}."
        if notice not in self.program.notices:
            self.program.notices.append(notice)
        return request

    def shows_own_steps(self, request: Request) -> bool:
        return self.own_steps is not None and not request.passes

    def made_by(self, request: Request) -> Stages:
        return self._stages if self.shows_own_steps(request) else self.pipeline(request)

    def add_steps(self, journal: Journal, request: Request, listen: Listener | None, run: RunPasses) -> None:
        """Under other faults or skips the passes run again. If they cannot, steps can still be left out."""
        if not self.shows_own_steps(request):
            return
        if not self._is_as_saved(request):
            saved = self.back_to_own_steps(request)
            if self._can_run:
                run(self._stages)
            elif request.faults == saved.faults and request.skip >= saved.skip:
                self._replay(request.skip - saved.skip, journal, listen)
            else:
                raise InspectorError(f"saved steps cannot be brought back or given other faults. {self._why_not}")
            return
        extend(journal, events_of(self._saved.journal))
        journal.seek(len(journal.steps))
        if listen:
            for event in events_of(self._saved.journal):
                listen(event)

    def _replay(self, skip: Collection[int], journal: Journal, listen: Listener | None) -> None:
        from inspector.workspace.engine.recompiling import replay_saved

        for event in replay_saved(self._saved, skip, journal):
            if listen:
                listen(event)

    def back_to_own_steps(self, request: Request) -> Request:
        return replace(request, passes=(), faults=self._recipe.faults.intersection(FAULTS), skip=self._recipe.skip)

    def saved_state(self, request: Request) -> tuple[Any, Mapping[str, Any]]:
        if not self._is_as_saved(request):
            return None, {}
        then = InputSpec(), self._recipe.settings, self._recipe.tolerance, self._recipe.min_snr
        runs_as_saved = (request.inputs, request.settings, request.tolerance, request.min_snr) == then
        return self._saved.view, self._saved.results if runs_as_saved else {}

    def _is_as_saved(self, request: Request) -> bool:
        return self.shows_own_steps(request) and request == self.back_to_own_steps(request)

    @property
    def _why_not(self) -> str:
        if self._foreign:
            return f"This recording was made by {', '.join(self._foreign)}, which runs only if you name it with -p"
        return "This recording does not name the passes that made it"


def _add_without(
    skip: Collection[int], journal: Journal, listen: Listener | None, add: Callable[[Listener | None], None]
) -> None:
    """Each stage is made from the whole of the one before, so steps are left out only when all are there."""
    add(None if skip else listen)
    if skip:
        events = list(events_of(journal))
        journal.clear()
        _replay(events, skip, journal, listen)


def _replay(events: Iterable[Event], skip: Collection[int], journal: Journal, listen: Listener | None) -> None:
    from inspector.debug.graph_diff.replaying import replay

    for event in replay(journal, events, skip):
        if listen:
            listen(event)


def open_source(request: Request, copy: Path) -> StepSource:
    """`copy` is read in place of the request's first file."""
    path = request.files[0]
    try:
        found = load_with_history(copy, None if request.is_edited else request.entry, request.training)
    except InspectorError as error:
        raise InspectorError(str(error).replace(str(copy), str(path))) from error
    program = program_of(found)
    if len(request.files) > 1:
        return FilesSource(program, request.files)
    if isinstance(found, Program) or request.is_edited:
        return StepSource(program, path)
    from inspector.formats.logs import Log
    from inspector.formats.printed.graphs import PrintedLog

    if isinstance(found, PrintedLog):
        return PrintedSource(found, path)
    return LogSource(found, path) if isinstance(found, Log) else RecordingSource(found, path)
