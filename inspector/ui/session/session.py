"""The one object that every view shares: the investigation, the ways to change it, and signals that tell of changes."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from inspector.errors import InspectorError, counted
from inspector.formats.inputs import InputSpec, argument_types
from inspector.ir.graph import Site
from inspector.ir.journal import Refusal, Status
from inspector.ir.program import Program
from inspector.layout.diagram import Diagram
from inspector.layout.items import Item
from inspector.ui.session.results import Results
from inspector.ui.session.task import Task
from inspector.ui.session.worker import Worker
from inspector.ui.widgets.busy_dialog import wait_for
from inspector.ui.widgets.theme import LIGHT, Theme
from inspector.ui.widgets.wording import without_flags
from inspector.workspace.engine.catalogue import check_request
from inspector.workspace.engine.copies import new_folder
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.refusals import Refusals
from inspector.workspace.engine.request import Request
from inspector.workspace.engine.sites import first_position, node_at, site_of
from inspector.workspace.jobs import steps as jobs
from inspector.workspace.jobs.messages import Failed
from inspector.workspace.models.breakpoints import Breakpoints
from inspector.workspace.overlays.offers import Offer
from inspector.workspace.worker.garbage import Bursts
from inspector.workspace.worker.reading_ahead import ReadAhead

if TYPE_CHECKING:
    from inspector.passes.driver import Event

Level = Literal["note", "warning", "error"]
_SHORT_JUMP = 50


class Notice(NamedTuple):
    """A message for the banner."""

    text: str
    level: Level = "note"
    details: str = ""
    offer: tuple[str, Callable[[], object]] | None = None
    """The way out: a button's text, and what it does."""


def _read(
    request: Request, folder: Path, edit: Program | None, ahead: ReadAhead | None
) -> tuple[Investigation, Diagram]:
    if edit:
        work = Investigation.of_edit(request, edit, folder)
    else:
        work = ahead.open(request) if ahead else Investigation.open(request, folder)
    return work, Diagram(work.program)


class Session(QObject):
    """The open investigation as the window sees it.

    Views read `work` and `results`, change them only through these methods, and redraw on the signals.
    """

    opened = Signal()
    """There is another program, or the steps start again. Drop all that is known of the old ones."""
    timeline_changed = Signal()
    moved = Signal()
    anchored = Signal()
    """The timeline's second handle has come, moved or gone."""
    selected = Signal()
    box_selected = Signal()
    concealed = Signal()
    """`is_concealed` has changed."""
    reselected = Signal()
    """What is selected was chosen again, and should come into view."""
    step_wanted = Signal()
    """The marks of the step on show should come into view."""
    highlighted = Signal(object)
    """Some nodes, by site, are to be ringed."""
    overlay_changed = Signal()
    breakpoints_changed = Signal()
    inputs_changed = Signal()
    themed = Signal()
    noticed = Signal(object)
    panel_wanted = Signal(str)
    panel_unwanted = Signal(str)
    rule_wanted = Signal()
    framing_wanted = Signal()
    """The graph is to be framed anew, as for the next scene of a lesson."""
    edit_coming = Signal()
    """An edit of the program is about to be opened in its place."""
    pipeline_edited = Signal(object)
    """With the passes to run."""
    next_pass_wanted = Signal()
    edit_wanted = Signal(str)
    """With the name of the panel whose text is to be edited."""
    offer_changed = Signal()
    plugin_wanted = Signal(object, int)
    """A plugin's path and a line, to edit."""
    tensor_wanted = Signal(object, str)
    """A `Subject` for the Tensor panel, or None for the selection, and the name of one of its entries."""
    file_wanted = Signal(object)
    """With a `Request`."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.theme: Theme = LIGHT
        self.notices: list[Notice] = []
        self.breakpoints = Breakpoints()
        self.has_unsaved_edits = False
        """The user has edited the program or the pipeline since it was opened or saved."""
        self.plugins: tuple[Path, ...] = ()
        """They stay loaded from one file to the next, and `offer` is what they were last found to hold."""
        self.offer = Offer({}, {})
        self.editor_closers: list[Callable[[], bool]] = []
        """One for each text editor. It closes a file that is open there, or says that the user would sooner not."""
        self.worker = Worker(self)
        self.worker.recorded.connect(self._take)
        self.worker.failed.connect(self._tell_failure)
        self.results = Results(self.worker)
        self.recording: Task | None = None
        """The latest run of the passes."""
        self.diagram: Diagram | None = None
        """The open program's drawing. It is made along with the program, and the canvas keeps it up to date."""
        self.box: Item | None = None
        """The box that is selected on the graph. The selected node is then the one that stands for it."""
        self.is_concealed = False
        """A lesson's question is open, so the views leave out the analyses' answers and what the passes did."""
        self.ahead: ReadAhead | None = None
        """The reading of the file that is about to be opened, if that has begun."""
        self._burst = Bursts()
        self._refusals: Refusals | None = None
        self._work: Investigation | None = None
        self._folder: TemporaryDirectory[str] | None = None
        self._wanted_step: int | None = None
        self._announce_steps = QTimer(self, singleShot=True, interval=120)
        self._announce_steps.timeout.connect(self.timeline_changed)

    @property
    def is_open(self) -> bool:
        return self._work is not None

    @property
    def work(self) -> Investigation:
        assert self._work is not None
        return self._work

    @property
    def is_recording(self) -> bool:
        """Whether the passes are running, or waiting to."""
        return self.recording in self.worker.tasks

    @property
    def refusals(self) -> Refusals:
        self._refusals = self._refusals or Refusals(self.work.journal)
        return self._refusals

    # Files and pipelines

    def open(self, request: Request, edit: Program | None = None) -> bool:
        """If the file cannot be read, say why and leave everything as it is. An `edit` stands for its program."""
        self.plugins = request.plugins or self.plugins
        request = replace(request, plugins=self.plugins, is_edited=edit is not None)
        ahead, self.ahead = self.ahead, None
        folder = ahead.folder if ahead else new_folder()
        try:
            check_request(request)
            work, diagram = wait_for(
                self.parent(),
                f"Opening {request.files[0].name}",
                partial(_read, request, Path(folder.name), edit, ahead),
            )
        except CancelledError:
            folder.cleanup()
            return False
        except InspectorError as error:
            folder.cleanup()
            self.tell(Notice(f"Cannot open {error}", "error"))
            return False
        self.close()
        self._work, self._folder, self.diagram = work, folder, diagram
        self.worker.attach(work, Path(folder.name))
        self.notices, self.has_unsaved_edits = [], edit is not None
        self._record()
        if work.program.notices:
            self.tell(Notice(" ".join(work.program.notices)))
        try:
            work.argument_types()
        except InspectorError as error:
            offer = "Change them", partial(self.show_panel, "inputs")
            self.tell(Notice(f"The inputs cannot be used: {error}", "warning", offer=offer))
        return True

    def open_program(self, program: Program) -> bool:
        """Put a program in place of the open one, at step 0, with the same passes and inputs. No file is touched."""
        request = self.work.request
        request = replace(request, files=request.files[:1], step=None, skip=frozenset())
        self.edit_coming.emit()
        return self.open(request, program)

    def open_graph(self, name: str | None) -> None:
        """Ask for another graph, method or function of the open file, which has steps and inputs of its own."""
        request = self.work.request
        self.file_wanted.emit(replace(request, entry=name, step=None, skip=frozenset(), inputs=InputSpec()))

    def reload(self) -> bool:
        return self.open(replace(self.work.request, step=self.work.journal.position))

    def close(self) -> None:
        self.worker.cancel()
        self._announce_steps.stop()
        if self.is_open:
            self.results.forget()
        if self._folder:
            self._folder.cleanup()
        self._work = self._folder = self.diagram = None

    def rerun(self, step: int | None = None, **changes: Any) -> None:
        """Run the passes again, with these fields of the request changed."""
        self.worker.start_over()
        self.results.forget()
        self.seek(0)
        self.work.request = replace(self.work.request, step=step, **changes)
        self.work.start_over()
        self._record()

    def show_saved_steps(self) -> None:
        """Go back to the timeline of the open recording or log."""
        self.work.request = self.work.source.back_to_own_steps(self.work.request)
        self.rerun()

    def toggle_skip(self) -> None:
        """Leave out the rewrite on show, or put it back. Later skips go, as their numbers would mean other steps."""
        number, skip = self.work.journal.position, self.work.request.skip
        self.rerun(number, skip=frozenset(each for each in skip ^ {number} if each <= number))

    def _record(self) -> None:
        self._wanted_step, self._refusals, self.box = self.work.request.step, None, None
        self.breakpoints.attach(self.work)
        self.opened.emit()
        self._describe_inputs()
        self.recording = Task("Running the passes", jobs.record, self._finish_recording)
        self.worker.submit(self.recording)

    def _take(self, events: list[Event]) -> None:
        self.work.take(events)
        self._refusals = None
        if self._wanted_step is not None and self._wanted_step <= len(self.work.journal.steps):
            self.seek(self._wanted_step)
        if not self._announce_steps.isActive():
            self._announce_steps.start()

    def _finish_recording(self, rests_on_inputs: bool) -> None:
        self.work.is_recorded, self.work.rests_on_inputs = True, rests_on_inputs
        steps = self.work.journal.steps
        self._announce_steps.stop()
        self.timeline_changed.emit()
        if self._wanted_step is not None:
            self.seek(len(steps))
        failures = [number for number, step in enumerate(steps, 1) if step.status is Status.FAILED]
        if failures and not self.is_concealed:
            offer = "Show the first", partial(self.seek, failures[0])
            self.tell(Notice(f"{counted(len(failures), 'rewrite')} failed.", "warning", offer=offer))

    def cancel(self) -> None:
        was_recording, task, running = self.is_recording, self.worker.main.task, self.worker.main.running
        self.worker.cancel()
        if was_recording:
            made = counted(len(self.work.journal.steps), "step")
            self.tell(Notice(f"The passes were cancelled after {made}.", offer=self._rerun_offer()))
        elif task and running.site:
            text = f"{task.title} was cancelled in {running.operator}, at step {running.position:,}."
            self.tell(Notice(text, offer=("Show the node", partial(self.show_node, running.site, running.position))))

    def _rerun_offer(self) -> tuple[str, Callable[[], object]]:
        return "Run them again", lambda: self.rerun(step=self.work.journal.position)

    # Position and selection

    def seek(self, position: int) -> None:
        """A position that the passes have not reached yet is gone to when they do."""
        self._wanted_step = position if position > len(self.work.journal.steps) and self.is_recording else None
        position = max(0, min(position, len(self.work.journal.steps)))
        if position != self.work.journal.position or self.work.refusal:
            with self._burst() if abs(position - self.work.journal.position) > _SHORT_JUMP else nullcontext():
                self.work.seek(position)
                self.moved.emit()

    def show_refusal(self, refusal: Refusal) -> None:
        self._wanted_step = None
        self.work.seek(refusal.position)
        self.work.refusal = refusal
        self.moved.emit()
        self.select(site_of(self.work.program, refusal.subject))

    def select(self, site: Site | None, box: Item | None = None) -> None:
        """Select a node, or one value and with it the node that makes it. With a box, the node stands for that."""
        if site != (self.work.selection.value or self.work.selection.site) or box is not self.box:
            self.box = box
            self.work.selection.choose(site)
            self.selected.emit()
        else:
            self.reselected.emit()

    def follow_box(self, box: Item | None) -> None:
        """A step has drawn the selected box anew, or taken it away."""
        if box is not self.box:
            self.box = box
            self.box_selected.emit()

    def show_node(self, site: Site, position: int | None = None) -> None:
        """Select a node at a position; by default, here if it is here, and else where it is made."""
        if position is not None or not node_at(self.work.program, site):
            self.seek(first_position(self.work.journal, site) if position is None else position)
        self.select(site)

    def set_anchor(self, position: int | None) -> None:
        self.work.anchor = None if position is None else max(0, min(position, len(self.work.journal.steps)))
        self.anchored.emit()

    def revisit(self, by: int) -> None:
        """Go back or forward among the nodes that were selected, each at the step where it was."""
        if visit := self.work.selection.revisit(by):
            self.seek(visit.position)
            self.work.selection.choose(visit.site, remember=False)
            self.box = None
            self.selected.emit()

    def set_overlay(self, name: str | None) -> None:
        self.work.request = replace(self.work.request, overlay=name)
        self.overlay_changed.emit()

    # Inputs and results

    def set_inputs(self, spec: InputSpec) -> None:
        """Raises `InspectorError`, and changes nothing, if they do not fit the program."""
        work = self.work
        argument_types(work.program, work.path, spec)
        work.request = replace(work.request, inputs=spec)
        self.results.forget()
        self.inputs_changed.emit()
        if work.rests_on_inputs or not work.is_recorded:
            self.rerun(work.journal.position)
        else:
            self._describe_inputs()

    def _describe_inputs(self) -> None:
        self.results.inputs.ask(jobs.describe_inputs)

    def run(self) -> None:
        """Compare at the step on show. Before the first there is nothing to compare, so then it is the end."""
        self.compare((self._wanted_step is None and self.work.journal.position) or None)

    def compare(self, position: int | None = None) -> None:
        """Run the program as loaded, and at a position; by default, after the last step."""
        from inspector.workspace.jobs.checking import compare_at

        self.results.comparison.ask_afresh(compare_at, position)
        self.show_panel("compare")

    # Talking to the user

    def tell(self, notice: Notice) -> None:
        notice = notice._replace(text=without_flags(notice.text))
        self.notices.append(notice)
        self.noticed.emit(notice)

    def _tell_failure(self, task: Task, failure: Failed) -> None:
        if task is self.recording and failure.death and failure.death.place.pass_name:
            self.worker.add_events([*failure.death.events(self.work.journal)])
            self._finish_recording(rests_on_inputs=True)
            return
        offer = None if self.work.is_recorded or self.is_recording else self._rerun_offer()
        if failure.site and not offer:
            offer = "Show the node", partial(self.show_node, failure.site)
        text = f"{task.title} failed: {failure.message}"
        # A quiet task comes again at every step, and so would its failure.
        if not task.quiet or all(notice.text != text for notice in self.notices):
            self.tell(Notice(text, "error", failure.details, offer))

    def show_panel(self, name: str) -> None:
        self.panel_wanted.emit(name)

    def close_editors(self) -> bool:
        """Close any plugin that is being edited. False if the user would sooner keep its unsaved text."""
        return all(close() for close in self.editor_closers)

    def close_panel(self, name: str) -> None:
        self.panel_unwanted.emit(name)

    def show_rule(self) -> None:
        """Show the source of the rule that made the step."""
        self.show_panel("source")
        self.rule_wanted.emit()

    def edit_text(self, panel: str) -> None:
        """Turn the panel `ir` or `source` into an editor."""
        self.show_panel(panel)
        self.edit_wanted.emit(panel)

    def edit_plugin(self, path: Path, line: int) -> None:
        self.show_panel("source")
        self.plugin_wanted.emit(path, line)

    def conceal(self, is_concealed: bool) -> None:
        if is_concealed != self.is_concealed:
            self.is_concealed = is_concealed
            self.concealed.emit()

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        self.themed.emit()
